package loadbalancer

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/internal/lbaas"
	"github.com/regionstack/regionstack/internal/neutron"
)

type floatingFacts struct {
	// attached has the one to publish first.
	attached []neutron.FloatingIP
	// requested is at the address that the Service asks for, if that is not attached.
	requested *neutron.FloatingIP
	// previous was the Service's address, and is attached to nothing now.
	previous *neutron.FloatingIP
	// wasPublic says that the Service's last address was not the balancer's own.
	wasPublic bool

	// networkID and subnetIDs are where to allocate. They are read only when needed.
	networkID string
	subnetIDs []string
}

func (ff floatingFacts) current() *neutron.FloatingIP {
	if len(ff.attached) == 0 {
		return nil
	}
	return &ff.attached[0]
}

// floatingModel says which floating IP the balancer should have.
type floatingModel struct {
	// use is nil for none, and has no ID if it is to be allocated.
	use *neutron.FloatingIP
	// spare ones are detached, and released if they are ours to release.
	spare   []neutron.FloatingIP
	current *neutron.FloatingIP
}

func (m floatingModel) frozen() floatingModel {
	return floatingModel{use: m.current, current: m.current}
}

func (f *facts) alone() bool { return f.have == nil || f.id.alone(f.have) }

// public reports whether the Service asks for a floating IP, and can have one.
func (f *facts) public() bool {
	_, ipv4 := f.vipSubnets[corev1.IPv4Protocol]
	return ipv4 && !f.opts.internal && !f.opts.malformed[keyInternal]
}

// allocates reports whether a public Service needs an address that does not exist yet.
func (f *facts) allocates() bool {
	ff := f.floating
	if asked := f.opts.address; asked.Is4() {
		return f.public() && ff.requested == nil && (ff.current() == nil || ff.current().Address != asked && f.alone())
	}
	return f.public() && ff.current() == nil && ff.previous == nil
}

func desiredFloating(f *facts, found *findings) floatingModel {
	o, ff := f.opts, f.floating
	m := floatingModel{use: ff.current(), current: ff.current()}
	mixed := func() {
		found.fail("load balancer %s is shared, and a floating IP exposes all its ports or none: make %s agree with the other users",
			f.have.ID, keyInternal)
	}
	if own := o.address; f.have != nil && own.IsValid() && (o.internal || own.Is6()) &&
		!slices.ContainsFunc(f.have.VIPs(), func(v lbaas.VIP) bool { return v.Address == own }) {
		cannotChange(found, keyIP, own.String(), f.have.Address.String())
	}
	switch {
	case o.malformed[keyInternal]:
		return m
	case !f.public():
		m.use = nil
		if m.current != nil && !f.alone() {
			mixed()
		} else if !o.internal && len(f.vipSubnets) > 0 {
			found.warn(reasonFloatingSkipped, "the balancer has no IPv4 address, so it gets no floating IP")
		}
	case m.current != nil && (!o.address.Is4() || o.address == m.current.Address):
		if n := o.networks.floatingNetworkID; o.given[keyFloatingNetwork] && n != "" && n != m.current.NetworkID {
			cannotChange(found, keyFloatingNetwork, n, m.current.NetworkID)
		}
	case m.current != nil && !f.alone():
		found.warn(reasonCannotChange, "%s is %s, but a shared balancer keeps its address, %s", shown(keyIP), o.address, m.current.Address)
	case f.allocates():
		m.use = allocation(f, found)
	case o.address.Is4():
		m.use = ff.requested
		if m.use.PortID != "" {
			found.fail("%s is %s, which is in use by port %s: detach it there, or choose another", shown(keyIP), o.address, m.use.PortID)
		}
	default:
		m.use = ff.previous
	}
	switch {
	case m.current != nil, m.use == nil, f.alone():
	case ff.wasPublic && m.use.ID != "":
		// An internal Service may have joined while it had none.
		found.fail("load balancer %s is shared, and has lost its floating IP: if all its Services are public, attach %s to port %s again",
			f.have.ID, m.use.Address, f.have.PortID)
	default:
		mixed()
	}

	if m.use != m.current {
		m.spare = slices.Clone(ff.attached)
	}
	if ff.previous != nil && (m.use == nil || m.use.ID != ff.previous.ID) {
		m.spare = append(m.spare, *ff.previous)
	}
	return m
}

func allocation(f *facts, found *findings) *neutron.FloatingIP {
	f.opts.refuseGuesses(found)
	ip := &neutron.FloatingIP{NetworkID: f.floating.networkID, Description: cut(floatingPrefix+f.id.description(), maxText)}
	if f.opts.address.Is4() {
		ip.Address = f.opts.address
	}
	switch {
	case ip.NetworkID != "", found.fault != nil:
		return ip
	case ip.Address.IsValid():
		found.fail("%s is %s, and the project has neither that floating IP nor an external network", shown(keyIP), ip.Address)
	default:
		found.warn(reasonForcedInternal,
			"there is no external network, so the balancer's own address is published: set floating-network-id, or %s", keyInternal)
	}
	return nil
}

// allocatedFor reports whether we allocated a floating IP for this Service, or
// for the one that founded its balancer. One that is older than both the
// Service and the balancer was kept from an earlier Service of the same name.
func (f *facts) allocatedFor(ip neutron.FloatingIP) bool {
	described := strings.HasPrefix(ip.Description, floatingPrefix+f.id.describedAs())
	created := ip.Created.Time()
	kept := !created.IsZero() && created.Unix() < f.svc.CreationTimestamp.Unix()
	if f.have != nil {
		described = described || f.have.Description != "" && ip.Description == floatingPrefix+f.have.Description
		kept = kept && created.Before(f.have.Created.Time())
	}
	return described && !kept
}
