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

// addProject makes an empty project in west, with a user. It returns their login, and their client of Neutron.
func addProject(t *testing.T, l *lab.Lab) (config.Auth, *gophercloud.ServiceClient) {
	name, admin := "machines-"+rand.Text()[:8], l.Identity(t, "west-admin")
	project := create(t, admin, "projects", "project", object{"name": name})
	user := create(t, admin, "users", "user", object{"name": name, "password": name})
	member := at(request(t, admin, http.MethodGet, "roles?name=member", nil), "roles/0/id").(string)
	request(t, admin, http.MethodPut, "projects/"+project+"/users/"+user+"/roles/"+member, nil)

	url := l.Region(t, "west-other").Auth.URL
	provider, err := openstack.AuthenticatedClient(t.Context(), gophercloud.AuthOptions{IdentityEndpoint: url, UserID: user, Password: name, TenantID: project})
	require.NoError(t, err)
	neutron, err := openstack.NewNetworkV2(provider, gophercloud.EndpointOpts{Region: "west"})
	require.NoError(t, err)

	// Keystone leaves these behind when the project goes.
	group := at(request(t, neutron, http.MethodGet, "security-groups", nil), "security_groups/0/id").(string)
	deleteLater(t, l.Network(t, "west-admin"), "security-groups", group)
	deleteLater(t, l.Compute(t, "west-admin"), "os-quota-sets", project)
	return config.Auth{URL: url, UserID: user, Password: config.Secret(name), ProjectID: project}, neutron
}

func deleteLater(t *testing.T, client *gophercloud.ServiceClient, path, id string) {
	t.Cleanup(func() {
		_, err := client.Delete(context.Background(), client.ServiceURL(path, id), nil) //nolint:bodyclose // Delete closes it.
		assert.NoError(t, err)
	})
}

// TestLabMachines has a project of its own, since it counts groups and lowers quotas.
func TestLabMachines(t *testing.T) {
	l := lab.Open(t)
	auth, neutron := addProject(t, l)
	network := create(t, neutron, "networks", "network", object{"name": "private"})
	create(t, neutron, "subnets", "subnet", object{"network_id": network, "ip_version": 4, "cidr": storageV4})

	ids, novaAdmin := l.IDs(t, "west"), l.Compute(t, "west-admin")
	m := &machines{cloud: cloud{region: "west"}, image: ids.Image, flavor: ids.Flavor, networkID: network, setQuota: func(groups, members, servers int) {
		request(t, novaAdmin, http.MethodPut, "os-quota-sets/"+auth.ProjectID, object{"quota_set": object{"server_groups": groups, "server_group_members": members, "instances": servers}})
	}}
	m.freePortID = create(t, neutron, "ports", "port", object{"network_id": network})
	m.run(t, auth, l.Region(t, "west-other").Auth)
}
