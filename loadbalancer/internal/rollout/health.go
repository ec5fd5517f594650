package rollout

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/loadbalancer/internal/conditions"
	"github.com/regionstack/regionstack/loadbalancer/internal/health"
	"github.com/regionstack/regionstack/loadbalancer/internal/nodes"
	"github.com/regionstack/regionstack/loadbalancer/internal/pass"
)

// regionHealth is what has been seen of a Service in one region. It outlasts edits, and passes that fail.
// After a restart it begins from the region's condition, since the region itself may not answer.
type regionHealth struct {
	damper health.Damper
	// balancerFault is what OpenStack last showed to be wrong with the balancer itself.
	balancerFault health.Fault
	// membersAreDown and isInError are from the poll of the region.
	membersAreDown, isInError bool
	// hasBrokenPort is from the last pass that has ended. A repair that is under way changes nothing.
	hasBrokenPort bool
	// pools is from the last pass that read them, or nil. members holds the Nodes that they were last seen to follow.
	pools   *pass.Pools
	members *nodes.Selection
	// connected names the Nodes that got connections then, if the members follow the endpoints. Otherwise it is nil.
	connected *followedEndpoints
	// failedAt is when the region's condition became False, if that was before this process began. It is zero once the region has recovered.
	failedAt time.Time
}

// shownCondition returns a region's stored condition, or nil.
func (r *round) shownCondition(region string) *metav1.Condition {
	if r.hasSeveralRegions() {
		return conditions.Find(r.Service, conditions.ReadyIn(region))
	}
	return conditions.Find(r.Service, conditions.Ready)
}

// shownFault returns the fault in a region's stored condition. ok is false if the Service has no such condition.
func (r *round) shownFault(region string) (_ health.Fault, ok bool) {
	c := r.shownCondition(region)
	if c == nil || c.Status == metav1.ConditionTrue {
		return health.None, c != nil
	}
	return health.Fault(c.Reason), true
}

// shownHealth returns what a region's stored condition says.
func (r *round) shownHealth(region string) (h regionHealth) {
	fault, ok := r.shownFault(region)
	if !ok {
		return h
	}
	h.damper = health.Resume(fault)
	h.membersAreDown, h.isInError = fault == health.MembersDown, fault == health.BalancerInError
	switch {
	case fault.IsOutage():
		h.failedAt = r.shownCondition(region).LastTransitionTime.Time
	case fault != health.Deleting:
		h.balancerFault = fault
	}
	return h
}

// updateHealth judges whether each region can serve.
func (r *round) updateHealth() {
	recoveryTime := health.RecoveryTime
	if r.Mode != Watching {
		recoveryTime = 0 // Nothing would end the wait.
	}
	distrustsChecks := r.distrustsExternalChecks()
	for _, name := range r.place.Regions() {
		region := r.regions[name]
		h := &region.health
		r.learnFromResult(name)
		r.learnFromPoll(name)
		e := health.Evidence{
			LacksAddress:        len(region.ingress) == 0 || h.balancerFault == health.NoBalancer,
			AwaitsGroup:         h.balancerFault == health.SecurityGroupPending,
			PoolsAreEmpty:       h.balancerFault == health.NoMembers,
			IsBlocked:           h.balancerFault == health.NodePortBlocked,
			IsInError:           h.isInError || h.hasBrokenPort,
			IsSilent:            r.Silent.Has(name),
			MembersAreDown:      h.membersAreDown,
			MayHaveOtherMembers: h.pools == nil,
			AwaitsEndpoints:     r.AwaitsEndpoints,
		}
		if verdict, isChecked := r.External[name]; isChecked && !distrustsChecks {
			e.External = &verdict
		}
		if r.Mode == Watching {
			e.Nodes = new(r.tallyMembers(name))
		}
		r.recheck(h.damper.Observe(health.Judge(e, h.damper.Observed), r.Now, recoveryTime))
		if h.damper.Shown == health.None {
			h.failedAt = time.Time{}
		}
		if r.isUnwanted(name) {
			r.recheck(h.damper.ExpectedBackUntil())
		}
	}
}

