package openstacktest_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/openstacktest"
)

// octavia makes a request, such as "GET pools/ID", and expects a status and some text.
func (c *client) octavia(status int, text, request, body string) string {
	c.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	a, err := c.do(c.t.Context(), method, c.region.URL(openstacktest.LoadBalancing)+"/v2.0/lbaas/"+path, body)
	require.NoError(c.t, err)
	assert.Equal(c.t, status, a.status, "%s %s: %s", request, body, a.body)
	assert.Contains(c.t, a.body, text, request)
	return a.body
}

// createBalancer returns the path of the new balancer. More fields start with a comma.
func (c *client) createBalancer(status int, more string) string {
	c.t.Helper()
	var made struct{ LoadBalancer struct{ ID string } }
	body := fmt.Sprintf(`{"loadbalancer":{"vip_subnet_id":%q%s}}`, c.region.Network("private").Subnets[0].ID, more)
	require.NoError(c.t, json.Unmarshal([]byte(c.octavia(status, "", "POST loadbalancers", body)), &made))
	return "loadbalancers/" + made.LoadBalancer.ID
}

func webBalancer() openstacktest.LoadBalancer {
	return openstacktest.LoadBalancer{ID: "lb", Listeners: []openstacktest.Listener{{ID: "web", Port: 80, Pool: &openstacktest.Pool{
		ID: "pool", Members: []openstacktest.Member{{ID: "one", Address: netip.MustParseAddr("10.1.0.9"), Port: 30080}},
	}}}}
}

func TestPendingUntilMet(t *testing.T) {
	_, c := inMemory(t, openstacktest.Options{})
	lb := c.createBalancer(201, "")
	c.octavia(200, "[]", "GET loadbalancers?name=other", "")
	c.octavia(200, "PENDING_CREATE", "GET loadbalancers", "")
	c.octavia(200, "PENDING_UPDATE", "PUT "+lb, `{"loadbalancer":{"name":"a"}}`)
	c.octavia(409, "Invalid state PENDING_UPDATE", "DELETE "+lb, "")
	c.octavia(204, "", "DELETE "+lb, "")
	c.octavia(200, "PENDING_DELETE", "GET "+lb, "")
	c.octavia(404, "", "GET "+lb, "")

	c.createBalancer(201, "")
	assert.Equal(t, "ACTIVE", c.region.LoadBalancers()[0].Status)
}

func TestPendingForATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, c := inMemory(t, openstacktest.Options{CreateTime: time.Minute, ChangeTime: time.Second})
		lb := c.createBalancer(201, "")
		time.Sleep(time.Minute - 1)
		c.octavia(200, "PENDING_CREATE", "GET "+lb, "")
		assert.Equal(t, "PENDING_CREATE", c.region.LoadBalancers()[0].Status)
		time.Sleep(time.Nanosecond)
		c.octavia(204, "", "DELETE "+lb, "")
		assert.Len(t, c.region.Ports(), 1)
		time.Sleep(time.Second)
		assert.Empty(t, c.region.Ports())

		c.region.AddLoadBalancer(webBalancer())
		c.octavia(202, "", "PUT pools/pool/members", `{"members":[{"address":"10.1.0.8","protocol_port":1}]}`)
		c.octavia(200, "PENDING_DELETE", "GET pools/pool/members/one", "")
		time.Sleep(time.Second)
		c.octavia(404, "", "GET pools/pool/members/one", "")
	})
}

func TestBalancersInError(t *testing.T) {
	_, c := inMemory(t, openstacktest.Options{})
	c.region.FailCreates(1)
	failed, good := c.createBalancer(201, `,"listeners":[{"protocol":"TCP","protocol_port":1}]`), c.createBalancer(201, "")
	c.region.LoadBalancers()
	c.octavia(200, `"ACTIVE"`, "GET "+good, "")
	c.octavia(409, "Invalid state ERROR", "PUT "+failed, `{"loadbalancer":{"name":"a"}}`)
	c.octavia(200, "PENDING_CREATE", "GET listeners", "")
	c.octavia(204, "", "DELETE "+failed+"?cascade=true", "")

	c.region.AddLoadBalancer(webBalancer())
	c.region.UpdateLoadBalancer("lb", func(lb *openstacktest.LoadBalancer) { lb.Listeners[0].Pool.Status = "ERROR" })
	c.octavia(409, "Pool pool is immutable", "PUT pools/pool/members", `{"members":[]}`)
	c.octavia(204, "", "DELETE pools/pool", "")
	c.region.UpdateLoadBalancer("lb", func(lb *openstacktest.LoadBalancer) { lb.Status = "PENDING_UPDATE" })
	for range 2 {
		c.octavia(409, "Load Balancer lb is immutable", "DELETE listeners/web", "")
	}
}

