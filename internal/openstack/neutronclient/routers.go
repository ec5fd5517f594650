package neutronclient

import (
	"context"
	"maps"
	"net/url"
	"slices"

	"github.com/regionstack/regionstack/internal/openstack/neutron"
	"github.com/regionstack/regionstack/internal/openstack/rest"
)

type routeList struct {
	Routes []neutron.Route `json:"routes"`
}

// Router returns one router.
func (c Client) Router(ctx context.Context, id string) (neutron.Router, error) {
	return rest.Get[neutron.Router](ctx, c.ServiceClient, "router", "routers", id)
}

// RouterSubnets returns the subnets on which a router has a port, as far as the project may see them.
func (c Client) RouterSubnets(ctx context.Context, id string) ([]neutron.Subnet, error) {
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
	return inBatches(ids, func(ids []string) ([]neutron.Subnet, error) {
		return where(ctx, c, "subnets", url.Values{"id": ids}, func(s neutron.Subnet) bool { return slices.Contains(ids, s.ID) })
	})
}

// GatewayNetworks returns the IDs of the external networks to which a router leads from a subnet, as far as the project may see.
func (c Client) GatewayNetworks(ctx context.Context, subnetID string) (networkIDs []string, err error) {
	routers, err := rest.List[neutron.Router](ctx, c.ServiceClient, "routers", url.Values{"fields": {"id", "external_gateway_info"}}, "routers")
	if err != nil {
		return nil, err
	}
	gatewayOf := map[string]string{}
	for _, r := range routers {
		if r.Gateway.NetworkID != "" {
			gatewayOf[r.ID] = r.Gateway.NetworkID
		}
	}
	ports, err := c.PortsOf(ctx, slices.Sorted(maps.Keys(gatewayOf)))
	for _, p := range ports {
		if slices.ContainsFunc(p.FixedIPs, func(ip neutron.FixedIP) bool { return ip.SubnetID == subnetID }) {
			networkIDs = append(networkIDs, gatewayOf[p.DeviceID])
		}
	}
	return networkIDs, err
}

// AddRoute adds a route unless it is there. It needs the extension extraroute-atomic.
func (c Client) AddRoute(ctx context.Context, routerID string, route neutron.Route) error {
	return rest.Put(ctx, c.ServiceClient, "router", routeList{[]neutron.Route{route}}, "routers", routerID, "add_extraroutes")
}

// RemoveRoute removes a route if it is there. It needs the extension extraroute-atomic.
func (c Client) RemoveRoute(ctx context.Context, routerID string, route neutron.Route) error {
	return rest.Put(ctx, c.ServiceClient, "router", routeList{[]neutron.Route{route}}, "routers", routerID, "remove_extraroutes")
}
