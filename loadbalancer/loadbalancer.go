package loadbalancer

import (
	"cmp"
	"context"
	"net"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/utils/ptr"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/regionstack/regionstack/instances"
	"github.com/regionstack/regionstack/loadbalancer/internal/controller"
	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
	"github.com/regionstack/regionstack/regions"
)

// LoadBalancer implements cloudprovider.LoadBalancer. It is safe for concurrent
// use, and never changes the objects that it is given. Make one with [New].
type LoadBalancer struct {
	pool *regions.Pool
	opts Options
	// regionNames has the default region first.
	regionNames []string
	controller  *controller.Controller
}

var (
	_ cloudprovider.LoadBalancer = (*LoadBalancer)(nil)
	_ cloudprovider.InformerUser = (*LoadBalancer)(nil)
)

// Options changes how a LoadBalancer works. The zero value works; the settings
// of load balancers are in the pool's config.
//
// Name, Tags and DefaultAnnotations get a copy of the Service. They are called for each new version of it and every
// resync-period, for several Services at once. They must give the same result for the same input.
// If one fails, or its result cannot be used, that version of the Service is not
// applied, and the error becomes an event. A deletion goes on all the same.
type Options struct {
	// Instances tells where Nodes are. Pass the one that serves the node
	// controllers, so that what it has found is not looked up again. Nil means a new one.
	Instances *instances.Instances
	// ClusterName is part of every balancer's name. It counts only with load-balancer-class, since
	// the framework's calls bring their own. Empty means "kubernetes".
	ClusterName string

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

	// ExternalCheck asks someone outside the sites whether clients reach a region. Run calls it every
	// 2 seconds for each region that has no health-url, with a context that ends then. Three times
	// false in a row withdraws the region, and true ends that. An error is no evidence.
	ExternalCheck func(ctx context.Context, region string) (isReachable bool, err error)
	// Dial opens the connections that probe Nodes and fetch health-url. Nil means a plain net.Dialer.
	// A test whose Nodes have Leases should replace it.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// New returns the load balancers of a pool's regions. It does no I/O. The pool must not be nil.
//
// Call SetClient before the first Service. Under a service controller, also call SetInformers and Run.
func New(pool *regions.Pool, opts Options) *LoadBalancer {
	if opts.Instances == nil {
		opts.Instances = instances.New(pool, instances.Options{})
	}
	if opts.Dial == nil {
		opts.Dial = new(net.Dialer).DialContext
	}
	lb := &LoadBalancer{pool: pool, opts: opts}
	for _, r := range pool.All() {
		lb.regionNames = append(lb.regionNames, r.Name())
	}
	class := controller.Class{Name: pool.Config().LoadBalancerClass, Cluster: cmp.Or(opts.ClusterName, "kubernetes")}
	lb.controller = controller.New(pool, opts.Instances, class, lb.callHooks, opts.Dial, opts.ExternalCheck)
	return lb
}

// SetClient gives the client through which Services get their annotations,
// status and events. OCCM's stock role is enough for it. If it may also list and
// watch EndpointSlices, the endpoints of Services with Local traffic count for their health.
// If it may do so with the Nodes' Leases, a dead site is withdrawn early. Its rate limit does not hold for patches of a status.
func (lb *LoadBalancer) SetClient(client kubernetes.Interface) { lb.controller.SetClient(client) }

// SetInformers gives Run the cluster's Nodes and Services. Call it before the factory is started.
func (lb *LoadBalancer) SetInformers(factory informers.SharedInformerFactory) {
	lb.controller.SetInformers(factory)
}

// Run works on the Services that the framework has called for, until ctx ends. It follows their edits,
// the Nodes, the endpoints and the config by itself, and looks for drift every resync-period. Each
// region has its own queue, workers and back-off.
//
// With load-balancer-class in the config, Run finds the Services of that class itself, and holds
// them with a finalizer of its own. The framework's calls then return an error.
//
// Run needs SetClient and SetInformers, which may be called after it has started. Until
// then, the framework's calls return an error that names what is missing.
//
// A second Run waits until the first has returned.
func (lb *LoadBalancer) Run(ctx context.Context) { lb.controller.Run(ctx) }

// Start begins [LoadBalancer.Run] in the background. Prefer it to a go statement: a call of the framework
// that came before Run had begun would be handled directly, which ignores the Nodes' health.
func (lb *LoadBalancer) Start(ctx context.Context) { lb.controller.Start(ctx) }

// Metrics returns the metrics of its reconciles and Services, for the caller to register.
func (lb *LoadBalancer) Metrics() prometheus.Collector { return lb.controller.Metrics() }

// EnsureLoadBalancer creates or changes the Service's balancers, and writes their
// addresses and our conditions to its status, also those of some regions if others fail.
//
// While Run is running, it hands the Service over and returns [cloudprovider.ImplementedElsewhere] at once.
// A wrapper must pass that error on as it is. Otherwise it returns when every region is done, has
// failed or is stuck, or when ctx ends.
func (lb *LoadBalancer) EnsureLoadBalancer(ctx context.Context, clusterName string, svc *corev1.Service, nodes []*corev1.Node) (*corev1.LoadBalancerStatus, error) {
	return lb.controller.Ensure(ctx, clusterName, svc, nodes)
}

// UpdateLoadBalancer is EnsureLoadBalancer for the Service as the API server has it. It does
// nothing for one that no longer asks for a balancer.
func (lb *LoadBalancer) UpdateLoadBalancer(ctx context.Context, clusterName string, svc *corev1.Service, nodes []*corev1.Node) error {
	return lb.controller.Update(ctx, clusterName, svc, nodes)
}

// EnsureLoadBalancerDeleted removes what the Service has in every region, and
// then our annotations. It returns an error until all of it has gone, unless
// someone has removed the finalizer and made a new Service of the name.
//
// While Run is running, it returns at once, and Run takes the finalizer off when the work is done.
func (lb *LoadBalancer) EnsureLoadBalancerDeleted(ctx context.Context, clusterName string, svc *corev1.Service) error {
	return lb.controller.Delete(ctx, clusterName, svc)
}

// GetLoadBalancer reports whether anything of the Service is left to delete: a
// balancer, a floating IP, a security group or, once its type has changed, our
// annotations and conditions. It fails if a region that may hold something cannot be asked.
//
// The framework calls it before each deletion. While Run is running, it asks no region
// about such a Service, and answers true until Run has cleaned up.
func (lb *LoadBalancer) GetLoadBalancer(ctx context.Context, clusterName string, svc *corev1.Service) (*corev1.LoadBalancerStatus, bool, error) {
	return lb.controller.Get(ctx, clusterName, svc)
}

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
	caps, err := lb.controller.Capabilities(ctx, r.Name())
	if err != nil {
		return "", err
	}
	return caps.String(), nil
}