// distrustsExternalChecks reports whether they fail for all of the Service's regions, while one has failed for another reason too.
// The checker itself may be broken, and must then not keep the Service in a region that is known to be dead.
func (r *round) distrustsExternalChecks() bool {
	regions := r.balancerRegions()
	mayBeReachable := func(name string) bool { return r.External[name] != health.Unreachable }
	isDead := func(name string) bool {
		return r.Silent.Has(name) || (r.Mode == Watching && health.Judge(health.Evidence{Nodes: new(r.tallyMembers(name))}, health.None) != health.None)
	}
	return !slices.ContainsFunc(regions, mayBeReachable) && slices.ContainsFunc(regions, isDead)
}

// tallyMembers counts the Nodes that are in a region's pools. A Node that could not be added yet is no evidence.
func (r *round) tallyMembers(region string) health.Tally {
	h := r.regions[region].health
	doubts := nodes.Doubts{MayHaveUndecided: true, JoinedSince: h.failedAt}
	if h.pools != nil {
		doubts = nodes.Doubts{MayHaveUndecided: h.pools.HaveUndecided}
	}
	endpoints, last := r.Endpoints, r.regions[region].last
	if cannotFollow := endpoints != nil && h.connected != nil && last != nil && last.Err != nil; cannotFollow {
		endpoints = endpoints.Intersection(h.connected.nodes)
	}
	return r.Nodes.Roster(cmp.Or(h.members, r.ownMembers(region)), doubts).Tally(endpoints)
}

// learnFromResult takes in what the region's last pass has seen. One that could not see changes nothing.
func (r *round) learnFromResult(name string) {
	region := r.regions[name]
	h, last := &region.health, region.last
	if last == nil {
		return
	}
	servedID := r.place.Entry(name).ServedID
	hasOtherBalancer := servedID != "" && last.BalancerID != "" && last.BalancerID != servedID
	awaitsGroup := last.AwaitsGroup || (last.Addresses != nil && !r.mayPublish(name))
	isLost := last.HasLostAddress || last.AddressIsGone || hasOtherBalancer
	switch {
	case awaitsGroup && len(region.ingress) == 0:
		h.balancerFault = health.SecurityGroupPending
	case isLost:
		h.balancerFault = health.NoBalancer
	case last.Pools == nil:
	case last.Pools.AreEmpty:
		h.balancerFault = health.NoMembers
	case last.Pools.Reach == pass.Blocked:
		h.balancerFault = health.NodePortBlocked
	case last.Pools.Reach == pass.ReachUnknown && h.balancerFault == health.NodePortBlocked:
	default:
		h.balancerFault = health.None
	}
	if last.Pools != nil && last.State != pass.Waiting {
		h.hasBrokenPort = last.Pools.HaveBrokenPort
	}
	h.pools = cmp.Or(last.Pools, h.pools)
	if last.Pools != nil && last.Pools.FollowNodes && !r.hasOtherNodes(name) {
		h.members = r.ownMembers(name)
	}
	if last.Pools != nil && last.Pools.FollowNodes {
		if followed := last.inputs.endpoints; !last.FollowsEndpoints || followed == nil {
			h.connected = nil
		} else if hasEndpoint := r.Nodes.Roster(r.ownMembers(name), nodes.Doubts{}).Tally(followed.nodes).Working > 0; hasEndpoint {
			h.connected = followed // Without one, the pools have stayed as they were.
		}
	}
}

// learnFromPoll keeps what is known where the region has yet to answer.
func (r *round) learnFromPoll(region string) {
	h, poll := &r.regions[region].health, r.Polls[region]
	if r.Mode != Watching {
		h.membersAreDown, h.isInError = false, false // Nothing would notice their end.
		return
	}
	if h.pools != nil && (poll.DownPools != nil || len(h.pools.MonitoredIDs) == 0) {
		h.membersAreDown = slices.ContainsFunc(h.pools.MonitoredIDs, func(id string) bool { return poll.DownPools[id] })
	}
	if poll.InError != nil {
		hasLasted, isInError := poll.InError[r.place.Entry(region).ServedID]
		h.isInError = isInError && (hasLasted || h.isInError)
	}
}

// dependsOnHealth reports whether an outage can take an address out of the status.
func (r *round) dependsOnHealth() bool {
	return r.publishPolicy().Mode != config.PublishAll && len(r.balancerRegions()) > 1
}

// faultIn returns why a region cannot serve, as its condition is to show it.
func (r *round) faultIn(region string) health.Fault {
	if r.goal.IsDeletion || r.isLeaving(region) {
		return health.Deleting
	}
	return r.regions[region].health.damper.Shown
}
