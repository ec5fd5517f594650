package planner

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
)

// Plan holds the steps for one region, in five phases that run in this order. So
// nothing is exposed before it is restricted, and a Node has the security group
// from before it joins the pools until it has left them.
type Plan struct {
	// Prepare creates the balancer or marks it as ours, and takes its public address away if that is to go.
	Prepare []Step
	// OpenGroup adds rules and ports to the Nodes' security group, and removes rules that undo a restriction.
	OpenGroup []Step
	// Balancer changes the balancer's listeners, pools, members and monitors.
	Balancer []Step
	// CloseGroup removes the rules, ports and groups that are no longer needed.
	CloseGroup []Step
	// Expose gives the balancer its floating IP.
	Expose []Step
}

// BalancerSteps returns a plan with all phases but those of the Nodes' group. It is
// empty if nothing differs. guard is the group for the balancer's own port, or nil.
func BalancerSteps(o *Observed, d *Desired, guard *DesiredGroup) Plan {
	if d.Balancer == nil {
		return Plan{}
	}
	var prepare stepList
	// Once the balancer has our mark, nothing shows that another controller has left it with that address.
	withdrawsFirst := d.Floating.Use == nil && o.isFirstLook()
	if withdrawsFirst {
		prepare.withdrawFloatingIPs(o, d.Floating)
	}
	if o.Balancer == nil {
		// Octavia can create the children in the same call. But if it refuses one, it leaves the balancer's port behind for good.
		b := *d.Balancer
		b.Listeners = nil
		prepare.add(Create, b.Name, CreateBalancer{b})
	} else {
		prepare.relabel(o.Balancer, d.Balancer.Labels)
	}
	if d.Floating.Use == nil && !withdrawsFirst {
		prepare.withdrawFloatingIPs(o, d.Floating)
	}

	var children stepList
	if guard != nil {
		open, remove := GroupSteps(o.Identity, guard, o.Group)
		children.steps = slices.Concat(open, remove)
	}
	children.syncListeners(o, d.Balancer, d.Members)
	return Plan{Prepare: prepare.steps, Balancer: children.steps, Expose: exposeSteps(o, d.Floating)}
}

func (l *stepList) relabel(have *lbaas.Balancer, want lbaas.Labels) {
	tagsDiffer := want.Tags != nil && !sameTags(want.Tags, have.Tags)
	if want.Name != have.Name || want.Description != have.Description || tagsDiffer {
		l.add(Update, have.ID+": ownership mark", RelabelBalancer{have.ID, want})
	}
}

func (l *stepList) syncListeners(o *Observed, b *lbaas.Balancer, choice MemberChoice) {
	first := len(l.steps)
	unwanted := byPortKey(o.Listeners)
	for _, want := range mostOutdatedFirst(b.Listeners, unwanted) {
		have := unwanted[keyOf(want)]
		delete(unwanted, keyOf(want))
		if isFrozenAsItIs := want == have; !isFrozenAsItIs {
			l.syncListener(o, choice, b.ID, want, have)
		}
	}
	for _, port := range slices.Sorted(maps.Keys(unwanted)) {
		l.chain = port
		l.deleteListener(o, unwanted[port])
	}
	if o.Balancer != nil {
		for _, p := range o.Identity.LoosePools(o.Balancer) {
			l.chain = p.ID
			l.deletePool(o, p.Name, p)
		}
	}
	if !o.Caps.Has(MonitorsBeforeMembers) {
		slices.SortStableFunc(l.steps[first:], func(a, b Step) int { return cmp.Compare(a.turn, b.turn) })
	}
}

// mostOutdatedFirst sorts listeners by how many members their pools must change.
// A balancer takes one change at a time. If Nodes change faster than that, a
// fixed order would serve the first pools again and again, and never the last.
func mostOutdatedFirst(want []*lbaas.Listener, have map[string]*lbaas.Listener) []*lbaas.Listener {
	changes := make(map[*lbaas.Listener]int, len(want))
	for _, l := range want {
		if pool := l.PoolOrZero(); pool.ID != "" {
			changes[l] = compareMembers(pool.Members, have[keyOf(l)].PoolOrZero().Members).count()
		}
	}
	return slices.SortedStableFunc(slices.Values(want), func(a, b *lbaas.Listener) int { return cmp.Compare(changes[b], changes[a]) })
}

