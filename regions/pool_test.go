package regions_test

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/config"
	ost "github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

func TestNewSendsNothingAndKnowsItsRegions(t *testing.T) {
	inWorld(t, func(w *world) {
		pool := w.pool()
		assert.Equal(w, *w.cfg, pool.Config())
		assert.Equal(w, "east", pool.Default().String())
		assert.Equal(w, readTimeout, pool.Default().Config().ReadTimeout)

		west, err := pool.Region("west")
		require.NoError(w, err)
		assert.Same(w, pool.All()[1], west)
		_, err = pool.Region("RegionOne")
		require.ErrorIs(w, err, regions.ErrUnknownRegion)
		for name, want := range map[string][]*regions.Region{"": pool.All(), "RegionOne": pool.All(), "west": {west}} {
			got, err := pool.Matching(name)
			require.NoError(w, err)
			assert.Equal(w, want, got)
		}
		assert.Zero(w, w.count(ost.KindLogin))
		assert.Empty(w, w.cloud.Requests())
	}, twoInstallations)
}

func TestNewRefusesBadSettings(t *testing.T) {
	for _, cfg := range []*config.Config{nil, {}} {
		_, err := regions.New(cfg, regions.Options{})
		require.Error(t, err)
	}
	missing := filepath.Join(t.TempDir(), "missing")
	inWorld(t, func(w *world) {
		for want, settings := range map[string]config.TLS{
			"ca-file":   {CAFile: missing},
			"PEM":       {CAPEM: "text"},
			"cert-file": {CertFile: missing, KeyFile: missing},
		} {
			w.cfg.Regions[1].TLS = settings
			_, err := regions.New(w.cfg, w.opts)
			require.ErrorContains(w, err, want)
			require.ErrorContains(w, err, "west")
		}
		w.cfg.Regions[1].TLS = config.TLS{Insecure: true}
		_, err := regions.New(w.cfg, regions.Options{Transport: tripper(nil)})
		require.ErrorContains(w, err, "*http.Transport")
	})
}

func TestProviderIDFormat(t *testing.T) {
	for _, c := range []struct {
		regions int
		format  config.ProviderIDFormat
		want    string
	}{{1, "", ""}, {2, "", "east"}, {2, "legacy", ""}, {1, "regional", "east"}, {2, "keystone", "RegionOne"}} {
		inWorld(t, func(w *world) {
			w.cfg.Regions = w.cfg.Regions[:c.regions]
			w.cfg.Regions[0].Instances.ProviderIDFormat = c.format
			id, err := w.pool().Default().ProviderID(noSuchID)
			require.NoError(w, err)
			assert.Equal(w, "openstack://"+c.want+"/"+noSuchID, id.String())
		}, twoInstallations)
	}
}

func TestProvider(t *testing.T) {
	inWorld(t, func(w *world) {
		w.intercept(ost.Compute, func(*http.Request) *http.Response { return nil })
		w.cfg.Regions[1].Interface = config.InterfaceInternal
		provider, err := w.pool().All()[1].Provider(w.Context())
		require.NoError(w, err)
		nova, err := openstack.NewComputeV2(provider, gophercloud.EndpointOpts{})
		require.NoError(w, err)
		require.NoError(w, w.call(nova, http.MethodGet, "servers", w.inWest.ID))
		assert.Equal(w, config.InterfaceInternal, w.cloud.Requests()[1].Interface)

		project, err := provider.GetAuthResult().(tokens.CreateResult).ExtractProject()
		require.NoError(w, err)
		assert.Equal(w, w.west.ProjectID(), project.ID)

		w.west.RevokeTokens()
		require.NoError(w, w.call(nova, http.MethodGet, "servers", w.inWest.ID))

		other, err := openstack.NewComputeV2(provider, gophercloud.EndpointOpts{Region: "east"})
		require.NoError(w, err)
		require.NoError(w, w.call(other, http.MethodGet, "servers", w.inEast.ID))

		_, err = openstack.NewDNSV2(provider, gophercloud.EndpointOpts{})
		require.ErrorIs(w, err, regions.ErrNoEndpoint)
		stray := &gophercloud.ServiceClient{ProviderClient: provider, Endpoint: "http://" + elsewhere + "/"}
		require.ErrorContains(w, w.call(stray, http.MethodGet, "servers"), "refusing to send credentials")
	})
}

