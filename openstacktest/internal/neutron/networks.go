package neutron

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

const (
	// DefaultNetwork is the name of the network of a port that names none.
	DefaultNetwork = "private"
	publicNetwork  = "public"
)

// Network has the fields of openstacktest.Network, which documents them.
type Network struct {
	ID, Name       string
	External       bool
	NoRouter       bool
	NoMetadataPort bool
	Subnets        []Subnet
}

// Subnet has the fields of openstacktest.Subnet, which documents them.
type Subnet struct {
	ID, Name string
	Prefix   netip.Prefix
	Tags     []string
	Hidden   bool
}

// null is an attribute that is present and has no value.
func null[T any](T) any { return json.RawMessage("null") }

type network struct {
	resource
	external, noRouter bool
	noMetadataPort     bool
	subnets            []*subnet
}

type subnet struct {
	resource
	network   *network
	networkID string
	prefix    netip.Prefix
	tags      []string
	hidden    bool
	last      netip.Addr         // the latest address given out
	taken     map[netip.Addr]int // how many ports and floating IPs have each
}

// AddNetwork adds a network. It panics if the name is taken.
func (n *Service) AddNetwork(spec Network) Network {
	if n.findNetwork(spec.Name) != nil {
		panic(fmt.Sprintf("openstacktest: region %q has a network %q already", n.opts.Region, spec.Name))
	}
	return n.addNetwork(spec).export()
}

// AddSubnet adds a subnet to the network of that name, which is made if need be.
func (n *Service) AddSubnet(network string, spec Subnet) Subnet {
	return n.addSubnet(n.ensureNetwork(network), spec).export()
}

// Network returns the network of that name.
func (n *Service) Network(name string) Network {
	return n.mustFindNetwork(name).export()
}

// DeleteNetwork removes a network and its subnets. It panics if the network is in use.
func (n *Service) DeleteNetwork(name string) {
	n.removeNetwork(n.mustFindNetwork(name))
}

func (nw *network) export() Network {
	return Network{
		ID: nw.id, Name: nw.name, External: nw.external, NoRouter: nw.noRouter, NoMetadataPort: nw.noMetadataPort,
		Subnets: api.Map(nw.subnets, (*subnet).export),
	}
}

func (s *subnet) export() Subnet {
	return Subnet{ID: s.id, Name: s.name, Prefix: s.prefix, Tags: slices.Clone(s.tags), Hidden: s.hidden}
}

func (n *Service) findNetwork(name string) *network {
	if i := slices.IndexFunc(n.networks.items, func(nw *network) bool { return nw.name == name }); i >= 0 {
		return n.networks.items[i]
	}
	return nil
}

func (n *Service) mustFindNetwork(name string) *network {
	nw := n.findNetwork(name)
	if nw == nil {
		panic(fmt.Sprintf("openstacktest: region %q has no network %q", n.opts.Region, name))
	}
	return nw
}

// ensureNetwork makes the network if the region lacks it.
func (n *Service) ensureNetwork(name string) *network {
	if nw := n.findNetwork(name); nw != nil {
		return nw
	}
	return n.addNetwork(Network{Name: name})
}

func (n *Service) addNetwork(spec Network) *network {
	nw := &network{resource: resource{n.opts.IDs.OrNew(spec.ID), spec.Name, n.opts.ProjectID}, external: spec.External, noRouter: spec.NoRouter}
	nw.noMetadataPort = spec.NoMetadataPort
	if nw.external {
		nw.projectID = n.adminID
	}
	n.networks.add(nw)
	for _, s := range spec.Subnets {
		n.addSubnet(nw, s)
	}
	return nw
}

func (n *Service) removeNetwork(nw *network) {
	if slices.ContainsFunc(nw.subnets, func(s *subnet) bool { return len(s.taken) > 0 }) ||
		slices.ContainsFunc(n.ports.items, func(p *port) bool { return p.networkID == nw.id }) {
		panic(fmt.Sprintf("openstacktest: network %q is in use by a port or a floating IP", nw.name))
	}
	for _, s := range nw.subnets {
		n.subnets.remove(s.id)
	}
	n.networks.remove(nw.id)
}

func (n *Service) addSubnet(nw *network, spec Subnet) *subnet {
	if !spec.Prefix.IsValid() {
		panic(fmt.Sprintf("openstacktest: network %q: invalid prefix", nw.name))
	}
	name, prefix := nw.name+"-subnet", spec.Prefix.Masked()
	if len(nw.subnets) > 0 {
		name = fmt.Sprintf("%s-%d", name, len(nw.subnets)+1)
	}
	s := &subnet{
		resource: resource{n.opts.IDs.OrNew(spec.ID), cmp.Or(spec.Name, name), nw.projectID},
		network:  nw, networkID: nw.id, prefix: prefix, tags: slices.Clone(spec.Tags), hidden: spec.Hidden,
		last: prefix.Addr().Next(), taken: map[netip.Addr]int{},
	}
	n.subnets.add(s)
	nw.subnets = append(nw.subnets, s)
	if !nw.external {
		n.ranges++
	}
	return s
}

