package openstacktest

import (
	"net/netip"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

// Router is a Neutron router. It is a copy. Only a network that a client has
// created needs one for its floating IPs: see Network.NoRouter.
type Router struct {
	ID, Name string
	// Networks are names; nil means "private". The router has a port at the
	// gateway address of each subnet that they have when it is added.
	Networks []string
	// Gateway is the name of the external network that it has its gateway on, or empty.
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

// AddRouter adds a router, and returns it with its empty fields filled in. It
// panics if Neutron would refuse the routes.
func (r *Region) AddRouter(spec Router) Router {
	defer r.lock()()
	return exportRouter(r.neutron.AddRouter(spec.internal()))
}

// Routers returns the routers as they are now, in order of ID.
func (r *Region) Routers() []Router {
	defer r.lock()()
	return api.Map(r.neutron.Routers(), exportRouter)
}

// UpdateRouter changes the Routes of a router, raises its revision, and returns
// the result. It panics if there is no such router, or if Neutron would refuse the routes.
func (r *Region) UpdateRouter(id string, edit func(*Router)) Router {
	router := exportRouter(locked(r, r.neutron.Router, id))
	edit(&router) // without the lock, so that it may call the Region
	defer r.lock()()
	return exportRouter(r.neutron.SetRoutes(id, router.internal().Routes))
}
