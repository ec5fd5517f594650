package rollout

import (
	"github.com/regionstack/regionstack/loadbalancer/internal/health"
)

// The values of Standing.State. They are labels of a metric, so none can change.
const (
	// Serving is published, and can serve. Failing is published, and cannot.
	Serving = "serving"
	Failing = "failing"
	// Withdrawn, Drained and Standby have an address that is not published.
	Withdrawn = "withdrawn"
	Drained   = "drained"
	Standby   = "standby"
	// Incomplete has no address yet, or no member.
	Incomplete = "pending"
)

// Standing is how a Service stands in one region, for the gauges and for the polls that all Services share.
type Standing struct {
	Region     string
	State      string
	HasAddress bool
	HasOutage  bool
	// HasMonitors is true if the region's Poll should have DownPools. MayFailOver is true if those can change the addresses.
	HasMonitors, MayFailOver bool
	// PoolsWithBackups holds the IDs of those pools in which backup members can hide that all others are down.
	PoolsWithBackups []string
}

func (r *round) standing() (all []Standing) {
	if r.goal.IsDeletion || !r.place.HasHome() {
		return nil
	}
	mayFailOver := r.dependsOnHealth()
	for _, region := range r.balancerRegions() {
		if !r.isLeaving(region) {
			pools := r.regions[region].health.pools
			standing := Standing{
				Region: region, State: r.stateIn(region), HasAddress: len(r.regions[region].ingress) > 0, HasOutage: r.faultIn(region).IsOutage(),
				HasMonitors: pools != nil && len(pools.MonitoredIDs) > 0, MayFailOver: mayFailOver,
			}
			if mayFailOver && pools != nil && pools.HaveBackups {
				standing.PoolsWithBackups = pools.MonitoredIDs
			}
			all = append(all, standing)
		}
	}
	return all
}

func (r *round) stateIn(name string) string {
	region := r.regions[name]
	switch fault := r.faultIn(name); {
	case region.isPublished && fault == health.None:
		return Serving
	case region.isPublished:
		return Failing
	case len(region.ingress) == 0, fault == health.NoMembers:
		return Incomplete
	case region.settings.Drain:
		return Drained
	case fault != health.None:
		return Withdrawn
	}
	return Standby
}
