package conformance_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/openstacktest"
)

func (c *cloud) testNeutronWrites(t *testing.T) {
	t.Run("external network", c.testExternalNetwork)
	t.Run("floating IPs", c.testFloatingIPs)
	t.Run("refused floating IPs", c.testRefusedFloatingIPs)
	t.Run("security groups", c.testSecurityGroups)
	t.Run("rules", c.testRules)
	t.Run("rules in bulk", c.testBulkRules)
	t.Run("port updates", c.testPortUpdates)
	t.Run("port tags", c.testPortTags)
	t.Run("other tags", c.testOtherTags)
}

func (c *cloud) network(t *testing.T, method, path string, body any, headers ...string) *response {
	t.Helper()
	return send(t, method, c.neutron+"/v2.0/"+path, body, append([]string{"X-Auth-Token", c.token}, headers...)...)
}

// networkPost asks for a resource of a kind such as "security_group". If it is
// made, it lasts until the end of the test.
func (c *cloud) networkPost(t *testing.T, kind string, fields object) *response {
	t.Helper()
	path := strings.ReplaceAll(kind, "_", "-") + "s"
	r := c.network(t, http.MethodPost, path, object{kind: fields})
	if id := r.text(kind + "/id"); id != "" {
		t.Cleanup(func() {
			req, err := http.NewRequest(http.MethodDelete, c.neutron+"/v2.0/"+path+"/"+id, nil) //nolint:noctx // The test's context has ended.
			require.NoError(t, err)
			req.Header.Set("X-Auth-Token", c.token)
			resp, err := http.DefaultTransport.RoundTrip(req)
			require.NoError(t, err)
			defer resp.Body.Close()
			assert.Contains(t, []int{204, 404}, resp.StatusCode, "delete %s %s", kind, id)
		})
	}
	return r
}

func (r *response) neutronError(status int, kind string) *response {
	r.t.Helper()
	return r.is(status).has("NeutronError/type", kind)
}

func (c *cloud) publicNetwork(t *testing.T) *response {
	t.Helper()
	return c.network(t, http.MethodGet, "networks?router:external=true&name=public", nil).is(200)
}

func (c *cloud) portOf(t *testing.T, server string) (id, address string) {
	t.Helper()
	r := c.get(t, c.portsOf(server)).is(200)
	return r.text("ports/0/id"), r.text("ports/0/fixed_ips/0/ip_address")
}

func (c *cloud) testExternalNetwork(t *testing.T) {
	public := c.publicNetwork(t).has("networks/0/router:external", true).has("networks/0/shared", false)
	id, subnet := public.text("networks/0/id"), public.text("networks/0/subnets/0")
	assert.NotEqual(t, c.projectID, public.text("networks/0/project_id"))
	require.NotEmpty(t, subnet)
	c.network(t, http.MethodGet, "subnets?network_id="+id, nil).is(200).has("subnets/0/id", subnet)
	c.network(t, http.MethodGet, "subnets/"+subnet, nil).is(200)
	other := c.login(t, c.logins[openstacktest.AuthOtherProject]).token()
	c.network(t, http.MethodGet, "networks/"+id, nil, "X-Auth-Token", other).is(200).has("network/name", "public")
	assert.Empty(t, c.all(t, c.neutron+"/v2.0/subnets?tags=none&network_id="+c.storageID, "subnets", "id"))
	assert.Len(t, c.all(t, c.neutron+"/v2.0/subnets?not-tags=none&network_id="+c.storageID, "subnets", "id"), 2)
	assert.Subset(t, c.all(t, c.neutron+"/v2.0/extensions", "extensions", "alias"), []any{
		"external-net", "port-security", "revision-if-match", "router", "security-group", "standard-attr-revisions", "standard-attr-tag",
	})
}

