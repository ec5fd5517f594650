package loadbalancer

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/placement"
	"github.com/regionstack/regionstack/loadbalancer/internal/regional"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// coordinator stands between the framework and the regions, for one Service. It
// hands out passes, takes in their results, and writes the Service's annotations,
// status and events. It makes no OpenStack request.
//
// All that matters is stored in OpenStack or on the Service, so a coordinator can be lost at any time.
type coordinator struct {
	lb  *LoadBalancer
	uid types.UID
	// resultArrived wakes a call that waits for the queues.
	resultArrived chan struct{}

	// mu guards all fields below, and the reconciles. It is held during requests to
	// Kubernetes, so that patches cannot overtake each other, but never during a pass.
	mu mutex

	// current is the reconcile for the newest version of the Service. It is nil
	// before the first call, and once the Service is forgotten.
	current *reconcile
	// queues are those in which current is worked on. They are nil if that happens within calls.
	queues *queues
	// driftCheck is a dry run that is under way in the queues, or nil.
	driftCheck *reconcile
	// hasDrifted is true if that check has shown the results of current to be out of date.
	hasDrifted bool

	// unlockCall is not nil during a call of the framework.
	unlockCall func()
	// callQueues are the queues that the latest call uses. They are nil if it does the work itself.
	callQueues *queues
	// callStarted is the start of the latest call.
	callStarted time.Time
	// told is what the framework last heard of the Service.
	told summary
	// wakeIsPending is true if we have changed an annotation since the last call. The framework calls Ensure for that.
	wakeIsPending bool
	// updateHasFailed is true from an Update that fails until the Ensure with which the framework follows it.
	updateHasFailed bool
	// hasSetResync is true while the Service has a resync annotation that we wrote.
	hasSetResync bool
	// waitingCalls counts the Ensures in a row that have ended in waiting, without Run.
	waitingCalls int
	// deletionPatchedAt is when a deletion last wrote the status.
	deletionPatchedAt time.Time

	// hasReplacedBalancer is true if a balancer in ERROR was replaced since the last success.
	hasReplacedBalancer bool
	// memories holds what the passes have learnt, by region.
	memories map[string]*regional.Memory
	// pending holds the balancers that are pending, by region.
	pending map[string]*pendingBalancer
	// standing is what the Service has added to the gauges.
	standing standing
	// warnedAt holds the time of each warning's last event.
	warnedAt map[findings.Warning]time.Time
}

// mutex is a lock that is fit to be held during a request. Unlike sync.Mutex, it lets a fake clock advance meanwhile.
type mutex chan struct{}

func (m mutex) Lock()   { m <- struct{}{} }
func (m mutex) Unlock() { <-m }

func (lb *LoadBalancer) newCoordinator(uid types.UID) *coordinator {
	return &coordinator{
		lb: lb, uid: uid, mu: make(mutex, 1), resultArrived: make(chan struct{}, 1),
		memories: map[string]*regional.Memory{}, pending: map[string]*pendingBalancer{},
	}
}

// beginCall returns the Service's coordinator, locked. Calls for one Service take
// turns, since the framework lets an Update overlap any other call.
func (lb *LoadBalancer) beginCall(ctx context.Context, svc *corev1.Service) (context.Context, *coordinator, error) {
	unlock, err := lb.locks.Lock(ctx, "service/"+string(svc.UID))
	if err != nil {
		return nil, nil, err
	}
	lb.kube.readClusterID(ctx)
	c := lb.lockCoordinator(svc.UID)
	if c == nil {
		c = lb.newCoordinator(svc.UID)
		c.mu.Lock()
		lb.coordinators.put(c)
	}
	c.unlockCall = unlock
	c.callQueues = lb.queues.Load()
	c.callStarted = time.Now()
	return withLogger(ctx), c, nil
}

