package loadbalancer

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/internal/kubenode"
)

// desiredRanges returns the source ranges of the balancer's families, or nil for everyone.
func desiredRanges(f *facts, targets []target, found *findings) []netip.Prefix {
	asked := f.opts.sourceRanges
	ranges := slices.DeleteFunc(slices.Clone(asked), func(p netip.Prefix) bool {
		_, ok := f.vipSubnets[familyOf(p.Addr())]
		return !ok
	})
	if len(asked) == 0 || len(f.vipSubnets) == 0 || slices.Equal(ranges, f.orEveryone(nil)) {
		return nil
	}
	unfiltered := slices.IndexFunc(targets, func(t target) bool {
		p, ok := f.localPorts[t.address]
		undecided := t.Node == nil || t.standing == unresolved && (t.outage != nil || kubenode.Uninitialized(t.Node))
		return !undecided && (t.Region == nil || ok && !p.Filtered())
	})
	var why string
	switch {
	case len(ranges) == 0:
		why, ranges = "none is in the address family of the balancer", asked
	case len(f.vipSubnets) > 1 && f.rangesBarDualStack():
		why = f.caps.require(dualStackRanges).Error()
	case f.caps.has(allowedCIDRs), f.guardsVIP && f.opts.config.ManageSecurityGroups:
	case !f.caps.ovn() && !f.caps.Neutron:
		why = f.caps.require(allowedCIDRs).Error()
	case !f.opts.config.ManageSecurityGroups:
		why = "on " + f.caps.String() + " that takes manage-security-groups = true"
	case unfiltered >= 0:
		why = "security groups do not apply to Node " + targets[unfiltered].name + "; leave it out with " + keySelector
	}
	if why != "" {
		found.warn(reasonRangesIgnored, "the source ranges are not enforced: %s", why)
		found.fail("the source ranges cannot be enforced, so no port is added: %s", why)
	}
	return ranges
}

func (f *facts) rangesBarDualStack() bool {
	restricted := slices.ContainsFunc(f.opts.sourceRanges, func(p netip.Prefix) bool { return p.Bits() > 0 })
	return restricted && f.caps.has(allowedCIDRs) && !f.caps.has(dualStackRanges)
}

// orEveryone returns the ranges, or those that admit everyone to the balancer's addresses.
func (f *facts) orEveryone(ranges []netip.Prefix) []netip.Prefix {
	if len(ranges) == 0 {
		for family := range f.vipSubnets {
			ranges = append(ranges, everyone(family))
		}
	}
	return sortedPrefixes(ranges)
}

func everyone(family corev1.IPFamily) netip.Prefix {
	if family == corev1.IPv4Protocol {
		return netip.PrefixFrom(netip.IPv4Unspecified(), 0)
	}
	return netip.PrefixFrom(netip.IPv6Unspecified(), 0)
}

func (m *model) rangesOf(f *facts, port corev1.ServicePort) []netip.Prefix {
	if l := f.precedent(port); l != nil && m.keepsRanges {
		return l.AllowedCIDRs
	}
	return m.ranges
}
