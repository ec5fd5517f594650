package planner

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/internal/openstack/neutron"
)

// This file judges the Nodes' own security groups. Whatever cannot be known counts in their favour.

// NodeFilters is what decides who reaches the ports in Observed.Ports. It lacks what the project may not see.
type NodeFilters struct {
	Groups map[string]neutron.Group
	// Subnets holds the prefixes of the Nodes' subnets and of the balancer's, by ID.
	Subnets map[string]netip.Prefix
}

// HasUnknownGroup reports whether one of the ports has a group that Filters lacks.
func (o *Observed) HasUnknownGroup() bool {
	for _, port := range o.Ports {
		for _, id := range port.SecurityGroups {
			if _, isKnown := o.Filters.Groups[id]; !isKnown {
				return true
			}
		}
	}
	return false
}

// MayAddGroup reports whether it is left to us if the Service gets a security group.
func (o *Observed) MayAddGroup() bool {
	cfg := o.Settings.Config
	isUnset := !cfg.ManageSecurityGroups && !cfg.NeverManageSecurityGroups
	return isUnset && o.Caps.Has(KnownSource) && !o.GroupGuardsVIP()
}

// GroupEnforcesRanges reports whether only the groups on the Nodes can keep clients out.
func (o *Observed) GroupEnforcesRanges() bool {
	return o.Caps.Has(KeepsClientAddress) && slices.ContainsFunc(o.Settings.SourceRanges, func(p netip.Prefix) bool { return p.Bits() > 0 })
}

// nodePort is a port of the Nodes that the balancer must reach.
type nodePort struct {
	protocol string
	number   int
}

func (p nodePort) String() string { return portKey(p.number, strings.ToUpper(p.protocol)) }

func nodePortsOf(svc *corev1.Service) (all []nodePort) {
	for _, port := range svc.Spec.Ports {
		if port.NodePort != 0 {
			all = append(all, nodePort{strings.ToLower(lbaas.Transport(port.Protocol)), int(port.NodePort)})
		}
	}
	return all
}

// nodeKind stands for all targets whose ports filter alike. Nearly all Nodes are of one kind.
type nodeKind struct {
	example Target
	port    neutron.Port
	count   int
}

// kindsOf leaves out the targets whose port is not known, or has no filter.
func kindsOf(o *Observed, targets []Target) (kinds []*nodeKind) {
	byKey := map[string]*nodeKind{}
	for _, t := range targets {
		port, isKnown := o.Ports[t.Address]
		if !isKnown || !t.IsIn(o.Region) || !port.Filtered() || port.SecurityGroups == nil {
			continue
		}
		key := port.SubnetOf(t.Address) + strings.Join(port.SecurityGroups, ",")
		if byKey[key] == nil {
			byKey[key] = &nodeKind{example: t, port: port}
			kinds = append(kinds, byKey[key])
		}
		byKey[key].count++
	}
	return kinds
}

// rulesOpening returns the rules that open a node port to anyone. areAll is false if a group could not be read.
func (k *nodeKind) rulesOpening(o *Observed, port nodePort) (rules []neutron.Rule, areAll bool) {
	areAll = true
	for _, id := range k.port.SecurityGroups {
		group, isKnown := o.Filters.Groups[id]
		areAll = areAll && isKnown
		for _, rule := range group.Rules {
			if rule.Opens(string(FamilyOf(k.example.Address)), port.protocol, port.number) {
				rules = append(rules, rule)
			}
		}
	}
	return rules, areAll
}

// staysInCluster reports whether a prefix lies within the subnet of the Node or of the balancer. No client from outside has such an address.
func (k *nodeKind) staysInCluster(o *Observed, p netip.Prefix) bool {
	own := o.Filters.Subnets[k.port.SubnetOf(k.example.Address)]
	return covers(own, p) || covers(o.Filters.Subnets[o.VIPSubnets[FamilyOf(k.example.Address)]], p)
}

func covers(outer, inner netip.Prefix) bool {
	return outer.Contains(inner.Addr()) && outer.Bits() <= inner.Bits()
}

