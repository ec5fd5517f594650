package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	toolscache "k8s.io/client-go/tools/cache"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/klog/v2"

	"github.com/regionstack/regionstack/instances"
	"github.com/regionstack/regionstack/internal/cache"
	"github.com/regionstack/regionstack/internal/keylock"
	"github.com/regionstack/regionstack/internal/metrics"
	"github.com/regionstack/regionstack/loadbalancer/internal/locator"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
	"github.com/regionstack/regionstack/loadbalancer/internal/regional"
	"github.com/regionstack/regionstack/loadbalancer/internal/rollout"
	"github.com/regionstack/regionstack/regions"
)

// wiringPatience is how long Run waits for its client and informers before it logs that they are missing.
const wiringPatience = 10 * time.Second

// Controller takes the framework's calls, and gives each to the loop or works on it directly. Make one with [New].
type Controller struct {
	shared
	// directCalls admits one direct call at a time for each Service.
	directCalls keylock.Set
	// standaloneMemories holds what the calls for balancers without a Service have learnt, by owner and region.
	standaloneMemories *cache.Map[*regional.Memory]
	// oneRun admits one Run at a time.
	oneRun keylock.Set
	// mayStart is signalled when Run may have all that it needs to start its loop.
	mayStart chan struct{}

	// runs counts those that are at work or waiting for their turn. Calls are handled directly only while there is none.
	runs atomic.Int32

	mu sync.Mutex
	// loop is nil until Run has started it.
	loop *loop
}

// New returns the controller for a pool's regions. It does no I/O. check may be nil.
func New(pool *regions.Pool, in *instances.Instances, class Class, hooks Hooks, dial Dial, check ExternalCheck) *Controller {
	c := &Controller{mayStart: make(chan struct{}, 1), standaloneMemories: cache.New[*regional.Memory](standaloneMemoryLife)}
	c.pool, c.class, c.callHooks, c.dial, c.checkExternally = pool, class, hooks, dial, check
	c.locator = locator.New(in, len(pool.All()))
	c.reconciles = metrics.NewReconciles()
	c.reconcilers = map[string]*regional.Reconciler{}
	for _, r := range pool.All() {
		c.reconcilers[r.Name()] = regional.New(r, r == pool.Default())
	}
	return c
}

// SetClient gives the client for annotations, statuses and events.
func (c *Controller) SetClient(client kubernetes.Interface) {
	c.kube.client.Store(&client)
	signal(c.mayStart)
}

// SetInformers asks the factory for the informers of Nodes and Services.
func (c *Controller) SetInformers(factory informers.SharedInformerFactory) {
	nodes, services := factory.Core().V1().Nodes(), factory.Core().V1().Services()
	c.kube.caches.Store(&caches{nodes.Informer(), services.Informer(), nodes.Lister(), services.Lister()})
	signal(c.mayStart)
}

// Run works on the enrolled Services until ctx ends. A second Run waits until the first has returned.
func (c *Controller) Run(ctx context.Context) {
	c.runs.Add(1)
	c.run(ctx)
}

// Start is Run in a goroutine. No call that follows it is handled directly, however late that goroutine begins.
func (c *Controller) Start(ctx context.Context) {
	c.runs.Add(1)
	go c.run(ctx)
}

func (c *Controller) run(ctx context.Context) {
	defer c.runs.Add(-1) // By then no worker is in a pass, so direct calls can start their own.
	ctx = withLogger(ctx)
	unlock, err := c.oneRun.Lock(ctx, "")
	if err != nil {
		return
	}
	defer unlock()
	if c.awaitStart(ctx) {
		l := newLoop(ctx, &c.shared, &c.directCalls)
		c.setLoop(l)
		defer c.setLoop(nil)
		l.run(ctx)
	}
}

func (c *Controller) setLoop(l *loop) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.loop = l
}

