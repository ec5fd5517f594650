package neutron

import (
	"net/http"
	"slices"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

func (n *Service) updatePort(c *api.Call) api.Reply {
	i, found := n.ports.find(c, c.Args[0])
	if !found {
		return n.ports.notFound(c.Args[0])
	}
	p := n.ports.items[i]
	name, description, secure, groups := p.name, p.description, !p.noPortSecurity, slices.Clone(p.securityGroups)
	var asked []addressPair
	fields := api.Object{
		"name": &name, "description": &description, "port_security_enabled": &secure, "security_groups": &groups,
		"admin_state_up": nil, "device_id": nil, "device_owner": nil,
		"extra_dhcp_opts": nil, "fixed_ips": nil, "mac_address": nil, "binding:vnic_type": nil,
	}
	if n.hasExtension(addressPairsExtension) {
		fields["allowed_address_pairs"] = &asked
	}
	given, refusal := n.ports.readBody(c, fields)
	if refusal.IsError() {
		return refusal
	}
	if !given["allowed_address_pairs"] {
		asked = p.pairs
	}
	pairs, refusal := p.checkPairs(asked, secure)
	switch {
	case refusal.IsError():
		return refusal
	case secure || len(groups) == 0:
	case given["security_groups"]:
		return refuse(http.StatusBadRequest, "PortSecurityAndIPRequiredForSecurityGroups",
			"Port security must be enabled and port must have an IP address in order to use security groups.")
	default:
		return refuse(http.StatusConflict, "PortSecurityPortHasSecurityGroup",
			"Port has security group associated. Cannot disable port security or IP address until security group is removed.")
	}
	for _, id := range groups {
		if _, refusal := n.groups.findByField(c, "security_groups", id); given["security_groups"] && refusal.IsError() {
			return refusal
		}
	}
	if refusal := n.checkStatefulness(groups); refusal.IsError() {
		return refusal
	}
	groups = sortedSet(groups)
	if name != p.name || description != p.description || secure == p.noPortSecurity ||
		!slices.Equal(groups, p.securityGroups) || !slices.Equal(pairs, p.pairs) {
		// An update that changes nothing passes, however stale its If-Match.
		if refusal := n.ports.checkRevision(c, p); refusal.IsError() {
			return refusal
		}
		p.name, p.description, p.noPortSecurity, p.securityGroups, p.pairs = name, description, !secure, groups, pairs
		p.bumpRevision()
	}
	return n.ports.show(c, http.StatusOK, p)
}
