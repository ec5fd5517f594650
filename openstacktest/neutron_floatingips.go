package openstacktest

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"time"
)

// FloatingIP is a Neutron floating IP. It is a copy.
type FloatingIP struct {
	ID string
	// ProjectID is the owner. Empty means the project "demo".
	ProjectID string
	// Network is the name of an external network. Empty means "public".
	Network string
	// PortID is the port that it is attached to, if any.
	PortID      string
	Description string
	// Address is the public address; the zero value means a fresh one. An
	// address in none of the network's subnets gets a new, hidden subnet.
	Address netip.Addr
	// Created is the time of creation. The zero value means now.
	Created time.Time
}

type floatingIP struct {
	resource
	standard
	subnet  *subnet
	address netip.Addr
	port    *port  // nil if unattached
	fixed   string // the address of port that it leads to
}

// AddFloatingIP adds a floating IP, and returns it with its empty fields filled
// in. It panics if the address is taken, or the network or port is unknown.
func (r *Region) AddFloatingIP(f FloatingIP) FloatingIP {
	defer r.lock()()
	return r.neutron.addFloatingIP(f).export()
}

// FloatingIPs returns the floating IPs of all projects, in order of ID.
func (r *Region) FloatingIPs() []FloatingIP {
	defer r.lock()()
	return exportAll(r.neutron.floatingIPs.items, (*floatingIP).export)
}

// DeleteFloatingIP releases a floating IP. It panics if there is none of that ID.
func (r *Region) DeleteFloatingIP(id string) {
	defer r.lock()()
	r.neutron.removeFloatingIP(r.neutron.floatingIPs.mustFind(id))
}

func (f *floatingIP) export() FloatingIP {
	out := FloatingIP{ID: f.id, ProjectID: f.projectID, Network: f.subnet.network.name,
		Description: f.description, Address: f.address, Created: f.created}
	if f.port != nil {
		out.PortID = f.port.id
	}
	return out
}

func (n *neutron) addFloatingIP(spec FloatingIP) *floatingIP {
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
		s = n.subnetOf(nw, spec.Address)
	} else if s, spec.Address = allocateIPv4(nw.subnets); s == nil {
		panic(fmt.Sprintf("openstacktest: network %q has no IPv4 address left; use AddNetwork for a larger subnet", nw.name))
	}
	if s.taken[spec.Address] > 0 {
		panic(fmt.Sprintf("openstacktest: network %q: the address %s is taken", nw.name, spec.Address))
	}
	f := n.storeFloatingIP(spec.ID, cmp.Or(spec.ProjectID, n.region.ProjectID()), s, spec.Address)
	if p != nil {
		f.attach(p, p.firstIPv4())
	}
	f.description, f.revision = spec.Description, 0
	if !spec.Created.IsZero() {
		f.created, f.updated = spec.Created, spec.Created
	}
	return f
}

func (n *neutron) storeFloatingIP(id, projectID string, s *subnet, a netip.Addr) *floatingIP {
	f := &floatingIP{resource: resource{id: n.idOr(id), projectID: projectID}, standard: newStandard(0), subnet: s, address: a}
	n.floatingIPs.add(f)
	s.taken[a]++
	return f
}

func (n *neutron) removeFloatingIP(f *floatingIP) {
	f.attach(nil, "")
	f.subnet.release(f.address)
	n.floatingIPs.remove(f.id)
}

// attach moves f to an address of a port, or detaches it if p is nil.
func (f *floatingIP) attach(p *port, fixed string) {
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
	f.touch()
}

