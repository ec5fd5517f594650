package regional

import (
	"context"
	"fmt"
	"slices"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/pass"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
)

// An ACTIVE balancer does not show that its last change has worked. The statuses of its children do.

// childCheck is what a Work needs to look at them between its steps.
type childCheck struct {
	caps planner.Capabilities
	// listenerIDs are the Service's own, as far as they existed when the plan was made.
	listenerIDs []string
	// isNeeded is true if a child may have changed since the last look.
	isNeeded bool
	// isUrgent is true if the look must come before the next write, which would hide a listener's ERROR.
	isUrgent bool
	// hasReported is true once the work has failed for a broken child.
	hasReported bool
}

func newChildCheck(o *planner.Observed) childCheck {
	check := childCheck{caps: o.Caps}
	for _, l := range o.Listeners {
		check.listenerIDs = append(check.listenerIDs, l.ID)
	}
	return check
}

func (c *childCheck) noteWrite(step planner.Step) {
	if resource := step.Op.Resource(); resource != planner.Balancer {
		c.isNeeded = true
		c.isUrgent = resource == planner.Listener
	}
}

// checkChildren looks at the children after a write to a listener, and after the
// last write. It returns true while the work must wait for some that are pending.
func (r *Reconciler) checkChildren(ctx context.Context, req Request, w *Work) (mustWait bool, err error) {
	isLastLook := w.balancer.hasNoStepsLeft()
	isDue := w.children.isNeeded && (w.children.isUrgent || isLastLook)
	if !isDue || req.Task == pass.Release {
		return false, nil
	}
	listeners, err := r.ownStatusTree(ctx, w)
	if err != nil {
		return false, err
	}
	unready := planner.UnreadyChildren(listeners)
	if worthWaiting := req.Memory.noteChildren(unready); worthWaiting {
		return true, nil
	}
	if w.pools != nil {
		w.pools.MonitoredIDs = monitoredPoolIDs(listeners)
	}
	if unready.HaveFailedListener() && !isLastLook {
		w.needsNewPlan = true // The next step could hide the ERROR. A new plan notes it on the listener first.
	}
	w.children.isUrgent = false
	w.children.isNeeded = !isLastLook
	if isLastLook && !w.needsNewPlan && !w.children.hasReported {
		w.failFor(unready)
		w.children.hasReported = len(unready) > 0
		w.balancer.remaining = planner.FailedMonitorSteps(w.children.caps, listeners)
	}
	return false, nil
}

func (r *Reconciler) ownStatusTree(ctx context.Context, w *Work) ([]*lbaas.Listener, error) {
	b, err := r.openBackend(ctx, w.result.Neutron)
	if err != nil {
		return nil, err
	}
	isOwn := map[string]bool{}
	for _, id := range w.children.listenerIDs {
		isOwn[id] = true
	}
	for _, id := range w.created.ids {
		isOwn[id] = true
	}
	tree, err := b.read.StatusTree(ctx, w.result.BalancerID)
	return slices.DeleteFunc(tree, func(l *lbaas.Listener) bool { return !isOwn[l.ID] }), err
}

// failFor ends the work with an error if any children are broken. The retry repairs them.
func (w *Work) failFor(broken planner.Children) {
	if len(broken) > 0 {
		w.fail(fmt.Errorf("%s; a repair follows: if this lasts, ask the cloud's operator", broken.Describe(w.result.BalancerID, w.children.caps)))
		w.hasBrokenPort = broken.StopTraffic()
	}
}

// newWaitForChildren returns work that only waits until no child is pending.
func (p *planning) newWaitForChildren(o *planner.Observed) *Work {
	w := p.newWait()
	w.pending = lbaas.PendingUpdate
	w.children = newChildCheck(o)
	w.children.isNeeded = true
	return w
}

// noteBrokenChildren is for a new plan, whose steps repair them.
func (p *planning) noteBrokenChildren(w *Work, broken planner.Children) {
	if len(broken) == 0 {
		return
	}
	warning := findings.Warning{Reason: findings.Repair, Message: broken.Describe(w.result.BalancerID, w.children.caps) + "; it is being repaired"}
	w.result.Warnings = append(slices.Clip(w.result.Warnings), warning)
	if p.req.MayWrite {
		w.balancer.remaining = p.req.Memory.continueRepair(w.balancer.remaining)
	}
	if !slices.ContainsFunc(w.balancer.remaining, planner.Step.ChangesBalancer) {
		w.failFor(broken)
	}
}

func monitoredPoolIDs(listeners []*lbaas.Listener) (ids []string) {
	for _, l := range listeners {
		if pool := l.PoolOrZero(); pool.Monitor != nil {
			ids = append(ids, pool.ID)
		}
	}
	return ids
}
