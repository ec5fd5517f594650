package regions_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	ost "github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

func TestHealthIsOfOneServiceAndSoonClears(t *testing.T) {
	for name, fault := range map[string]ost.Fault{
		"no connection": {Down: true}, "frozen": {Frozen: true}, "a proxy's 404": {ProxyNotFound: true},
		"500": {Status: http.StatusInternalServerError}, "503": {Status: http.StatusServiceUnavailable},
		"429": {Status: http.StatusTooManyRequests}, "401": {Status: http.StatusUnauthorized},
	} {
		runInWorld(t, name, func(w *world) {
			east, west := w.pool().All()[0], w.pool().All()[1]
			assert.Equal(w, regions.HealthUnknown, east.Health("compute"))
			neutron, err := east.Network(w.Context())
			require.NoError(w, err)

			fault.Service = ost.Compute
			undo := w.east.Fail(fault)
			require.Error(w, w.read())
			require.Error(w, w.call(neutron, http.MethodGet, "ports", noSuchID))
			assert.Equal(w, regions.HealthDown, east.Health("compute"))
			assert.Equal(w, regions.HealthUp, east.Health("network"), "a 404 is an answer")
			assert.True(w, east.HasOutage())
			assert.False(w, west.HasOutage())

			undo()
			w.cloud.ResetRequests()
			time.Sleep(30 * time.Second)
			assert.Equal(w, regions.HealthUnknown, east.Health("compute"))
			assert.False(w, east.HasOutage())
			assert.Empty(w, w.cloud.Requests())

			_ = w.read() // This one may be refused, and start the probe that ends the pause.
			time.Sleep(time.Second)
			assert.Equal(w, regions.HealthUp, east.Health("compute"))
		})
	}
}

func TestARefusedLoginTakesDownEveryRegionThatSharesIt(t *testing.T) {
	inWorld(t, func(w *world) {
		undo := w.east.Fail(ost.Fault{Service: ost.Identity, Status: http.StatusUnauthorized})
		require.ErrorIs(w, w.read(), regions.ErrLoginRefused)
		for _, r := range w.pool().All() {
			assert.Equal(w, regions.HealthDown, r.Health("compute"), r)
			assert.True(w, r.HasOutage(), r)
		}
		undo()
		time.Sleep(30 * time.Second)
		assert.Equal(w, regions.HealthUnknown, w.pool().Default().Health("compute"))
	})
}

func TestHealthKnowsTheAliasesOfAType(t *testing.T) {
	inWorld(t, func(w *world) {
		cinder, err := w.pool().Default().Service(w.Context(), "volumev3")
		require.NoError(w, err)
		require.NoError(w, w.call(cinder, http.MethodGet, "volumes", "detail"))
		assert.Equal(w, regions.HealthUp, w.pool().Default().Health("block-storage"))
	})
}
