package regions_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/config"
	ost "github.com/regionstack/regionstack/openstacktest"
)

func TestALate401UsesTheLoginThatAnotherCallerMade(t *testing.T) {
	inWorld(t, func(w *world) {
		require.NoError(w, w.read())
		w.east.RevokeTokens()
		w.cloud.ResetRequests()
		w.east.Fail(ost.Fault{Service: ost.Compute, Delay: time.Second, Times: 1})
		require.Empty(w, together(2, w.read))
		assert.Equal(w, 1, w.count(ost.KindLogin))
	}, slow)
}

// Keystone hides a token that has access rules from a reader who does not claim to know of them.
func TestATokenWithAccessRulesIsTaken(t *testing.T) {
	inWorld(t, func(w *world) {
		auth := w.east.Auth(ost.AuthToken)
		w.cfg.Regions[0].Auth = config.Auth{URL: auth.URL, Token: auth.Token}
		w.intercept(ost.Identity, func(r *http.Request) *http.Response {
			if r.Header.Get("OpenStack-Identity-Access-Rules") == "" {
				return reply(http.StatusNotFound, `{"error": {"code": 404}}`)
			}
			return nil
		})
		require.NoError(w, w.read())
	})
}
