package planner

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// drainedTargets returns the addresses in one pool that get no new connections. It leaves at least one that does.
func drainedTargets(o *Observed, targets []Target, have []lbaas.Member) map[netip.Addr]bool {
	isDrained := map[netip.Addr]bool{}
	isMember := map[netip.Addr]bool{}
	staysAsItIs := o.Settings.IsMalformed(settings.KeyDrainNodes)
	for _, m := range have {
		isMember[m.Address] = true
		isDrained[m.Address] = staysAsItIs && isDraining(m)
	}
	var lastResort []netip.Addr
	for _, t := range targets {
		// Without weights, a drained member has been removed. So to stay as it is, it must not be added again.
		if t.Node == nil || o.Drains[t.Node.Name] == NotDrained || (staysAsItIs && isMember[t.Address]) {
			continue
		}
		isDrained[t.Address] = true
		if o.Drains[t.Node.Name] == DrainedUnlessLast {
			lastResort = append(lastResort, t.Address)
		}
	}
	for _, address := range preferInUse(lastResort, have) {
		delete(isDrained, address)
	}
	if !slices.ContainsFunc(targets, func(t Target) bool { return !isDrained[t.Address] }) {
		return nil
	}
	return isDrained
}

// preferInUse returns those of the addresses that get connections now, or all if none
// does. A Node that has been drained for a while is the likelier one to be stopped next.
func preferInUse(addresses []netip.Addr, have []lbaas.Member) []netip.Addr {
	isCandidate := setOf(addresses)
	var inUse []netip.Addr
	for _, m := range have {
		if isCandidate[m.Address] && !isDraining(m) {
			inUse = append(inUse, m.Address)
		}
	}
	if len(inUse) == 0 {
		return addresses
	}
	return inUse
}

func isDraining(m lbaas.Member) bool { return strings.HasSuffix(m.Name, ownership.DrainingSuffix) }

func withDrain(m lbaas.Member, drains bool) lbaas.Member {
	m.Name = strings.TrimSuffix(m.Name, ownership.DrainingSuffix)
	m.Weight = nil
	if drains {
		m.Name = ownership.Truncate(m.Name, ownership.MaxText-len(ownership.DrainingSuffix)) + ownership.DrainingSuffix
		m.Weight = new(0)
	}
	return m
}
