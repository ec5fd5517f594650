package openstacktest_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/openstacktest"
)

func TestHandleAddsAService(t *testing.T) {
	const dns openstacktest.Service = "dns"
	for _, opts := range []openstacktest.Options{{}, {InMemory: true, TLS: true}} {
		opts.Regions = []openstacktest.RegionOptions{{Name: "east"}, {Name: "west"}}
		inner := &recorder{TB: t}
		cloud := openstacktest.NewWithOptions(inner, opts)
		c := connect(t, cloud, "east")
		for _, pattern := range []string{"GET /{$}", "GET /v2/zones"} {
			c.region.Handle(dns, pattern, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") })
		}
		login, err := c.login()
		require.NoError(t, err)
		assert.Contains(t, login.body, `"`+c.region.URL(dns)+`"`)
		assert.Panics(t, func() { cloud.Region("west").URL(dns) }, "only east has it")

		cloud.ResetRequests()
		c.region.Fail(openstacktest.Fault{Service: dns, Status: 503, Times: 1})
		assert.Equal(t, 503, c.status(dns, "/v2/zones"))
		assert.Equal(t, 200, c.status(dns, "/v2/zones"))
		assert.Equal(t, "east dns GET /v2/zones", cloud.Requests()[1].String())
		assert.Equal(t, 501, c.status(dns, "/v2/quotas"))
		c.region.RevokeTokens()
		assert.Equal(t, 401, c.status(dns, "/v2/zones"))
		assert.Equal(t, 200, c.status(dns, "/"))

		inner.cleanup()
		assert.Equal(t, []string{"openstacktest does not implement this call: dns GET /v2/quotas; answer it with Region.Handle"}, inner.errors)
		assert.Panics(t, func() { c.region.Handle("placement", "/", http.NotFound) }, "the cloud is closed")
	}
}

func TestHandleReplacesTheCallsOfMachineControllers(t *testing.T) {
	_, c := inMemory(t, openstacktest.Options{})
	teapot := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) }
	c.region.Handle(network, "/ports", teapot)
	c.neutron(http.StatusTeapot, "", http.MethodPost, "ports", "{}")
	c.neutron(200, `"ports":[]`, http.MethodGet, "ports", "")
	c.neutron(400, "NeutronError", http.MethodPost, "networks", "{}")

	router := "routers/" + c.region.AddRouter(openstacktest.Router{}).ID
	c.region.Handle(network, "PUT /routers/{id}", teapot)
	c.neutron(http.StatusTeapot, "", http.MethodPut, router, `{"router":{"name":"a"}}`)
	c.neutron(200, `"routes":[]`, http.MethodPut, router, `{"router":{"routes":[]}}`)
}
