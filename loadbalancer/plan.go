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
	Warnings []string `json:"warnings,omitempty"`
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
	r := lb.newRun(planning, clusterName, svc, nodes)
	failures := multierr.Errors(r.reconcile(ctx))
	for i, err := range failures {
		if errors.Is(err, errPending) {
			failures[i] = errors.New("the load balancer is in the middle of a change, so the steps cannot be told: try again")
		}
	}

	var plan Plan
	for _, s := range slices.SortedFunc(slices.Values(r.sites), func(a, b *site) int { return a.entry.compare(b.entry, r.place.home()) }) {
		plan.Regions = append(plan.Regions, RegionPlan{Region: s.entry.region, BalancerID: s.balancerID, Addresses: s.addresses, Steps: s.planned})
	}
	for _, w := range r.allWarnings() {
		plan.Warnings = append(plan.Warnings, w.message)
	}
	return plan, multierr.Combine(failures...)
}

// Backend describes what a region's new balancers are made with, such as "Octavia 2.26 (amphora)".
// It is empty if the region has load balancers turned off.
func (lb *LoadBalancer) Backend(ctx context.Context, region string) (string, error) {
	r, err := lb.pool.Region(region)
	if err != nil {
		return "", err
	}
	settings := r.Config().LoadBalancer
	if settings.Enabled != nil && !*settings.Enabled {
		return "", nil
	}
	useNeutron, err := lb.prefersNeutron(ctx, r)
	if err != nil {
		return "", err
	}
	backend, err := lb.backendsOf.Open(ctx, r, useNeutron)
	if err != nil {
		return "", err
	}
	return offered(backend, settings).String(), nil
}
