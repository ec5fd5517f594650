package conformance_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/openstacktest"
)

// building checks each call with which a client builds its own network, and its refusals.
// The region has an external network "public" and an image "node". The cases leave nothing behind.
type building struct {
	machines
	glance, octaviaRoot, publicID string
}

func TestFakeBuilding(t *testing.T) {
	r := openstacktest.NewWithOptions(t, openstacktest.Options{PageSize: pageSize}).Region("RegionOne")
	image := r.AddImage(openstacktest.Image{Name: "node"}).ID
	b := &building{machines: machines{cloud: cloud{region: r.Name()}, image: image, flavor: r.FlavorID("m1.small")}}
	b.run(t, r.Auth(openstacktest.AuthPassword), r.Auth(openstacktest.AuthOtherProject))
}

func (b *building) run(t *testing.T, auth, other config.Auth) {
	b.keystone = strings.TrimSuffix(strings.TrimSuffix(auth.URL, "/"), "/v3")
	login := b.login(t, auth).is(201)
	endpoint := func(service string) string { return strings.TrimSuffix(b.endpoint(login, service, "public"), "/") }
	b.token, b.otherToken = login.token(), b.login(t, other).is(201).token()
	b.nova, b.neutron = endpoint("compute"), endpoint("network")
	b.glance, b.octaviaRoot = endpoint("image"), endpoint("load-balancer")
	b.publicID = b.publicNetwork(t).text("networks/0/id")

	t.Run("networks", b.testNetworkWrites)
	t.Run("subnets", b.testSubnetCreates)
	t.Run("subnet updates", b.testSubnetUpdates)
	t.Run("ports", b.testPortCreates)
	t.Run("port security", b.testPortSecurity)
	t.Run("gateways", b.testGateways)
	t.Run("router interfaces", b.testRouterInterfaces)
	t.Run("routed floating IPs", b.testRoutedFloatingIPs)
	t.Run("trunks", b.testTrunks)
	t.Run("tag sets", b.testTagSets)
	t.Run("security group updates", b.testSecurityGroupUpdates)
	t.Run("server interfaces", b.testServerInterfaces)
	t.Run("images", b.testImages)
	t.Run("balancer flavors", b.testBalancerFlavors)
}

// refused is a create or an update, and what Neutron answers to it.
type refused struct {
	fields object
	status int
	kind   string
}

// assertRefused tries each create on top of the base fields.
func (b *building) assertRefused(t *testing.T, kind string, base object, cases []refused) {
	t.Helper()
	for _, test := range cases {
		r := b.networkPost(t, kind, with(base, test.fields))
		r.about += fmt.Sprint(" ", test.fields)
		r.neutronError(test.status, test.kind)
	}
}

// make returns the ID of a new resource, which lasts until the end of the test.
func (b *building) make(t *testing.T, kind string, fields object) string {
	t.Helper()
	r := b.networkPost(t, kind, fields)
	require.Equal(t, http.StatusCreated, r.status, "%s", r.raw)
	return r.text(kind + "/id")
}

func (b *building) makeSubnet(t *testing.T, cidr string) (networkID, subnetID string) {
	t.Helper()
	networkID = b.make(t, "network", object{"name": "building"})
	return networkID, b.make(t, "subnet", object{"network_id": networkID, "ip_version": 4, "cidr": cidr})
}

// ask makes a call to Neutron for the resource of a kind, such as "security_group". An update has fields.
func (b *building) ask(t *testing.T, method, kind, id string, fields object) *response {
	t.Helper()
	var body any
	if fields != nil {
		body = object{kind: fields}
	}
	return b.network(t, method, strings.ReplaceAll(kind, "_", "-")+"s/"+id, body)
}

func (b *building) testTagSets(t *testing.T) {
	id := b.make(t, "network", object{})
	path := "networks/" + id + "/tags"
	put := func(tags ...string) *response {
		return b.network(t, "PUT", path, object{"tags": append([]string{}, tags...)})
	}
	b.network(t, "GET", path, nil).is(200).has("tags", []any{})
	assert.ElementsMatch(t, []any{"a", "b"}, put("b", "a").is(200).list("tags"))
	b.ask(t, "GET", "network", id, nil).has("network/revision_number", 2)
	put("c").is(200).has("tags", []string{"c"})
	b.network(t, "GET", path+"/c", nil).is(204)
	b.network(t, "GET", path+"/a", nil).neutronError(404, "TagNotFound")
	put("a", "a").neutronError(400, "InvalidInput")
	put(strings.Repeat("a", 256)).neutronError(400, "InvalidInput")
	b.network(t, "PUT", path, object{}).neutronError(400, "InvalidInput")
	b.network(t, "PUT", path, object{"tags": []string{"a"}}, "X-Auth-Token", b.otherToken).neutronError(403, "PolicyNotAuthorized")
	b.network(t, "PUT", path+"/d", nil).is(201)
	b.network(t, "DELETE", path+"/c", nil).is(204)
	b.ask(t, "GET", "network", id, nil).has("network/tags", []string{"d"})
	b.network(t, "DELETE", path, nil).is(204)
	b.ask(t, "GET", "network", id, nil).has("network/tags", []any{})
	put().is(200).has("tags", []any{})
}

