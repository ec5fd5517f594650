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
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"github.com/regionstack/regionstack/internal/keylock"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/rollout"
)

const (
	// Patches of a status pass the client's rate limit by, so only these numbers limit them.
	withdrawalsAtOnce  = 64
	routineSyncsAtOnce = 4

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

// syncQueue makes the syncs of the loop, and hands their passes to the regions.
type syncQueue struct {
	*syncer
	// directCalls has a lock for each Service that a direct call is still working on.
	directCalls *keylock.Set

	// syncs holds the Services for which something may have changed. Their only request is a
	// withdrawal. A Service that needs any other goes on to routine, and is synced again there.
	syncs, routine workqueue.TypedRateLimitingInterface[types.UID]
	withdrawals    semaphore
	contests       *flowcontrol.Backoff

	regions map[string]*regionQueue
	hooks   *hookQueue
}

func newSyncQueue(sy *syncer, directCalls *keylock.Set) *syncQueue {
	q := &syncQueue{
		syncer: sy, directCalls: directCalls,
		syncs:       newQueue[types.UID](250*time.Millisecond, longestWithdrawalRetry),
		routine:     newQueue[types.UID](time.Second, longestRoutineRetry),
		withdrawals: make(semaphore, withdrawalsAtOnce),
		contests:    flowcontrol.NewBackOff(firstContestPause, longestContestPause),
		regions:     map[string]*regionQueue{},
	}
	q.hooks = newHookQueue(sy.shared, q.syncs.Add)
	for name := range sy.reconcilers {
		q.regions[name] = newRegionQueue(sy, name, q.syncs.Add)
	}
	return q
}

// run returns when ctx has ended, and so has all work.
func (q *syncQueue) run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { q.hooks.run(ctx) })
	for _, region := range q.regions {
		running.Go(func() { region.run(ctx) })
	}
	running.Go(func() { serve(ctx, q.routine, atMost(routineSyncsAtOnce), q.worker(q.routine, true)) })
	// A sync that waits for its Service's turn must keep no other waiting, so these have no limit.
	serve(ctx, q.syncs, atMost(math.MaxInt), q.worker(q.syncs, false))
}

// worker returns a function that makes one sync, and schedules its retry.
func (q *syncQueue) worker(queue workqueue.TypedRateLimitingInterface[types.UID], isRoutine bool) func(context.Context, types.UID) {
	return func(ctx context.Context, uid types.UID) {
		s := q.services.get(uid)
		if s == nil || q.awaitDirectCall(ctx, uid) != nil {
			queue.Forget(uid)
			return
		}
		s.turn.acquire()
		defer s.turn.release()
		if err := unlessGone(q.sync(ctx, s, isRoutine)); err != nil && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "Cannot update a Service", "service", s.name)
			queue.AddRateLimited(uid)
			return
		}
		queue.Forget(uid)
	}
}

// awaitDirectCall waits for one that began before Run did. No new one starts while the loop runs.
func (q *syncQueue) awaitDirectCall(ctx context.Context, uid types.UID) error {
	unlock, err := q.directCalls.Lock(ctx, string(uid))
	if err == nil {
		unlock()
	}
	return err
}

// sync brings one Service a step further. Every trigger ends here. It never waits for OpenStack.
func (q *syncQueue) sync(ctx context.Context, s *service, isRoutine bool) error {
	c, isCleanedUp := s.lastCall()
	svc, hasGone := q.newest(s)
	if awaitsDeletionCall := !c.isDeletion && (hasGone || !q.class.wants(svc)); awaitsDeletionCall || isCleanedUp {
		q.idle(s, c)
		return nil
	}
	s.idleSince, s.view.hasGone = time.Time{}, hasGone
	mayWrite, readErr := q.refreshView(ctx, s, c, svc, isRoutine)
	if s.view.goal.IsDeletion != c.isDeletion {
		s.pause() // The work so far was for the opposite. The hooks' answer brings the next sync.
		return readErr
	}

	next := q.decide(s, nil)
	if c.isDeletion && !q.class.holds(svc) {
		// Another leader may have ended the deletion. After a restart, nothing would take our conditions off.
		next.Status = s.emptyStatus()
	}
	for _, p := range next.Passes {
		q.regions[p.Region].due.Add(s.uid)
	}
	if !next.RecheckAt.IsZero() {
		q.syncs.AddAfter(s.uid, time.Until(next.RecheckAt))
	}

	var writeErr error
	isDeleted := c.isDeletion && next.Report.HasSucceeded()
	switch {
	case next.Status.Withdraws():
		writeErr = q.withdraw(ctx, s, next)
	case !mayWrite:
		return readErr
	case !next.HasWrites() && !isDeleted:
		q.announce(s, c, next, nil)
		return nil
	case !isRoutine:
		q.requestRoutineSync(s.uid)
		q.warn(s, next.Warnings...)
		return nil
	case isDeleted:
		writeErr = q.endDeletion(ctx, s, c, svc)
	default:
		writeErr = q.write(ctx, s, next)
	}
	if writeErr == nil {
		q.syncs.Add(s.uid) // One write can allow the next, or allow a pass.
	} else if mayWrite {
		q.announce(s, c, next, unlessGone(writeErr))
	}
	return multierr.Append(writeErr, readErr)
}

