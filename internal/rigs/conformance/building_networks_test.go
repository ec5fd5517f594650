package conformance_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func (b *building) testNetworkWrites(t *testing.T) {
	id := b.networkPost(t, "network", object{"name": "twin"}).is(201).has("network/status", "ACTIVE").has("network/subnets", []any{}).
		has("network/admin_state_up", true).has("network/port_security_enabled", true).has("network/router:external", false).
		has("network/revision_number", 1).text("network/id")
	b.networkPost(t, "network", object{"name": "twin", "mtu": 1300, "shared": false}).is(201).has("network/mtu", 1300)
	b.assertRefused(t, "network", nil, []refused{
		{object{"shared": true}, 403, "PolicyNotAuthorized"},
		{object{"router:external": true}, 403, "PolicyNotAuthorized"},
		{object{"provider:network_type": "flat"}, 403, "PolicyNotAuthorized"},
		{object{"mtu": 100000}, 400, "InvalidInput"},
		{object{"name": strings.Repeat("a", 256)}, 400, "HTTPBadRequest"},
		{object{"tags": []string{"a"}}, 400, "HTTPBadRequest"},
	})

	b.ask(t, "PUT", "network", id, object{"name": "renamed", "shared": true}).neutronError(403, "PolicyNotAuthorized")
	b.ask(t, "PUT", "network", id, object{"description": "d"}).is(200).
		has("network/name", "twin").has("network/description", "d").has("network/revision_number", 2)
	b.ask(t, "PUT", "network", b.publicID, object{"description": ""}).neutronError(403, "PolicyNotAuthorized")
	b.network(t, "DELETE", "networks/"+id, nil, "X-Auth-Token", b.otherToken).neutronError(404, "NetworkNotFound")

	port := b.networkPost(t, "port", object{"network_id": id}).is(201).has("port/fixed_ips", []any{}).text("port/id")
	b.ask(t, "DELETE", "network", id, nil).neutronError(409, "NetworkInUse")
	b.ask(t, "DELETE", "port", port, nil).is(204)
	b.ask(t, "DELETE", "network", id, nil).is(204)
	b.ask(t, "DELETE", "network", id, nil).neutronError(404, "NetworkNotFound")
}

func pools(addresses ...string) []object {
	all := []object{}
	for pair := range slices.Chunk(addresses, 2) {
		all = append(all, object{"start": pair[0], "end": pair[1]})
	}
	return all
}

func (b *building) testSubnetCreates(t *testing.T) {
	network, _ := b.makeSubnet(t, "10.82.0.0/24")
	b.makeSubnet(t, "10.82.0.0/24") // Another network may have the same range.
	base := object{"network_id": network, "ip_version": 4, "cidr": "10.83.0.0/24"}
	b.assertRefused(t, "subnet", base, []refused{
		{object{"cidr": "10.82.0.128/25"}, 400, "InvalidInput"},
		{object{"cidr": "10.83.0.0/31"}, 400, "InvalidInput"},
		{object{"cidr": "junk"}, 400, "InvalidInput"},
		{object{"ip_version": 6}, 400, "InvalidInput"},
		{object{"ip_version": 5}, 400, "HTTPBadRequest"},
		{object{"network_id": unknownID}, 404, "NetworkNotFound"},
		{object{"network_id": b.publicID}, 403, "HTTPForbidden"},
		{object{"allocation_pools": pools("10.83.0.1", "10.83.0.9")}, 409, "GatewayConflictWithAllocationPools"},
		{object{"allocation_pools": pools("10.83.0.9", "10.83.1.9")}, 400, "OutOfBoundsAllocationPool"},
		{object{"allocation_pools": pools("10.83.0.9", "10.83.0.2")}, 400, "InvalidAllocationPool"},
		{object{"allocation_pools": pools("10.83.0.2", "10.83.0.9", "10.83.0.9", "10.83.0.20")}, 409, "OverlappingAllocationPools"},
		{object{"dns_nameservers": []string{"junk"}}, 400, "HTTPBadRequest"},
		{object{"dns_nameservers": []string{"192.0.2.1", "192.0.2.2", "192.0.2.3", "192.0.2.4", "192.0.2.5", "192.0.2.6"}}, 400, "DNSNameServersExhausted"},
	})
	b.networkPost(t, "subnet", object{"network_id": network, "ip_version": 4}).neutronError(400, "BadRequest")

	create := func(fields object) *response { return b.networkPost(t, "subnet", with(base, fields)).is(201) }
	create(object{"cidr": "10.83.0.7/24"}).has("subnet/cidr", "10.83.0.0/24").has("subnet/name", "").has("subnet/enable_dhcp", true).has("subnet/revision_number", 0)
	create(object{"cidr": "10.84.0.0/24", "gateway_ip": nil}).has("subnet/gateway_ip", nil).has("subnet/allocation_pools", pools("10.84.0.1", "10.84.0.254"))
	assert.Len(t, create(object{"cidr": "10.85.0.0/24", "gateway_ip": "10.85.0.100"}).list("subnet/allocation_pools"), 2)
	create(object{"cidr": "fd00:82::/64", "ip_version": 6}).has("subnet/gateway_ip", "fd00:82::").
		has("subnet/allocation_pools", pools("fd00:82::1", "fd00:82::ffff:ffff:ffff:ffff"))
	assert.Len(t, b.networkPost(t, "port", object{"network_id": network}).list("port/fixed_ips"), 2, "one address of each IP version")
}

