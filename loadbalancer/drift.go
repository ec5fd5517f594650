package loadbalancer

import (
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	servicehelpers "k8s.io/cloud-provider/service/helpers"

	"github.com/regionstack/regionstack/loadbalancer/internal/regional"
)

// The check for drift is a dry run of the Service's last reconcile, in the regions'
// queues. If it finds anything, the Service is woken, and the framework calls Ensure.

// scheduleDriftCheck has a Service checked within resync-period. The jitter keeps
// Services that were ensured together, as after a restart, from being checked together.
func (q *queues) scheduleDriftCheck(uid types.UID) {
	if period := q.lb.config().resyncPeriod; period > 0 {
		q.followUps.AddAfter(followUp{uid, checkDrift}, wait.Jitter(period/10*9, 0.1))
	}
}

func (q *queues) startDriftCheck(c *coordinator) {
	if q.lb.config().resyncPeriod == 0 {
		return // It has been turned off since this check was scheduled.
	}
	q.scheduleDriftCheck(c.uid)
	r := c.current
	switch outcome := r.report(); {
	case r.deleting, c.driftCheck != nil:
		return
	case outcome.err != nil: // The framework retries, and each of its calls looks at all regions.
		return
	case outcome.waiting: // One region may be stuck for days. The others are still kept in line.
		if c.queues == q {
			r.repeatPasses()
			q.enqueue(r)
		}
		return
	}
	hooks, err := q.lb.callHooks(r.cluster, r.svc)
	if err != nil || !hooks.equal(r.hooks) { // An Ensure takes the new results, or reports the error.
		c.hasDrifted = true
		q.followUps.Add(followUp{c.uid, tellFramework})
		return
	}
	nodes := q.lb.nodeSets.intern(q.lb.kube.refreshNodes(r.nodes))
	c.driftCheck = q.lb.newReconcile(goal{cluster: r.cluster, access: regional.DryRun, hooks: hooks}, r.svc, nodes, nil)
	q.enqueue(c.driftCheck)
}

// continueDriftCheck is called after each pass of the check.
func (q *queues) continueDriftCheck(c *coordinator) {
	check := c.driftCheck
	outcome := check.report()
	switch {
	case check.showsDrift(outcome, c.current):
		c.driftCheck = nil
		c.hasDrifted = true
		q.followUps.Add(followUp{c.uid, tellFramework})
	case outcome.waiting:
		q.enqueue(check)
	default:
		c.driftCheck = nil
	}
}

// showsDrift reports whether a dry run has found work. An error counts too: Ensure then reports it, and is retried.
func (r *reconcile) showsDrift(outcome report, current *reconcile) bool {
	for _, state := range r.regions {
		if result := state.result; result != nil && (len(result.Planned) > 0 || result.State == regional.Waiting) {
			return true
		}
	}
	if outcome.err != nil || outcome.waiting {
		return outcome.err != nil
	}
	placementDiffers := len(r.place.ChangesTo(r.svc.Annotations)) > 0
	return placementDiffers || !servicehelpers.LoadBalancerStatusEqual(new(r.allAddresses()), new(current.allAddresses()))
}