func (q *syncQueue) requestRoutineSync(uid types.UID) {
	if awaitsRetry := q.routine.NumRequeues(uid) > 0; !awaitsRetry {
		q.routine.Add(uid)
	}
}

// withdraw leaves the annotations for later, unless they must record an address that takes the other's place.
func (q *syncQueue) withdraw(ctx context.Context, s *service, next rollout.Decision) error {
	q.withdrawals.acquire()
	defer q.withdrawals.release()
	if next.Status.PublishesRegion {
		return q.write(ctx, s, next)
	}
	return q.writeStatus(ctx, s, next.Status)
}

// refreshView brings the view up to svc, which is the informer's copy. If it
// returns false, the view lacks an edit, and is good enough only for a withdrawal.
func (q *syncQueue) refreshView(ctx context.Context, s *service, c *call, svc *corev1.Service, isRoutine bool) (mayWrite bool, _ error) {
	answer := q.hooks.answerFor(s, c, svc)
	if answer == nil {
		if s.view.goal == nil {
			s.view.update(rollout.Goal{Service: svc, IsDeletion: c.isDeletion, Hooks: rollout.Hooks{Missing: rollout.MissingDefaults}}, nil, svc)
		}
		return false, nil
	}
	asked := answer.goal
	asked.Cluster.ID = q.kube.clusterID(ctx)
	if answer == s.applied && (answer.hasFailed() || asked.Cluster == s.view.goal.Cluster) {
		return true, nil
	}

	stored := cmp.Or(s.view.svc, svc)
	isNewCopy := s.applied == nil || s.applied.goal.Service != svc
	if isNewCopy && !s.view.hasGone && !sameOurPart(stored, svc) {
		// The informer may lag behind our last write, or someone else has written. Only the API server can tell.
		isEdit := !answer.hasFailed() && !s.view.hasGoal(asked)
		if !isEdit && q.isContested(s) {
			return true, nil
		}
		if !isRoutine {
			q.requestRoutineSync(s.uid)
			return false, nil
		}
		live, err := q.kube.liveService(ctx, s.name)
		if informerLags := !hasUID(live, s.uid) || !sameUsersPart(live, svc); informerLags {
			return false, err
		}
		if !isEdit && !sameOurPart(stored, live) {
			q.contests.Next(string(s.uid), time.Now())
		}
		stored = live
	}
	s.applied = answer
	s.view.update(asked, answer.err, stored)
	return true, nil
}

// isContested reports whether someone else has changed our part of a Service only a moment ago. We
// then go by our own copy for a while, since putting it back at once would keep us both busy.
func (q *syncQueue) isContested(s *service) bool {
	key := string(s.uid)
	if !q.contests.IsInBackOffSinceUpdate(key, time.Now()) {
		return false
	}
	if q.contests.Get(key) == longestContestPause {
		q.warn(s, contested)
	}
	q.syncs.AddAfter(s.uid, time.Second)
	return true
}

// announce sends the warnings, and an event for each call of the framework that says how its work has ended.
func (q *syncQueue) announce(s *service, c *call, next rollout.Decision, writeErr error) {
	q.warn(s, next.Warnings...)
	err := multierr.Append(next.Report.Err, writeErr)
	end := callEnd{call: c, hasFailed: err != nil}
	switch {
	case err != nil:
		e := event{corev1.EventTypeWarning, findings.SyncFailed, "Error syncing load balancer: " + err.Error()}
		if isNewError := s.sent.note(e); isNewError || s.announced != end {
			q.send(s.view.svc, e)
		}
		s.announced = end
	case !next.Report.IsWaiting && s.announced != end:
		q.send(s.view.svc, event{corev1.EventTypeNormal, findings.Ensured, "Ensured load balancer"})
		s.announced = end
	}
}

// endDeletion takes the finalizer off itself, since the framework would do so only after its back-off. If another
// finalizer holds the Service, the framework's stays. Its retry would otherwise take the Service for a new one.
func (q *syncQueue) endDeletion(ctx context.Context, s *service, c *call, svc *corev1.Service) error {
	var err error
	isOthers := func(finalizer string) bool { return finalizer != q.class.finalizer() }
	isHeldByOthers := svc.DeletionTimestamp != nil && slices.ContainsFunc(svc.Finalizers, isOthers)
	if isHeldByOthers {
		err = q.clearStatus(ctx, s)
	}
	if mayRemoveFinalizer := !isHeldByOthers || q.class.isSet(); mayRemoveFinalizer && err == nil {
		err = q.removeTraces(ctx, s, q.class.finalizer())
	}
	if err == nil {
		s.noteCleanedUp(c)
	}
	return err
}

// idle is for a Service that needs nothing until the framework calls again. If no call comes, it is forgotten.
func (q *syncQueue) idle(s *service, c *call) {
	s.pause()
	s.leaveGauges()
	s.idleSince = cmp.Or(s.idleSince, time.Now())
	if left := forgetAfter - time.Since(s.idleSince); left > 0 {
		q.syncs.AddAfter(s.uid, left)
		return
	}
	q.services.forget(s, c)
	q.contests.DeleteEntry(string(s.uid))
	for _, region := range q.regions {
		region.forget(s.uid)
	}
}
