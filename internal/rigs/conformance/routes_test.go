package conformance_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/openstacktest"
)

const (
	routedV4 = "10.78.0.0/24"
	routedV6 = "fd00:78::/64"
)

// routing is a router on the subnets routedV4 and routedV6, and a free port on both.
type routing struct {
	cloud
	routerID, portID string
}

func TestFakeRouting(t *testing.T) {
	r := openstacktest.NewWithOptions(t, openstacktest.Options{PageSize: pageSize}).Region("RegionOne")
	r.AddSubnet("routed", openstacktest.Subnet{Prefix: netip.MustParsePrefix(routedV4)})
	r.AddSubnet("routed", openstacktest.Subnet{Prefix: netip.MustParsePrefix(routedV6)})
	c := &routing{
		cloud:    cloud{region: r.Name()},
		routerID: r.AddRouter(openstacktest.Router{Networks: []string{"routed"}}).ID,
		portID:   r.AddPort(openstacktest.Port{Network: "routed"}).ID,
	}
	c.run(t, r.Auth(openstacktest.AuthPassword))
}

func (c *routing) run(t *testing.T, auth config.Auth) {
	c.keystone = strings.TrimSuffix(strings.TrimSuffix(auth.URL, "/"), "/v3")
	login := c.login(t, auth).is(http.StatusCreated)
	c.token, c.neutron = login.token(), c.endpoint(login, "network", "public")
	t.Run("router", c.testRouter)
	t.Run("extra routes", c.testExtraRoutes)
	t.Run("address pairs", c.testAddressPairs)
}

func (c *routing) testRouter(t *testing.T) {
	api := c.neutron + "/v2.0/"
	assert.Subset(t, c.all(t, api+"extensions", "extensions", "alias"), []any{"extraroute", "allowed-address-pairs"})
	c.get(t, api+"routers/"+c.routerID).is(200).has("router/routes", []any{}).has("router/status", "ACTIVE")
	c.get(t, api+"routers/"+unknownID).neutronError(404, "RouterNotFound").has("NeutronError/message", "Router "+unknownID+" could not be found")

	ports := api + "ports?device_id=" + c.routerID
	assert.ElementsMatch(t, []any{"10.78.0.1", "fd00:78::"}, c.all(t, ports, "ports", "fixed_ips/0/ip_address"))
	page := c.get(t, ports).has("ports/0/device_owner", "network:router_interface")
	subnets := url.Values{"id": {page.text("ports/0/fixed_ips/0/subnet_id"), page.text("ports/1/fixed_ips/0/subnet_id")}}
	assert.ElementsMatch(t, []any{routedV4, routedV6}, c.all(t, api+"subnets?"+subnets.Encode(), "subnets", "cidr"))
	either := url.Values{"fixed_ips": {"ip_address=10.78.0.1", "ip_address=fd00:78::"}}
	assert.Len(t, c.all(t, ports+"&"+either.Encode(), "ports", "id"), 2)
}

func (c *routing) testExtraRoutes(t *testing.T) {
	const whole, add, remove = "", "/add_extraroutes", "/remove_extraroutes"
	route := func(to, via string) any { return object{"destination": to, "nexthop": via} }
	put := func(call string, routes []any, headers ...string) *response {
		return c.network(t, http.MethodPut, "routers/"+c.routerID+call, object{"router": object{"routes": routes}}, headers...)
	}
	holds := func(r *response, want ...any) {
		t.Helper()
		assert.ElementsMatch(t, want, r.is(200).list("router/routes"))
	}
	revision := func() string {
		return fmt.Sprint("revision_number=", at(c.network(t, http.MethodGet, "routers/"+c.routerID, nil).body, "router/revision_number"))
	}
	first, twin := route("10.244.1.0/24", "10.78.0.9"), route("10.244.1.0/24", "10.78.0.10")
	odd, v6 := route("10.244.9.5/24", "10.78.0.9"), route("fd00:244::/64", "fd00:78::9")

	stale := revision()
	holds(put(add, []any{first}), first)
	holds(put(add, []any{first}), first)
	holds(put(add, []any{twin, odd, v6}), first, twin, odd, v6)
	holds(put(remove, []any{twin, odd}), first, v6)
	holds(put(remove, []any{twin}), first, v6)
	put(whole, []any{twin}, "If-Match", stale).neutronError(412, "RevisionNumberConstraintFailed")
	current := revision()
	holds(put(whole, []any{twin}, "If-Match", current), twin)
	assert.NotEqual(t, current, revision())
	put(whole, []any{first, first}).neutronError(400, "HTTPBadRequest")

	var many []any
	for i := range 31 {
		many = append(many, route(fmt.Sprintf("10.245.%d.0/24", i), "10.78.0.9"))
	}
	for _, call := range []string{whole, add} {
		put(call, []any{route("10.244.2.0/24", "10.79.0.9")}).neutronError(400, "InvalidRoutes")
		put(call, []any{route("10.244.2.0/24", "10.78.0.1")}).neutronError(400, "InvalidRoutes")
		put(call, many).neutronError(400, "RoutesExhausted")
	}
	holds(put(whole, many[:30]), many[:30]...)
	holds(put(whole, []any{}))
}

func (c *routing) testAddressPairs(t *testing.T) {
	path := "ports/" + c.portID
	put := func(addresses []string, headers ...string) *response {
		pairs := []object{}
		for _, a := range addresses {
			pairs = append(pairs, object{"ip_address": a})
		}
		return c.network(t, http.MethodPut, path, object{"port": object{"allowed_address_pairs": pairs}}, headers...)
	}
	unfilter := func() *response {
		return c.network(t, http.MethodPut, path, object{"port": object{"port_security_enabled": false, "security_groups": []string{}}})
	}
	before := c.network(t, http.MethodGet, path, nil).has("port/allowed_address_pairs", []any{})
	mac, revision := before.text("port/mac_address"), fmt.Sprint("revision_number=", at(before.body, "port/revision_number"))

	put([]string{"10.244.1.0/24", "fd00:244::/64", "10.78.0.200"}, "If-Match", revision).is(200)
	assert.ElementsMatch(t, []any{
		object{"ip_address": "10.244.1.0/24", "mac_address": mac}, object{"ip_address": "fd00:244::/64", "mac_address": mac},
		object{"ip_address": "10.78.0.200", "mac_address": mac},
	}, c.network(t, http.MethodGet, path, nil).list("port/allowed_address_pairs"))
	put([]string{"10.244.2.0/24"}, "If-Match", revision).neutronError(412, "RevisionNumberConstraintFailed")
	put([]string{"10.244.2.0/24", "10.244.2.0/24"}).neutronError(400, "DuplicateAddressPairInRequest")
	put([]string{"pods"}).is(400)
	var many []string
	for i := range 11 {
		many = append(many, fmt.Sprint("10.245.0.", i))
	}
	put(many).neutronError(400, "AllowedAddressPairExhausted")
	full := fmt.Sprint("revision_number=", at(put(many[:10]).is(200).body, "port/revision_number"))
	put(many[:1], "If-Match", full).is(200)
	put(many[1:2], "If-Match", full).neutronError(412, "RevisionNumberConstraintFailed")

	unfilter().neutronError(409, "AddressPairAndPortSecurityRequired")
	put(nil).is(200).has("port/allowed_address_pairs", []any{})
	unfilter().is(200)
	put(many[:1]).neutronError(409, "AddressPairAndPortSecurityRequired")
}
