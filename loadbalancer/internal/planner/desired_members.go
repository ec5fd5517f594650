package planner

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// Target is an address that every pool of the Service sends to.
type Target struct {
	// Node is nil for an existing member that is kept although no Node has its address.
	Node    *Node
	Name    string
	Address netip.Addr
}

// IsIn reports whether the target's server is known to be in a region.
func (t Target) IsIn(region string) bool { return t.Node != nil && t.Node.IsIn(region) }

func (t Target) isRemoteFrom(region string) bool { return t.Node != nil && t.Node.IsRemoteFrom(region) }

// isUndecided reports whether the target is a member only because we cannot tell that it should not be.
func (t Target) isUndecided() bool {
	return t.Node == nil || t.Node.Location == Unknown || t.Node.Outage != nil
}

// MemberChoice says which Nodes are members.
type MemberChoice struct {
	// Targets are sorted by address.
	Targets []Target
	// UsesAllNodes is true if Nodes of other regions, or Nodes that have only just
	// registered, can change the choice. Otherwise only the region's own Nodes can.
	UsesAllNodes bool
	// TakesRemote is true if Nodes of other regions become members. HasBackups is true if they are backup members.
	TakesRemote, HasBackups bool
	// HasUndecided is true if a member stays only because we cannot tell where its Node is.
	HasUndecided bool
}

// currentMembers holds the names of the members of all the Service's pools, by address.
type currentMembers map[netip.Addr]string

func membersOf(listeners []*lbaas.Listener) currentMembers {
	current := currentMembers{}
	for _, l := range listeners {
		for _, m := range l.PoolOrZero().Members {
			current[m.Address] = m.Name
		}
	}
	return current
}

// keep returns targets for the members whose names fit.
func (c currentMembers) keep(fits func(memberName string) bool) (kept []Target) {
	for address, name := range c {
		if fits(name) {
			kept = append(kept, Target{Name: name, Address: address})
		}
	}
	return kept
}

// candidates are the selected Nodes, sorted by what can be done with them.
type candidates struct {
	local, remote []Target
	// withoutAddress holds the Nodes that have no address in any family of the balancer.
	withoutAddress []*Node
	// unplaced holds the Nodes that cannot join, since their region is not known.
	unplaced []*Node
	// selected counts the Nodes that fit the selector.
	selected int
}

// chooseMembers leaves as it is whatever cannot be decided.
func chooseMembers(o *Observed, families []corev1.IPFamily, found *findings.Findings) MemberChoice {
	current := membersOf(o.Listeners)
	c := selectCandidates(o, families, current)
	local := slices.Concat(c.local, keepMembersOf(c.withoutAddress, current))
	warnOfSkippedNodes(o, c, families[0], found)

	policy := memberPolicy(o, current, found)
	hasBackups := policy == config.MembersFallback
	takesRemote := policy == config.MembersAll || hasBackups || (policy == "" && hasRemoteMember(current, local, c.remote))

	targets := local
	switch {
	case takesRemote:
		targets = append(targets, c.remote...)
	case len(local) == 0 && len(c.remote) > 0:
		targets = current.keep(func(string) bool { return true })
		found.Warn(findings.MembersSkipped, "no Node is in this region, so the members stay as they are: add one, or set %s to all", settings.KeyMemberRegions)
	}
	// The sort is stable, so a local Node wins an address that a Node of another region has too.
	slices.SortStableFunc(targets, func(a, b Target) int { return a.Address.Compare(b.Address) })
	targets = slices.CompactFunc(targets, func(a, b Target) bool { return a.Address == b.Address })
	// A member can stay for the sake of a Node that has no address or no region yet.
	isOfNewNode := func(t Target) bool { return t.Node == nil || t.Node.HasJustRegistered() }
	return MemberChoice{
		HasUndecided: slices.ContainsFunc(targets, Target.isUndecided),
		Targets:      targets,
		UsesAllNodes: takesRemote || len(local) == 0 || slices.ContainsFunc(targets, isOfNewNode),
		TakesRemote:  takesRemote,
		HasBackups:   hasBackups,
	}
}

