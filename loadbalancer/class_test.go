package loadbalancer_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack"
	"github.com/regionstack/regionstack/internal/rigs/kubesim"
	"github.com/regionstack/regionstack/loadbalancer"
	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

const (
	stretched = "example.com/stretched"
	// Services store this, so it can never change.
	stretchedFinalizer = "loadbalancer.openstack.org/cleanup-76ed5535de"
)

func ofClass(class string, svc *corev1.Service) *corev1.Service {
	svc.Spec.LoadBalancerClass = &class
	return svc
}

// startClass starts a controller manager for the class stretched, beside any other.
func (w *world) startClass() (stop func()) {
	cfg := *w.cfg
	cfg.LoadBalancerClass = stretched
	cloud, err := regionstack.New(&cfg, regionstack.Options{
		Regions: regions.Options{Transport: w.cloud.Transport()}, LoadBalancer: loadbalancer.Options{ClusterName: "prod"},
	})
	require.NoError(w.t, err)
	_, hasNodes := cloud.InstancesV2()
	_, hasServices := cloud.LoadBalancer()
	require.False(w.t, hasNodes || hasServices)
	stop = w.Start(cloud, kubesim.Options{})
	w.t.Cleanup(stop)
	w.settle()
	return stop
}

func TestAClassIsServedBesideAnotherController(t *testing.T) {
	inWorld(t, in("east", "west"), func(w *world) {
		w.start()
		w.startClass()
		foreign := ofClass("example.com/other", service("foreign"))
		foreign.Finalizers = []string{"example.com/cleanup"}
		foreign = w.AddService(foreign)
		w.create(service("plain"))
		w.create(ofClass(stretched, service("web", "region=east,west")))
		assert.Equal(t, []string{stretchedFinalizer}, w.Service("web").Finalizers)
		assert.Equal(t, []string{"service.kubernetes.io/load-balancer-cleanup"}, w.Service("plain").Finalizers)
		assert.Len(t, w.Addresses("web"), 2)
		assert.Len(t, w.east.LoadBalancers(), 2)
		assert.Equal(t, "kube_service_prod_default_web", w.balancer("west").Name)
		assert.Empty(t, w.events("web"))

		w.SetReady("west-1", corev1.ConditionFalse)
		w.SetReady("west-2", corev1.ConditionFalse)
		pass(time.Second)
		assert.Len(t, w.Addresses("web"), 1)

		w.remove("web")
		w.remove("plain")
		w.assertNothingLeft()
		assert.Equal(t, foreign, w.Service("foreign"))
	})
}

func TestNoWayOutOfTheClassLeavesABalancer(t *testing.T) {
	for name, leave := range map[string]func(*world){
		"another type": func(w *world) {
			w.EditService("web", func(svc *corev1.Service) { svc.Spec.Type, svc.Spec.LoadBalancerClass = corev1.ServiceTypeNodePort, nil })
		},
		"another finalizer holds it": func(w *world) {
			w.EditService("web", func(svc *corev1.Service) { svc.Finalizers = append(svc.Finalizers, "example.com/backup") })
			w.DeleteService("web")
		},
		"a deletion during an outage": func(w *world) {
			defer w.east.Fail(openstacktest.Fault{Down: true})()
			w.DeleteService("web")
			pass(time.Minute)
			require.NotNil(w.t, w.Service("web"))
		},
		"the finalizer is taken off by force": func(w *world) {
			w.DeleteService("web")
			w.EditService("web", func(svc *corev1.Service) { svc.Finalizers = nil })
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, in("east"), func(w *world) {
				w.startClass()
				w.create(ofClass(stretched, service("web")))
				require.Len(t, w.east.LoadBalancers(), 1)
				leave(w)
				outlastBackOff()
				w.assertNothingLeft()
				if svc := w.Service("web"); svc != nil {
					assert.NotContains(t, svc.Finalizers, stretchedFinalizer)
					assert.Empty(t, svc.Status.LoadBalancer.Ingress)
				}
			})
		})
	}
}

func TestTheClassFinishesADeletionAfterARestart(t *testing.T) {
	inWorld(t, in("east"), func(w *world) {
		stop := w.startClass()
		w.create(ofClass(stretched, service("web")))
		stop()
		w.DeleteService("web")
		w.startClass()
		assert.Nil(t, w.Service("web"))
		w.assertNothingLeft()
	})
}

// Both controllers would give the balancer the same marks, so the one that leaves could delete the other's.
func TestAServiceChangesItsControllerOnlyAfterTheCleanUp(t *testing.T) {
	inWorld(t, in("east"), func(w *world) {
		w.start()
		w.startClass()
		w.create(service("web"))
		for _, class := range []*string{new(stretched), nil} {
			before := w.balancer("east").ID
			undo := w.east.Fail(openstacktest.Fault{Down: true})
			w.EditService("web", func(svc *corev1.Service) { svc.Spec.Type, svc.Spec.LoadBalancerClass = corev1.ServiceTypeNodePort, nil })
			pass(time.Second)
			w.EditService("web", func(svc *corev1.Service) {
				svc.Spec.Type, svc.Spec.LoadBalancerClass = corev1.ServiceTypeLoadBalancer, class
			})
			pass(time.Minute)
			undo()
			outlastBackOff()
			after := w.balancer("east").ID
			assert.NotEqual(t, before, after)

			outlastBackOff()
			assert.Equal(t, after, w.balancer("east").ID)
			assert.Len(t, w.Addresses("web"), 1)
			assert.Len(t, w.Service("web").Finalizers, 1)
		}
		assert.Contains(t, w.events("web"), "another controller holds the Service with the finalizer "+stretchedFinalizer)
	})
}

func TestTheFrameworksCallsAreRefusedWithAClass(t *testing.T) {
	onRig(t, in("east"), func(r *rig) {
		r.cfg.LoadBalancerClass = stretched
		r.boot()
		r.submit(service("web"))
		assert.ErrorContains(t, r.sync("web"), "load-balancer-class is set")
		r.DeleteService("web")
		assert.ErrorContains(t, r.sync("web"), "load-balancer-class is set")
		assert.Empty(t, r.cloud.Requests())
	})
}

// Two controllers give a new Node their groups at the same moment, and Neutron accepts both writes of one revision.
func TestAPortIsWrittenAgainAfterAnotherControllersWriteAtTheSameMoment(t *testing.T) {
	inWorld(t, in("east"), func(w *world) {
		w.setNodeRules()
		w.start()
		w.create(service("web"))
		writes := 0
		w.east.Wrap("network", "PUT /ports/{id}", func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
			if writes++; writes == 1 {
				other := r.Clone(r.Context())
				other.Body = io.NopCloser(strings.NewReader(`{"port": {"name": "changed"}}`))
				next.ServeHTTP(httptest.NewRecorder(), other)
				r.Header.Del("If-Match")
			}
			next.ServeHTTP(rw, r)
		})
		w.join("east", "east-3")
		w.settle()
		assert.Equal(t, 2, writes)

		w.join("east", "east-4")
		w.settle()
		assert.Equal(t, 3, writes, "a write that meets no other is not repeated")
	})
}
