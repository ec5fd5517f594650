package loadbalancer

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/loadbalancer/internal/conditions"
	"github.com/regionstack/regionstack/loadbalancer/internal/health"
	"github.com/regionstack/regionstack/loadbalancer/internal/placement"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
	"github.com/regionstack/regionstack/loadbalancer/internal/regional"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// regionPolicy is the part of a region's settings that is needed between passes.
type regionPolicy struct {
	publish placement.Policy
	drain   bool
	// drainNodes is false if that setting is malformed.
	drainNodes bool
	// takesAllRegions is true if the Service has member-regions: all here.
	takesAllRegions bool
	selector        settings.Selector
	// malformed holds the keys of the settings that are ignored.
	malformed []string
}

func policyOf(s settings.Settings) regionPolicy {
	p := regionPolicy{
		publish:         placement.Policy{Mode: s.Publish, IsInDoubt: s.IsMalformed(settings.KeyPublish) || s.IsMalformed(settings.KeyDrain)},
		drain:           s.Drain,
		drainNodes:      s.DrainNodes && !s.IsMalformed(settings.KeyDrainNodes),
		takesAllRegions: s.MemberRegions == config.MembersAll,
		malformed:       s.Malformed(),
	}
	if !s.IsMalformed(settings.KeyNodeSelector) {
		p.selector = s.NodeSelector
	}
	return p
}

// regionHealth is what has been seen of a Service in one region. A reconcile hands it on to the next.
// After a restart it begins from the region's condition, since the region itself may not answer.
type regionHealth struct {
	damper health.Damper
	// lacksBalancer is true if the balancer that has served, or its address, is known to have gone.
	lacksBalancer  bool
	awaitsGroup    bool
	poolsAreEmpty  bool
	membersAreDown bool
	// pools is from the last pass that read them, or nil. members holds the Nodes that they were last seen to follow.
	pools   *regional.Pools
	members *nodeSet
	// failedAt is when the region's condition became False, if that was before this process began.
	failedAt time.Time
}

// shownCondition returns a region's condition, or nil.
func (r *reconcile) shownCondition(region string) *metav1.Condition {
	if r.hasSeveralRegions() {
		return conditions.Find(r.svc, conditions.ReadyIn(region))
	}
	return conditions.Find(r.svc, conditions.Ready)
}

// shownFault returns the fault in a region's condition. ok is false if the Service has no such condition.
func (r *reconcile) shownFault(region string) (_ health.Fault, ok bool) {
	c := r.shownCondition(region)
	if c == nil || c.Status == metav1.ConditionTrue {
		return health.None, c != nil
	}
	return health.Fault(c.Reason), true
}

func (r *reconcile) healthIn(region string) *regionHealth {
	if r.health[region] == nil {
		h := &regionHealth{}
		if fault, ok := r.shownFault(region); ok {
			h.damper = health.Resume(fault)
			h.lacksBalancer = fault == health.NoBalancer
			h.awaitsGroup = fault == health.SecurityGroupPending
			h.poolsAreEmpty = fault == health.NoMembers
			h.membersAreDown = fault == health.MembersDown
			if fault.IsOutage() {
				h.failedAt = r.shownCondition(region).LastTransitionTime.Time
			}
		}
		r.health[region] = h
	}
	return r.health[region]
}

// updateHealth judges each region, and decides which Nodes are drained there.
func (r *reconcile) updateHealth() {
	maps.DeleteFunc(r.health, func(region string, _ *regionHealth) bool { return !r.place.Has(region) })
	var endpoints map[string]bool
	if hasLocalTraffic(r.svc) {
		endpoints = r.lb.evidence.endpoints.nodesWithEndpoints(r.svc)
	}
	hasRun := r.lb.queues.Load() != nil
	recoveryTime := health.RecoveryTime
	if !hasRun {
		recoveryTime = 0 // Without Run, nothing would end the wait.
	}

	r.recheckAt = time.Time{}
	for _, region := range r.place.Regions() {
		state := r.regions[region]
		h := r.healthIn(region)
		r.learnFromResult(region, h)
		r.learnMemberHealth(region, h)
		r.updateDrains(region, endpoints)

		e := health.Evidence{
			LacksAddress: len(state.ingress) == 0 || h.lacksBalancer, AwaitsGroup: h.awaitsGroup,
			PoolsAreEmpty: h.poolsAreEmpty, MembersAreDown: h.membersAreDown, MayHaveOtherMembers: h.pools == nil,
			AwaitsEndpoints: r.awaitsEndpoints() && hasRun,
		}
		if r.lb.evidence.seesNodes() {
			e.Nodes = r.memberNodes(region, cmp.Or(h.members, r.nodes), endpoints)
		}
		again := h.damper.Observe(health.Judge(e, h.damper.Observed), time.Now(), recoveryTime)
		if !again.IsZero() {
			r.recheckAt = earlier(cmp.Or(r.recheckAt, again), again)
		}
	}
}

func (r *reconcile) awaitsEndpoints() bool {
	return hasLocalTraffic(r.svc) && r.lb.evidence.endpoints.isLoading()
}

