package conformance_test

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/openstacktest"
)

// octavia is a client of the region's Octavia. Paths are relative to /v2.0/lbaas.
type octavia struct {
	*cloud
	t        *testing.T
	root     string
	subnet   string // of "private"
	balancer string // the path of the one that settle waits for
}

func (c *cloud) octavia(t *testing.T) *octavia {
	login := c.login(t, c.logins[openstacktest.AuthPassword])
	o := &octavia{cloud: c, t: t, root: strings.TrimSuffix(c.endpoint(login, "load-balancer", "public"), "/")}
	o.subnet = c.get(t, c.neutron+"/v2.0/subnets?name=private-subnet").text("subnets/0/id")
	return o
}

func (o *octavia) url(path string) string { return o.root + "/v2.0/lbaas/" + path }

func (o *octavia) do(method, path string, body any) *response {
	o.t.Helper()
	return send(o.t, method, o.url(path), body, "X-Auth-Token", o.token)
}

func (o *octavia) read(path string) *response {
	o.t.Helper()
	return o.do(http.MethodGet, path, nil)
}

// write wraps fields in the key that belongs to a path.
func (o *octavia) write(method, path string, fields object) *response {
	o.t.Helper()
	key, _, _ := strings.Cut(path, "s/")
	if strings.Contains(path, "/members") {
		key = "member"
	}
	return o.do(method, path, object{strings.TrimSuffix(key, "s"): fields})
}

func (o *octavia) post(path string, fields object) *response {
	o.t.Helper()
	return o.write(http.MethodPost, path, fields)
}

func (o *octavia) put(path string, fields object) *response {
	o.t.Helper()
	return o.write(http.MethodPut, path, fields)
}

// change expects a write to succeed, and waits for its end.
func (o *octavia) change(r *response, status int) *response {
	o.t.Helper()
	require.Equal(o.t, status, r.status, "%s: %s", r.about, r.raw)
	o.settle(o.balancer)
	return r
}

func (o *octavia) settle(path string) *response {
	o.t.Helper()
	kind, _, _ := strings.Cut(path, "s/")
	deadline := time.Now().Add(3 * time.Minute)
	for pause := time.Duration(0); ; pause = 500 * time.Millisecond {
		r := o.read(path)
		if !strings.HasPrefix(r.text(kind+"/provisioning_status"), "PENDING_") {
			return r
		}
		require.True(o.t, time.Now().Before(deadline), "%s stays pending", path)
		time.Sleep(pause)
	}
}

// create makes a balancer. The caller must defer destroy.
func (o *octavia) create(fields object) *response {
	o.t.Helper()
	r := o.post("loadbalancers", fields)
	require.Equal(o.t, http.StatusCreated, r.status, "%s", r.raw)
	o.balancer = "loadbalancers/" + r.text("loadbalancer/id")
	return r
}

func (o *octavia) destroy(path string) {
	if o.settle(path).status == http.StatusOK {
		o.do(http.MethodDelete, path+"?cascade=true", nil).is(204)
		// ovn can show the balancer as ACTIVE while it deletes the children.
		for deadline := time.Now().Add(time.Minute); o.settle(path).status == http.StatusOK && time.Now().Before(deadline); {
			time.Sleep(500 * time.Millisecond)
		}
		o.read(path).is(404)
	}
}

func (r *response) faults(status int, text string) {
	r.t.Helper()
	assert.Contains(r.t, r.is(status).text("faultstring"), text, r.about)
}

func with(base, more object) object {
	merged := object{}
	maps.Copy(merged, base)
	maps.Copy(merged, more)
	return merged
}

func (c *cloud) testOctavia(t *testing.T) {
	t.Run("refusals", func(t *testing.T) { c.octavia(t).testRefusals() })
	t.Run("populated", func(t *testing.T) { c.octavia(t).testPopulated() })
	t.Run("stepwise", func(t *testing.T) { c.octavia(t).testStepwise() })
	t.Run("tags, headers and metrics", func(t *testing.T) { c.octavia(t).testTagsHeadersAndMetrics() })
	t.Run("leaked ports", func(t *testing.T) { c.octavia(t).testLeakedPorts() })
	t.Run("ovn in one call", func(t *testing.T) { c.octavia(t).testOVNInOneCall() })
	t.Run("ovn stepwise", func(t *testing.T) { c.octavia(t).testOVNStepwise() })
}

