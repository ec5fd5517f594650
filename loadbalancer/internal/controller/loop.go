package controller

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"go.uber.org/multierr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"github.com/regionstack/regionstack/internal/keylock"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/rollout"
)

const (
	// Both kinds of writes share the client's rate limit, in the ratio of these numbers.
	withdrawalsAtOnce   = 64
	routineWritesAtOnce = 4

	longestWithdrawalRetry = 4 * time.Second
	longestRoutineRetry    = 30 * time.Second

	// If someone keeps changing our part of a Service, we take that in ever more slowly.
	firstContestPause   = 10 * time.Second
	longestContestPause = 30 * time.Second

	// forgetAfter is how long a Service is kept with nothing to do. It is longer than the framework's
	// longest back-off, so the framework learns that a deletion is done.
	forgetAfter = 10 * time.Minute
)

var contested = findings.Warning{
	Reason: findings.Contested,
	Message: "something keeps changing the annotations or the status that this controller writes, so they are put back only every 30 seconds: " +
		"have it leave them alone, or stop the second cloud controller manager",
}

// loop is all that runs during one call of Run.
type loop struct {
	*syncer
	// directCalls has a lock for each Service that a direct call is still working on.
	directCalls *keylock.Set

	// syncs holds the Services for which something may have changed. routine holds those with writes that are not urgent.
	syncs, routine workqueue.TypedRateLimitingInterface[types.UID]
	withdrawals    semaphore
	contests       *flowcontrol.Backoff

	regions   map[string]*regionQueue
	hooks     *hookQueue
	nodes     *nodeWatch
	endpoints *endpointWatch
	monitors  *regionWatch
}

// newLoop returns a loop that must be run. ctx is that of Run.
func newLoop(ctx context.Context, sh *shared, directCalls *keylock.Set) *loop {
	l := &loop{
		directCalls: directCalls,
		syncs:       newQueue[types.UID](250*time.Millisecond, longestWithdrawalRetry),
		routine:     newQueue[types.UID](time.Second, longestRoutineRetry),
		withdrawals: make(semaphore, withdrawalsAtOnce),
		contests:    flowcontrol.NewBackOff(firstContestPause, longestContestPause),
		regions:     map[string]*regionQueue{},
	}
	l.syncer = &syncer{shared: sh, mode: rollout.Watching, evidence: l.gatherEvidence, send: startRecorder(ctx, &sh.kube)}
	for name := range sh.reconcilers {
		l.regions[name] = newRegionQueue(l.syncer, name, l.syncs.Add)
	}
	l.hooks = newHookQueue(sh, l.syncs.Add)
	l.nodes = newNodeWatch(sh.kube.caches.Load().nodes, sh.locator, l.syncForNodes)
	l.endpoints = newEndpointWatch(&sh.kube, l.syncs, l.syncAll)
	l.monitors = &regionWatch{shared: sh, changed: l.syncAll}
	return l
}

// run returns when ctx has ended, and so has all work. The informers must have synced.
func (l *loop) run(ctx context.Context) {
	caches := l.kube.caches.Load()
	defer listen(caches.nodeInformer, l.nodes.handler())()
	defer listen(caches.serviceInformer, l.serviceHandler())()
	unlocated := l.nodes.start()

	var running sync.WaitGroup
	running.Go(func() { l.nodes.run(ctx, unlocated) })
	running.Go(func() { l.endpoints.run(ctx) })
	running.Go(func() { l.followConfig(ctx) })
	running.Go(func() { serve(ctx, l.hooks.due, atMost(hookWorkers), l.hooks.work) })
	for name, region := range l.regions {
		running.Go(func() { region.run(ctx) })
		running.Go(func() { l.monitors.run(ctx, name) })
	}
	running.Go(func() { serve(ctx, l.routine, atMost(routineWritesAtOnce), l.syncWithRoutineWrites) })
	// A sync that waits for its Service's turn must keep no other waiting, so these have no limit.
	serve(ctx, l.syncs, atMost(math.MaxInt), l.syncWithWithdrawal)
	running.Wait()
	for _, s := range l.services.all() {
		s.pause()
	}
}

func listen(informer toolscache.SharedIndexInformer, handler toolscache.ResourceEventHandler) (stop func()) {
	registration, err := informer.AddEventHandler(handler)
	if err != nil { // The informer has stopped, so the program is ending.
		return func() {}
	}
	return func() { _ = informer.RemoveEventHandler(registration) } // This fails only for another informer's registration.
}