func selectCandidates(o *Observed, families []corev1.IPFamily, current currentMembers) (c candidates) {
	// With a malformed selector, the Nodes that are members stay so, and no other joins.
	selectorIsUnusable := o.Settings.IsMalformed(settings.KeyNodeSelector) && len(o.Listeners) > 0
	addresses := newAddressChoice(o, current)
	for i := range o.Nodes {
		n := &o.Nodes[i]
		if !selectorIsUnusable && !o.Settings.NodeSelector.Matches(n.Labels) {
			continue
		}
		c.selected++
		mayJoin := !selectorIsUnusable && n.Location != Unknown
		hasAddress := false
		for _, family := range families {
			t := Target{n, n.Name, addresses.of(n, family)}
			if !t.Address.IsValid() {
				continue
			}
			hasAddress = true
			if _, isMember := current[t.Address]; !isMember && !mayJoin {
				if n.Location == Unknown && !slices.Contains(c.unplaced, n) {
					c.unplaced = append(c.unplaced, n)
				}
				continue
			}
			if n.IsRemoteFrom(o.Region) {
				c.remote = append(c.remote, t)
			} else {
				c.local = append(c.local, t)
			}
		}
		if !hasAddress {
			c.withoutAddress = append(c.withoutAddress, n)
		}
	}
	return c
}

// keepMembersOf keeps the members that are named after these Nodes. A Node can be without its addresses for a moment.
func keepMembersOf(nodes []*Node, current currentMembers) []Target {
	isNode := map[string]bool{}
	for _, n := range nodes {
		isNode[n.Name] = true
	}
	if len(isNode) == 0 {
		return nil
	}
	return current.keep(func(memberName string) bool {
		return slices.ContainsFunc(nameParts(memberName), func(part string) bool { return isNode[part] })
	})
}

// nameParts splits a member's name. That is either the Node's name, or member_…_NODE_…, so one part is the Node's name.
func nameParts(memberName string) []string { return strings.Split(memberName, "_") }

// hasRemoteMember reports whether a Node of another region is a member already, and no backup.
func hasRemoteMember(current currentMembers, local, remote []Target) bool {
	isLocal := make(map[netip.Addr]bool, len(local))
	for _, t := range local {
		isLocal[t.Address] = true
	}
	return slices.ContainsFunc(remote, func(t Target) bool {
		name, isMember := current[t.Address]
		// Regions may use the same range. The member can then be a local Node at that address, even one that has left.
		return isMember && !isBackupName(name) && !isLocal[t.Address] && mayBeNamedAfter(name, t.Name)
	})
}

func mayBeNamedAfter(memberName, nodeName string) bool {
	return memberName == "" || slices.Contains(nameParts(memberName), nodeName)
}

