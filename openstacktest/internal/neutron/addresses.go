package neutron

import (
	"net/http"
	"net/netip"
	"slices"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

// allocationPool is a range of a subnet from which Neutron picks addresses.
type allocationPool struct {
	Start netip.Addr `json:"start"`
	End   netip.Addr `json:"end"`
}

func (p allocationPool) contains(a netip.Addr) bool { return !a.Less(p.Start) && !p.End.Less(a) }

// defaultGateway is the network's own address in IPv6, and the next one in IPv4.
func defaultGateway(p netip.Prefix) netip.Addr {
	if p.Addr().Is6() {
		return p.Addr()
	}
	return p.Addr().Next()
}

// hostRange leaves out the network's own address, and the broadcast address of IPv4.
func hostRange(p netip.Prefix) allocationPool {
	octets := p.Addr().AsSlice()
	for bit := p.Bits(); bit < p.Addr().BitLen(); bit++ {
		octets[bit/8] |= 0x80 >> (bit % 8)
	}
	last, _ := netip.AddrFromSlice(octets)
	if last.Is4() {
		last = last.Prev()
	}
	return allocationPool{Start: p.Addr().Next(), End: last}
}

// defaultPools covers all host addresses but the gateway.
func defaultPools(p netip.Prefix, gateway netip.Addr) []allocationPool {
	hosts := hostRange(p)
	pools := []allocationPool{hosts}
	if hosts.contains(gateway) {
		pools = []allocationPool{{hosts.Start, gateway.Prev()}, {gateway.Next(), hosts.End}}
	}
	return slices.DeleteFunc(pools, func(pool allocationPool) bool { return pool.End.Less(pool.Start) })
}

// allocate returns a free address, or the zero value. It goes round the pools,
// so that a test can tell a new address from one that was kept.
func (s *subnet) allocate() netip.Addr {
	if len(s.pools) == 0 {
		return netip.Addr{}
	}
	for range len(s.taken) + 1 {
		s.last = s.nextInPools(s.last)
		if s.taken[s.last] == 0 {
			return s.last
		}
	}
	return netip.Addr{}
}

// nextInPools needs the pools in ascending order. After the last address comes the first.
func (s *subnet) nextInPools(a netip.Addr) netip.Addr {
	for _, pool := range s.pools {
		switch {
		case a.Less(pool.Start):
			return pool.Start
		case a.Less(pool.End):
			return a.Next()
		}
	}
	return s.pools[0].Start
}

// allocateFrom returns a free address of the first subnet of an IP version that has one, or nil.
func allocateFrom(subnets []*subnet, ipVersion int) (*subnet, netip.Addr) {
	for _, s := range subnets {
		if api.IPVersion(s.prefix.Addr()) == ipVersion {
			if a := s.allocate(); a.IsValid() {
				return s, a
			}
		}
	}
	return nil, netip.Addr{}
}

func (nw *network) hasIPVersion(version int) bool {
	return slices.ContainsFunc(nw.subnets, func(s *subnet) bool { return api.IPVersion(s.prefix.Addr()) == version })
}

func noAddressLeft(nw *network) api.Reply {
	return refuse(http.StatusConflict, "IpAddressGenerationFailure", "No more IP addresses available on network %s.", nw.id)
}

// checkChosenAddress returns the subnet of an address that a client has chosen, if the address is free.
// named is the subnet that the client has named, or nil.
func checkChosenAddress(nw *network, named *subnet, a netip.Addr) (*subnet, api.Reply) {
	s := named
	if s == nil {
		i := slices.IndexFunc(nw.subnets, func(s *subnet) bool { return s.isHostAddress(a) })
		if i < 0 {
			return nil, refuse(http.StatusBadRequest, "InvalidIpForNetwork",
				"IP address %s is not a valid IP for any of the subnets on the specified network.", a)
		}
		s = nw.subnets[i]
	}
	switch {
	case !s.isHostAddress(a):
		return nil, refuse(http.StatusBadRequest, "InvalidIpForSubnet", "IP address %s is not a valid IP for the specified subnet.", a)
	case s.taken[a] > 0:
		return nil, addressTaken(s, a)
	}
	return s, api.Reply{}
}

func addressTaken(s *subnet, a netip.Addr) api.Reply {
	return refuse(http.StatusConflict, "IpAddressAlreadyAllocated", "IP address %s already allocated in subnet %s", a, s.id)
}

// namedSubnet returns the subnet that a request for an address names, or nil for an empty ID. It finds a hidden one too.
func (n *Service) namedSubnet(nw *network, id string) (*subnet, api.Reply) {
	s := n.subnets.byID(id)
	switch {
	case id == "":
	case s == nil:
		return nil, n.subnets.notFound(id)
	case s.network != nw:
		return nil, invalidInput("Failed to create port on network %s, because fixed_ips included invalid subnet %s", nw.id, id)
	}
	return s, api.Reply{}
}

// assignAddresses gives a new port the addresses that a client asks for. Nil asks for one of each IP version
// that the network has. After a refusal, the caller must release those that the port got.
func (n *Service) assignAddresses(p *port, wanted []FixedIP) api.Reply {
	for _, version := range []int{4, 6} {
		if wanted == nil && p.network.hasIPVersion(version) {
			s, a := allocateFrom(p.network.subnets, version)
			if s == nil {
				return noAddressLeft(p.network)
			}
			p.addAddress(s, a)
		}
	}
	for _, ip := range wanted {
		s, refusal := n.namedSubnet(p.network, ip.SubnetID)
		switch {
		case refusal.IsError():
		case ip.Address.IsValid():
			s, refusal = checkChosenAddress(p.network, s, ip.Address)
		case s == nil:
			refusal = invalidInput("IP allocation requires subnet_id or ip_address")
		default:
			if ip.Address = s.allocate(); !ip.Address.IsValid() {
				refusal = noAddressLeft(p.network)
			}
		}
		if refusal.IsError() {
			return refusal
		}
		p.addAddress(s, ip.Address)
	}
	return api.Reply{}
}

// isHostAddress leaves out the first and the last address of the subnet.
func (s *subnet) isHostAddress(a netip.Addr) bool {
	return s.prefix.Contains(a.Prev()) && s.prefix.Contains(a.Next())
}

func (s *subnet) release(a netip.Addr) {
	s.taken[a]--
	if s.taken[a] == 0 {
		delete(s.taken, a)
	}
}
