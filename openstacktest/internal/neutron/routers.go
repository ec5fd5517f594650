package neutron

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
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

// Route has the fields of openstacktest.Route, which documents them.
type Route struct {
	Destination netip.Prefix
	NextHop     netip.Addr
}

// extraRoute is a Route as a client spelled it.
type extraRoute struct {
	Destination string `json:"destination"`
	NextHop     string `json:"nexthop"`
}

func (r Route) asText() extraRoute { return extraRoute{r.Destination.String(), r.NextHop.String()} }

func (r extraRoute) export() Route {
	return Route{netip.MustParsePrefix(r.Destination), netip.MustParseAddr(r.NextHop)}
}

type router struct {
	resource
	standardAttributes
	networks  []string
	gateway   *network // nil for none
	prefixes  []netip.Prefix
	routes    []extraRoute
	maxRoutes int
}

// AddRouter adds a router, with a port on each subnet of its networks.
func (n *Service) AddRouter(spec Router) Router {
	rt := &router{
		resource: resource{n.opts.IDs.OrNew(spec.ID), spec.Name, n.opts.ProjectID}, standardAttributes: newStandardAttributes(1),
		networks: slices.Clone(spec.Networks), maxRoutes: cmp.Or(spec.MaxRoutes, 30),
	}
	if rt.networks == nil {
		rt.networks = []string{DefaultNetwork}
	}
	if spec.Gateway != "" {
		rt.gateway = n.mustFindNetwork(spec.Gateway)
	}
	n.routers.add(rt)
	for _, name := range rt.networks {
		nw := n.ensureNetwork(name)
		n.ensureSubnet(nw)
		for _, s := range nw.subnets {
			gateway := Port{Network: name, FixedIPs: []netip.Addr{gatewayOf(s.prefix)}, NoPortSecurity: true}
			n.putPort(gateway, Device{rt.projectID, rt.id, "network:router_interface"})
			rt.prefixes = append(rt.prefixes, s.prefix)
		}
	}
	mustAccept(rt.setRoutes(api.Map(spec.Routes, Route.asText)))
	return rt.export()
}

// Routers returns the routers of all projects.
func (n *Service) Routers() []Router {
	return api.Map(n.routers.items, (*router).export)
}

// Router returns a router. It panics if there is none of that ID.
func (n *Service) Router(id string) Router { return n.routers.mustFind(id).export() }

// SetRoutes replaces the routes of a router. It panics if Neutron would refuse them.
func (n *Service) SetRoutes(id string, routes []Route) Router {
	rt := n.routers.mustFind(id)
	mustAccept(rt.setRoutes(api.Map(routes, Route.asText)))
	return rt.export()
}

func mustAccept(refusal api.Reply) {
	if refusal.IsError() {
		panic(fmt.Sprintf("openstacktest: Neutron would refuse this: %v", refusal.Body))
	}
}

func (rt *router) export() Router {
	out := Router{ID: rt.id, Name: rt.name, Networks: slices.Clone(rt.networks),
		Routes: api.Map(rt.routes, extraRoute.export), MaxRoutes: rt.maxRoutes}
	if rt.gateway != nil {
		out.Gateway = rt.gateway.name
	}
	return out
}

func (rt *router) setRoutes(routes []extraRoute) api.Reply {
	if len(routes) > rt.maxRoutes {
		return refuse(http.StatusBadRequest, "RoutesExhausted",
			"Unable to complete operation for %s. The number of routes exceeds the maximum %d.", rt.id, rt.maxRoutes)
	}
	for i, route := range routes {
		_, badPrefix := netip.ParsePrefix(route.Destination)
		hop, badHop := netip.ParseAddr(route.NextHop)
		on := slices.IndexFunc(rt.prefixes, func(p netip.Prefix) bool { return p.Contains(hop) })
		switch {
		case badPrefix != nil || badHop != nil || slices.Contains(routes[:i], route):
			return badBody("Invalid input for routes. Reason: %v is malformed or a duplicate.", route)
		case on < 0:
			return refuse(http.StatusBadRequest, "InvalidRoutes",
				"Invalid format for routes: %v, the nexthop is not connected with router", routes)
		case hop == gatewayOf(rt.prefixes[on]):
			return refuse(http.StatusBadRequest, "InvalidRoutes", "Invalid format for routes: %v, the nexthop is used by router", routes)
		}
	}
	rt.routes = append([]extraRoute(nil), routes...)
	rt.bumpRevision()
	return api.Reply{}
}

func (n *Service) newRouters(pageSize int) *collection[*router] {
	routers := newCollection("router", "Router", pageSize, withStandardAttributes(map[string]func(*router) any{
		"status":         constant[*router]("ACTIVE"),
		"admin_state_up": constant[*router](true),
		"external_gateway_info": func(rt *router) any {
			if rt.gateway == nil {
				return null(rt)
			}
			return api.Object{"network_id": rt.gateway.id, "enable_snat": true}
		},
		"routes": func(rt *router) any {
			if !n.hasExtension(routesExtension) {
				return nil
			}
			return append([]extraRoute{}, rt.routes...)
		},
	}))
	routers.missing = "Router %s could not be found"
	return routers
}

// changeRoutes makes the handler of a call that belongs to an extension.
func (n *Service) changeRoutes(extension string, change func(have, given []extraRoute) []extraRoute) api.Handler {
	update := n.routers.changeHandler(func(c *api.Call, rt *router) api.Reply {
		var routes []extraRoute
		fields := api.Object{"name": nil, "description": nil, "admin_state_up": nil, "external_gateway_info": nil}
		if n.hasExtension(routesExtension) {
			fields["routes"] = &routes
		}
		given, refusal := n.routers.readBody(c, fields)
		if given["routes"] {
			refusal = rt.setRoutes(change(slices.Clone(rt.routes), routes))
		}
		if refusal.IsError() {
			return refusal
		}
		return n.routers.show(c, http.StatusOK, rt)
	})
	return func(c *api.Call) api.Reply {
		if extension == atomicRoutesExtension && !n.hasExtension(extension) {
			return NoSuchPath()
		}
		return update(c)
	}
}

func replaceRoutes(_, given []extraRoute) []extraRoute { return given }

func addRoutes(have, given []extraRoute) []extraRoute {
	for _, route := range given {
		if !slices.Contains(have, route) {
			have = append(have, route)
		}
	}
	return have
}

func removeRoutes(have, given []extraRoute) []extraRoute {
	return slices.DeleteFunc(have, func(route extraRoute) bool { return slices.Contains(given, route) })
}