func TestBalancersAreFilledInAndCopied(t *testing.T) {
	_, c := inMemory(t, openstacktest.Options{})
	r, given := c.region, webBalancer()
	given.PortID = "vip"
	lb := r.AddLoadBalancer(given)
	assert.Zero(t, given.Listeners[0].Pool.Members[0].Weight)
	assert.Equal(t, []netip.Addr{lb.VIP}, r.Ports()[0].FixedIPs)
	assert.Equal(t, []openstacktest.LoadBalancer{lb}, r.LoadBalancers())
	lb.Listeners[0].Pool.Members[0].Weight = 7
	c.octavia(200, `"weight":1`, "GET pools/pool/members", "")
	c.octavia(200, `"timeout_client_data":50000`, "GET listeners/web", "")
	r.UpdateLoadBalancer("lb", func(lb *openstacktest.LoadBalancer) { lb.Listeners[0].Pool.Members[0].Weight = 0 })
	c.octavia(200, `"weight":0`, "GET pools/pool/members", "")

	assert.Panics(t, func() { r.AddLoadBalancer(webBalancer()) })
	assert.Panics(t, func() { r.AddLoadBalancer(openstacktest.LoadBalancer{VIP: lb.VIP}) })
	assert.Panics(t, func() { r.UpdateLoadBalancer("lb", func(lb *openstacktest.LoadBalancer) { lb.VIP = lb.VIP.Next() }) })
	assert.Panics(t, func() { r.DeleteLoadBalancer("web") })

	r.AddFloatingIP(openstacktest.FloatingIP{PortID: "vip"})
	r.DeleteLoadBalancer("lb")
	assert.Empty(t, r.Ports())
	assert.Empty(t, r.FloatingIPs()[0].PortID)
}

func TestOctaviaVersions(t *testing.T) {
	const pool = `,"pools":[{"name":"p","lb_algorithm":"ROUND_ROBIN","protocol":`
	for since, fields := range map[int]string{
		1:  `,"listeners":[{"protocol":"TCP","protocol_port":1,"timeout_client_data":1}]`,
		5:  `,"tags":["a"]`,
		6:  `,"flavor_id":"f"`,
		12: `,"listeners":[{"protocol":"TCP","protocol_port":1,"allowed_cidrs":[]}]`,
		14: `,"availability_zone":"z"`,
		16: pool + `"UDP","healthmonitor":{"type":"HTTP","delay":1,"timeout":1,"max_retries":1}}]`,
		22: pool + `"PROXYV2"}]`,
		23: pool + `"SCTP"}]`,
		26: `,"additional_vips":[]`,
		29: `,"vip_sg_ids":[]`,
	} {
		for minor, status := range map[int]int{since - 1: 400, since: 201} {
			_, c := inMemory(t, openstacktest.Options{Regions: []openstacktest.RegionOptions{{Name: "r", OctaviaVersion: fmt.Sprint("2.", minor)}}})
			c.createBalancer(status, fields)
			fitsSchema := status == 201 || since == 16
			assert.Equal(t, fitsSchema, len(c.region.Ports()) == 1, "the port is made once the body fits the schema")
		}
	}
}

func TestOVN(t *testing.T) {
	_, c := inMemory(t, openstacktest.Options{})
	const tree = `,"provider":"ovn","listeners":[{"protocol":"TCP","protocol_port":1,"default_pool":{"name":"p","protocol":"TCP","lb_algorithm":"SOURCE_IP_PORT",` +
		`"members":[{"address":"10.1.0.9","protocol_port":2}],"healthmonitor":{"type":"TCP","delay":1,"timeout":1,"max_retries":1}}}]`
	c.createBalancer(201, tree)
	for old, unsupported := range map[string]string{
		`"SOURCE_IP_PORT"`: `"ROUND_ROBIN"`, `"type":"TCP"`: `"type":"HTTP"`, `"p","protocol":"TCP"`: `"p","protocol":"PROXY"`, `10.1.0.9`: `fd00::9`,
		`_port":1`: `_port":1,"allowed_cidrs":["10.0.0.0/8"]`, `_port":2`: `_port":2,"monitor_port":3`,
	} {
		c.createBalancer(501, strings.Replace(tree, old, unsupported, 1))
	}
}

