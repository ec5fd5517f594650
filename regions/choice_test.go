package regions_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	ost "github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

func TestOneChoiceHoldsForEveryService(t *testing.T) {
	inWorld(t, func(w *world) {
		entry := func(service, region string) string {
			return fmt.Sprintf(`{"type": %q, "endpoints": [{"interface": "public", "region": %q, "url": "https://%[2]s.invalid/"}]}`, service, region)
		}
		catalog := strings.Join([]string{
			entry("compute", "east"), entry("compute", "west"), entry("network", "east"), entry("network", "west"),
			entry("load-balancer", "east"), entry("dns", "shared"),
		}, ",")
		w.intercept(ost.Identity, func(*http.Request) *http.Response {
			resp := reply(201, `{"token": {"project": {"id": "p"}, "catalog": [`+catalog+`]}}`)
			resp.Header.Set("X-Subject-Token", "token")
			return resp
		})
		w.cfg.Regions = w.cfg.Regions[:1]
		w.cfg.Regions[0].KeystoneRegion = ""
		r := w.pool().Default()
		endpoint := func(service string) string {
			client, err := r.Service(w.Context(), service)
			require.NoError(w, err)
			return client.Endpoint
		}
		assert.Equal(w, "https://east.invalid/", endpoint("network"))

		r.SetChooser(func(context.Context, []string) (string, error) { return "", regions.ErrNotFound })
		_, err := r.Network(w.Context())
		require.ErrorContains(w, err, "set [Global] region")
		assert.NotErrorIs(w, err, regions.ErrNotFound)

		r.SetChooser(func(_ context.Context, offered []string) (string, error) { return offered[1], nil })
		assert.Equal(w, "https://west.invalid/", endpoint("network"))
		assert.Equal(w, "https://shared.invalid/", endpoint("dns"))
		assert.Equal(w, "west", r.KeystoneRegion())
		_, err = r.Service(w.Context(), "load-balancer")
		assert.ErrorIs(w, err, regions.ErrNoEndpoint)
	})
}