// setFloatingIP makes Port.FloatingIP true. The one it replaces stays, unattached.
func (n *neutron) setFloatingIP(p *port, a netip.Addr) {
	if len(p.floatingIPs) > 0 && p.floatingIPs[0].address != a {
		p.floatingIPs[0].attach(nil, "")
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

func (n *neutron) createFloatingIP(c *call) reply {
	var networkID, subnetID, description string
	var address netip.Addr
	var to association
	_, refusal := n.floatingIPs.read(c, object{
		"floating_network_id": &networkID, "subnet_id": &subnetID, "floating_ip_address": &address,
		"port_id": &to.portID, "fixed_ip_address": &to.fixed, "description": &description,
	}, "floating_network_id")
	if refusal.status != 0 {
		return refusal
	}
	if address.IsValid() && !n.region.opts.ChosenFloatingIPs {
		return neutronRefusal(http.StatusForbidden, "PolicyNotAuthorized",
			"(rule:create_floatingip and rule:create_floatingip:floating_ip_address) is disallowed by policy")
	}
	if refusal = n.floatingIPs.checkQuota(c, n.region, func(q Quota) int { return q.FloatingIPs }); refusal.status != 0 {
		return refusal
	}
	nw, refusal := n.networks.referred(c, "floating_network_id", networkID)
	if refusal.status != 0 {
		return refusal
	}
	s, address, refusal := n.publicAddress(nw, subnetID, address)
	if refusal.status != 0 {
		return refusal
	}
	f := n.storeFloatingIP("", c.token.projectID(), s, address)
	if refusal = n.associate(c, f, to); refusal.status != 0 {
		n.removeFloatingIP(f)
		return refusal
	}
	f.description, f.revision = description, 0
	return n.floatingIPs.show(c, http.StatusCreated, f)
}

func badFloatingIP(format string, args ...any) reply {
	return neutronRefusal(http.StatusBadRequest, "BadRequest", "Bad floatingip request: "+format+".", args...)
}

// publicAddress finds a free address. A hidden subnet can be asked for too.
func (n *neutron) publicAddress(nw *network, subnetID string, chosen netip.Addr) (s *subnet, a netip.Addr, refusal reply) {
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
		return nil, a, neutronRefusal(http.StatusBadRequest, "InvalidInput",
			"Invalid input for operation: Failed to create port on network %s, because fixed_ips included invalid subnet %s.", nw.id, subnetID)
	default:
		candidates = []*subnet{asked}
	}
	if !chosen.IsValid() {
		s, a = allocateIPv4(candidates)
		if s == nil {
			refusal = neutronRefusal(http.StatusConflict, "IpAddressGenerationFailure", "No more IP addresses available on network %s.", nw.id)
		}
		return s, a, refusal
	}
	switch i := slices.IndexFunc(candidates, func(s *subnet) bool { return s.usable(chosen) }); {
	case !chosen.Is4():
		return nil, a, badFloatingIP("IP address %s is not a valid IPv4 address", chosen)
	case i < 0 && subnetID != "":
		return nil, a, neutronRefusal(http.StatusBadRequest, "InvalidIpForSubnet",
			"IP address %s is not a valid IP for the specified subnet.", chosen)
	case i < 0:
		return nil, a, neutronRefusal(http.StatusBadRequest, "InvalidIpForNetwork",
			"IP address %s is not a valid IP for any of the subnets on the specified network.", chosen)
	case candidates[i].taken[chosen] > 0:
		return nil, a, neutronRefusal(http.StatusConflict, "IpAddressAlreadyAllocated",
			"IP address %s already allocated in subnet %s", chosen, candidates[i].id)
	default:
		return candidates[i], chosen, reply{}
	}
}

// association is where a request wants a floating IP to lead.
type association struct {
	portID *string
	fixed  netip.Addr
}

// associate takes f from the port that it is on without complaint, as Neutron does.
func (n *neutron) associate(c *call, f *floatingIP, to association) reply {
	if to.portID == nil {
		if to.fixed.IsValid() {
			return badFloatingIP("fixed_ip_address cannot be specified without a port_id")
		}
		f.attach(nil, "")
		return reply{}
	}
	p, refusal := n.ports.referred(c, "port_id", *to.portID)
	if refusal.status != 0 {
		return refusal
	}
	fixed := p.firstIPv4()
	switch all := p.ipv4(); {
	case to.fixed.IsValid():
		if fixed = to.fixed.String(); !slices.Contains(all, fixed) {
			return badFloatingIP("Port %s does not have fixed ip %s", p.id, fixed)
		}
	case len(all) == 0:
		return badFloatingIP("Cannot add floating IP to port %s that has no fixed IPv4 addresses", p.id)
	case len(all) > 1:
		return badFloatingIP("Port %s has multiple fixed IPv4 addresses.  Must provide a specific IPv4 address when assigning a floating IP", p.id)
	}
	if nw := n.networks.byID(p.networkID); nw.noRouter || nw.external || f.subnet.network.noRouter {
		return neutronRefusal(http.StatusNotFound, "ExternalGatewayForFloatingIPNotFound",
			"External network %s is not reachable from subnet %s.  Therefore, cannot associate Port %s with a Floating IP.",
			f.subnet.networkID, n.subnetOf(nw, netip.MustParseAddr(fixed)).id, p.id)
	}
	for _, other := range p.floatingIPs {
		if other != f && other.fixed == fixed && other.subnet.network == f.subnet.network {
			return neutronRefusal(http.StatusConflict, "FloatingIPPortAlreadyAssociated",
				"Cannot associate floating IP %s (%s) with port %s using fixed IP %s, as that fixed IP already has a floating IP on external network %s.",
				f.address, f.id, p.id, fixed, f.subnet.networkID)
		}
	}
	f.attach(p, fixed)
	return reply{}
}

func (n *neutron) updateFloatingIP(c *call, f *floatingIP) reply {
	var to association
	description, revision := f.description, f.revision
	given, refusal := n.floatingIPs.read(c, object{"port_id": &to.portID, "fixed_ip_address": &to.fixed, "description": &description})
	// An empty update detaches too.
	if refusal.status == 0 && (given["port_id"] || given["fixed_ip_address"] || len(given) == 0) {
		refusal = n.associate(c, f, to)
	}
	if refusal.status != 0 {
		return refusal
	}
	if description != f.description && revision == f.revision {
		f.touch()
	}
	f.description = description
	return n.floatingIPs.show(c, http.StatusOK, f)
}

func (n *neutron) deleteFloatingIP(_ *call, f *floatingIP) reply {
	n.removeFloatingIP(f)
	return reply{status: http.StatusNoContent}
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
	s := newCollection("floatingip", "FloatingIP", pageSize, withStandard(map[string]func(*floatingIP) any{
		"floating_ip_address": func(f *floatingIP) any { return f.address.String() },
		"floating_network_id": func(f *floatingIP) any { return f.subnet.networkID },
		"port_id":             attached(func(f *floatingIP) any { return f.port.id }),
		"fixed_ip_address":    attached(func(f *floatingIP) any { return f.fixed }),
		"router_id":           attached(constant[*floatingIP](routerID)),
		"port_details": attached(func(f *floatingIP) any {
			p := f.port
			return object{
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
