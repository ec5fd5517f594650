package openstacktest

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"
)

const defaultNetwork = "private"

// null is an attribute that is present and has no value.
func null[T any](T) any { return json.RawMessage("null") }

type network struct {
	resource
	subnets []*subnet
}

type subnet struct {
	resource
	networkID string
	prefix    netip.Prefix
	last      netip.Addr          // the latest address given out
	taken     map[netip.Addr]bool // all that a port ever had
}

// AddNetwork makes a network, unless the region has one of that name, and adds
// a subnet for each prefix. It returns the network's ID. Use it to choose the
// addresses that ports get: an IPv6 prefix on "private" makes new servers dual-stack.
func (r *Region) AddNetwork(name string, prefixes ...netip.Prefix) (id string) {
	defer r.lock()()
	nw := r.neutron.networkNamed(name)
	for _, p := range prefixes {
		if !p.IsValid() {
			panic(fmt.Sprintf("openstacktest: network %q: invalid prefix", name))
		}
		r.neutron.addSubnet(nw, p.Masked())
	}
	return nw.id
}

func (n *neutron) networkNamed(name string) *network {
	if i := slices.IndexFunc(n.networks.items, func(nw *network) bool { return nw.name == name }); i >= 0 {
		return n.networks.items[i]
	}
	nw := &network{resource: resource{n.region.cloud.newID(), name, n.region.ProjectID()}}
	n.networks.add(nw)
	return nw
}

func (n *neutron) addSubnet(nw *network, prefix netip.Prefix) *subnet {
	name := nw.name + "-subnet"
	if len(nw.subnets) > 0 {
		name = fmt.Sprintf("%s-%d", name, len(nw.subnets)+1)
	}
	s := &subnet{
		resource:  resource{n.region.cloud.newID(), name, nw.projectID},
		networkID: nw.id, prefix: prefix, last: prefix.Addr().Next(), taken: map[netip.Addr]bool{},
	}
	nw.subnets = append(nw.subnets, s)
	n.subnets.add(s)
	return s
}

// ensureSubnet gives a network without subnets a range that no other has:
// 10.R.0.0/16 for the first network of region R, and a /24 of 100.64.0.0/10 for the rest.
func (n *neutron) ensureSubnet(nw *network) {
	switch region, nth := n.region.index, len(n.subnets.items); {
	case len(nw.subnets) > 0:
	case nth == 0:
		n.addSubnet(nw, netip.PrefixFrom(netip.AddrFrom4([4]byte{10, byte((region + 1) & 0xff)}), 16))
	default:
		n.addSubnet(nw, netip.PrefixFrom(netip.AddrFrom4([4]byte{100, byte((64 + region) & 0xff), byte(nth & 0xff)}), 24))
	}
}

// subnetOf returns the subnet that holds an address, and makes one if none does.
func (n *neutron) subnetOf(nw *network, a netip.Addr) *subnet {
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
	return n.addSubnet(nw, netip.PrefixFrom(a, bits).Masked())
}

func (s *subnet) allocate() netip.Addr {
	for s.last = s.last.Next(); s.taken[s.last]; {
		s.last = s.last.Next()
	}
	if !s.prefix.Contains(s.last.Next()) {
		panic(fmt.Sprintf("openstacktest: subnet %s has no address left; use AddNetwork for a larger one", s.prefix))
	}
	return s.last
}

func newNetworks(pageSize int) *collection[*network] {
	return newCollection("network", "Network", pageSize, map[string]func(*network) any{
		"status":                constant[*network]("ACTIVE"),
		"admin_state_up":        constant[*network](true),
		"shared":                constant[*network](false),
		"router:external":       constant[*network](false),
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
}

func newSubnets(pageSize int) *collection[*subnet] {
	return newCollection("subnet", "Subnet", pageSize, map[string]func(*subnet) any{
		"network_id":        func(s *subnet) any { return s.networkID },
		"cidr":              func(s *subnet) any { return s.prefix.String() },
		"ip_version":        func(s *subnet) any { return ipVersion(s.prefix.Addr()) },
		"gateway_ip":        func(s *subnet) any { return s.prefix.Addr().Next().String() },
		"enable_dhcp":       constant[*subnet](true),
		"dns_nameservers":   constant[*subnet]([]string{}),
		"host_routes":       constant[*subnet]([]object{}),
		"ipv6_address_mode": null[*subnet],
		"ipv6_ra_mode":      null[*subnet],
		"subnetpool_id":     null[*subnet],
	})
}