func (b *building) testSubnetUpdates(t *testing.T) {
	network, id := b.makeSubnet(t, "10.82.0.0/24")
	put := func(fields object) *response { return b.ask(t, "PUT", "subnet", id, fields) }
	put(object{"cidr": "10.83.0.0/24"}).neutronError(400, "HTTPBadRequest")
	put(object{"gateway_ip": "10.82.0.9"}).neutronError(409, "GatewayConflictWithAllocationPools")
	put(object{"dns_nameservers": []string{"192.0.2.2", "192.0.2.1"}, "allocation_pools": pools("10.82.0.9", "10.82.0.9")}).is(200).
		has("subnet/dns_nameservers", []string{"192.0.2.2", "192.0.2.1"}).has("subnet/gateway_ip", "10.82.0.1")

	port := b.networkPost(t, "port", object{"network_id": network}).has("port/fixed_ips/0/ip_address", "10.82.0.9").text("port/id")
	b.networkPost(t, "port", object{"network_id": network}).neutronError(409, "IpAddressGenerationFailure")
	b.ask(t, "DELETE", "subnet", id, nil).neutronError(409, "SubnetInUse")
	b.ask(t, "DELETE", "port", port, nil).is(204)
	b.ask(t, "DELETE", "subnet", id, nil).is(204)
	b.ask(t, "GET", "network", network, nil).has("network/subnets", []any{})
}

func (b *building) testPortCreates(t *testing.T) {
	const mac = "fa:16:3e:aa:bb:cc"
	network, subnet := b.makeSubnet(t, "10.82.0.0/24")
	_, otherSubnet := b.makeSubnet(t, "10.83.0.0/24")
	base, address := object{"network_id": network}, func(a string) []object { return []object{{"ip_address": a}} }
	id := b.networkPost(t, "port", with(base, object{"name": "a", "mac_address": mac, "fixed_ips": address("10.82.0.9"), "tags": []string{"dropped"}})).is(201).
		has("port/fixed_ips", []object{{"subnet_id": subnet, "ip_address": "10.82.0.9"}}).has("port/status", "DOWN").has("port/device_id", "").
		has("port/mac_address", mac).has("port/binding:vnic_type", "normal").has("port/tags", []any{}).text("port/id")
	b.networkPost(t, "port", with(base, object{"fixed_ips": []any{}})).is(201).has("port/fixed_ips", []any{})
	b.assertRefused(t, "port", base, []refused{
		{object{"fixed_ips": address("10.82.0.9")}, 409, "IpAddressAlreadyAllocated"},
		{object{"fixed_ips": append(address("10.82.0.10"), address("10.82.0.9")...)}, 409, "IpAddressAlreadyAllocated"},
		{object{"fixed_ips": address("10.83.0.9")}, 400, "InvalidIpForNetwork"},
		{object{"fixed_ips": []object{{"subnet_id": subnet, "ip_address": "10.83.0.9"}}}, 400, "InvalidIpForSubnet"},
		{object{"fixed_ips": []object{{"subnet_id": otherSubnet}}}, 400, "InvalidInput"},
		{object{"fixed_ips": []object{{"subnet_id": unknownID}}}, 404, "SubnetNotFound"},
		{object{"mac_address": mac}, 409, "MacAddressInUse"},
		{object{"mac_address": "junk"}, 400, "HTTPBadRequest"},
		{object{"binding:vnic_type": "junk"}, 400, "HTTPBadRequest"},
		{object{"binding:host_id": "host"}, 403, "PolicyNotAuthorized"},
		{object{"network_id": unknownID}, 404, "NetworkNotFound"},
		{object{"network_id": b.publicID}, 403, "HTTPForbidden"},
	})
	b.ask(t, "DELETE", "port", id, nil).is(204)
	b.make(t, "port", with(base, object{"fixed_ips": append(address("10.82.0.10"), address("10.82.0.9")...)}))
}

