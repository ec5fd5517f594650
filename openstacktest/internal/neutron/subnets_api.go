package neutron

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/netip"
	"slices"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

const maxNameservers = 5

func newSubnets(pageSize int) *collection[*subnet] {
	subnets := newCollection("subnet", "Subnet", pageSize, map[string]func(*subnet) any{
		"network_id":        func(s *subnet) any { return s.network.id },
		"cidr":              func(s *subnet) any { return s.prefix.String() },
		"ip_version":        func(s *subnet) any { return api.IPVersion(s.prefix.Addr()) },
		"gateway_ip":        func(s *subnet) any { return nullIf(netip.Addr{}, s.gateway) },
		"allocation_pools":  func(s *subnet) any { return append([]allocationPool{}, s.pools...) },
		"enable_dhcp":       func(s *subnet) any { return !s.noDHCP },
		"dns_nameservers":   func(s *subnet) any { return append([]netip.Addr{}, s.nameservers...) },
		"host_routes":       func(s *subnet) any { return append([]extraRoute{}, s.hostRoutes...) },
		"ipv6_address_mode": null[*subnet],
		"ipv6_ra_mode":      null[*subnet],
		"subnetpool_id":     null[*subnet],
	})
	subnets.visible = (*subnet).visibleTo
	return subnets
}

// changeableFields returns the targets of the fields that both a create and an update take.
func (s *subnet) changeableFields(hasDHCP *bool) api.Object {
	return api.Object{
		"name": &s.name, "description": &s.description, "gateway_ip": &nullableAddress{&s.gateway}, "allocation_pools": &s.pools,
		"enable_dhcp": hasDHCP, "dns_nameservers": &s.nameservers, "host_routes": &s.hostRoutes, "service_types": nil,
	}
}

// nullableAddress decodes null as the zero value, where encoding/json would leave an address as it is.
type nullableAddress struct{ *netip.Addr }

func (a *nullableAddress) UnmarshalJSON(data []byte) error {
	*a.Addr = netip.Addr{}
	return json.Unmarshal(data, a.Addr)
}

func (n *Service) createSubnet(c *api.Call) api.Reply {
	var (
		s               = &subnet{resource: n.newResource("", "", c.ProjectID, 0)}
		networkID, cidr string
		ipVersion       int
		hasDHCP         = true
	)
	fields := s.changeableFields(&hasDHCP)
	maps.Copy(fields, api.Object{
		"network_id": &networkID, "ip_version": &ipVersion, "cidr": &cidr,
		"ipv6_address_mode": nil, "ipv6_ra_mode": nil, "subnetpool_id": nil, "prefixlen": nil, "use_default_subnetpool": nil,
	})
	given, refusal := n.subnets.readBody(c, fields, "network_id", "ip_version")
	if refusal.IsError() {
		return refusal
	}
	if s.network, refusal = n.networks.findByField(c, "network_id", networkID); refusal.IsError() {
		return refusal
	}
	prefix, err := netip.ParsePrefix(cidr)
	if err != nil && cidr != "" {
		return invalidInput("%s is not in a CIDR format", cidr)
	}
	s.prefix, s.noDHCP = prefix.Masked(), !hasDHCP
	if refusal := s.checkPrefix(ipVersion); refusal.IsError() {
		return refusal
	}
	if !given["gateway_ip"] {
		s.gateway = defaultGateway(s.prefix)
	}
	if len(s.pools) == 0 {
		s.pools = defaultPools(s.prefix, s.gateway)
	}
	if refusal := s.checkSettings(); refusal.IsError() {
		return refusal
	}
	n.storeSubnet(s)
	s.network.bumpRevision()
	return n.subnets.show(c, http.StatusCreated, s)
}

// checkPrefix refuses a new subnet that its network cannot have.
func (s *subnet) checkPrefix(ipVersion int) api.Reply {
	overlaps := func(other *subnet) bool { return other.prefix.Overlaps(s.prefix) }
	switch {
	case ipVersion != 4 && ipVersion != 6:
		return badBody("Invalid input for ip_version. Reason: %d is not in valid_values.", ipVersion)
	case s.network.projectID != s.projectID:
		return notOnThisNetwork(s.projectID, "subnet")
	case !s.prefix.IsValid():
		return badRequest("subnets", "a subnetpool must be specified in the absence of a cidr")
	case api.IPVersion(s.prefix.Addr()) != ipVersion:
		return invalidInput("cidr '%s' does not match the ip_version '%d'", s.prefix, ipVersion)
	case s.prefix.Bits() == 0:
		return invalidInput("0 is not allowed as CIDR prefix length")
	case slices.ContainsFunc(s.network.subnets, overlaps):
		return invalidInput("Requested subnet with cidr: %s for network: %s overlaps with another subnet", s.prefix, s.network.id)
	}
	return api.Reply{}
}

