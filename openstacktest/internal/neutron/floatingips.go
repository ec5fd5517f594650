package neutron

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

// FloatingIP has the fields of openstacktest.FloatingIP, which documents them.
type FloatingIP struct {
	ID          string
	ProjectID   string
	Network     string
	PortID      string
	Description string
	Address     netip.Addr
	Created     time.Time
}

type floatingIP struct {
	resource
	standardAttributes
	subnet  *subnet
	address netip.Addr
	port    *port      // nil if unattached
	fixed   netip.Addr // the address of port that it leads to
}

// AddFloatingIP adds a floating IP, and returns it with its empty fields filled in.
func (n *Service) AddFloatingIP(f FloatingIP) FloatingIP {
	return n.addFloatingIP(f).export()
}

// FloatingIPs returns the floating IPs of all projects.
func (n *Service) FloatingIPs() []FloatingIP {
	return api.Map(n.floatingIPs.items, (*floatingIP).export)
}

// DeleteFloatingIP releases a floating IP.
func (n *Service) DeleteFloatingIP(id string) {
	n.removeFloatingIP(n.floatingIPs.mustFind(id))
}

func (f *floatingIP) export() FloatingIP {
	out := FloatingIP{ID: f.id, ProjectID: f.projectID, Network: f.subnet.network.name,
		Description: f.description, Address: f.address, Created: f.created}
	if f.port != nil {
		out.PortID = f.port.id
	}
	return out
}

func (n *Service) addFloatingIP(spec FloatingIP) *floatingIP {
	nw := n.mustFindNetwork(cmp.Or(spec.Network, publicNetwork))
	if !nw.external {
		panic(fmt.Sprintf("openstacktest: network %q is not external, so it has no floating IPs", nw.name))
	}
	var p *port
	if spec.PortID != "" {
		p = n.ports.mustFind(spec.PortID)
	}
	var s *subnet
	if spec.Address.IsValid() {
		s = n.ensureSubnetHolding(nw, spec.Address)
	} else if s, spec.Address = allocateIPv4(nw.subnets); s == nil {
		panic(fmt.Sprintf("openstacktest: network %q has no IPv4 address left; use AddNetwork for a larger subnet", nw.name))
	}
	if s.taken[spec.Address] > 0 {
		panic(fmt.Sprintf("openstacktest: network %q: the address %s is taken", nw.name, spec.Address))
	}
	f := n.storeFloatingIP(spec.ID, cmp.Or(spec.ProjectID, n.opts.ProjectID), s, spec.Address)
	if p != nil {
		f.attach(p, p.firstIPv4())
	}
	f.description, f.revision = spec.Description, 0
	if !spec.Created.IsZero() {
		f.created, f.updated = spec.Created, spec.Created
	}
	return f
}

func (n *Service) storeFloatingIP(id, projectID string, s *subnet, a netip.Addr) *floatingIP {
	f := &floatingIP{resource: resource{id: n.opts.IDs.OrNew(id), projectID: projectID}, standardAttributes: newStandardAttributes(0), subnet: s, address: a}
	n.floatingIPs.add(f)
	s.taken[a]++
	return f
}

func (n *Service) removeFloatingIP(f *floatingIP) {
	f.detach()
	f.subnet.release(f.address)
	n.floatingIPs.remove(f.id)
}

func (f *floatingIP) detach() { f.attach(nil, netip.Addr{}) }

// attach moves f to an address of a port, or detaches it if p is nil.
func (f *floatingIP) attach(p *port, fixed netip.Addr) {
	if f.port == p && f.fixed == fixed {
		return
	}
	if f.port != nil {
		f.port.floatingIPs = slices.DeleteFunc(f.port.floatingIPs, func(other *floatingIP) bool { return other == f })
	}
	f.port, f.fixed = p, fixed
	if p != nil {
		p.floatingIPs = append(p.floatingIPs, f)
	}
	f.bumpRevision()
}

