package loadbalancer

import (
	"context"
	"errors"
	"net/netip"

	"go.uber.org/multierr"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/loadbalancer/internal/pass"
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
	last := lb.controller.Plan(ctx, clusterName, svc, nodes)
	var plan Plan
	for _, w := range last.Warnings {
		plan.Warnings = append(plan.Warnings, Warning(w))
	}
	for _, region := range last.Regions {
		result, _ := last.State.Result(region)
		part := RegionPlan{
			Region: region, BalancerID: result.BalancerID, Addresses: result.Addresses,
			Unread: result.State == pass.Failed && result.BalancerID == "" && !result.IsInvalid,
		}
		for _, step := range result.Planned {
			part.Steps = append(part.Steps, Step{Action(step.Action), string(step.Op.Resource()), step.Detail})
		}
		plan.Regions = append(plan.Regions, part)
	}
	if last.Report.IsWaiting {
		return plan, multierr.Append(last.Report.Err, errCannotPlan)
	}
	return plan, last.Report.Err
}
