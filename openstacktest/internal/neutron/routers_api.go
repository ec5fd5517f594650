package neutron

import (
	"maps"
	"net/http"
	"slices"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

func (n *Service) newRouters(pageSize int) *collection[*router] {
	routers := newCollection("router", "Router", pageSize, map[string]func(*router) any{
		"status":         constant[*router]("ACTIVE"),
		"admin_state_up": func(rt *router) any { return !rt.adminDown },
		"external_gateway_info": func(rt *router) any {
			if rt.gateway == nil {
				return null(rt)
			}
			return api.Object{"network_id": rt.gateway.id, "enable_snat": true, "external_fixed_ips": append([]FixedIP{}, rt.gatewayIPs...)}
		},
		"routes": func(rt *router) any {
			if !n.hasExtension(routesExtension) {
				return nil
			}
			return append([]extraRoute{}, rt.routes...)
		},
	})
	routers.missing = "Router %s could not be found"
	return routers
}

// gatewayRequest is external_gateway_info. Without a network, it asks for no gateway.
type gatewayRequest struct {
	NetworkID  string    `json:"network_id"`
	EnableSNAT *bool     `json:"enable_snat"`
	FixedIPs   []FixedIP `json:"external_fixed_ips"`
}

func (n *Service) createRouter(c *api.Call) api.Reply {
	rt := &router{resource: n.newResource("", "", c.ProjectID, 0), maxRoutes: defaultMaxRoutes}
	if refusal := n.writeRouter(c, rt); refusal.IsError() {
		return refusal
	}
	n.routers.add(rt)
	return n.routers.show(c, http.StatusCreated, rt)
}

func (n *Service) updateRouter(c *api.Call, rt *router) api.Reply {
	if refusal := n.writeRouter(c, rt); refusal.IsError() {
		return refusal
	}
	return n.routers.show(c, http.StatusOK, rt)
}

// writeRouter applies all fields of a create or an update, or none.
func (n *Service) writeRouter(c *api.Call, rt *router) api.Reply {
	var (
		name, description = rt.name, rt.description
		isUp              = !rt.adminDown
		gateway           gatewayRequest
		routes            []extraRoute
	)
	fields := api.Object{
		"name": &name, "description": &description, "admin_state_up": &isUp, "external_gateway_info": &gateway,
		"availability_zone_hints": nil, "distributed": nil, "ha": nil,
	}
	if c.Method == http.MethodPut {
		maps.Copy(fields, n.routesField(&routes))
	}
	given, refusal := n.routers.readBody(c, fields)
	if !refusal.IsError() && given["routes"] {
		refusal = n.checkRoutes(rt, routes)
	}
	if !refusal.IsError() && given["external_gateway_info"] {
		refusal = n.setGateway(c, rt, gateway)
	}
	if refusal.IsError() {
		return refusal
	}
	if given["routes"] {
		rt.routes = routes
	}
	rt.name, rt.description = name, description
	rt.adminDown = !isUp
	rt.bumpRevision()
	return api.Reply{}
}

func (n *Service) setGateway(c *api.Call, rt *router, want gatewayRequest) (refusal api.Reply) {
	var nw *network
	switch rule := n.routers.policyRule(c) + ":external_gateway_info:"; {
	case want.EnableSNAT != nil:
		refusal = forbidden(rule + "enable_snat")
	case want.FixedIPs != nil:
		refusal = forbidden(rule + "external_fixed_ips")
	case want.NetworkID != "":
		nw, refusal = n.networks.findByField(c, "external_gateway_info", want.NetworkID)
	}
	switch {
	case refusal.IsError(), nw == rt.gateway:
		return refusal
	case nw != nil && !nw.external:
		return badRequest("router", "Network %s is not an external network", nw.id)
	case n.servesFloatingIPs(rt):
		return gatewayInUse(rt)
	}
	// The gateway's port belongs to no project, so only its addresses are kept.
	gatewayPort := &port{network: nw}
	if nw != nil {
		if refusal := n.assignAddresses(gatewayPort, nil); refusal.IsError() {
			n.releaseAddresses(gatewayPort)
			return refusal
		}
	}
	n.releaseGateway(rt)
	rt.gateway, rt.gatewayIPs = nw, gatewayPort.fixedIPs
	return api.Reply{}
}

func (n *Service) releaseGateway(rt *router) {
	for _, ip := range rt.gatewayIPs {
		n.subnets.byID(ip.SubnetID).release(ip.Address)
	}
}

func (n *Service) servesFloatingIPs(rt *router) bool {
	return slices.ContainsFunc(n.floatingIPs.items, func(f *floatingIP) bool { return n.routerOf(f) == rt })
}

func gatewayInUse(rt *router) api.Reply {
	return refuse(http.StatusConflict, "RouterExternalGatewayInUseByFloatingIp",
		"Gateway cannot be updated for router %s, since a gateway to external network %s is required by one or more floating IPs.",
		rt.id, rt.gateway.id)
}

func (n *Service) deleteRouter(_ *api.Call, rt *router) api.Reply {
	if n.servesFloatingIPs(rt) {
		return gatewayInUse(rt)
	}
	if len(rt.interfaces) > 0 {
		return refuse(http.StatusConflict, "RouterInUse", "Router %s still has ports", rt.id)
	}
	n.releaseGateway(rt)
	n.routers.remove(rt.id)
	return noContent()
}
