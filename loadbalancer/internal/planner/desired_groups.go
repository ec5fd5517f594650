package planner

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/internal/openstack/neutron"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
)

// A Service has at most one security group in a region, in one of two layouts.
//
// Usually the group is on the Nodes' ports, and opens the node ports to the
// Service's balancers. Those can be in other regions too, so the group is made
// from the Openings of all regions.
//
// On Neutron-LBaaS, and where the in-tree provider left it so, the group guards
// the balancer's own port instead. It then admits the clients, and the Nodes' own
// groups get rules that admit it.

// ObservedGroup is the Service's security group in one region.
type ObservedGroup struct {
	// Groups has the Service's own first. Any other is from a Service that it has adopted, and is replaced.
	Groups []neutron.Group
	// Ports holds the ports of each group, by the group's ID.
	Ports map[string][]neutron.Port
	// Admitting holds the rules of other groups that admit the first. It is read only if that guards a VIP.
	Admitting []neutron.Rule
	// IsAuto is true if the Service has a group, or may get one, although nobody has asked for it.
	IsAuto bool
}

// ownName is the name that the Service's group is to have.
func (g ObservedGroup) ownName(id ownership.Identity) string {
	if g.IsAuto {
		return id.AutoGroupName()
	}
	return id.GroupName()
}

// AdmitsEveryone reports whether a rule lets any address in.
func (g ObservedGroup) AdmitsEveryone() bool {
	isOpen := func(r neutron.Rule) bool {
		return r.Direction == ingress && r.SourceGroupID == "" && r.Source.Bits() <= 0
	}
	return slices.ContainsFunc(g.Groups, func(group neutron.Group) bool { return slices.ContainsFunc(group.Rules, isOpen) })
}

// IsInUse reports whether the Service's own group is on any port.
func (g ObservedGroup) IsInUse(id ownership.Identity) bool {
	return slices.ContainsFunc(g.Groups, func(group neutron.Group) bool {
		return group.Name == g.ownName(id) && len(g.Ports[group.ID]) > 0
	})
}

func (g ObservedGroup) isOn(portID string) bool {
	return slices.ContainsFunc(g.Groups, func(group neutron.Group) bool {
		return slices.ContainsFunc(g.Ports[group.ID], func(p neutron.Port) bool { return p.ID == portID })
	})
}

// DesiredGroup is what the Service's group in a region should be.
type DesiredGroup struct {
	// Rules may hold duplicates. Where they name the group itself, they have ownGroup as its ID.
	Rules   []neutron.Rule
	PortIDs []string
	// GuardsVIP is true if the group is for the balancer's port.
	GuardsVIP bool
	// Restricts is true if the rules enforce source ranges, or keep a Service internal. Any other rule would then undo the restriction.
	Restricts bool
	// Stateful is that of the ports' other groups, since Neutron allows no mix on one port. It is nil if they do not say.
	// It is known only while the group is on no port, and only then can it be changed.
	Stateful *bool
}

const (
	ingress = "ingress"
	egress  = "egress"
	// ownGroup stands for the ID of the Service's group, which may not exist yet.
	ownGroup = "of the Service"
)

// allow returns a rule of the Service's group that lets a source reach one port.
func allow(protocol string, port int, source netip.Prefix) neutron.Rule {
	return neutron.Rule{
		GroupID: ownGroup, Direction: ingress, EtherType: string(FamilyOf(source.Addr())),
		Protocol: strings.ToLower(lbaas.Transport(protocol)), PortMin: port, PortMax: port, Source: source,
	}
}

// MayChangeGroup reports whether there is enough to compute the Service's group from.
// Where the group enforces source ranges, it stays as it is while those do.
func MayChangeGroup(o *Observed, d *Desired) bool {
	groupEnforcesRanges := o.GroupGuardsVIP() || o.Caps.Has(KeepsClientAddress)
	mustStay := groupEnforcesRanges && d.KeepsRanges
	return o.Balancer != nil && d.Balancer != nil && !mustStay
}

// SourceSubnet returns the ID of the subnet from which the balancer reaches a member, or "".
func (o *Observed) SourceSubnet(m lbaas.Member) string {
	return cmp.Or(m.SubnetID, o.VIPSubnets[FamilyOf(m.Address)])
}

