package rollout

import (
	"github.com/regionstack/regionstack/internal/metrics"
	"github.com/regionstack/regionstack/loadbalancer/internal/health"
)

// Standing is how a Service stands in one region, for the gauges and for the polls that all Services share.
type Standing struct {
	Region     string
	State      metrics.State
	HasAddress bool
	// NeedsMonitors is true if the Snapshot should have the region's DownPools.
	NeedsMonitors bool
}

func (r *round) standing() (all []Standing) {
	if r.goal.IsDeletion || !r.place.HasHome() {
		return nil
	}
	for _, region := range r.balancerRegions() {
		if !r.isLeaving(region) {
			all = append(all, Standing{region, r.stateIn(region), len(r.regions[region].ingress) > 0, r.needsMonitors(region)})
		}
	}
	return all
}

func (r *round) stateIn(name string) metrics.State {
	region := r.regions[name]
	switch fault := r.faultIn(name); {
	case region.isPublished && fault == health.None:
		return metrics.Serving
	case region.isPublished:
		return metrics.Failing
	case len(region.ingress) == 0, fault == health.NoMembers:
		return metrics.Pending
	case region.settings.Drain:
		return metrics.Drained
	case fault != health.None:
		return metrics.Withdrawn
	}
	return metrics.Standby
}
