package loadbalancer_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/rigs/kubesim"
	"github.com/regionstack/regionstack/loadbalancer"
	"github.com/regionstack/regionstack/openstacktest"
)

// eventsOf returns the messages of web's events of a reason.
func (w *world) eventsOf(reason string) (messages []string) {
	events, err := w.Client.CoreV1().Events("").List(w.t.Context(), metav1.ListOptions{})
	require.NoError(w.t, err)
	for _, e := range events.Items {
		if e.InvolvedObject.Name == "web" && e.Reason == reason {
			messages = append(messages, slices.Repeat([]string{e.Message}, int(e.Count))...)
		}
	}
	return messages
}

func TestAHealthyServiceGetsNoWarning(t *testing.T) {
	t.Parallel()
	opts := in("east", "west")
	opts.ChangeTime = 5 * time.Second
	inWorld(t, opts, func(w *world) {
		w.start()
		w.createSlowly(serviceWithPorts(2, "region=east,west"))
		w.AddNode(kubesim.Joining("new", w.east.AddServer("new").ID))
		w.settle()
		assert.Len(t, w.eventsOf(loadbalancer.ReasonUpdated), 1)
		ensured := len(w.eventsOf(loadbalancer.ReasonEnsured))
		assert.Positive(t, ensured)
		w.annotate("connection-limit=5")
		assert.Len(t, w.eventsOf(loadbalancer.ReasonEnsured), ensured+1)
		assert.Empty(t, w.events("web"))
	})
}

func TestEventsRecordAFailover(t *testing.T) {
	t.Parallel()
	inTwoSites(t, "publish=healthy", func(w *world) {
		assert.Empty(t, w.eventsOf(loadbalancer.ReasonRegionRestored))
		w.killSite("west")
		pass(atOnce)
		w.reviveSite("west")
		pass(recovery)
		require.Len(t, w.eventsOf(loadbalancer.ReasonRegionWithdrawn), 1)
		assert.Contains(t, w.events("web"), `RegionWithdrawn: region "west" is no longer published: NodesNotReady`)
		assert.Equal(t, []string{`region "west" is published, after NodesNotReady`}, w.eventsOf(loadbalancer.ReasonRegionRestored))
	})
}

func TestEveryChangeOfANodeIsNoticed(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*corev1.Node){
		"a label":  func(n *corev1.Node) { delete(n.Labels, corev1.LabelHostname) },
		"a taint":  func(n *corev1.Node) { n.Spec.Taints = []corev1.Taint{{Key: "ToBeDeletedByClusterAutoscaler"}} },
		"deletion": func(n *corev1.Node) { n.DeletionTimestamp = new(metav1.Now()) },
	} {
		inWorld(t, in("east"), func(w *world) {
			w.start()
			w.web("node-selector="+corev1.LabelHostname, "drain-nodes=false")
			before := w.Node("east-1")
			w.EditNode("east-1", change)
			pass(atOnce)
			assert.Equal(t, "east-2", w.members(), name)
			w.EditNode("east-1", func(n *corev1.Node) { *n = *before })
			pass(atOnce)
			assert.Equal(t, "east-1 east-2", w.members(), name)
		})
	}
}

func TestANodeThatRegistersAgainKeepsItsMembers(t *testing.T) {
	t.Parallel()
	inTwoSites(t, "publish=healthy drain-nodes=true", func(w *world) {
		w.cloud.Region("west").Fail(openstacktest.Fault{Frozen: true})
		w.cloud.ResetRequests()
		for _, n := range w.Nodes() {
			w.dropNode(n.Name)
			n.UID, n.CreationTimestamp = "", metav1.Time{}
			w.AddNode(&n)
		}
		outlastBackOff()
		assert.Equal(t, "east west", w.published())
		assert.Empty(t, w.writes())
	})
}

