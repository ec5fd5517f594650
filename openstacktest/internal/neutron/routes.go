package neutron

import (
	"net/http"
	"net/netip"
	"slices"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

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

func (r extraRoute) isWellFormed() bool {
	_, badPrefix := netip.ParsePrefix(r.Destination)
	_, badHop := netip.ParseAddr(r.NextHop)
	return badPrefix == nil && badHop == nil
}

// SetRoutes replaces the routes of a router. It panics if Neutron would refuse them.
func (n *Service) SetRoutes(id string, routes []Route) Router {
	rt := n.routers.mustFind(id)
	mustAccept(n.setRoutes(rt, api.Map(routes, Route.asText)))
	return rt.export()
}

func (n *Service) checkRoutes(rt *router, routes []extraRoute) api.Reply {
	if len(routes) > rt.maxRoutes {
		return refuse(http.StatusBadRequest, "RoutesExhausted",
			"Unable to complete operation for %s. The number of routes exceeds the maximum %d.", rt.id, rt.maxRoutes)
	}
	subnets := n.subnetsOf(rt)
	for i, route := range routes {
		if !route.isWellFormed() || slices.Contains(routes[:i], route) {
			return badBody("Invalid input for routes. Reason: %v is malformed or a duplicate.", route)
		}
		hop := route.export().NextHop
		switch on := slices.IndexFunc(subnets, func(s *subnet) bool { return s.prefix.Contains(hop) }); {
		case on < 0:
			return refuse(http.StatusBadRequest, "InvalidRoutes", "Invalid format for routes: %v, the nexthop is not connected with router", routes)
		case rt.hasAddress(FixedIP{subnets[on].id, hop}):
			return refuse(http.StatusBadRequest, "InvalidRoutes", "Invalid format for routes: %v, the nexthop is used by router", routes)
		}
	}
	return api.Reply{}
}

func (n *Service) setRoutes(rt *router, routes []extraRoute) api.Reply {
	refusal := n.checkRoutes(rt, routes)
	if !refusal.IsError() {
		rt.routes = slices.Clone(routes)
		rt.bumpRevision()
	}
	return refusal
}

// routesHandler makes the handler of add_extraroutes or remove_extraroutes.
func (n *Service) routesHandler(change func(have, given []extraRoute) []extraRoute) api.Handler {
	update := n.routers.changeHandler(func(c *api.Call, rt *router) api.Reply {
		var routes []extraRoute
		given, refusal := n.routers.readBody(c, n.routesField(&routes))
		if given["routes"] {
			refusal = n.setRoutes(rt, change(slices.Clone(rt.routes), routes))
		}
		if refusal.IsError() {
			return refusal
		}
		return n.routers.show(c, http.StatusOK, rt)
	})
	return func(c *api.Call) api.Reply {
		if !n.hasExtension(atomicRoutesExtension) {
			return NoSuchPath()
		}
		return update(c)
	}
}

// routesField returns the target of the field "routes", if Neutron has its extension.
func (n *Service) routesField(routes *[]extraRoute) api.Object {
	if !n.hasExtension(routesExtension) {
		return api.Object{}
	}
	return api.Object{"routes": routes}
}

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
