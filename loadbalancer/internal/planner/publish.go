package planner

import (
	"cmp"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Publication is what decides, while a plan is carried out, whether the balancer's
// addresses go into the Service's status. The zero value publishes nothing.
type Publication struct {
	// vips are the balancer's own addresses. It is empty if nothing can be published, whatever becomes of the plan.
	vips []netip.Addr
	// floating is invalid if there is none, or if it is yet to be allocated.
	floating netip.Addr
	// hasServed is true if clients may be using the balancer for this Service already.
	hasServed bool
	// canServe is true if the balancer has members, and the Service has no error.
	canServe bool
}

// PublicationOf prepares the decision. hasServed says that the balancer has been published before.
func PublicationOf(o *Observed, d *Desired, hasServed bool) Publication {
	hasError := d.Findings.Err != nil
	// The private address of a public Service must not be published just because an error holds up its floating IP.
	awaitsFloatingIP := hasError && o.IsPublic() && d.Floating.Use == nil
	if o.Balancer == nil || d.Balancer == nil || awaitsFloatingIP {
		return Publication{}
	}
	p := Publication{
		vips:      AddressesOf(o.Balancer, nil),
		hasServed: hasServed && !o.isJoining(),
		canServe:  !hasError && len(d.Members.Targets) > 0,
	}
	if d.Floating.Use != nil {
		p.floating = d.Floating.Use.Address
	}
	return p
}

// PlanState is how far a plan has come.
type PlanState struct {
	// Complete is true once every step that the balancer needs has taken effect, those of its security group included.
	Complete bool
	// FloatingIPPending is true while a step for a floating IP has not been taken.
	FloatingIPPending bool
	// Allocated is the floating IP that the plan has allocated, if any.
	Allocated netip.Addr
}

// Addresses returns the addresses to publish, or nil if the status is to stay as
// it is. serves is true if those addresses lead to members.
//
// A new balancer is published only when it is complete. One that has served stays published during a change.
func (p Publication) Addresses(families []corev1.IPFamily, state PlanState) (addresses []netip.Addr, serves bool) {
	mayPublish := state.Complete || p.hasServed
	if len(p.vips) == 0 || state.FloatingIPPending || !mayPublish {
		return nil, false
	}
	return AddressesToPublish(families, cmp.Or(state.Allocated, p.floating), p.vips), state.Complete && p.canServe
}

// TouchFloatingIP reports whether any of the steps is for a floating IP.
func TouchFloatingIP(steps []Step) bool {
	return slices.ContainsFunc(steps, func(s Step) bool { return s.Op.Resource() == FloatingIP })
}

// AddressesToPublish returns one address for each of the Service's families, and
// at least one. A floating IP, if it is valid, is preferred to the balancer's own addresses.
func AddressesToPublish(families []corev1.IPFamily, floating netip.Addr, vips []netip.Addr) (chosen []netip.Addr) {
	all := vips
	if floating.IsValid() {
		all = slices.Concat([]netip.Addr{floating}, vips)
	}
	unserved := setOf(families)
	for _, a := range all {
		if unserved[FamilyOf(a)] {
			chosen = append(chosen, a)
			delete(unserved, FamilyOf(a))
		}
	}
	if len(chosen) == 0 {
		return all[:1]
	}
	return chosen
}
