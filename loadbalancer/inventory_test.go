package loadbalancer_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/loadbalancer/inventory"
	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

// Package inventory is tested here, on what the controller has really made.

func (w *world) eastRegion() *regions.Region {
	pool, err := regions.New(w.cfg, regions.Options{Transport: w.cloud.Transport()})
	require.NoError(w.t, err)
	return pool.Default()
}

// sweep sweeps east, and returns what it has kept, each as "KIND of SERVICES: REASON".
func (w *world) sweep(kube kubernetes.Interface, clusterID string) (kept []string) {
	w.t.Helper()
	sweep, err := inventory.PlanSweep(w.t.Context(), w.eastRegion(), kube, clusterID)
	require.NoError(w.t, err)
	var gone []inventory.Item
	require.NoError(w.t, sweep.Run(w.t.Context(), func(item inventory.Item) { gone = append(gone, item) }))
	assert.ElementsMatch(w.t, sweep.Delete, gone)
	for _, item := range sweep.Keep {
		kept = append(kept, fmt.Sprintf("%s of %s: %s", item.Kind, item.Services, anyUUID.ReplaceAllString(item.Reason, "ID")))
	}
	return kept
}

// setServers gives all servers of east a status.
func (w *world) setServers(status string) {
	for _, server := range w.east.Servers() {
		w.east.UpdateServer(server.ID, func(s *openstacktest.Server) { s.Status = status })
	}
}

func (w *world) planSweep(kube kubernetes.Interface, clusterID string, opts inventory.SweepOptions) *inventory.Sweep {
	w.t.Helper()
	sweep, err := inventory.PlanSweepWith(w.t.Context(), w.eastRegion(), kube, clusterID, opts)
	require.NoError(w.t, err)
	return sweep
}

var evenIfServing = inventory.SweepOptions{EvenIfServing: true}

// force deletes a Service without its clean-up.
func (w *world) force(name string) {
	w.EditService(name, func(svc *corev1.Service) { svc.Finalizers = nil })
	w.DeleteService(name)
}

func TestAClusterThatWasTornDownIsSwept(t *testing.T) {
	t.Parallel()
	onEachBackend(t, in("east"), func(r *rig) {
		id := r.AddAPIService()
		r.reconfigure(manageGroups)
		r.neighbour("kubernetes").create(service("web"))
		strangers := r.leftovers("east")
		r.create(service("web"))
		r.create(service("shop", "keep-floatingip=true"))
		r.stop()
		r.setServers("SHUTOFF")

		assert.Equal(r.t, []string{"floating IP of [default/shop]: it is to be kept"}, r.sweep(nil, id))
		kept := fmt.Sprintf("floating IP %s (Floating IP for Kubernetes external service default/shop from cluster kubernetes)", r.Addresses("shop")[0])
		assert.ElementsMatch(r.t, append(strangers, kept), r.leftovers("east"))
	})
}

func TestASweepOfALiveClusterTakesOnlyItsOrphans(t *testing.T) {
	t.Parallel()
	onRig(t, in("east"), func(r *rig) {
		id := r.AddAPIService()
		r.reconfigure(manageGroups)
		r.create(service("web"))
		r.force("web")
		r.create(service("web"))
		network, err := r.eastRegion().Network(r.t.Context())
		require.NoError(t, err)
		nodePort, err := ports.Get(r.t.Context(), network, r.east.Servers()[0].Ports[0].ID).Extract()
		require.NoError(t, err)
		leaked := ports.CreateOpts{NetworkID: nodePort.NetworkID, Name: "octavia-lb-0e57f1c2-5d0b-4c1e-9a77-0b6f3c1d2e4a"}
		require.NoError(t, ports.Create(r.t.Context(), network, leaked).Err)

		items, err := inventory.Read(r.t.Context(), r.eastRegion(), r.Client)
		require.NoError(t, err)
		var found []string
		for _, item := range items {
			found = append(found, fmt.Sprint(item.Kind, " ", item.Orphan))
		}
		assert.Equal(t, []string{
			"load balancer true", "load balancer false", "floating IP true", "floating IP false", "security group true", "security group false", "VIP port false",
		}, found)

		assert.Len(t, r.sweep(r.Client, id), 3)
		assert.Len(t, r.leftovers("east"), 3)
		r.assertConverged("web")
	})
}

