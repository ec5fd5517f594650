package loadbalancer

import (
	"context"
	"errors"
	"net/netip"
	"slices"

	"go.uber.org/multierr"
	corev1 "k8s.io/api/core/v1"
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
	// Addresses are those that the balancer has now.
	Addresses []netip.Addr `json:"addresses,omitempty"`
	// Steps is empty if nothing differs. After the creation of a balancer, it
	// lacks the steps for security groups, which depend on the result.
	Steps []Step `json:"steps,omitempty"`
}

// Plan returns the steps that EnsureLoadBalancer would take, and writes nothing
// to OpenStack or Kubernetes. It needs no client.
//
// The error is the one that EnsureLoadBalancer would return whatever became of
// its writes; the Plan then holds what would be done in spite of it.
func (lb *LoadBalancer) Plan(ctx context.Context, clusterName string, svc *corev1.Service, nodes []*corev1.Node) (Plan, error) {
	c := lb.newCall(planning, clusterName, svc, nodes)
	failures := multierr.Errors(c.reconcile(ctx))
	for i, err := range failures {
		if errors.Is(err, errPending) {
			failures[i] = errors.New("the load balancer is in the middle of a change, so the steps cannot be told: try again")
		}
	}

	plan := Plan{Warnings: c.allWarnings()}
	for _, s := range slices.SortedFunc(slices.Values(c.sites), func(a, b *site) int { return a.entry.compare(b.entry, c.place.home()) }) {
		plan.Regions = append(plan.Regions, RegionPlan{Region: s.entry.region, BalancerID: s.balancerID, Addresses: s.addresses, Steps: s.planned})
	}
	return plan, multierr.Combine(failures...)
}
