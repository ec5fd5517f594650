package lab

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/stretchr/testify/require"
)

const (
	patience     = 2 * time.Minute
	pollInterval = 300 * time.Millisecond
)

// limited returns a context that, unlike t.Context, also works during clean-up.
func limited() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), patience)
}

// Provider returns a plain gophercloud client, newly logged in to a cloud.
func (l *Lab) Provider(t testing.TB, cloud string) *gophercloud.ProviderClient {
	t.Helper()
	ctx, cancel := limited()
	defer cancel()
	auth := l.Region(t, cloud).Auth
	opts := gophercloud.AuthOptions{
		IdentityEndpoint:            auth.URL,
		Username:                    auth.Username,
		Password:                    string(auth.Password),
		DomainName:                  auth.UserDomainName,
		ApplicationCredentialID:     auth.ApplicationCredentialID,
		ApplicationCredentialSecret: string(auth.ApplicationCredentialSecret),
		AllowReauth:                 true,
	}
	if auth.ProjectName != "" {
		opts.Scope = &gophercloud.AuthScope{ProjectName: auth.ProjectName, DomainName: auth.ProjectDomainName}
	}
	provider, err := openstack.AuthenticatedClient(ctx, opts)
	require.NoError(t, err, "logging in to %s", cloud)
	return provider
}

// Identity returns a cloud's client for Keystone.
func (l *Lab) Identity(t testing.TB, cloud string) *gophercloud.ServiceClient {
	t.Helper()
	return l.service(t, cloud, openstack.NewIdentityV3)
}

// Compute returns a cloud's client for Nova, with no microversion set.
func (l *Lab) Compute(t testing.TB, cloud string) *gophercloud.ServiceClient {
	t.Helper()
	return l.service(t, cloud, openstack.NewComputeV2)
}

// Network returns a cloud's client for Neutron.
func (l *Lab) Network(t testing.TB, cloud string) *gophercloud.ServiceClient {
	t.Helper()
	return l.service(t, cloud, openstack.NewNetworkV2)
}

func (l *Lab) service(t testing.TB, cloud string,
	newClient func(*gophercloud.ProviderClient, gophercloud.EndpointOpts) (*gophercloud.ServiceClient, error),
) *gophercloud.ServiceClient {
	t.Helper()
	client, err := newClient(l.Provider(t, cloud), gophercloud.EndpointOpts{Region: l.Region(t, cloud).KeystoneRegion})
	require.NoError(t, err)
	return client
}

// CreateServer returns a new server once it is ACTIVE, and deletes it at the
// end of the test. Image, flavor and network default to those of IDs; the
// network belongs to the project demo.
func (l *Lab) CreateServer(t testing.TB, cloud string, opts servers.CreateOpts) *servers.Server {
	t.Helper()
	return l.CreateServers(t, cloud, opts)[0]
}

// CreateServers is like CreateServer, but Nova builds them, and deletes them, side by side.
func (l *Lab) CreateServers(t testing.TB, cloud string, all ...servers.CreateOpts) (made []*servers.Server) {
	t.Helper()
	ctx, cancel := limited()
	defer cancel()
	ids, nova := l.IDs(t, l.Region(t, cloud).KeystoneRegion), l.Compute(t, cloud)
	var serverIDs []string
	t.Cleanup(func() { deleteServers(t, nova, serverIDs...) })
	for _, opts := range all {
		opts.ImageRef = cmp.Or(opts.ImageRef, ids.Image)
		opts.FlavorRef = cmp.Or(opts.FlavorRef, ids.Flavor)
		if opts.Networks == nil {
			opts.Networks = []servers.Network{{UUID: ids.Network}}
		}
		if _, ok := opts.Networks.(string); ok {
			nova.Microversion = "2.37" // the first with "none" and "auto"
		}
		server, err := servers.Create(ctx, nova, opts, nil).Extract()
		require.NoError(t, err, "creating server %q in %s", opts.Name, cloud)
		serverIDs = append(serverIDs, server.ID)
	}
	for _, id := range serverIDs {
		made = append(made, awaitStatus(t, nova, id, "ACTIVE"))
	}
	return made
}

// StopServer returns once a server is SHUTOFF.
func (l *Lab) StopServer(t testing.TB, cloud, id string) {
	t.Helper()
	ctx, cancel := limited()
	defer cancel()
	nova := l.Compute(t, cloud)
	require.NoError(t, servers.Stop(ctx, nova, id).ExtractErr())
	awaitStatus(t, nova, id, "SHUTOFF")
}

// DeleteServer returns once Nova no longer knows a server. It may be gone already.
func (l *Lab) DeleteServer(t testing.TB, cloud, id string) {
	t.Helper()
	deleteServers(t, l.Compute(t, cloud), id)
}

func deleteServers(t testing.TB, nova *gophercloud.ServiceClient, ids ...string) {
	t.Helper()
	ctx, cancel := limited()
	defer cancel()
	replies := map[string]error{}
	for _, id := range ids {
		replies[id] = servers.Delete(ctx, nova, id).ExtractErr()
	}
	for id, err := range replies {
		for err == nil {
			time.Sleep(pollInterval)
			err = servers.Get(ctx, nova, id).Err
		}
		require.True(t, IsNotFound(err), "deleting server %s: %v", id, err)
	}
}

// IsNotFound reports whether a request got a 404. Unlike gophercloud.ResponseCodeIs in
// older versions, it also does so if the token had expired and the request was sent again.
func IsNotFound(err error) bool {
	if again, ok := errors.AsType[*gophercloud.ErrErrorAfterReauthentication](err); ok {
		err = again.ErrOriginal
	}
	return gophercloud.ResponseCodeIs(err, http.StatusNotFound)
}

func awaitStatus(t testing.TB, nova *gophercloud.ServiceClient, id, status string) *servers.Server {
	t.Helper()
	ctx, cancel := limited()
	defer cancel()
	for {
		server, err := servers.Get(ctx, nova, id).Extract()
		require.NoError(t, err, "waiting for server %s to be %s", id, status)
		require.NotEqual(t, "ERROR", server.Status, "server %s: %s", id, server.Fault.Message)
		if server.Status == status {
			return server
		}
		time.Sleep(pollInterval)
	}
}
