package conformance_test

import (
	"strings"

	"github.com/stretchr/testify/assert"
)

// testTagsHeadersAndMetrics shares one balancer among its cases, since a real one is slow to make.
func (o *octavia) testTagsHeadersAndMetrics() {
	pool := object{"name": "web", "protocol": "HTTP", "lb_algorithm": "ROUND_ROBIN", "tags": []string{"pool"}}
	web := object{
		"protocol": "HTTP", "protocol_port": 80, "tags": []string{"listener"}, "default_pool": pool,
		"insert_headers": object{"X-Forwarded-Proto": "true", "X-Forwarded-Port": "true"},
	}
	metrics := object{"protocol": "PROMETHEUS", "protocol_port": 9100}
	balancer := object{"name": o.prefix + "settings", "vip_network_id": o.storageID, "tags": []string{"loadbalancer"}}
	o.post("loadbalancers", with(balancer, object{"listeners": []object{with(metrics, object{"default_pool": pool})}})).faults(400, noChildren)

	o.post("loadbalancers", with(balancer, object{"tags": []string{"a", "a"}})).faults(409, "Already an entity with that specified id.")
	made := o.create(with(balancer, object{"listeners": []object{web, metrics}})).has("loadbalancer/pools/0/tags", []string{"pool"})
	defer o.destroy(o.balancer)
	o.settle(o.balancer).has("loadbalancer/provisioning_status", "ACTIVE")
	id, poolID := made.text("loadbalancer/id"), made.text("loadbalancer/pools/0/id")
	listenerID := func(protocol string) string {
		return o.read("listeners?load_balancer_id=" + id + "&protocol=" + protocol).text("listeners/0/id")
	}
	o.read("pools?tags=pool&loadbalancer_id="+id).has("pools/0/id", poolID)
	o.read("pools?not-tags=pool&loadbalancer_id="+id).has("pools", []any{})

	o.testTags("loadbalancer", id)
	o.testTags("listener", listenerID("HTTP"))
	o.testTags("pool", poolID)
	o.testHeaders("listeners/" + listenerID("HTTP"))
	o.testMetrics(id, listenerID("PROMETHEUS"), poolID)
}

// testTags needs a resource whose one tag is the name of its kind.
func (o *octavia) testTags(kind, id string) {
	path, longest := kind+"s/"+id, strings.Repeat("é", 255)
	holds := func(want ...any) {
		o.t.Helper()
		assert.ElementsMatch(o.t, want, o.read(path).list(kind+"/tags"), kind)
	}
	holds(kind)
	o.put(path, object{"tags": []string{longest + "x"}}).is(400)
	o.change(o.put(path, object{"tags": []string{"a,b", longest}}), 200)
	holds("a,b", longest)
	o.change(o.put(path, object{"description": "null keeps the tags", "tags": nil}), 200)
	holds("a,b", longest)
	o.change(o.put(path, object{"tags": []string{}}), 200)
	holds()
}

func (o *octavia) testHeaders(listener string) {
	put := func(headers object) *response { return o.put(listener, object{"insert_headers": headers}) }
	o.read(listener).has("listener/insert_headers", object{"X-Forwarded-Proto": "true", "X-Forwarded-Port": "true"})
	for _, headers := range []object{
		{"x-forwarded-proto": "true"}, {"X-Forwarded-Host": "true"}, {"X-SSL-Client-CN": "true"}, {"X-Forwarded-Port": strings.Repeat("x", 256)},
	} {
		put(headers).is(400)
	}
	// An update replaces all headers, and any text passes as a value.
	o.change(put(object{"X-Forwarded-Port": "perhaps"}), 200)
	o.read(listener).has("listener/insert_headers", object{"X-Forwarded-Port": "perhaps"})
	o.change(put(object{}), 200)
	o.read(listener).has("listener/insert_headers", object{})
}

const noChildren = "Protocol PROMETHEUS listeners cannot have child objects."

func (o *octavia) testMetrics(balancerID, listenerID, poolID string) {
	listener := "listeners/" + listenerID
	o.read(listener).has("listener/protocol", "PROMETHEUS").has("listener/default_pool_id", nil).has("listener/provisioning_status", "ACTIVE")
	pool := object{"protocol": "HTTP", "lb_algorithm": "ROUND_ROBIN"}
	o.post("pools", with(pool, object{"listener_id": listenerID})).faults(400, noChildren)
	o.post("pools", with(pool, object{"loadbalancer_id": balancerID, "protocol": "PROMETHEUS"})).is(400)
	o.put(listener, object{"default_pool_id": poolID}).faults(400, noChildren)
	o.put(listener, object{"insert_headers": object{"X-Forwarded-Proto": "true"}}).faults(400, "a PROMETHEUS protocol listener")
	o.change(o.put(listener, object{"allowed_cidrs": []string{"10.0.0.0/8"}}), 200)
	o.read(listener).has("listener/allowed_cidrs", []string{"10.0.0.0/8"})

	second := object{"loadbalancer_id": balancerID, "protocol": "PROMETHEUS", "protocol_port": 9101}
	o.post("listeners", with(second, object{"protocol_port": 80})).faults(409, "Another Listener")
	o.post("listeners", with(second, object{"default_pool_id": poolID})).faults(400, noChildren)
	o.change(o.post("listeners", second), 201).has("listener/protocol", "PROMETHEUS")
}