// checkSettings refuses the changeable fields of a subnet if they do not fit its prefix, or each other.
func (s *subnet) checkSettings() api.Reply {
	isMalformed := func(r extraRoute) bool { return !r.isWellFormed() }
	switch {
	case slices.ContainsFunc(s.hostRoutes, isMalformed):
		return badBody("Invalid input for host_routes. Reason: %v is malformed.", s.hostRoutes)
	case slices.Contains(s.nameservers, netip.Addr{}):
		return badBody("Invalid input for dns_nameservers. Reason: '' is not a valid nameserver.")
	case len(s.nameservers) > maxNameservers:
		return refuse(http.StatusBadRequest, "DNSNameServersExhausted",
			"Unable to complete operation for %s. The number of DNS nameservers exceeds the limit %d.", s.id, maxNameservers)
	case !s.noDHCP && s.prefix.Addr().BitLen()-s.prefix.Bits() < 2:
		return invalidInput("Subnet has a prefix length that is incompatible with DHCP service enabled")
	case s.gateway.IsValid() && s.gateway.Is4() != s.prefix.Addr().Is4():
		return invalidInput("gateway_ip '%s' does not match the ip_version", s.gateway)
	}
	return s.sortAndCheckPools()
}

func (s *subnet) sortAndCheckPools() api.Reply {
	slices.SortFunc(s.pools, func(a, b allocationPool) int { return a.Start.Compare(b.Start) })
	hosts := hostRange(s.prefix)
	for i, pool := range s.pools {
		switch {
		case pool.End.Less(pool.Start):
			return refuse(http.StatusBadRequest, "InvalidAllocationPool", "The allocation pool %s-%s is not valid.", pool.Start, pool.End)
		case !hosts.contains(pool.Start) || !hosts.contains(pool.End):
			return refuse(http.StatusBadRequest, "OutOfBoundsAllocationPool",
				"The allocation pool %s-%s spans beyond the subnet cidr %s.", pool.Start, pool.End, s.prefix)
		case i > 0 && s.pools[i-1].contains(pool.Start):
			return refuse(http.StatusConflict, "OverlappingAllocationPools", "Found overlapping allocation pools for subnet %s.", s.prefix)
		case pool.contains(s.gateway):
			return refuse(http.StatusConflict, "GatewayConflictWithAllocationPools",
				"Gateway ip %s conflicts with allocation pool %s-%s.", s.gateway, pool.Start, pool.End)
		}
	}
	return api.Reply{}
}

func (n *Service) updateSubnet(c *api.Call, s *subnet) api.Reply {
	edited, hasDHCP := *s, !s.noDHCP
	// Decoding writes into the lists, and a refused update must leave the subnet as it is.
	edited.pools = slices.Clone(s.pools)
	edited.nameservers = slices.Clone(s.nameservers)
	edited.hostRoutes = slices.Clone(s.hostRoutes)
	if _, refusal := n.subnets.readBody(c, edited.changeableFields(&hasDHCP)); refusal.IsError() {
		return refusal
	}
	edited.noDHCP = !hasDHCP
	routerHasGateway := slices.ContainsFunc(n.routers.items, func(rt *router) bool { return rt.hasAddress(FixedIP{s.id, s.gateway}) })
	if edited.gateway != s.gateway && routerHasGateway {
		return refuse(http.StatusConflict, "GatewayIpInUse", "Current gateway ip %s already in use by a port. Unable to update.", s.gateway)
	}
	if refusal := edited.checkSettings(); refusal.IsError() {
		return refusal
	}
	*s = edited
	s.bumpRevision()
	return n.subnets.show(c, http.StatusOK, s)
}

func (n *Service) deleteSubnet(_ *api.Call, s *subnet) api.Reply {
	if s.isInUse() {
		return refuse(http.StatusConflict, "SubnetInUse",
			"Unable to complete operation on subnet %s: One or more ports have an IP allocation from this subnet.", s.id)
	}
	s.network.subnets = slices.DeleteFunc(s.network.subnets, func(other *subnet) bool { return other == s })
	s.network.bumpRevision()
	n.subnets.remove(s.id)
	return noContent()
}
