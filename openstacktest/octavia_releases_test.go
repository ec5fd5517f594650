package openstacktest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/regionstack/regionstack/openstacktest"
)

// The lab's Octavia cannot show what these tests check. It was read from the source of later releases.

func atVersion(t *testing.T, version string) *client {
	_, c := inMemory(t, openstacktest.Options{Regions: []openstacktest.RegionOptions{{Name: "r", OctaviaVersion: version}}})
	return c
}

func TestAFailedChangeShowsOnlyInTheChild(t *testing.T) {
	c := atVersion(t, "")
	c.region.AddLoadBalancer(webBalancer())
	c.region.FailChanges(1)
	c.octavia(200, "", "PUT listeners/web", `{"listener":{"connection_limit":7}}`)
	lb := c.region.LoadBalancers()[0]
	assert.Equal(t, []string{"ACTIVE", "ERROR"}, []string{lb.Status, lb.Listeners[0].Status})
	assert.Equal(t, 7, lb.Listeners[0].ConnectionLimit)

	c.octavia(200, "", "PUT pools/pool/members/one", `{"member":{"weight":2}}`)
	assert.Empty(t, c.region.LoadBalancers()[0].Listeners[0].Status, "a good write below the listener hides its ERROR")

	c.region.FailChanges(1)
	c.octavia(204, "", "DELETE pools/pool/members/one", "")
	assert.Equal(t, "ERROR", c.region.LoadBalancers()[0].Listeners[0].Pool.Members[0].Status)
}

func TestSourceRangesInOneCallByVersion(t *testing.T) {
	const listener = `,"listeners":[{"protocol":"TCP","protocol_port":1,"allowed_cidrs":["0.0.0.0/0"]}]`
	for version, status := range map[string]int{"2.26": 201, "2.27": 400, "2.28": 400, "2.30": 201} {
		atVersion(t, version).createBalancer(status, listener)
	}
	atVersion(t, "2.30").createBalancer(400, listener+`,"vip_sg_ids":["group"]`)
}

func TestAPoolUpdateOnOVNByVersion(t *testing.T) {
	for _, test := range []struct{ version, fields, want string }{
		{"2.26", `"name":"a"`, "ACTIVE"},
		{"2.27", `"name":"a"`, "ERROR"},
		{"2.27", `"name":"a","admin_state_up":true`, "ACTIVE"},
	} {
		c := atVersion(t, test.version)
		lb := webBalancer()
		lb.Provider = "ovn"
		c.region.AddLoadBalancer(lb)
		c.octavia(200, "", "PUT pools/pool", `{"pool":{`+test.fields+`}}`)
		assert.Equal(t, test.want, c.region.LoadBalancers()[0].Listeners[0].Pool.Status, test)
	}
}

func TestOnlyEnabledProvidersAreOffered(t *testing.T) {
	_, c := inMemory(t, openstacktest.Options{Regions: []openstacktest.RegionOptions{{Name: "r", Providers: []string{"ovn"}}}})
	c.octavia(200, `"providers":[{"description":"ovn","name":"ovn"}]`, "GET providers", "")
	c.createBalancer(400, `,"provider":"amphora"`)
	c.createBalancer(201, "")
	assert.Equal(t, "ovn", c.region.LoadBalancers()[0].Provider)
}

func TestPrometheusListenersByVersion(t *testing.T) {
	const listener = `,"listeners":[{"protocol":"PROMETHEUS","protocol_port":9100}]`
	for version, status := range map[string]int{"2.24": 400, "2.25": 201} {
		atVersion(t, version).createBalancer(status, listener)
	}
}