func TestASweepSparesWhatMayBeAnothers(t *testing.T) {
	t.Parallel()
	for reason, share := range map[string]func(*rig){
		"another cluster uses it too": func(r *rig) { r.neighbour("b").create(sharing("api", r.eastBalancer().ID, 81)) },
		"it may have a user in another cluster": func(r *rig) {
			r.untaggedNeighbour("kubernetes").create(sharing("api", r.eastBalancer().ID, 81))
		},
		"it has a listener that no Service has made": func(r *rig) {
			r.east.UpdateLoadBalancer(r.eastBalancer().ID, func(b *openstacktest.LoadBalancer) {
				b.Listeners = append(b.Listeners, openstacktest.Listener{Name: "ssh", Port: 22})
			})
		},
		"nothing shows that the cluster has made it": func(r *rig) {
			r.east.UpdateLoadBalancer(r.eastBalancer().ID, func(b *openstacktest.LoadBalancer) {
				b.Name = "shop"
				b.Description = ""
			})
		},
	} {
		t.Run(reason, func(t *testing.T) {
			onRig(t, in("east"), func(r *rig) {
				id := r.AddAPIService()
				r.create(service("web"))
				share(r)
				r.cloud.ResetRequests()
				assert.Contains(t, r.sweep(nil, id)[0], reason)
				assert.Empty(t, r.writes())
			})
		})
	}
}

func TestABalancerThatOneClustersServicesShareIsSwept(t *testing.T) {
	t.Parallel()
	onRig(t, in("east"), func(r *rig) {
		id := r.AddAPIService()
		r.create(service("web"))
		r.create(sharing("api", r.eastBalancer().ID, 81))
		r.setServers("SHUTOFF")
		assert.Empty(t, r.sweep(nil, id))
		r.assertNothingLeft()
	})
}

func TestASweepLeavesWhatARestoredClusterAdopts(t *testing.T) {
	t.Parallel()
	onRig(t, in("east"), func(r *rig) {
		old := r.AddAPIService()
		r.create(service("web"))
		r.changeCluster()
		r.AddAPIService()
		before := r.leftovers("east")
		planned := r.planSweep(r.Client, old, evenIfServing)
		require.Len(t, planned.Delete, len(before))

		r.submit(service("web"))
		assert.Contains(t, r.sweep(r.Client, old), "load balancer of [default/web]: a Service of the same name may yet adopt it")
		r.reconfigure(func(c *config.LoadBalancer) { c.AdoptCluster = old })
		r.converge("web")
		require.ErrorContains(t, planned.Run(r.t.Context(), nil), "no longer has the cluster's tag", "a plan from before")
		assert.Len(t, r.leftovers("east"), len(before))
	})
}

func TestARegionThatCannotBeReadWholeIsNotSwept(t *testing.T) {
	t.Parallel()
	onRig(t, in("east"), func(r *rig) {
		id := r.AddAPIService()
		r.create(service("web"))
		for _, path := range []string{"/ports", "/floatingips", "/security-groups", "/lbaas/loadbalancers", "/lbaas/listeners", "/lbaas/pools", "/servers"} {
			for _, fault := range []openstacktest.Fault{{Path: path, ProxyNotFound: true}, {Path: path, Status: http.StatusForbidden}} {
				undo := r.east.Fail(fault)
				_, err := inventory.PlanSweep(r.t.Context(), r.eastRegion(), nil, id)
				assert.ErrorContains(t, err, `region "east"`, path)
				undo()
			}
		}
	})
}

func TestAGuestThatLeavesTakesItsClustersTagAlong(t *testing.T) {
	t.Parallel()
	onRig(t, in("east"), func(r *rig) {
		id := r.AddAPIService()
		r.untaggedNeighbour("kubernetes").create(service("web"))
		r.create(sharing("api", r.eastBalancer().ID, 81))
		r.remove("api")
		before := r.leftovers("east")
		assert.Empty(t, r.sweep(r.Client, id))
		assert.Equal(t, before, r.leftovers("east"))
		assert.Len(t, r.east.LoadBalancers(), 1)
	})
}

func TestABalancerThatIsSparedKeepsItsAddressAndGroup(t *testing.T) {
	t.Parallel()
	onRig(t, in("east"), func(r *rig) {
		id := r.AddAPIService()
		r.reconfigure(manageGroups)
		r.create(service("web"))
		sweep := r.planSweep(nil, id, evenIfServing)
		sweep.Delete = slices.DeleteFunc(sweep.Delete, func(item inventory.Item) bool { return item.Kind == inventory.Balancer })
		require.ErrorContains(t, sweep.Run(r.t.Context(), nil), "which stays")
		assert.Len(t, r.leftovers("east"), 3)
	})
}

func TestAnOldAddressThatAUserHasChosenIsNotSwept(t *testing.T) {
	t.Parallel()
	onRig(t, in("east"), func(r *rig) {
		old := r.AddAPIService()
		r.create(service("web"))
		chosen := service("web", "load-balancer-ip="+r.Addresses("web")[0])
		r.east.DeleteLoadBalancer(r.eastBalancer().ID)
		r.restoreWith("")
		r.create(chosen)
		r.remove("web")
		assert.Equal(t, []string{"floating IP of [default/web]: it is to be kept"}, r.sweep(r.Client, old))
	})
}

