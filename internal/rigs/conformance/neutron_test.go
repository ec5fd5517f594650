package conformance_test

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/openstacktest"
)

func (c *cloud) portsOf(names ...string) string {
	query := url.Values{}
	for _, name := range names {
		query.Add("device_id", c.servers[name])
	}
	return c.neutron + "/v2.0/ports?" + query.Encode()
}

func (c *cloud) testPorts(t *testing.T) {
	plain := c.get(t, c.portsOf(plainName)).is(200).has("ports/1", absent).
		has("ports/0/status", "ACTIVE").has("ports/0/device_owner", "compute:"+c.zone).has("ports/0/name", "").
		has("ports/0/project_id", c.projectID).has("ports/0/tenant_id", c.projectID).has("ports/0/trunk_details", absent)
	assert.Len(t, plain.list("ports/0/fixed_ips"), 1, "a floating IP is not among them")
	c.get(t, c.neutron+"/v2.0/ports/"+plain.text("ports/0/id")).is(200).has("port", at(plain.body, "ports/0"))

	subport := c.get(t, c.neutron+"/v2.0/ports/"+c.subportID).is(200).has("port/network_id", c.storageID)
	entry := object{"port_id": c.subportID, "segmentation_id": 100, "segmentation_type": "vlan"}
	parent := c.get(t, c.portsOf(trunkName)).has("ports/1", absent).has("ports/0/trunk_details/sub_ports", []object{entry})
	assert.Len(t, parent.text("ports/0/trunk_details/trunk_id"), len(unknownID))
	c.get(t, c.portsOf(trunkName)+"&fields=trunk_details").has("ports/0/trunk_details/sub_ports", []object{entry})
	entry["mac_address"] = subport.text("port/mac_address") // only in a single GET
	c.get(t, c.neutron+"/v2.0/ports/"+parent.text("ports/0/id")).has("port/trunk_details/sub_ports", []object{entry})

	require.Len(t, subport.list("port/fixed_ips"), 2)
	for _, ip := range subport.list("port/fixed_ips") {
		subnet := c.get(t, c.neutron+"/v2.0/subnets/"+at(ip, "subnet_id").(string)).is(200)
		assert.True(t, netip.MustParsePrefix(subnet.text("subnet/cidr")).Contains(netip.MustParseAddr(at(ip, "ip_address").(string))))
	}
}

func (c *cloud) testPortFilters(t *testing.T) {
	ports := c.neutron + "/v2.0/ports?"
	plain := c.get(t, c.portsOf(plainName))
	three := c.portsOf(plainName, stoppedName, oddName)
	for list, want := range map[string][]string{
		three:                                {plainName, stoppedName, oddName},
		three + "&network_id=" + c.storageID: {oddName},
		three + "&status=DOWN":               nil,
		three + "&name=":                     {plainName, stoppedName, oddName},
		three + "&admin_state_up=True":       {plainName, stoppedName, oddName},
		three + "&project_id=" + unknownID:   nil,
		c.portsOf(deletedName, foreignName):  nil,
		ports + "device_id=" + c.servers[plainName] + "," + c.servers[oddName]:            nil,
		three + "&fixed_ips=ip_address%3D" + plain.text("ports/0/fixed_ips/0/ip_address"): {plainName},
		three + "&fixed_ips=subnet_id%3D" + plain.text("ports/0/fixed_ips/0/subnet_id"):   {plainName, stoppedName},
	} {
		assert.ElementsMatch(t, c.ids(want...), c.all(t, list, "ports", "device_id"), list)
	}
	c.get(t, ports+"bogus=1").is(400).has("NeutronError/type", "HTTPBadRequest")

	one := c.portsOf(plainName)
	c.get(t, one+"&fields=id&fields=status").has("ports", []object{{"id": plain.text("ports/0/id"), "status": "ACTIVE"}})
	c.get(t, one+"&fields=id,status").is(200).has("ports", []object{{}})
	c.get(t, one+"&fields=bogus").is(200).has("ports", []object{{}})
	c.get(t, c.neutron+"/v2.0/ports/"+c.subportID+"?fields=id").has("port", object{"id": c.subportID})
}

