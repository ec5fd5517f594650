package loadbalancer_test

import (
	"maps"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/openstacktest"
)

// wiped takes off all that the controller has written, as `kubectl replace` does.
func wiped(svc *corev1.Service) {
	maps.DeleteFunc(svc.Annotations, func(key, _ string) bool {
		return key == prefix+"placed-in" || strings.HasPrefix(key, prefix+"load-balancer-")
	})
}

// replace wipes the Service web and edits it in one write.
func (w *world) replace(annotations ...string) {
	w.EditService("web", func(svc *corev1.Service) {
		wiped(svc)
		annotated(annotations...)(svc)
	})
	outlastBackOff()
}

func TestAReplaceThatDropsARegionCleansItUp(t *testing.T) {
	t.Parallel()
	for name, conditions := range map[string]bool{"with conditions": true, "from a release without them": false} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, in("east", "west"), func(w *world) {
				w.configure(manageGroups)
				w.start()
				w.web("region=east,west", "hostname=web.example.com")
				kept := w.east.FloatingIPs()
				w.stop()
				w.stop = func() {}
				if !conditions {
					w.EditService("web", func(svc *corev1.Service) { svc.Status.Conditions = nil })
				}
				w.replace("region=east")
				w.start()
				assert.Equal(w.t, kept, w.east.FloatingIPs())
				assert.Empty(w.t, w.leftovers("west"))
			})
		})
	}
}

func TestAReplaceDoesNotForgetACleanUpThatWaits(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]openstacktest.Fault{
		"a balancer that has served": {},
		"one that never has":         {Service: openstacktest.Networking, Method: http.MethodPost, Path: "/floatingips", Status: http.StatusConflict},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, in("east", "west"), func(w *world) {
				west := w.cloud.Region("west")
				w.start()
				if fault.Status != 0 {
					west.Fail(fault)
				}
				w.web("region=east,west")
				west.Fail(openstacktest.Fault{Down: true})
				w.annotate("region=east")
				w.replace()
				assert.Contains(w.t, w.Service("web").Annotations[prefix+"placed-in"], ",west")

				west.Recover()
				outlastBackOff()
				assert.Empty(w.t, w.leftovers("west"))
			})
		})
	}
}

func TestAReplaceDuringAnOutageKeepsTheAddressAndTheHome(t *testing.T) {
	t.Parallel()
	opts := in("east", "west")
	opts.Regions[1].NeutronLBaaS = true
	inWorld(t, opts, func(w *world) {
		useLBaaS(&w.cfg.Regions[1].LoadBalancer)
		w.start()
		w.web("region=west")
		w.annotate("region=east,west")
		before := w.Service("web")
		w.cloud.Region("west").Fail(openstacktest.Fault{Down: true})
		w.cloud.ResetRequests()
		w.replace()

		after := w.Service("web")
		assert.Equal(w.t, before.Annotations, after.Annotations)
		assert.Equal(w.t, before.Status.LoadBalancer, after.Status.LoadBalancer)
		assert.Empty(w.t, w.writes())
	})
}

func TestAReplaceDoesNotForgetAGroupInAnotherRegion(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east", "west"), func(w *world) {
		w.configure(manageGroups)
		w.start()
		w.web("member-regions=all")
		require.NotEmpty(w.t, w.leftovers("west"))
		w.replace("member-regions=local")
		assert.Empty(w.t, w.leftovers("west"))
	})
}

func TestAWipedServiceIsDeletedWhileRegionsAreStillSearched(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east", "west", "edge"), func(w *world) {
		w.start()
		w.web("region=east")
		w.stop()
		w.stop = func() {}
		w.EditService("web", wiped)
		w.DeleteService("web")
		w.cloud.Region("edge").Fail(openstacktest.Fault{Delay: time.Second})
		w.start()
		outlastBackOff()
		assert.Nil(w.t, w.Service("web"))
		w.assertNothingLeft()
	})
}
