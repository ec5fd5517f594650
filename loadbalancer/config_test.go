package loadbalancer_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

func TestARegionIsDrainedWhileRunning(t *testing.T) {
	t.Parallel()
	inTwoSites(t, "drain.west=false", func(w *world) {
		before := w.Addresses("web")
		w.cloud.Region("west").Fail(openstacktest.Fault{Frozen: true})
		w.cloud.ResetRequests()
		w.reload("west", func(c *config.LoadBalancer) { c.Drain = true })
		pass(0)
		assert.Equal(t, "east", w.published())
		w.reload("west", func(c *config.LoadBalancer) { c.Drain = false })
		pass(0)
		assert.Equal(t, before, w.Addresses("web"))
		assert.Empty(t, w.cloud.Requests())
	})
}

func TestNewSettingsReachTheServicesThatTheyAffect(t *testing.T) {
	t.Parallel()
	inTwoSites(t, "", func(w *world) {
		w.create(service("other", "region=east"))
		w.cloud.ResetRequests()
		w.reload("west", func(c *config.LoadBalancer) { c.CreateMonitor = new(true) })
		pass(atOnce)
		assert.NotNil(t, w.balancer("west").Listeners[0].Pool.Monitor)
		assert.Len(t, w.writes(), 1)
		other := w.Service("other").Annotations[prefix+"load-balancer-id"]
		assert.False(t, slices.ContainsFunc(w.cloud.Requests(), func(r openstacktest.Request) bool { return strings.Contains(r.Path, other) }))
		assert.Equal(t, "True/Synced", w.condition(synced))
	})
}

func TestANewClassMendsAServiceAtOnce(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east"), func(w *world) {
		w.start()
		w.web("class=gold")
		w.reload("east", func(c *config.LoadBalancer) { c.Classes = map[string]config.Networks{"gold": {}} })
		pass(promptly)
		assert.Equal(t, "east", w.published())
	})
}

func TestWorkersAndResyncPeriodChangeWhileRunning(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east"), func(w *world) {
		w.run("workers=1", "resync-period=0")
		w.east.Fail(openstacktest.Fault{Service: openstacktest.LoadBalancing, Method: http.MethodPost, Delay: 50 * time.Second})
		for _, name := range []string{"web", "api", "dns"} {
			w.AddService(service(name))
		}
		pass(10 * time.Second)
		w.reload("east", func(c *config.LoadBalancer) { c.Workers = 3 })
		pass(55 * time.Second)
		require.Len(t, w.east.LoadBalancers(), 3)

		outlastBackOff()
		w.east.DeleteLoadBalancer(w.east.LoadBalancers()[0].ID)
		w.cfg.ResyncPeriod = new(time.Minute)
		w.reload("east", func(*config.LoadBalancer) {})
		pass(3 * time.Minute)
		assert.Len(t, w.east.LoadBalancers(), 3)
	})
}

func TestSettingsWaitForTheirRegionsNewLogin(t *testing.T) {
	t.Parallel()
	inTwoSites(t, "", func(w *world) {
		cfg := *w.cfg
		cfg.Regions = slices.Clone(cfg.Regions)
		cfg.Regions[0].LoadBalancer.Drain = true
		cfg.Regions[1].LoadBalancer.Internal = true
		cfg.Regions[1].Auth = cfg.Regions[0].Auth
		changes, err := w.provider.Regions().Reload(w.t.Context(), &cfg)
		require.ErrorContains(t, err, "the old login stays in use")
		assert.Equal(t, []string{`region "east": LoadBalancer.Drain`}, changes.Settings)
		outlastBackOff()
		assert.Equal(t, "west", w.published())

		cfg.Regions[1].Auth = w.cloud.Region("west").Auth(openstacktest.AuthApplicationCredential)
		changes, err = w.provider.Regions().Reload(w.t.Context(), &cfg)
		require.NoError(t, err)
		assert.Equal(t, regions.Changes{Applied: []string{"west"}, Settings: []string{`region "west": LoadBalancer.Internal`}}, changes)
	})
}
