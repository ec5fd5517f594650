package planner

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/regionstack/regionstack/internal/openstack/neutron"
	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
)

// GroupSteps returns the steps for the Service's security group in one region:
// those of Plan.OpenGroup, and those of Plan.CloseGroup. A nil want asks for no group.
func GroupSteps(id ownership.Identity, want *DesiredGroup, have ObservedGroup) (open, remove []Step) {
	opening := stepList{chain: string(Group)}
	removing := stepList{chain: string(Group)}
	spare := have.Groups
	if want != nil {
		group := neutron.Group{Name: have.ownName(id), Description: id.GroupDescription(), Stateful: want.Stateful}
		exists := len(have.Groups) > 0 && have.Groups[0].Name == group.Name
		if exists {
			spare = have.Groups[1:]
		}
		switch {
		case exists && want.Stateful != nil && group.Stateless() != have.Groups[0].Stateless():
			opening.add(Delete, group.Name+": no Node can take it, since stateful and stateless groups do not mix", DeleteGroup{have.Groups[0].ID})
			group.ID = opening.createGroup(group, want.GuardsVIP)
		case exists:
			group = have.Groups[0]
		default:
			group.ID = opening.createGroup(group, want.GuardsVIP)
		}
		if isNewOrHasTags := group.Tags != nil || !exists; isNewOrHasTags {
			opening.retag(neutron.Groups, group.ID, ownership.ClusterTags(group.Tags), id.WantedClusterTags(group.Tags, false))
		}
		syncRules(&opening, &removing, group, want, have)
		syncPorts(&opening, &removing, group.ID, want, have.Ports[group.ID])
	}
	firstOfSpare := len(removing.steps)
	for _, group := range spare {
		for _, port := range have.Ports[group.ID] {
			removing.leaveGroup(port, group.ID)
		}
		removing.add(Delete, group.Name, DeleteGroup{group.ID})
	}
	for i := range removing.steps[firstOfSpare:] {
		removing.steps[firstOfSpare+i].NeedsOpening = true
	}
	return opening.steps, removing.steps
}

func (l *stepList) createGroup(group neutron.Group, guardsVIP bool) (placeholder string) {
	placeholder = l.create(group.Name, CreateGroup{group})
	// A new group allows all egress. On the Nodes, that would undo any limit that their own groups set.
	if !guardsVIP {
		l.add(Update, group.Name+": without the default rules", DeleteDefaultRules{placeholder})
	}
	return placeholder
}

func syncRules(opening, removing *stepList, group neutron.Group, want *DesiredGroup, have ObservedGroup) {
	existing := slices.Concat(group.Rules, have.Admitting)
	exists := make(map[neutron.Rule]bool, len(existing))
	for _, rule := range existing {
		exists[effectOf(rule)] = true
	}
	isWanted := make(map[neutron.Rule]bool, len(want.Rules))
	isWantedPort := map[string]bool{}
	isInUse := len(have.Ports[group.ID]) > 0
	for _, rule := range want.Rules {
		detail := rule.String
		rule = withGroupID(rule, group.ID)
		effect := effectOf(rule)
		if !exists[effect] && !isWanted[effect] {
			step := opening.add(Create, detail(), CreateRule{rule})
			if isInUse { // A full quota must keep neither a revoked range admitted, nor a new Node out.
				step.Chain = string(Rule)
			}
		}
		isWanted[effect] = true
		isWantedPort[portOf(rule)] = true
	}

	// A group on a VIP needs its egress rules. Nodes that have a group already may have come to rely on its egress rules.
	keepsEgress := want.GuardsVIP || isInUse
	for _, rule := range existing {
		phase := removing
		switch {
		case rule.Direction == egress && keepsEgress, isWanted[effectOf(rule)]:
			continue
		case rule.Direction == egress, want.Restricts:
			phase = opening // The rule allows too much, so it must go before more ports join the group.
		}
		phase.add(Delete, rule.String(), DeleteRule{rule.ID}).NeedsOpening = phase == removing && isWantedPort[portOf(rule)]
	}
}

func portOf(r neutron.Rule) string { return portKey(r.PortMin, strings.ToUpper(r.Protocol)) }

// effectOf returns the same value for all rules that allow the same traffic.
func effectOf(r neutron.Rule) neutron.Rule {
	r.ID = ""
	r.Protocol = strings.ToLower(r.Protocol)
	if strings.Contains(r.Protocol, "icmp") {
		r.Protocol = "icmp"
	}
	r.Source = r.Source.Masked()
	if r.Source.Bits() == 0 {
		r.Source = netip.Prefix{}
	}
	return r
}

// withGroupID puts the group's ID in the place of ownGroup.
func withGroupID(r neutron.Rule, id string) neutron.Rule {
	if r.GroupID == ownGroup {
		r.GroupID = id
	}
	if r.SourceGroupID == ownGroup {
		r.SourceGroupID = id
	}
	return r
}

func syncPorts(opening, removing *stepList, groupID string, want *DesiredGroup, have []neutron.Port) {
	hasGroup := make(map[string]bool, len(have))
	for _, port := range have {
		hasGroup[port.ID] = true
	}
	for _, portID := range want.PortIDs {
		if !hasGroup[portID] {
			// On the balancer's port, any other group would admit more clients.
			opening.add(Update, portID+": joins the group", JoinGroup{portID, groupID, want.GuardsVIP})
		}
	}
	if want.GuardsVIP {
		return
	}
	isWanted := setOf(want.PortIDs)
	for _, port := range have {
		if !isWanted[port.ID] {
			removing.leaveGroup(port, groupID)
		}
	}
}

func (l *stepList) leaveGroup(port neutron.Port, groupID string) {
	// OCCM up to 1.28 also tagged the port with the group's ID.
	if slices.Contains(port.Tags, groupID) {
		l.add(Update, port.ID+": without the group's tag", UntagPort{port.ID, groupID})
	}
	l.add(Detach, port.ID+": leaves the group", LeaveGroup{port.ID, groupID})
}
