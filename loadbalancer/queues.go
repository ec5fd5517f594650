package loadbalancer

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"github.com/regionstack/regionstack/internal/patience"
	"github.com/regionstack/regionstack/loadbalancer/internal/regional"
)

const (
	defaultWorkers = 10
	// workerTurn is how long a worker stays with one Service that has very many steps, such as one for each Node's port.
	workerTurn = time.Minute
)

// queues is all that runs in the background during one call of Run.
type queues struct {
	lb       *LoadBalancer
	byRegion map[string]*regionQueue
	// followUps is for the work between calls that needs only Kubernetes.
	followUps workqueue.TypedRateLimitingInterface[followUp]
	// stopped is closed when Run's context ends.
	stopped <-chan struct{}
}

// regionQueue holds the Services that need a pass in one region. The queue never
// gives one Service to two workers at once.
type regionQueue struct {
	name       string
	services   workqueue.TypedDelayingInterface[types.UID]
	reconciler *regional.Reconciler
	poller     *poller
	// patience says whether the framework's calls may wait for this region.
	patience *patience.Budget
}

// Run does the work on the balancers in the background, until ctx ends. Each
// region has its own queue, workers and back-off. When work has ended that a call
// of the framework could not wait for, Run changes an annotation of the Service,
// so that the framework calls again.
//
// Run also looks for drift: every resync-period, and when a Node's address
// changes. It does not repair drift by itself. It wakes the Service in the same
// way, and the framework calls EnsureLoadBalancer.
//
// With SetInformers, it follows the health of Nodes and endpoints, for the annotations
// publish and drain-nodes. It also applies the settings that the pool's Reload takes.
//
// A second Run waits until the first has returned.
func (lb *LoadBalancer) Run(ctx context.Context) {
	ctx = withLogger(ctx)
	unlock, err := lb.locks.Lock(ctx, "run")
	if err != nil {
		return
	}
	defer unlock()

	q := &queues{
		lb:        lb,
		byRegion:  map[string]*regionQueue{},
		followUps: workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[followUp](time.Second, time.Minute)),
		stopped:   ctx.Done(),
	}
	for _, name := range lb.regionNames {
		q.byRegion[name] = newRegionQueue(name, lb.reconcilers[name])
	}

	var running sync.WaitGroup
	for _, region := range q.byRegion {
		running.Go(func() { region.poller.run(ctx) })
		running.Go(func() { q.runWorkers(ctx, region) })
		running.Go(func() { q.watchRegion(ctx, region) })
	}
	running.Go(func() { q.watchEndpoints(ctx) })
	version := lb.config()
	running.Go(func() { q.followConfig(ctx, version) })
	for range followUpWorkers {
		running.Go(func() { q.runFollowUps(ctx) })
	}
	lb.queues.Store(q)
	for _, uid := range lb.coordinators.uids() {
		q.followUpOnCall(uid)
		q.followUps.Add(followUp{uid, checkHealth})
	}

	<-ctx.Done()
	q.followUps.ShutDown()
	for _, region := range q.byRegion {
		region.services.ShutDown()
	}
	running.Wait()
	// Calls must not start passes of their own while a worker may still be in one.
	lb.queues.Store(nil)
}

func newRegionQueue(name string, reconciler *regional.Reconciler) *regionQueue {
	services := workqueue.NewTypedDelayingQueue[types.UID]()
	return &regionQueue{
		name:       name,
		services:   services,
		reconciler: reconciler,
		poller:     newPoller(reconciler.BalancersInStatus, services.Add),
		patience:   patience.New(longWaitsInARow, longWaitPeriod),
	}
}

// runFollowUps is one worker. It returns when the queue is shut down.
func (q *queues) runFollowUps(ctx context.Context) {
	for {
		f, shutDown := q.followUps.Get()
		if shutDown || q.followUps.ShuttingDown() {
			return
		}
		q.followUp(ctx, f)
		q.followUps.Done(f)
	}
}

