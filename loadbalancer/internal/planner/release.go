package planner

import (
	"fmt"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/internal/openstack/neutron"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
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
		if verdict, _ := o.Identity.Ownership(b, isAnnotated); verdict == ownership.Unproven && b.Status == lbaas.Active {
			l.relabel(b, o.labelsWithService(b))
		}
	}
	// Floating IPs go before the balancer, since only its port shows whose they are.
	for _, ip := range floatingIPsToGiveUp(o.Floating) {
		if released := l.giveUpFloatingIP(o, ip); !released && !o.Caps.Has(DeleteDetachesFloatingIP) {
			l.detachFloatingIP(ip)
		}
	}
	if b != nil {
		l.deleteBalancer(o)
	}
	return l.steps, nil
}

// floatingIPsToGiveUp returns the balancer's, and those of the Service that are attached to nothing.
func floatingIPsToGiveUp(f ObservedFloating) []neutron.FloatingIP {
	all := slices.Concat(f.Attached, f.SetAside)
	for _, ip := range []*neutron.FloatingIP{f.Previous, f.Requested} {
		if ip != nil && ip.PortID == "" && !slices.ContainsFunc(all, func(known neutron.FloatingIP) bool { return known.ID == ip.ID }) {
			all = append(all, *ip)
		}
	}
	return all
}

func leaveSharedBalancer(o *Observed) ([]Step, error) {
	var l stepList
	for _, ip := range o.Floating.Attached {
		l.markIfKept(o, ip)
	}
	for _, ip := range o.Floating.SetAside {
		l.giveUpFloatingIP(o, ip)
	}
	for _, listener := range o.Listeners {
		l.deleteListener(o, listener)
	}
	for _, p := range o.Identity.LoosePools(o.Balancer) {
		l.deletePool(o, p.Name, p)
	}
	l.relabel(o.Balancer, o.Identity.LabelsWithoutService(o.Balancer, o.Caps.Has(Tags)))
	if o.Balancer.Status != lbaas.Active && len(l.steps) > 0 {
		return nil, BrokenError(o.Balancer, o.Caps)
	}
	return l.steps, nil
}

// WarnIfLeftBehind is for a release. It tells the user of a balancer that loses its last Service, and stays.
func (o *Observed) WarnIfLeftBehind(found *findings.Findings) {
	b := o.Balancer
	if o.isSoleUser() || len(o.Identity.OtherUsers(b.Tags)) > 0 {
		return
	}
	reason := "neither its name nor its description shows that Kubernetes has made it"
	if ownership.IsMadeByKubernetes(b) {
		reason = "it has listeners that no Service has made"
	}
	found.Warn(findings.LeftBehind, "load balancer %s has no Service any more, and stays with its addresses, since %s: delete it if it is not needed", b.ID, reason)
}

// ReleaseNeedsPools reports whether ReleaseSteps must know the members of the Service's pools, or the status of their monitors.
func (o *Observed) ReleaseNeedsPools() bool {
	deletesPoolsSingly := !o.isSoleUser() || !o.deletesInCascade()
	isOneRequest := o.Caps.Has(WritesToPendingMonitors) && o.Caps.Has(PoolDeleteTakesMembers)
	return deletesPoolsSingly && !isOneRequest
}

func (o *Observed) deletesInCascade() bool {
	// Octavia lets a balancer in ERROR go only as a whole.
	wantsCascade := ptr.Deref(o.Settings.Config.CascadeDelete, true) || o.Balancer.Status == lbaas.Failed
	return wantsCascade && o.Caps.Has(CascadeDelete)
}

// DeletionSteps deletes a balancer with all its children, whoever they belong to.
func DeletionSteps(o *Observed) []Step {
	var l stepList
	l.deleteBalancer(o)
	return l.steps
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
	isOursAlone := o.Identity.HasMarked(b) && o.Identity.CreatedFor(b) && o.Identity.IsSoleUser(b)
	mayHaveClients := hasServed || len(o.Floating.Attached) > 0
	if b.Status != lbaas.Failed || !isOursAlone || mayHaveClients {
		return nil, BrokenError(b, o.Caps)
	}
	return DeletionSteps(o), nil
}

// BrokenError is the error for a balancer that is neither ACTIVE nor pending.
func BrokenError(b *lbaas.Balancer, caps Capabilities) error {
	const replace = "delete it, and a new one takes over its floating IP"
	if caps.Has(Failover) {
		return fmt.Errorf("load balancer %s is in %s: ask the cloud's operator to repair it by a failover, or %s", b.ID, b.Status, replace)
	}
	return fmt.Errorf("load balancer %s is in %s, and %s has no failover to repair it: %s", b.ID, b.Status, caps, replace)
}
