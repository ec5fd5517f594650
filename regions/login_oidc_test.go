package regions_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/config"
	ost "github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

func (w *world) providerLogins() (n int) {
	for _, r := range w.cloud.Requests() {
		if r.Service == ost.IdentityProvider && r.Kind == ost.KindLogin {
			n++
		}
	}
	return n
}

func TestOIDCLoginsAreRenewed(t *testing.T) {
	for name, c := range map[string]struct {
		mode ost.AuthMode
		edit func(*config.OIDC)
	}{
		"client credentials": {ost.AuthOIDCClientCredentials, func(*config.OIDC) {}},
		"ID token":           {ost.AuthOIDCClientCredentials, func(o *config.OIDC) { o.TokenType = "id_token" }},
		"password":           {ost.AuthOIDCPassword, func(*config.OIDC) {}},
		"public client":      {ost.AuthOIDCPassword, func(o *config.OIDC) { o.ClientID, o.ClientSecret = "public-client", "" }},
	} {
		runInWorld(t, name, func(w *world) {
			w.cfg.Regions[0].Auth = w.east.Auth(c.mode)
			c.edit(&w.cfg.Regions[0].Auth.OIDC)
			require.NoError(w, w.read())
			require.NoError(w, w.read())
			assert.Equal(w, 1, w.providerLogins())

			w.east.RevokeTokens()
			require.NoError(w, w.read())
			time.Sleep(3 * time.Hour)
			require.NoError(w, w.read())
			assert.Equal(w, 3, w.providerLogins())
		})
	}
}

func TestAnExpiredAccessTokenIsReplacedByReload(t *testing.T) {
	inWorld(t, func(w *world) {
		w.cfg.Regions[0].Auth = w.east.Auth(ost.AuthOIDCAccessToken)
		require.NoError(w, w.read())
		time.Sleep(3 * time.Hour)
		require.ErrorIs(w, w.read(), regions.ErrLoginRefused)

		w.cfg.Regions[0].Auth = w.east.Auth(ost.AuthOIDCAccessToken)
		changes, err := w.pool().Reload(w.Context(), w.cfg)
		require.NoError(w, err)
		assert.Equal(w, []string{"east"}, changes.Applied)
		assert.NoError(w, w.read())
	})
}

func TestARefusedClientSecretIsTriedOnceAndNeverShown(t *testing.T) {
	inWorld(t, func(w *world) {
		w.east.SetClientSecret("old s3cret:+%")
		w.cfg.Regions[0].Auth = w.east.Auth(ost.AuthOIDCClientCredentials)
		require.NoError(w, w.read())
		w.east.SetClientSecret("new s3cret")
		w.east.RevokeTokens()
		w.cloud.ResetRequests()
		for range 10 {
			err := w.read()
			require.ErrorIs(w, err, regions.ErrLoginRefused)
			require.ErrorContains(w, err, "invalid_client")
			assert.NotContains(w, fmt.Sprintf("%v %#v", err, w.pool()), "s3cret")
		}
		assert.Equal(w, 1, w.providerLogins())

		w.cfg.Regions[0].Auth = w.east.Auth(ost.AuthOIDCClientCredentials)
		_, err := w.pool().Reload(w.Context(), w.cfg)
		require.NoError(w, err)
		assert.NoError(w, w.read())
	})
}

func TestAnOutageOfTheIdentityProviderIsNoRefusalAndNoAnswer(t *testing.T) {
	for name, fault := range map[string]ost.Fault{
		"frozen":        {Frozen: true},
		"503":           {Method: http.MethodPost, Status: http.StatusServiceUnavailable},
		"a proxy's 404": {Method: http.MethodGet, ProxyNotFound: true},
	} {
		runInWorld(t, name, func(w *world) {
			w.cfg.Regions[0].Auth = w.east.Auth(ost.AuthOIDCPassword)
			fault.Service = ost.IdentityProvider
			undo := w.east.Fail(fault)
			start := time.Now()
			err := w.read()
			require.Error(w, err)
			assert.NotErrorIs(w, err, regions.ErrLoginRefused)
			assert.NotErrorIs(w, err, regions.ErrNotFound)
			assert.LessOrEqual(w, time.Since(start), readTimeout)
			require.NoError(w, w.find(w.Context(), "west", w.inWest.ID))

			undo()
			for i := 0; err != nil && i < 6; i++ {
				time.Sleep(10 * time.Second)
				err = w.read()
			}
			assert.NoError(w, err)
		}, twoInstallations)
	}
}

func TestASecretFollowsNeitherARedirectNorADocumentOutOfTLS(t *testing.T) {
	plain := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the secret has left") }))
	defer plain.Close()
	provider := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			http.Redirect(w, r, plain.URL, http.StatusTemporaryRedirect)
			return
		}
		_, _ = fmt.Fprintf(w, `{"token_endpoint": %q}`, plain.URL)
	}))
	defer provider.Close()

	for tokenEndpoint, want := range map[string]string{"": "without TLS", provider.URL: "refusing to send credentials"} {
		auth := config.Auth{URL: provider.URL, ProjectID: "p", OIDC: config.OIDC{
			AuthType: config.AuthOIDCClientCredentials, IdentityProvider: "i", Protocol: "openid", ClientID: "c", ClientSecret: "s",
			DiscoveryEndpoint: provider.URL + "/document", TokenEndpoint: tokenEndpoint,
		}}
		pool, err := regions.New(&config.Config{Regions: []config.Region{{Auth: auth}}}, regions.Options{Transport: provider.Client().Transport})
		require.NoError(t, err)
		_, err = pool.Default().Compute(t.Context())
		assert.ErrorContains(t, err, want)
	}
}
