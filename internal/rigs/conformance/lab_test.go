//go:build e2e

package conformance_test

import (
	"context"
	"crypto/rand"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/rigs/lab"
	"github.com/regionstack/regionstack/openstacktest"
)

func TestLab(t *testing.T) {
	l := lab.Open(t)
	c := &cloud{
		region: "east", projectID: l.IDs(t, "east").Project, prefix: "suite-" + strings.ToLower(rand.Text()[:8]) + "-", zone: "az1",
		servers:      map[string]string{},
		deleteServer: func(id string) { l.DeleteServer(t, "east", id) },
	}
	c.limitRules = func(limit int) (restore func()) {
		admin, path := l.Network(t, "east-admin"), "quotas/"+c.projectID
		old := at(request(t, admin, http.MethodGet, path, nil), "quota/security_group_rule")
		request(t, admin, http.MethodPut, path, object{"quota": object{"security_group_rule": limit, "force": true}})
		return func() { request(t, admin, http.MethodPut, path, object{"quota": object{"security_group_rule": old}}) }
	}
	addLogins(t, l, c)
	addServers(t, l, c)
	run(t, c)
}

func request(t *testing.T, client *gophercloud.ServiceClient, method, path string, body object) (reply any) {
	t.Helper()
	opts := &gophercloud.RequestOpts{OkCodes: []int{200, 201, 202, 204}}
	if body != nil {
		opts.JSONBody = body
	}
	if body != nil || method == http.MethodGet {
		opts.JSONResponse = &reply
	}
	_, err := client.Request(t.Context(), method, client.ServiceURL(path), opts) //nolint:bodyclose // Request closes it.
	require.NoError(t, err)
	return reply
}

// create makes a resource that lasts until the end of the test, and returns its ID.
func create(t *testing.T, client *gophercloud.ServiceClient, path, key string, fields object) string {
	t.Helper()
	id := at(request(t, client, http.MethodPost, path, object{key: fields}), key+"/id").(string)
	t.Cleanup(func() {
		_, err := client.Delete(context.Background(), client.ServiceURL(path, id), nil) //nolint:bodyclose // Delete closes it.
		if !lab.IsNotFound(err) {
			assert.NoError(t, err)
		}
	})
	return id
}

// addLogins makes users of the suite's own, so that it can change their credentials.
func addLogins(t *testing.T, l *lab.Lab, c *cloud) {
	const secret = "conformance"
	admin := l.Identity(t, "east-admin")
	userID := create(t, admin, "users", "user", object{"name": c.prefix + "user", "password": secret})
	trusteeID := create(t, admin, "users", "user", object{"name": c.prefix + "trustee", "password": secret})
	member := at(request(t, admin, http.MethodGet, "roles?name=member", nil), "roles/0/id").(string)
	request(t, admin, http.MethodPut, "projects/"+c.projectID+"/users/"+userID+"/roles/"+member, nil)

	c.keystone = strings.TrimSuffix(admin.ResourceBaseURL(), "/v3/")
	password := config.Auth{
		URL: c.keystone, Username: c.prefix + "user", UserDomainName: "Default", Password: secret,
		ProjectName: "demo", ProjectDomainName: "Default",
	}
	token := c.login(t, password).is(http.StatusCreated).token()
	// Keystone deletes both with their user.
	credentials := c.keystone + "/v3/users/" + userID + "/application_credentials"
	credentialID := send(t, http.MethodPost, credentials, object{"application_credential": object{"name": "suite", "secret": secret}}, "X-Auth-Token", token).
		is(http.StatusCreated).text("application_credential/id")
	trustID := send(t, http.MethodPost, c.keystone+"/v3/OS-TRUST/trusts", object{"trust": object{
		"trustor_user_id": userID, "trustee_user_id": trusteeID, "project_id": c.projectID, "impersonation": false, "roles": []object{{"id": member}},
	}}, "X-Auth-Token", token).is(http.StatusCreated).text("trust/id")

	c.logins = map[openstacktest.AuthMode]config.Auth{
		openstacktest.AuthPassword:                    password,
		openstacktest.AuthApplicationCredential:       {ApplicationCredentialID: credentialID, ApplicationCredentialSecret: secret},
		openstacktest.AuthApplicationCredentialByName: {Username: password.Username, UserDomainName: "Default", ApplicationCredentialName: "suite", ApplicationCredentialSecret: secret},
		openstacktest.AuthTrust:                       {UserID: trusteeID, Password: secret, TrustID: trustID},
		openstacktest.AuthToken:                       {Token: config.Secret(token), ProjectID: c.projectID},
		openstacktest.AuthOtherProject:                l.Region(t, "east-other").Auth,
	}
	c.setPassword = func(password string) {
		request(t, admin, http.MethodPatch, "users/"+userID, object{"user": object{"password": password}})
	}
	c.revokeApplicationCredential = func() {
		send(t, http.MethodDelete, credentials+"/"+credentialID, nil, "X-Auth-Token", token).is(http.StatusNoContent)
	}
}

