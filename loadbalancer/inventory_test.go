package loadbalancer_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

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
		r.east.SetQuota(openstacktest.Quota{Members: 1})
		r.submit(service("refused"))
		require.Error(t, r.sync("refused")) // That leaks a port.
		r.east.SetQuota(openstacktest.Quota{})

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
		planned, err := inventory.PlanSweep(r.t.Context(), r.eastRegion(), r.Client, old)
		require.NoError(t, err)
		require.Len(t, planned.Delete, 2)

		r.submit(service("web"))
		assert.Contains(t, r.sweep(r.Client, old), "load balancer of [default/web]: a Service of the same name may yet adopt it")
		r.reconfigure(func(c *config.LoadBalancer) { c.AdoptCluster = old })
		r.converge("web")
		require.ErrorContains(t, planned.Run(r.t.Context(), nil), "no longer has the cluster's tag", "a plan from before")
		assert.Len(t, r.leftovers("east"), 2)
	})
}

func TestARegionThatCannotBeReadWholeIsNotSwept(t *testing.T) {
	t.Parallel()
	onRig(t, in("east"), func(r *rig) {
		id := r.AddAPIService()
		r.create(service("web"))
		for _, path := range []string{"/ports", "/floatingips", "/security-groups", "/lbaas/loadbalancers", "/lbaas/listeners", "/lbaas/pools"} {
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
		assert.Empty(t, r.sweep(r.Client, id))
		assert.Len(t, r.leftovers("east"), 2)
	})
}

func TestABalancerThatIsSparedKeepsItsAddressAndGroup(t *testing.T) {
	t.Parallel()
	onRig(t, in("east"), func(r *rig) {
		id := r.AddAPIService()
		r.reconfigure(manageGroups)
		r.create(service("web"))
		sweep, err := inventory.PlanSweep(r.t.Context(), r.eastRegion(), nil, id)
		require.NoError(t, err)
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
