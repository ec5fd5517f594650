package loadbalancer_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/openstacktest"
)

// addTwin adds a balancer with the labels of another, and a port.
func (w *world) addTwin(of openstacktest.LoadBalancer) openstacktest.LoadBalancer {
	return w.east.AddLoadBalancer(openstacktest.LoadBalancer{
		Name: of.Name, Description: of.Description, Tags: of.Tags, NeutronLBaaS: of.NeutronLBaaS,
		Listeners: []openstacktest.Listener{{Port: 80, Pool: &openstacktest.Pool{}}},
	})
}

func TestATwinThatHasNeverServedIsDeleted(t *testing.T) {
	t.Parallel()
	for name, edit := range map[string]func(*corev1.Service){"placed": annotated(), "wiped": wiped} {
		t.Run(name, func(t *testing.T) {
			onEachBackend(t, in("east"), func(r *rig) {
				r.create(service("web"))
				served := r.eastBalancer()
				addresses := r.Addresses("web")
				twin := r.addTwin(served)
				r.EditService("web", edit)
				r.convergeAfterErrors("web")
				pass(time.Minute)
				r.converge("web")
				assert.Equal(r.t, served, r.eastBalancer())
				assert.Equal(r.t, addresses, r.Addresses("web"))
				assert.Contains(r.t, r.events("web"), "LoadBalancerDuplicate: load balancer "+twin.ID)
			})
		})
	}
}

func TestOfTwoNewTwinsTheOlderStays(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east"), func(w *world) {
		svc := w.AddService(service("web"))
		older := w.addTwin(openstacktest.LoadBalancer{Name: webName, Tags: []string{webName, webMark(string(svc.UID))}})
		pass(time.Minute)
		w.east.AddLoadBalancer(openstacktest.LoadBalancer{ID: "00000000-0000-4000-8000-000000000000", Name: webName, Tags: older.Tags})
		w.start()
		assert.Equal(w.t, older.ID, w.eastBalancer().ID)
		assert.Len(w.t, w.Addresses("web"), 1)
	})
}

func TestATwinThatMayHaveClientsGoesOnlyWithTheService(t *testing.T) {
	t.Parallel()
	onRig(t, in("east"), func(r *rig) {
		r.create(service("web"))
		twin := r.addTwin(r.eastBalancer())
		r.east.AddFloatingIP(openstacktest.FloatingIP{PortID: twin.PortID, Description: r.east.FloatingIPs()[0].Description})
		r.converge("web")
		require.Len(r.t, r.east.LoadBalancers(), 2)
		assert.Contains(r.t, r.events("web"), "it may have clients")
		r.remove("web")
		r.assertNothingLeft()
	})
}

func TestATwinThatIsStillBeingBuiltHoldsNothingUp(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east"), func(w *world) {
		w.start()
		w.web()
		twin := w.addTwin(w.eastBalancer())
		w.east.UpdateLoadBalancer(twin.ID, func(b *openstacktest.LoadBalancer) { b.Status = "PENDING_CREATE" })
		w.join("east", "east-3")
		w.settle()
		assert.Len(t, w.east.LoadBalancers()[0].Listeners[0].Pool.Members, 3)
		assert.Equal(t, "True/Serving", w.condition(ready))

		w.east.UpdateLoadBalancer(twin.ID, func(b *openstacktest.LoadBalancer) { b.Status = "ACTIVE" })
		outlastBackOff()
		assert.NotEqual(t, twin.ID, w.eastBalancer().ID)
	})
}
