package loadbalancer

import (
	"slices"

	"github.com/regionstack/regionstack/internal/metrics"
	"github.com/regionstack/regionstack/loadbalancer/internal/health"
	"github.com/regionstack/regionstack/loadbalancer/internal/regional"
)

// standing is what one Service adds to the gauges, and to the counts of the regions' watches.
type standing struct {
	regions     []regionStanding
	isUnhealthy bool
}

type regionStanding struct {
	name         string
	state        metrics.State
	hasAddress   bool
	pollsMembers bool
}

func (r *reconcile) standing() (s standing) {
	if r.deleting || r.isUntracked || !r.place.HasHome() {
		return s
	}
	for _, region := range r.balancerRegions() {
		if !r.isLeaving(region) {
			s.regions = append(s.regions, regionStanding{region, r.stateIn(region), len(r.regions[region].ingress) > 0, r.pollsMembers(region)})
		}
	}
	anyIs := func(state metrics.State) bool {
		return slices.ContainsFunc(s.regions, func(region regionStanding) bool { return region.state == state })
	}
	s.isUnhealthy = anyIs(metrics.Failing) && !anyIs(metrics.Serving)
	return s
}

func (r *reconcile) stateIn(region string) metrics.State {
	state := r.regions[region]
	switch fault := r.faultIn(region); {
	case state.isPublished && fault == health.None:
		return metrics.Serving
	case state.isPublished:
		return metrics.Failing
	case len(state.ingress) == 0, fault == health.NoMembers:
		return metrics.Pending
	case state.policy.drain:
		return metrics.Drained
	case fault != health.None:
		return metrics.Withdrawn
	}
	return metrics.Standby
}

// updateStanding replaces the Service's part of the counts by that of the current reconcile, if there is one.
func (c *coordinator) updateStanding() {
	var now standing
	if c.current != nil && c.current.access != regional.DryRun {
		now = c.current.standing()
	}
	if now.isUnhealthy != c.standing.isUnhealthy || !slices.Equal(now.regions, c.standing.regions) {
		c.lb.addStanding(now, 1)
		c.lb.addStanding(c.standing, -1)
		c.standing = now
	}
}

func (lb *LoadBalancer) addStanding(s standing, delta int) {
	if s.isUnhealthy {
		lb.services.AddUnhealthy(delta)
	}
	for _, region := range s.regions {
		lb.services.Add(region.name, region.state, delta)
		watch := lb.evidence.regions[region.name]
		if region.hasAddress {
			watch.services.Add(int32(delta))
		}
		if region.pollsMembers {
			watch.polling.Add(int32(delta))
		}
	}
}