func (l *loop) serviceHandler() toolscache.ResourceEventHandler {
	changed := func(object any) {
		if missed, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
			object = missed.Obj
		}
		if svc, ok := object.(*corev1.Service); ok && l.services.get(svc.UID) != nil {
			l.syncs.Add(svc.UID)
		}
	}
	return toolscache.ResourceEventHandlerFuncs{
		AddFunc: changed, DeleteFunc: changed,
		UpdateFunc: func(old, now any) {
			changed(old) // It has another UID if the informer has missed a deletion.
			changed(now)
		},
	}
}

// followConfig has every Service looked at now, and whenever the settings change.
func (l *loop) followConfig(ctx context.Context) {
	for ctx.Err() == nil {
		_, changed := l.config()
		for _, s := range l.services.all() {
			l.syncs.Add(s.uid)
			l.hooks.due.Add(s.uid) // resync-period may have changed.
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

func (l *loop) syncAll() {
	for _, s := range l.services.all() {
		l.syncs.Add(s.uid)
	}
}

// syncForNodes has those Services looked at whose members a change of Nodes can affect.
func (l *loop) syncForNodes(hasChangedIn func(region string) bool) {
	for _, s := range l.services.all() {
		if last := s.lastDecision(); last.UsesAllNodes || slices.ContainsFunc(last.Regions, hasChangedIn) {
			l.syncs.Add(s.uid)
		}
	}
}

func (l *loop) gatherEvidence(svc *corev1.Service) rollout.Evidence {
	current := l.nodes.current.Load()
	e := rollout.Evidence{Nodes: current.index, AwaitsLocations: current.awaitsLocations, DownPools: l.monitors.downPools()}
	if rollout.HasLocalTraffic(svc) {
		e.Endpoints, e.AwaitsEndpoints = l.endpoints.nodesOf(svc)
	}
	return e
}

func (l *loop) syncWithWithdrawal(ctx context.Context, uid types.UID) { l.work(ctx, uid, l.syncs) }

func (l *loop) syncWithRoutineWrites(ctx context.Context, uid types.UID) { l.work(ctx, uid, l.routine) }

// work makes one sync for a worker of either queue, and schedules the retry.
func (l *loop) work(ctx context.Context, uid types.UID, queue workqueue.TypedRateLimitingInterface[types.UID]) {
	s := l.services.get(uid)
	if s == nil {
		queue.Forget(uid)
		return
	}
	unlock, err := l.directCalls.Lock(ctx, string(uid))
	if err != nil {
		return
	}
	unlock() // No direct call starts while the loop runs.

	s.turn.acquire()
	defer s.turn.release()
	if err = unlessGone(l.sync(ctx, s, queue == l.routine)); err == nil || ctx.Err() != nil {
		queue.Forget(uid)
		return
	}
	klog.FromContext(ctx).Error(err, "Cannot update a Service", "service", s.name)
	queue.AddRateLimited(uid)
}

// sync brings one Service a step further. Every trigger ends here. It never waits for OpenStack.
func (l *loop) sync(ctx context.Context, s *service, makesRoutineWrites bool) error {
	c, isCleanedUp := s.lastCall()
	svc, hasGone := l.newest(s, c)
	if awaitsDeletionCall := !c.isDeletion && (hasGone || !wantsBalancer(svc)); awaitsDeletionCall || isCleanedUp {
		l.idle(s, c)
		return nil
	}
	s.idleSince, s.view.hasGone = time.Time{}, hasGone
	isCurrent, readErr := l.refreshView(ctx, s, c, svc)
	if s.view.goal.IsDeletion != c.isDeletion {
		s.pause() // The work so far was for the opposite. The hooks' answer brings the next sync.
		return readErr
	}

	next := l.decide(s, nil)
	for _, p := range next.Passes {
		l.regions[p.Region].due.Add(s.uid)
	}
	if !next.RecheckAt.IsZero() {
		l.syncs.AddAfter(s.uid, time.Until(next.RecheckAt))
	}

	var writeErr error
	isDeleted := c.isDeletion && isCurrent && next.Report.HasSucceeded()
	switch {
	case next.Status.Withdraws():
		l.withdrawals.acquire()
		writeErr = l.writeStatus(ctx, s, next.Status)
		l.withdrawals.release()
	case !isCurrent, !next.HasWrites() && !isDeleted:
		l.announce(s, c, next, isCurrent, nil)
		return readErr
	case !makesRoutineWrites:
		if awaitsRetry := l.routine.NumRequeues(s.uid) > 0; !awaitsRetry {
			l.routine.Add(s.uid)
		}
		l.warn(s, next.Warnings...)
		return readErr
	case isDeleted:
		writeErr = l.endDeletion(ctx, s, c)
	default:
		writeErr = l.write(ctx, s, next)
	}
	if writeErr == nil {
		l.syncs.Add(s.uid) // One write can allow the next, or allow a pass.
	} else {
		l.announce(s, c, next, isCurrent, unlessGone(writeErr))
	}
	return multierr.Append(writeErr, readErr)
}

// refreshView brings the view up to the informer's copy. It returns false if the view must stay behind for now.
func (l *loop) refreshView(ctx context.Context, s *service, c *call, svc *corev1.Service) (isCurrent bool, _ error) {
	answer := l.hooks.answerFor(s, c, svc)
	if answer == nil {
		if s.view.goal == nil { // This is enough for a failover.
			s.view.update(rollout.Goal{Service: svc, IsDeletion: c.isDeletion, Hooks: rollout.Hooks{Missing: rollout.Defaults}}, nil, svc)
		}
		return false, nil
	}
	asked := answer.goal
	asked.Cluster.ID = l.kube.clusterID(ctx)
	if answer == s.applied && (answer.err != nil || asked.Cluster == s.view.goal.Cluster) {
		return true, nil
	}
	stored := cmp.Or(s.view.svc, svc)
	isNewCopy := s.applied == nil || s.applied.goal.Service != svc
	if mayHaveNews := isNewCopy && !s.view.hasGone && !sameOurPart(stored, svc); mayHaveNews {
		isEdit := answer.err == nil && !s.view.hasGoal(asked)
		if !isEdit && l.isContested(s) {
			return true, nil
		}
		// The informer may lag behind our last write, or someone else has written. Only the API server can tell.
		live, err := l.kube.liveService(ctx, s.name)
		if informerLags := !hasUID(live, s.uid) || !sameUsersPart(live, svc); informerLags {
			return false, err
		}
		if !isEdit && !sameOurPart(stored, live) {
			l.contests.Next(string(s.uid), time.Now())
		}
		stored = live
	}
	s.applied = answer
	s.view.update(asked, answer.err, stored)
	return true, nil
}

// isContested reports whether someone else has changed our part of a Service only a moment ago. We
// then go by our own copy for a while, since putting it back at once would keep us both busy.
func (l *loop) isContested(s *service) bool {
	key := string(s.uid)
	if !l.contests.IsInBackOffSinceUpdate(key, time.Now()) {
		return false
	}
	if l.contests.Get(key) == longestContestPause {
		l.warn(s, contested)
	}
	l.syncs.AddAfter(s.uid, time.Second)
	return true
}

// announce sends the warnings, and an event for each call of the framework that says how its work has ended.
func (l *loop) announce(s *service, c *call, next rollout.Decision, isCurrent bool, writeErr error) {
	if !isCurrent {
		return
	}
	l.warn(s, next.Warnings...)
	switch err := multierr.Append(next.Report.Err, writeErr); {
	case err != nil:
		e := event{corev1.EventTypeWarning, findings.SyncFailed, "Error syncing load balancer: " + err.Error()}
		if isNewError := s.sent.note(e); isNewError || s.told != (outcome{c, true}) {
			l.send(s.view.svc, e)
		}
		s.told = outcome{c, true}
	case !next.Report.IsWaiting && s.told != (outcome{c, false}):
		l.send(s.view.svc, event{corev1.EventTypeNormal, findings.Ensured, "Ensured load balancer"})
		s.told = outcome{c, false}
	}
}

// endDeletion takes the finalizer off itself. The framework would do so only after its back-off.
func (l *loop) endDeletion(ctx context.Context, s *service, c *call) error {
	if err := l.removeTraces(ctx, s, true); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleanedUpFor = c
	s.decision = rollout.Decision{}
	return nil
}

// idle is for a Service that needs nothing until the framework calls again. If no call comes, it is forgotten.
func (l *loop) idle(s *service, c *call) {
	s.pause()
	s.mu.Lock()
	s.decision.Standing, s.decision.Report.StuckIn = nil, nil
	s.mu.Unlock()
	s.idleSince = cmp.Or(s.idleSince, time.Now())
	if left := forgetAfter - time.Since(s.idleSince); left > 0 {
		l.syncs.AddAfter(s.uid, left)
		return
	}
	l.services.forget(s, c)
	l.contests.DeleteEntry(string(s.uid))
	for _, region := range l.regions {
		region.backOff.Forget(s.uid)
	}
}
