package loadbalancer

import (
	"context"
	"errors"
	"net/netip"

	"go.uber.org/multierr"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/loadbalancer/internal/regional"
)

// Plan is what EnsureLoadBalancer would do for a Service.
type Plan struct {
	// Regions has home first.
	Regions []RegionPlan `json:"regions"`
	// Warnings are the events that the Service would get.
	Warnings []Warning `json:"warnings,omitempty"`
}

// RegionPlan is one region's part of a Plan.
type RegionPlan struct {
	Region string `json:"region"`
	// BalancerID is the balancer that is the Service's, or would be adopted. It is empty if there is none.
	BalancerID string `json:"balancerID,omitempty"`
	// Unread is true if the region could not be read. An empty BalancerID then says nothing.
	Unread bool `json:"unread,omitempty"`
	// Addresses are those that the balancer has now.
	Addresses []netip.Addr `json:"addresses,omitempty"`
	// Steps is empty if nothing differs. After the creation of a balancer, it
	// lacks the steps for security groups, which depend on the result.
	Steps []Step `json:"steps,omitempty"`
}

// Warning is what becomes an event on a Service.
type Warning struct {
	// Reason is one of the Reason constants, and Message is for people.
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

var errCannotPlan = errors.New("the load balancer is in the middle of a change, so the steps cannot be told: try again")

// Plan returns the steps that EnsureLoadBalancer would take, and writes nothing
// to OpenStack or Kubernetes. It needs no client; without one, it lacks the steps for the cluster's tag.
//
// The error is the one that EnsureLoadBalancer would return whatever became of
// its writes; the Plan then holds what would be done in spite of it.
func (lb *LoadBalancer) Plan(ctx context.Context, clusterName string, svc *corev1.Service, nodes []*corev1.Node) (Plan, error) {
	hooks, err := lb.callHooks(clusterName, svc)
	if err != nil {
		return Plan{}, err
	}
	lb.kube.readClusterID(ctx)
	r := lb.newReconcile(goal{cluster: clusterName, access: regional.DryRun, hooks: hooks}, slimService(svc), lb.nodeSets.intern(nodes), nil)
	lb.dryRun(ctx, r)

	var plan Plan
	for _, w := range r.warnings() {
		plan.Warnings = append(plan.Warnings, Warning(w))
	}
	for _, region := range r.visitedRegions() {
		part := RegionPlan{Region: region}
		if result := r.regions[region].result; result != nil {
			part.BalancerID = result.BalancerID
			part.Unread = result.State == regional.Failed && result.BalancerID == "" && !result.IsInvalid
			part.Addresses = result.Addresses
			for _, step := range result.Planned {
				part.Steps = append(part.Steps, Step{Action(step.Action), string(step.Op.Resource()), step.Detail})
			}
		}
		plan.Regions = append(plan.Regions, part)
	}
	outcome := r.report()
	if outcome.waiting {
		return plan, multierr.Append(outcome.err, errCannotPlan)
	}
	return plan, outcome.err
}

// dryRun works through a reconcile that has DryRun access, in the caller's goroutine.
// It uses a coordinator of its own, so the Service's real one is not disturbed.
func (lb *LoadBalancer) dryRun(ctx context.Context, r *reconcile) {
	c := lb.newCoordinator(r.svc.UID)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.current = r
	c.work(ctx, waitPolicy{})
}
