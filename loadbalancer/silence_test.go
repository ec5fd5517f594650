package loadbalancer_test

import (
	"context"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	clienttesting "k8s.io/client-go/testing"

	"github.com/regionstack/regionstack/internal/rigs/kubesim"
	"github.com/regionstack/regionstack/openstacktest"
)

var eastNodes, westNodes, allNodes = []string{"east-1", "east-2"}, []string{"west-1", "west-2"}, []string{"east-1", "east-2", "west-1", "west-2"}

// withKubelets runs a test with the Service web in east and west, and Nodes that renew their Leases. prepare may be nil.
func withKubelets(t *testing.T, prepare func(*world), test func(*world, *kubesim.Kubelets)) {
	t.Helper()
	inWorld(t, in("east", "west"), func(w *world) {
		kubelets := w.StartKubelets(w.t.Context(), 40*time.Second)
		w.hooks.Dial = kubelets.Dial
		pass(0) // prepare may change the client, which the kubelets are using.
		if prepare != nil {
			prepare(w)
		}
		w.start()
		w.web("region=east,west")
		test(w, kubelets)
	})
}

// assertStaysPublished lets time pass, in which both regions must be published at every moment.
func (w *world) assertStaysPublished(d time.Duration) {
	w.t.Helper()
	for end := time.Now().Add(d); time.Now().Before(end); pass(time.Second) {
		if !assert.Equal(w.t, "east west", w.published()) {
			return
		}
	}
}

func TestASilentSiteIsWithdrawnBeforeItsNodesAreNotReady(t *testing.T) {
	t.Parallel()
	withKubelets(t, nil, func(w *world, kubelets *kubesim.Kubelets) {
		assert.Zero(w.t, kubelets.Probes(), "Nodes that renew are never probed")
		nodes := w.Nodes()
		w.cloud.ResetRequests()
		w.cloud.Region("west").Fail(openstacktest.Fault{Frozen: true})
		kubelets.Set(kubesim.Dead, westNodes...)
		pass(14 * time.Second)
		assert.Equal(w.t, "east", w.published())
		assert.Equal(w.t, "False/SiteSilent", w.condition(ready+".west"))
		assert.Contains(w.t, w.events("web"), "RegionWithdrawn")
		assert.Equal(w.t, nodes, w.Nodes())

		w.setSiteReady("west", corev1.ConditionUnknown)
		pass(time.Minute)
		assert.Equal(w.t, "False/NodesNotReady", w.condition(ready+".west"))

		kubelets.Set(kubesim.Kubelet{}, westNodes...)
		w.reviveSite("west")
		pass(25 * time.Second)
		assert.Equal(w.t, "east", w.published())
		pass(15 * time.Second)
		assert.Equal(w.t, "east west", w.published())
	})
}

func TestANewLeaderFindsASilentSite(t *testing.T) {
	t.Parallel()
	withKubelets(t, nil, func(w *world, kubelets *kubesim.Kubelets) {
		w.cloud.Region("west").Fail(openstacktest.Fault{Frozen: true})
		kubelets.Set(kubesim.Dead, westNodes...)
		for range 2 { // The second leader inherits the withdrawal, and must not end it.
			w.startAndGoOn()
			pass(15 * time.Second)
			for range 60 {
				assert.Equal(w.t, "east", w.published())
				pass(time.Second)
			}
		}
	})
}

func TestFalseAlarmsWithdrawNoRegion(t *testing.T) {
	t.Parallel()
	silent := kubesim.Kubelet{IsSilent: true}
	for name, alarm := range map[string]func(*kubesim.Kubelets){
		"the API server or etcd pauses":  func(k *kubesim.Kubelets) { k.Set(silent, allNodes...) },
		"a region's kubelets are silent": func(k *kubesim.Kubelets) { k.Set(silent, westNodes...) },
		"a firewall blocks the probes":   func(k *kubesim.Kubelets) { k.Set(kubesim.Kubelet{DropsProbes: true}, allNodes...) },
		"a firewall, and silent kubelets": func(k *kubesim.Kubelets) {
			k.Set(kubesim.Kubelet{DropsProbes: true}, eastNodes...)
			k.Set(kubesim.Dead, westNodes...)
		},
		"our own network fails": func(k *kubesim.Kubelets) { k.Set(kubesim.Dead, allNodes...) },
		"clocks are an hour off": func(k *kubesim.Kubelets) {
			k.Set(kubesim.Kubelet{ClockError: time.Hour}, eastNodes...)
			k.Set(kubesim.Kubelet{ClockError: -time.Hour, DropsProbes: true}, westNodes...)
		},
		"one Node of several dies": func(k *kubesim.Kubelets) { k.Set(kubesim.Dead, "west-1") },
	} {
		t.Run(name, func(t *testing.T) {
			withKubelets(t, nil, func(w *world, kubelets *kubesim.Kubelets) {
				alarm(kubelets)
				w.assertStaysPublished(45 * time.Second)
				kubelets.Set(kubesim.Kubelet{}, eastNodes...) // Regions do not come back at the same moment.
				kubelets.Set(silent, westNodes...)
				w.assertStaysPublished(20 * time.Second)
			})
		})
	}
}