func (b *building) testSecurityGroupUpdates(t *testing.T) {
	id := b.make(t, "security_group", object{"name": "building"})
	put := func(id string, fields object) *response { return b.ask(t, "PUT", "security_group", id, fields) }
	put(id, object{"name": "renamed", "stateful": false}).is(200).has("security_group/name", "renamed").has("security_group/stateful", false)
	put(id, object{"name": "default"}).neutronError(409, "SecurityGroupDefaultAlreadyExists")
	put(id, object{"security_group_rules": []any{}}).neutronError(400, "HTTPBadRequest")
	put(b.network(t, "GET", "security-groups?name=default", nil).text("security_groups/0/id"), object{"name": "other"}).
		neutronError(409, "SecurityGroupCannotUpdateDefault")

	network, _ := b.makeSubnet(t, "10.82.0.0/24")
	b.make(t, "port", object{"network_id": network, "security_groups": []string{id}})
	put(id, object{"stateful": true}).neutronError(409, "SecurityGroupInUse")
	put(id, object{"description": "in use"}).is(200).has("security_group/description", "in use").has("security_group/name", "renamed")
}

func (b *building) testServerInterfaces(t *testing.T) {
	b.boot(t, "", object{"networks": []object{{"uuid": b.make(t, "network", object{})}}}).is(400)
	network, subnet := b.makeSubnet(t, "10.82.0.0/24")
	own, second := b.make(t, "port", object{"network_id": network}), b.make(t, "port", object{"network_id": network})
	id := b.boot(t, "", object{"networks": []object{{"port": own}}}).is(202).text("server/id")
	path := "/servers/" + id + "/os-interface"
	attach := func(fields object) *response {
		return b.call(t, "2.1", "POST", path, object{"interfaceAttachment": fields})
	}
	b.call(t, "2.1", "DELETE", path+"/"+own, nil).is(409)
	b.settled(t, id).has("server/status", "ACTIVE")

	b.compute(t, "2.1", path).is(200).has("interfaceAttachments/0/port_id", own).has("interfaceAttachments/0/fixed_ips/0/subnet_id", subnet)
	b.compute(t, "2.70", path+"/"+own).is(200).has("interfaceAttachment/net_id", network).has("interfaceAttachment/tag", nil)
	b.compute(t, "2.1", path+"/"+second).is(404)
	attach(object{"port_id": own}).is(409)
	attach(object{"port_id": unknownID}).is(404)
	attach(object{"port_id": second, "net_id": network}).is(400)
	attach(object{"port_id": second}).is(200).has("interfaceAttachment/port_id", second)
	byNova := attach(object{"net_id": network}).is(200).text("interfaceAttachment/port_id")

	b.call(t, "2.1", "DELETE", path+"/"+unknownID, nil).is(202)
	b.call(t, "2.1", "DELETE", path+"/"+own, nil).is(202)
	await(t, "the client's port to be free", func() bool { return b.ask(t, "GET", "port", own, nil).is(200).text("port/device_id") == "" })
	b.call(t, "2.1", "DELETE", path+"/"+byNova, nil).is(202)
	await(t, "Nova's port to go", func() bool { return b.ask(t, "GET", "port", byNova, nil).status == http.StatusNotFound })
	b.ask(t, "DELETE", "port", second, nil).is(204) // from under the server
	b.compute(t, "2.1", path).has("interfaceAttachments", []any{})
}

func (b *building) testImages(t *testing.T) {
	list := func(query string) *response { return b.get(t, b.glance+"/v2/images?"+query) }
	send(t, "GET", b.glance+"/", nil).is(300).has("versions/0/id", "v2.15").has("versions/0/status", "SUPPORTED")
	for query, count := range map[string]int{
		"name=node": 1, "name=NODE": 1, "name=nod": 0, "name=node&tag=none": 0, "id=" + b.image: 1,
		"name=node&status=active&visibility=public": 1, "name=node&visibility=private": 0, "name=node&marker=" + b.image: 0,
	} {
		assert.Len(t, list(query).is(200).has("next", absent).list("images"), count, query)
	}
	next, err := url.Parse(list("name=node&limit=1").text("next"))
	require.NoError(t, err)
	assert.Equal(t, "/v2/images", next.Path)
	assert.Equal(t, url.Values{"name": {"node"}, "limit": {"1"}, "marker": {b.image}}, next.Query())
	list("marker=" + unknownID).is(400)
	list("limit=-1").is(400)
	b.get(t, b.glance+"/v2/images/"+b.image).is(200).has("name", "node").has("tags", []any{}).has("self", "/v2/images/"+b.image)
	assert.Contains(t, b.get(t, b.glance+"/v2/images/"+unknownID).is(404).has("code", "404 Not Found").text("message"), "No image found with ID "+unknownID)
}

func (b *building) testBalancerFlavors(t *testing.T) {
	flavors := b.octaviaRoot + "/v2.0/lbaas/flavors"
	b.get(t, flavors+"?name=none").is(200).has("flavors", []any{}).has("flavors_links", []any{})
	b.get(t, flavors+"/"+unknownID).faults(404, "Flavor "+unknownID+" not found.")
}
