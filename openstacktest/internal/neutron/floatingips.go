package neutron

import (
	"cmp"
	"fmt"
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
	Tags        []string
}

type floatingIP struct {
	resource
	subnet  *subnet
	address netip.Addr
	port    *port      // nil if unattached
	fixed   netip.Addr // the address of port that it leads to
}

// AddFloatingIP adds a floating IP, and returns it with its empty fields filled in.
func (n *Service) AddFloatingIP(f FloatingIP) FloatingIP {
	added := n.addFloatingIP(f)
	added.tags = slices.Clone(f.Tags)
	return added.export()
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
		Description: f.description, Address: f.address, Created: f.created, Tags: slices.Clone(f.tags)}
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
	} else if s, spec.Address = allocateFrom(nw.subnets, 4); s == nil {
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
	f := &floatingIP{resource: n.newResource(id, "", projectID, 0), subnet: s, address: a}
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

// routerOf returns the router through which an attached floating IP leads, or nil.
func (n *Service) routerOf(f *floatingIP) *router {
	if f.port == nil {
		return nil
	}
	return n.routerBetween(f.port.subnetIDOf(f.fixed), f.subnet.network)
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
