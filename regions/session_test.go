package regions_test

import (
	"context"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/config"
	ost "github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

func TestEveryWayToLogIn(t *testing.T) {
	for _, mode := range []ost.AuthMode{ost.AuthPassword, ost.AuthApplicationCredential, ost.AuthApplicationCredentialByName, ost.AuthTrust, ost.AuthToken} {
		runInWorld(t, string(mode), func(w *world) {
			w.cfg.Regions[0].Auth = w.east.Auth(mode)
			project, err := w.pool().Default().ProjectID(w.Context())
			require.NoError(w, err)
			assert.Equal(w, w.east.ProjectID(), project)
			require.NoError(w, w.read())
			assert.Equal(w, 1, w.count(ost.KindLogin))
			assert.Zero(w, w.count(ost.KindDiscovery))
		})
	}
	runInWorld(t, "application credential beside a password", func(w *world) {
		auth, credential := &w.cfg.Regions[0].Auth, w.east.Auth(ost.AuthApplicationCredential)
		auth.Password = "outdated"
		auth.ApplicationCredentialID, auth.ApplicationCredentialSecret = credential.ApplicationCredentialID, credential.ApplicationCredentialSecret
		require.NoError(w, w.read())
	})
}

func TestLoginsAreShared(t *testing.T) {
	both := func(w *world) {
		require.ErrorIs(w, w.find(w.Context(), "", noSuchID), regions.ErrNotFound)
	}
	runInWorld(t, "one Keystone", func(w *world) { both(w); assert.Equal(w, 1, w.count(ost.KindLogin)) })
	runInWorld(t, "two Keystones", func(w *world) { both(w); assert.Equal(w, 2, w.count(ost.KindLogin)) }, twoInstallations)
	runInWorld(t, "two users", func(w *world) {
		w.cfg.Regions[1].Auth = w.west.Auth(ost.AuthOtherProject)
		both(w)
		assert.Equal(w, 2, w.count(ost.KindLogin))
	})
}

func TestOneLoginServes500Callers(t *testing.T) {
	inWorld(t, func(w *world) {
		for _, before := range []func(){func() {}, w.east.RevokeTokens, func() { time.Sleep(2 * time.Hour) }} {
			before()
			w.cloud.ResetRequests()
			require.Empty(w, together(500, w.read))
			assert.Equal(w, 1, w.count(ost.KindLogin))
		}
	}, slow)
}

func TestAServiceThatRefusesEveryTokenCausesNoLoginStorm(t *testing.T) {
	inWorld(t, func(w *world) {
		w.nova()
		w.east.Fail(ost.Fault{Service: ost.Compute, Status: 401})
		assert.Len(w, together(100, w.read), 100)
		assert.Equal(w, 200, w.count(ost.KindAPI))
		for range 20 {
			requireUnknown(w, w.read())
		}
		assert.Equal(w, 1, w.count(ost.KindLogin))
		require.NoError(w, w.find(w.Context(), "west", w.inWest.ID))
	}, slow)
}

func TestAWriteIsSentAgainWholeAfterA401(t *testing.T) {
	inWorld(t, func(w *world) {
		var bodies []string
		w.intercept(ost.Compute, func(r *http.Request) *http.Response {
			body, _ := io.ReadAll(r.Body)
			bodies = append(bodies, string(body))
			return reply([]int{401, 202}[len(bodies)-1], "{}")
		})
		require.NoError(w, w.call(w.nova(), http.MethodPost, "servers"))
		assert.Equal(w, []string{`{"name":"new"}`, `{"name":"new"}`}, bodies)
	})
}

func TestTokensAreRenewedBeforeTheyExpire(t *testing.T) {
	inWorld(t, func(w *world) {
		nova := w.nova()
		for range 3 * 60 {
			time.Sleep(time.Minute)
			took, err := timed(func() error { return w.call(nova, http.MethodGet, "servers", w.inEast.ID) })
			require.NoError(w, err)
			require.Equal(w, 200*time.Millisecond, took, "no caller waits for a login")
		}
		assert.Equal(w, 3, w.count(ost.KindLogin))
	}, slow)
}

func TestAKeystoneOutageCostsNothingUntilTheTokenExpires(t *testing.T) {
	inWorld(t, func(w *world) {
		w.nova()
		undo := w.east.Fail(ost.Fault{Service: ost.Identity, Frozen: true})
		for range 59 {
			time.Sleep(time.Minute)
			require.NoError(w, w.read())
		}
		time.Sleep(2 * time.Minute)
		requireUnknown(w, w.read())
		undo()
		assert.LessOrEqual(w, w.untilReadWorks(), 32*time.Second)
	})
}

func TestRefusedLoginsBackOff(t *testing.T) {
	inWorld(t, func(w *world) {
		password := string(w.cfg.Regions[0].Auth.Password)
		w.nova()
		w.east.SetPassword("changed")
		for range 3600 {
			err := w.read()
			requireUnknown(w, err)
			require.ErrorContains(w, err, "refused")
			time.Sleep(time.Second)
		}
		assert.Equal(w, 11, w.count(ost.KindLogin), "pauses double from 15 s to 10 min")
		assert.Equal(w, 1, w.count(ost.KindAPI), "the dead token is not sent again")
		w.east.SetPassword(password)
		assert.LessOrEqual(w, w.untilReadWorks(), 10*time.Minute)
	})
}

func TestAProxysAnswerToALoginIsNoRefusal(t *testing.T) {
	for _, status := range []int{http.StatusOK, http.StatusRequestTimeout, http.StatusInternalServerError} {
		runInWorld(t, http.StatusText(status), func(w *world) {
			undo := w.east.Fail(ost.Fault{Service: ost.Identity, Status: status})
			for range 600 {
				err := w.read()
				requireUnknown(w, err)
				require.NotContains(w, err.Error(), "refused")
				time.Sleep(time.Second)
			}
			undo()
			assert.LessOrEqual(w, w.untilReadWorks(), time.Second)
		})
	}
}

func TestACancelledCallerLeavesTheLoginToTheOthers(t *testing.T) {
	inWorld(t, func(w *world) {
		w.east.Fail(ost.Fault{Service: ost.Identity, Delay: 5 * time.Second})
		other := make(chan error, 1)
		time.AfterFunc(time.Millisecond, func() { other <- w.read() })
		ctx, cancel := context.WithCancel(w.Context())
		time.AfterFunc(time.Second, cancel)

		took, err := timed(func() error { return w.find(ctx, "east", w.inEast.ID) })
		require.ErrorIs(w, err, context.Canceled)
		assert.Equal(w, time.Second, took)
		require.NoError(w, <-other)
		assert.Equal(w, 1, w.count(ost.KindLogin))
	})
}

func TestUnusableTokens(t *testing.T) {
	issue := func(body string) *http.Response {
		resp := reply(201, body)
		resp.Header.Set("X-Subject-Token", "token")
		return resp
	}
	for body, want := range map[string]string{`{"token": {}}`: "no project", `{"token": 1}`: "holds no token"} {
		runInWorld(t, want, func(w *world) {
			w.intercept(ost.Identity, func(*http.Request) *http.Response { return issue(body) })
			_, err := w.pool().Default().ProjectID(w.Context())
			require.ErrorContains(w, err, want)
		})
	}
	runInWorld(t, "another project", func(w *world) {
		logins := 0
		w.intercept(ost.Identity, func(*http.Request) *http.Response {
			logins++
			if logins == 1 {
				return nil
			}
			return issue(`{"token": {"project": {"id": "other"}}}`)
		})
		w.nova()
		w.east.RevokeTokens()
		err := w.read()
		requireUnknown(w, err)
		require.ErrorContains(w, err, "now for project other")
	})
}

func TestAMissingEndpointIsFoundLater(t *testing.T) {
	inWorld(t, func(w *world) {
		restore := w.east.DropFromCatalog(ost.Networking)
		for range 20 {
			_, err := w.pool().Default().Network(w.Context())
			require.ErrorIs(w, err, regions.ErrNoEndpoint)
		}
		require.NoError(w, w.read())
		assert.Equal(w, 1, w.count(ost.KindLogin))

		restore()
		time.Sleep(10 * time.Second)
		neutron, err := w.pool().Default().Network(w.Context())
		require.NoError(w, err)
		require.NoError(w, w.call(neutron, http.MethodGet, "ports"))
		assert.Equal(w, 2, w.count(ost.KindLogin))
	})
}

func TestEndpointChoice(t *testing.T) {
	for name, c := range map[string]struct {
		iface, wantIface config.Interface
		override         config.Endpoint
		wantRegion       string
	}{
		"default":           {wantIface: "public", wantRegion: "east"},
		"region's":          {iface: "internal", wantIface: "internal", wantRegion: "east"},
		"service's":         {iface: "internal", override: config.Endpoint{Interface: "public"}, wantIface: "public", wantRegion: "east"},
		"in another region": {override: config.Endpoint{KeystoneRegion: "west"}, wantIface: "public", wantRegion: "west"},
	} {
		runInWorld(t, name, func(w *world) {
			w.cfg.Regions[0].Interface = c.iface
			w.cfg.Regions[0].Endpoints = map[string]config.Endpoint{"compute": c.override}
			require.NoError(w, w.call(w.nova(), http.MethodGet, "servers", "detail"))
			got := w.cloud.Requests()[0]
			assert.Equal(w, c.wantIface, got.Interface)
			assert.Equal(w, c.wantRegion, got.Region)
		})
	}
	runInWorld(t, "by URL", func(w *world) {
		w.east.DropFromCatalog(ost.Compute)
		w.cfg.Regions[0].Endpoints = map[string]config.Endpoint{"compute": {URL: w.east.URL(ost.Compute)}}
		require.NoError(w, w.read())
	})
	for kind, version := range map[string]string{"compute": "v2.1/", "load-balancer": "v2.0/", "key-manager": "v1/", "image": "v2/", "identity": "v3/", "placement": ""} {
		runInWorld(t, "version of "+kind, func(w *world) {
			w.cfg.Regions[0].Endpoints = map[string]config.Endpoint{kind: {URL: "https://api.invalid/x"}}
			client, err := w.pool().Default().Service(w.Context(), kind)
			require.NoError(w, err)
			assert.Equal(w, "https://api.invalid/x/"+version, client.ServiceURL())
		})
	}
	for set, asked := range map[string]string{"block-storage": "volumev3", "volumev3": "block-storage", "shared-file-system": "sharev2"} {
		runInWorld(t, asked+" by the URL of "+set, func(w *world) {
			w.cfg.Regions[0].Endpoints = map[string]config.Endpoint{set: {URL: "https://api.invalid/x"}}
			client, err := w.pool().Default().Service(w.Context(), asked)
			require.NoError(w, err)
			assert.Equal(w, "https://api.invalid/x/", client.Endpoint)
		})
	}
	runInWorld(t, "misspelled region", func(w *world) {
		w.cfg.Regions[0].KeystoneRegion = "eats"
		_, err := w.pool().Default().Compute(w.Context())
		require.ErrorIs(w, err, regions.ErrNoEndpoint)
		require.ErrorContains(w, err, "public in east")
	})
}

// Keystone lists endpoints in no fixed order, and leaves out those that are disabled.
func TestARegionWithoutANameStaysWhereItBegan(t *testing.T) {
	inWorld(t, func(w *world) {
		w.cfg.Regions = w.cfg.Regions[:1]
		w.cfg.Regions[0].KeystoneRegion = ""
		read := func() error { return w.find(w.Context(), "", w.inEast.ID) }
		require.NoError(w, read())

		restore := w.east.DropFromCatalog(ost.Compute)
		w.east.RevokeTokens()
		require.NoError(w, read(), "the call that logs in again has its endpoint already")
		err := read()
		requireUnknown(w, err)
		require.ErrorContains(w, err, `no public compute endpoint in "east"`)

		restore()
		time.Sleep(10 * time.Second)
		require.NoError(w, read())
	})
}
