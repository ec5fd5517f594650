package planner

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// desiredRanges returns the source ranges in the balancer's families, or nil for
// everyone. Ranges that cannot be enforced are an error, so that nothing is exposed.
func desiredRanges(o *Observed, targets []Target, found *findings.Findings) []netip.Prefix {
	asked := o.Settings.SourceRanges
	if len(asked) == 0 || len(o.VIPSubnets) == 0 {
		return nil
	}
	ranges := slices.DeleteFunc(slices.Clone(asked), func(p netip.Prefix) bool { return !o.hasVIPIn(FamilyOf(p.Addr())) })
	if len(ranges) > 0 && o.admitEveryone(ranges) {
		return nil
	}
	obstacle := whyRangesAreNotEnforced(o, targets, ranges)
	if len(ranges) == 0 {
		obstacle = "none is in the address family of the balancer"
		ranges = asked // An empty list would mean everyone.
	}
	if obstacle != "" {
		found.Warn(findings.SourceRangesIgnored, "the source ranges are not enforced: %s", obstacle)
		found.Fail("the source ranges cannot be enforced, so no port is added: %s", obstacle)
	}
	return ranges
}

// whyRangesAreNotEnforced returns "" if the listeners or a security group can enforce source ranges.
func whyRangesAreNotEnforced(o *Observed, targets []Target, ranges []netip.Prefix) string {
	switch {
	case o.isDualStack() && o.RangesPreventDualStack():
		return o.Caps.Require(DualStackRanges).Error()
	case o.Caps.Has(AllowedCIDRs):
		return ""
	case !o.groupCanFilterClients():
		return o.Caps.Require(AllowedCIDRs).Error()
	case !o.ManagesGroup:
		return "on " + o.Caps.String() + " that takes manage-security-groups = true"
	case o.GroupGuardsVIP():
		return ""
	}
	if i := slices.IndexFunc(targets, o.escapesSecurityGroups); i >= 0 {
		return "security groups do not apply to Node " + targets[i].Name + "; leave it out with " + settings.KeyNodeSelector
	}
	return describeWiderRule(o, targets, ranges)
}

// groupCanFilterClients reports whether the Service's security group sees the clients' addresses.
func (o *Observed) groupCanFilterClients() bool {
	if o.GroupGuardsVIP() || o.Caps.Has(GroupOnVIPPort) {
		return o.Caps.Has(TrafficPassesVIPPort)
	}
	return o.Caps.Has(KeepsClientAddress)
}

// escapesSecurityGroups reports whether it is known that we cannot filter what reaches a target.
func (o *Observed) escapesSecurityGroups(t Target) bool {
	n := t.Node
	if n == nil {
		return false
	}
	if n.Location == InConfiguredRegion {
		port, isKnown := o.Ports[t.Address]
		return isKnown && !port.Filtered()
	}
	mayBeFoundLater := n.Location == Unknown && (n.Outage != nil || n.Uninitialized)
	return !mayBeFoundLater
}

// RangesPreventDualStack reports whether the Service has source ranges that the backend cannot put on a dual-stack balancer.
func (o *Observed) RangesPreventDualStack() bool {
	isRestricted := slices.ContainsFunc(o.Settings.SourceRanges, func(p netip.Prefix) bool { return p.Bits() > 0 })
	return isRestricted && o.Caps.Has(AllowedCIDRs) && !o.Caps.Has(DualStackRanges)
}

// admitEveryone reports whether ranges restrict nothing, as is also true of an empty list.
func (o *Observed) admitEveryone(ranges []netip.Prefix) bool {
	return slices.Equal(o.rangesOrEveryone(ranges), o.rangesOrEveryone(nil))
}

// rangesOrEveryone returns the ranges in order. If there are none, it returns those that admit everyone to the balancer.
func (o *Observed) rangesOrEveryone(ranges []netip.Prefix) []netip.Prefix {
	ranges = slices.Clone(ranges)
	if len(ranges) == 0 {
		for family := range o.VIPSubnets {
			ranges = append(ranges, everyone(family))
		}
	}
	slices.SortFunc(ranges, netip.Prefix.Compare)
	return slices.Compact(ranges)
}

func everyone(family corev1.IPFamily) netip.Prefix {
	if family == corev1.IPv4Protocol {
		return netip.PrefixFrom(netip.IPv4Unspecified(), 0)
	}
	return netip.PrefixFrom(netip.IPv6Unspecified(), 0)
}