// awaitStart waits for the wiring, which the framework completes only after it has started Run. Without a class
// it also waits for the first Service, so that a program whose service controller is turned off pays nothing.
func (c *Controller) awaitStart(ctx context.Context) bool {
	complain := time.After(wiringPatience)
	for c.kube.missingWiring() != nil || (!c.class.isSet() && len(c.services.all()) == 0) {
		select {
		case <-c.mayStart:
		case <-complain:
			if err := c.kube.missingWiring(); err != nil {
				klog.FromContext(ctx).Error(err, "No Service gets a load balancer")
			}
		case <-ctx.Done():
			return false
		}
	}
	caches := c.kube.caches.Load()
	return toolscache.WaitForCacheSync(ctx.Done(), caches.nodeInformer.HasSynced, caches.serviceInformer.HasSynced)
}

// withLogger hands klog's logger on to packages that know only the context's.
func withLogger(ctx context.Context) context.Context {
	return klog.NewContext(ctx, klog.FromContext(ctx))
}

func (c *Controller) runIsActive() bool { return c.runs.Load() > 0 }

// takeCall has a call handled directly, or else by the loop.
func (c *Controller) takeCall(ctx context.Context, svc *corev1.Service, forLoop func() error, direct func(context.Context) error) error {
	if c.class.isSet() {
		return errHasClass
	}
	if !c.runIsActive() {
		unlock, err := c.directCalls.Lock(ctx, string(svc.UID))
		if err != nil {
			return err
		}
		defer unlock()
		if !c.runIsActive() { // Run may have started while this call waited.
			return direct(withLogger(ctx))
		}
	}
	if err := c.kube.missingWiring(); err != nil {
		return err
	}
	return forLoop()
}

// enrol gives a Service to the loop.
func (c *Controller) enrol(cluster string, svc *corev1.Service, isDeletion bool) *service {
	s := c.services.enrol(cluster, svc, isDeletion)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.loop == nil {
		signal(c.mayStart) // A new loop begins with all Services.
	} else {
		c.loop.syncs.Add(s.uid)
	}
	return s
}

// Ensure is EnsureLoadBalancer.
func (c *Controller) Ensure(ctx context.Context, cluster string, svc *corev1.Service, nodes []*corev1.Node) (status *corev1.LoadBalancerStatus, _ error) {
	if err := c.class.checkNotHeld(svc); err != nil && !c.class.isSet() {
		return nil, err
	}
	err := c.takeCall(ctx, svc, func() error {
		c.enrol(cluster, svc, false)
		return cloudprovider.ImplementedElsewhere
	}, func(ctx context.Context) error {
		live, err := c.kube.liveService(ctx, nameOf(svc))
		if err != nil {
			return err
		}
		last, err := c.ensureDirectly(ctx, c.services.enrol(cluster, svc, false), svc, live, nodes)
		if err == nil {
			status = &last.Report.Status
		}
		return err
	})
	return status, err
}

// Update is UpdateLoadBalancer. The framework passes the Service of its last Ensure, and may do so during a deletion.
func (c *Controller) Update(ctx context.Context, cluster string, svc *corev1.Service, nodes []*corev1.Node) error {
	return c.takeCall(ctx, svc, func() error {
		// The framework also makes this call for a Service that it has failed to give the finalizer.
		if cached := c.kube.cachedService(nameOf(svc)); c.services.get(svc.UID) == nil && cached != nil && c.class.holdsAlone(cached) {
			c.enrol(cluster, svc, false)
		}
		return cloudprovider.ImplementedElsewhere
	}, func(ctx context.Context) error {
		live, err := c.kube.liveService(ctx, nameOf(svc))
		switch {
		case err != nil:
			return err
		case !hasUID(live, svc.UID):
			return fmt.Errorf("the Service %s no longer exists", nameOf(svc))
		case !c.class.wants(live):
			return nil
		}
		_, err = c.ensureDirectly(ctx, c.services.enrol(cluster, live, false), live, live, nodes)
		return err
	})
}

