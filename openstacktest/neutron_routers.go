package openstacktest

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
)

// Router is a Neutron router. It is a copy. It holds routes, and has no bearing
// on floating IPs: see Network.NoRouter.
type Router struct {
	ID, Name string
	// Networks are names; nil means "private". The router has a port at the
	// gateway address of each subnet that they have when it is added.
	Networks []string
	// Gateway is the name of the external network that it shows as its gateway, or empty.
	Gateway string
	Routes  []Route
	// MaxRoutes is Neutron's max_routes. Zero means 30.
	MaxRoutes int
}

// Route is an extra route of a Router.
type Route struct {
	Destination netip.Prefix
	// NextHop is on one of the router's subnets.
	NextHop netip.Addr
}

// extraRoute is a Route as a client spelled it.
type extraRoute struct {
	Destination string `json:"destination"`
	NextHop     string `json:"nexthop"`
}

func (r Route) spelled() extraRoute { return extraRoute{r.Destination.String(), r.NextHop.String()} }

func (r extraRoute) export() Route {
	return Route{netip.MustParsePrefix(r.Destination), netip.MustParseAddr(r.NextHop)}
}

type router struct {
	resource
	standard
	networks  []string
	gateway   *network // nil for none
	prefixes  []netip.Prefix
	routes    []extraRoute
	maxRoutes int
}

// AddRouter adds a router, and returns it with its empty fields filled in. It
// panics if Neutron would refuse the routes.
func (r *Region) AddRouter(spec Router) Router {
	defer r.lock()()
	n := r.neutron
	rt := &router{
		resource: resource{n.idOr(spec.ID), spec.Name, r.ProjectID()}, standard: newStandard(1),
		networks: slices.Clone(spec.Networks), maxRoutes: cmp.Or(spec.MaxRoutes, 30),
	}
	if rt.networks == nil {
		rt.networks = []string{defaultNetwork}
	}
	if spec.Gateway != "" {
		rt.gateway = n.mustFindNetwork(spec.Gateway)
	}
	n.routers.add(rt)
	for _, name := range rt.networks {
		nw := n.networkNamed(name)
		n.ensureSubnet(nw)
		for _, s := range nw.subnets {
			gateway := Port{Network: name, FixedIPs: []netip.Addr{gatewayOf(s.prefix)}, NoPortSecurity: true}
			n.plug(gateway, rt.projectID, rt.id, "network:router_interface")
			rt.prefixes = append(rt.prefixes, s.prefix)
		}
	}
	mustAccept(rt.setRoutes(exportAll(spec.Routes, Route.spelled)))
	return rt.export()
}

// Routers returns the routers as they are now, in order of ID.
func (r *Region) Routers() []Router {
	defer r.lock()()
	return exportAll(r.neutron.routers.items, (*router).export)
}

// UpdateRouter changes the Routes of a router, raises its revision, and returns
// the result. It panics if there is no such router, or if Neutron would refuse the routes.
func (r *Region) UpdateRouter(id string, edit func(*Router)) Router {
	spec := func() Router {
		defer r.lock()()
		return r.neutron.routers.mustFind(id).export()
	}()
	edit(&spec) // without the lock, so that it may call the Region
	defer r.lock()()
	rt := r.neutron.routers.mustFind(id)
	mustAccept(rt.setRoutes(exportAll(spec.Routes, Route.spelled)))
	return rt.export()
}

func mustAccept(refusal reply) {
	if refusal.status != 0 {
		panic(fmt.Sprintf("openstacktest: Neutron would refuse this: %v", refusal.body))
	}
}

func (rt *router) export() Router {
	out := Router{ID: rt.id, Name: rt.name, Networks: slices.Clone(rt.networks),
		Routes: exportAll(rt.routes, extraRoute.export), MaxRoutes: rt.maxRoutes}
	if rt.gateway != nil {
		out.Gateway = rt.gateway.name
	}
	return out
}

func (rt *router) setRoutes(routes []extraRoute) reply {
	if len(routes) > rt.maxRoutes {
		return neutronRefusal(http.StatusBadRequest, "RoutesExhausted",
			"Unable to complete operation for %s. The number of routes exceeds the maximum %d.", rt.id, rt.maxRoutes)
	}
	for i, route := range routes {
		_, badPrefix := netip.ParsePrefix(route.Destination)
		hop, badHop := netip.ParseAddr(route.NextHop)
		on := slices.IndexFunc(rt.prefixes, func(p netip.Prefix) bool { return p.Contains(hop) })
		switch {
		case badPrefix != nil || badHop != nil || slices.Contains(routes[:i], route):
			return badNeutronBody("Invalid input for routes. Reason: %v is malformed or a duplicate.", route)
		case on < 0:
			return neutronRefusal(http.StatusBadRequest, "InvalidRoutes",
				"Invalid format for routes: %v, the nexthop is not connected with router", routes)
		case hop == gatewayOf(rt.prefixes[on]):
			return neutronRefusal(http.StatusBadRequest, "InvalidRoutes", "Invalid format for routes: %v, the nexthop is used by router", routes)
		}
	}
	rt.routes = append([]extraRoute(nil), routes...)
	rt.touch()
	return reply{}
}

func (n *neutron) newRouters(pageSize int) *collection[*router] {
	routers := newCollection("router", "Router", pageSize, withStandard(map[string]func(*router) any{
		"status":         constant[*router]("ACTIVE"),
		"admin_state_up": constant[*router](true),
		"external_gateway_info": func(rt *router) any {
			if rt.gateway == nil {
				return null(rt)
			}
			return object{"network_id": rt.gateway.id, "enable_snat": true}
		},
		"routes": func(rt *router) any {
			if !n.has(extRoutes) {
				return nil
			}
			return append([]extraRoute{}, rt.routes...)
		},
	}))
	routers.missing = "Router %s could not be found"
	return routers
}

// changeRoutes makes the handler of a call that belongs to an extension.
func (n *neutron) changeRoutes(extension string, change func(have, given []extraRoute) []extraRoute) handler {
	update := n.routers.write(func(c *call, rt *router) reply {
		var routes []extraRoute
		fields := object{"name": nil, "description": nil, "admin_state_up": nil, "external_gateway_info": nil}
		if n.has(extRoutes) {
			fields["routes"] = &routes
		}
		given, refusal := n.routers.read(c, fields)
		if given["routes"] {
			refusal = rt.setRoutes(change(slices.Clone(rt.routes), routes))
		}
		if refusal.status != 0 {
			return refusal
		}
		return n.routers.show(c, http.StatusOK, rt)
	})
	return func(c *call) reply {
		if extension == extAtomicRoutes && !n.has(extension) {
			return networkError(http.StatusNotFound, "HTTPNotFound", "The resource could not be found.")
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
