package conformance_test

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (c *cloud) testMicroversions(t *testing.T) {
	path := "/servers/" + c.servers[plainName]
	for want, headers := range map[string][]string{
		"2.1":   nil,
		"2.9":   {"X-OpenStack-Nova-API-Version", "2.9"},
		"2.47":  {"OpenStack-API-Version", "compute 2.47", "X-OpenStack-Nova-API-Version", "2.9"},
		"2.100": {"OpenStack-API-Version", "compute latest"},
	} {
		r := c.get(t, c.nova+path, headers...).is(200)
		assert.Equal(t, "compute "+want, r.header.Get("OpenStack-API-Version"))
		assert.Equal(t, want, r.header.Get("X-OpenStack-Nova-API-Version"))
	}
	tooNew := c.compute(t, "2.101", path).is(406).has("computeFault/message", "Version 2.101 is not supported by the API. Minimum is 2.1 and maximum is 2.100.")
	assert.Equal(t, "compute 2.101", tooNew.header.Get("OpenStack-API-Version"))
	c.compute(t, "2.0", path).is(406)
	c.compute(t, "two", path).is(400).has("badRequest/code", 400)

	for _, tt := range []struct{ field, before, from string }{
		{"locked", "2.8", "2.9"},
		{"description", "2.18", "2.19"},
		{"tags", "2.25", "2.26"},
		{"flavor/original_name", "2.46", "2.47"},
		{"trusted_image_certificates", "2.62", "2.63"},
		{"server_groups", "2.70", "2.71"},
		{"locked_reason", "2.72", "2.73"},
		{"OS-EXT-SRV-ATTR:hostname", "2.89", "2.90"},
	} {
		c.compute(t, tt.before, path).is(200).has("server/"+tt.field, absent)
		assert.NotEqual(t, absent, at(c.compute(t, tt.from, path).body, "server/"+tt.field), tt.field)
	}
	c.compute(t, "2.47", path).has("server/flavor/original_name", "m1.small").has("server/flavor/id", absent)
	c.compute(t, "2.71", "/servers/detail").is(200).has("servers/0/server_groups", absent)
	c.compute(t, "2.90", "/servers/"+c.servers[oddName]).has("server/OS-EXT-SRV-ATTR:hostname", c.prefix+"ab-c-d").has("server/OS-EXT-SRV-ATTR:host", absent)
}

func (c *cloud) testServer(t *testing.T) {
	id := c.servers[plainName]
	port := c.get(t, c.neutron+"/v2.0/ports?device_id="+id)
	address := func(addr, kind string) object {
		return object{"version": 4, "addr": addr, "OS-EXT-IPS:type": kind, "OS-EXT-IPS-MAC:mac_addr": port.text("ports/0/mac_address")}
	}
	for _, path := range []string{"/servers/" + id, "/servers/" + strings.ToUpper(id), "/" + c.projectID + "/servers/" + id} {
		r := c.get(t, c.nova+path).is(200).
			has("server/id", id).has("server/name", c.prefix+plainName).has("server/tenant_id", c.projectID).
			has("server/status", "ACTIVE").has("server/OS-EXT-STS:vm_state", "active").
			has("server/OS-EXT-STS:power_state", 1).has("server/OS-EXT-STS:task_state", nil).
			has("server/OS-EXT-AZ:availability_zone", c.zone).has("server/metadata", object{"hostname": "one"}).
			has("server/accessIPv4", accessIPv4).has("server/accessIPv6", accessIPv6).
			has("server/addresses", object{"private": []object{address(port.text("ports/0/fixed_ips/0/ip_address"), "fixed"), address(c.floatingIP, "floating")}})
		assert.Regexp(t, `^[-\d]{10}T[:\d]{8}Z$`, r.text("server/updated"))
		assert.Regexp(t, `^[-\d]{10}T[:\d]{8}\.\d{6}$`, r.text("server/OS-SRV-USG:launched_at"))
		assert.Regexp(t, `^[0-9a-f]{56}$`, r.text("server/hostId"))
	}
	stopped := c.get(t, c.nova+"/servers/"+c.servers[stoppedName]).
		has("server/status", "SHUTOFF").has("server/OS-EXT-STS:vm_state", "stopped").has("server/OS-EXT-STS:power_state", 4).
		has("server/accessIPv4", "").has("server/metadata", object{})
	assert.Len(t, stopped.list("server/addresses/private"), 1)

	// The parent port has an address of each family, and the subport's are not shown.
	addresses := c.get(t, c.nova+"/servers/"+c.servers[trunkName]).list("server/addresses/" + c.prefix + "storage")
	require.Len(t, addresses, 2)
	assert.ElementsMatch(t, []any{4.0, 6.0}, []any{at(addresses[0], "version"), at(addresses[1], "version")})

	query := "?name=" + c.prefix + stoppedName
	c.get(t, c.nova+"/servers/detail"+query).has("servers", []any{at(stopped.body, "server")})
	c.get(t, c.nova+"/servers"+query).has("servers", []object{{"id": c.servers[stoppedName], "name": c.prefix + stoppedName, "links": at(stopped.body, "server/links")}})
}

