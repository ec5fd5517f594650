package planner

import (
	"fmt"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/regionstack/regionstack/internal/lbaas"
	"github.com/regionstack/regionstack/internal/neutron"
)

// ReleaseSteps takes the Service off its balancer, and deletes that if no other
// Service uses it. If there is no balancer, it gives up the floating IP that one
// has left behind. isAnnotated says that load-balancer-id names the balancer.
func ReleaseSteps(o *Observed, isAnnotated bool) ([]Step, error) {
	b := o.Balancer
	if !o.isSoleUser() {
		return leaveSharedBalancer(o)
	}
	var l stepList
	if b != nil {
		// An unmarked balancer is known by its address or its members, and those go
		// before it does. It is marked first, so that a restart can still find it.
		if ownership, _ := o.Identity.Ownership(b, isAnnotated); ownership == Unproven && b.Status == lbaas.Active {
			l.relabel(b, o.Identity.labelsWithService(b, o.Caps))
		}
	}
	// Floating IPs go before the balancer, since only its port shows whose they are.
	for _, ip := range floatingIPsToGiveUp(o.Floating) {
		l.giveUpFloatingIP(o, ip)
	}
	if b != nil {
		l.deleteBalancer(o)
	}
	return l.steps, nil
}

// floatingIPsToGiveUp returns the balancer's, and those of the Service that are attached to nothing.
func floatingIPsToGiveUp(f ObservedFloating) []neutron.FloatingIP {
	all := slices.Clone(f.Attached)
	for _, ip := range []*neutron.FloatingIP{f.Previous, f.Requested} {
		if ip != nil && ip.PortID == "" {
			all = append(all, *ip)
		}
	}
	return slices.CompactFunc(all, func(a, b neutron.FloatingIP) bool { return a.ID == b.ID })
}

func leaveSharedBalancer(o *Observed) ([]Step, error) {
	var l stepList
	for _, ip := range o.Floating.Attached {
		l.markIfKept(o, ip)
	}
	for _, listener := range o.Listeners {
		l.deleteListener(o, listener)
	}
	for _, p := range o.Identity.loosePools(o.Balancer) {
		l.deletePool(o, p.Name, p)
	}
	l.relabel(o.Balancer, o.Identity.labelsWithoutService(o.Balancer, o.Caps))
	if o.Balancer.Status != lbaas.Active && len(l.steps) > 0 {
		return nil, BrokenError(o.Balancer, o.Caps)
	}
	return l.steps, nil
}

// ReleaseNeedsMonitors reports whether ReleaseSteps must know the status of the Service's monitors.
func (o *Observed) ReleaseNeedsMonitors() bool {
	deletesPoolsSingly := !o.isSoleUser() || !o.deletesInCascade()
	return deletesPoolsSingly && !o.Caps.Has(WritesToPendingMonitors)
}

func (o *Observed) deletesInCascade() bool {
	// Octavia lets a balancer in ERROR go only as a whole.
	wantsCascade := ptr.Deref(o.Settings.Config.CascadeDelete, true) || o.Balancer.Status == lbaas.Failed
	return wantsCascade && o.Caps.Has(CascadeDelete)
}

func (l *stepList) deleteBalancer(o *Observed) {
	b := o.Balancer
	cascade := o.deletesInCascade()
	if !cascade {
		for _, listener := range b.Listeners {
			l.deleteListener(o, listener)
		}
		for _, p := range b.LoosePools {
			l.deletePool(o, p.Name, p)
		}
	}
	l.add(Delete, b.ID, DeleteBalancer{b.ID, cascade})
}

// ReplacementSteps deletes a balancer that is not ACTIVE, so that a new one can be
// made. That is allowed only if no client can have had its address. Otherwise the
// error tells the user what to do.
func ReplacementSteps(o *Observed, hasServed bool) ([]Step, error) {
	b := o.Balancer
	isOursAlone := o.Identity.HasMarked(b) && o.Identity.createdFor(b) && o.Identity.isSoleUser(b)
	mayHaveClients := hasServed || len(o.Floating.Attached) > 0
	if b.Status != lbaas.Failed || !isOursAlone || mayHaveClients {
		return nil, BrokenError(b, o.Caps)
	}
	var l stepList
	l.deleteBalancer(o)
	return l.steps, nil
}

// BrokenError is the error for a balancer that is neither ACTIVE nor pending.
func BrokenError(b *lbaas.Balancer, caps Capabilities) error {
	const replace = "delete it, and a new one takes over its floating IP"
	if caps.Has(Failover) {
		return fmt.Errorf("load balancer %s is in %s: ask the cloud's operator to repair it by a failover, or %s", b.ID, b.Status, replace)
	}
	return fmt.Errorf("load balancer %s is in %s, and %s has no failover to repair it: %s", b.ID, b.Status, caps, replace)
}
