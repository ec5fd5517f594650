package loadbalancer_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/openstacktest"
)

// stuckServices reads the metric of that name, by region.
func (w *world) stuckServices() map[string]float64 {
	registry := prometheus.NewPedanticRegistry()
	require.NoError(w.t, registry.Register(w.provider.Metrics()))
	families, err := registry.Gather()
	require.NoError(w.t, err)
	byRegion := map[string]float64{}
	for _, family := range families {
		if family.GetName() == "regionstack_loadbalancer_stuck_services" {
			for _, m := range family.GetMetric() {
				byRegion[m.GetLabel()[0].GetValue()] = m.GetGauge().GetValue()
			}
		}
	}
	return byRegion
}

func TestAStuckBalancerIsReportedOnce(t *testing.T) {
	t.Parallel()
	for name, work := range map[string]func(*world){
		"a new Node": func(w *world) { w.join("west", "west-3") },
		"an edit":    func(w *world) { w.EditService("web", annotated("connection-limit=5")) },
		"a deletion": func(w *world) { w.DeleteService("web") },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, in("east", "west"), func(w *world) {
				w.start()
				w.create(service("web", "region=east,west"))
				id := w.balancer("west").ID
				w.setStatus("west", "PENDING_UPDATE")
				work(w)
				pass(14 * time.Minute)
				assert.Zero(w.t, w.warningCount("web", id))
				assert.Equal(w.t, map[string]float64{"east": 0, "west": 0}, w.stuckServices())

				pass(2 * time.Minute)
				assert.Regexp(w.t, `LoadBalancerStuck: region "west": load balancer `+id+` has been in PENDING_UPDATE for over 15 minutes`, w.events("web"))
				assert.Equal(w.t, map[string]float64{"east": 0, "west": 1}, w.stuckServices())
				pass(20 * time.Minute)
				assert.Equal(w.t, 1, w.warningCount("web", id))

				w.setStatus("west", "ACTIVE")
				outlastBackOff()
				assert.Equal(w.t, map[string]float64{"east": 0, "west": 0}, w.stuckServices())
			})
		})
	}
}

func TestABalancerIsNotStuckWhileItTakesChangeAfterChange(t *testing.T) {
	t.Parallel()
	opts := in("east")
	opts.ChangeTime = 4 * time.Minute
	inWorld(t, opts, func(w *world) {
		w.start()
		w.createSlowly(serviceWithPorts(6))
		w.join("east", "east-3")
		pass(30 * time.Minute)
		assert.Len(w.t, w.balancer("east").Listeners[5].Pool.Members, 3)
		assert.NotContains(w.t, w.events("web"), "Stuck")
	})
}

// withStuckBalancers leaves so many Services waiting, and starts the count of requests in their twentieth minute.
func withStuckBalancers(t *testing.T, count int, test func(*world)) {
	inWorld(t, in("east"), func(w *world) {
		for i := range count {
			w.AddService(service(fmt.Sprint("web-", i)))
		}
		w.start()
		w.setStatus("east", "PENDING_UPDATE")
		w.join("east", "east-3")
		pass(20 * time.Minute)
		w.cloud.ResetRequests()
		test(w)
	})
}

func (w *world) assertEveryPoolHasMembers(count int) {
	w.t.Helper()
	for _, b := range w.east.LoadBalancers() {
		assert.Len(w.t, b.Listeners[0].Pool.Members, count, b.Name)
	}
}

func TestPendingBalancersArePolledTogether(t *testing.T) {
	t.Parallel()
	for _, count := range []int{1, 3, 30} {
		withStuckBalancers(t, count, func(w *world) {
			assert.Equal(w.t, map[string]float64{"east": float64(count)}, w.stuckServices())
			pass(20 * time.Minute)
			assert.Len(w.t, w.balancerRequests("east"), 10, "a poll every two minutes")

			w.setStatus("east", "ACTIVE")
			pass(2*time.Minute + time.Second)
			w.assertEveryPoolHasMembers(3)
		})
	}
}

func TestBalancersArePolledSinglyIfTheListFails(t *testing.T) {
	t.Parallel()
	withStuckBalancers(t, 5, func(w *world) {
		w.east.Fail(openstacktest.Fault{Service: openstacktest.LoadBalancing, Method: http.MethodGet, Status: http.StatusBadRequest, Times: 1})
		w.setStatus("east", "ACTIVE")
		pass(2*time.Minute + time.Second)
		w.assertEveryPoolHasMembers(3)
	})
}

func TestAnOutageDoesNotRestartTheTimeOfAStuckBalancer(t *testing.T) {
	t.Parallel()
	withStuckBalancers(t, 1, func(w *world) {
		undo := w.east.Fail(openstacktest.Fault{Down: true})
		pass(10 * time.Minute)
		assert.Contains(w.t, w.events("web-0"), "EOF")
		undo()
		pass(30 * time.Minute)
		assert.Equal(w.t, 1, w.warningCount("web-0", "LoadBalancerStuck"))
		assert.Equal(w.t, map[string]float64{"east": 1}, w.stuckServices())
	})
}

func TestAStuckBalancerDoesNotBlockANewServiceOfTheSameName(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east"), func(w *world) {
		w.start()
		w.create(service("web"))
		w.setStatus("east", "PENDING_UPDATE")
		w.DeleteService("web")
		pass(20 * time.Minute)
		w.EditService("web", func(svc *corev1.Service) { svc.Finalizers = nil })
		require.Nil(w.t, w.Service("web"))
		w.AddService(service("web"))
		outlastBackOff()
		assert.Len(w.t, w.Addresses("web"), 1)
	})
}