func TestASweepSparesABalancerWithARunningServer(t *testing.T) {
	t.Parallel()
	for status, isSpared := range map[string]bool{"ACTIVE": true, "REBOOT": true, "MIGRATING": true, "SHUTOFF": false, "SHELVED_OFFLOADED": false} {
		t.Run(status, func(t *testing.T) {
			onEachBackend(t, in("east"), func(r *rig) {
				id := r.AddAPIService()
				r.reconfigure(manageGroups)
				r.create(service("web"))
				r.setServers("SHUTOFF")
				r.east.UpdateServer(r.east.Servers()[0].ID, func(s *openstacktest.Server) { s.Status = status })
				r.cloud.ResetRequests()
				kept := r.sweep(nil, id)
				if !isSpared {
					r.assertNothingLeft()
					return
				}
				assert.Equal(r.t, []string{
					"load balancer of [default/web]: it may be serving, since a member is the running server ID",
					"floating IP of [default/web]: it is attached to port ID, which stays",
					"security group of [default/web]: its load balancer stays",
				}, kept)
				assert.Empty(r.t, r.writes())

				require.NoError(r.t, r.planSweep(nil, id, evenIfServing).Run(r.t.Context(), nil))
				r.assertNothingLeft()
			})
		})
	}
}

func TestASweepTakesABalancerWhoseServersWereDeleted(t *testing.T) {
	t.Parallel()
	onRig(t, in("east"), func(r *rig) {
		id := r.AddAPIService()
		r.create(service("web"))
		for _, server := range r.east.Servers() {
			r.east.DeleteServer(server.ID)
		}
		assert.Empty(t, r.sweep(nil, id))
		r.assertNothingLeft()
	})
}

func TestASweepChecksEachItemJustBeforeItDeletesIt(t *testing.T) {
	t.Parallel()
	for want, change := range map[string]func(*rig){
		"it may be serving":          func(r *rig) { r.setServers("ACTIVE") },
		"not known to have gone":     func(r *rig) { r.east.Fail(openstacktest.Fault{Path: "/servers", ProxyNotFound: true}) },
		"a Service of the same name": func(r *rig) { r.AddService(service("web")) },
	} {
		t.Run(want, func(t *testing.T) {
			onRig(t, in("east"), func(r *rig) {
				old := r.AddAPIService()
				r.reconfigure(manageGroups)
				r.create(service("first"))
				r.create(service("web"))
				r.changeCluster()
				r.AddAPIService()
				r.setServers("SHUTOFF")
				sweep := r.planSweep(r.Client, old, inventory.SweepOptions{})
				require.Len(t, sweep.Delete, 6)

				// The change comes while the first deletion is under way.
				r.east.Fail(openstacktest.Fault{Method: http.MethodDelete, Delay: 2 * time.Second})
				done := make(chan error)
				go func() { done <- sweep.Run(r.t.Context(), nil) }()
				pass(time.Second)
				change(r)
				require.ErrorContains(t, <-done, want)
				ofWeb := slices.DeleteFunc(r.leftovers("east"), func(line string) bool { return !strings.Contains(line, "web") })
				assert.Len(t, ofWeb, 3)
			})
		})
	}
}

func TestASweepRereadsNothingOfOtherServices(t *testing.T) {
	t.Parallel()
	requestsBeside := func(others int) (count int) {
		onRig(t, in("east"), func(r *rig) {
			id := r.AddAPIService()
			for i := range others + 1 {
				r.create(service(fmt.Sprint("web-", i)))
			}
			r.force("web-0")
			sweep := r.planSweep(r.Client, id, inventory.SweepOptions{})
			r.cloud.ResetRequests()
			require.NoError(t, sweep.Run(r.t.Context(), nil))
			assert.Len(t, r.east.LoadBalancers(), others)
			count = len(r.cloud.Requests())
		})
		return count
	}
	assert.Equal(t, requestsBeside(0), requestsBeside(5))
}

func TestASweepSparesTheLooseAddressOfAClusterThatMayRun(t *testing.T) {
	t.Parallel()
	onRig(t, in("east"), func(r *rig) {
		id := r.AddAPIService()
		r.create(service("shop"))
		r.east.DeleteLoadBalancer(r.eastBalancer().ID)
		r.create(service("web"))
		r.cloud.ResetRequests()
		assert.Contains(t, r.sweep(nil, id), "floating IP of [default/shop]: the cluster may be running, and may attach it to a new load balancer")
		assert.Empty(t, r.writes())
	})
}