func (c *coordinator) endCall() {
	if c.current == nil {
		c.lb.coordinators.remove(c)
	} else if q := c.lb.queues.Load(); q != nil {
		q.followUpOnCall(c.uid)
		if c.current.config != c.lb.config() {
			q.followUps.Add(followUp{c.uid, checkHealth})
		}
	}
	unlockCall := c.unlockCall
	c.unlockCall = nil
	c.mu.Unlock()
	unlockCall()
}

func (c *coordinator) isInCall() bool { return c.unlockCall != nil }

// worksInQueues reports, during a call, whether the queues of Run are working on the current reconcile.
func (c *coordinator) worksInQueues() bool {
	return c.current != nil && c.queues != nil && c.queues == c.callQueues
}

// withLogger hands klog's logger on to packages that know only the context's.
func withLogger(ctx context.Context) context.Context {
	return klog.NewContext(ctx, klog.FromContext(ctx))
}

// withOwnWrites returns a copy of the Service with its placement and status as
// they are now. The framework's copy can be from before our last patch. Only if
// it differs from ours is Kubernetes asked which is right.
func (c *coordinator) withOwnWrites(ctx context.Context, svc *corev1.Service) (*corev1.Service, error) {
	svc = slimService(svc)
	if c.current == nil {
		return svc, nil
	}
	newest := c.current.svc
	samePlacement := maps.Equal(placement.Stored(newest.Annotations), placement.Stored(svc.Annotations))
	if samePlacement && hasSameStatus(newest, svc) {
		return svc, nil
	}
	live, err := c.lb.kube.getService(ctx, svc)
	if err != nil {
		return nil, err
	}
	if live != nil {
		newest = live
	}
	svc.Annotations = placement.Removal(svc.Annotations).Apply(svc.Annotations)
	maps.Copy(svc.Annotations, placement.Stored(newest.Annotations))
	svc.Status = *newest.Status.DeepCopy()
	return svc, nil
}

// reconcileFor returns the reconcile for an Ensure or a deletion. If the queues are
// working on the same version of the Service, that work goes on. Otherwise a new one begins.
func (c *coordinator) reconcileFor(g goal, svc *corev1.Service, nodes *nodeSet) *reconcile {
	wasExpected := c.wakeIsPending || c.updateHasFailed
	c.wakeIsPending = false
	c.updateHasFailed = false
	isEdited := c.current != nil && !c.current.isFor(g, svc)
	canGoOn := c.worksInQueues() && !c.hasDrifted && !isEdited
	if !canGoOn || !c.current.takeConfig(c.lb.config()) {
		c.begin(g, svc, nodes, c.callQueues)
		c.current.followsEdit = isEdited
		return c.current
	}

	// A call that we have caused ourselves only comes for the results. If it started
	// new passes, a slow region would never be done.
	r := c.current
	onlyCollects := wasExpected && svc.Annotations[settings.KeyResync] == r.svc.Annotations[settings.KeyResync]
	if !onlyCollects {
		r.repeatPasses()
	}
	r.svc = svc
	r.access = g.access
	r.setNodes(nodes)
	return r
}

// isFor reports whether the reconcile has this goal, apart from its access, and this version of the Service.
func (r *reconcile) isFor(g goal, svc *corev1.Service) bool {
	withoutResync := placement.Changes{settings.KeyResync: nil}
	sameAnnotations := maps.Equal(withoutResync.Apply(r.svc.Annotations), withoutResync.Apply(svc.Annotations))
	sameGoal := r.cluster == g.cluster && r.deleting == g.deleting && r.hooks.equal(g.hooks)
	return sameGoal && sameAnnotations && reflect.DeepEqual(r.svc.Spec, svc.Spec)
}

// begin replaces the current reconcile. Passes of the old one that are under way run to their end, and their results are dropped.
// q is nil if the work is done within calls.
func (c *coordinator) begin(g goal, svc *corev1.Service, nodes *nodeSet, q *queues) {
	c.current = c.lb.newReconcile(g, svc, nodes, c.current)
	c.queues = q
	c.driftCheck = nil
	c.hasDrifted = false
}