// desiredMembers returns the members of a pool whose monitor and persistence are decided. Those that exist keep their ID, name and subnet.
func desiredMembers(o *Observed, choice MemberChoice, pool lbaas.Pool, nodePort int, have []lbaas.Member) []lbaas.Member {
	if nodePort == 0 {
		return nil
	}
	existing := make(map[netip.AddrPort]lbaas.Member, len(have))
	for _, m := range have {
		existing[m.Key()] = m
	}
	monitorPort := 0
	if hasHTTPMonitor(pool) {
		monitorPort = int(o.Service.Spec.HealthCheckNodePort)
	}
	targets, serving := choice.Targets, choice.Targets
	if needsEndpoints(o.Service, pool) && o.Endpoints != nil {
		serving = targetsWithEndpoints(o, targets, nodePort, have)
	}
	isDrained := drainedTargets(o, serving, have)
	canServe := make(map[netip.Addr]bool, len(serving))
	for _, t := range serving {
		canServe[t.Address] = true
	}
	members := make([]lbaas.Member, 0, len(targets))
	for _, t := range targets {
		m, exists := existing[netip.AddrPortFrom(t.Address, uint16(nodePort))]
		drains := isDrained[t.Address] || !canServe[t.Address]
		if staysAtWeightZero := exists && o.drainsByWeight(); drains && !staysAtWeightZero {
			continue
		}
		if !exists {
			m = newMember(o, t, nodePort)
		}
		if drains && m.Name == "" { // A name cannot be made empty again.
			m.Name = t.Name
		}
		m.MonitorPort = monitorPort
		isBackup := choice.HasBackups && (t.isRemoteFrom(o.Region) || (t.isUndecided() && isBackupName(m.Name)))
		m.Name = withoutDrainSuffix(m.Name)
		members = append(members, withDrain(withRole(m, isBackup), drains, pool.Persistence != nil))
	}
	return members
}

// targetsWithEndpoints returns those whose Nodes have a ready endpoint. If none has,
// it returns those that get connections now, so that the pool stays as it is. The result is never empty.
func targetsWithEndpoints(o *Observed, targets []Target, nodePort int, have []lbaas.Member) []Target {
	inUse := map[netip.Addr]bool{}
	for _, m := range have {
		inUse[m.Address] = inUse[m.Address] || (m.Port == nodePort && isInUse(m))
	}
	hasEndpoint := func(t Target) bool { return t.Node != nil && o.Endpoints.Has(t.Node.Name) }
	mayServe := func(t Target) bool { return hasEndpoint(t) || (t.Node == nil && inUse[t.Address]) }
	if !slices.ContainsFunc(targets, hasEndpoint) {
		mayServe = func(t Target) bool { return inUse[t.Address] }
	}
	if fitting := slices.DeleteFunc(slices.Clone(targets), func(t Target) bool { return !mayServe(t) }); len(fitting) > 0 {
		return fitting
	}
	return targets
}

func newMember(o *Observed, t Target, nodePort int) lbaas.Member {
	m := lbaas.Member{Name: t.Name, Address: t.Address, Port: nodePort, SubnetID: subnetOfNewMember(o, t.Address)}
	if o.Settings.Config.SerialAPICalls && t.Node != nil {
		m.Name = ownership.Truncate(fmt.Sprintf("member_%s_%s_%d", t.Name, t.Address, nodePort), ownership.MaxText)
	}
	return m
}

// memberChanges is how one pool's members differ from those that it should have.
type memberChanges struct {
	added, removed []lbaas.Member
	// reprobed holds the members that stay, and whose monitor port changes.
	reprobed []lbaas.Member
	// reweighed holds the members that stay, and begin or end draining.
	reweighed []lbaas.Member
	// broken holds the members that stay, and are in ERROR or pending. count leaves them out.
	broken []lbaas.Member
}

func (c memberChanges) count() int {
	return len(c.added) + len(c.removed) + len(c.reprobed) + len(c.reweighed)
}

func compareMembers(want, have []lbaas.Member) (c memberChanges) {
	unwanted := make(map[string]lbaas.Member, len(have))
	for _, m := range have {
		unwanted[m.ID] = m
	}
	for _, m := range want {
		old, exists := unwanted[m.ID]
		delete(unwanted, m.ID)
		switch {
		case !exists:
			c.added = append(c.added, m)
		case old.Status.Unready():
			c.broken = append(c.broken, m)
		default:
			if m.MonitorPort != old.MonitorPort {
				c.reprobed = append(c.reprobed, m)
			}
			if m.Name != old.Name {
				c.reweighed = append(c.reweighed, m)
			}
		}
	}
	for _, m := range have {
		if _, isUnwanted := unwanted[m.ID]; isUnwanted {
			c.removed = append(c.removed, m)
		}
	}
	return c
}
