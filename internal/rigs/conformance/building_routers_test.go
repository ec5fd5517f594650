package conformance_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

const (
	addInterface    = "add_router_interface"
	removeInterface = "remove_router_interface"
)

func (b *building) changeInterface(t *testing.T, router, call string, fields object) *response {
	t.Helper()
	return b.network(t, "PUT", "routers/"+router+"/"+call, fields)
}

func gateway(fields object) object { return object{"external_gateway_info": fields} }

func (b *building) testGateways(t *testing.T) {
	b.assertRefused(t, "router", object{"name": "refused"}, []refused{
		{gateway(object{"network_id": b.make(t, "network", object{})}), 400, "BadRequest"},
		{gateway(object{"network_id": unknownID}), 404, "NetworkNotFound"},
		{gateway(object{"network_id": b.publicID, "enable_snat": false}), 403, "PolicyNotAuthorized"},
		{object{"routes": []any{}}, 400, "HTTPBadRequest"},
	})
	b.network(t, "GET", "routers?name=refused", nil).has("routers", []any{})

	id := b.networkPost(t, "router", object{"name": "a"}).is(201).has("router/external_gateway_info", nil).has("router/status", "ACTIVE").text("router/id")
	put := func(fields object) *response { return b.ask(t, "PUT", "router", id, fields).is(200) }
	const address = "router/external_gateway_info/external_fixed_ips/0/ip_address"
	first := put(gateway(object{"network_id": b.publicID})).has("router/external_gateway_info/enable_snat", true).text(address)
	assert.NotEmpty(t, first)
	put(object{"name": "b"}).has("router/name", "b").has(address, first)
	put(gateway(object{"network_id": b.publicID})).has(address, first)
	put(gateway(object{})).has("router/external_gateway_info", nil)
	put(gateway(object{"network_id": b.publicID}))
	b.ask(t, "DELETE", "router", id, nil).is(204) // A gateway does not hold it back.
}

func (b *building) testRouterInterfaces(t *testing.T) {
	network, subnet := b.makeSubnet(t, "10.82.0.0/24")
	_, overlapping := b.makeSubnet(t, "10.82.0.0/16")
	noGateway := b.make(t, "subnet", object{"network_id": network, "ip_version": 4, "cidr": "10.83.0.0/24", "gateway_ip": nil})
	port := b.make(t, "port", object{"network_id": network, "fixed_ips": []object{{"subnet_id": noGateway}}})
	router, second := b.make(t, "router", object{}), b.make(t, "router", object{})
	onSubnet, onPort := object{"subnet_id": subnet}, object{"port_id": port}

	made := b.changeInterface(t, router, addInterface, onSubnet).is(200).has("id", router).has("network_id", network).has("subnet_ids", []string{subnet}).text("port_id")
	b.changeInterface(t, router, addInterface, onPort).is(200).has("subnet_id", noGateway)
	b.ask(t, "GET", "port", made, nil).has("port/device_id", router).has("port/port_security_enabled", false).has("port/security_groups", []any{})
	for _, test := range []struct {
		router, call string
		refused
	}{
		{router, addInterface, refused{onSubnet, 400, "BadRequest"}},
		{router, addInterface, refused{object{"subnet_id": overlapping}, 400, "BadRequest"}},
		{router, addInterface, refused{object{}, 400, "BadRequest"}},
		{router, addInterface, refused{object{"subnet_id": unknownID}, 404, "SubnetNotFound"}},
		{second, addInterface, refused{with(onSubnet, onPort), 400, "BadRequest"}},
		{second, addInterface, refused{object{"subnet_id": noGateway}, 400, "BadRequest"}},
		{second, addInterface, refused{onSubnet, 409, "IpAddressAlreadyAllocated"}},
		{second, addInterface, refused{onPort, 409, "PortInUse"}},
		{second, removeInterface, refused{onSubnet, 404, "RouterInterfaceNotFoundForSubnet"}},
		{second, removeInterface, refused{onPort, 404, "RouterInterfaceNotFound"}},
		{router, removeInterface, refused{with(onSubnet, onPort), 400, "SubnetMismatchForPort"}},
		{unknownID, addInterface, refused{onSubnet, 404, "RouterNotFound"}},
	} {
		b.changeInterface(t, test.router, test.call, test.fields).neutronError(test.status, test.kind)
	}
	b.ask(t, "DELETE", "port", made, nil).neutronError(409, "ServicePortInUse")
	b.ask(t, "DELETE", "router", router, nil).neutronError(409, "RouterInUse")
	b.ask(t, "PUT", "subnet", subnet, object{"gateway_ip": "10.82.0.9"}).neutronError(409, "GatewayIpInUse")
	b.ask(t, "PUT", "subnet", subnet, object{"gateway_ip": nil}).neutronError(409, "GatewayIpInUse")

	b.ask(t, "PUT", "router", router, object{"routes": []object{{"destination": "10.244.0.0/24", "nexthop": "10.82.0.9"}}}).is(200)
	b.changeInterface(t, router, removeInterface, onSubnet).neutronError(409, "RouterInterfaceInUseByRoute")
	b.ask(t, "PUT", "router", router, object{"routes": []any{}}).is(200)
	b.changeInterface(t, router, removeInterface, onSubnet).is(200).has("port_id", made)
	b.changeInterface(t, router, removeInterface, onPort).is(200)
	b.ask(t, "GET", "port", port, nil).is(404)
}

func (b *building) testRoutedFloatingIPs(t *testing.T) {
	network, subnet := b.makeSubnet(t, "10.82.0.0/24")
	port, router := b.make(t, "port", object{"network_id": network}), b.make(t, "router", object{})
	id := b.make(t, "floatingip", object{"floating_network_id": b.publicID})
	attach := func() *response { return b.ask(t, "PUT", "floatingip", id, object{"port_id": port}) }
	awaitStatus := func(status string) {
		await(t, status, func() bool { return b.ask(t, "GET", "floatingip", id, nil).text("floatingip/status") == status })
	}

	attach().neutronError(404, "ExternalGatewayForFloatingIPNotFound")
	b.changeInterface(t, router, addInterface, object{"subnet_id": subnet}).is(200)
	attach().neutronError(404, "ExternalGatewayForFloatingIPNotFound")
	b.ask(t, "PUT", "router", router, gateway(object{"network_id": b.publicID})).is(200)
	attach().is(200).has("floatingip/router_id", router)
	awaitStatus("ACTIVE") // although its port is DOWN
	b.ask(t, "PUT", "router", router, gateway(object{})).neutronError(409, "RouterExternalGatewayInUseByFloatingIp")

	b.ask(t, "DELETE", "port", port, nil).is(204)
	b.ask(t, "GET", "floatingip", id, nil).has("floatingip/port_id", nil)
	awaitStatus("DOWN")
	b.changeInterface(t, router, removeInterface, object{"subnet_id": subnet}).is(200)
}