// syncListener brings one port in line. have is the listener on that port, or nil.
func (l *stepList) syncListener(o *Observed, choice MemberChoice, balancerID string, want, have *lbaas.Listener) {
	port := keyOf(want)
	if want.ID == "" {
		l.chain = port
		if have != nil {
			l.deleteListener(o, have)
		}
		listenerID := l.create(port, CreateListener{balancerID, *want})
		if servesMetrics(want) {
			l.steps[len(l.steps)-1].WarnOnRefusal = findings.SettingIgnored
		}
		l.syncPool(o, choice, port, listenerID, want.Pool, nil)
		return
	}
	ownChain := "listener " + port // So a refused setting does not hold up the members, nor they the listener.
	update := func(detail string, description *string) *Step {
		settings := want.ListenerSettings
		settings.Description = description
		l.chain = ownChain
		return l.add(Update, port+detail, UpdateListener{want.ID, settings})
	}
	poolSteps := stepList{chain: port}
	poolSteps.syncPool(o, choice, port, want.ID, want.Pool, have.Pool)
	description, hasNote := strings.CutSuffix(ptr.Deref(have.Description, ""), ownership.ResendNote)

	// Each of the pool's steps makes the listener ACTIVE, although its settings were never applied. So a failed
	// listener first gets a note, which outlasts a restart. The last update takes it off, and leaves any ERROR for all to see.
	needsNote := have.Status.Unready() && !hasNote && len(poolSteps.steps) > 0
	changed := changedSettings(o, want.ListenerSettings, have.ListenerSettings)
	switch {
	case needsNote:
		update(": noted as failed", new(ownership.Truncate(description, ownership.MaxText-len(ownership.ResendNote))+ownership.ResendNote))
	case len(changed) > 0:
		step := update(": "+strings.Join(changed, ", "), nil)
		if len(changed) > 1 && slices.Contains(changed, sourceRanges) { // A refused certificate must not keep a revoked range admitted.
			rangesOnly := UpdateListener{want.ID, lbaas.ListenerSettings{AllowedCIDRs: want.AllowedCIDRs}}
			step.Salvage = func() []Step {
				return []Step{{Op: rangesOnly, Action: Update, Detail: port + ": " + sourceRanges, Chain: ownChain}}
			}
		}
	}
	l.steps = append(l.steps, poolSteps.steps...)
	switch {
	case needsNote || hasNote:
		update(sentAgain, &description).turn = afterOthers
	case have.Status.Unready() && len(changed) == 0:
		update(sentAgain, nil)
	}
}

// sentAgain ends the detail of a step that repairs a child by repeating its last write.
const sentAgain = ": sent again"

const sourceRanges = "source ranges"

// changedSettings names what differs. A zero field of want asks for no change.
func changedSettings(o *Observed, want, have lbaas.ListenerSettings) (changed []string) {
	differs := func(want, have *int) bool { return want != nil && *want != ptr.Deref(have, -1) }
	clientTimeoutsDiffer := differs(want.TimeoutClientData, have.TimeoutClientData) || differs(want.TimeoutTCPInspect, have.TimeoutTCPInspect)
	memberTimeoutsDiffer := differs(want.TimeoutMemberData, have.TimeoutMemberData) || differs(want.TimeoutMemberConnect, have.TimeoutMemberConnect)
	for _, setting := range []struct {
		name    string
		differs bool
	}{
		{"certificate", want.TLSRef != "" && want.TLSRef != have.TLSRef},
		{"connection limit", differs(want.ConnectionLimit, have.ConnectionLimit)},
		{"headers", want.Headers != nil && !maps.Equal(want.Headers, have.Headers)},
		{sourceRanges, want.AllowedCIDRs != nil && !slices.Equal(o.rangesOrEveryone(want.AllowedCIDRs), o.rangesOrEveryone(have.AllowedCIDRs))},
		{"tags", want.Tags != nil && !sameTags(want.Tags, have.Tags)},
		{"timeouts", clientTimeoutsDiffer || memberTimeoutsDiffer},
	} {
		if setting.differs {
			changed = append(changed, setting.name)
		}
	}
	return changed
}

// deleteListener deletes the pool first. Once its listener has gone, little shows whose a pool is.
func (l *stepList) deleteListener(o *Observed, listener *lbaas.Listener) {
	if listener.Pool != nil {
		l.deletePool(o, keyOf(listener), listener.Pool)
	}
	l.add(Delete, keyOf(listener), DeleteListener{listener.ID})
}

// deletePool deletes the pool's monitor first only where that is both needed and possible.
func (l *stepList) deletePool(o *Observed, detail string, p *lbaas.Pool) {
	takesWrites := !p.Status.Unready() || o.Caps.Has(WritesInError)
	canDeleteMonitor := p.MonitorID != "" && takesWrites && !hasUntouchableMonitor(o, *p)
	if canDeleteMonitor && !o.Caps.Has(PoolDeleteTakesMonitor) {
		l.deleteMonitor(o.Caps, detail, p.ID, p.MonitorID)
	}
	if !o.Caps.Has(PoolDeleteTakesMembers) {
		for _, m := range p.Members {
			l.add(Delete, detail+": "+m.ID, DeleteMember{p.ID, m.ID})
		}
	}
	l.add(Delete, detail, DeletePool{p.ID})
}