// runWorkers starts a worker for each Service in a region's queue, with no more at a
// time than the newest config allows. It returns when the queue is shut down, and all have ended.
func (q *queues) runWorkers(ctx context.Context, region *regionQueue) {
	var running sync.WaitGroup
	defer running.Wait()
	var busy atomic.Int64
	oneHasEnded := make(chan struct{}, 1)
	for {
		version := q.lb.config()
		if int(busy.Load()) >= cmp.Or(version.byRegion[region.name].Workers, defaultWorkers) {
			select {
			case <-oneHasEnded:
			case <-version.replaced:
			}
			continue
		}
		uid, shutDown := region.services.Get()
		if shutDown || region.services.ShuttingDown() {
			return
		}
		busy.Add(1)
		running.Go(func() {
			q.workOn(ctx, region, uid)
			region.services.Done(uid)
			busy.Add(-1)
			signal(oneHasEnded)
		})
	}
}

// signal wakes the reader of a channel that has room for one value. It never waits.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// enqueue puts a Service in the queue of each region that is due.
func (q *queues) enqueue(r *reconcile) {
	for _, region := range r.dueRegions() {
		q.byRegion[region].services.Add(r.svc.UID)
	}
}

// workOn makes one pass for a Service, if one is due in this region.
func (q *queues) workOn(ctx context.Context, region *regionQueue, uid types.UID) {
	c := q.lb.lockCoordinator(uid)
	if c == nil {
		return
	}
	defer c.mu.Unlock()
	r := q.dueReconcile(c, region)
	if r == nil {
		return
	}
	started := time.Now()
	wasPending := c.pendingIn(region.name)
	p := c.startPass(r, region.name, started.Add(workerTurn))

	c.mu.Unlock()
	result := region.reconciler.Reconcile(ctx, p.request)
	c.mu.Lock()

	if !c.finishPass(ctx, p, result) {
		return
	}
	if r == c.driftCheck {
		q.continueDriftCheck(c)
		return
	}
	if wasPending.isOurChange && wasPending.endedBefore(result) {
		region.poller.learnChangeTime(started.Sub(wasPending.since))
	}
	q.scheduleNextPass(c, region, result)
	q.enqueue(r) // The result may have made other regions due.
	signal(c.resultArrived)
	q.followUps.Add(followUp{uid, tellFramework})
}

// dueReconcile returns the Service's reconcile that needs a pass in a region, or nil.
// The queue does not say why it has given us the Service, so every reason is checked.
func (q *queues) dueReconcile(c *coordinator, region *regionQueue) *reconcile {
	if r := c.driftCheck; r != nil && slices.Contains(r.dueRegions(), region.name) {
		region.services.Add(c.uid) // The current reconcile may be due as well.
		return r
	}
	r := c.current
	if c.queues != q || !slices.Contains(r.activeRegions(), region.name) {
		return nil
	}
	r.markDueIfWaiting(region.name)
	r.markDueIfBackOffEnded(region.name)
	if r.isDue(region.name) {
		return r
	}
	q.enqueue(r)
	// A queue keeps only the earliest delay of an item, so that of the retry may have been dropped.
	if retryAt := r.regions[region.name].retryAt; !retryAt.IsZero() {
		region.services.AddAfter(c.uid, time.Until(retryAt))
	}
	return nil
}

// scheduleNextPass has the Service come back to a region that waits, or that has failed.
func (q *queues) scheduleNextPass(c *coordinator, region *regionQueue, result regional.Result) {
	switch {
	case result.State == regional.Waiting && result.Wait.Status == "":
		region.services.Add(c.uid)
	case result.State == regional.Waiting:
		region.poller.watch(c.uid, c.pendingIn(region.name))
	case result.Err != nil:
		if state := c.current.regions[region.name]; state != nil {
			region.services.AddAfter(c.uid, time.Until(state.retryAt))
		}
	}
}
