package neutron

import (
	"encoding/json"
	"net/http"
	"slices"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

// interfaceRequest is the body of add_router_interface or remove_router_interface, which has no envelope.
type interfaceRequest struct {
	SubnetID string `json:"subnet_id"`
	PortID   string `json:"port_id"`
}

// interfaceHandler makes the handler of a call that adds or removes an interface of a router.
func (n *Service) interfaceHandler(change func(*api.Call, *router, interfaceRequest) api.Reply) api.Handler {
	return n.routers.changeHandler(func(c *api.Call, rt *router) api.Reply {
		var request interfaceRequest
		if json.Unmarshal(c.Body, &request) != nil || request == (interfaceRequest{}) {
			return badRequest("router", "Either subnet_id or port_id must be specified")
		}
		reply := change(c, rt, request)
		if !reply.IsError() {
			rt.bumpRevision()
		}
		return reply
	})
}

func interfaceReply(rt *router, p *port) api.Reply {
	subnetIDs := api.Map(p.fixedIPs, func(ip FixedIP) string { return ip.SubnetID })
	return api.OK(api.Object{
		"id": rt.id, "tenant_id": p.projectID, "port_id": p.id, "network_id": p.network.id, "subnet_id": subnetIDs[0], "subnet_ids": subnetIDs,
	})
}

func (n *Service) addInterface(c *api.Call, rt *router, request interfaceRequest) api.Reply {
	switch {
	case request.PortID == "":
		return n.addInterfaceBySubnet(c, rt, request.SubnetID)
	case request.SubnetID == "":
		return n.addInterfaceByPort(c, rt, request.PortID)
	}
	return badRequest("router", "Cannot specify both subnet-id and port-id")
}

func (n *Service) addInterfaceBySubnet(c *api.Call, rt *router, id string) api.Reply {
	s, refusal := n.subnets.findByField(c, "subnet_id", id)
	switch {
	case refusal.IsError():
		return refusal
	case s.projectID != c.ProjectID:
		return badRequest("router", "Cannot add interface to router because subnet %s is not owned by project making the request", id)
	case !s.gateway.IsValid():
		return badRequest("router", "Subnet for router interface must have a gateway IP")
	}
	if refusal := n.checkNewSubnets(rt, s); refusal.IsError() {
		return refusal
	}
	if s.taken[s.gateway] > 0 {
		return addressTaken(s, s.gateway)
	}
	return interfaceReply(rt, n.addInterfaceAtGateway(rt, s))
}

func (n *Service) addInterfaceByPort(c *api.Call, rt *router, id string) api.Reply {
	p, refusal := n.ports.findByField(c, "port_id", id)
	switch {
	case refusal.IsError():
		return refusal
	case p.deviceID != "":
		return portInUse(p)
	case len(p.fixedIPs) == 0:
		return badRequest("router", "Router port must have at least one fixed IP")
	}
	if refusal := n.checkNewSubnets(rt, n.subnetsOfPort(p)...); refusal.IsError() {
		return refusal
	}
	rt.addInterface(p)
	p.bumpRevision()
	return interfaceReply(rt, p)
}

func portInUse(p *port) api.Reply {
	return refuse(http.StatusConflict, "PortInUse",
		"Unable to complete operation on port %s for network %s. Port already has an attached device %s.", p.id, p.network.id, p.deviceID)
}

// checkNewSubnets refuses subnets that a router is on already, or that overlap one that it is on.
func (n *Service) checkNewSubnets(rt *router, subnets ...*subnet) api.Reply {
	for _, old := range n.subnetsOf(rt) {
		for _, s := range subnets {
			switch {
			case s == old:
				return badRequest("router", "Router already has a port on subnet %s", s.id)
			case s.prefix.Overlaps(old.prefix):
				return badRequest("router", "Cidr %s of subnet %s overlaps with cidr %s of subnet %s", s.prefix, s.id, old.prefix, old.id)
			}
		}
	}
	return api.Reply{}
}

// removeInterface deletes the interface's port, even one that the client made.
func (n *Service) removeInterface(c *api.Call, rt *router, request interfaceRequest) api.Reply {
	p, refusal := n.findInterface(c, rt, request)
	if refusal.IsError() {
		return refusal
	}
	for _, s := range n.subnetsOfPort(p) {
		if refusal := n.checkInterfaceUnused(rt, s); refusal.IsError() {
			return refusal
		}
	}
	reply := interfaceReply(rt, p)
	rt.interfaces = slices.DeleteFunc(rt.interfaces, func(other *port) bool { return other == p })
	n.removePort(p)
	return reply
}

func (n *Service) findInterface(c *api.Call, rt *router, request interfaceRequest) (*port, api.Reply) {
	if request.PortID != "" {
		p := n.ports.byID(request.PortID)
		switch {
		case !slices.Contains(rt.interfaces, p):
			return nil, refuse(http.StatusNotFound, "RouterInterfaceNotFound", "Router %s does not have an interface with id %s", rt.id, request.PortID)
		case request.SubnetID != "" && rt.interfaceOn(request.SubnetID) != p:
			return nil, refuse(http.StatusBadRequest, "SubnetMismatchForPort",
				"Subnet on port %s does not match the requested subnet %s.", p.id, request.SubnetID)
		}
		return p, api.Reply{}
	}
	if _, refusal := n.subnets.findByField(c, "subnet_id", request.SubnetID); refusal.IsError() {
		return nil, refusal
	}
	p := rt.interfaceOn(request.SubnetID)
	if p == nil {
		return nil, refuse(http.StatusNotFound, "RouterInterfaceNotFoundForSubnet", "Router %s has no interface on subnet %s", rt.id, request.SubnetID)
	}
	return p, api.Reply{}
}

func (n *Service) checkInterfaceUnused(rt *router, s *subnet) api.Reply {
	const needed = "Router interface for subnet %s on router %s cannot be deleted, as it is required by one or more %s."
	leadsToSubnet := func(f *floatingIP) bool { return n.routerOf(f) == rt && s.prefix.Contains(f.fixed) }
	hopsThroughSubnet := func(r extraRoute) bool { return s.prefix.Contains(r.export().NextHop) }
	switch {
	case slices.ContainsFunc(n.floatingIPs.items, leadsToSubnet):
		return refuse(http.StatusConflict, "RouterInterfaceInUseByFloatingIP", needed, s.id, rt.id, "floating IPs")
	case slices.ContainsFunc(rt.routes, hopsThroughSubnet):
		return refuse(http.StatusConflict, "RouterInterfaceInUseByRoute", needed, s.id, rt.id, "routes")
	}
	return api.Reply{}
}
