//go:build e2e

package conformance_test

import (
	"context"
	"crypto/rand"
	"net/http"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/rigs/lab"
)

// TestLabMachines has a project of its own, since it counts groups and lowers quotas.
func TestLabMachines(t *testing.T) {
	l := lab.Open(t)
	name, admin, novaAdmin := "machines-"+rand.Text()[:8], l.Identity(t, "west-admin"), l.Compute(t, "west-admin")
	project := create(t, admin, "projects", "project", object{"name": name})
	user := create(t, admin, "users", "user", object{"name": name, "password": name})
	member := at(request(t, admin, http.MethodGet, "roles?name=member", nil), "roles/0/id").(string)
	request(t, admin, http.MethodPut, "projects/"+project+"/users/"+user+"/roles/"+member, nil)

	other := l.Region(t, "west-other").Auth
	provider, err := openstack.AuthenticatedClient(t.Context(), gophercloud.AuthOptions{IdentityEndpoint: other.URL, UserID: user, Password: name, TenantID: project})
	require.NoError(t, err)
	neutron, err := openstack.NewNetworkV2(provider, gophercloud.EndpointOpts{Region: "west"})
	require.NoError(t, err)
	network := create(t, neutron, "networks", "network", object{"name": "private"})
	create(t, neutron, "subnets", "subnet", object{"network_id": network, "ip_version": 4, "cidr": storageV4})

	// Keystone leaves these behind when the project goes.
	group := at(request(t, neutron, http.MethodGet, "security-groups", nil), "security_groups/0/id").(string)
	neutronAdmin := l.Network(t, "west-admin")
	t.Cleanup(func() {
		_, err := neutronAdmin.Delete(context.Background(), neutronAdmin.ServiceURL("security-groups", group), nil) //nolint:bodyclose // Delete closes it.
		assert.NoError(t, err)
		_, err = novaAdmin.Delete(context.Background(), novaAdmin.ServiceURL("os-quota-sets", project), nil) //nolint:bodyclose // Delete closes it.
		assert.NoError(t, err)
	})

	ids := l.IDs(t, "west")
	m := &machines{cloud: cloud{region: "west"}, image: ids.Image, flavor: ids.Flavor, networkID: network, setQuota: func(groups, members, servers int) {
		request(t, novaAdmin, http.MethodPut, "os-quota-sets/"+project, object{"quota_set": object{"server_groups": groups, "server_group_members": members, "instances": servers}})
	}}
	m.freePortID = create(t, neutron, "ports", "port", object{"network_id": network})
	m.run(t, config.Auth{URL: other.URL, UserID: user, Password: config.Secret(name), ProjectID: project}, other)
}