func (o *octavia) testRefusals() {
	send(o.t, http.MethodGet, o.root+"/", nil).is(200).has("versions/0/id", "v2.0").has("versions/30/id", "v2.30").
		has("versions/30/status", "CURRENT").has("versions/31", absent).has("versions/0/links/0/href", o.root+"/v2")
	send(o.t, http.MethodGet, o.root+"/v2", nil).is(401)
	o.get(o.t, o.root+"/v2/lbaas/loadbalancers?name="+unknownID).is(200).has("loadbalancers", []any{}).has("loadbalancers_links", []any{})
	o.read("loadbalancers/"+unknownID).has("faultcode", "Client").has("debuginfo", nil).faults(404, "Load Balancer "+unknownID+" not found.")
	for _, path := range []string{"listeners/", "pools/", "healthmonitors/"} {
		o.read(path+unknownID).faults(404, unknownID+" not found.")
	}
	o.read("pools/" + unknownID + "/members").is(404)
	for query, status := range map[string]int{"bogus=1": 400, "marker=" + unknownID: 400, "name=a&name=b": 500, "project_id=" + unknownID: 403} {
		o.read("loadbalancers?" + query).is(status)
	}

	tcp := object{"protocol": "TCP", "protocol_port": 80}
	pool := object{"name": "p", "protocol": "TCP", "lb_algorithm": "ROUND_ROBIN"}
	long := strings.Repeat("x", 256)
	for _, fields := range []object{
		{"bogus": 1}, {"name": long}, {"description": long}, {"tags": []string{long}}, {"provider": "bogus"}, {"vip_address": "x"},
		{"vip_subnet_id": unknownID}, {"vip_port_id": unknownID},
		{"additional_vips": []object{{"subnet_id": o.subnet}}},
		{"listeners": []object{with(tcp, object{"protocol_port": 0})}},
		{"listeners": []object{with(tcp, object{"allowed_cidrs": []string{"::/0"}})}},
		{"listeners": []object{with(tcp, object{"default_pool": with(pool, object{"name": ""})})}},
		{"listeners": []object{with(tcp, object{"default_pool": object{"name": "elsewhere"}})}},
		{"listeners": []object{with(tcp, object{"default_pool": with(pool, object{"protocol": "UDP"})})}},
		{"pools": []object{pool, pool}},
	} {
		if r := o.post("loadbalancers", with(object{"name": o.prefix + "refused", "vip_subnet_id": o.subnet}, fields)); !assert.Equal(o.t, 400, r.status, "%v: %s", fields, r.raw) && r.status == 201 {
			o.destroy("loadbalancers/" + r.text("loadbalancer/id"))
		}
	}
	o.post("loadbalancers", object{}).faults(400, "VIP must contain one of")
	o.read("loadbalancers?name="+o.prefix+"refused").has("loadbalancers", []any{})
}

