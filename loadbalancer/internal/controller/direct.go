package controller

import (
	"cmp"
	"context"
	"time"

	"go.uber.org/multierr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/regionstack/regionstack/loadbalancer/internal/nodes"
	"github.com/regionstack/regionstack/loadbalancer/internal/pass"
	"github.com/regionstack/regionstack/loadbalancer/internal/rollout"
)

// newDirectSyncer returns the syncer for one call, in which the given Nodes are the candidates for members.
func (sh *shared) newDirectSyncer(ctx context.Context, mode rollout.Mode, given []*corev1.Node) *syncer {
	located := make([]nodes.Node, len(given))
	for i, n := range given {
		sh.locator.LookUp(ctx, n)
		description, _ := sh.locator.Describe(n)
		located[i] = nodes.Given(description)
	}
	evidence := rollout.Evidence{Nodes: new(nodes.Index).With(located, nil)}
	sy := &syncer{
		shared: sh, mode: mode, store: &sh.kube, givenNodes: given,
		evidence: func(*corev1.Service) rollout.Evidence { return evidence },
		send:     sendAtOnce(ctx, &sh.kube),
	}
	if mode == rollout.DryRun {
		sy.send = func(*corev1.Service, event) {}
	}
	return sy
}

// drive works on a Service until every region is done, has failed or is stuck, or until ctx ends. It
// returns the last decision, and why the work is not done. The caller must be the only one to work on the Service.
func (sy *syncer) drive(ctx context.Context, s *service) (rollout.Decision, error) {
	defer s.pause()
	finished := make(chan struct{})
	running := 0
	for {
		next, writeErr := sy.syncAtOnce(ctx, s)
		for _, due := range next.Passes {
			if ctx.Err() != nil {
				break
			}
			if p, memory, isDue := s.startPass(due.Region); isDue {
				running++
				go func() {
					result := sy.makePass(ctx, s, p, memory)
					s.finishPass(p, result, func(_, pending rollout.Pending) time.Time { return sy.whenToPoll(result, pending) })
					finished <- struct{}{}
				}()
			}
		}
		if running == 0 && (next.RecheckAt.IsZero() || ctx.Err() != nil) {
			if err := multierr.Append(whyNotDone(next.Report), writeErr); err != nil {
				return next, multierr.Append(err, context.Cause(ctx))
			}
			return next, nil
		}

		var pollIsDue <-chan time.Time
		if !next.RecheckAt.IsZero() {
			pollIsDue = time.After(time.Until(next.RecheckAt))
		}
		var callHasEnded <-chan struct{}
		if running == 0 { // A pass ends with the context by itself.
			callHasEnded = ctx.Done()
		}
		select {
		case <-finished:
			running--
		case <-pollIsDue:
		case <-callHasEnded:
		}
	}
}

// syncAtOnce makes all writes that are due. One can allow the next, or allow a pass.
func (sy *syncer) syncAtOnce(ctx context.Context, s *service) (next rollout.Decision, err error) {
	s.turn.acquire()
	defer s.turn.release()
	for next = sy.decide(s, nil); next.HasWrites() && err == nil; next = sy.decide(s, nil) {
		err = sy.write(ctx, s, next)
	}
	sy.warn(s, next.Warnings...)
	return next, err
}

// whenToPoll returns zero if the call is to make no further pass after this result. Retrying a failure is left to its caller.
func (sy *syncer) whenToPoll(result pass.Result, pending rollout.Pending) time.Time {
	switch {
	case result.State != pass.Waiting, pending.IsStuck(), sy.mode == rollout.DryRun:
		return time.Time{}
	case result.Wait.Status == "":
		return time.Now()
	}
	return nextPoll(pending, minPollPause, time.Now())
}

// whyNotDone returns nil for a report of success.
func whyNotDone(report rollout.Report) error {
	if report.IsWaiting && report.Err == nil && report.Stuck == nil {
		return errWaiting
	}
	return multierr.Append(report.Err, report.Stuck)
}

// ensureDirectly works on svc until the work has ended. live is the API server's Service of that name, or nil.
func (sh *shared) ensureDirectly(ctx context.Context, s *service, svc, live *corev1.Service, given []*corev1.Node) (rollout.Decision, error) {
	sh.setView(ctx, s, svc, live)
	return sh.newDirectSyncer(ctx, rollout.OneCall, given).drive(ctx, s)
}

// deleteDirectly is like ensureDirectly. It forgets the Service when all of it has gone.
func (sh *shared) deleteDirectly(ctx context.Context, s *service, svc, live *corev1.Service) error {
	sh.setView(ctx, s, svc, live)
	sy := sh.newDirectSyncer(ctx, rollout.OneCall, nil)
	last, err := sy.drive(ctx, s)
	if !last.Report.HasSucceeded() {
		return sh.unlessAbandoned(ctx, s, live, last.Report, err)
	}
	if err := sy.removeTraces(ctx, s); err != nil {
		return err
	}
	c, _ := s.lastCall()
	sh.services.forget(s, c)
	return nil
}

// dryRun uses a record of its own, so the Service's real one is not disturbed.
func (sh *shared) dryRun(ctx context.Context, c *call, svc *corev1.Service, given []*corev1.Node) rollout.Decision {
	s := newService(svc)
	s.call = c
	sh.setView(ctx, s, svc, svc)
	last, err := sh.newDirectSyncer(ctx, rollout.DryRun, given).drive(ctx, s)
	if ctx.Err() != nil {
		last.Report.Err = err
	}
	return last
}

// setView takes the user's part from the caller. It takes our part from the API server, since the caller's copy can be from before our last patch.
func (sh *shared) setView(ctx context.Context, s *service, svc, live *corev1.Service) {
	c, _ := s.lastCall()
	answer := sh.askHooks(c, svc)
	answer.goal.Cluster.ID = sh.kube.clusterID(ctx)
	hasGone := !hasUID(live, s.uid)
	if hasGone {
		live = cmp.Or(s.view.svc, svc)
	}
	s.view.hasGone = hasGone
	s.idleSince, s.applied = time.Time{}, nil
	s.view.update(answer.goal, answer.err, live)
}

// unlessAbandoned returns err, which is why a deletion is not done. It gives the deletion up instead if that cannot end by
// itself, and another Service has taken the name. The framework would not ensure the new one until the old one is cleaned up.
func (sh *shared) unlessAbandoned(ctx context.Context, s *service, namesake *corev1.Service, report rollout.Report, err error) error {
	mayEndByItself := report.IsWaiting && report.Stuck == nil
	if namesake == nil || namesake.UID == s.uid || mayEndByItself {
		return err
	}
	klog.FromContext(ctx).Error(err, "Abandoning what is left of a Service that lost its finalizer and was made again", "service", s.name)
	c, _ := s.lastCall()
	sh.services.forget(s, c)
	return nil
}
