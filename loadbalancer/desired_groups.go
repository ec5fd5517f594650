package loadbalancer

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/internal/neutron"
)

// A Service has at most one security group in a region, in one of two layouts.
// On the Nodes' ports, it opens the node ports to the balancer. On the
// balancer's port, as Neutron-LBaaS needs it and the in-tree provider left it,
// it admits clients, and the Nodes' own groups admit it.

// self stands for the ID of the Service's group, which may not exist yet.
const self = "self"

// groupFacts is the Service's security group in one region.
type groupFacts struct {
	// groups has the Service's own first. That of one it has adopted is replaced.
	groups []neutron.Group
	// ports holds the ports of each group.
	ports map[string][]neutron.Port
	// admitting holds the rules of other groups that name the first. It is read only if that guards a VIP.
	admitting []neutron.Rule
}

func (g groupFacts) admitsEveryone() bool {
	return slices.ContainsFunc(g.groups, func(group neutron.Group) bool {
		return slices.ContainsFunc(group.Rules, func(r neutron.Rule) bool {
			return r.Direction == "ingress" && r.SourceGroupID == "" && r.Source.Bits() <= 0
		})
	})
}

func (g groupFacts) isOn(portID string) bool {
	return slices.ContainsFunc(g.groups, func(group neutron.Group) bool {
		return slices.ContainsFunc(g.ports[group.ID], func(p neutron.Port) bool { return p.ID == portID })
	})
}

// groupModel is what the group should be.
type groupModel struct {
	rules   []neutron.Rule
	portIDs []string
	// targets are the members whose ports are to be among portIDs.
	targets   []target
	guardsVIP bool
	// restricts says that the rules enforce source ranges, so no other may stay.
	restricts bool
}

func (g *groupModel) admit(rule neutron.Rule) {
	rule.Direction, rule.GroupID = "ingress", cmp.Or(rule.GroupID, self)
	if rule.Source.IsValid() {
		rule.EtherType = string(familyOf(rule.Source.Addr()))
	}
	if !slices.Contains(g.rules, rule) {
		g.rules = append(g.rules, rule)
	}
}

func portRule(protocol string, port int, source netip.Prefix) neutron.Rule {
	return neutron.Rule{Protocol: strings.ToLower(transport(protocol)), PortMin: port, PortMax: port, Source: source}
}

// desiredOpenings returns, for each region with members, the rules that let this
// balancer reach them. cidrs holds the prefix of each subnet that it sends from.
func desiredOpenings(f *facts, want *model, cidrs map[string]netip.Prefix) map[string]*groupModel {
	openings, regionOf := map[string]*groupModel{}, map[netip.Addr]*groupModel{}
	restricts := f.caps.ovn() && len(want.ranges) > 0
	for _, t := range want.targets {
		region := f.region // Ranges must narrow for members that we only keep, too.
		if t.Region != nil {
			region = t.Region.Name()
		} else if !restricts {
			continue
		}
		g := cmp.Or(openings[region], &groupModel{restricts: restricts})
		g.targets = append(g.targets, t)
		openings[region], regionOf[t.address] = g, g
	}
	for _, l := range want.balancer.Listeners {
		pool := live(l).pool
		for _, m := range pool.Members {
			g, family := regionOf[m.Address], familyOf(m.Address)
			if g == nil {
				continue
			}
			balancer := cidrs[cmp.Or(m.SubnetID, f.vipSubnets[family])]
			if probed := int(f.svc.Spec.HealthCheckNodePort); probed != 0 && balancer.IsValid() {
				g.admit(portRule(protoTCP, probed, balancer))
			}
			if balancer.IsValid() && (!f.caps.ovn() || pool.Monitor != nil && len(want.ranges) > 0) {
				g.admit(portRule(l.Protocol, m.Port, balancer))
			}
			for _, clients := range f.orEveryone(want.ranges) {
				if f.caps.ovn() && familyOf(clients.Addr()) == family {
					g.admit(portRule(l.Protocol, m.Port, clients))
				}
			}
		}
	}
	return openings
}

// desiredGuard returns the group of a balancer's own port. nodeGroups are the Nodes' own.
func desiredGuard(f *facts, want *model, nodeGroups []string) *groupModel {
	g := &groupModel{guardsVIP: true, portIDs: []string{f.have.PortID}}
	// Path MTU discovery: "fragmentation needed" and "packet too big".
	g.admit(neutron.Rule{Protocol: "icmp", PortMin: 3, PortMax: 4, Source: everyone(corev1.IPv4Protocol)})
	g.admit(neutron.Rule{Protocol: "icmp", PortMin: 2, Source: everyone(corev1.IPv6Protocol)})
	for _, l := range want.balancer.Listeners {
		for _, clients := range f.orEveryone(want.ranges) {
			g.admit(portRule(l.Protocol, l.Port, clients))
		}
	}
	for _, id := range nodeGroups {
		for _, port := range f.svc.Spec.Ports {
			for _, family := range []corev1.IPFamily{corev1.IPv4Protocol, corev1.IPv6Protocol} {
				rule := portRule(string(port.Protocol), int(port.NodePort), netip.Prefix{})
				rule.GroupID, rule.SourceGroupID, rule.EtherType = id, self, string(family)
				if port.NodePort != 0 {
					g.admit(rule)
				}
			}
		}
	}
	return g
}
