package planner

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// drainedTargets returns the addresses in one pool that get no new connections. It leaves at least one that does.
func drainedTargets(o *Observed, targets []Target, have []lbaas.Member) map[netip.Addr]bool {
	isMember := map[netip.Addr]bool{}
	wasDrained := map[netip.Addr]bool{}
	for _, m := range have {
		isMember[m.Address] = true
		wasDrained[m.Address] = isDraining(m)
	}
	staysAsItIs := o.Settings.IsMalformed(settings.KeyDrainNodes)
	isDrained := map[netip.Addr]bool{}
	var lastResort []netip.Addr
	var mayWork []Target
	for _, t := range targets {
		drain, isAsked := o.drainOf(t)
		switch {
		case staysAsItIs && isMember[t.Address]: // Without weights, a drained member has been removed, and the other cases keep it out.
			isDrained[t.Address] = wasDrained[t.Address]
		case isAsked:
			isDrained[t.Address] = true
			if drain.IsLastResort {
				lastResort = append(lastResort, t.Address)
			}
			if drain.Cause != Leaving && isMember[t.Address] {
				mayWork = append(mayWork, t)
			}
		}
	}
	for _, address := range preferInUse(lastResort, have) {
		isDrained[address] = false
	}

	// A blip of the control plane makes Nodes NotReady that still serve. So half the members stay, the likeliest to work first.
	members, remaining := 0, 0
	for _, t := range targets {
		isYetToJoin := !isMember[t.Address] && o.drainsByWeight()
		if drain, _ := o.drainOf(t); !isDrained[t.Address] || (!isYetToJoin && drain.Cause != Leaving) {
			members++
		}
		if !isDrained[t.Address] {
			remaining++
		}
	}
	likelihood := func(t Target) int {
		rank := 2 * int(o.Drains[t.Node.Name].Cause)
		if !wasDrained[t.Address] {
			rank++
		}
		return rank
	}
	slices.SortStableFunc(mayWork, func(a, b Target) int { return cmp.Compare(likelihood(b), likelihood(a)) })
	for _, t := range mayWork {
		if 2*remaining < members && isDrained[t.Address] {
			isDrained[t.Address] = false
			remaining++
		}
	}
	if remaining == 0 {
		return nil
	}
	return isDrained
}

// drainsByWeight is false if a drained member is removed instead. In serial mode, OCCM
// would never give a member its weight back, but it does add one that is missing.
func (o *Observed) drainsByWeight() bool {
	return o.Caps.Has(MemberWeights) && !o.Settings.Config.SerialAPICalls
}

// drainOf spares a Node that is only cordoned if a drain would end its open connections, unless the user has asked for that.
func (o *Observed) drainOf(t Target) (_ Drain, isAsked bool) {
	if t.Node == nil {
		return Drain{}, false
	}
	drain, isAsked := o.Drains[t.Node.Name]
	isSpared := drain.Cause == Cordoned && !o.Caps.Has(MemberWeights) && !o.Settings.AsksToDrainNodes()
	return drain, isAsked && !isSpared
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

func withoutDrainSuffix(memberName string) string {
	if name, isDrained := strings.CutSuffix(memberName, ownership.DrainingSuffix); isDrained {
		return strings.TrimSuffix(name, ownership.DisabledSuffix)
	}
	return memberName
}

// withDrain also disables a drained member of a pool with session persistence, whose known clients ignore the weight.
func withDrain(m lbaas.Member, drains, hasPersistence bool) lbaas.Member {
	m.Name, m.Weight, m.Enabled = withoutDrainSuffix(m.Name), nil, nil
	if !drains {
		return m
	}
	suffix := ownership.DrainingSuffix
	m.Weight = new(0)
	if hasPersistence {
		suffix = ownership.DisabledSuffix + suffix
		m.Enabled = new(false)
	}
	m.Name = ownership.Truncate(m.Name, ownership.MaxText-len(suffix)) + suffix
	return m
}