func TestTheVersionAskedForIsTakenFromTheCatalog(t *testing.T) {
	inWorld(t, func(w *world) {
		w.intercept(ost.Identity, func(*http.Request) *http.Response {
			const entry = `{"type": "volume%[1]s", "endpoints": [{"interface": "public", "region": "east", "url": "https://cinder.invalid/%[1]s/p"}]}`
			resp := reply(201, `{"token": {"project": {"id": "p"}, "catalog": [`+fmt.Sprintf(entry, "v2")+","+fmt.Sprintf(entry, "v3")+`]}}`)
			resp.Header.Set("X-Subject-Token", "token")
			return resp
		})
		east := w.pool().Default()
		is := func(version string) func(*gophercloud.ServiceClient, error) {
			return func(client *gophercloud.ServiceClient, err error) {
				w.Helper()
				require.NoError(w, err)
				assert.Equal(w, "https://cinder.invalid/"+version+"/p/", client.Endpoint)
			}
		}
		is("v2")(east.Service(w.Context(), "volumev2"))
		is("v3")(east.Service(w.Context(), "volumev3"))
		is("v3")(east.Service(w.Context(), "block-storage"))
		provider, err := east.Provider(w.Context())
		require.NoError(w, err)
		is("v2")(openstack.NewBlockStorageV2(provider, gophercloud.EndpointOpts{}))
		is("v3")(openstack.NewBlockStorageV3(provider, gophercloud.EndpointOpts{}))
	})
}

// These use loopback and the pool's own transport, since the cloud's trusts its CA already.
func TestTLS(t *testing.T) {
	for name, c := range map[string]struct {
		mutual bool
		edit   func(*testing.T, *config.TLS)
		want   string
	}{
		"private CA": {edit: func(*testing.T, *config.TLS) {}},
		"CA file": {edit: func(t *testing.T, s *config.TLS) {
			s.CAFile = filepath.Join(t.TempDir(), "ca.pem")
			require.NoError(t, os.WriteFile(s.CAFile, []byte(s.CAPEM), 0o600))
			s.CAPEM = ""
		}},
		"unknown CA":            {edit: func(_ *testing.T, s *config.TLS) { s.CAPEM = "" }, want: "certificate"},
		"insecure":              {edit: func(_ *testing.T, s *config.TLS) { *s = config.TLS{Insecure: true} }},
		"client certificate":    {mutual: true, edit: func(*testing.T, *config.TLS) {}},
		"no client certificate": {mutual: true, edit: func(_ *testing.T, s *config.TLS) { s.CertFile, s.KeyFile = "", "" }, want: "login"},
	} {
		t.Run(name, func(t *testing.T) {
			cloud := ost.NewWithOptions(t, ost.Options{TLS: true, ClientCertificate: c.mutual})
			cloud.Region("RegionOne").AddServer("worker")
			cfg := cloud.Config()
			c.edit(t, &cfg.Regions[0].TLS)
			pool, err := regions.New(cfg, regions.Options{})
			require.NoError(t, err)
			_, _, err = pool.FindServerByName(t.Context(), "worker")
			if c.want == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, c.want)
				assert.Empty(t, cloud.Requests())
			}
		})
	}
}

func TestNothingPrintsASecret(t *testing.T) {
	inWorld(t, func(w *world) {
		const password = "correct-horse"
		w.east.SetPassword(password)
		w.cfg.Regions[0].Auth.Password, w.cfg.Regions[1].Auth.Password = password, password
		quote := false
		w.intercept(ost.Identity, func(r *http.Request) *http.Response {
			if !quote {
				return nil
			}
			body, _ := io.ReadAll(r.Body)
			return reply(400, fmt.Sprintf(`{"error": {"message": %q}}`, body))
		})
		token, next := "", w.opts.Transport
		w.opts.Transport = tripper(func(r *http.Request) (*http.Response, error) {
			if token == "" {
				token = r.Header.Get("X-Auth-Token")
			}
			return next.RoundTrip(r)
		})
		pool := w.pool()
		provider, err := pool.Default().Provider(w.Context())
		require.NoError(w, err)
		require.NoError(w, w.read())
		require.NotEmpty(w, token)
		cache := regions.NewCache(0, w.opts)
		_, err = cache.Pool(w.cfg)
		require.NoError(w, err)

		nova := w.nova()
		values := []any{pool, pool.All(), pool.Default(), pool.Config(), pool.Default().Config(), cache, nova, nova.ProviderClient, provider}
		w.east.Fail(ost.Fault{Service: ost.Compute, Status: 500, Times: 1})
		values = append(values, w.read(), w.find(w.Context(), "", noSuchID))
		quote = true
		w.east.RevokeTokens()
		values = append(values, w.read())
		for _, value := range values {
			require.NotNil(w, value)
			var text strings.Builder
			for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d", "%t"} {
				fmt.Fprintf(&text, verb, value)
			}
			slog.New(slog.NewMultiHandler(slog.NewTextHandler(&text, nil), slog.NewJSONHandler(&text, nil))).Info("", "value", value)
			assert.NotContains(w, text.String(), password, "%T", value)
			assert.NotContains(w, text.String(), token, "%T", value)
		}
	})
}
