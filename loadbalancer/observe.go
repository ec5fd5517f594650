package loadbalancer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"path"
	"slices"
	"strings"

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

	defer func() {
		// The status follows the pools, which may not be as the annotation says.
		if want != nil && want.balancer != nil {
			s.opts.proxy = want.proxy()
		}
	}()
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

func (s *site) readGroup(ctx context.Context) (err error) {
	names := []string{s.id.groupName(s.id.uid)}
	if s.id.adopted != "" {
		names = append(names, s.id.groupName(s.id.adopted))
	}
	s.group = groupFacts{ports: map[string][]neutron.Port{}}
	// A Neutron without the extension has no such path, and so no group.
	if s.group.groups, err = s.network.GroupsNamed(ctx, names...); rest.Status(err) == http.StatusNotFound && !s.opts.config.ManageSecurityGroups {
		return nil
	}
	slices.SortStableFunc(s.group.groups, func(a, b neutron.Group) int { return slices.Index(names, a.Name) - slices.Index(names, b.Name) })
	for _, g := range s.group.groups {
		if s.group.ports[g.ID], err = s.network.PortsIn(ctx, g.ID); err != nil {
			break
		}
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

func (s *site) subnet(ctx context.Context, id string) (neutron.Subnet, error) {
	return s.subnets.Get(ctx, s.entry.region+"/"+id, func(ctx context.Context) (neutron.Subnet, error) { return s.network.Subnet(ctx, id) })
}

// portsOf returns the ports that have the addresses of this region's targets.
// It goes by server, since an address may be in several networks.
func (s *site) portsOf(ctx context.Context, targets []target) (map[netip.Addr]neutron.Port, error) {
	found, missing := map[netip.Addr]neutron.Port{}, map[string][]netip.Addr{}
	take := func(ports []neutron.Port, server string, address netip.Addr) bool {
		i := slices.IndexFunc(ports, func(p neutron.Port) bool { return p.DeviceID == server && p.SubnetOf(address) != "" })
		if i >= 0 {
			found[address] = ports[i]
		}
		return i >= 0
	}
	var grouped []neutron.Port
	if len(s.group.groups) > 0 {
		grouped = s.group.ports[s.group.groups[0].ID]
	}
	byServer := groupByServer(grouped)
	for _, t := range targets {
		if t.Region != s.region {
			continue
		}
		cached, _ := s.ports.Peek(t.ServerID)
		if !take(byServer[t.ServerID], t.ServerID, t.address) && !take(cached, t.ServerID, t.address) {
			missing[t.ServerID] = append(missing[t.ServerID], t.address)
		}
	}
	ports, err := s.network.PortsOf(ctx, slices.Sorted(maps.Keys(missing)))
	for server, own := range groupByServer(ports) {
		s.ports.Put(server, own)
		for _, address := range missing[server] {
			take(own, server, address)
		}
	}
	return found, err
}

func groupByServer(ports []neutron.Port) map[string][]neutron.Port {
	byServer := map[string][]neutron.Port{}
	for _, p := range ports {
		byServer[p.DeviceID] = append(byServer[p.DeviceID], p)
	}
	return byServer
}

// sourceCIDRs returns the prefixes of the subnets from which the balancer reaches its members.
func (s *site) sourceCIDRs(ctx context.Context, f *facts, want *model) (map[string]netip.Prefix, error) {
	cidrs := map[string]netip.Prefix{"": {}}
	for _, l := range want.balancer.Listeners {
		for _, m := range live(l).pool.Members {
			id := cmp.Or(m.SubnetID, f.vipSubnets[familyOf(m.Address)])
			if _, known := cidrs[id]; !known {
				subnet, err := s.subnet(ctx, id)
				if err != nil {
					return nil, err
				}
				cidrs[id] = subnet.CIDR
			}
		}
	}
	return cidrs, nil
}

// nodeGroups returns the Nodes' own groups that are to admit a group on the balancer's port.
func (s *site) nodeGroups(ctx context.Context, f *facts, want *model) (ids []string, err error) {
	if len(s.group.groups) > 0 {
		if s.group.admitting, err = s.network.RulesAdmitting(ctx, s.group.groups[0].ID); err != nil {
			return nil, err
		}
	}
	for _, rule := range s.group.admitting {
		ids = append(ids, rule.GroupID)
	}
	for _, t := range want.targets {
		groups := f.localPorts[t.address].SecurityGroups
		if slices.ContainsFunc(groups, func(id string) bool { return slices.Contains(ids, id) }) {
			continue
		}
		for _, id := range slices.Sorted(slices.Values(groups)) {
			g, err := s.network.Group(ctx, id)
			if err != nil {
				return nil, err
			}
			if !strings.HasPrefix(g.Name, "lb-sg-") {
				ids = append(ids, id)
				break
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(ids))), nil
}
