package openstacktest_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/openstacktest"
)

// lbaas is like octavia, for Neutron-LBaaS. It ends the change that it starts.
func (c *client) lbaas(status int, text, request, body string) string {
	c.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	a, err := c.do(c.t.Context(), method, c.region.URL(network)+"/v2.0/lbaas/"+path, body)
	require.NoError(c.t, err)
	assert.Equal(c.t, status, a.status, "%s %s: %s", request, body, a.body)
	assert.Contains(c.t, a.body, text, request)
	c.region.LoadBalancers()
	return a.body
}

func withLBaaS(t *testing.T, alone bool) *client {
	_, c := inMemory(t, openstacktest.Options{Regions: []openstacktest.RegionOptions{{Name: "old", NeutronLBaaS: true, NoOctavia: alone}}})
	return c
}

func TestBackendsKeepTheirOwnBalancers(t *testing.T) {
	c := withLBaaS(t, false)
	assert.Equal(t, 200, c.status(network, "/v2.0/extensions/lbaasv2"))
	c.region.AddLoadBalancer(openstacktest.LoadBalancer{ID: "old", NeutronLBaaS: true})
	c.region.AddLoadBalancer(openstacktest.LoadBalancer{ID: "new"})
	assert.NotContains(t, c.lbaas(200, `"haproxy"`, "GET loadbalancers?tags=ignored", ""), `"new"`)
	assert.NotContains(t, c.octavia(200, `"amphora"`, "GET loadbalancers", ""), `"old"`)
	assert.NotContains(t, c.lbaas(200, "tenant_id", "GET loadbalancers/old", ""), "project_id")
	c.lbaas(404, `"NeutronError"`, "GET loadbalancers/new", "")
	c.octavia(404, "faultstring", "GET loadbalancers/old", "")

	_, plain := inMemory(t, openstacktest.Options{})
	assert.Equal(t, 404, plain.status(network, "/v2.0/extensions/lbaasv2"))
	assert.Panics(t, func() { plain.region.AddLoadBalancer(openstacktest.LoadBalancer{NeutronLBaaS: true}) })
	assert.Panics(t, func() { withLBaaS(t, true).region.URL(openstacktest.LoadBalancing) })
}

func TestLBaaSRefusesWhatItLacks(t *testing.T) {
	c := withLBaaS(t, true)
	c.region.AddLoadBalancer(webBalancer())
	subnet := c.region.Network("private").Subnets[0].ID
	for _, kind := range []struct {
		path, body, good string
		bad              []string
	}{
		{"loadbalancers", `{"loadbalancer":{"vip_subnet_id":"` + subnet + `",%s}}`, `"provider":"haproxy"`, []string{
			`"tags":[]`, `"listeners":[]`, `"provider":"amphora"`, `"vip_port_id":"p"`, `"vip_network_id":"n"`, `"project_id":"p"`, `"additional_vips":[]`,
		}},
		{"listeners", `{"listener":{"loadbalancer_id":"lb","protocol_port":81,%s}}`, `"protocol":"TCP"`, []string{
			`"protocol":"UDP"`, `"protocol":"SCTP"`, `"protocol":"TCP","allowed_cidrs":[]`, `"protocol":"TCP","timeout_client_data":1`, `"protocol":"HTTP","insert_headers":{}`,
		}},
		{"pools", `{"pool":{"loadbalancer_id":"lb","lb_algorithm":"ROUND_ROBIN",%s}}`, `"protocol":"TCP"`, []string{`"protocol":"PROXY"`}},
		{"pools/pool/members", `{"member":{"address":"10.1.0.8","protocol_port":1,%s}}`, `"subnet_id":"` + subnet + `"`, []string{
			`"name":"no subnet"`, `"subnet_id":"` + subnet + `","monitor_port":2`,
		}},
		{"healthmonitors", `{"healthmonitor":{"pool_id":"pool","delay":5,"timeout":3,"max_retries":1,%s}}`, `"type":"TCP"`, []string{`"type":"TCP","max_retries_down":3`}},
	} {
		for _, fields := range kind.bad {
			c.lbaas(400, "NeutronError", "POST "+kind.path, fmt.Sprintf(kind.body, fields))
		}
		c.lbaas(201, "tenant_id", "POST "+kind.path, fmt.Sprintf(kind.body, kind.good))
	}
	c.lbaas(409, "already using", "POST listeners", `{"listener":{"loadbalancer_id":"lb","protocol_port":80,"protocol":"HTTP"}}`)
	c.lbaas(404, "HTTPNotFound", "PUT pools/pool/members", `{"members":[]}`)
	c.lbaas(404, "HTTPNotFound", "GET loadbalancers/lb/status", "")
	c.lbaas(200, `"healthmonitor"`, "GET loadbalancers/lb/statuses", "")
}

func TestLBaaSDeletesFromTheBottom(t *testing.T) {
	c, lb := withLBaaS(t, true), webBalancer()
	lb.Listeners[0].Pool.Monitor = &openstacktest.Monitor{ID: "probe"}
	c.region.AddLoadBalancer(lb)
	order := []string{"healthmonitors/probe", "pools/pool", "listeners/web", "loadbalancers/lb?cascade=true"}
	for i, next := range order {
		for _, early := range order[i+1:] {
			c.lbaas(409, "EntityInUse", "DELETE "+early, "")
		}
		c.lbaas(204, "", "DELETE "+next, "")
	}
	assert.Empty(t, c.region.LoadBalancers())
	assert.Empty(t, c.region.Ports())
}

func TestLBaaSTakesWritesInError(t *testing.T) {
	c, lb := withLBaaS(t, true), webBalancer()
	lb.Status = "PENDING_UPDATE"
	c.region.AddLoadBalancer(lb)
	c.lbaas(409, "StateInvalid", "DELETE pools/pool/members/one", "")
	c.region.UpdateLoadBalancer("lb", func(lb *openstacktest.LoadBalancer) { lb.Status = "ERROR" })
	c.lbaas(204, "", "DELETE pools/pool/members/one", "")
	assert.Equal(t, "ACTIVE", c.region.LoadBalancers()[0].Status)
}
