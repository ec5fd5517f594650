package neutron

import (
	"context"
	"net/url"
	"slices"

	"github.com/regionstack/regionstack/internal/rest"
)

// Router is a Neutron router.
type Router struct {
	Routes []Route `json:"routes"`
	// Revision is nil in a cloud that keeps none.
	Revision *int `json:"revision_number"`
}

// Route is an extra route. It is text, so that those of others are written back as they were read.
type Route struct {
	Destination string `json:"destination"`
	NextHop     string `json:"nexthop"`
}

type routeList struct {
	Routes []Route `json:"routes"`
}

// Router returns one router.
func (c Client) Router(ctx context.Context, id string) (Router, error) {
	return rest.Get[Router](ctx, c.ServiceClient, "router", "routers", id)
}

// RouterSubnets returns the subnets on which a router has a port, as far as the project may see them.
func (c Client) RouterSubnets(ctx context.Context, id string) ([]Subnet, error) {
	ports, err := c.PortsOf(ctx, []string{id})
	var ids []string
	for _, p := range ports {
		for _, ip := range p.FixedIPs {
			ids = append(ids, ip.SubnetID)
		}
	}
	if len(ids) == 0 {
		return nil, err
	}
	return inBatches(ids, func(ids []string) ([]Subnet, error) {
		return where(ctx, c, "subnets", url.Values{"id": ids}, func(s Subnet) bool { return slices.Contains(ids, s.ID) })
	})
}

// AddRoute adds a route unless it is there. It needs the extension extraroute-atomic.
func (c Client) AddRoute(ctx context.Context, routerID string, route Route) error {
	return rest.Put(ctx, c.ServiceClient, "router", routeList{[]Route{route}}, "routers", routerID, "add_extraroutes")
}

// RemoveRoute removes a route if it is there. It needs the extension extraroute-atomic.
func (c Client) RemoveRoute(ctx context.Context, routerID string, route Route) error {
	return rest.Put(ctx, c.ServiceClient, "router", routeList{[]Route{route}}, "routers", routerID, "remove_extraroutes")
}
