package loadbalancer

import (
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	servicehelpers "k8s.io/cloud-provider/service/helpers"
	"k8s.io/klog/v2"

	"github.com/regionstack/regionstack/loadbalancer/internal/conditions"
	"github.com/regionstack/regionstack/loadbalancer/internal/placement"
	"github.com/regionstack/regionstack/loadbalancer/internal/regional"
)

// We write the Service's status ourselves, and do not leave that to the framework.
// It would write only after an Ensure that has succeeded in every region, and an
// address must leave the status just when one region fails.

// deletionPatchPause is the least time between two patches of the status during a deletion. The
// framework answers each patch of such a Service with a call at once, without its back-off.
const deletionPatchPause = 10 * time.Second

// writeStatus patches the Service's addresses and our conditions, if they have changed.
// Unless the work has reached a pause, conditions alone are left for later: most would be replaced at once.
func (c *coordinator) writeStatus(ctx context.Context, atPause bool) error {
	r := c.current
	c.updateStanding()
	r.statusErr = nil
	mustPause := r.deleting && time.Since(c.deletionPatchedAt) < deletionPatchPause
	if !r.ownsStatus() || mustPause {
		return nil
	}

	var change statusChange
	status := r.status()
	hasOtherAddresses := len(status.Ingress) > 0 && !servicehelpers.LoadBalancerStatusEqual(&status, &r.svc.Status.LoadBalancer)
	if hasOtherAddresses && !r.deleting {
		change.addresses = &status
	}
	// Before a balancer goes, its condition must say so. Otherwise its address could be published again after a restart.
	isUrgent := change.addresses != nil || slices.ContainsFunc(r.activeRegions(), r.isLeaving)
	if !isUrgent && !atPause {
		return nil
	}
	change.conditions = r.conditions(c.pending)
	if change.addresses == nil && conditions.Equal(change.conditions, conditions.Ours(r.svc)) {
		return nil
	}

	if err := c.lb.kube.setStatus(ctx, r.svc, change); err != nil {
		if isUrgent {
			r.statusErr = err
		}
		return err
	}
	r.noteStatus(change)
	if r.deleting {
		c.deletionPatchedAt = time.Now()
	}
	return nil
}

// ownsStatus is false if the reconcile may know too little to write the status, or if the Service has no use for it any more.
func (r *reconcile) ownsStatus() bool {
	if r.access == regional.DryRun || r.isUntracked {
		return false
	}
	now := r.lb.kube.refresh(r.svc)
	if r.deleting {
		// Once the finalizer has gone, no call would come to take our conditions off again.
		return !r.report().succeeded() && servicehelpers.HasLBFinalizer(now)
	}
	return now.Spec.Type == corev1.ServiceTypeLoadBalancer && now.DeletionTimestamp == nil
}

// writeStatusOrRetry is writeStatus for a caller that goes on in any case.
func (c *coordinator) writeStatusOrRetry(ctx context.Context, atPause bool) {
	err := c.writeStatus(ctx, atPause)
	hasFailed := err != nil && !isGone(err) && ctx.Err() == nil
	if hasFailed {
		klog.FromContext(ctx).Error(err, "Cannot write the status of a Service", "service", klog.KObj(c.current.svc))
	}
	q := c.lb.queues.Load()
	if q == nil || c.current.access == regional.DryRun {
		return
	}
	if hasFailed {
		q.followUps.AddRateLimited(followUp{c.uid, checkHealth})
	}
	q.scheduleRecheck(c.current)
}

// scheduleRecheck has a Service's health judged again when a region's recovery has lasted long enough.
func (q *queues) scheduleRecheck(r *reconcile) {
	if !r.recheckAt.IsZero() {
		q.followUps.AddAfter(followUp{r.svc.UID, checkHealth}, time.Until(r.recheckAt))
	}
}

// checkHealth judges a Service by the newest evidence and the newest config, and acts on the result.
func (q *queues) checkHealth(ctx context.Context, c *coordinator) error {
	if r := c.current; !c.isInCall() {
		hadSucceeded := r.report().succeeded()
		if !r.takeConfig(q.lb.config()) {
			c.begin(goal{cluster: r.cluster, access: regional.Live, deleting: r.deleting, hooks: r.hooks}, r.svc, r.nodes, q)
		} else if r.advance(); hadSucceeded && r.hasNewDrains() {
			r.access = regional.MembersOnly // This is the Update that the framework does not make.
		}
	} else {
		r.advance()
	}

	r := c.current
	if r.access == regional.Live && !r.deleting && r.saveErr == nil {
		r.saveErr = c.savePlacement(ctx, r, false)
	}
	err := c.writeStatus(ctx, !c.isInCall())
	q.scheduleRecheck(r)
	if c.queues == q {
		q.enqueue(r)
	}
	return err
}

func (r *reconcile) hasNewDrains() bool {
	return slices.ContainsFunc(r.activeRegions(), func(region string) bool { return r.regions[region].nodesChanged })
}

// checkStatus repairs a status that someone else has changed. The framework can do so, with an answer of ours that is out of date.
func (q *queues) checkStatus(ctx context.Context, c *coordinator) error {
	r := c.current
	now := q.lb.kube.refresh(r.svc)
	svc := *r.svc
	svc.Status = now.Status
	r.svc = &svc
	if !maps.Equal(placement.Stored(now.Annotations), placement.Stored(svc.Annotations)) {
		return nil // Someone knows more than we do, and the framework calls for that change.
	}
	r.takeOverAddresses()
	return c.writeStatus(ctx, true)
}

// hasSameStatus compares the parts of two statuses that we write.
func hasSameStatus(a, b *corev1.Service) bool {
	return servicehelpers.LoadBalancerStatusEqual(&a.Status.LoadBalancer, &b.Status.LoadBalancer) && conditions.Equal(conditions.Ours(a), conditions.Ours(b))
}

// noteStatus applies a patch that has succeeded to our copy of the Service. That copy needs no conditions but ours.
func (r *reconcile) noteStatus(change statusChange) {
	svc := *r.svc
	svc.Status.Conditions = change.conditions
	if change.addresses != nil {
		svc.Status.LoadBalancer = *change.addresses.DeepCopy()
	}
	r.svc = &svc
}
