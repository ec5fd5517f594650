package neutron

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
)

// Subnet has the fields of openstacktest.Subnet, which documents them.
type Subnet struct {
	ID, Name string
	Prefix   netip.Prefix
	Tags     []string
	Hidden   bool
}

type subnet struct {
	resource
	network *network
	prefix  netip.Prefix
	hidden  bool

	gateway     netip.Addr // the zero value for none
	pools       []allocationPool
	noDHCP      bool
	nameservers []netip.Addr
	hostRoutes  []extraRoute

	last  netip.Addr         // the latest address given out
	taken map[netip.Addr]int // how many ports, floating IPs and router gateways have each
}

// AddSubnet adds a subnet to the network of that name, which is made if need be.
func (n *Service) AddSubnet(network string, spec Subnet) Subnet {
	return n.addSubnet(n.ensureNetwork(network), spec).export()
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
		resource: n.newResource(spec.ID, cmp.Or(spec.Name, name), nw.projectID, 1),
		network:  nw, prefix: prefix, hidden: spec.Hidden, gateway: defaultGateway(prefix), last: prefix.Addr().Next(),
	}
	s.tags, s.pools = slices.Clone(spec.Tags), defaultPools(prefix, s.gateway)
	n.storeSubnet(s)
	if !nw.external {
		n.ranges++
	}
	return s
}

func (n *Service) storeSubnet(s *subnet) {
	s.taken = map[netip.Addr]int{}
	n.subnets.add(s)
	s.network.subnets = append(s.network.subnets, s)
}

func (s *subnet) isInUse() bool { return len(s.taken) > 0 }

func (s *subnet) export() Subnet {
	return Subnet{ID: s.id, Name: s.name, Prefix: s.prefix, Tags: slices.Clone(s.tags), Hidden: s.hidden}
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
