package loadbalancer

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/regional"
)

// stuckAfter is how long a balancer may be pending before the user is told.
const stuckAfter = 15 * time.Minute

// pendingBalancer is a balancer that the Service waits for.
type pendingBalancer struct {
	id      string
	neutron bool
	status  lbaas.Status
	// since is when we made it pending, or first saw that it is.
	since time.Time
	// isOurChange is true if it is pending for an update of ours.
	isOurChange bool
	// isStuck is true once it has been reported.
	isStuck bool
}

// endedBefore reports whether the pass with this result found the balancer no longer pending.
func (p pendingBalancer) endedBefore(result regional.Result) bool {
	if result.State == regional.Waiting && result.Wait.Status != "" {
		return result.Wait.StartedChange || result.BalancerID != p.id
	}
	couldNotSee := result.State == regional.Failed && result.BalancerID == ""
	return !couldNotSee
}

// pendingIn returns the balancer that the Service waits for in a region. It is zero if there is none.
func (c *coordinator) pendingIn(region string) pendingBalancer {
	if p := c.pending[region]; p != nil {
		return *p
	}
	return pendingBalancer{}
}

// isStuck reports whether one of the Service's balancers is stuck.
func (c *coordinator) isStuck() bool {
	for _, p := range c.pending {
		if p.isStuck {
			return true
		}
	}
	return false
}

// trackPending notes how long a region's balancer has been pending, and reports it once when it is stuck.
func (c *coordinator) trackPending(ctx context.Context, region string, result regional.Result) {
	if p := c.pending[region]; p != nil && p.endedBefore(result) {
		c.stopTracking(region)
	}
	wait := result.Wait
	if result.State != regional.Waiting || wait.Status == "" {
		return
	}
	if c.pending[region] == nil {
		isOurChange := wait.StartedChange && wait.Status == lbaas.PendingUpdate
		c.pending[region] = &pendingBalancer{id: result.BalancerID, neutron: result.Neutron, since: time.Now(), isOurChange: isOurChange}
	}
	p := c.pending[region]
	p.status = wait.Status
	if age := time.Since(p.since); age >= stuckAfter && !p.isStuck {
		p.isStuck = true
		c.lb.metrics.AddStuck(region, 1)
		message := fmt.Sprintf("load balancer %s has been in %s for %d minutes, and takes no change until that ends: ask the cloud's operator to repair it",
			p.id, p.status, int(age.Minutes()))
		if region != "" {
			message = fmt.Sprintf("region %q: %s", region, message)
		}
		c.lb.kube.sendEvent(ctx, c.current.svc, findings.Warning{Reason: findings.Stuck, Message: message})
	}
}

func (c *coordinator) stopTracking(region string) {
	if c.pending[region].isStuck {
		c.lb.metrics.AddStuck(region, -1)
	}
	delete(c.pending, region)
}

// stopTrackingOtherRegions forgets the balancers of regions that the user has given up.
func (c *coordinator) stopTrackingOtherRegions(r *reconcile) {
	for region := range c.pending {
		if !slices.Contains(r.activeRegions(), region) {
			c.stopTracking(region)
		}
	}
}
