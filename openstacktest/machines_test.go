package openstacktest_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/openstacktest"
)

// These cases cannot run on the lab: they need Cinder, or the methods of Region.

const anyImage = "0a0a0a0a-0a0a-4a0a-8a0a-0a0a0a0a0a0a"

// call makes a request, such as "POST /volumes", checks its status, and returns its body.
func (c *client) call(status int, service openstacktest.Service, request, format string, args ...any) string {
	c.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	a, err := c.do(c.t.Context(), method, c.region.URL(service)+path, fmt.Sprintf(format, args...))
	require.NoError(c.t, err)
	require.Equal(c.t, status, a.status, "%s: %s", request, a.body)
	return a.body
}

// idOf returns the ID of the one resource in a body.
func (c *client) idOf(body string) string {
	c.t.Helper()
	var envelope map[string]struct{ ID string }
	require.NoError(c.t, json.Unmarshal([]byte(body), &envelope))
	require.Len(c.t, envelope, 1)
	return slices.Collect(maps.Values(envelope))[0].ID
}

func (c *client) bootFrom(status int, device string, args ...any) string {
	c.t.Helper()
	return c.call(status, compute, "POST /servers", `{"server":{"name":"a","flavorRef":%q,"block_device_mapping_v2":[%s]}}`,
		c.region.FlavorID("m1.small"), fmt.Sprintf(device, args...))
}

func TestLifeOfAVolume(t *testing.T) {
	const cinder, fromVolume = openstacktest.BlockStorage, `{"source_type":"volume","destination_type":"volume","uuid":%q}`
	_, c := inMemory(t, openstacktest.Options{})
	for _, fields := range []string{``, `"size":0`, `"size":"big"`, `"size":1,"imageRef":"name"`} {
		c.call(400, cinder, "POST /volumes", `{"volume":{%s}}`, fields)
	}
	id := c.idOf(c.call(202, cinder, "POST /volumes", `{"volume":{"name":"root","size":10,"imageRef":%q}}`, anyImage))
	path := "/" + c.region.ProjectID() + "/volumes/" + id
	assert.Contains(t, c.bootFrom(400, fromVolume, id), "current status is: creating")
	assert.Contains(t, c.call(200, cinder, "GET "+path, ""), `"status":"available"`)

	server := c.idOf(c.bootFrom(202, fromVolume, id))
	want := openstacktest.Volume{ID: id, ProjectID: c.region.ProjectID(), Name: "root", Status: "in-use", SizeGiB: 10, ImageID: anyImage, ServerID: server}
	assert.Equal(t, []openstacktest.Volume{want}, c.region.Volumes())
	assert.Contains(t, c.call(200, compute, "GET /servers/"+server, ""), `volumes_attached":[{"id":"`+id)
	c.bootFrom(400, fromVolume, id)
	c.call(400, cinder, "DELETE "+path, "")

	c.region.DeleteServer(server)
	c.call(202, cinder, "DELETE "+path, "")
	assert.Contains(t, c.call(200, cinder, "GET "+path, ""), `"status":"deleting"`)
	c.call(404, cinder, "GET "+path, "")
	c.bootFrom(400, fromVolume, id)
	c.bootFrom(202, fromVolume, anyImage) // A test may make an ID up.
	assert.Empty(t, c.region.Volumes())
}

func TestVolumesThatNobodyWatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, c := inMemory(t, openstacktest.Options{PageSize: 2})
		var ids []string
		for _, name := range []string{"a", "b", "a", "a"} {
			ids = append(ids, c.idOf(c.call(202, openstacktest.BlockStorage, "POST /volumes", `{"volume":{"name":%q,"size":1}}`, name)))
		}
		assert.Equal(t, "creating", c.region.Volumes()[0].Status)
		time.Sleep(5 * time.Second)
		var first, second struct {
			Volumes []struct{ ID string }
			Links   []struct{ Href string } `json:"volumes_links"`
		}
		c.read(openstacktest.BlockStorage, "/volumes/detail?name=a&status=available", &first)
		require.Len(t, first.Links, 1)
		c.read(openstacktest.BlockStorage, strings.TrimPrefix(first.Links[0].Href, c.region.URL(openstacktest.BlockStorage)), &second)
		assert.Equal(t, []struct{ ID string }{{ids[3]}, {ids[2]}, {ids[0]}}, append(first.Volumes, second.Volumes...))
		assert.Empty(t, second.Links)
	})
}