func (c *cloud) testFloatingIPs(t *testing.T) {
	public := c.publicNetwork(t)
	network := public.text("networks/0/id")
	port, fixed := c.portOf(t, stoppedName)
	made := c.networkPost(t, "floatingip", object{"floating_network_id": network, "subnet_id": public.text("networks/0/subnets/0"), "description": c.prefix + "a&b"}).is(201).
		has("floatingip/port_id", nil).has("floatingip/fixed_ip_address", nil).has("floatingip/router_id", nil).has("floatingip/port_details", nil).
		has("floatingip/status", "DOWN").has("floatingip/project_id", c.projectID).has("floatingip/floating_network_id", network).
		has("floatingip/revision_number", 0).has("floatingip/tags", []any{}).has("floatingip/name", absent).has("floatingip/subnet_id", absent)
	created, err := time.Parse(time.RFC3339, made.text("floatingip/created_at"))
	require.NoError(t, err)
	assert.WithinDuration(t, time.Now(), created, time.Minute)
	id, address := made.text("floatingip/id"), made.text("floatingip/floating_ip_address")
	path := "floatingips/" + id
	put := func(fields object, headers ...string) *response {
		return c.network(t, http.MethodPut, path, object{"floatingip": fields}, headers...)
	}

	put(object{"port_id": port}).is(200).has("floatingip/port_id", port).has("floatingip/fixed_ip_address", fixed).
		has("floatingip/port_details/device_id", c.servers[stoppedName])
	put(object{"port_id": port}).is(200)
	assert.Eventually(t, func() bool {
		return c.get(t, c.nova+"/servers/"+c.servers[stoppedName]).text("server/addresses/private/1/addr") == address
	}, time.Minute, 100*time.Millisecond, "Nova shows it")
	for query, want := range map[string][]any{
		"port_id=" + port:                   {id},
		"floating_ip_address=" + address:    {id},
		"description=" + c.prefix + "a%26b": {id},
		"description=" + c.prefix:           {},
		"port_id=" + unknownID:              {},
		"id=" + id + "&fixed_ip_address=" + fixed + "&floating_network_id=" + network: {id},
	} {
		assert.Equal(t, want, c.all(t, c.neutron+"/v2.0/floatingips?"+query, "floatingips", "id"), query)
	}
	if slices.Contains(c.all(t, c.neutron+"/v2.0/extensions", "extensions", "alias"), any("empty-string-filtering")) {
		assert.Empty(t, c.all(t, c.neutron+"/v2.0/floatingips?id="+id+"&port_id=", "floatingips", "id"))
	}
	put(object{"description": "new"}).is(200).has("floatingip/description", "new").has("floatingip/port_id", port)
	put(object{"port_id": nil}, "If-Match", "revision_number=0").neutronError(412, "RevisionNumberConstraintFailed")
	put(object{"port_id": nil}).is(200).has("floatingip/port_id", nil).has("floatingip/fixed_ip_address", nil).has("floatingip/description", "new")
	put(object{"port_id": port, "fixed_ip_address": fixed}).is(200)
	put(object{}).is(200).has("floatingip/port_id", nil)

	// One that is in use is taken from its port without complaint.
	plain, _ := c.portOf(t, plainName)
	inUse := "floatingips/" + c.network(t, http.MethodGet, "floatingips?port_id="+plain, nil).has("floatingips/0/floating_ip_address", c.floatingIP).text("floatingips/0/id")
	for _, to := range []string{port, plain} {
		c.network(t, http.MethodPut, inUse, object{"floatingip": object{"port_id": to}}).is(200).has("floatingip/port_id", to)
	}
	put(object{"port_id": plain}).neutronError(409, "FloatingIPPortAlreadyAssociated")
	put(object{"port_id": ""}).neutronError(400, "HTTPBadRequest")
	put(object{"floating_ip_address": address}).neutronError(400, "HTTPBadRequest")

	other := c.login(t, c.logins[openstacktest.AuthOtherProject]).token()
	c.network(t, http.MethodGet, "floatingips?floating_ip_address="+address, nil, "X-Auth-Token", other).has("floatingips", []any{})
	c.network(t, http.MethodDelete, path, nil, "X-Auth-Token", other).neutronError(404, "FloatingIPNotFound")
	put(object{"description": "new"}, "If-Match", "revision_number=0").is(412)
	c.network(t, http.MethodDelete, path, nil, "If-Match", "revision_number=0").is(412)
	c.network(t, http.MethodDelete, path, nil).is(204)
	c.network(t, http.MethodGet, path, nil).neutronError(404, "FloatingIPNotFound").has("NeutronError/message", "Floating IP "+id+" could not be found")

	attached := c.networkPost(t, "floatingip", object{"floating_network_id": network, "port_id": port}).is(201).has("floatingip/fixed_ip_address", fixed)
	c.network(t, http.MethodDelete, "floatingips/"+attached.text("floatingip/id"), nil).is(204)
}

func (c *cloud) testRefusedFloatingIPs(t *testing.T) {
	network := c.publicNetwork(t).text("networks/0/id")
	plain, _ := c.portOf(t, plainName)
	free, fixed := c.portOf(t, stoppedName)
	unrouted, _ := c.portOf(t, oddName)
	private := c.get(t, c.portsOf(plainName)).text("ports/0/fixed_ips/0/subnet_id")
	description := c.prefix + "refused"
	for _, test := range []struct {
		fields object
		status int
		kind   string
	}{
		{object{"floating_ip_address": "198.51.100.9"}, 403, "PolicyNotAuthorized"},
		{object{"port_id": plain}, 409, "FloatingIPPortAlreadyAssociated"},
		{object{"port_id": unrouted}, 404, "ExternalGatewayForFloatingIPNotFound"},
		{object{"port_id": unknownID}, 404, "PortNotFound"},
		{object{"port_id": "junk"}, 400, "HTTPBadRequest"},
		{object{"port_id": free, "fixed_ip_address": "10.99.0.1"}, 400, "BadRequest"},
		{object{"fixed_ip_address": fixed}, 400, "BadRequest"},
		{object{"floating_network_id": c.storageID}, 400, "BadRequest"},
		{object{"floating_network_id": unknownID}, 404, "NetworkNotFound"},
		{object{"floating_network_id": ""}, 400, "HTTPBadRequest"},
		{object{"subnet_id": unknownID}, 404, "SubnetNotFound"},
		{object{"subnet_id": private}, 400, "InvalidInput"},
		{object{"description": strings.Repeat("a", 256)}, 400, "HTTPBadRequest"},
		{object{"project_id": unknownID}, 400, "HTTPBadRequest"},
		{object{"tags": []string{"a"}}, 400, "HTTPBadRequest"},
		{object{"bogus": 1}, 400, "HTTPBadRequest"},
	} {
		for key, value := range (object{"floating_network_id": network, "description": description}) {
			if test.fields[key] == nil {
				test.fields[key] = value
			}
		}
		c.networkPost(t, "floatingip", test.fields).neutronError(test.status, test.kind)
	}
	c.networkPost(t, "floatingip", object{}).neutronError(400, "HTTPBadRequest")
	c.network(t, http.MethodGet, "floatingips?description="+description, nil).has("floatingips", []any{})
}