// forget drops all that is known of the Service.
func (c *coordinator) forget() {
	c.current = nil
	c.driftCheck = nil
	c.updateStanding()
	for region := range c.pending {
		c.stopTracking(region)
	}
	c.lb.coordinators.remove(c)
}

// lastNodes returns the Nodes of the last call, for calls that get none.
func (c *coordinator) lastNodes() *nodeSet {
	if c.current == nil {
		return &nodeSet{}
	}
	return c.current.nodes
}

// advance draws the conclusions from a reconcile's results, and stores the placement and the status if they have changed.
func (c *coordinator) advance(ctx context.Context, r *reconcile) {
	r.advance()
	if r.access == regional.Live && !r.deleting {
		r.saveErr = c.savePlacement(ctx, r, false)
	}
	if r == c.current {
		c.stopTrackingOtherRegions(r)
		c.writeStatusOrRetry(ctx, !c.isInCall())
	}
}

// savePlacement patches the annotations that store the placement. With evenIfSame
// it sends a patch in any case, which fails if the Service no longer exists.
func (c *coordinator) savePlacement(ctx context.Context, r *reconcile, evenIfSame bool) error {
	changes := r.place.ChangesTo(r.svc.Annotations)
	differs := len(changes) > 0
	changes.Undo(r.failedChanges, r.svc.Annotations)
	if len(changes) == 0 && !evenIfSame {
		return nil
	}
	// This patch wakes the Service anyway, so it can tidy away the annotation of an earlier wake-up.
	if differs && c.hasSetResync {
		changes[settings.KeyResync] = nil
	}
	if err := c.lb.kube.annotate(ctx, r.svc, changes); err != nil {
		r.failedChanges = changes
		return err
	}
	r.failedChanges = nil
	r.noteAnnotations(changes)
	if differs {
		c.hasSetResync = false
		c.wakeIsPending = c.wakeIsPending || !c.isInCall()
	}
	return nil
}

var errSuperseded = errors.New("the Service has changed since this work began")

// recordRegion is Request.RecordRegion. It is called during a pass, so it takes the lock.
func (c *coordinator) recordRegion(ctx context.Context, p startedPass, neutron, creates bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := p.reconcile
	if c.current != r {
		return errSuperseded
	}
	if r.deleting {
		return nil
	}
	r.place.RecordRegion(p.region, neutron)
	// Nothing must be created for a Service that has gone, so Kubernetes is asked even if nothing changes.
	if err := c.savePlacement(ctx, r, creates); err != nil || !creates || !r.hasSeveralRegions() {
		return err
	}
	return c.writeStatus(ctx, true) // The region's condition is the record that outlasts a wipe of the annotations.
}

// startPass returns the next pass for a region that is due.
func (c *coordinator) startPass(r *reconcile, region string, yieldAt time.Time) startedPass {
	p := r.startPass(region)
	if c.memories[region] == nil {
		c.memories[region] = &regional.Memory{}
	}
	c.lb.evidence.regions[region].noteRequest()
	p.request.Memory = c.memories[region]
	p.request.YieldAt = yieldAt
	p.request.ReplacedBefore = c.hasReplacedBalancer
	p.request.ClusterAddresses = c.lb.kube.clusterAddresses(p.nodes)
	if r.access == regional.Live {
		p.request.RecordRegion = func(ctx context.Context, neutron, creates bool) error {
			return c.recordRegion(ctx, p, neutron, creates)
		}
	}
	return p
}

// finishPass takes in the result of a pass. It returns false if that is no longer of use.
func (c *coordinator) finishPass(ctx context.Context, p startedPass, result regional.Result) bool {
	r := p.reconcile
	isWanted := r == c.current || r == c.driftCheck
	if !isWanted || !r.finishPass(p, result) {
		return false
	}
	if r.access != regional.DryRun {
		c.hasReplacedBalancer = c.hasReplacedBalancer || errors.Is(result.Err, regional.ErrReplaced)
		c.trackPending(ctx, p.region, result)
	}
	c.advance(ctx, r)
	return true
}