func TestAStalledWatchWithdrawsNoRegion(t *testing.T) {
	t.Parallel()
	for _, stalled := range []string{"", "west"} { // The watch may stall between the regions' renewals.
		var hasStalled atomic.Bool
		stall := func(w *world) {
			unstalled := &clienttesting.Fake{WatchReactionChain: w.Client.WatchReactionChain}
			w.Client.PrependWatchReactor("leases", func(action clienttesting.Action) (bool, watch.Interface, error) {
				inner, err := unstalled.InvokesWatch(action)
				if err != nil {
					return true, nil, err
				}
				return true, watch.Filter(inner, func(e watch.Event) (watch.Event, bool) {
					return e, !hasStalled.Load() || !strings.HasPrefix(e.Object.(*coordinationv1.Lease).Name, stalled)
				}), nil
			})
		}
		withKubelets(t, stall, func(w *world, kubelets *kubesim.Kubelets) {
			kubelets.Set(kubesim.Kubelet{DropsProbes: true}, westNodes...)
			hasStalled.Store(true)
			w.assertStaysPublished(2 * time.Minute)
			assert.Equal(w.t, stalled != "", kubelets.Probes() > 0)
		})
	}
}

// localConn is a connection from a given address.
type localConn struct {
	net.Conn
	from netip.Addr
}

func (c localConn) LocalAddr() net.Addr {
	return net.TCPAddrFromAddrPort(netip.AddrPortFrom(c.from, 40000))
}

func TestOurOwnNodeIsNoWitness(t *testing.T) {
	t.Parallel()
	runOnEast1 := func(w *world) {
		dial, own := w.hooks.Dial, w.servers["east-1"].Ports[0].FixedIPs[0]
		w.hooks.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dial(ctx, network, address)
			return localConn{conn, own}, err
		}
	}
	withKubelets(t, runOnEast1, func(w *world, kubelets *kubesim.Kubelets) {
		kubelets.Set(kubesim.Kubelet{DropsProbes: true}, "east-2")
		kubelets.Set(kubesim.Dead, westNodes...)
		w.assertStaysPublished(45 * time.Second)
		kubelets.Set(kubesim.Kubelet{}, "east-2")
		pass(atOnce)
		assert.Equal(w.t, "east", w.published())
	})
}

func TestANodeThatRefusesTheProbeIsAlive(t *testing.T) {
	t.Parallel()
	refuse := func(w *world) {
		dial := w.hooks.Dial
		w.hooks.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			if address == w.servers["west-2"].Ports[0].FixedIPs[0].String()+":10250" {
				return nil, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
			}
			return dial(ctx, network, address)
		}
	}
	withKubelets(t, refuse, func(w *world, kubelets *kubesim.Kubelets) {
		kubelets.Set(kubesim.Dead, westNodes...)
		w.assertStaysPublished(time.Minute)
	})
}

func TestWithoutEarlyFailoverNotReadyDecides(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]func(*world){
		"it is turned off": func(w *world) { w.cfg.EarlyFailover = new(false) },
		"the role lacks the right": func(w *world) {
			w.Client.PrependReactor("list", "leases", func(action clienttesting.Action) (bool, runtime.Object, error) {
				return true, nil, apierrors.NewForbidden(action.GetResource().GroupResource(), "", nil)
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			withKubelets(t, prepare, func(w *world, kubelets *kubesim.Kubelets) {
				kubelets.Set(kubesim.Dead, westNodes...)
				w.assertStaysPublished(50 * time.Second)
				assert.Zero(w.t, kubelets.Probes())
				w.killSite("west")
				pass(atOnce)
				assert.Equal(w.t, "east", w.published())
			})
		})
	}
}

func TestTurningEarlyFailoverOffEndsAWithdrawal(t *testing.T) {
	t.Parallel()
	withKubelets(t, nil, func(w *world, kubelets *kubesim.Kubelets) {
		kubelets.Set(kubesim.Dead, westNodes...)
		pass(15 * time.Second)
		assert.Equal(w.t, "east", w.published())
		cfg := *w.cfg
		cfg.EarlyFailover = new(false)
		_, err := w.provider.Regions().Reload(w.t.Context(), &cfg)
		assert.NoError(w.t, err)
		pass(recovery)
		assert.Equal(w.t, "east west", w.published())
	})
}
