package openstacktest_test

import (
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/openstacktest"
)

type server = openstacktest.Server

func TestPorts(t *testing.T) {
	_, c := inMemory(t, openstacktest.Options{})
	addr := netip.MustParseAddr
	chosen := c.region.AddServer("a", func(s *server) { s.Ports[0].FixedIPs = []netip.Addr{addr("10.1.0.2")} })
	s := c.region.AddServer("b")
	assert.Equal(t, []netip.Addr{addr("10.1.0.3")}, s.Ports[0].FixedIPs, "an address in use is skipped")
	c.region.DeleteServer(chosen.ID)

	updated := c.region.UpdateServer(s.ID, func(s *server) {
		s.Ports = append(s.Ports, openstacktest.Port{Network: "v6", FixedIPs: []netip.Addr{addr("fd00::5")}}, openstacktest.Port{Network: "storage", Status: "DOWN"})
	})
	assert.Equal(t, s.Ports[0], updated.Ports[0])
	var got struct {
		Ports    []ports.Port
		Networks []networks.Network
		Subnets  []subnets.Subnet
	}
	for _, path := range []string{"ports", "networks?router:external=false", "subnets"} {
		c.read(network, "/v2.0/"+path, &got)
	}
	got.Subnets = slices.Delete(got.Subnets, 1, 2) // That of the external network.
	var lines []string
	for i, p := range got.Ports {
		assert.Equal(t, got.Networks[i].ID, p.NetworkID)
		assert.Equal(t, got.Subnets[i].ID, p.FixedIPs[0].SubnetID)
		lines = append(lines, fmt.Sprint(got.Networks[i].Name, " ", got.Subnets[i].CIDR, " ", p.FixedIPs[0].IPAddress, " ", p.Status))
	}
	assert.Equal(t, []string{"private 10.1.0.0/16 10.1.0.3 ACTIVE", "v6 fd00::/64 fd00::5 ACTIVE", "storage 100.64.2.0/24 100.64.2.2 DOWN"}, lines)
}

func TestServersAreCopies(t *testing.T) {
	_, c := inMemory(t, openstacktest.Options{})
	s := c.region.AddServer("a")
	s.Metadata["k"], s.Ports[0].FixedIPs[0] = "v", netip.Addr{}
	stored := c.region.UpdateServer(s.ID, func(*server) {})
	assert.Empty(t, stored.Metadata)
	assert.True(t, stored.Ports[0].FixedIPs[0].IsValid())

	assert.Panics(t, func() { c.region.AddServer("b", func(b *server) { b.ID = s.ID }) })
	assert.Panics(t, func() { c.region.UpdateServer(s.ID, func(s *server) { s.ID = "x" }) })
	c.region.DeleteServer(s.ID)
	assert.Panics(t, func() { c.region.DeleteServer(s.ID) })
}

func TestAddressesDoNotMoveUpdated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, c := inMemory(t, openstacktest.Options{})
		id := c.region.AddServer("a").ID
		age := func(edit func(*server)) time.Duration {
			time.Sleep(time.Minute)
			c.region.UpdateServer(id, edit)
			var got struct{ Server servers.Server }
			c.read(compute, "/servers/"+id, &got)
			return time.Since(got.Server.Updated)
		}
		assert.Equal(t, time.Minute, age(func(s *server) { s.Ports[0].FloatingIP = netip.MustParseAddr("203.0.113.1") }))
		assert.Zero(t, age(func(s *server) { s.Metadata["k"] = "v" }))
	})
}

func TestCellDown(t *testing.T) {
	_, c := inMemory(t, openstacktest.Options{})
	s := c.region.AddServer("a", func(s *server) { s.CellDown = true })
	var got struct {
		Servers []servers.Server
		Ports   []ports.Port
	}
	c.read(compute, "/servers/detail", &got)
	c.read(network, "/v2.0/ports?device_id="+s.ID, &got)
	assert.Empty(t, got.Servers)
	assert.Len(t, got.Ports, 1)
	assert.Equal(t, 500, c.status(compute, "/servers/"+s.ID))
	c.region.UpdateServer(s.ID, func(s *server) { s.CellDown = false })
	assert.Equal(t, 200, c.status(compute, "/servers/"+s.ID))
}

func TestConcurrentUse(t *testing.T) {
	cloud, c := inMemory(t, openstacktest.Options{})
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			s := c.region.AddServer("a")
			assert.Equal(t, 200, c.status(compute, "/servers/detail"))
			c.region.UpdateServer(s.ID, func(s *server) { s.Metadata["flavor"] = c.region.FlavorID("other") })
			assert.Equal(t, 200, c.status(network, "/v2.0/ports"))
			assert.NotEmpty(t, cloud.Requests())
			c.region.DeleteServer(s.ID)
		})
	}
	wg.Wait()
	assert.Len(t, cloud.Requests(), 17)
}

func BenchmarkRegionOf5000(b *testing.B) {
	_, c := inMemory(b, openstacktest.Options{})
	var id string
	for i := range 5000 {
		id = c.region.AddServer(fmt.Sprint("node-", i)).ID
	}
	for _, bench := range []struct {
		name    string
		service openstacktest.Service
		path    string
	}{
		{"one server", compute, "/servers/" + id},
		{"by name", compute, "/servers/detail?name=^node-7$"},
		{"its ports", network, "/v2.0/ports?device_id=" + id},
		{"page of servers", compute, "/servers/detail"},
		{"page of ports", network, "/v2.0/ports"},
	} {
		b.Run(bench.name, func(b *testing.B) {
			for b.Loop() {
				require.Equal(b, 200, c.status(bench.service, bench.path))
			}
		})
	}
}
