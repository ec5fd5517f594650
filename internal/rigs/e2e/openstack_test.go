//go:build e2e && linux

package e2e_test

import (
	"context"
	"slices"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/flavors"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"github.com/stretchr/testify/require"
)

// server returns a new server with a name of its own.
func (c *cluster) server(t *testing.T, region string) *servers.Server {
	t.Helper()
	return c.CreateServer(t, region, servers.CreateOpts{Name: unique("server")})
}

// servers returns several, which is quicker than one after another.
func (c *cluster) servers(t *testing.T, region string, count int, networks ...servers.Network) []*servers.Server {
	t.Helper()
	all := make([]servers.CreateOpts, count)
	for i := range all {
		all[i].Name = unique("server")
		if networks != nil {
			all[i].Networks = networks
		}
	}
	return c.CreateServers(t, region, all...)
}

func (c *cluster) flavorID(t *testing.T, region, name string) string {
	t.Helper()
	pages, err := flavors.ListDetail(c.Compute(t, region), nil).AllPages(t.Context())
	require.NoError(t, err)
	all, err := flavors.ExtractFlavors(pages)
	require.NoError(t, err)
	i := slices.IndexFunc(all, func(f flavors.Flavor) bool { return f.Name == name })
	require.NotEqual(t, -1, i, "%s has no flavor %s", region, name)
	return all[i].ID
}

// port returns a server's only port.
func (c *cluster) port(t *testing.T, region, serverID string) ports.Port {
	t.Helper()
	pages, err := ports.List(c.Network(t, region), ports.ListOpts{DeviceID: serverID}).AllPages(t.Context())
	require.NoError(t, err)
	all, err := ports.ExtractPorts(pages)
	require.NoError(t, err)
	require.Len(t, all, 1)
	return all[0]
}

// addFloatingIP returns a server's new floating IP once Nova shows it.
func (c *cluster) addFloatingIP(t *testing.T, region, serverID string) string {
	t.Helper()
	neutron, nova := c.Network(t, region), c.Compute(t, region)
	fip, err := floatingips.Create(t.Context(), neutron, floatingips.CreateOpts{
		FloatingNetworkID: c.IDs(t, region).ExternalNetwork,
		PortID:            c.port(t, region, serverID).ID,
	}).Extract()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, floatingips.Delete(context.Background(), neutron, fip.ID).ExtractErr()) })
	await(t, "Nova to show the floating IP", func() bool {
		pages, err := servers.ListAddresses(nova, serverID).AllPages(t.Context())
		require.NoError(t, err)
		addresses, err := servers.ExtractAddresses(pages)
		require.NoError(t, err)
		return slices.ContainsFunc(addresses["private"], func(a servers.Address) bool { return a.Address == fip.FloatingIP })
	})
	return fip.FloatingIP
}