func TestAHiddenServerCostsTheServicesNothing(t *testing.T) {
	t.Parallel()
	inTwoSites(t, "", func(w *world) {
		west := w.cloud.Region("west")
		server := west.AddServer("hidden", func(s *openstacktest.Server) { s.CellDown = true })
		hidden := kubesim.Joined("hidden", "openstack:///"+server.ID)
		hidden.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: server.Ports[0].FixedIPs[0].String()}}
		undo := west.Fail(openstacktest.Fault{Service: openstacktest.Compute, Down: true})
		w.AddNode(hidden)
		pass(time.Minute)
		assert.Contains(t, w.events("web"), "a Node's server cannot be found")

		w.cloud.ResetRequests()
		pass(20 * time.Minute)
		assert.Empty(t, w.balancerRequests("east"))
		undo()
		west.UpdateServer(server.ID, func(s *openstacktest.Server) { s.CellDown = false })
		pass(2 * time.Minute)
		assert.Contains(t, memberNames(w.balancer("west").Listeners[0]), "hidden")
		assert.Equal(t, "True/Synced", w.condition(synced))
	})
}

func TestAFailoverWaitsForNothingElse(t *testing.T) {
	t.Parallel()
	var hookHangs atomic.Bool
	for name, obstacle := range map[string]func(*rig){
		"slow reads after a restart": func(r *rig) {
			r.east.Fail(slowAnswers)
			r.boot()
			r.manage()
		},
		"a search after a replace": func(r *rig) {
			r.cloud.Region("edge").Fail(openstacktest.Fault{Frozen: true})
			r.EditService("web", wiped)
			pass(time.Second)
		},
		"a hook that fails after a restart": func(r *rig) {
			r.EditService("web", annotated(vendor+"defaults=error"))
			r.boot()
			r.manage()
		},
		"a hook that hangs": func(r *rig) {
			hookHangs.Store(true)
			r.boot()
			r.manage()
		},
		"a malformed annotation": func(r *rig) { r.EditService("web", annotated("publish=yes")) },
		"a conflict": func(r *rig) {
			r.failPatches(apierrors.NewConflict(corev1.Resource("services"), "web", errors.New("modified")), time.Now().Add(2*time.Second))
		},
	} {
		onRig(t, in("east", "west", "edge"), func(r *rig) {
			hookHangs.Store(false)
			r.hooks = vendorHooks()
			r.hooks.Tags = func(string, *corev1.Service) ([]string, error) {
				if hookHangs.Load() {
					time.Sleep(time.Minute)
				}
				return nil, nil
			}
			r.manage()
			r.world.create(service("web", "region=east,west", "publish=healthy"))
			obstacle(r)
			r.killSite("west")
			pass(atOnce)
			assert.Equal(t, "east", r.published(), name)
		})
	}
}

func TestAnOperatorThatKeepsWipingIsAnsweredSlowly(t *testing.T) {
	t.Parallel()
	inTwoSites(t, "publish=healthy", func(w *world) {
		w.cloud.ResetRequests()
		wipes := 0
		for range 300 {
			if w.Service("web").Annotations[prefix+"placed-in"] != "" {
				wipes++
				w.EditService("web", wiped)
			}
			pass(time.Second)
		}
		assert.LessOrEqual(t, wipes, 15)
		assert.Empty(t, w.writes())
		assert.Len(t, w.eventsOf(loadbalancer.ReasonContested), 1)
		w.killSite("west")
		pass(atOnce)
		assert.Equal(t, "east", w.published())
	})
}

func TestAThousandWarningsGiveFewEvents(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east"), func(w *world) {
		var unknown []string
		for i := range 1000 {
			unknown = append(unknown, fmt.Sprint("unknown-", i, "=x"))
		}
		w.start()
		w.web(unknown...)
		assert.Equal(t, "east", w.published())
		assert.Equal(t, 21, w.warningCount("web", loadbalancer.ReasonAnnotationInvalid))
		assert.Contains(t, w.events("web"), "there are more than 20 warnings")
	})
}

