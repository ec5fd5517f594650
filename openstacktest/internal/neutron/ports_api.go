package neutron

import (
	"cmp"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

var (
	macAddress = regexp.MustCompile(`^[0-9a-fA-F]{2}(:[0-9a-fA-F]{2}){5}$`)
	vnicTypes  = []string{
		"normal", "direct", "direct-physical", "macvtap", "baremetal", "virtio-forwarder", "smart-nic", "vdpa", "remote-managed",
		"accelerator-direct", "accelerator-direct-physical",
	}
)

func newPorts(pageSize int) *collection[*port] {
	ports := newCollection("port", "Port", pageSize, map[string]func(*port) any{
		"network_id":            func(p *port) any { return p.network.id },
		"status":                func(p *port) any { return p.status },
		"mac_address":           func(p *port) any { return p.mac },
		"device_id":             func(p *port) any { return p.deviceID },
		"device_owner":          func(p *port) any { return p.deviceOwner },
		"fixed_ips":             func(p *port) any { return append([]FixedIP{}, p.fixedIPs...) },
		"admin_state_up":        func(p *port) any { return !p.adminDown },
		"port_security_enabled": func(p *port) any { return !p.noPortSecurity },
		"security_groups":       func(p *port) any { return append([]string{}, p.securityGroups...) },
		"binding:vnic_type":     func(p *port) any { return cmp.Or(p.vnicType, "normal") },
		"trunk_details":         trunkDetails(true),
	})
	ports.inLists = map[string]func(*port) any{"trunk_details": trunkDetails(false)}
	ports.filters = map[string]func([]string) func(*port) bool{"fixed_ips": fixedIPFilter, "security_groups": groupFilter}
	return ports
}

func (n *Service) viewUplinkStatus(p *port) any {
	if p.propagatesUplink == nil || !n.hasExtension(uplinkExtension) {
		return nil
	}
	return *p.propagatesUplink
}

// groupFilter wants any one of the groups.
func groupFilter(ids []string) func(*port) bool {
	return func(p *port) bool {
		return slices.ContainsFunc(p.securityGroups, func(id string) bool { return slices.Contains(ids, id) })
	}
}

// fixedIPFilter takes terms such as "ip_address=10.0.0.5". One address must
// satisfy a term of each kind that is given.
func fixedIPFilter(terms []string) func(*port) bool {
	wanted := map[string][]string{}
	for _, term := range terms {
		kind, value, _ := strings.Cut(term, "=")
		wanted[kind] = append(wanted[kind], value)
	}
	satisfies := func(kind string, test func(string) bool) bool {
		return wanted[kind] == nil || slices.ContainsFunc(wanted[kind], test)
	}
	return func(p *port) bool {
		return slices.ContainsFunc(p.fixedIPs, func(ip FixedIP) bool {
			return satisfies("ip_address", func(v string) bool { return v == ip.Address.String() }) &&
				satisfies("ip_address_substr", func(v string) bool { return strings.Contains(ip.Address.String(), v) }) &&
				satisfies("subnet_id", func(v string) bool { return v == ip.SubnetID })
		})
	}
}

// portSecurity is what a create or an update asks of a port's security.
type portSecurity struct {
	isEnabled bool
	groups    []string
	pairs     []addressPair
}

// securityFields returns the targets of the fields that make up a portSecurity.
func (n *Service) securityFields(s *portSecurity) api.Object {
	fields := api.Object{"port_security_enabled": &s.isEnabled, "security_groups": &s.groups}
	if n.hasExtension(addressPairsExtension) {
		fields["allowed_address_pairs"] = &s.pairs
	}
	return fields
}

// checkSecurity refuses settings that a port cannot have, and brings the rest into the form in which it stores them.
func (n *Service) checkSecurity(c *api.Call, p *port, s *portSecurity, areGroupsGiven bool) (refusal api.Reply) {
	s.pairs, refusal = p.checkPairs(s.pairs, s.isEnabled)
	switch {
	case refusal.IsError():
		return refusal
	case s.isEnabled || len(s.groups) == 0:
	case areGroupsGiven:
		return refuse(http.StatusBadRequest, "PortSecurityAndIPRequiredForSecurityGroups",
			"Port security must be enabled and port must have an IP address in order to use security groups.")
	default:
		return refuse(http.StatusConflict, "PortSecurityPortHasSecurityGroup",
			"Port has security group associated. Cannot disable port security or IP address until security group is removed.")
	}
	for _, id := range s.groups {
		if _, refusal := n.groups.findByField(c, "security_groups", id); areGroupsGiven && refusal.IsError() {
			return refusal
		}
	}
	s.groups = sortedSet(s.groups)
	return n.checkStatefulness(s.groups)
}

func (p *port) setSecurity(s portSecurity) {
	p.noPortSecurity = !s.isEnabled
	p.securityGroups, p.pairs = s.groups, s.pairs
}

func (p *port) hasSecurity(s portSecurity) bool {
	return p.noPortSecurity != s.isEnabled && slices.Equal(p.securityGroups, s.groups) && slices.Equal(p.pairs, s.pairs)
}

// portRequest is the body of a create.
type portRequest struct {
	networkID, name, description, mac, vnicType string
	device                                      Device
	isUp                                        bool
	propagatesUplink                            *bool
	fixedIPs                                    []FixedIP
	security                                    portSecurity
	given                                       map[string]bool
}

func (n *Service) readPortRequest(c *api.Call) (r portRequest, refusal api.Reply) {
	r = portRequest{device: Device{ProjectID: c.ProjectID}, isUp: true, vnicType: "normal"}
	fields := n.securityFields(&r.security)
	maps.Copy(fields, api.Object{
		"network_id": &r.networkID, "name": &r.name, "description": &r.description, "admin_state_up": &r.isUp,
		"mac_address": &r.mac, "fixed_ips": &r.fixedIPs, "device_id": &r.device.ID, "device_owner": &r.device.Owner,
		"binding:vnic_type": &r.vnicType, "binding:host_id": adminOnly{}, "binding:profile": adminOnly{},
		"extra_dhcp_opts": nil, "dns_name": nil, "qos_policy_id": nil,
		"tags": new([]string), // Neutron drops them without a word.
	})
	if n.hasExtension(uplinkExtension) {
		fields["propagate_uplink_status"] = &r.propagatesUplink
	}
	r.given, refusal = n.ports.readBody(c, fields, "network_id")
	switch {
	case refusal.IsError():
	case r.given["mac_address"] && !macAddress.MatchString(r.mac):
		refusal = badBody("Invalid input for mac_address. Reason: '%s' is not a valid MAC address.", r.mac)
	case !slices.Contains(vnicTypes, r.vnicType):
		refusal = badBody("Invalid input for binding:vnic_type. Reason: %s is not in valid_values.", r.vnicType)
	}
	r.mac = strings.ToLower(r.mac)
	return r, refusal
}

func (n *Service) createPort(c *api.Call) api.Reply {
	r, refusal := n.readPortRequest(c)
	if refusal.IsError() {
		return refusal
	}
	if refusal := n.ports.checkQuota(c, n.quota.Ports, 1); refusal.IsError() {
		return refusal
	}
	nw, refusal := n.networks.findByField(c, "network_id", r.networkID)
	switch {
	case refusal.IsError():
		return refusal
	case nw.projectID != c.ProjectID:
		return notOnThisNetwork(c.ProjectID, "port")
	case slices.ContainsFunc(n.ports.items, func(other *port) bool { return other.network == nw && other.mac == r.mac }):
		return refuse(http.StatusConflict, "MacAddressInUse", "Unable to complete operation for network %s. The mac address %s is in use.", nw.id, r.mac)
	}
	p := n.newPort(nw, r.device)
	p.name, p.description = r.name, r.description
	p.mac, p.vnicType = cmp.Or(r.mac, p.mac), r.vnicType
	p.adminDown, p.propagatesUplink = !r.isUp, r.propagatesUplink

	if !r.given["port_security_enabled"] {
		r.security.isEnabled = !nw.noPortSecurity
	}
	if !r.given["security_groups"] && r.security.isEnabled {
		r.security.groups = []string{n.defaultGroup(c.ProjectID).id}
	}
	if refusal := n.checkSecurity(c, p, &r.security, r.given["security_groups"]); refusal.IsError() {
		return refusal
	}
	p.setSecurity(r.security)
	if refusal := n.storePort(p, r.fixedIPs); refusal.IsError() {
		return refusal
	}
	return n.ports.show(c, http.StatusCreated, p)
}

func (n *Service) updatePort(c *api.Call) api.Reply {
	i, found := n.ports.find(c, c.Args[0])
	if !found {
		return n.ports.notFound(c.Args[0])
	}
	p := n.ports.items[i]
	name, description := p.name, p.description
	security := portSecurity{isEnabled: !p.noPortSecurity, groups: slices.Clone(p.securityGroups)}
	fields := n.securityFields(&security)
	maps.Copy(fields, api.Object{
		"name": &name, "description": &description, "admin_state_up": nil, "device_id": nil, "device_owner": nil,
		"extra_dhcp_opts": nil, "fixed_ips": nil, "mac_address": nil, "binding:vnic_type": nil,
	})
	given, refusal := n.ports.readBody(c, fields)
	if refusal.IsError() {
		return refusal
	}
	if !given["allowed_address_pairs"] {
		security.pairs = p.pairs
	}
	if refusal := n.checkSecurity(c, p, &security, given["security_groups"]); refusal.IsError() {
		return refusal
	}
	// An update that changes nothing passes, however stale its If-Match.
	if name != p.name || description != p.description || !p.hasSecurity(security) {
		if refusal := n.ports.checkRevision(c, p); refusal.IsError() {
			return refusal
		}
		p.name, p.description = name, description
		p.setSecurity(security)
		p.bumpRevision()
	}
	return n.ports.show(c, http.StatusOK, p)
}

// deletePort takes a port from under a server or a load balancer without complaint, as Neutron does.
func (n *Service) deletePort(_ *api.Call, p *port) api.Reply {
	switch {
	case p.deviceOwner == routerInterfaceOwner && n.routers.byID(p.deviceID) != nil:
		return refuse(http.StatusConflict, "ServicePortInUse",
			"Port %s cannot be deleted directly via the port API: has device owner %s.", p.id, p.deviceOwner)
	case p.trunk != nil:
		return refuse(http.StatusConflict, "PortInUseAsTrunkParent", "Port %s is currently a parent port for trunk %s.", p.id, p.trunk.id)
	case p.subportOf != nil:
		return refuse(http.StatusConflict, "PortInUseAsSubPort", "Port %s is currently a subport for trunk %s.", p.id, p.subportOf.id)
	}
	n.removePort(p)
	return noContent()
}
