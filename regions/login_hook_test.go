package regions_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/config"
	ost "github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

// useLogin takes the credentials out of the config, and returns the number of the hook's calls for east.
func (w *world) useLogin(login func(context.Context, regions.LoginRequest) (regions.Token, error)) *atomic.Int32 {
	for i, r := range w.cfg.Regions {
		w.cfg.Regions[i].Auth = config.Auth{URL: r.Auth.URL, External: true}
	}
	var calls atomic.Int32
	w.opts.Login = func(ctx context.Context, req regions.LoginRequest) (regions.Token, error) {
		if req.Region.Name() == "east" {
			calls.Add(1)
		}
		return login(ctx, req)
	}
	return &calls
}

func (w *world) issueToken(_ context.Context, req regions.LoginRequest) (regions.Token, error) {
	return regions.Token{ID: w.cloud.Region(req.Region.Name()).Auth(ost.AuthToken).Token}, nil
}

func TestLoginHookIsAskedAgainWhenTheTokenEnds(t *testing.T) {
	inWorld(t, func(w *world) {
		calls := w.useLogin(w.issueToken)
		require.NoError(w, w.read())
		require.NoError(w, w.read())
		assert.EqualValues(w, 1, calls.Load())

		w.east.RevokeTokens()
		require.NoError(w, w.read())
		assert.EqualValues(w, 2, calls.Load())

		time.Sleep(2 * time.Hour)
		require.NoError(w, w.read())
		assert.EqualValues(w, 3, calls.Load())
	})
}

func TestLoginHookNeedsNoKeystone(t *testing.T) {
	inWorld(t, func(w *world) {
		w.east.Fail(ost.Fault{Service: ost.Identity, Down: true})
		w.useLogin(func(ctx context.Context, req regions.LoginRequest) (regions.Token, error) {
			token, err := w.issueToken(ctx, req)
			token.ProjectID, token.ExpiresAt = w.east.ProjectID(), time.Now().Add(time.Hour)
			nova := tokens.Endpoint{Region: "east", Interface: "public", URL: w.east.URL(ost.Compute)}
			token.Catalog = []tokens.CatalogEntry{{Type: "compute", Endpoints: []tokens.Endpoint{nova}}}
			return token, err
		})
		require.NoError(w, w.read())

		provider, err := w.pool().Default().Provider(w.Context())
		require.NoError(w, err)
		project, err := provider.GetAuthResult().(tokens.CreateResult).ExtractProject()
		require.NoError(w, err)
		assert.Equal(w, w.east.ProjectID(), project.ID)
	})
}

func TestLoginHookCanLeaveARegionToItsCredentials(t *testing.T) {
	inWorld(t, func(w *world) {
		own := w.cfg.Regions[1].Auth
		w.useLogin(func(context.Context, regions.LoginRequest) (regions.Token, error) { return regions.Token{}, nil })
		w.cfg.Regions[1].Auth = own
		require.NoError(w, w.find(w.Context(), "west", w.inWest.ID))
		assert.ErrorContains(w, w.read(), "returned no token, and the config has no credentials")

		_, err := regions.New(w.cfg, regions.Options{})
		assert.ErrorContains(w, err, `region "east": it has no credentials`)
	})
}

func TestLoginHookThatHangsHoldsUpOnlyItsRegion(t *testing.T) {
	inWorld(t, func(w *world) {
		released := make(chan struct{})
		calls := w.useLogin(func(ctx context.Context, req regions.LoginRequest) (regions.Token, error) {
			if req.Region.Name() == "east" {
				<-released // It ignores ctx.
			}
			return w.issueToken(ctx, req)
		})
		start := time.Now()
		require.NoError(w, w.find(w.Context(), "", w.inWest.ID))
		assert.Zero(w, time.Since(start))

		for range 20 {
			require.ErrorContains(w, w.read(), "did not return within 10s")
		}
		assert.Equal(w, readTimeout, time.Since(start), "only the first caller waits")
		assert.EqualValues(w, 1, calls.Load())
		assert.True(w, w.pool().Default().HasOutage())

		close(released)
		time.Sleep(time.Minute)
		require.NoError(w, w.read())
		assert.False(w, w.pool().Default().HasOutage())
	})
}

