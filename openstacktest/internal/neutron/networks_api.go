package neutron

import (
	"cmp"
	"net/http"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

func newNetworks(pageSize int) *collection[*network] {
	networks := newCollection("network", "Network", pageSize, map[string]func(*network) any{
		"status":                constant[*network]("ACTIVE"),
		"shared":                constant[*network](false),
		"admin_state_up":        func(nw *network) any { return !nw.adminDown },
		"router:external":       func(nw *network) any { return nw.external },
		"port_security_enabled": func(nw *network) any { return !nw.noPortSecurity },
		"mtu":                   func(nw *network) any { return nw.mtu },
		"subnets": func(nw *network) any {
			return append([]string{}, api.Map(nw.subnets, func(s *subnet) string { return s.id })...)
		},
	})
	networks.visible = (*network).visibleTo
	return networks
}

func (n *Service) createNetwork(c *api.Call) api.Reply {
	nw := &network{resource: n.newResource("", "", c.ProjectID, 1), isFromAPI: true, mtu: maxMTU}
	if refusal := n.readNetwork(c, nw); refusal.IsError() {
		return refusal
	}
	n.defaultGroup(c.ProjectID) // A project gets it with its first network.
	n.networks.add(nw)
	return n.networks.show(c, http.StatusCreated, nw)
}

func (n *Service) updateNetwork(c *api.Call, nw *network) api.Reply {
	edited := *nw
	if refusal := n.readNetwork(c, &edited); refusal.IsError() {
		return refusal
	}
	*nw = edited
	nw.bumpRevision()
	return n.networks.show(c, http.StatusOK, nw)
}

// readNetwork sets the fields of nw that a create or an update gives.
func (n *Service) readNetwork(c *api.Call, nw *network) api.Reply {
	isUp, isSecure := !nw.adminDown, !nw.noPortSecurity
	var isShared, isExternal bool
	_, refusal := n.networks.readBody(c, api.Object{
		"name": &nw.name, "description": &nw.description, "mtu": &nw.mtu,
		"admin_state_up": &isUp, "port_security_enabled": &isSecure, "shared": &isShared, "router:external": &isExternal,
		"provider:network_type": adminOnly{}, "provider:physical_network": adminOnly{}, "provider:segmentation_id": adminOnly{},
		"availability_zone_hints": nil, "dns_domain": nil, "qos_policy_id": nil,
	})
	switch {
	case refusal.IsError():
		return refusal
	case isShared:
		return forbidden(n.networks.policyRule(c) + ":shared")
	case isExternal:
		return forbidden(n.networks.policyRule(c) + ":router:external")
	case nw.mtu < 0:
		return badBody("Invalid input for mtu. Reason: '%d' should be non-negative.", nw.mtu)
	case nw.mtu > maxMTU:
		return invalidInput("Requested MTU is too big, maximum is %d", maxMTU)
	}
	nw.adminDown, nw.noPortSecurity = !isUp, !isSecure
	nw.mtu = cmp.Or(nw.mtu, maxMTU)
	return api.Reply{}
}

func (n *Service) deleteNetwork(_ *api.Call, nw *network) api.Reply {
	if n.isNetworkInUse(nw) {
		return refuse(http.StatusConflict, "NetworkInUse",
			"Unable to complete operation on network %s. There are one or more ports still in use on the network.", nw.id)
	}
	n.removeNetwork(nw)
	return noContent()
}
