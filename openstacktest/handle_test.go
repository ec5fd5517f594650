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

func teapot(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) }

func TestHandleReplacesAnyCall(t *testing.T) {
	for _, tt := range []struct {
		service       openstacktest.Service
		pattern, path string
	}{
		{compute, "GET /limits", "/limits"},
		{compute, "GET /flavors/detail", "/flavors/detail"},
		{compute, "GET /{$}", ""},
		{compute, "/", "/servers"},
		{identity, "GET /auth/catalog", "/auth/catalog"},
		{network, "/ports", "/v2.0/ports"},
		{network, "GET /{$}", "/"},
		{network, "GET /healthcheck", "/healthcheck"},
		{openstacktest.LoadBalancing, "GET /lbaas/", "/v2.0/lbaas/providers"},
		{openstacktest.KeyManager, "GET /secrets/{id}", "/v1/secrets/a"},
		{openstacktest.Images, "GET /images", "/v2/images"},
		{openstacktest.BlockStorage, "GET /volumes/detail", "/volumes/detail"},
	} {
		_, c := inMemory(t, openstacktest.Options{})
		c.region.Handle(tt.service, tt.pattern, teapot)
		assert.Equal(t, http.StatusTeapot, c.status(tt.service, tt.path), "%s %s", tt.service, tt.pattern)
	}
}

func TestHandleLeavesOtherCallsToTheFake(t *testing.T) {
	_, c := inMemory(t, openstacktest.Options{})
	c.region.Handle(network, "POST /ports", teapot)
	c.region.Handle(network, "GET /ports/", teapot) // A ServeMux would redirect /ports to it.
	c.neutron(200, `"ports":[]`, http.MethodGet, "ports", "")
	c.neutron(400, "NeutronError", http.MethodPost, "networks", "{}")
}

func TestHandleAndWrapRefuseWhatTheyWouldNeverCall(t *testing.T) {
	_, c := inMemory(t, openstacktest.Options{})
	pass := func(w http.ResponseWriter, r *http.Request, next http.Handler) { next.ServeHTTP(w, r) }
	for _, tt := range []struct {
		service       openstacktest.Service
		pattern, want string
	}{
		{compute, "GET /v2.1/limits", "leave out /v2.1"},
		{network, "/v2.0/", "leave out /v2.0"},
		{openstacktest.LoadBalancing, "GET /v2.0/lbaas/pools", "leave out /v2.0"},
		{identity, "GET /internal/v3/projects", "leave out /internal"},
		{compute, "GET /" + c.region.ProjectID() + "/limits", "leave out the project"},
		{openstacktest.BlockStorage, "GET /{project}/types", "leave out the project"},
		{compute, "GET servers/detail", "start the path with a slash"},
		{compute, "get /limits", "no method get"},
		{compute, "GET /servers?name=a", "leave out the query"},
		{compute, "/servers//detail", "empty segment"},
		{compute, "GET /limits ", "space at its end"},
		{compute, "GET /servers/{id", "openstacktest: parsing"},
		{compute, "", "openstacktest: "},
	} {
		assert.Contains(t, panicOf(func() { c.region.Handle(tt.service, tt.pattern, teapot) }), tt.want, tt.pattern)
		assert.Contains(t, panicOf(func() { c.region.Wrap(tt.service, tt.pattern, pass) }), tt.want, tt.pattern)
	}
	c.region.Handle(compute, "GET /limits", teapot)
	assert.Contains(t, panicOf(func() { c.region.Handle(compute, "GET /limits", teapot) }), "conflicts")
	assert.Contains(t, panicOf(func() { c.region.Handle(compute, "/", nil) }), "needs a Service and a handler")
	assert.Contains(t, panicOf(func() { c.region.Wrap(compute, "/", nil) }), "needs a function")
	assert.Contains(t, panicOf(func() { c.region.Handle("dns", "get /", teapot) }), "no method")
	assert.Contains(t, panicOf(func() { c.region.Wrap("dns", "/", pass) }), `no service "dns"`, "a refused Handle adds no service")
}

func TestWrappersNestAroundHandlersAndTheFake(t *testing.T) {
	_, c := inMemory(t, openstacktest.Options{})
	for _, name := range []string{"inner", "outer"} {
		c.region.Wrap(compute, "GET /{"+name+"}", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			next.ServeHTTP(w, r)
			fmt.Fprintf(w, " %s:%s", name, r.PathValue(name))
		})
	}
	c.region.Handle(compute, "GET /limits", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "handler") })
	assert.Equal(t, "handler inner:limits outer:limits", c.nova("GET", "/limits", "").body)
	assert.Equal(t, `{"servers":[]} inner:servers outer:servers`, c.nova("GET", "/servers", "").body)
	assert.Equal(t, `{"servers":[]}`, c.nova("GET", "/servers/detail", "").body)
}

func TestWrapChangesARequestAndLogsTheOriginal(t *testing.T) {
	cloud, c := inMemory(t, openstacktest.Options{})
	c.region.AddServer("a")
	c.region.Wrap(compute, "GET /servers/detail", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		r.URL.RawQuery = ""
		r.Header.Set("OpenStack-API-Version", "compute 2.26")
		next.ServeHTTP(w, r)
	})
	cloud.ResetRequests()
	a, err := c.get(compute, "/servers/detail?sort_key=name")
	require.NoError(t, err)
	assert.Contains(t, a.body, `"tags":[]`)
	assert.Equal(t, "compute 2.26", a.header.Get("OpenStack-API-Version"))
	require.Len(t, cloud.Requests(), 1)
	assert.Equal(t, "RegionOne compute GET /servers/detail?sort_key=name", cloud.Requests()[0].String())
}