// Blockage is a node port that the Nodes' security groups keep from the balancer.
type Blockage struct {
	// IsTotal is true if no member admits the balancer there.
	IsTotal bool
	// Message names the port, a Node and the remedy.
	Message string
}

// FindBlockage returns the worst one, or nil. It judges the members whose ports are in Observed.Ports. hasClients is false for a new balancer.
func FindBlockage(o *Observed, d *Desired, hasClients bool) (worst *Blockage) {
	ports := nodePortsOf(o.Service)
	sourceSubnets := map[netip.Addr]string{}
	for _, l := range d.Balancer.Listeners {
		pool := l.PoolOrZero()
		probed := nodePort{"tcp", int(o.Service.Spec.HealthCheckNodePort)}
		if hasHTTPMonitor(pool) && !slices.Contains(ports, probed) {
			ports = append(ports, probed)
		}
		for _, m := range pool.Members {
			sourceSubnets[m.Address] = m.SubnetID
		}
	}
	kinds := kindsOf(o, d.Members.Targets)
	for _, port := range ports {
		blocked, name := 0, ""
		for _, k := range kinds {
			rules, areAll := k.rulesOpening(o, port)
			admits := func(r neutron.Rule) bool {
				return k.mayAdmitBalancer(o, r, sourceSubnets[k.example.Address], hasClients)
			}
			if areAll && !slices.ContainsFunc(rules, admits) {
				blocked += k.count
				name = k.example.Name
			}
		}
		if blocked == 0 {
			continue
		}
		worst = &Blockage{IsTotal: blocked == len(d.Members.Targets), Message: fmt.Sprintf(
			"no security group of Node %s lets the balancer's traffic reach node port %s: add a rule, or set manage-security-groups to true", name, port)}
		if worst.IsTotal {
			break
		}
	}
	return worst
}

// mayAdmitBalancer is for a rule that opens the node port. sourceSubnet is that of the member, or "" if it has not been read.
func (k *nodeKind) mayAdmitBalancer(o *Observed, r neutron.Rule, sourceSubnet string, hasClients bool) bool {
	// On ovn the source is a client. Those of an internal balancer can be servers in any group or subnet.
	clientsMayBeNear := o.Caps.Has(KeepsClientAddress) && hasClients && o.Floating.Current() == nil
	switch {
	case r.SourceGroupID != "":
		return clientsMayBeNear // An amphora's ports are in no group of the project.
	case r.SourceAddressesID != "", r.Source.Bits() <= 0:
		return true
	case o.Caps.Has(KeepsClientAddress):
		return clientsMayBeNear || !k.staysInCluster(o, r.Source)
	}
	sources := []string{sourceSubnet}
	if sourceSubnet == "" {
		sources = []string{k.port.SubnetOf(k.example.Address), o.VIPSubnets[FamilyOf(k.example.Address)], o.Settings.Networks.MemberSubnetID}
	}
	return slices.ContainsFunc(sources, func(id string) bool {
		prefix, isKnown := o.Filters.Subnets[id]
		return id != "" && (!isKnown || prefix.Overlaps(r.Source))
	})
}

// describeWiderRule names a rule of another group that lets more clients reach a node port than the ranges do. It returns "" if there is none.
func describeWiderRule(o *Observed, targets []Target, ranges []netip.Prefix) string {
	for _, k := range kindsOf(o, targets) {
		for _, port := range nodePortsOf(o.Service) {
			rules, _ := k.rulesOpening(o, port)
			for _, r := range rules {
				isOwn := slices.ContainsFunc(o.Group.Groups, func(g neutron.Group) bool { return g.ID == r.GroupID })
				namesClients := r.SourceGroupID == "" && r.SourceAddressesID == "" && !k.staysInCluster(o, r.Source)
				isWithinRanges := slices.ContainsFunc(ranges, func(p netip.Prefix) bool { return covers(p, r.Source) })
				if !isOwn && namesClients && !isWithinRanges {
					return fmt.Sprintf("rule %s (%s) of security group %q admits more clients to node port %s, and ovn passes their addresses on; "+
						"narrow that rule, or use the provider amphora", r.ID, r, o.Filters.Groups[r.GroupID].Name, port)
				}
			}
		}
	}
	return ""
}
