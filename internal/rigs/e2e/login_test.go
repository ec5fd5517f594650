//go:build e2e && linux

package e2e_test

import (
	"context"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/trusts"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/regions"
)

func TestLogins(t *testing.T) {
	c := newCluster(t)
	server := c.server(t, "east") // only a login in the project demo can read it
	project := c.IDs(t, "east").Project
	demo, other := c.Identity(t, "east"), c.Identity(t, "east-other")
	password, appCredential := c.Region(t, "east").Auth, c.Region(t, "east-appcred").Auth
	url := password.URL

	trust, err := trusts.Create(t.Context(), demo, trusts.CreateOpts{
		TrustorUserID: userID(t, demo),
		TrusteeUserID: userID(t, other),
		ProjectID:     project,
		Roles:         []trusts.Role{{Name: "member"}},
		Impersonation: true,
	}).Extract()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, trusts.Delete(context.Background(), demo, trust.ID).ExtractErr()) })

	for name, auth := range map[string]config.Auth{
		"password":               password,
		"application credential": appCredential,
		"application credential by name": {
			URL: url, Username: password.Username, UserDomainName: password.UserDomainName,
			ApplicationCredentialName: "east", ApplicationCredentialSecret: appCredential.ApplicationCredentialSecret,
		},
		"trust":             {URL: url, UserID: trust.TrusteeUserID, Password: c.Region(t, "east-other").Auth.Password, TrustID: trust.ID},
		"token":             {URL: url, Token: config.Secret(demo.Token())},
		"token and project": {URL: url, Token: config.Secret(demo.Token()), ProjectID: project},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := &config.Config{Regions: []config.Region{{KeystoneRegion: "east", Auth: auth}}}
			pool, err := regions.New(cfg, regions.Options{})
			require.NoError(t, err)
			region, err := pool.Region("east")
			require.NoError(t, err)
			nova, err := region.Compute(t.Context())
			require.NoError(t, err)
			got, err := servers.Get(t.Context(), nova, server.ID).Extract()
			require.NoError(t, err)
			require.Equal(t, server.Name, got.Name)
		})
	}
}

func userID(t *testing.T, keystone *gophercloud.ServiceClient) string {
	t.Helper()
	user, err := tokens.Get(t.Context(), keystone, keystone.Token()).ExtractUser()
	require.NoError(t, err)
	return user.ID
}