func TestOctaviaQuotaAndShortcuts(t *testing.T) {
	_, c := inMemory(t, openstacktest.Options{})
	c.region.AddLoadBalancer(webBalancer())
	const listener = `{"listener":{"loadbalancer_id":"lb","protocol":"TCP","protocol_port":1%s}}`
	c.octavia(400, "default_pool", "POST listeners", fmt.Sprintf(listener, `,"default_pool":{"name":"p"}`))
	c.octavia(400, "members", "POST pools", `{"pool":{"loadbalancer_id":"lb","protocol":"TCP","lb_algorithm":"ROUND_ROBIN","members":[]}}`)

	c.region.SetQuota(openstacktest.Quota{LoadBalancers: 2, Listeners: 2})
	c.createBalancer(403, `,"listeners":[{"protocol":"TCP","protocol_port":1},{"protocol":"TCP","protocol_port":2}]`)
	c.createBalancer(201, `,"listeners":[{"protocol":"TCP","protocol_port":1}]`)
	c.createBalancer(403, "")
	c.octavia(403, "Quota has been met for resources: Listener", "POST listeners", fmt.Sprintf(listener, ""))
}

func TestCertificates(t *testing.T) {
	_, c := inMemory(t, openstacktest.Options{})
	secret, container := c.region.AddSecret(), c.region.AddContainer()
	for _, ref := range []string{secret, container} {
		a, err := c.do(t.Context(), http.MethodGet, ref, "")
		require.NoError(t, err)
		assert.Contains(t, a.body, `_ref":"`+ref)
	}
	for ref, status := range map[string]int{secret: 201, container: 201, "https://vault.example/v1/tls": 201, secret + "0": 400, "name": 400} {
		c.createBalancer(status, fmt.Sprintf(`,"listeners":[{"protocol":"TERMINATED_HTTPS","protocol_port":443,"default_tls_container_ref":%q}]`, ref))
	}
}

func BenchmarkLookupAmong1000Balancers(b *testing.B) {
	_, c := inMemory(b, openstacktest.Options{})
	for i := range 1000 {
		c.region.AddLoadBalancer(openstacktest.LoadBalancer{Name: fmt.Sprint("lb-", i), Listeners: []openstacktest.Listener{{Port: 80, Pool: &openstacktest.Pool{}}}})
	}
	for b.Loop() {
		c.octavia(200, "lb-500", "GET loadbalancers?name=lb-500", "")
	}
}

func TestPoolTags(t *testing.T) {
	_, c := inMemory(t, openstacktest.Options{})
	lb := webBalancer()
	lb.Listeners[0].Pool.Tags = []string{"given"}
	c.region.AddLoadBalancer(lb)
	lb.Listeners[0].Pool.Tags[0] = "the fake keeps a copy"
	c.octavia(200, `"tags":["given"]`, "GET pools/pool", "")
	c.octavia(200, "", "PUT pools/pool", `{"pool":{"tags":["a","b"]}}`)
	assert.Equal(t, []string{"a", "b"}, c.region.LoadBalancers()[0].Listeners[0].Pool.Tags)
}

func TestAVendorsProviderBehavesAsAmphora(t *testing.T) {
	_, c := inMemory(t, openstacktest.Options{Regions: []openstacktest.RegionOptions{{Name: "r", Providers: []string{"amphora", "vendor"}}}})
	c.octavia(200, `"name":"vendor"`, "GET providers", "")
	c.createBalancer(400, `,"provider":"ovn"`)
	c.createBalancer(201, `,"provider":"vendor","listeners":[{"protocol":"PROMETHEUS","protocol_port":9100},
		{"protocol":"HTTP","protocol_port":80,"allowed_cidrs":["10.0.0.0/8"],"insert_headers":{"X-Forwarded-Proto":"true"},
		"default_pool":{"name":"web","protocol":"HTTP","lb_algorithm":"ROUND_ROBIN"}}]`)
	lb := c.region.LoadBalancers()[0]
	assert.Equal(t, []string{"vendor", "ACTIVE"}, []string{lb.Provider, lb.Status})
	c.neutron(200, `"device_owner":"Octavia"`, http.MethodGet, "ports/"+lb.PortID, "")
}

// The lab answers these updates in the same way. They are not in the conformance suite
// because its Octavia hands them to the worker all the same, where they disturb later changes.
func TestTagsThatClashInAnUpdate(t *testing.T) {
	_, c := inMemory(t, openstacktest.Options{})
	lb := webBalancer()
	lb.Tags, lb.Listeners[0].Tags, lb.Listeners[0].Pool.Tags = []string{"a"}, []string{"a"}, []string{"a"}
	lb = c.region.AddLoadBalancer(lb)
	for kind, id := range map[string]string{"loadbalancer": "lb", "listener": "web", "pool": "pool"} {
		for _, tags := range []string{`"b","b"`, `"b","B"`, `"A"`} {
			c.octavia(500, "Duplicate entry", "PUT "+kind+"s/"+id, fmt.Sprintf(`{%q:{"tags":[%s]}}`, kind, tags))
		}
	}
	assert.Equal(t, []openstacktest.LoadBalancer{lb}, c.region.LoadBalancers())
}