func addServers(t *testing.T, l *lab.Lab, c *cloud) {
	nova, neutron, novaAdmin := l.Compute(t, "east"), l.Network(t, "east"), l.Compute(t, "east-admin")
	c.goneFlavorID = create(t, novaAdmin, "flavors", "flavor", object{"name": c.prefix + "gone", "vcpus": 1, "ram": 64, "disk": 1})
	c.storageID = create(t, neutron, "networks", "network", object{"name": c.prefix + "storage"})
	// Neutron picks addresses at random, and must not pick those from .200 up, which the cases choose.
	create(t, neutron, "subnets", "subnet", object{"network_id": c.storageID, "ip_version": 4, "cidr": storageV4, "allocation_pools": pools("10.77.0.2", "10.77.0.199")})
	create(t, neutron, "subnets", "subnet", object{"network_id": c.storageID, "ip_version": 6, "cidr": storageV6})
	t.Cleanup(func() { deleteLeakedPorts(t, l, c.storageID) })
	c.freePortID = create(t, neutron, "ports", "port", object{"network_id": l.IDs(t, "east").Network})
	parentID := create(t, neutron, "ports", "port", object{"network_id": c.storageID})
	c.subportID = create(t, neutron, "ports", "port", object{"network_id": c.storageID})
	create(t, neutron, "trunks", "trunk", object{"port_id": parentID, "sub_ports": []object{{"port_id": c.subportID, "segmentation_type": "vlan", "segmentation_id": 100}}})
	otherNeutron := l.Network(t, "east-other")
	foreignNetwork := create(t, otherNeutron, "networks", "network", object{"name": c.prefix + "foreign"})
	create(t, otherNeutron, "subnets", "subnet", object{"network_id": foreignNetwork, "ip_version": 4, "cidr": storageV4})

	add := func(cloud, name string, opts servers.CreateOpts) string {
		opts.Name, opts.AvailabilityZone = c.prefix+name, c.zone
		c.servers[name] = l.CreateServer(t, cloud, opts).ID
		return c.servers[name]
	}
	plain := add("east", plainName, servers.CreateOpts{Metadata: map[string]string{"hostname": "one"}, AccessIPv4: accessIPv4, AccessIPv6: accessIPv6})
	port := at(request(t, neutron, http.MethodGet, "ports?device_id="+plain, nil), "ports/0/id")
	floating := create(t, neutron, "floatingips", "floatingip", object{"floating_network_id": l.IDs(t, "east").ExternalNetwork, "port_id": port})
	c.floatingIP = at(request(t, neutron, http.MethodGet, "floatingips/"+floating, nil), "floatingip/floating_ip_address").(string)

	add("east", trunkName, servers.CreateOpts{Networks: []servers.Network{{Port: parentID}}})
	l.StopServer(t, "east", add("east", stoppedName, servers.CreateOpts{FlavorRef: c.goneFlavorID}))
	add("east", oddName, servers.CreateOpts{Networks: []servers.Network{{UUID: c.storageID}}})
	l.DeleteServer(t, "east", add("east", deletedName, servers.CreateOpts{}))
	add("east-other", foreignName, servers.CreateOpts{Networks: []servers.Network{{UUID: foreignNetwork}}})
	request(t, novaAdmin, http.MethodDelete, "flavors/"+c.goneFlavorID, nil)

	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Second) {
		if at(request(t, nova, http.MethodGet, "servers/"+plain, nil), "server/addresses/private/1/addr") == c.floatingIP {
			return
		}
		require.True(t, time.Now().Before(deadline), "Nova does not show the floating IP")
	}
}

// deleteLeakedPorts deletes what refused creates of balancers have left in a network.
func deleteLeakedPorts(t *testing.T, l *lab.Lab, networkID string) {
	neutron := l.Network(t, "east")
	pages, err := ports.List(neutron, ports.ListOpts{NetworkID: networkID}).AllPages(context.Background())
	require.NoError(t, err)
	all, err := ports.ExtractPorts(pages)
	require.NoError(t, err)
	for _, p := range all {
		if strings.HasPrefix(p.Name, "octavia-lb-") || strings.HasPrefix(p.Name, "ovn-lb-vip-") {
			assert.NoError(t, ports.Delete(context.Background(), neutron, p.ID).Err)
		}
	}
}