// learnFromResult takes in what the region's last pass has seen. One that could not see changes nothing.
func (r *reconcile) learnFromResult(region string, h *regionHealth) {
	state := r.regions[region]
	result := state.result
	if result == nil {
		return
	}
	servedID := r.place.Entry(region).ServedID
	hasOtherBalancer := servedID != "" && result.BalancerID != "" && result.BalancerID != servedID
	isKnownToBeLost := result.HasLostAddress || hasOtherBalancer
	if result.Pools == nil {
		h.lacksBalancer = h.lacksBalancer || isKnownToBeLost
		return
	}
	h.lacksBalancer = isKnownToBeLost
	h.pools = result.Pools
	h.poolsAreEmpty = result.Pools.AreEmpty
	awaitsGroupElsewhere := result.Addresses != nil && !r.mayPublish(region)
	h.awaitsGroup = result.AwaitsGroup || awaitsGroupElsewhere
	if result.Pools.FollowNodes && !state.nodesChanged {
		h.members = r.nodes
	}
}

// pollsMembers reports whether the status depends on what Octavia's monitors say of a region.
func (r *reconcile) pollsMembers(region string) bool {
	pools := r.healthIn(region).pools
	return r.dependsOnHealth() && r.regions[region].isConfigured && pools != nil && len(pools.MonitoredIDs) > 0
}

// dependsOnHealth reports whether an outage can take an address out of the status.
func (r *reconcile) dependsOnHealth() bool {
	return r.publishPolicy().Mode != config.PublishAll && len(r.place.Regions()) > 1
}

func (r *reconcile) learnMemberHealth(region string, h *regionHealth) {
	switch {
	case r.pollsMembers(region):
		if down := r.lb.evidence.regions[region].downPools.Load(); down != nil {
			h.membersAreDown = slices.ContainsFunc(h.pools.MonitoredIDs, func(id string) bool { return (*down)[id] })
		}
	case h.pools != nil, !r.dependsOnHealth():
		h.membersAreDown = false
	}
}

// memberNodes yields the health of those Nodes that are members in a region, among a
// set and the Nodes that linger there. endpoints is nil if it does not matter, or is not known.
func (r *reconcile) memberNodes(region string, set *nodeSet, endpoints map[string]bool) iter.Seq[health.Node] {
	state := r.regions[region]
	h := r.healthIn(region)
	pools := h.pools
	takesRemote := state.policy.takesAllRegions || (pools != nil && pools.TakeRemote)
	mayHaveUndecided := pools == nil || pools.HaveUndecided
	return func(yield func(health.Node) bool) {
		for _, nodes := range []*nodeSet{set, state.drains.lingering} {
			located := nodes.located(r.lb.locator, state.resultAt)
			for i := range located {
				n := &located[i]
				isCandidate := state.policy.selector.Matches(n.Labels) && (takesRemote || !n.IsRemoteFrom(region))
				isUndecided := n.Location == planner.Unknown || len(n.Addresses) == 0
				cannotBeMember := isUndecided && (n.Uninitialized || !mayHaveUndecided)
				if !isCandidate || cannotBeMember {
					continue
				}
				node := r.lb.evidence.node(nodes.sorted[i])
				node.LacksEndpoint = endpoints != nil && !endpoints[n.Name]
				// Until the pools are read, a Node that has joined during an outage is not known to be in them.
				mayHaveJoinedSince := pools == nil && !h.failedAt.IsZero() && !nodes.sorted[i].CreationTimestamp.Time.Before(h.failedAt)
				node.MayNotBeMember = isUndecided || mayHaveJoinedSince
				if !yield(node) {
					return
				}
			}
		}
	}
}

// nodeDrains is what drain-nodes asks of a region's pools. The zero value drains nothing.
type nodeDrains struct {
	byName map[string]planner.Drain
	// lingering holds Nodes that the framework has dropped, because they are about
	// to be removed. They stay members, so that their open connections can finish.
	lingering *nodeSet
	// isUnknown is true if Kubernetes cannot be watched yet, or drain-nodes is malformed. The members then stay
	// as they are, and byName only says which Nodes may be missing from a pool because they were drained.
	isUnknown bool
}

func (d nodeDrains) equal(other nodeDrains) bool {
	sameLingering := slices.EqualFunc(cmp.Or(d.lingering, &nodeSet{}).sorted, cmp.Or(other.lingering, &nodeSet{}).sorted,
		func(a, b *corev1.Node) bool { return a.UID == b.UID })
	return d.isUnknown == other.isUnknown && maps.Equal(d.byName, other.byName) && sameLingering
}

func (r *reconcile) updateDrains(region string, endpoints map[string]bool) {
	state := r.regions[region]
	isMalformed := slices.Contains(state.policy.malformed, settings.KeyDrainNodes)
	if !state.policy.drainNodes && !isMalformed {
		return
	}
	old := state.drains
	state.drains = nodeDrains{isUnknown: isMalformed || !r.lb.evidence.seesNodes() || r.awaitsEndpoints()}
	if !state.drains.isUnknown {
		state.drains.lingering = r.nodes.missingOf(r.lb.evidence.mayLinger(old.lingering))
	}
	if r.lb.evidence.seesNodes() {
		sparesNodesWithPods := hasLocalTraffic(r.svc) && !state.drains.isUnknown
		state.drains.byName = health.Drains(r.memberNodes(region, r.nodes, endpoints), sparesNodesWithPods)
	}
	if state.result != nil && state.isConfigured && !old.equal(state.drains) {
		state.nodesChanged = true
	}
}
