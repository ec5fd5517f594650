package neutron

import (
	"net/http"
	"net/netip"
	"slices"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

func (n *Service) createFloatingIP(c *api.Call) api.Reply {
	var networkID, subnetID, description string
	var address netip.Addr
	var to association
	_, refusal := n.floatingIPs.readBody(c, api.Object{
		"floating_network_id": &networkID, "subnet_id": &subnetID, "floating_ip_address": &address,
		"port_id": &to.portID, "fixed_ip_address": &to.fixed, "description": &description,
	}, "floating_network_id")
	if refusal.IsError() {
		return refusal
	}
	if address.IsValid() && !n.opts.ChosenFloatingIPs {
		return refuse(http.StatusForbidden, "PolicyNotAuthorized",
			"(rule:create_floatingip and rule:create_floatingip:floating_ip_address) is disallowed by policy")
	}
	if refusal = n.floatingIPs.checkQuota(c, n.quota.FloatingIPs, 1); refusal.IsError() {
		return refusal
	}
	nw, refusal := n.networks.findByField(c, "floating_network_id", networkID)
	if refusal.IsError() {
		return refusal
	}
	s, address, refusal := n.publicAddress(nw, subnetID, address)
	if refusal.IsError() {
		return refusal
	}
	f := n.storeFloatingIP("", c.ProjectID, s, address)
	if refusal = n.associate(c, f, to); refusal.IsError() {
		n.removeFloatingIP(f)
		return refusal
	}
	f.description, f.revision = description, 0
	return n.floatingIPs.show(c, http.StatusCreated, f)
}

// publicAddress finds a free address. A hidden subnet can be asked for too.
func (n *Service) publicAddress(nw *network, subnetID string, chosen netip.Addr) (s *subnet, a netip.Addr, refusal api.Reply) {
	named, refusal := n.namedSubnet(nw, subnetID)
	switch {
	case !nw.external:
		return nil, a, badRequest("floatingip", "Network %s is not a valid external network", nw.id)
	case !nw.hasIPVersion(4):
		return nil, a, badRequest("floatingip", "Network %s does not contain any IPv4 subnet", nw.id)
	case refusal.IsError():
		return nil, a, refusal
	case chosen.Is6():
		return nil, a, badRequest("floatingip", "IP address %s is not a valid IPv4 address", chosen)
	case chosen.IsValid():
		s, refusal = checkChosenAddress(nw, named, chosen)
		return s, chosen, refusal
	}
	candidates := nw.subnets
	if named != nil {
		candidates = []*subnet{named}
	}
	if s, a = allocateFrom(candidates, 4); s == nil {
		refusal = noAddressLeft(nw)
	}
	return s, a, refusal
}

// association is where a request wants a floating IP to lead.
type association struct {
	portID *string
	fixed  netip.Addr
}

// associate takes f from the port that it is on without complaint, as Neutron does.
func (n *Service) associate(c *api.Call, f *floatingIP, to association) api.Reply {
	if to.portID == nil {
		if to.fixed.IsValid() {
			return badRequest("floatingip", "fixed_ip_address cannot be specified without a port_id")
		}
		f.detach()
		return api.Reply{}
	}
	p, refusal := n.ports.findByField(c, "port_id", *to.portID)
	if refusal.IsError() {
		return refusal
	}
	fixed := p.firstIPv4()
	switch all := p.ipv4(); {
	case to.fixed.IsValid():
		if fixed = to.fixed; !slices.Contains(all, fixed) {
			return badRequest("floatingip", "Port %s does not have fixed ip %s", p.id, fixed)
		}
	case len(all) == 0:
		return badRequest("floatingip", "Cannot add floating IP to port %s that has no fixed IPv4 addresses", p.id)
	case len(all) > 1:
		return badRequest("floatingip", "Port %s has multiple fixed IPv4 addresses.  Must provide a specific IPv4 address when assigning a floating IP", p.id)
	}
	if !n.isRouted(p.network, p.subnetIDOf(fixed), f.subnet.network) {
		return refuse(http.StatusNotFound, "ExternalGatewayForFloatingIPNotFound",
			"External network %s is not reachable from subnet %s.  Therefore, cannot associate Port %s with a Floating IP.",
			f.subnet.network.id, p.subnetIDOf(fixed), p.id)
	}
	for _, other := range p.floatingIPs {
		if other != f && other.fixed == fixed && other.subnet.network == f.subnet.network {
			return refuse(http.StatusConflict, "FloatingIPPortAlreadyAssociated",
				"Cannot associate floating IP %s (%s) with port %s using fixed IP %s, as that fixed IP already has a floating IP on external network %s.",
				f.address, f.id, p.id, fixed, f.subnet.network.id)
		}
	}
	f.attach(p, fixed)
	return api.Reply{}
}

func (n *Service) updateFloatingIP(c *api.Call, f *floatingIP) api.Reply {
	var to association
	description, revision := f.description, f.revision
	given, refusal := n.floatingIPs.readBody(c, api.Object{"port_id": &to.portID, "fixed_ip_address": &to.fixed, "description": &description})
	// An empty update detaches too.
	if !refusal.IsError() && (given["port_id"] || given["fixed_ip_address"] || len(given) == 0) {
		refusal = n.associate(c, f, to)
	}
	if refusal.IsError() {
		return refusal
	}
	if description != f.description && revision == f.revision {
		f.bumpRevision()
	}
	f.description = description
	return n.floatingIPs.show(c, http.StatusOK, f)
}

func (n *Service) deleteFloatingIP(_ *api.Call, f *floatingIP) api.Reply {
	n.removeFloatingIP(f)
	return noContent()
}

func (n *Service) newFloatingIPs(pageSize int) *collection[*floatingIP] {
	// It stands for the router of a network that needs none.
	hiddenRouterID := n.opts.IDs.New()
	attached := func(attribute func(*floatingIP) any) func(*floatingIP) any {
		return func(f *floatingIP) any {
			if f.port == nil {
				return null(f)
			}
			return attribute(f)
		}
	}
	s := newCollection("floatingip", "FloatingIP", pageSize, map[string]func(*floatingIP) any{
		"floating_ip_address": func(f *floatingIP) any { return f.address.String() },
		"floating_network_id": func(f *floatingIP) any { return f.subnet.network.id },
		"port_id":             attached(func(f *floatingIP) any { return f.port.id }),
		"fixed_ip_address":    attached(func(f *floatingIP) any { return f.fixed.String() }),
		"router_id": attached(func(f *floatingIP) any {
			if rt := n.routerOf(f); rt != nil {
				return rt.id
			}
			return hiddenRouterID
		}),
		"port_details": attached(func(f *floatingIP) any {
			p := f.port
			return api.Object{
				"name": p.name, "network_id": p.network.id, "mac_address": p.mac, "admin_state_up": !p.adminDown,
				"status": p.status, "device_id": p.deviceID, "device_owner": p.deviceOwner,
			}
		}),
		"status": func(f *floatingIP) any {
			if f.port != nil {
				return "ACTIVE"
			}
			return "DOWN"
		},
	})
	delete(s.attributes, "name")
	s.missing = "Floating IP %s could not be found"
	return s
}
