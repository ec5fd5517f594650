package openstacktest

import (
	"net/http"
	"slices"
)

func (n *neutron) updatePort(c *call) reply {
	i, found := n.ports.find(c, c.args[0])
	if !found {
		return n.ports.notFound(c.args[0])
	}
	p := n.ports.items[i]
	name, description, secure, groups := p.name, p.description, !p.noPortSecurity, slices.Clone(p.securityGroups)
	var asked []addressPair
	fields := object{
		"name": &name, "description": &description, "port_security_enabled": &secure, "security_groups": &groups,
		"admin_state_up": nil, "device_id": nil, "device_owner": nil,
		"extra_dhcp_opts": nil, "fixed_ips": nil, "mac_address": nil, "binding:vnic_type": nil,
	}
	if n.has(extAddressPairs) {
		fields["allowed_address_pairs"] = &asked
	}
	given, refusal := n.ports.read(c, fields)
	if refusal.status != 0 {
		return refusal
	}
	if !given["allowed_address_pairs"] {
		asked = p.pairs
	}
	pairs, refusal := p.checkPairs(asked, secure)
	switch {
	case refusal.status != 0:
		return refusal
	case secure || len(groups) == 0:
	case given["security_groups"]:
		return neutronRefusal(http.StatusBadRequest, "PortSecurityAndIPRequiredForSecurityGroups",
			"Port security must be enabled and port must have an IP address in order to use security groups.")
	default:
		return neutronRefusal(http.StatusConflict, "PortSecurityPortHasSecurityGroup",
			"Port has security group associated. Cannot disable port security or IP address until security group is removed.")
	}
	for _, id := range groups {
		if _, refusal := n.groups.referred(c, "security_groups", id); given["security_groups"] && refusal.status != 0 {
			return refusal
		}
	}
	if refusal := n.checkStatefulness(groups); refusal.status != 0 {
		return refusal
	}
	groups = sortedSet(groups)
	if name != p.name || description != p.description || secure == p.noPortSecurity ||
		!slices.Equal(groups, p.securityGroups) || !slices.Equal(pairs, p.pairs) {
		// An update that changes nothing passes, however stale its If-Match.
		if refusal := n.ports.checkRevision(c, p); refusal.status != 0 {
			return refusal
		}
		p.name, p.description, p.noPortSecurity, p.securityGroups, p.pairs = name, description, !secure, groups, pairs
		p.touch()
	}
	return n.ports.show(c, http.StatusOK, p)
}
