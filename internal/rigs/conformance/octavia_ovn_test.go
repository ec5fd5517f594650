package conformance_test

import (
	"net/http"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const firstPool = "statuses/loadbalancer/listeners/0/pools/0/"

var (
	ovnPool    = object{"name": "p", "protocol": "TCP", "lb_algorithm": "SOURCE_IP_PORT"}
	tcpMonitor = object{"type": "TCP", "delay": 5, "timeout": 3, "max_retries": 1}
)

// vipPortsAt returns the names of the ports that have an address of the network "storage".
func (o *octavia) vipPortsAt(address string) []any {
	return o.all(o.t, o.neutron+"/v2.0/ports?network_id="+o.storageID+"&fixed_ips=ip_address="+address, "ports", "name")
}

func (o *octavia) storageSubnet(family string) string {
	return o.get(o.t, o.neutron+"/v2.0/subnets?network_id="+o.storageID+"&ip_version="+family).text("subnets/0/id")
}

// asMember returns a member at the address of one of the suite's servers.
func (o *octavia) asMember(server string) object {
	ips := o.get(o.t, o.neutron+"/v2.0/ports?device_id="+o.servers[server]).list("ports/0/fixed_ips")
	for _, ip := range ips {
		if address := at(ip, "ip_address").(string); !strings.Contains(address, ":") {
			return object{"address": address, "subnet_id": at(ip, "subnet_id"), "protocol_port": 30080}
		}
	}
	require.FailNow(o.t, "no IPv4 address", server)
	return nil
}

// awaitStatus waits for a child. ovn makes the balancer ACTIVE before all its children are.
func (o *octavia) awaitStatus(path, status string) *response {
	o.t.Helper()
	path += "provisioning_status"
	deadline := time.Now().Add(20 * time.Second)
	for {
		tree := o.read(o.balancer + "/status")
		if tree.text(path) == status || time.Now().After(deadline) {
			return tree.has(path, status)
		}
		time.Sleep(200 * time.Millisecond)
	}
}

func (o *octavia) testLeakedPorts() {
	listener := object{"protocol": "TCP", "protocol_port": 80}
	for _, test := range []struct {
		address, provider string
		listener          object
		status            int
		portPrefix        string
	}{
		{"10.77.0.210", "amphora", with(listener, object{"protocol_port": 0}), 400, ""},
		{"10.77.0.211", "amphora", with(listener, object{"default_pool": with(ovnPool, object{"protocol": "UDP"})}), 400, "octavia-lb-"},
		{"10.77.0.212", "ovn", with(listener, object{"default_pool": with(ovnPool, object{"protocol": "UDP"})}), 400, "ovn-lb-vip-"},
	} {
		o.post("loadbalancers", object{
			"name": o.prefix + "leaky", "provider": test.provider, "vip_network_id": o.storageID, "vip_address": test.address, "listeners": []object{test.listener},
		}).is(test.status)
		left := o.vipPortsAt(test.address)
		if test.portPrefix == "" {
			assert.Empty(o.t, left, "a body that does not fit the schema makes no port")
		} else if assert.Len(o.t, left, 1, test.provider) {
			assert.Contains(o.t, left[0], test.portPrefix)
		}
	}
	o.read("loadbalancers?name="+o.prefix+"leaky").has("loadbalancers", []any{})
}

func (o *octavia) testOVNInOneCall() {
	assert.Contains(o.t, string(o.read("providers").is(200).raw), `"ovn"`)
	o.post("loadbalancers", object{"provider": "ovn", "vip_port_id": o.freePortID}).faults(500, "already allocated")

	pool := with(ovnPool, object{"members": []object{o.asMember(oddName)}, "healthmonitor": tcpMonitor})
	made := o.create(object{
		"name": o.prefix + "ovn", "provider": "ovn", "vip_subnet_id": o.storageSubnet("4"), "additional_vips": []object{{"subnet_id": o.storageSubnet("6")}},
		"listeners": []object{{"protocol": "TCP", "protocol_port": 80, "default_pool": pool}},
	})
	defer o.destroy(o.balancer)
	id, vipPort := made.text("loadbalancer/id"), o.neutron+"/v2.0/ports/"+made.text("loadbalancer/vip_port_id")
	o.awaitStatus(firstPool+"members/0/", "ACTIVE")
	o.awaitStatus(firstPool+"health_monitor/", "ACTIVE")
	active := o.settle(o.balancer).has("loadbalancer/provisioning_status", "ACTIVE")
	assert.Contains(o.t, active.text("loadbalancer/additional_vips/0/ip_address"), "fd00:77::")
	o.get(o.t, vipPort).has("port/name", "ovn-lb-vip-"+id).has("port/fixed_ips/1", absent)

	o.destroy(o.balancer)
	o.get(o.t, vipPort).is(404)
}

func (o *octavia) testOVNStepwise() {
	id := o.create(object{"name": o.prefix + "ovn-stepwise", "provider": "ovn", "vip_subnet_id": o.subnet}).text("loadbalancer/id")
	defer o.destroy(o.balancer)
	o.settle(o.balancer)
	tcp := object{"loadbalancer_id": id, "protocol": "TCP", "protocol_port": 80}
	o.post("listeners", with(tcp, object{"protocol": "HTTP"})).is(501)
	o.post("listeners", with(tcp, object{"protocol": "PROMETHEUS"})).is(501)
	o.post("listeners", with(tcp, object{"allowed_cidrs": []string{"10.0.0.0/8"}})).is(501)

	var listeners, pools, monitors []string
	for _, port := range []int{80, 81} {
		listenerID := o.change(o.post("listeners", with(tcp, object{"protocol_port": port})), 201).text("listener/id")
		fields := with(ovnPool, object{"listener_id": listenerID})
		o.post("pools", with(fields, object{"lb_algorithm": "ROUND_ROBIN"})).is(501)
		poolID := o.change(o.post("pools", fields), 201).text("pool/id")
		o.post("pools/"+poolID+"/members", with(o.asMember(plainName), object{"monitor_port": 1})).is(501)
		o.change(o.do(http.MethodPut, "pools/"+poolID+"/members", object{"members": []object{o.asMember(plainName)}}), 202)
		listeners = append(listeners, "listeners/"+listenerID)
		pools = append(pools, "pools/"+poolID)
	}
	o.change(o.put(pools[0], object{"session_persistence": object{"type": "SOURCE_IP"}, "admin_state_up": true}), 200)
	o.read(pools[0]).has("pool/provisioning_status", "ACTIVE").has("pool/session_persistence/type", "SOURCE_IP")

	for _, pool := range pools {
		fields := with(tcpMonitor, object{"pool_id": strings.TrimPrefix(pool, "pools/")})
		o.post("healthmonitors", with(fields, object{"type": "HTTP"})).is(501)
		monitor := "healthmonitors/" + o.change(o.post("healthmonitors", fields), 201).text("healthmonitor/id")
		o.read(monitor).has("healthmonitor/provisioning_status", "ACTIVE")
		monitors = append(monitors, monitor)
	}
	o.read(listeners[0]).has("listener/provisioning_status", "ACTIVE")
	o.change(o.put(monitors[0], object{"delay": 6}), 200)
	o.read(listeners[0]).has("listener/provisioning_status", "PENDING_UPDATE") // Until the pool is written.
	o.change(o.put(pools[0], object{"admin_state_up": true}), 200)
	o.read(listeners[0]).has("listener/provisioning_status", "ACTIVE")
	o.change(o.do(http.MethodDelete, monitors[0], nil), 204)
	o.read(listeners[0]).has("listener/provisioning_status", "ACTIVE")

	o.change(o.put(pools[1], object{"description": "without admin_state_up"}), 200)
	// A late report of the monitor's deletion can make the balancer ACTIVE before its pool.
	o.settle(pools[1]).has("pool/provisioning_status", "ACTIVE")
}