func TestNovaMakesAVolumeOfAnImage(t *testing.T) {
	_, c := inMemory(t, openstacktest.Options{})
	server := c.idOf(c.bootFrom(202, `{"source_type":"image","destination_type":"volume","uuid":%q,"volume_size":"8","delete_on_termination":true},
		{"source_type":"blank","destination_type":"volume","volume_size":3}, {"source_type":"blank","destination_type":"local","volume_size":1}`, anyImage))
	volumes := c.region.Volumes()
	require.Len(t, volumes, 2)
	assert.Equal(t, []any{anyImage, 8, "in-use"}, []any{volumes[0].ImageID, volumes[0].SizeGiB, volumes[0].Status})
	c.region.DeleteServer(server)
	volumes[1].Status, volumes[1].ServerID = "available", ""
	assert.Equal(t, volumes[1:], c.region.Volumes())
}

func TestLoadBalancerFlavors(t *testing.T) {
	c := atVersion(t, "")
	id := c.region.LoadBalancerFlavorID("large")
	assert.NotEqual(t, id, c.region.LoadBalancerFlavorID("small"))
	assert.NotContains(t, c.octavia(200, id, "GET flavors?name=large", ""), "small")
	c.octavia(200, `"name":"large"`, "GET flavors/"+c.region.LoadBalancerFlavorID("large"), "")
	atVersion(t, "2.5").octavia(404, "", "GET flavors", "")
}

func TestUpdateServerKeepsAClientsNetworkAndTrunk(t *testing.T) {
	_, c := inMemory(t, openstacktest.Options{})
	create := func(kind, format string, args ...any) string {
		return c.idOf(c.call(201, network, "POST /v2.0/"+kind+"s", `{%q:{%s}}`, kind, fmt.Sprintf(format, args...)))
	}
	namesake := create("network", `"name":"private"`)
	create("subnet", `"network_id":%q,"ip_version":4,"cidr":"10.6.0.0/24"`, namesake)
	parent, child := create("port", `"network_id":%q`, namesake), create("port", `"network_id":%q`, namesake)
	trunk := create("trunk", `"port_id":%q,"sub_ports":[{"port_id":%q,"segmentation_type":"vlan","segmentation_id":7}]`, parent, child)
	id := c.idOf(c.call(202, compute, "POST /servers", `{"server":{"name":"a","flavorRef":%q,"imageRef":%q,"networks":[{"port":%q}]}}`,
		c.region.FlavorID("m1.small"), anyImage, parent))

	s := c.region.UpdateServer(id, func(s *openstacktest.Server) { s.Status = "SHUTOFF" })
	assert.Equal(t, child, s.Ports[0].Subports[0].ID)
	c.neutron(200, namesake, http.MethodGet, "ports/"+parent, "")
	c.region.DeleteServer(id)
	c.neutron(200, `"segmentation_id":7`, http.MethodGet, "trunks/"+trunk, "")
	assert.Len(t, c.region.Networks(), 3)
}

func TestAClientDeletesThePortOfATestsServer(t *testing.T) {
	_, c := inMemory(t, openstacktest.Options{})
	s := c.region.AddServer("a")
	c.neutron(204, "", http.MethodDelete, "ports/"+s.Ports[0].ID, "")
	assert.Empty(t, c.region.Servers()[0].Ports)
	c.region.DeleteServer(s.ID)
	assert.Empty(t, c.region.Servers())
}

func TestABootOnAFullNetworkEndsInError(t *testing.T) {
	_, c := inMemory(t, openstacktest.Options{})
	c.region.AddSubnet("tiny", openstacktest.Subnet{Prefix: netip.MustParsePrefix("10.6.0.0/30")})
	id := c.idOf(c.call(202, compute, "POST /servers", `{"server":{"name":"a","flavorRef":%q,"imageRef":%q,"networks":[{"uuid":%[3]q},{"uuid":%[3]q}]}}`,
		c.region.FlavorID("m1.small"), anyImage, c.region.Network("tiny").ID))
	c.call(200, compute, "GET /servers/"+id, "")
	assert.Contains(t, c.region.Servers()[0].Fault, "Failed to allocate the network(s)")
	assert.Empty(t, c.region.Ports())
}
