package neutron

import (
	"cmp"
	"slices"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

// Router has the fields of openstacktest.Router, which documents them.
type Router struct {
	ID, Name  string
	Networks  []string
	Gateway   string
	Routes    []Route
	MaxRoutes int
}

const (
	routerInterfaceOwner = "network:router_interface"
	defaultMaxRoutes     = 30
)

type router struct {
	resource
	adminDown  bool
	interfaces []*port
	gateway    *network // nil for none
	// gatewayIPs are the router's addresses on gateway. A router that a test adds takes none.
	gatewayIPs []FixedIP
	routes     []extraRoute
	maxRoutes  int
}

// AddRouter adds a router, with a port on each subnet of its networks.
func (n *Service) AddRouter(spec Router) Router {
	rt := &router{resource: n.newResource(spec.ID, spec.Name, n.opts.ProjectID, 1), maxRoutes: cmp.Or(spec.MaxRoutes, defaultMaxRoutes)}
	if spec.Networks == nil {
		spec.Networks = []string{DefaultNetwork}
	}
	if spec.Gateway != "" {
		rt.gateway = n.mustFindNetwork(spec.Gateway)
	}
	n.routers.add(rt)
	for _, name := range spec.Networks {
		nw := n.ensureNetwork(name)
		n.ensureSubnet(nw)
		for _, s := range nw.subnets {
			n.addInterfaceAtGateway(rt, s)
		}
	}
	mustAccept(n.setRoutes(rt, api.Map(spec.Routes, Route.asText)))
	return rt.export()
}

// Routers returns the routers of all projects.
func (n *Service) Routers() []Router {
	return api.Map(n.routers.items, (*router).export)
}

// Router returns a router. It panics if there is none of that ID.
func (n *Service) Router(id string) Router { return n.routers.mustFind(id).export() }

func (rt *router) export() Router {
	out := Router{ID: rt.id, Name: rt.name, Networks: []string{},
		Routes: api.Map(rt.routes, extraRoute.export), MaxRoutes: rt.maxRoutes}
	for _, p := range rt.interfaces {
		if !slices.Contains(out.Networks, p.network.name) {
			out.Networks = append(out.Networks, p.network.name)
		}
	}
	if rt.gateway != nil {
		out.Gateway = rt.gateway.name
	}
	return out
}

func (n *Service) addInterfaceAtGateway(rt *router, s *subnet) *port {
	p := n.newPort(s.network, Device{ProjectID: rt.projectID})
	p.noPortSecurity = true
	p.addAddress(s, s.gateway)
	n.ports.add(p)
	rt.addInterface(p)
	return p
}

func (rt *router) addInterface(p *port) {
	p.deviceID, p.deviceOwner = rt.id, routerInterfaceOwner
	p.status = "ACTIVE"
	rt.interfaces = append(rt.interfaces, p)
}

// interfaceOn returns the router's port on a subnet, or nil.
func (rt *router) interfaceOn(subnetID string) *port {
	for _, p := range rt.interfaces {
		if slices.ContainsFunc(p.fixedIPs, func(ip FixedIP) bool { return ip.SubnetID == subnetID }) {
			return p
		}
	}
	return nil
}

func (rt *router) hasAddress(ip FixedIP) bool {
	return slices.ContainsFunc(rt.interfaces, func(p *port) bool { return slices.Contains(p.fixedIPs, ip) })
}

func (n *Service) subnetsOfPort(p *port) []*subnet {
	return api.Map(p.fixedIPs, func(ip FixedIP) *subnet { return n.subnets.byID(ip.SubnetID) })
}

// subnetsOf returns the subnets on which a router has an interface.
func (n *Service) subnetsOf(rt *router) []*subnet {
	return slices.Concat(api.Map(rt.interfaces, n.subnetsOfPort)...)
}

// routerBetween returns a router with an interface on a subnet and its gateway on an external network, or nil.
func (n *Service) routerBetween(subnetID string, external *network) *router {
	for _, rt := range n.routers.items {
		if rt.gateway == external && rt.interfaceOn(subnetID) != nil {
			return rt
		}
	}
	return nil
}

// isRouted reports whether a floating IP of an external network can lead to a subnet of nw.
// A network that a test has added needs no router for that.
func (n *Service) isRouted(nw *network, subnetID string, external *network) bool {
	if nw.noRouter || nw.external || external.noRouter {
		return false
	}
	return !nw.isFromAPI || n.routerBetween(subnetID, external) != nil
}
