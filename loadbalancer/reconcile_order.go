package loadbalancer

import (
	"slices"
	"time"

	"github.com/regionstack/regionstack/loadbalancer/internal/health"
	"github.com/regionstack/regionstack/loadbalancer/internal/placement"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
	"github.com/regionstack/regionstack/loadbalancer/internal/regional"
)

// Regions work independently, with three exceptions:
//
//   - A new balancer is published only once its security groups are in place, also those in other regions.
//   - A region is left only once another serves, and its address has left the status.
//   - A region's security group must admit the Service's balancers of all regions.

// mayPublish reports whether a region's result has addresses that may go into the status.
func (r *reconcile) mayPublish(region string) bool {
	result := r.regions[region].result
	if result == nil || result.Addresses == nil {
		return false
	}
	if result.WasPublished || r.place.Entry(region).ServedID == result.BalancerID {
		return true
	}
	for target, opening := range result.GroupNeeds.Openings {
		state := r.regions[target]
		targetHasSeenOpening := state != nil && slices.ContainsFunc(state.demand.Openings, opening.Equal)
		if !targetHasSeenOpening {
			return false
		}
		// A region that is down must not keep a balancer from serving through its own region's Nodes.
		canDoWithout := state.result.Err != nil && result.HasLocalMembers
		if !state.result.Group.InPlace && !canDoWithout {
			return false
		}
	}
	return true
}

// servingRegions returns the wanted regions that lead to members, and whose address is in placed-in or about to be.
func (r *reconcile) servingRegions() []string {
	return slices.DeleteFunc(r.place.Regions(), func(region string) bool {
		state := r.regions[region]
		isRecorded := r.place.Entry(region).ServedID != "" || r.mayPublish(region)
		return !r.place.Wants(region) || !state.wasServing || !isRecorded
	})
}

func (r *reconcile) move() placement.Move {
	return placement.Move{Serving: r.servingRegions(), BoundToHome: r.boundToHome}
}

// mayLeaveAnyRegion is false if the Service must stay in all its regions, whatever serves.
func (r *reconcile) mayLeaveAnyRegion() bool {
	return r.place.ListsRegions() && r.findings.Err == nil && r.access != regional.MembersOnly
}

// isLeaving reports whether the Service does not want a region, and no longer needs it.
func (r *reconcile) isLeaving(region string) bool {
	if r.deleting || !r.place.HasHome() || r.place.Wants(region) {
		return false
	}
	return r.mayLeaveAnyRegion() && !r.isStillNeeded(region) && r.place.CheckLeaving(region, r.move()) == nil
}

// isStillNeeded reports whether a region is published, or may serve while no wanted one does.
func (r *reconcile) isStillNeeded(region string) bool {
	state := r.regions[region]
	replacesIt := func(wanted string) bool {
		return r.regions[wanted].isPublished && r.healthIn(wanted).damper.Shown == health.None
	}
	mayServe := len(state.ingress) > 0 && r.healthIn(region).damper.MayServeSoon(time.Now())
	return state.isPublished || (mayServe && !slices.ContainsFunc(r.servingRegions(), replacesIt))
}

// mayLeave reports whether the Service may give up its balancer in a region now. The
// home region moves before it is left, and its address leaves the status. Both must be stored first.
func (r *reconcile) mayLeave(region string) bool {
	return r.saveErr == nil && r.statusErr == nil && r.isLeaving(region)
}

// awaitsWantedRegions reports whether a region that is being left must wait with its
// next pass. A Release waits until a wanted region is confirmed to serve. A Keep
// waits for the wanted regions' first results, since those may turn it into a Release.
func (r *reconcile) awaitsWantedRegions(region string) bool {
	if r.deleting || !r.place.HasHome() || r.place.Wants(region) {
		return false
	}
	if result := r.regions[region].result; result != nil && result.Released {
		return false // There is nothing to lose here.
	}
	if r.mayLeave(region) {
		return !slices.ContainsFunc(r.servingRegions(), r.isSeenServing)
	}
	hasNoResultYet := func(wanted string) bool { return r.place.Wants(wanted) && r.regions[wanted].result == nil }
	return r.mayLeaveAnyRegion() && len(r.servingRegions()) == 0 && slices.ContainsFunc(r.place.Regions(), hasNoResultYet)
}

// isSeenServing reports whether a region's result says Serving, and no newer one is on its way.
func (r *reconcile) isSeenServing(region string) bool {
	state := r.regions[region]
	newResultIsComing := state.isRunning || state.needsPass || state.nodesChanged
	return state.result.State == regional.Serving && !newResultIsComing
}

// groupNeedsOf returns what the balancer in a region needs of the security groups in other regions.
func (r *reconcile) groupNeedsOf(region string) planner.GroupNeeds {
	state := r.regions[region]
	switch {
	case r.taskFor(region) == regional.Release:
		return planner.NoGroupNeeds()
	case state.result == nil:
		return planner.GroupNeeds{}
	}
	needs := state.result.GroupNeeds
	needs.Complete = needs.Complete && !state.nodesChanged
	return needs
}

// groupDemandOn returns what the balancers in all other regions need of the security group in this one.
func (r *reconcile) groupDemandOn(region string) (demand planner.GroupDemand) {
	if !r.place.HasHome() {
		return demand
	}
	for _, other := range r.place.Regions() {
		if other != region {
			demand = demand.Plus(r.groupNeedsOf(other), region, r.regions[other].policy.takesAllRegions)
		}
	}
	return demand
}