// Delete is EnsureLoadBalancerDeleted.
func (c *Controller) Delete(ctx context.Context, cluster string, svc *corev1.Service) error {
	if !c.class.isSet() && isServedByAClass(svc) {
		return nil
	}
	return c.takeCall(ctx, svc, func() error {
		s := c.enrol(cluster, svc, true)
		if _, isCleanedUp := s.lastCall(); isCleanedUp {
			return nil
		}
		last := s.lastDecision()
		if !last.IsDeletion || last.Report.HasSucceeded() {
			return errWaiting
		}
		return c.unlessAbandoned(ctx, s, c.kube.cachedService(s.name), last.Report, cmp.Or(last.Report.Err, errWaiting))
	}, func(ctx context.Context) error {
		live, err := c.kube.liveService(ctx, nameOf(svc))
		if err != nil {
			return err
		}
		return c.deleteDirectly(ctx, c.services.enrol(cluster, svc, true), svc, live)
	})
}

// Get is GetLoadBalancer.
func (c *Controller) Get(ctx context.Context, cluster string, svc *corev1.Service) (_ *corev1.LoadBalancerStatus, exists bool, _ error) {
	switch {
	case c.class.isSet():
		return nil, false, errHasClass
	case isServedByAClass(svc):
		return nil, false, nil
	}
	if c.runIsActive() && !c.class.wants(svc) { // The framework is about to delete, and the loop finds out what there is.
		if s := c.services.get(svc.UID); s != nil {
			if _, isCleanedUp := s.lastCall(); isCleanedUp {
				return nil, false, nil
			}
		}
		return &svc.Status.LoadBalancer, true, nil
	}
	ctx = withLogger(ctx)
	live, err := c.kube.liveService(ctx, nameOf(svc))
	if err != nil && !errors.Is(err, errNoClient) {
		return nil, false, err
	}
	if hasUID(live, svc.UID) {
		svc = withOurPart(svc, live)
	}
	last := c.dryRun(ctx, &call{cluster: cluster, isDeletion: true}, svc, nil)
	if last.Report.Err != nil {
		return nil, false, last.Report.Err
	}
	foundAnything := slices.ContainsFunc(last.Regions, func(region string) bool {
		result, _ := last.State.Result(region)
		return result.BalancerID != "" || len(result.Planned) > 0
	})
	isRetyped := !c.class.wants(svc) && svc.DeletionTimestamp == nil
	if foundAnything || last.Report.IsWaiting || (isRetyped && hasOurTraces(svc)) {
		return &last.Report.Status, true, nil
	}
	if c.services.get(svc.UID) != nil && !c.class.wants(svc) { // One of our creates may still commit, which only a deletion waits for.
		return &last.Report.Status, true, nil
	}
	return nil, false, nil
}

// Plan returns the last decision of a dry run. Its State has each region's result.
func (c *Controller) Plan(ctx context.Context, cluster string, svc *corev1.Service, nodes []*corev1.Node) rollout.Decision {
	return c.dryRun(withLogger(ctx), &call{cluster: cluster}, svc, nodes)
}

// Capabilities returns those of a region's new balancers.
func (c *Controller) Capabilities(ctx context.Context, region string) (planner.Capabilities, error) {
	return c.reconcilers[region].Capabilities(ctx)
}

// Metrics returns the counters of the passes, and the gauges of the Services.
func (c *Controller) Metrics() prometheus.Collector {
	cfg, _ := c.config()
	states := []string{rollout.Serving, rollout.Failing, rollout.Withdrawn, rollout.Drained, rollout.Standby, rollout.Incomplete}
	return metrics.Set{c.reconciles, metrics.NewServices(cfg.Regions, states, func() (all []metrics.Service) {
		for _, s := range c.services.all() {
			last := s.lastDecision()
			one := metrics.Service{StuckIn: last.Report.StuckIn, States: map[string]string{}}
			for _, standing := range last.Standing {
				one.States[standing.Region] = standing.State
			}
			has := slices.Collect(maps.Values(one.States))
			one.IsUnhealthy = slices.Contains(has, rollout.Failing) && !slices.Contains(has, rollout.Serving)
			all = append(all, one)
		}
		return all
	})}
}