func (b *building) testPortSecurity(t *testing.T) {
	network, _ := b.makeSubnet(t, "10.82.0.0/24")
	base, group := object{"network_id": network}, b.network(t, "GET", "security-groups?name=default", nil).text("security_groups/0/id")
	create := func(fields object) *response { return b.networkPost(t, "port", with(base, fields)).is(201) }
	pairs := []object{{"ip_address": "10.244.0.0/16"}}
	create(object{"allowed_address_pairs": pairs}).has("port/security_groups", []string{group}).has("port/allowed_address_pairs/0/ip_address", "10.244.0.0/16")
	create(object{"security_groups": []any{}}).has("port/security_groups", []any{})
	b.assertRefused(t, "port", base, []refused{
		{object{"security_groups": []string{unknownID}}, 404, "SecurityGroupNotFound"},
		{object{"port_security_enabled": false, "security_groups": []string{group}}, 400, "PortSecurityAndIPRequiredForSecurityGroups"},
		{object{"port_security_enabled": false, "allowed_address_pairs": pairs}, 409, "AddressPairAndPortSecurityRequired"},
	})
	b.ask(t, "PUT", "network", network, object{"port_security_enabled": false}).is(200)
	create(nil).has("port/port_security_enabled", false).has("port/security_groups", []any{})
}

func (b *building) testTrunks(t *testing.T) {
	network, _ := b.makeSubnet(t, "10.82.0.0/24")
	newPort := func() string { return b.make(t, "port", object{"network_id": network}) }
	parent, child, free := newPort(), newPort(), newPort()
	vlan := func(port string, id int) []object {
		return []object{{"port_id": port, "segmentation_type": "vlan", "segmentation_id": id}}
	}
	id := b.networkPost(t, "trunk", object{"port_id": parent, "sub_ports": vlan(child, 7)}).is(201).
		has("trunk/sub_ports", vlan(child, 7)).has("trunk/admin_state_up", true).text("trunk/id")
	b.ask(t, "GET", "port", parent, nil).has("port/trunk_details/trunk_id", id)
	b.ask(t, "GET", "port", child, nil).has("port/device_owner", "trunk:subport")
	b.assertRefused(t, "trunk", nil, []refused{
		{object{"port_id": parent}, 409, "ParentPortInUse"},
		{object{"port_id": child}, 409, "TrunkPortInUse"},
		{object{"port_id": free, "sub_ports": vlan(parent, 7)}, 409, "ParentPortInUse"},
		{object{"port_id": unknownID}, 404, "PortNotFound"},
		{object{}, 400, "HTTPBadRequest"},
	})

	change := func(call string, subports []object) *response {
		return b.network(t, "PUT", "trunks/"+id+"/"+call, object{"sub_ports": subports})
	}
	change("add_subports", vlan(free, 7)).neutronError(409, "DuplicateSubPort")
	change("add_subports", vlan(child, 8)).neutronError(409, "TrunkPortInUse")
	change("add_subports", vlan(parent, 8)).neutronError(409, "ParentPortInUse")
	change("add_subports", vlan(free, 4095)).neutronError(400, "InvalidInput")
	change("add_subports", vlan(unknownID, 8)).neutronError(404, "PortNotFound")
	change("remove_subports", []object{{"port_id": free}}).neutronError(404, "SubPortNotFound")
	b.network(t, "GET", "trunks/"+id+"/get_subports", nil).has("sub_ports", vlan(child, 7))

	b.ask(t, "DELETE", "trunk", id, nil).is(204)
	b.ask(t, "GET", "trunk", id, nil).neutronError(404, "TrunkNotFound")
	b.ask(t, "GET", "port", parent, nil).has("port/trunk_details", absent)
	b.ask(t, "DELETE", "port", child, nil).is(204)
}
