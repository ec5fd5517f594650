package loadbalancer

import (
	"cmp"
	"context"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/utils/ptr"

	"github.com/regionstack/regionstack/instances"
	"github.com/regionstack/regionstack/internal/keylock"
	"github.com/regionstack/regionstack/internal/metrics"
	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
	"github.com/regionstack/regionstack/loadbalancer/internal/regional"
	"github.com/regionstack/regionstack/regions"
)

// LoadBalancer implements cloudprovider.LoadBalancer. It is safe for concurrent
// use, and never changes the objects that it is given. Make one with [New].
type LoadBalancer struct {
	pool *regions.Pool
	opts Options
	// regionNames has the default region first.
	regionNames []string
	reconcilers map[string]*regional.Reconciler
	locator     *regional.Locator
	kube        kubeAPI
	evidence    evidence
	// lastConfig is the result of the last call of config.
	lastConfig atomic.Pointer[configVersion]

	coordinators coordinatorIndex
	nodeSets     nodeSets
	// locks admits one call at a time for each Service, and one Run at a time.
	locks keylock.Set
	// queues is nil unless Run is running.
	queues atomic.Pointer[queues]

	metrics  *metrics.Reconciles
	services *metrics.Services
}

var (
	_ cloudprovider.LoadBalancer = (*LoadBalancer)(nil)
	_ cloudprovider.InformerUser = (*LoadBalancer)(nil)
)

// Options changes how a LoadBalancer works. The zero value works; the settings
// of load balancers are in the pool's config.
//
// The functions get a copy of the Service. They are called often, and for several
// Services at once, so they must be quick, and give the same result for the same input.
// If one fails, or its result cannot be used, that version of the Service is not
// applied, and the error becomes an event. A deletion goes on all the same.
type Options struct {
	// Instances tells where Nodes are. Pass the one that serves the node
	// controllers, so that what it has found is not looked up again. Nil means a new one.
	Instances *instances.Instances

	// Name returns the name of the Service's balancers, of at most 255 bytes. A balancer that was
	// made for the Service, and is described so, is renamed to it. The name need not be unique:
	// balancers are found by their mark, and deleted with their Service whatever they are called.
	Name func(clusterName string, svc *corev1.Service) (string, error)
	// Tags returns tags for the Service's balancers, beside those of its annotation. A tag
	// that it no longer returns is removed, if we have added it. None may start with
	// kube_service_ or regionstack_, so none can change whose a balancer is.
	Tags func(clusterName string, svc *corev1.Service) ([]string, error)
	// DefaultAnnotations returns values for our annotations that hold where the Service
	// sets none. They are never written to it. Use it also to translate annotations of your
	// own. Those that say which balancer is the Service's can have no default.
	// A new default changes existing Services too, as an edit of each would.
	// If it fails during a deletion, the floating IP is kept.
	DefaultAnnotations func(clusterName string, svc *corev1.Service) (map[string]string, error)
}

// New returns the load balancers of a pool's regions. It does no I/O. The pool must not be nil.
//
// Call SetClient before the first Service. Under a service controller, also call SetInformers and Run.
func New(pool *regions.Pool, opts Options) *LoadBalancer {
	if opts.Instances == nil {
		opts.Instances = instances.New(pool, instances.Options{})
	}
	lb := &LoadBalancer{
		pool:        pool,
		opts:        opts,
		reconcilers: map[string]*regional.Reconciler{},
		locator:     regional.NewLocator(opts.Instances, len(pool.All())),
	}
	lb.evidence.endpoints.wanted = make(chan struct{})
	lb.evidence.regions = map[string]*regionWatch{}
	for _, r := range pool.All() {
		lb.evidence.regions[r.Name()] = &regionWatch{}
		lb.regionNames = append(lb.regionNames, r.Name())
		lb.reconcilers[r.Name()] = regional.New(r, r == pool.Default(), lb.locator)
	}
	lb.metrics = metrics.NewReconciles(lb.regionNames)
	lb.services = metrics.NewServices(lb.regionNames)
	return lb
}

// SetClient gives the client through which Services get their annotations,
// status and events. OCCM's stock role is enough for it. If it may also list and
// watch EndpointSlices, the endpoints of Services with Local traffic count for their health.
func (lb *LoadBalancer) SetClient(client kubernetes.Interface) { lb.kube.client.Store(&client) }

// GetLoadBalancerName returns the name of a new balancer of the Service. To change it, set Options.Name.
func (lb *LoadBalancer) GetLoadBalancerName(_ context.Context, clusterName string, svc *corev1.Service) string {
	name, _ := lb.customName(clusterName, svc) // EnsureLoadBalancer reports the error.
	return cmp.Or(name, ownership.Identify(ownership.Cluster{Name: clusterName}, svc).Name())
}

// Backend describes for people what a region's new balancers are made with, such
// as "Octavia 2.26 (amphora)". It is empty if the region has load balancers turned off.
func (lb *LoadBalancer) Backend(ctx context.Context, region string) (string, error) {
	r, err := lb.pool.Region(region)
	if err != nil || !ptr.Deref(r.Config().LoadBalancer.Enabled, true) {
		return "", err
	}
	caps, err := lb.reconcilers[region].Capabilities(ctx)
	if err != nil {
		return "", err
	}
	return caps.String(), nil
}
