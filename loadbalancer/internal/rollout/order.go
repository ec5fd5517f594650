package rollout

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/regionstack/regionstack/loadbalancer/internal/conditions"
	"github.com/regionstack/regionstack/loadbalancer/internal/health"
	"github.com/regionstack/regionstack/loadbalancer/internal/pass"
	"github.com/regionstack/regionstack/loadbalancer/internal/placement"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
)

// Regions work independently, with three exceptions:
//
//   - A new balancer is published only once its security groups are in place, also those in other regions.
//   - A region is left only once its address has been out of the stored status for release-delay, and a recent pass has seen another serve.
//   - A region's security group must admit the Service's balancers of all regions.

// servingResultLife is how long a region's result Serving lets the Service go on with leaving another region.
const servingResultLife = 2 * time.Minute

// mayPublish reports whether a region's result has addresses that may go into the status.
func (r *round) mayPublish(region string) bool {
	last := r.regions[region].last
	if last == nil || last.Addresses == nil {
		return false
	}
	if last.WasPublished || r.place.Entry(region).ServedID == last.BalancerID {
		return true
	}
	for name, opening := range last.GroupNeeds.Openings {
		target := r.regions[name]
		hasSeenOpening := target != nil && target.last != nil && slices.ContainsFunc(target.last.inputs.demand.Openings, opening.Equal)
		if !hasSeenOpening {
			return false
		}
		// A region that is down must not keep a balancer from serving through its own region's Nodes.
		canDoWithout := target.last.Err != nil && last.HasLocalMembers
		if !target.last.Group.InPlace && !canDoWithout {
			return false
		}
	}
	return true
}

// servingRegions returns the wanted regions that lead to members, and whose address is in placed-in or about to be.
func (r *round) servingRegions() []string {
	return where(r.place.Regions(), func(region string) bool {
		last := r.regions[region].last
		isRecorded := r.place.Entry(region).ServedID != "" || r.mayPublish(region)
		return r.place.Wants(region) && last != nil && last.lastEnd == pass.Serving && isRecorded
	})
}

func (r *round) move() placement.Move {
	return placement.Move{Serving: r.servingRegions(), BoundToHome: r.goal.boundToHome}
}

// isUnwanted reports whether a Service that stays no longer asks for a balancer in one of its regions.
func (r *round) isUnwanted(region string) bool {
	return !r.goal.IsDeletion && r.place.Has(region) && !r.place.Wants(region)
}

// mayLeaveAnyRegion is false if the Service must stay in all its regions, whatever serves.
func (r *round) mayLeaveAnyRegion() bool {
	return r.place.ListsRegions() && r.goal.findings.Err == nil
}

// isLeaving reports whether the Service does not want a region, and no longer needs it.
func (r *round) isLeaving(region string) bool {
	mayLeave := r.isUnwanted(region) && r.mayLeaveAnyRegion() && !r.isStillNeeded(region) && r.place.CheckLeaving(region, r.move()) == nil
	return mayLeave && !r.awaitsDNS(region)
}

// awaitsDNS reports whether clients may still be told the address of a region that is out of the status.
func (r *round) awaitsDNS(name string) bool {
	shown, _ := r.shownFault(name)
	if shown == health.Deleting || len(r.regions[name].ingress) == 0 || r.Mode == DryRun {
		return false
	}
	delay := r.regions[name].settings.ReleaseDelay
	ends := r.withdrawnAt(name).Add(delay)
	r.recheck(ends)
	return delay > 0 && r.Now.Before(ends)
}

// withdrawnAt returns when the address of an unwanted region has left the status. Until its condition records that, it is now.
func (r *round) withdrawnAt(region string) time.Time {
	nextSecond := r.Now.Add(time.Second - 1).Truncate(time.Second) // The record has no fractions.
	return cmp.Or(placement.WithdrawnAt(r.Service, region), nextSecond)
}

// isStillNeeded reports whether a region is published, or may serve while no wanted one does.
func (r *round) isStillNeeded(name string) bool {
	region := r.regions[name]
	replacesIt := func(wanted string) bool {
		return r.regions[wanted].isPublished && r.regions[wanted].health.damper.Shown == health.None
	}
	mayServe := len(region.ingress) > 0 && region.health.damper.MayServeSoon(r.Now)
	return region.isPublished || (mayServe && !slices.ContainsFunc(r.servingRegions(), replacesIt))
}