func (c *cloud) testMissingServers(t *testing.T) {
	for _, id := range []string{unknownID, c.servers[deletedName], c.servers[foreignName], c.prefix + plainName} {
		c.get(t, c.nova+"/servers/"+id).is(404).has("itemNotFound", object{"code": 404, "message": "Instance " + id + " could not be found."})
	}
	for _, path := range []string{"/servers/", "/flavors/", "/v2.1/servers/" + unknownID} {
		c.get(t, c.nova+path).is(404).has("itemNotFound", absent).has("code", "404 Not Found")
	}
	for _, version := range []string{"", "/v3", "/compute/v2.1"} {
		assert.Len(t, c.get(t, strings.TrimSuffix(c.nova, "/v2.1")+version+"/servers/"+c.servers[plainName]).is(300).list("choices"), 2)
	}
	c.get(t, c.nova+"/"+strings.Repeat("e", 32)+"/servers").is(400).has("badRequest/code", 400)
}

func (c *cloud) testServerFilters(t *testing.T) {
	name := func(re string) string { return "name=" + url.QueryEscape(strings.ReplaceAll(re, "@", c.prefix)) }
	ours := name("^@")
	everything := []string{oddName, stoppedName, trunkName, plainName}
	for _, tt := range []struct {
		microversion, query string
		want                []string
	}{
		{"2.1", ours, everything},
		{"2.1", name("@node-1"), []string{stoppedName, trunkName, plainName}},
		{"2.1", name("^@NODE-1$"), []string{trunkName, plainName}},
		{"2.1", name("@node.1[0-9]"), []string{stoppedName}},
		{"2.1", name("@a+b"), nil},
		{"2.1", name(`^@a\+b\.c_d$`), []string{oddName}},
		{"2.1", name("@node-10|@a"), nil},
		{"2.1", name("@a") + "&" + name("@node-10"), []string{stoppedName}},
		{"2.1", ours + "&status=shutoff", []string{stoppedName}},
		{"2.1", ours + "&status=ACTIVE&status=BUILD", []string{oddName, trunkName}}, // The next link loses ACTIVE.
		{"2.1", ours + "&status=SHUTOFF&status=ACTIVE", []string{oddName, stoppedName}},
		{"2.37", ours + "&status=BOGUS", nil},
		// This is a substring or a regular expression, depending on Neutron's driver.
		{"2.1", ours + "&ip=10.77.0.", []string{oddName, trunkName}},
		{"2.1", ours + "&changes-since=2100-01-01T00:00:00Z", nil},
		{"2.1", ours + "&changes-since=2001-01-01T00:00:00Z", append([]string{deletedName}, everything...)},
		{"2.74", ours + "&bogus=1", everything},
		{"2.25", ours + "&tags=none", everything},
		{"2.82", ours + "&availability_zone=none", everything},
		{"2.1", ours + "&all_tenants=0", everything},
		{"2.1", ours + "&uuid=" + unknownID + "&host=none&hostname=none&deleted=true", everything},
		{"2.83", ours + "&uuid=" + unknownID + "&host=none&hostname=none&deleted=true", everything},
		{"2.83", ours + "&node=none&project_id=none&tenant_id=none&display_name=none&description=none&access_ip_v4=none&access_ip_v6=none", everything},
	} {
		got := c.all(t, c.nova+"/servers/detail?"+tt.query, "servers", "id", "OpenStack-API-Version", "compute "+tt.microversion)
		// Servers that were created in the same second may come in either order.
		assert.ElementsMatch(t, c.ids(tt.want...), got, "%s at %s", tt.query, tt.microversion)
	}
	for _, query := range []string{name("("), name("*"), name(""), name("(?-i)a"), "bogus=1", "status=BOGUS", "limit=-1", "limit=x", "changes-since=x", "marker=" + unknownID} {
		c.compute(t, "2.75", "/servers?"+query).is(400).has("badRequest/code", 400)
	}
	c.compute(t, "2.38", "/servers?status=BOGUS").is(400)
	for _, query := range []string{"all_tenants=1", "status=DELETED"} {
		c.get(t, c.nova+"/servers?"+query).is(403).has("forbidden/code", 403)
	}
	small := c.get(t, c.nova+"/servers/"+c.servers[plainName]).text("server/flavor/id")
	assert.ElementsMatch(t, c.ids(oddName, trunkName, plainName), c.all(t, c.nova+"/servers?"+ours+"&flavor="+small, "servers", "id"))
}

