package loadbalancer

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/multierr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/cloud-provider/api"
	servicehelpers "k8s.io/cloud-provider/service/helpers"
	"k8s.io/klog/v2"

	"github.com/regionstack/regionstack/instances"
	"github.com/regionstack/regionstack/internal/cache"
	"github.com/regionstack/regionstack/internal/keylock"
	"github.com/regionstack/regionstack/internal/lbaasclient"
	"github.com/regionstack/regionstack/internal/metrics"
	"github.com/regionstack/regionstack/internal/neutron"
	"github.com/regionstack/regionstack/regions"
)

// LoadBalancer implements cloudprovider.LoadBalancer. It is safe for concurrent
// use, and never changes the objects that it is given. Make one with [New].
type LoadBalancer struct {
	pool      *regions.Pool
	instances *instances.Instances
	// names has the default region's first.
	names []string

	client        atomic.Pointer[kubernetes.Interface]
	nodeLister    atomic.Pointer[corelisters.NodeLister]
	serviceLister atomic.Pointer[corelisters.ServiceLister]
	// changed tells Run that a memo may be out of date.
	changed chan struct{}

	memory memory
	// locks are for Services, balancers and ports, and are taken in that order.
	locks keylock.Set

	backendsOf *lbaasclient.Directory
	subnets    *cache.Map[neutron.Subnet]
	ports      *cache.Map[[]neutron.Port]
	externals  *cache.Map[[]string]
	searched   *cache.Map[located]

	reconciles *metrics.Reconciles
}

var (
	_ cloudprovider.LoadBalancer = (*LoadBalancer)(nil)
	_ cloudprovider.InformerUser = (*LoadBalancer)(nil)
)

// Options changes how a LoadBalancer works. The zero value works; the settings
// of load balancers are in the pool's config.
type Options struct {
	// Instances tells where Nodes are. Pass the one that serves the node
	// controllers, so that what it has found is not looked up again. Nil means a new one.
	Instances *instances.Instances

	_ [0]func() // Not comparable, so that fields of any type can be added.
}

// New returns the load balancers of a pool's regions. It does no I/O. The pool must not be nil.
//
// Call SetClient before the first Service, and SetInformers and Run to have drift repaired.
func New(pool *regions.Pool, opts Options) *LoadBalancer {
	if opts.Instances == nil {
		opts.Instances = instances.New(pool, instances.Options{})
	}
	lb := &LoadBalancer{
		pool:       pool,
		instances:  opts.Instances,
		changed:    make(chan struct{}, 1),
		memory:     memory{memos: map[types.UID]memo{}},
		backendsOf: lbaasclient.NewDirectory(),
		subnets:    cache.New[neutron.Subnet](10 * time.Minute),
		ports:      cache.New[[]neutron.Port](time.Minute),
		externals:  cache.New[[]string](time.Minute),
		searched:   cache.New[located](time.Minute),
		reconciles: metrics.NewReconciles(),
	}
	for _, r := range pool.All() {
		lb.names = append(lb.names, r.Name())
	}
	return lb
}

// SetClient gives the client through which Services get their annotations,
// events and, on partial success, status. OCCM's stock role is enough for it.
func (lb *LoadBalancer) SetClient(client kubernetes.Interface) { lb.client.Store(&client) }

// GetLoadBalancerName returns the name of a new balancer of the Service.
func (*LoadBalancer) GetLoadBalancerName(_ context.Context, clusterName string, svc *corev1.Service) string {
	return identify(clusterName, svc).name()
}

// EnsureLoadBalancer creates or changes the Service's balancers, and returns
// their addresses. While one is busy, the error is an [*api.RetryError]. On any
// error, the addresses that are known have been written to the Service's status.
func (lb *LoadBalancer) EnsureLoadBalancer(ctx context.Context, clusterName string, svc *corev1.Service, nodes []*corev1.Node) (*corev1.LoadBalancerStatus, error) {
	ctx, svc, unlock, err := lb.begin(ctx, svc)
	if err != nil {
		return nil, err
	}
	defer unlock()
	c := lb.newCall(ensuring, clusterName, svc, nodes)
	err = c.reconcile(ctx)
	c.count("ensure", err)

	note := lb.memory.recall(svc.UID)
	note.cluster, note.nodes, note.failing, note.svc = clusterName, lb.rosterOf(nodes), err != nil, svc.DeepCopy()
	note.svc.Annotations, note.leaving = c.saved, false
	result := c.status()
	if err != nil && len(result.Ingress) > 0 && !servicehelpers.LoadBalancerStatusEqual(result, &svc.Status.LoadBalancer) {
		err = multierr.Append(err, lb.patch(ctx, svc, servicePatch{Status: &corev1.ServiceStatus{LoadBalancer: *result}}, "status"))
	}
	if len(result.Ingress) > 0 {
		result.DeepCopyInto(&note.svc.Status.LoadBalancer)
	}
	note.replaced = err != nil && (note.replaced || errors.Is(err, errReplaced))
	lb.report(ctx, svc, note.fresh(c.allWarnings()))
	note.waits++
	if !errors.Is(err, errPending) {
		note.waits = 0
	}
	lb.remember(note)
	if err != nil {
		return nil, retryable(err, note.waits)
	}
	return result, nil
}