// Openings returns, for each region that has members, what lets this balancer
// reach them. cidrs holds the prefix of each SourceSubnet.
func Openings(o *Observed, d *Desired, cidrs map[string]netip.Prefix) GroupNeeds {
	needs := GroupNeeds{
		Openings: map[string]*Opening{},
		Complete: !slices.ContainsFunc(d.Members.Targets, Target.isUndecided),
	}
	restricts := o.Caps.Has(KeepsClientAddress) && (len(d.Ranges) > 0 || o.Group.IsAuto && o.Settings.Internal)
	openingAt := map[netip.Addr]*Opening{}
	for _, t := range d.Members.Targets {
		hasServer := t.Node != nil && t.Node.Location == InConfiguredRegion
		// A member without a known server has no port to put the group on. But it may
		// have the group already, so its rules are needed if they restrict.
		if !hasServer && !restricts {
			continue
		}
		region := o.Region
		if hasServer {
			region = t.Node.Region
		}
		opening := cmp.Or(needs.Openings[region], &Opening{Restricts: restricts})
		if hasServer {
			opening.Servers = append(opening.Servers, ServerAddress{t.Node.ServerID, t.Address})
		}
		needs.Openings[region] = opening
		openingAt[t.Address] = opening
	}

	// Nearly all members of a pool need the same rules, so those are made once for each kind of member.
	type memberKind struct {
		opening *Opening
		family  corev1.IPFamily
		source  netip.Prefix
		port    int
	}
	for _, l := range d.Balancer.Listeners {
		done := map[memberKind]bool{}
		for _, m := range l.PoolOrZero().Members {
			kind := memberKind{openingAt[m.Address], FamilyOf(m.Address), cidrs[o.SourceSubnet(m)], m.Port}
			if kind.opening != nil && !done[kind] {
				done[kind] = true
				kind.opening.Rules = append(kind.opening.Rules, rulesForMember(o, d, l, m, kind.source)...)
			}
		}
	}
	return needs
}

// rulesForMember returns the rules that let traffic and probes reach one member.
// source is the prefix of the subnet that the balancer sends from, if that is known.
func rulesForMember(o *Observed, d *Desired, l *lbaas.Listener, m lbaas.Member, source netip.Prefix) (rules []neutron.Rule) {
	if healthCheckPort := int(o.Service.Spec.HealthCheckNodePort); healthCheckPort != 0 && source.IsValid() {
		rules = append(rules, allow(lbaas.TCP, healthCheckPort, source))
	}
	// With ovn, traffic comes from the clients' addresses, and only probes come from the balancer's subnet.
	probesNeedOwnRule := l.PoolOrZero().Monitor != nil && len(d.Ranges) > 0
	if source.IsValid() && (!o.Caps.Has(KeepsClientAddress) || probesNeedOwnRule) {
		rules = append(rules, allow(l.Protocol, m.Port, source))
	}
	if o.Caps.Has(KeepsClientAddress) {
		for _, clients := range clientsOfNodePorts(o, d, source) {
			if FamilyOf(clients.Addr()) == FamilyOf(m.Address) {
				rules = append(rules, allow(l.Protocol, m.Port, clients))
			}
		}
	}
	return rules
}

// privateRanges are those of RFC 1918, RFC 6598 and RFC 4193.
var privateRanges = []netip.Prefix{
	netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("172.16.0.0/12"), netip.MustParsePrefix("192.168.0.0/16"),
	netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("fc00::/7"),
}

// clientsOfNodePorts returns whom the group admits where packets keep the client's address. A Node may have a public
// address, so a group that nobody has asked for must not open an internal Service to everyone.
func clientsOfNodePorts(o *Observed, d *Desired, ownSubnet netip.Prefix) []netip.Prefix {
	if !o.Group.IsAuto || !o.Settings.Internal || len(d.Ranges) > 0 {
		return o.rangesOrEveryone(d.Ranges)
	}
	if isPrivate := slices.ContainsFunc(privateRanges, func(p netip.Prefix) bool { return covers(p, ownSubnet) }); isPrivate || !ownSubnet.IsValid() {
		return privateRanges
	}
	return append(slices.Clip(privateRanges), ownSubnet)
}

// GuardGroup returns the group for the balancer's own port. nodeGroupIDs are the Nodes' own groups, which must admit it.
func GuardGroup(o *Observed, d *Desired, nodeGroupIDs []string, found *findings.Findings) *DesiredGroup {
	if hasRemoteTarget(o, d) {
		found.Warn(findings.MembersSkipped, "on %s, security groups are not managed for members in other regions: open their node ports yourself", o.Caps)
	}
	// Path MTU discovery needs ICMP's "fragmentation needed" (type 3, code 4) and ICMPv6's "packet too big" (type 2).
	icmp := func(family corev1.IPFamily, kind, code int) neutron.Rule {
		return neutron.Rule{GroupID: ownGroup, Direction: ingress, EtherType: string(family), Protocol: "icmp", PortMin: kind, PortMax: code, Source: everyone(family)}
	}
	rules := []neutron.Rule{icmp(corev1.IPv4Protocol, 3, 4), icmp(corev1.IPv6Protocol, 2, 0)}
	for _, l := range d.Balancer.Listeners {
		for _, clients := range o.rangesOrEveryone(d.Ranges) {
			rules = append(rules, allow(l.Protocol, l.Port, clients))
		}
	}
	for _, groupID := range nodeGroupIDs {
		for _, port := range o.Service.Spec.Ports {
			if port.NodePort == 0 {
				continue
			}
			for _, family := range []corev1.IPFamily{corev1.IPv4Protocol, corev1.IPv6Protocol} {
				rule := allow(string(port.Protocol), int(port.NodePort), netip.Prefix{})
				rule.GroupID = groupID
				rule.SourceGroupID = ownGroup
				rule.EtherType = string(family)
				rules = append(rules, rule)
			}
		}
	}
	return &DesiredGroup{Rules: rules, PortIDs: []string{o.Balancer.PortID}, GuardsVIP: true, Restricts: true}
}
