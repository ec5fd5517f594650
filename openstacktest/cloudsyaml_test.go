package openstacktest_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/utils/v2/openstack/clientconfig"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

func TestCloudsYAML(t *testing.T) {
	for name, opts := range map[string]openstacktest.Options{"plain": {}, "private CA": {TLS: true}, "client certificate": {ClientCertificate: true}} {
		t.Run(name, func(t *testing.T) {
			opts.Regions = []openstacktest.RegionOptions{{Name: "east"}, {Name: "edge", KeystoneRegion: "RegionOne", Installation: "edge"}}
			cloud := openstacktest.NewWithOptions(t, opts)
			cloud.Region("edge").SetPassword("0123 # needs: 'quotes'")
			for _, region := range []string{"east", "edge"} {
				id := cloud.Region(region).AddServer(region).ID
				assert.Equal(t, region, serverNameByOurParser(t, cloud.CloudsYAML(), region, id))
				assert.Equal(t, region, serverNameByGophercloud(t, cloud.CloudsYAML(), region, id))
			}
		})
	}
}

func serverNameByOurParser(t *testing.T, cloudsYAML []byte, name, id string) string {
	cfg, err := config.Parse(cloudsYAML, config.Options{Clouds: []string{name}, AllowFiles: true})
	require.NoError(t, err)
	assert.Empty(t, cfg.Warnings)
	pool, err := regions.New(cfg, regions.Options{})
	require.NoError(t, err)
	nova, err := pool.Default().Compute(t.Context())
	require.NoError(t, err)
	server, err := servers.Get(t.Context(), nova, id).Extract()
	require.NoError(t, err)
	return server.Name
}

func serverNameByGophercloud(t *testing.T, cloudsYAML []byte, name, id string) string {
	path := filepath.Join(t.TempDir(), "clouds.yaml")
	require.NoError(t, os.WriteFile(path, cloudsYAML, 0o600))
	t.Setenv("OS_CLIENT_CONFIG_FILE", path)
	t.Setenv("OS_CLOUD", name)
	nova, err := clientconfig.NewServiceClient(t.Context(), "compute", &clientconfig.ClientOpts{Cloud: name})
	require.NoError(t, err)
	server, err := servers.Get(t.Context(), nova, id).Extract()
	require.NoError(t, err)
	return server.Name
}

func TestCloseRemovesTheCAFile(t *testing.T) {
	cloud := openstacktest.NewWithOptions(t, openstacktest.Options{TLS: true, InMemory: true})
	_, rest, _ := strings.Cut(string(cloud.CloudsYAML()), "cacert: ")
	path := strings.TrimSpace(rest)
	assert.FileExists(t, path)
	cloud.Close()
	assert.NoFileExists(t, path)
}