func (o *octavia) testPopulated() {
	name := o.prefix + "populated"
	subnets := []string{o.storageSubnet("4"), o.storageSubnet("6")}
	members := []object{{"name": "a", "address": "10.77.0.201", "protocol_port": 30080, "subnet_id": subnets[0], "monitor_port": 30081, "weight": 5}}
	made := o.create(object{
		"name": name, "tags": []string{name, "b"}, "vip_network_id": o.storageID, "vip_address": "10.77.0.200",
		"additional_vips": []object{{"subnet_id": subnets[1]}},
		"listeners": []object{
			{"protocol": "TCP", "protocol_port": 80, "default_pool": object{
				"name": "p", "protocol": "TCP", "lb_algorithm": "ROUND_ROBIN", "session_persistence": object{"type": "SOURCE_IP"}, "members": members,
				"healthmonitor": object{"type": "HTTP", "delay": 5, "timeout": 3, "max_retries": 1},
			}},
		},
	})
	defer o.destroy(o.balancer)
	id, vipPort := made.text("loadbalancer/id"), o.neutron+"/v2.0/ports/"+made.text("loadbalancer/vip_port_id")
	listener, poolID := "listeners/"+made.text("loadbalancer/listeners/0/id"), made.text("loadbalancer/pools/0/id")
	pool := "pools/" + poolID
	o.post("listeners", object{"loadbalancer_id": id, "protocol": "TCP", "protocol_port": 81}).faults(409, "Load Balancer "+id+" is immutable and cannot be updated.")
	made.has("loadbalancer/provisioning_status", "PENDING_CREATE").has("loadbalancer/vip_address", "10.77.0.200").has("loadbalancer/vip_subnet_id", subnets[0]).
		has("loadbalancer/provider", "amphora").has("loadbalancer/flavor_id", nil).has("loadbalancer/updated_at", nil).
		has("loadbalancer/listeners/0/default_pool_id", poolID).has("loadbalancer/pools/0/healthmonitor/delay", 5).has("loadbalancer/pools/0/members/0/weight", 5)
	assert.Len(o.t, made.text("loadbalancer/created_at"), len("2006-01-02T15:04:05"))

	active := o.settle(o.balancer).has("loadbalancer/provisioning_status", "ACTIVE").has("loadbalancer/pools", []object{{"id": poolID}}).
		has("loadbalancer/additional_vips/0/subnet_id", subnets[1])
	assert.Contains(o.t, active.text("loadbalancer/additional_vips/0/ip_address"), "fd00:77::")
	o.get(o.t, vipPort).is(200).has("port/name", "octavia-lb-"+id).has("port/device_id", "lb-"+id).has("port/device_owner", "Octavia")
	o.post("loadbalancers", object{"vip_subnet_id": subnets[0], "vip_address": "10.77.0.200"}).faults(500, "ConflictException: 409")
	other := o.login(o.t, o.logins[openstacktest.AuthOtherProject]).token()
	send(o.t, http.MethodGet, o.url(o.balancer), nil, "X-Auth-Token", other).is(403)
	send(o.t, http.MethodGet, o.url("loadbalancers?name="+name), nil, "X-Auth-Token", other).has("loadbalancers", []any{})
	for query, count := range map[string]int{
		"name=" + strings.ToUpper(name): 1, "name=" + name[:len(name)-1]: 0, "tags=b," + name: 1, "tags=" + name + "&tags=c": 0, "tags-any=nowhere," + name: 1,
		"name=" + name + "&not-tags=b": 0, "name=" + name + "&project_id=" + o.projectID: 1, "vip_port_id=" + made.text("loadbalancer/vip_port_id"): 1,
		"name=" + name + "&provisioning_status=ACTIVE": 1, "name=" + name + "&provisioning_status=PENDING_UPDATE": 0,
	} {
		assert.Len(o.t, o.read("loadbalancers?"+query).list("loadbalancers"), count, query)
	}
	assert.Equal(o.t, o.url("loadbalancers?limit=1&marker="+id), o.read("loadbalancers?limit=1&name="+name).link("loadbalancers", "next"))

	o.read(listener).has("listener/allowed_cidrs", nil).has("listener/connection_limit", -1).has("listener/insert_headers", object{}).
		has("listener/timeout_client_data", 50000).has("listener/timeout_member_connect", 5000).has("listener/timeout_tcp_inspect", 0).has("listener/tags", []any{})
	monitorID := o.read("pools?loadbalancer_id="+id).has("pools/1", absent).has("pools/0/session_persistence/type", "SOURCE_IP").text("pools/0/healthmonitor_id")
	o.read("healthmonitors?pool_id="+poolID).is(200).has("healthmonitors/0/id", monitorID).has("healthmonitors/0/url_path", "/").has("healthmonitors/0/expected_codes", "200").
		has("healthmonitors/0/max_retries_down", 3).has("healthmonitors/0/admin_state_up", true).has("healthmonitors/0/pools", []object{{"id": poolID}})
	const inTree = "statuses/loadbalancer/listeners/0/pools/0/"
	o.read(o.balancer+"/statuses").is(200).has(inTree+"id", poolID)
	o.read(o.balancer+"/status").is(200).has(inTree+"health_monitor/type", "HTTP").has(inTree+"members/0/address", "10.77.0.201").
		has(inTree+"members/0/protocol_port", 30080).has(inTree+"members/0/monitor_port", absent).has(inTree+"members/0/provisioning_status", "ACTIVE")

	o.testBatches(pool, members[0])
	o.change(o.put("healthmonitors/"+monitorID, object{"admin_state_up": false}), 200)
	o.read("healthmonitors/"+monitorID).has("healthmonitor/admin_state_up", false)
	o.read(o.balancer+"/status").has(inTree+"health_monitor/id", monitorID)
	o.change(o.put(pool, object{"name": "q"}), 200)
	o.read(pool).has("pool/session_persistence/type", "SOURCE_IP")
	o.change(o.put(pool, object{"session_persistence": nil}), 200)
	o.read(pool).has("pool/session_persistence", nil)
	o.change(o.put(listener, object{"tags": []string{"a"}}), 200)
	o.read(listener).has("listener/tags", []string{"a"})
	o.change(o.put(listener, object{"tags": []any{}}), 200)
	o.read(listener).has("listener/tags", []any{})
	o.change(o.put(o.balancer, object{"tags": []any{}, "description": "d"}), 200).has("loadbalancer/provisioning_status", "PENDING_UPDATE")
	o.read(o.balancer).has("loadbalancer/tags", []any{}).has("loadbalancer/description", "d").has("loadbalancer/name", name)

	o.do(http.MethodDelete, o.balancer, nil).faults(400, " - it has children")
	o.do(http.MethodDelete, o.balancer+"?cascade=true", nil).is(204)
	o.do(http.MethodDelete, o.balancer+"?cascade=true", nil).faults(409, "Invalid state PENDING_DELETE of loadbalancer resource "+id)
	o.settle(o.balancer).is(404)
	o.read(pool).is(404)
	o.get(o.t, vipPort).is(404)
}

