package loadbalancer

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/lbaas"
	"github.com/regionstack/regionstack/internal/neutron"
	"github.com/regionstack/regionstack/internal/rest"
)

// newFacts returns what is known without a further request. b may be nil.
func (s *site) newFacts(b *lbaas.Balancer) *facts {
	f := &facts{
		svc: s.svc, id: s.id, region: s.entry.region, opts: s.opts, nodes: s.nodes, known: s.findings,
		caps: offered(s.backend, s.opts.config), have: b, vipSubnets: map[corev1.IPFamily]string{},
	}
	if b != nil {
		f.caps.provider = b.Provider
		for _, vip := range slices.Backward(b.VIPs()) {
			f.vipSubnets[familyOf(vip.Address)] = vip.SubnetID
		}
	}
	return f
}

// observe reads the facts, and decides. Nodes' ports are read only if the decision needs them.
func (s *site) observe(ctx context.Context, b *lbaas.Balancer) (f *facts, want *model, err error) {
	f = s.newFacts(b)
	manages := s.opts.config.ManageSecurityGroups
	f.guardsVIP = manages && s.backend.Neutron || b != nil && s.group.isOn(b.PortID)
	if b == nil {
		err = s.chooseVIP(ctx, f)
	} else {
		err = s.readTree(ctx, f, manages || f.caps.ovn() || s.svc.Spec.HealthCheckNodePort != 0)
	}
	if err == nil {
		err = s.readFloating(ctx, f)
	}
	if err != nil {
		return nil, nil, err
	}
	if f.allocates() {
		f.known.add(s.chooseFloatingNetwork(ctx, f))
	}
	if err := s.checkCertificate(ctx, f); err != nil {
		f.opts.malformed[keyTLS] = true
		f.known.add(err)
	}

	want = desired(f)
	added := want.addedMembers()
	if len(added) == 0 && !manages {
		return f, want, nil
	}
	if id := f.opts.networks.memberSubnetID; id != "" {
		if f.setMemberSubnet, err = s.subnet(ctx, id); errors.Is(err, rest.ErrNotFound) {
			f.known.fail("member-subnet-id: %v", err)
		} else if err != nil {
			return nil, nil, err
		}
	}
	f.known.add(f.opts.need(keyMemberSubnet))
	f.localPorts, err = s.portsOf(ctx, slices.DeleteFunc(slices.Clone(want.targets), func(t target) bool { return !manages && !added[t.address] }))
	return f, desired(f), err
}

func (m *model) addedMembers() map[netip.Addr]bool {
	added := map[netip.Addr]bool{}
	if m.balancer != nil {
		for _, l := range m.balancer.Listeners {
			for _, member := range live(l).pool.Members {
				if member.ID == "" {
					added[member.Address] = true
				}
			}
		}
	}
	return added
}

func (s *site) readTree(ctx context.Context, f *facts, inFull bool) error {
	if err := s.backend.ReadListeners(ctx, f.have); err != nil {
		return err
	}
	f.listeners = s.id.listeners(f.have)
	return s.backend.ReadPools(ctx, f.have, f.listeners, inFull)
}

func (s *site) readFloating(ctx context.Context, f *facts) (err error) {
	ff, last, asked := &f.floating, s.entry.address, f.opts.address
	if f.have != nil && f.have.PortID != "" {
		if ff.attached, err = s.network.FloatingIPsOn(ctx, f.have.PortID); err != nil {
			return err
		}
	}
	for _, address := range []netip.Addr{last, asked} {
		if i := slices.IndexFunc(ff.attached, func(ip neutron.FloatingIP) bool { return ip.Address == address }); i > 0 {
			ff.attached[0], ff.attached[i] = ff.attached[i], ff.attached[0]
		}
	}
	here := addressesOf(f.have, ff.attached)
	if asked.Is4() && !f.opts.internal && !slices.Contains(here[:len(ff.attached)], asked) {
		if ff.requested, err = s.network.FloatingIPAt(ctx, asked); err != nil {
			return err
		}
	}
	if !last.Is4() || slices.Contains(here, last) {
		return nil
	}
	ff.wasPublic = inStatus(s.svc, last)
	previous, err := s.network.FloatingIPAt(ctx, last)
	if previous != nil && previous.PortID == "" && (ff.wasPublic || f.allocatedFor(*previous)) {
		ff.previous = previous
	}
	return err
}

// checkCertificate asks the region's own Barbican, whatever host the reference names.
func (s *site) checkCertificate(ctx context.Context, f *facts) error {
	ref := f.opts.tlsRef
	if ref == "" || f.opts.config.ContainerStore == config.StoreExternal || !f.caps.has(tlsListeners) ||
		slices.ContainsFunc(f.listeners, func(l *lbaas.Listener) bool { return l.TLSRef == ref }) ||
		!slices.ContainsFunc(f.svc.Spec.Ports, func(p corev1.ServicePort) bool { return transport(p.Protocol) == protoTCP }) {
		return nil
	}
	kind := path.Base(path.Dir(ref))
	if kind != "containers" && kind != "secrets" {
		return fmt.Errorf("%s is %q: it must end in containers/ID or secrets/ID, unless container-store is external", keyTLS, ref)
	}
	barbican, err := s.region.Service(ctx, "key-manager")
	if err == nil {
		_, err = rest.Get[string](ctx, barbican, "status", kind, path.Base(ref))
	}
	if err != nil {
		return fmt.Errorf("%s is %q, which Barbican does not confirm: %v", keyTLS, ref, err) //nolint:errorlint // Its 404 must not pass for another's.
	}
	return nil
}
