package loadbalancer

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"go.uber.org/multierr"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/internal/lbaas"
	"github.com/regionstack/regionstack/internal/neutron"
	"github.com/regionstack/regionstack/internal/rest"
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
		found.fail("load balancer %s is shared, and a floating IP exposes all its ports or none: make %s agree with the other users", f.have.ID, keyInternal)
	}
	if own := o.address; f.have != nil && own.IsValid() && (o.internal || own.Is6()) &&
		!slices.ContainsFunc(f.have.VIPs(), func(v lbaas.VIP) bool { return v.Address == own }) {
		cannotChange(found, keyIP, own.String(), f.have.Address.String())
	}
	switch {
	case o.malformed[keyInternal]:
		return m
	case !f.public():
		if m.use = nil; m.current != nil && !f.alone() {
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
		if m.use = ff.requested; m.use.PortID != "" {
			found.fail("%s is %s, which is in use by port %s: detach it there, or choose another", shown(keyIP), o.address, m.use.PortID)
		}
	default:
		m.use = ff.previous
	}
	if m.current == nil && m.use != nil && !f.alone() && !ff.wasPublic {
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
		found.warn(reasonForcedInternal, "there is no external network, so the balancer's own address is published: set floating-network-id, or %s", keyInternal)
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

func (f *facts) releases(ip neutron.FloatingIP) bool {
	return !f.opts.keepFloatingIP && f.allocatedFor(ip)
}

// withdrawFloating takes the address from a balancer that is to have none.
func (s *script) withdrawFloating(f *facts, want floatingModel) {
	if want.use != nil {
		return
	}
	s.chain = "" // Later steps may open ports that are meant to be internal.
	for _, ip := range want.spare {
		if f.releases(ip) {
			s.releaseFloating(ip)
		} else {
			s.detachFloating(ip)
		}
	}
}

// attachFloating releases the old address last, so that it can come back if the new one fails.
func (s *script) attachFloating(f *facts, want floatingModel) {
	use := want.use
	if use == nil {
		return
	}
	s.chain = aFloatingIP
	first := len(s.steps)
	var target neutron.FloatingIP
	if f.have != nil {
		target.PortID = f.have.PortID
		for _, vip := range slices.Backward(f.have.VIPs()) {
			if vip.Address.Is4() {
				target.FixedIP = vip.Address
			}
		}
	}
	// Made on its port in one call, an address can always be found again.
	direct := use.ID == "" && want.current == nil
	if direct {
		use.PortID, use.FixedIP = target.PortID, target.FixedIP
	}
	if use.ID == "" {
		detail := "in network " + use.NetworkID
		if use.Address.IsValid() {
			detail = fmt.Sprintf("%s %s, which %s asks for", use.Address, detail, shown(keyIP))
		}
		s.add(Create, aFloatingIP, detail, func(ctx context.Context, c *clients) error {
			return allocate(ctx, c.network, use, f.floating.subnetIDs)
		})
	}
	for _, ip := range want.spare {
		s.detachFloating(ip)
	}
	if use != want.current && !direct {
		s.add(Update, aFloatingIP, use.Address.String()+": attached", func(ctx context.Context, c *clients) error {
			err := c.network.UpdateFloatingIP(ctx, use.ID, target)
			if rest.Refused(err) && len(want.spare) > 0 {
				return multierr.Append(err, c.network.UpdateFloatingIP(ctx, want.spare[0].ID, target))
			}
			return err
		})
	}
	for _, ip := range want.spare {
		if f.releases(ip) {
			s.releaseFloating(ip)
		}
	}
	for i := first; i < len(s.steps); i++ {
		s.steps[i].exposes = true
	}
}

// allocate tries the next subnet only if the last certainly gave nothing.
func allocate(ctx context.Context, network neutron.Client, ip *neutron.FloatingIP, subnetIDs []string) (err error) {
	if len(subnetIDs) == 0 || ip.Address != (netip.Addr{}) {
		subnetIDs = []string{""}
	}
	for _, ip.SubnetID = range subnetIDs {
		var made neutron.FloatingIP
		if made, err = network.CreateFloatingIP(ctx, *ip); err == nil {
			*ip = made
		}
		if !rest.Refused(err) {
			break
		}
	}
	return err
}

func (s *script) detachFloating(ip neutron.FloatingIP) {
	if ip.PortID != "" {
		s.add(Detach, aFloatingIP, ip.Address.String(), func(ctx context.Context, c *clients) error { return c.network.DetachFloatingIP(ctx, ip.ID) })
	}
}

func (s *script) releaseFloating(ip neutron.FloatingIP) {
	s.add(Delete, aFloatingIP, ip.Address.String(), func(ctx context.Context, c *clients) error { return c.network.DeleteFloatingIP(ctx, ip.ID) })
}
