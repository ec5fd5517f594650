package loadbalancer_test

import (
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/openstacktest"
)

func (w *world) loseAMember(region string) {
	w.cloud.Region(region).UpdateLoadBalancer(w.balancer(region).ID, func(b *openstacktest.LoadBalancer) {
		b.Listeners[0].Pool.Members = b.Listeners[0].Pool.Members[:1]
	})
}

func TestDriftIsRepairedOnATimer(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east", "west"), func(w *world) {
		w.cfg.ResyncPeriod = new(5 * time.Minute)
		w.start()
		w.create(service("web", "region=east,west"))
		w.cloud.ResetRequests()
		w.settle()
		assert.Empty(w.t, w.writes())
		assert.NotContains(w.t, w.Service("web").Annotations, prefix+"resync")

		w.loseAMember("west")
		w.cloud.Region("east").UpdateLoadBalancer(w.balancer("east").ID, func(b *openstacktest.LoadBalancer) { b.Listeners[0].Pool = nil })
		pass(5*time.Minute + promptly)
		assert.Equal(w.t, []string{"west-1", "west-2"}, memberNames(w.balancer("west").Listeners[0]))
		assert.Equal(w.t, []string{"east-1", "east-2"}, memberNames(w.balancer("east").Listeners[0]))
	})
}

func TestMembersFollowANodesAddress(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east"), func(w *world) {
		w.cfg.ResyncPeriod = new(time.Duration(0))
		w.start()
		w.create(service("web"))
		server := w.cloud.Region("east").UpdateServer(w.servers["east-1"].ID, func(s *openstacktest.Server) { s.Ports = []openstacktest.Port{{}} })
		node := w.Node("east-1")
		node.Status.Addresses[0].Address = server.Ports[0].FixedIPs[0].String()
		_, err := w.Client.CoreV1().Nodes().UpdateStatus(w.t.Context(), node, metav1.UpdateOptions{})
		require.NoError(w.t, err)
		pass(15 * time.Second)
		var addresses []string
		for _, m := range w.balancer("east").Listeners[0].Pool.Members {
			addresses = append(addresses, m.Address.String())
		}
		assert.ElementsMatch(w.t, []string{node.Status.Addresses[0].Address, w.Node("east-2").Status.Addresses[0].Address}, addresses)
	})
}

func TestAServiceThatWentWithoutItsFinalizerIsNoLongerChecked(t *testing.T) {
	t.Parallel()
	onRig(t, in("east"), func(r *rig) {
		r.AddService(service("web"))
		r.converge("web")
		r.startRun()
		r.DeleteService("web")
		r.cloud.ResetRequests()
		pass(2 * time.Hour)
		assert.Empty(r.t, r.apiRequests())
	})
}

func TestTheNodesOfACallAreNotKept(t *testing.T) {
	t.Parallel()
	onRig(t, in("east"), func(r *rig) {
		r.create(service("web"))
		nodes := r.nodes()
		given := weak.Make(nodes[0])
		require.NoError(r.t, r.lb.UpdateLoadBalancer(r.t.Context(), r.cluster, r.Service("web"), nodes))
		pass(time.Second)
		runtime.GC()
		assert.True(r.t, given.Value() == nil)
	})
}

func TestASlowDeletionIsNotLeftToTheBackOff(t *testing.T) {
	t.Parallel()
	opts := in("east")
	opts.ChangeTime = 5 * time.Second
	inWorld(t, opts, func(w *world) {
		w.configure(func(c *config.LoadBalancer) { c.CascadeDelete = new(false) })
		w.start()
		svc := service("web", "enable-health-monitor=true")
		svc.Spec.Ports = append(svc.Spec.Ports, corev1.ServicePort{Port: 443})
		w.createSlowly(svc)
		w.EditService("web", func(svc *corev1.Service) { svc.Spec.Type = corev1.ServiceTypeNodePort })
		pass(time.Minute) // Seven changes take 35 s.
		assert.Empty(w.t, w.leftovers("east"))
		assert.Equal(w.t, map[string]string{prefix + "enable-health-monitor": "true"}, w.Service("web").Annotations)
		assert.Empty(w.t, w.Service("web").Finalizers)
	})
}

func TestACheckForDriftThatMeetsAnUpdateIsNotTheLast(t *testing.T) {
	t.Parallel()
	opts := in("east")
	opts.ChangeTime = 50 * time.Second
	inWorld(t, opts, func(w *world) {
		w.cfg.ResyncPeriod = new(5 * time.Minute)
		w.start()
		w.AddService(service("web"))
		pass(260 * time.Second) // The first check comes between 270 and 297 s.
		w.join("east", "east-3")
		pass(2 * time.Hour)
		w.loseAMember("east")
		pass(7 * time.Minute)
		assert.Len(w.t, w.balancer("east").Listeners[0].Pool.Members, 3)
	})
}

func TestAStatusThatWasWipedIsWrittenAgain(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east"), func(w *world) {
		w.start()
		w.create(service("web"))
		pass(2 * time.Hour)
		w.EditService("web", func(svc *corev1.Service) { svc.Status = corev1.ServiceStatus{} })
		require.Empty(w.t, w.Addresses("web"))
		pass(time.Hour)
		assert.Equal(w.t, []string{w.east.FloatingIPs()[0].Address.String()}, w.Addresses("web"))
	})
}

func TestDriftIsLookedForOnlyWithAResyncPeriod(t *testing.T) {
	t.Parallel()
	for period, isRepaired := range map[time.Duration]bool{time.Hour: true, 0: false} {
		onEachBackend(t, in("east"), func(r *rig) {
			r.cfg.ResyncPeriod = &period
			r.boot()
			r.create(service("web"))
			r.startRun()
			r.loseAMember("east")
			r.cloud.ResetRequests()
			pass(3 * time.Hour)
			assert.Equal(r.t, isRepaired, len(r.balancer("east").Listeners[0].Pool.Members) == 2)
			assert.Equal(r.t, isRepaired, slices.ContainsFunc(r.apiRequests(), func(q openstacktest.Request) bool { return strings.Contains(q.Path, "/pools") }))
		})
	}
}

func TestTheCheckForDriftLeavesConvergedServicesAlone(t *testing.T) {
	t.Parallel()
	for _, annotation := range []string{"member-regions=all", "region=west", "hostname=web.example", "proxy-protocol=true", "connection-limit=many"} {
		inWorld(t, in("east", "west"), func(w *world) {
			w.configure(manageGroups)
			w.start()
			w.create(service("web", annotation))
			w.cloud.ResetRequests()
			w.Client.ClearActions()
			pass(90 * time.Minute)
			assert.Empty(w.t, w.writes(), annotation)
			assert.Zero(w.t, w.patches(), annotation)
		})
	}
}