func TestAStoredResyncIsRemoved(t *testing.T) {
	t.Parallel()
	inTwoSites(t, "", func(w *world) {
		w.stop()
		w.EditService("web", annotated("resync=2026-01-01T00:00:00Z"))
		w.assertSilent()
		assert.NotContains(t, w.Service("web").Annotations, loadbalancer.AnnotationResync)
	})
}

func TestAnotherFinalizerKeepsNoReleasedAddressInTheStatus(t *testing.T) {
	t.Parallel()
	inTwoSites(t, "", func(w *world) {
		w.edit("web", func(svc *corev1.Service) { svc.Finalizers = append(svc.Finalizers, "example.com/backup") })
		w.DeleteService("web")
		w.settle()
		w.assertNothingLeft()
		assert.Empty(t, w.Addresses("web"))
		assert.Equal(t, []string{"example.com/backup"}, w.Service("web").Finalizers)
	})
}

func TestADeletionGoesByTheLastVersionOfAServiceThatHasGone(t *testing.T) {
	t.Parallel()
	inTwoSites(t, "", func(w *world) {
		undo := w.cloud.Region("west").Fail(openstacktest.Fault{Down: true})
		w.DeleteService("web")
		pass(time.Minute)
		w.EditService("web", annotated("keep-floatingip=true"))
		pass(time.Second)
		require.NoError(t, w.Client.Tracker().Delete(corev1.SchemeGroupVersion.WithResource("services"), "default", "web"))
		undo()
		outlastBackOff()
		assert.Empty(t, w.cloud.Region("west").LoadBalancers())
		assert.Len(t, w.cloud.Region("west").FloatingIPs(), 1)
	})
}

func TestPublishFromAHookHoldsAcrossARestart(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		inConfig, fromHook config.Publish
		diesBefore         bool
		want               string
	}{
		"the site dies while the hook fails": {config.PublishAll, config.PublishHealthy, false, "east"},
		"the site was dead, and published":   {config.PublishHealthy, config.PublishAll, true, "east west"},
	} {
		inWorld(t, in("east", "west"), func(w *world) {
			w.configure(func(lb *config.LoadBalancer) { lb.Publish = c.inConfig })
			w.hooks.DefaultAnnotations = func(string, *corev1.Service) (map[string]string, error) {
				return map[string]string{prefix + "publish": string(c.fromHook)}, nil
			}
			w.start()
			w.web("region=east,west")
			if c.diesBefore {
				w.killSite("west")
				pass(atOnce)
			}
			w.hooks.DefaultAnnotations = func(string, *corev1.Service) (map[string]string, error) { return nil, errors.New("unavailable") }
			w.start()
			w.killSite("west")
			pass(atOnce)
			assert.Equal(t, c.want, w.published(), name)
		})
	}
}

func TestNothingIsMadeForAServiceWithoutTheFinalizer(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east"), func(w *world) {
		w.Client.PrependReactor("patch", "services", func(action clienttesting.Action) (bool, runtime.Object, error) {
			return strings.Contains(string(action.(clienttesting.PatchAction).GetPatch()), "finalizers"), nil, errors.New("denied")
		})
		w.start()
		w.web()
		w.join("east", "late")
		w.settle()
		w.assertNothingLeft()
	})
}

func TestAWipedServiceInOneRegionIsNotLetGoWhileOctaviaIsMissing(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east"), func(w *world) {
		w.start()
		w.web()
		restore := w.east.DropFromCatalog(openstacktest.LoadBalancing)
		w.east.RevokeTokens()
		w.EditService("web", func(svc *corev1.Service) {
			wiped(svc)
			svc.Spec.Type, svc.Status.LoadBalancer.Ingress = corev1.ServiceTypeNodePort, nil
		})
		pass(time.Minute)
		restore()
		w.east.RevokeTokens()
		outlastBackOff()
		w.assertNothingLeft()
	})
}