// retryable turns errPending into the framework's request for a quick retry.
func retryable(err error, waits int) error {
	all := multierr.Errors(err)
	for i, one := range all {
		if errors.Is(one, errPending) {
			all[i] = api.NewRetryError(errPending.Error(), time.Duration(min(1+waits, 8))*time.Second)
		}
	}
	return multierr.Combine(all...)
}

// UpdateLoadBalancer makes the members follow the Nodes. It creates nothing
// else: if more is needed, it returns an error, for which the framework calls
// EnsureLoadBalancer.
func (lb *LoadBalancer) UpdateLoadBalancer(ctx context.Context, clusterName string, svc *corev1.Service, nodes []*corev1.Node) error {
	ctx, unlock, err := lb.lock(ctx, svc.UID)
	if err != nil {
		return err
	}
	defer unlock()
	note := lb.memory.recall(svc.UID)
	if note.svc != nil {
		// An Ensure of a newer Service may have run while we waited for the lock.
		svc = note.svc
	}
	c := lb.newCall(updating, clusterName, svc, nodes)
	err = c.reconcile(ctx)
	c.count("update", err)
	if note.svc != nil {
		note.nodes = lb.rosterOf(nodes)
		lb.report(ctx, svc, note.fresh(c.allWarnings()))
		lb.remember(note)
	}
	return err
}

// GetLoadBalancer reports whether anything of the Service is left to delete: a
// balancer, a floating IP, a security group or, once its type has changed, our
// annotations. It fails if a region that may hold something cannot be asked.
func (lb *LoadBalancer) GetLoadBalancer(ctx context.Context, clusterName string, svc *corev1.Service) (*corev1.LoadBalancerStatus, bool, error) {
	ctx, svc, unlock, err := lb.begin(ctx, svc)
	if err != nil {
		return nil, false, err
	}
	defer unlock()
	c := lb.newCall(planning, clusterName, svc, lb.memory.recall(svc.UID).nodes.given)
	failures := slices.DeleteFunc(multierr.Errors(c.teardown(ctx)), func(err error) bool { return errors.Is(err, errPending) })
	if len(failures) > 0 {
		return nil, false, multierr.Combine(failures...)
	}
	retyped := svc.Spec.Type != corev1.ServiceTypeLoadBalancer && svc.DeletionTimestamp == nil
	if retyped && len(removals(svc)) > 0 || slices.ContainsFunc(c.sites, func(s *site) bool { return s.balancerID != "" || len(s.planned) > 0 }) {
		return c.status(), true, nil
	}
	if retyped || svc.DeletionTimestamp != nil {
		lb.memory.forget(svc.UID)
	}
	return nil, false, nil
}

// EnsureLoadBalancerDeleted removes what the Service has in every region, and
// then our annotations. It returns an error until all of it has gone, unless
// someone has removed the finalizer and made a new Service of the name.
func (lb *LoadBalancer) EnsureLoadBalancerDeleted(ctx context.Context, clusterName string, svc *corev1.Service) error {
	ctx, svc, unlock, err := lb.begin(ctx, svc)
	if err != nil {
		return err
	}
	defer unlock()
	note := lb.memory.recall(svc.UID)
	note.failing, note.leaving = true, false
	if note.svc != nil {
		lb.memory.remember(note)
	}
	c := lb.newCall(deleting, clusterName, svc, note.nodes.given)
	err = c.teardown(ctx)
	c.count("delete", err)
	if err != nil && !errors.Is(err, errPending) && lb.succeeded(svc) {
		// The framework would not ensure the new Service until this one is cleaned up.
		klog.FromContext(ctx).Error(err, "Abandoning what is left of a Service that lost its finalizer and was made again", "service", klog.KObj(svc))
		lb.memory.forget(svc.UID)
		return nil
	}
	if err != nil {
		// Here the framework ignores a RetryError, and would pause for up to 5 minutes after each part.
		if outcome(err) == metrics.Waiting {
			note.svc, note.leaving = svc.DeepCopy(), true
			lb.memory.remember(note)
			lb.wake()
		}
		return err
	}
	if changes := removals(svc); len(changes) > 0 && svc.DeletionTimestamp == nil {
		if err := lb.annotate(ctx, svc, changes); err != nil && !isGone(err) {
			return err
		}
	}
	lb.memory.forget(svc.UID)
	return nil
}

// lock locks a Service, since the framework lets an Update overlap any other call.
func (lb *LoadBalancer) lock(ctx context.Context, uid types.UID) (_ context.Context, unlock func(), err error) {
	unlock, err = lb.locks.Lock(ctx, "service/"+string(uid))
	return klog.NewContext(ctx, klog.FromContext(ctx)), unlock, err // regions knows only the context's logger.
}

// begin locks a Service, and brings it up to date.
func (lb *LoadBalancer) begin(ctx context.Context, svc *corev1.Service) (_ context.Context, _ *corev1.Service, unlock func(), err error) {
	if ctx, unlock, err = lb.lock(ctx, svc.UID); err != nil {
		return nil, nil, nil, err
	}
	if svc, err = lb.current(ctx, svc); err != nil {
		unlock()
	}
	return ctx, svc, unlock, err
}
