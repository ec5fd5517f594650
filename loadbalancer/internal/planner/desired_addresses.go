package planner

import (
	"cmp"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
)

// A Node can have several addresses. A member's address and its subnet are chosen together.

// HasChoiceOfAddresses reports whether some Node has two addresses in one family.
func (o *Observed) HasChoiceOfAddresses() bool {
	return slices.ContainsFunc(o.Nodes, func(n Node) bool {
		return slices.ContainsFunc(n.Addresses, func(a netip.Addr) bool { return a != n.Address(FamilyOf(a)) })
	})
}

// addressChoice picks the address at which a Node is a member.
type addressChoice struct {
	current currentMembers
	// required is the prefix of member-subnet-id. It moves a member that exists.
	required netip.Prefix
	// preferred holds those of the subnets from which the balancer sends. They count only for a new member.
	preferred []netip.Prefix
}

func newAddressChoice(o *Observed, current currentMembers) addressChoice {
	choice := addressChoice{current: current}
	sources := o.VIPPrefixes
	switch set := o.MemberSubnet.CIDR; {
	case o.Settings.Networks.NamesMemberSubnet:
		choice.required = set
	case set.IsValid():
		sources = []netip.Prefix{set}
	}
	for _, source := range sources {
		// If the members work at other addresses, a new one follows them: kube-proxy may listen only there.
		isInUse := len(current) == 0
		for address := range current {
			isInUse = isInUse || source.Contains(address)
		}
		if isInUse {
			choice.preferred = append(choice.preferred, source)
		}
	}
	return choice
}

// of returns an invalid address if the Node has none in the family.
func (c addressChoice) of(n *Node, family corev1.IPFamily) netip.Addr {
	isMember := func(a netip.Addr) bool {
		name, exists := c.current[a]
		return exists && mayBeNamedAfter(name, n.Name)
	}
	isPreferred := func(a netip.Addr) bool {
		return slices.ContainsFunc(c.preferred, func(p netip.Prefix) bool { return p.Contains(a) })
	}
	candidates := n.Addresses
	if len(candidates) > 1 {
		candidates = slices.DeleteFunc(slices.Clone(candidates), func(a netip.Addr) bool { return FamilyOf(a) != family })
		for _, fits := range []func(netip.Addr) bool{c.required.Contains, isMember, isPreferred} {
			if slices.ContainsFunc(candidates, fits) {
				candidates = slices.DeleteFunc(candidates, func(a netip.Addr) bool { return !fits(a) })
			}
		}
	}
	return firstIn(family, candidates)
}

// subnetOfNewMember is the one that the user set, else the Node's own, else the balancer's.
func subnetOfNewMember(o *Observed, address netip.Addr) string {
	own := o.Ports[address].SubnetOf(address)
	set := o.MemberSubnet
	hasFamily := set.CIDR.IsValid() && FamilyOf(set.CIDR.Addr()) == FamilyOf(address)
	mustUseOwn := own != "" && !o.Caps.Has(AnyMemberSubnet)
	if hasFamily && !mustUseOwn {
		return set.ID
	}
	return cmp.Or(own, o.VIPSubnets[FamilyOf(address)])
}

// warnOfIgnoredMemberSubnet tells a user whose member-subnet-id subnetOfNewMember has passed over.
func warnOfIgnoredMemberSubnet(o *Observed, found *findings.Findings) {
	set := o.MemberSubnet
	if o.Caps.Has(AnyMemberSubnet) || set.ID == "" || !o.Settings.Networks.NamesMemberSubnet {
		return
	}
	for address := range o.Ports {
		if FamilyOf(address) == FamilyOf(set.CIDR.Addr()) && !set.CIDR.Contains(address) {
			found.Warn(findings.SettingIgnored, "member-subnet-id is %s, which lacks the addresses of some Nodes; "+
				"on %s a member's subnet must hold its address, so each Node's own is used: remove member-subnet-id", set.ID, o.Caps)
			return
		}
	}
}