// awaitsWrites reports whether a region's balancer must stay until d has been written. The Service must show that
// the home region has moved, and that the balancer is going. Otherwise a restart could publish its address again.
func (r *round) awaitsWrites(region string, d Decision) bool {
	if !r.isLeaving(region) || r.Mode == DryRun {
		return false
	}
	if len(d.Annotations) > 0 || d.Status == nil {
		return len(d.Annotations) > 0
	}
	needsCondition := meta.FindStatusCondition(d.Status.Conditions, conditions.ReadyIn(region)) != nil
	shown, _ := r.shownFault(region)
	return d.Status.Addresses != nil || (needsCondition && shown != health.Deleting)
}

// awaitsWantedRegions reports whether a region that is being left must wait with its
// next pass. A Release waits until a wanted region is confirmed to serve. A Keep
// waits for the wanted regions' first results, since those may turn it into a Release.
func (r *round) awaitsWantedRegions(region string) bool {
	if !r.isUnwanted(region) || r.isSearching() {
		return false
	}
	if last := r.regions[region].last; last != nil && last.Released {
		return false // There is nothing to lose here.
	}
	if r.isLeaving(region) {
		return !slices.ContainsFunc(r.servingRegions(), func(serving string) bool { return r.isSeenServing(serving, r.proofNeededSince(region)) })
	}
	hasNoResultYet := func(wanted string) bool { return r.place.Wants(wanted) && r.regions[wanted].last == nil }
	return r.mayLeaveAnyRegion() && len(r.servingRegions()) == 0 && slices.ContainsFunc(r.place.Regions(), hasNoResultYet)
}

// proofNeededSince returns how new a result Serving must be, for the next pass in a region that is being left.
func (r *round) proofNeededSince(leaving string) time.Time {
	last := r.regions[leaving].last
	switch {
	case last == nil, !r.isTimeToRepeat(last):
		return r.Now.Add(-servingResultLife)
	case last.State == pass.Waiting:
		return last.repeatAt.Add(-servingResultLife)
	}
	return r.repeatTime(last) // What has made this region fail may have hit the other one too.
}

// isSeenServing reports whether a region's result says Serving, is new enough, and is not about to be replaced.
func (r *round) isSeenServing(name string, since time.Time) bool {
	region := r.regions[name]
	newResultIsComing := region.running != nil || r.needsPass(name)
	return region.last.State == pass.Serving && !region.last.endedAt.Before(since) && !newResultIsComing
}

// mustConfirmServing reports whether a region needs a pass only because a Release elsewhere waits for a newer result from it.
func (r *round) mustConfirmServing(name string) bool {
	region := r.regions[name]
	if region.running != nil || region.last == nil || region.last.State != pass.Serving || !r.place.Wants(name) {
		return false
	}
	return slices.ContainsFunc(r.place.Regions(), func(other string) bool {
		isWaitingRelease := r.isLeaving(other) && r.needsPass(other) && r.awaitsWantedRegions(other)
		return isWaitingRelease && region.last.endedAt.Before(r.proofNeededSince(other))
	})
}

// groupNeedsOf returns what the balancer in a region needs of the security groups in other regions.
func (r *round) groupNeedsOf(region string) planner.GroupNeeds {
	last := r.regions[region].last
	switch {
	case r.taskFor(region) == pass.Release:
		return planner.NoGroupNeeds()
	case last == nil:
		return planner.GroupNeeds{}
	}
	needs := last.GroupNeeds
	needs.Complete = needs.Complete && !r.hasOtherNodes(region)
	return needs
}

// groupDemandOn returns what the balancers in all other regions need of the security group in this one.
func (r *round) groupDemandOn(region string) (demand planner.GroupDemand) {
	if r.isSearching() {
		return demand
	}
	for _, other := range r.place.Regions() {
		if other != region {
			demand = demand.Plus(r.groupNeedsOf(other), region, r.regions[other].settings.AsksForRemoteMembers())
		}
	}
	return demand
}