func (c *cloud) testPortPages(t *testing.T) {
	list := c.portsOf(plainName, trunkName, stoppedName, oddName)
	ids := c.all(t, list, "ports", "id")
	require.Len(t, ids, 4)
	assert.True(t, slices.IsSortedFunc(ids, func(a, b any) int { return strings.Compare(a.(string), b.(string)) }))
	assert.Len(t, c.all(t, list+"&fields=status", "ports", "status"), 4, "paging needs no id among the fields")

	for limit, want := range map[string]int{"1": 1, "0": pageSize, "1000": pageSize} {
		page := c.get(t, list+"&limit="+limit)
		assert.Len(t, page.list("ports"), want)
		next, err := url.Parse(page.link("ports", "next"))
		require.NoError(t, err)
		assert.Len(t, next.Query()["device_id"], 4)
		assert.Equal(t, ids[want-1], next.Query().Get("marker"))
	}
	last := c.get(t, c.get(t, list).link("ports", "next")).has("ports/1/id", ids[3])
	c.get(t, last.link("ports", "previous")).has("ports/0/id", ids[0]).has("ports/1/id", ids[1])
	empty := c.get(t, last.link("ports", "next")).is(200).has("ports", []any{})
	assert.Empty(t, empty.link("ports", "next"))
	assert.NotEmpty(t, empty.link("ports", "previous"))

	c.get(t, list+"&marker="+unknownID).is(404).has("NeutronError/type", "PortNotFound")
	c.get(t, list+"&limit=-1").is(400)
}

func (c *cloud) testNetworks(t *testing.T) {
	name := c.prefix + "storage"
	network := c.get(t, c.neutron+"/v2.0/networks/"+c.storageID).is(200).
		has("network/name", name).has("network/status", "ACTIVE").has("network/router:external", false)
	subnets := c.neutron + "/v2.0/subnets?network_id=" + c.storageID
	assert.ElementsMatch(t, network.list("network/subnets"), c.all(t, subnets, "subnets", "id"))
	c.get(t, subnets+"&ip_version=4").has("subnets/0/cidr", storageV4).has("subnets/0/gateway_ip", "10.77.0.1").has("subnets/1", absent)
	c.get(t, subnets+"&ip_version=6").has("subnets/0/cidr", storageV6)
	for query, want := range map[string][]any{
		"name=" + strings.ToUpper(name) + "+":     {c.storageID},
		"name=" + c.prefix:                        {},
		"id=" + c.storageID + "&id=" + unknownID:  {c.storageID},
		"name=" + name + "&router:external=true":  {},
		"name=" + name + "&router:external=false": {c.storageID},
	} {
		assert.Equal(t, want, c.all(t, c.neutron+"/v2.0/networks?"+query, "networks", "id"), query)
	}

	assert.Subset(t, c.all(t, c.neutron+"/v2.0/extensions", "extensions", "alias"), []any{"filter-validation", "pagination", "project-id", "trunk-details"})
	c.get(t, c.neutron+"/v2.0/extensions/trunk-details").is(200).has("extension/alias", "trunk-details")
	c.get(t, c.neutron+"/v2.0/extensions/lbaasv2").is(404)
}

func (c *cloud) testMissingInNeutron(t *testing.T) {
	other := c.login(t, c.logins[openstacktest.AuthOtherProject]).token()
	for path, kind := range map[string]string{"ports": "Port", "networks": "Network", "subnets": "Subnet"} {
		c.get(t, c.neutron+"/v2.0/"+path+"/"+unknownID).is(404).
			has("NeutronError", object{"type": kind + "NotFound", "message": kind + " " + unknownID + " could not be found.", "detail": ""})
	}
	c.get(t, c.neutron+"/v2.0/ports/"+c.subportID, "X-Auth-Token", other).is(404).has("NeutronError/type", "PortNotFound")
	c.get(t, c.neutron+"/v2.0/networks/"+c.storageID, "X-Auth-Token", other).is(404).has("NeutronError/type", "NetworkNotFound")
	c.get(t, c.portsOf(plainName), "X-Auth-Token", other).is(200).has("ports", []any{})
	c.get(t, c.neutron+"/v2.0/v2.0/ports").is(404).has("NeutronError/type", "HTTPNotFound")
	c.get(t, c.neutron+"/ports").is(404).has("NeutronError", absent).has("code", 404)
}

func (c *cloud) testLongRequests(t *testing.T) {
	for _, list := range []string{c.neutron + "/v2.0/ports?device_id=", c.nova + "/servers?uuid="} {
		u, err := url.Parse(list)
		require.NoError(t, err)
		room := 8191 - len("GET "+u.RequestURI()+" HTTP/1.1\r\n")
		c.get(t, list+strings.Repeat("a", room)).is(200)
		assert.Empty(t, c.get(t, list+strings.Repeat("a", room+1)).is(414).raw)
	}
}