// setFloatingIP makes Port.FloatingIP true. The one it replaces stays, unattached.
func (n *Service) setFloatingIP(p *port, a netip.Addr) {
	if len(p.floatingIPs) > 0 && p.floatingIPs[0].address != a {
		p.floatingIPs[0].detach()
	}
	for _, f := range slices.Clone(p.floatingIPs) {
		if !slices.Contains(p.ipv4(), f.fixed) {
			f.attach(p, p.firstIPv4())
		}
	}
	if !a.IsValid() || slices.ContainsFunc(p.floatingIPs, func(f *floatingIP) bool { return f.address == a }) {
		return
	}
	if i := slices.IndexFunc(n.floatingIPs.items, func(f *floatingIP) bool { return f.address == a }); i >= 0 {
		n.floatingIPs.items[i].attach(p, p.firstIPv4())
		return
	}
	spec := FloatingIP{ProjectID: p.projectID, PortID: p.id, Address: a}
	if i := slices.IndexFunc(n.subnets.items, func(s *subnet) bool { return s.network.external && s.prefix.Contains(a) }); i >= 0 {
		spec.Network = n.subnets.items[i].network.name
	}
	n.addFloatingIP(spec)
}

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
	if refusal = n.floatingIPs.checkQuota(c, n.quota.FloatingIPs); refusal.IsError() {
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

func badFloatingIP(format string, args ...any) api.Reply {
	return refuse(http.StatusBadRequest, "BadRequest", "Bad floatingip request: "+format+".", args...)
}

// publicAddress finds a free address. A hidden subnet can be asked for too.
func (n *Service) publicAddress(nw *network, subnetID string, chosen netip.Addr) (s *subnet, a netip.Addr, refusal api.Reply) {
	candidates := nw.subnets
	switch asked := n.subnets.byID(subnetID); {
	case !nw.external:
		return nil, a, badFloatingIP("Network %s is not a valid external network", nw.id)
	case !slices.ContainsFunc(nw.subnets, func(s *subnet) bool { return s.prefix.Addr().Is4() }):
		return nil, a, badFloatingIP("Network %s does not contain any IPv4 subnet", nw.id)
	case subnetID == "":
	case asked == nil:
		return nil, a, n.subnets.notFound(subnetID)
	case asked.network != nw:
		return nil, a, refuse(http.StatusBadRequest, "InvalidInput",
			"Invalid input for operation: Failed to create port on network %s, because fixed_ips included invalid subnet %s.", nw.id, subnetID)
	default:
		candidates = []*subnet{asked}
	}
	if !chosen.IsValid() {
		s, a = allocateIPv4(candidates)
		if s == nil {
			refusal = refuse(http.StatusConflict, "IpAddressGenerationFailure", "No more IP addresses available on network %s.", nw.id)
		}
		return s, a, refusal
	}
	switch i := slices.IndexFunc(candidates, func(s *subnet) bool { return s.isHostAddress(chosen) }); {
	case !chosen.Is4():
		return nil, a, badFloatingIP("IP address %s is not a valid IPv4 address", chosen)
	case i < 0 && subnetID != "":
		return nil, a, refuse(http.StatusBadRequest, "InvalidIpForSubnet",
			"IP address %s is not a valid IP for the specified subnet.", chosen)
	case i < 0:
		return nil, a, refuse(http.StatusBadRequest, "InvalidIpForNetwork",
			"IP address %s is not a valid IP for any of the subnets on the specified network.", chosen)
	case candidates[i].taken[chosen] > 0:
		return nil, a, refuse(http.StatusConflict, "IpAddressAlreadyAllocated",
			"IP address %s already allocated in subnet %s", chosen, candidates[i].id)
	default:
		return candidates[i], chosen, api.Reply{}
	}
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
			return badFloatingIP("fixed_ip_address cannot be specified without a port_id")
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
			return badFloatingIP("Port %s does not have fixed ip %s", p.id, fixed)
		}
	case len(all) == 0:
		return badFloatingIP("Cannot add floating IP to port %s that has no fixed IPv4 addresses", p.id)
	case len(all) > 1:
		return badFloatingIP("Port %s has multiple fixed IPv4 addresses.  Must provide a specific IPv4 address when assigning a floating IP", p.id)
	}
	if nw := n.networks.byID(p.networkID); nw.noRouter || nw.external || f.subnet.network.noRouter {
		return refuse(http.StatusNotFound, "ExternalGatewayForFloatingIPNotFound",
			"External network %s is not reachable from subnet %s.  Therefore, cannot associate Port %s with a Floating IP.",
			f.subnet.networkID, n.ensureSubnetHolding(nw, fixed).id, p.id)
	}
	for _, other := range p.floatingIPs {
		if other != f && other.fixed == fixed && other.subnet.network == f.subnet.network {
			return refuse(http.StatusConflict, "FloatingIPPortAlreadyAssociated",
				"Cannot associate floating IP %s (%s) with port %s using fixed IP %s, as that fixed IP already has a floating IP on external network %s.",
				f.address, f.id, p.id, fixed, f.subnet.networkID)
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
	return api.Reply{Status: http.StatusNoContent}
}

func newFloatingIPs(pageSize int, routerID string) *collection[*floatingIP] {
	attached := func(attribute func(*floatingIP) any) func(*floatingIP) any {
		return func(f *floatingIP) any {
			if f.port == nil {
				return null(f)
			}
			return attribute(f)
		}
	}
	s := newCollection("floatingip", "FloatingIP", pageSize, withStandardAttributes(map[string]func(*floatingIP) any{
		"floating_ip_address": func(f *floatingIP) any { return f.address.String() },
		"floating_network_id": func(f *floatingIP) any { return f.subnet.networkID },
		"port_id":             attached(func(f *floatingIP) any { return f.port.id }),
		"fixed_ip_address":    attached(func(f *floatingIP) any { return f.fixed.String() }),
		"router_id":           attached(constant[*floatingIP](routerID)),
		"port_details": attached(func(f *floatingIP) any {
			p := f.port
			return api.Object{
				"name": p.name, "network_id": p.networkID, "mac_address": p.mac, "admin_state_up": !p.adminDown,
				"status": p.status, "device_id": p.deviceID, "device_owner": p.deviceOwner,
			}
		}),
		"status": func(f *floatingIP) any {
			if f.port != nil && f.port.status == "ACTIVE" {
				return "ACTIVE"
			}
			return "DOWN"
		},
	}))
	delete(s.attributes, "name")
	s.missing = "Floating IP %s could not be found"
	return s
}