func (o *octavia) testBatches(pool string, first object) {
	batch := func(query string, members ...object) *response {
		return o.do(http.MethodPut, pool+"/members"+query, object{"members": append([]object{}, members...)})
	}
	member := pool + "/members/" + o.read(pool+"/members").has("members/0/monitor_port", 30081).text("members/0/id")
	bare, second := object{"address": first["address"], "protocol_port": first["protocol_port"]}, object{"address": "192.0.2.1", "protocol_port": 1}

	o.change(batch("", bare), 202)
	o.read(member).is(200).has("member/monitor_port", nil).has("member/weight", 1).has("member/name", "a").has("member/subnet_id", first["subnet_id"])
	o.change(batch("", first), 202)
	o.read(member).has("member/monitor_port", 30081)
	o.change(batch("", with(first, object{"monitor_port": nil})), 202)
	o.read(member).has("member/monitor_port", nil)

	batch("", second, second).faults(409, "Another member on this pool is already using ip 192.0.2.1 on protocol_port 1")
	assert.Contains(o.t, batch("", slices.Repeat([]object{second}, 3000)...).is(413).text("message"), "max_request_body_size (114688)")
	o.change(batch("?additive_only=true", second), 202)
	assert.Len(o.t, o.read(pool).list("pool/members"), 2)
	batch("", second).is(202)
	batch("", second).faults(409, "Pool "+strings.TrimPrefix(pool, "pools/")+" is immutable and cannot be updated.")
	o.settle(o.balancer)
	o.read(member).is(404)
	o.change(batch(""), 202)
	o.read(pool+"/members").has("members", []any{})
}