func TestLoginHookErrorsNeverMeanThatAServerIsGone(t *testing.T) {
	for name, c := range map[string]struct {
		token     regions.Token
		err       error
		wantCalls int
	}{
		"not found":    {err: regions.ErrNotFound, wantCalls: 60},
		"404":          {err: gophercloud.ErrUnexpectedResponseCode{Actual: http.StatusNotFound}, wantCalls: 60},
		"refused":      {err: errors.Join(regions.ErrLoginRefused, regions.ErrNotFound), wantCalls: 3},
		"half a token": {token: regions.Token{ID: "t", ProjectID: "p"}, wantCalls: 60},
	} {
		runInWorld(t, name, func(w *world) {
			calls := w.useLogin(func(context.Context, regions.LoginRequest) (regions.Token, error) { return c.token, c.err })
			for range 600 {
				err := w.read()
				require.Error(w, err)
				require.NotErrorIs(w, err, regions.ErrNotFound)
				require.False(w, gophercloud.ResponseCodeIs(err, http.StatusNotFound))
				require.Equal(w, name == "refused", errors.Is(err, regions.ErrLoginRefused))
				time.Sleep(100 * time.Millisecond)
			}
			assert.EqualValues(w, c.wantCalls, calls.Load(), "in one minute")
		})
	}
}

func TestLoginHookCannotChangeTheProject(t *testing.T) {
	inWorld(t, func(w *world) {
		project := w.east.ProjectID()
		w.useLogin(func(context.Context, regions.LoginRequest) (regions.Token, error) {
			return regions.Token{ID: "t", ProjectID: project, ExpiresAt: time.Now().Add(time.Minute)}, nil
		})
		_, err := w.pool().Default().Provider(w.Context())
		require.NoError(w, err)
		synctest.Wait()
		project = w.east.OtherProjectID()
		time.Sleep(time.Hour)
		assert.ErrorContains(w, w.read(), "it is now for project")
	})
}

func TestReloadTriesNewExtraKeysAsALogin(t *testing.T) {
	inWorld(t, func(w *world) {
		w.useLogin(func(ctx context.Context, req regions.LoginRequest) (regions.Token, error) {
			if key, _ := req.Extra.Get("Acme", "", "key"); key == "wrong-key" {
				return regions.Token{}, regions.ErrLoginRefused
			}
			return w.issueToken(ctx, req)
		})
		withKey := func(key config.Secret) *config.Config {
			cfg := *w.cfg
			cfg.Extra = config.ExtraKeys{{Section: "Acme", Name: "key", Value: key}}
			return &cfg
		}
		w.cfg = withKey("first-key")
		require.NoError(w, w.read())

		_, err := w.pool().Reload(w.Context(), withKey("wrong-key"))
		require.ErrorIs(w, err, regions.ErrLoginRefused)
		w.east.RevokeTokens()
		require.NoError(w, w.read(), "the old key stays in use")

		changes, err := w.pool().Reload(w.Context(), withKey("second-key"))
		require.NoError(w, err)
		assert.Equal(w, regions.Changes{Applied: []string{"east", "west"}, Settings: []string{"Extra"}}, changes)
		assert.Equal(w, withKey("second-key").Extra, w.pool().Config().Extra)
		assert.NotContains(w, fmt.Sprintf("%+v %#v", w.pool(), w.pool().Default()), "-key")

		cache := regions.NewCache(0, w.opts)
		first, err := cache.Pool(withKey("first-key"))
		require.NoError(w, err)
		second, err := cache.Pool(withKey("second-key"))
		require.NoError(w, err)
		assert.NotSame(w, first, second)
	})
}

func TestWrapTransportSeesEveryRequestUnderAPrivateCA(t *testing.T) {
	cloud := ost.NewWithOptions(t, ost.Options{TLS: true, ClientCertificate: true})
	server := cloud.Region(cloud.Config().Regions[0].Name()).AddServer("a")
	var seen []string
	pool, err := regions.New(cloud.Config(), regions.Options{WrapTransport: func(next http.RoundTripper) http.RoundTripper {
		return wireLog(func(req *http.Request) (*http.Response, error) {
			seen = append(seen, req.Method)
			return next.RoundTrip(req)
		})
	}})
	require.NoError(t, err)
	id, err := pool.Default().ProviderID(server.ID)
	require.NoError(t, err)
	_, _, err = pool.FindServer(t.Context(), id)
	require.NoError(t, err)
	assert.Len(t, seen, len(cloud.Requests()))
	assert.True(t, slices.Contains(seen, http.MethodPost), "the login")

	_, err = regions.New(cloud.Config(), regions.Options{WrapTransport: func(http.RoundTripper) http.RoundTripper { return nil }})
	assert.ErrorContains(t, err, "WrapTransport returned nil")
}
