package regions_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/config"
	ost "github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

func TestCacheLogsInOnceForEachSecretAndRegion(t *testing.T) {
	names := []string{"east", "west", "edge"}
	inWorld(t, func(w *world) {
		cache := regions.NewCache(0, w.opts)
		var secrets []config.Auth
		for range 10 {
			secrets = append(secrets, w.east.Auth(ost.AuthToken))
		}
		var next atomic.Int32
		failures := together(1000, func() error {
			i := int(next.Add(1))
			name := names[i%len(names)]
			pool, err := cache.Pool(&config.Config{Regions: []config.Region{{KeystoneRegion: name, Auth: secrets[i%len(secrets)]}}})
			if err != nil {
				return err
			}
			nova, err := pool.Default().Compute(w.Context())
			if err == nil && !strings.HasPrefix(nova.Endpoint, w.cloud.Region(name).URL(ost.Compute)) {
				err = fmt.Errorf("%s got the client for %s", name, nova.Endpoint)
			}
			return err
		})
		assert.Empty(w, failures)
		assert.Equal(w, 30, w.count(ost.KindLogin))
	}, func(o *ost.Options) { o.Regions = append(o.Regions, ost.RegionOptions{Name: "edge"}) })
}

func TestCacheTellsConfigsApart(t *testing.T) {
	cloud, other := ost.NewWithOptions(t, ost.Options{TLS: true}), ost.NewWithOptions(t, ost.Options{TLS: true})
	ca, otherCA := cloud.Config().Regions[0].TLS.CAPEM, other.Config().Regions[0].TLS.CAPEM
	path, cache := filepath.Join(t.TempDir(), "ca.pem"), regions.NewCache(2, regions.Options{})
	get := func(edit func(*config.Region)) *regions.Pool {
		require.NoError(t, os.WriteFile(path, []byte(ca), 0o600))
		cfg := cloud.Config()
		cfg.Regions[0].TLS = config.TLS{CAFile: path}
		edit(&cfg.Regions[0])
		pool, err := cache.Pool(cfg)
		require.NoError(t, err)
		return pool
	}
	same := func(*config.Region) {}
	first := get(same)
	for name, edit := range map[string]func(*config.Region){
		"password":   func(r *config.Region) { r.Auth.Password += "!" },
		"CA":         func(r *config.Region) { r.TLS.CAPEM = otherCA },
		"CA's file":  func(*config.Region) { require.NoError(t, os.WriteFile(path, []byte(otherCA), 0o600)) },
		"region":     func(r *config.Region) { r.KeystoneRegion = "west" },
		"a timeout":  func(r *config.Region) { r.ReadTimeout = time.Second },
		"ID's shape": func(r *config.Region) { r.Instances.ProviderIDFormat = config.ProviderIDKeystone },
	} {
		assert.NotSame(t, first, get(edit), name)
		assert.Same(t, first, get(same), "after another %s", name)
	}

	get(func(r *config.Region) { r.Alias = "a" })
	get(func(r *config.Region) { r.Alias = "b" })
	assert.NotSame(t, first, get(same), "the cache holds two")
	_, err := cache.Pool(nil)
	assert.Error(t, err)
}

func TestTheZeroCacheKeepsPools(t *testing.T) {
	inWorld(t, func(w *world) {
		var cache regions.Cache
		first, err := cache.Pool(w.cfg)
		require.NoError(w, err)
		w.cfg.Warnings = []string{"doubtful"}
		second, err := cache.Pool(w.cfg)
		require.NoError(w, err)
		assert.Same(w, first, second)
	})
}

func TestFromProviderOnlyReadsTheClient(t *testing.T) {
	inWorld(t, func(w *world) {
		auth, wanted := w.east.Auth(ost.AuthApplicationCredential), []config.Region{{KeystoneRegion: "east"}, {KeystoneRegion: "west"}}
		provider, err := openstack.NewClient(auth.URL)
		require.NoError(w, err)
		provider.HTTPClient.Transport = w.cloud.Transport()
		_, err = regions.FromProvider(provider, wanted, regions.Options{})
		require.ErrorContains(w, err, "has not logged in")
		require.NoError(w, openstack.AuthenticateV3(w.Context(), provider, &gophercloud.AuthOptions{
			ApplicationCredentialID: auth.ApplicationCredentialID, ApplicationCredentialSecret: string(auth.ApplicationCredentialSecret), AllowReauth: true,
		}, gophercloud.EndpointOpts{}))
		before := fmt.Sprintf("%+v", provider)
		w.cloud.ResetRequests()

		pool, err := regions.FromProvider(provider, wanted, regions.Options{UserAgent: []string{"mine"}})
		require.NoError(w, err)
		find := func() error {
			_, _, err := pool.FindServerByName(w.Context(), w.inWest.Name)
			return err
		}
		require.NoError(w, find())
		w.east.RevokeTokens()
		requireUnknown(w, find())
		assert.Zero(w, w.count(ost.KindLogin))
		assert.Equal(w, before, fmt.Sprintf("%+v", provider))

		require.NoError(w, provider.Reauthenticate(w.Context(), provider.Token()))
		time.Sleep(time.Minute)
		assert.NoError(w, find())
	})
}