func (o *octavia) testStepwise() {
	portURL := o.neutron + "/v2.0/ports/" + o.freePortID
	port := o.get(o.t, portURL).is(200)
	defer func() { o.get(o.t, portURL).is(200) }() // It outlives the balancer.
	id := o.create(object{"name": o.prefix + "stepwise", "vip_port_id": port.text("port/id")}).
		has("loadbalancer/vip_address", port.text("port/fixed_ips/0/ip_address")).has("loadbalancer/vip_subnet_id", o.subnet).text("loadbalancer/id")
	defer o.destroy(o.balancer)
	o.put(o.balancer, object{"name": "x"}).faults(409, "Invalid state PENDING_CREATE of loadbalancer resource "+id)
	o.settle(o.balancer)

	tcp := object{"loadbalancer_id": id, "protocol": "TCP", "protocol_port": 53}
	listenerID := o.change(o.post("listeners", tcp), 201).has("listener/provisioning_status", "PENDING_CREATE").has("listener/default_pool_id", nil).text("listener/id")
	udpID := o.change(o.post("listeners", with(tcp, object{"protocol": "UDP"})), 201).text("listener/id")
	o.change(o.put("listeners/"+udpID, object{"allowed_cidrs": []string{"10.1.2.3/8"}}), 200)
	o.read("listeners/"+udpID).has("listener/allowed_cidrs", []string{"10.0.0.0/8"})
	o.change(o.put("listeners/"+udpID, object{"allowed_cidrs": []any{}}), 200)
	o.read("listeners/"+udpID).has("listener/allowed_cidrs", nil)
	o.post("listeners", with(tcp, object{"protocol": "HTTP"})).faults(409, "Another Listener on this Load Balancer")
	barbican := o.endpoint(o.login(o.t, o.logins[openstacktest.AuthPassword]), "key-manager", "public")
	o.get(o.t, barbican+"/v1/containers/"+unknownID).is(404)
	o.get(o.t, barbican+"/v1/secrets/"+unknownID).is(404).has("title", "Not Found")
	for _, fields := range []object{
		{"protocol": "TERMINATED_HTTPS"}, {"protocol": "TERMINATED_HTTPS", "default_tls_container_ref": barbican + "/v1/secrets/" + unknownID},
		{"insert_headers": object{"X-Forwarded-For": "true"}}, {"protocol": "HTTP", "insert_headers": object{"X-Bogus": "true"}},
		{"allowed_cidrs": []string{"fd00::/8"}}, {"connection_limit": -2}, {"timeout_client_data": 2073600001}, {"protocol": "tcp"},
	} {
		o.post("listeners", with(with(tcp, object{"protocol_port": 443}), fields)).is(400)
	}

	fields := object{"listener_id": listenerID, "protocol": "TCP", "lb_algorithm": "ROUND_ROBIN"}
	o.post("pools", with(fields, object{"listener_id": udpID})).faults(400, "The pool protocol 'TCP' is invalid while the listener protocol is 'UDP'.")
	o.post("pools", with(fields, object{"lb_algorithm": "SOURCE_IP_PORT"})).is(501)
	poolID := o.change(o.post("pools", fields), 201).has("pool/listeners", []object{{"id": listenerID}}).text("pool/id")
	pool := "pools/" + poolID
	o.post("pools", fields).faults(409, "This listener already has a default pool")
	o.read(o.balancer + "/status").is(200)

	fields = object{"address": "192.0.2.1", "protocol_port": 1}
	o.post(pool+"/members", with(fields, object{"subnet_id": unknownID})).faults(400, "Subnet "+unknownID+" not found.")
	member := pool + "/members/" + o.change(o.post(pool+"/members", fields), 201).has("member/subnet_id", nil).text("member/id")
	o.post(pool+"/members", fields).faults(409, "Another member")
	o.change(o.put(member, object{"weight": 0}), 200)
	o.read(member).has("member/weight", 0)

	fields = object{"pool_id": poolID, "type": "TCP", "delay": 5, "timeout": 3, "max_retries": 1}
	for _, more := range []object{{"type": "UDP-CONNECT"}, {"url_path": "/"}, {"max_retries": 11}} {
		o.post("healthmonitors", with(fields, more)).is(400)
	}
	monitor := "healthmonitors/" + o.change(o.post("healthmonitors", fields), 201).has("healthmonitor/url_path", nil).text("healthmonitor/id")
	o.post("healthmonitors", fields).faults(409, "This pool already has a health monitor")
	for path, fixed := range map[string]object{
		o.balancer: {"provider": "amphora"}, "listeners/" + listenerID: {"protocol_port": 54}, pool: {"protocol": "TCP"}, member: {"protocol_port": 2}, monitor: {"type": "TCP"},
	} {
		o.put(path, fixed).is(400)
	}

	o.change(o.do(http.MethodDelete, "listeners/"+listenerID, nil), 204)
	o.read(pool).is(200).has("pool/listeners", []any{})
	o.read("listeners?load_balancer_id="+id).has("listeners/0/id", udpID).has("listeners/1", absent)
	assert.NotContains(o.t, string(o.read(o.balancer+"/status").raw), poolID, "the tree omits a pool of no listener")
	o.put("listeners/"+udpID, object{"default_pool_id": poolID}).is(400)
	// Octavia 16 sometimes answers 500 if the listener's create names the pool.
	listenerID = o.change(o.post("listeners", tcp), 201).text("listener/id")
	o.change(o.put("listeners/"+listenerID, object{"default_pool_id": poolID}), 200)
	o.read("listeners/"+listenerID).has("listener/default_pool_id", poolID)
	for _, path := range []string{monitor, member, pool} {
		o.change(o.do(http.MethodDelete, path, nil), 204)
		o.read(path).is(404)
	}
}
