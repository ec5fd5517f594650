//go:build e2e && linux

package e2e_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"

	"github.com/google/uuid"
	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/applicationcredentials"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/roles"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/users"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/stretchr/testify/require"
)

// user has demo's project and roles. Its requests can be told from the test's own in the logs.
type user struct {
	id, url, region string
	keystone        *gophercloud.ServiceClient
}

func (c *cluster) newUser(t *testing.T, region string) user {
	t.Helper()
	ctx, admin, demo := context.WithoutCancel(t.Context()), c.Identity(t, region+"-admin"), c.Identity(t, region)
	project, password := c.IDs(t, region).Project, uuid.NewString()
	made, err := users.Create(ctx, admin, users.CreateOpts{Name: unique("user"), Password: password}).Extract()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, users.Delete(ctx, admin, made.ID).Err) }) // and with it, its credentials
	held, err := tokens.Get(ctx, demo, demo.Token()).ExtractRoles()
	require.NoError(t, err)
	for _, role := range held {
		require.NoError(t, roles.Assign(ctx, admin, role.ID, roles.AssignOpts{UserID: made.ID, ProjectID: project}).Err)
	}
	u := user{made.ID, c.Region(t, region).Auth.URL, region, demo}
	u.keystone.ProviderClient, err = openstack.AuthenticatedClient(ctx, gophercloud.AuthOptions{
		IdentityEndpoint: u.url, UserID: u.id, Password: password, TenantID: project, AllowReauth: true,
	})
	require.NoError(t, err)
	return u
}

// credential is an application credential.
type credential struct {
	*applicationcredentials.ApplicationCredential
	user user
}

func (u user) newCredential(t *testing.T) credential {
	t.Helper()
	made, err := applicationcredentials.Create(t.Context(), u.keystone, u.id, applicationcredentials.CreateOpts{Name: unique("credential")}).Extract()
	require.NoError(t, err)
	return credential{made, u}
}

func (a credential) revoke(t *testing.T) {
	t.Helper()
	require.NoError(t, applicationcredentials.Delete(t.Context(), a.user.keystone, a.user.id, a.ID).Err)
}

func (a credential) global() string {
	return fmt.Sprintf("[Global]\nauth-url = %s\napplication-credential-id = %s\napplication-credential-secret = %q\nregion = %s\n",
		a.user.url, a.ID, a.Secret, a.user.region)
}

// watch returns a function that reports whether Octavia refuses a token that
// the credential gives now. The APIs trust a token for a while after it is revoked.
func (a credential) watch(t *testing.T, in *site) func() bool {
	t.Helper()
	provider, err := openstack.AuthenticatedClient(t.Context(), gophercloud.AuthOptions{
		IdentityEndpoint: a.user.url, ApplicationCredentialID: a.ID, ApplicationCredentialSecret: a.Secret,
	})
	require.NoError(t, err)
	octavia := *in.octavia
	octavia.ProviderClient = provider
	refused := func() bool {
		return gophercloud.ResponseCodeIs(loadbalancers.Get(t.Context(), &octavia, uuid.NewString()).Err, http.StatusUnauthorized)
	}
	require.False(t, refused())
	return refused
}