// ensureSubnet gives a network without subnets a range that no other has:
// 10.R.0.0/16 for the first network of region R, and a /24 of 100.64.0.0/10 for the rest.
func (n *Service) ensureSubnet(nw *network) {
	switch region, nth := n.opts.Index, n.ranges; {
	case len(nw.subnets) > 0:
	case nth == 0:
		n.addSubnet(nw, Subnet{Prefix: netip.PrefixFrom(netip.AddrFrom4([4]byte{10, byte((region + 1) & 0xff)}), 16)})
	default:
		n.addSubnet(nw, Subnet{Prefix: netip.PrefixFrom(netip.AddrFrom4([4]byte{100, byte((64 + region) & 0xff), byte(nth & 0xff)}), 24)})
	}
}

// ensureSubnetHolding returns the subnet that holds an address, and makes one if none does.
func (n *Service) ensureSubnetHolding(nw *network, a netip.Addr) *subnet {
	if i := slices.IndexFunc(nw.subnets, func(s *subnet) bool { return s.prefix.Contains(a) }); i >= 0 {
		return nw.subnets[i]
	}
	if !a.IsValid() {
		panic(fmt.Sprintf("openstacktest: network %q: invalid address in FixedIPs", nw.name))
	}
	bits := 64
	if a.Is4() {
		bits = 24
	}
	return n.addSubnet(nw, Subnet{Prefix: netip.PrefixFrom(a, bits), Hidden: nw.external})
}

func (s *subnet) visibleTo(projectID string) bool { return !s.hidden && s.network.visibleTo(projectID) }

func (nw *network) visibleTo(projectID string) bool { return nw.external || nw.projectID == projectID }

func gatewayOf(p netip.Prefix) netip.Addr {
	if p.Addr().Is6() {
		return p.Addr()
	}
	return p.Addr().Next()
}

// isHostAddress leaves out the first and the last address of the subnet.
func (s *subnet) isHostAddress(a netip.Addr) bool {
	return s.prefix.Contains(a.Prev()) && s.prefix.Contains(a.Next())
}

// allocate returns a free address, or the zero value. It goes round the subnet,
// so that a test can tell a new address from one that was kept.
func (s *subnet) allocate() netip.Addr {
	for range len(s.taken) + 1 {
		s.last = s.last.Next()
		if !s.isHostAddress(s.last) {
			s.last = s.prefix.Addr().Next().Next()
		}
		if s.isHostAddress(s.last) && s.taken[s.last] == 0 {
			return s.last
		}
	}
	return netip.Addr{}
}

// allocateIPv4 returns a free address of the first subnet that has one, or nil.
func allocateIPv4(subnets []*subnet) (*subnet, netip.Addr) {
	for _, s := range subnets {
		if s.prefix.Addr().Is4() {
			if a := s.allocate(); a.IsValid() {
				return s, a
			}
		}
	}
	return nil, netip.Addr{}
}

func (s *subnet) release(a netip.Addr) {
	s.taken[a]--
	if s.taken[a] == 0 {
		delete(s.taken, a)
	}
}

func newNetworks(pageSize int) *collection[*network] {
	networks := newCollection("network", "Network", pageSize, map[string]func(*network) any{
		"status":                constant[*network]("ACTIVE"),
		"admin_state_up":        constant[*network](true),
		"shared":                constant[*network](false),
		"router:external":       func(nw *network) any { return nw.external },
		"port_security_enabled": constant[*network](true),
		"mtu":                   constant[*network](1500),
		"subnets": func(nw *network) any {
			ids := make([]string, len(nw.subnets))
			for i, s := range nw.subnets {
				ids[i] = s.id
			}
			return ids
		},
	})
	networks.visible = (*network).visibleTo
	return networks
}

func newSubnets(pageSize int) *collection[*subnet] {
	subnets := newCollection("subnet", "Subnet", pageSize, map[string]func(*subnet) any{
		"network_id":        func(s *subnet) any { return s.networkID },
		"cidr":              func(s *subnet) any { return s.prefix.String() },
		"ip_version":        func(s *subnet) any { return api.IPVersion(s.prefix.Addr()) },
		"gateway_ip":        func(s *subnet) any { return gatewayOf(s.prefix).String() },
		"enable_dhcp":       constant[*subnet](true),
		"dns_nameservers":   constant[*subnet]([]string{}),
		"host_routes":       constant[*subnet]([]api.Object{}),
		"ipv6_address_mode": null[*subnet],
		"ipv6_ra_mode":      null[*subnet],
		"subnetpool_id":     null[*subnet],
		"tags":              func(s *subnet) any { return append([]string{}, s.tags...) },
	})
	subnets.visible = (*subnet).visibleTo
	return subnets
}
