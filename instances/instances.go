package instances

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/regionstack/regionstack/internal/cache"
	"github.com/regionstack/regionstack/internal/kubenode"
	"github.com/regionstack/regionstack/internal/metrics"
	"github.com/regionstack/regionstack/regions"
)

const (
	// LabelProjectID is set on each Node to the project in which their server
	// was found. Only that project can then say that the server is gone.
	LabelProjectID = "node.openstack.org/project-id"
	// LabelUnmanaged with the value "true" marks a Node that is no server of
	// ours. It is never looked up, changed or reported absent.
	LabelUnmanaged = "node.openstack.org/unmanaged"
)

// ErrUnmanaged means that a Node has LabelUnmanaged or another cloud's provider ID.
var ErrUnmanaged = errors.New("not an OpenStack server of ours")

// regionTTL is how long a server's region is remembered. Each status pass renews it.
const regionTTL = time.Hour

// Instances implements cloudprovider.InstancesV2. It is safe for concurrent use.
// Make one with [New].
type Instances struct {
	pool        *regions.Pool
	partialView bool

	index  regionIndex
	caches map[*regions.Region]*regionCache
	// regionByServer holds the region in which each server ID was found.
	regionByServer *cache.Map[*regions.Region]
	nodes          clusterNodes
	labeller       labeller
	demand         demand
	background     *background

	lookups *metrics.Lookups
}

var (
	_ cloudprovider.InstancesV2  = (*Instances)(nil)
	_ cloudprovider.InformerUser = (*Instances)(nil)
)

// Options has no fields yet: the settings of Nodes are in the pool's config.
type Options struct{}

// New returns the instances of a pool's regions. It does no I/O. The pool must not be nil.
func New(pool *regions.Pool, _ Options) *Instances {
	cfg := pool.Config()
	in := &Instances{
		pool:           pool,
		partialView:    cfg.PartialView,
		caches:         map[*regions.Region]*regionCache{},
		index:          newRegionIndex(pool),
		background:     newBackground(pool.All()),
		lookups:        metrics.NewLookups(),
		regionByServer: cache.New[*regions.Region](regionTTL),
	}
	in.demand.count, in.demand.nodes = in.countNode, &in.nodes
	for _, r := range pool.All() {
		in.caches[r] = newRegionCache(r, &in.demand, in.lookups)
	}
	return in
}

// SetClient gives the client through which InstanceMetadata adds [LabelProjectID] and the
// region label to initialised Nodes that lack them. It needs the right to patch Nodes.
func (in *Instances) SetClient(client kubernetes.Interface) {
	in.labeller.mu.Lock()
	defer in.labeller.mu.Unlock()
	in.labeller.client = client
}

// SetInformers lets Instances see all Nodes. A controller must call it, because these need it:
//
//   - A Node without [LabelProjectID] is absent only once the login has found some Node's server.
//   - A new Node gets the form of provider ID and zone that its region's Nodes have.
//   - If the config names no region, the whole pool uses the one that holds the Nodes.
//   - A region is listed from the first call on, where that is cheaper than reading single servers.
//
// With several regions it also keeps a slow region from holding up the caller.
// Once a region has caused a few seconds of waiting, a call that needs it returns
// an error with a [*regions.Error] at once. The lookup goes on in the background,
// and the next equal call gets its result.
func (in *Instances) SetInformers(factory informers.SharedInformerFactory) {
	in.nodes.watch(factory.Core().V1().Nodes())
	in.pool.Default().SetChooser(newRegionChooser(in.index, &in.nodes))
}

func (in *Instances) unregisteredGrace() time.Duration {
	return ptr.Deref(in.pool.Config().UnregisteredGrace, 15*time.Minute)
}

// Metrics returns the metrics of its cache, for the caller to register.
func (in *Instances) Metrics() prometheus.Collector { return in.lookups }

// InstanceExists reports whether the Node's server exists, in whatever state.
// It is true for an unmanaged Node.
func (in *Instances) InstanceExists(ctx context.Context, node *corev1.Node) (bool, error) {
	_, err := in.lookUp(ctx, node, "InstanceExists", checkLifecycle)
	switch {
	case err == nil, errors.Is(err, ErrUnmanaged):
		return true, nil
	case errors.Is(err, cloudprovider.InstanceNotFound):
		return false, nil
	}
	return false, err
}

// InstanceShutdown reports whether the Node's server is powered off: stopped, shelved
// or soft-deleted. It is false for an unmanaged Node.
func (in *Instances) InstanceShutdown(ctx context.Context, node *corev1.Node) (bool, error) {
	found, err := in.lookUp(ctx, node, "InstanceShutdown", checkLifecycle)
	if errors.Is(err, ErrUnmanaged) {
		return false, nil
	}
	return err == nil && found.server.IsPoweredOff(), err
}

// InstanceMetadata returns the Node's provider ID, addresses and labels. If the
// server is certainly gone, the error is cloudprovider.InstanceNotFound.
//
// For an unmanaged Node it returns what makes the controller leave it alone: nil
// while it has the uninitialized taint, and else an empty value.
func (in *Instances) InstanceMetadata(ctx context.Context, node *corev1.Node) (*cloudprovider.InstanceMetadata, error) {
	found, err := in.lookUp(ctx, node, "InstanceMetadata", purposeOfMetadata(node))
	switch {
	case errors.Is(err, ErrUnmanaged) && kubenode.Uninitialized(node):
		return nil, nil
	case errors.Is(err, ErrUnmanaged):
		return &cloudprovider.InstanceMetadata{}, nil
	case err != nil:
		return nil, err
	}
	if ref, err := readNodeRef(in.index, node); err == nil {
		in.labeller.add(ctx, node, missingLabels(node, ref, found))
	}
	// Concurrent calls may share one lookup, so each gets a copy.
	metadata := *found.metadata
	metadata.NodeAddresses = slices.Clone(metadata.NodeAddresses)
	metadata.AdditionalLabels = maps.Clone(metadata.AdditionalLabels)
	return &metadata, nil
}

// withoutRequests returns a context that has already ended. A call with it is
// answered from what is cached, and sends no request.
func withoutRequests(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	cancel()
	return ctx
}

// withLogger puts klog's global logger into a context that has none, since the
// packages below log only through the context.
func withLogger(ctx context.Context) context.Context {
	return klog.NewContext(ctx, klog.FromContext(ctx))
}

// withRegion names the region in err, unless err names one already.
func withRegion(r *regions.Region, err error) error {
	if _, ok := errors.AsType[*regions.Error](err); ok {
		return err
	}
	return &regions.Error{Region: r.Name(), Err: err}
}