func (c *cloud) testServerPages(t *testing.T) {
	list := c.nova + "/servers/detail?name=" + c.prefix
	assert.Equal(t, c.ids(oddName, stoppedName, trunkName, plainName), c.all(t, list, "servers", "id"), "newest first")

	first := c.get(t, list+"&limit=1000")
	assert.Len(t, first.list("servers"), pageSize)
	next, err := url.Parse(first.link("servers", "next"))
	require.NoError(t, err)
	assert.Equal(t, url.Values{"name": {c.prefix}, "limit": {"1000"}, "marker": {c.servers[stoppedName]}}, next.Query())
	last := c.get(t, next.String())
	assert.Len(t, last.list("servers"), pageSize)
	c.get(t, last.link("servers", "next")).is(200).has("servers", []any{}).has("servers_links", absent)

	c.get(t, list+"&marker="+c.servers[trunkName]).has("servers/0/id", c.servers[plainName]).has("servers_links", absent)
	c.get(t, list+"&marker="+c.servers[deletedName]).is(200).has("servers/0/id", c.servers[oddName])
	c.get(t, list+"&limit=0").is(200).has("servers", []any{})
	assert.Len(t, c.get(t, list+"&limit=1").list("servers"), 1)
}

func (c *cloud) testFlavors(t *testing.T) {
	id := c.get(t, c.nova+"/servers/"+c.servers[plainName]).text("server/flavor/id")
	c.get(t, c.nova+"/flavors/"+id).is(200).has("flavor/name", "m1.small").has("flavor/swap", "").has("flavor/extra_specs", absent)
	c.compute(t, "2.75", "/flavors/"+id).has("flavor/swap", 0).has("flavor/extra_specs", object{}).has("flavor/description", nil)
	c.get(t, c.nova+"/flavors/m1.small").is(404).has("itemNotFound/message", "Flavor m1.small could not be found.")

	ids := c.all(t, c.nova+"/flavors/detail", "flavors", "id")
	assert.Contains(t, ids, id)
	assert.Equal(t, ids, c.all(t, c.nova+"/flavors?limit=1", "flavors", "id"))
	assert.Equal(t, ids, c.all(t, c.nova+"/flavors?is_public=None", "flavors", "id"))
	c.get(t, c.nova+"/flavors?limit=0").is(200).has("flavors", []any{})
	assert.Len(t, c.get(t, c.nova+"/flavors?limit=1000").has("flavors/0/ram", absent).list("flavors"), pageSize)
	c.get(t, c.nova+"/flavors?marker="+unknownID).is(400)
	c.compute(t, "2.75", "/flavors?bogus=1").is(400)

	assert.NotContains(t, ids, c.goneFlavorID)
	c.get(t, c.nova+"/flavors/"+c.goneFlavorID).is(404).has("itemNotFound/code", 404)
	c.compute(t, "2.46", "/servers/"+c.servers[stoppedName]).has("server/flavor/id", c.goneFlavorID)
	c.compute(t, "2.47", "/servers/"+c.servers[stoppedName]).has("server/flavor/original_name", c.prefix+"gone")
}

func (c *cloud) testDeletion(t *testing.T) {
	count := func() {
		c.get(t, c.nova+"/limits").is(200).has("limits/absolute/totalInstancesUsed", len(c.all(t, c.nova+"/servers", "servers", "id")))
	}
	id, before := c.servers[oddName], time.Now().Add(-time.Second).UTC().Format(time.RFC3339)
	count()
	c.deleteServer(id)
	count()
	c.get(t, c.nova+"/servers/"+id).is(404)
	c.get(t, c.neutron+"/v2.0/ports?device_id="+id).has("ports", []any{})
	c.get(t, c.nova+"/servers/detail?name="+c.prefix+"a&changes-since="+before).
		has("servers/0/id", id).has("servers/0/status", "DELETED").has("servers/0/addresses", object{})
}
