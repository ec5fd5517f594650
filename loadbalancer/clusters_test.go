package loadbalancer_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/rigs/kubesim"
	"github.com/regionstack/regionstack/openstacktest"
)

const earlierCluster = "7b0c7a52-6f0e-4c59-9d0b-1f4a5e2c8d11"

func clusterTag(id string) string { return "regionstack_cluster_" + id }

// neighbour returns another cluster on the same clouds, with a Node of its own in east.
func (r *rig) neighbour(name string) *rig {
	w := *r.world
	w.Cluster = kubesim.New()
	w.cluster = name
	w.stop = func() {}
	w.join("east", name+"-1")
	w.AddAPIService()
	other := &rig{world: &w}
	other.boot()
	r.t.Cleanup(func() { w.stop() })
	return other
}

func (w *world) clusterID() string { return string(w.Service("kubernetes").UID) }

func (w *world) listenerPorts() (all []int) {
	for _, l := range w.eastBalancer().Listeners {
		all = append(all, l.Port)
	}
	slices.Sort(all)
	return all
}

func sharing(name, balancerID string, port int32) *corev1.Service {
	svc := service(name, "load-balancer-id="+balancerID)
	svc.Spec.Ports[0].Port = port
	return svc
}

func TestNamesakesInTwoClustersShareABalancer(t *testing.T) {
	t.Parallel()
	for _, first := range []string{"a", "b"} {
		t.Run(first+" leaves first", func(t *testing.T) {
			onRig(t, in("east"), func(r *rig) {
				a, b := r.neighbour("a"), r.neighbour("b")
				a.create(service("web"))
				b.create(sharing("web", a.note("load-balancer-id"), 81))
				assert.Equal(r.t, "kube_service_a_default_web", r.eastBalancer().Name)
				assert.Subset(r.t, r.eastBalancer().Tags, []string{clusterTag(a.clusterID()), clusterTag(b.clusterID())})
				assert.Equal(r.t, a.Addresses("web"), b.Addresses("web"))
				a.assertConverged("web")
				b.assertConverged("web")

				leaves, stays, port := a, b, 81
				if first == "b" {
					leaves, stays, port = b, a, 80
				}
				leaves.remove("web")
				stays.converge("web")
				assert.Equal(r.t, []int{port}, r.listenerPorts())
				assert.Equal(r.t, stays.Addresses("web"), r.publicIn("east"))
				assert.Equal(r.t, []string{clusterTag(stays.clusterID())}, r.east.FloatingIPs()[0].Tags)
				stays.remove("web")
				r.assertNothingLeft()
			})
		})
	}
}

func TestOneOfTwoSharingClustersIsRenamed(t *testing.T) {
	t.Parallel()
	onRig(t, in("east"), func(r *rig) {
		a, b := r.neighbour("a"), r.neighbour("b")
		a.create(service("web"))
		b.create(sharing("web", a.note("load-balancer-id"), 81))
		b.cluster = "c"
		b.converge("web")
		assert.Equal(r.t, "kube_service_a_default_web", r.eastBalancer().Name)
		assert.Equal(r.t, []string{"kube_service_a_default_web"}, r.port(80).Tags)
		assert.Equal(r.t, []string{"kube_service_c_default_web"}, r.port(81).Tags)
		assert.NotContains(r.t, r.eastBalancer().Tags, "kube_service_b_default_web")
	})
}

func TestTheFirstOfTwoSharingClustersComesFromOCCM(t *testing.T) {
	t.Parallel()
	onRig(t, in("east"), func(r *rig) {
		const theirs, ours = "kube_service_a_default_web", "kube_service_kubernetes_default_web"
		b := r.east.AddLoadBalancer(openstacktest.LoadBalancer{Name: theirs, Tags: []string{theirs, ours}, Listeners: []openstacktest.Listener{
			{Name: "listener_0_" + theirs, Port: 80, Tags: []string{theirs}}, {Name: "listener_0_" + ours, Port: 81, Tags: []string{ours}},
		}})
		ip := r.east.AddFloatingIP(openstacktest.FloatingIP{PortID: b.PortID})
		svc := sharing("web", b.ID, 81)
		svc.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: ip.Address.String()}}
		r.create(svc)
		r.remove("web")
		assert.Equal(r.t, theirs, r.eastBalancer().Name)
		assert.Equal(r.t, []string{theirs}, r.eastBalancer().Tags)
		assert.Equal(r.t, b.Listeners[:1], r.eastBalancer().Listeners)
	})
}

func TestARestoredClusterAdoptsAllItsBalancers(t *testing.T) {
	t.Parallel()
	onEachBackend(t, in("east", "west"), func(r *rig) {
		old := r.AddAPIService()
		r.reconfigure(manageGroups)
		manifests := []*corev1.Service{service("wide", "region=east,west"), service("web", "region=west")}
		addresses := map[string][]string{}
		for _, svc := range manifests {
			r.create(svc)
		}
		if !r.cloud.Region("west").LoadBalancers()[0].NeutronLBaaS {
			guest := sharing("guest", r.note("load-balancer-id"), 81)
			manifests = append(manifests, guest)
			r.create(guest)
		}
		for _, svc := range manifests {
			addresses[svc.Name] = r.Addresses(svc.Name)
		}
		delete(manifests[1].Annotations, prefix+"region")

		pass(time.Hour)
		r.changeCluster()
		id := r.AddAPIService()
		r.cluster = "restored"
		r.reconfigure(func(c *config.LoadBalancer) { c.AdoptCluster = old })
		for _, svc := range manifests {
			r.create(svc)
			assert.Equal(r.t, addresses[svc.Name], r.Addresses(svc.Name), svc.Name)
		}
		for _, name := range []string{"east", "west"} {
			region := r.cloud.Region(name)
			labels := fmt.Sprint(region.LoadBalancers(), region.SecurityGroups(), region.FloatingIPs()[0].Tags)
			assert.NotContains(r.t, labels, old)
			assert.Contains(r.t, labels, clusterTag(id))
		}
		for _, svc := range manifests {
			r.remove(svc.Name)
		}
		r.assertNothingLeft()
	})
}

func TestTheAddressOfARestoredSharedBalancerLosesTheOldClustersTag(t *testing.T) {
	t.Parallel()
	for _, restored := range [][]string{{"web", "a", "b"}, {"a", "web", "b"}, {"a", "b", "web"}, {"a", "b"}} {
		for _, clusterName := range []string{"kubernetes", "renamed"} {
			t.Run(fmt.Sprint(restored, clusterName), func(t *testing.T) {
				onRig(t, in("east"), func(r *rig) {
					old := r.AddAPIService()
					r.reconfigure(func(c *config.LoadBalancer) { c.MaxShared = 3 })
					r.create(service("web"))
					id := r.eastBalancer().ID
					backup := map[string]*corev1.Service{"web": sharing("web", id, 80), "a": sharing("a", id, 81), "b": sharing("b", id, 82)}
					r.create(backup["a"])
					r.create(backup["b"])
					if !slices.Contains(restored, "web") {
						r.remove("web")
					}

					r.restoreWith(old)
					r.cluster = clusterName
					for _, name := range restored {
						r.create(backup[name])
					}
					assert.Equal(r.t, []string{clusterTag(string(r.Service("kubernetes").UID))}, r.east.FloatingIPs()[0].Tags)
				})
			})
		}
	}
}

// untaggedNeighbour is a neighbour whose controller adds no cluster's tag.
func (r *rig) untaggedNeighbour(name string) *rig {
	other := r.neighbour(name)
	other.DeleteService("kubernetes")
	return other
}

// restoreWith goes on in an empty cluster that adopts another.
func (r *rig) restoreWith(clusterID string) {
	pass(time.Hour)
	r.changeCluster()
	r.AddAPIService()
	r.reconfigure(func(c *config.LoadBalancer) { c.AdoptCluster = clusterID })
}

func TestAdoptClusterTakesNothingOfAThirdCluster(t *testing.T) {
	t.Parallel()
	for name, third := range map[string]func(*rig) *rig{
		"of the same name": func(r *rig) *rig { return r.neighbour("kubernetes") },
		"without a tag":    func(r *rig) *rig { return r.untaggedNeighbour("b") },
	} {
		t.Run(name, func(t *testing.T) {
			onRig(t, in("east"), func(r *rig) {
				old := r.AddAPIService()
				third(r).create(service("web"))
				r.create(sharing("api", r.eastBalancer().ID, 81))
				theirs := r.eastBalancer()

				r.restoreWith(old)
				r.submit(service("web"))
				require.ErrorContains(r.t, r.try("web"), "is shared with another cluster")
				r.remove("web")
				assert.Equal(r.t, theirs, r.eastBalancer())
			})
		})
	}
}

func TestAdoptClusterThatIsSetTooLateHarmsNothing(t *testing.T) {
	t.Parallel()
	onEachBackend(t, in("east"), func(r *rig) {
		old := r.AddAPIService()
		r.reconfigure(manageGroups)
		r.create(service("web"))
		before := r.leftovers("east")
		addresses := r.Addresses("web")
		r.restoreWith("")
		r.create(service("web"))

		r.reconfigure(func(c *config.LoadBalancer) { c.AdoptCluster = old })
		r.converge("web")
		r.remove("web")
		assert.Equal(r.t, before, r.leftovers("east"))
		r.create(service("web"))
		assert.Equal(r.t, addresses, r.Addresses("web"))
	})
}

func TestAGuestThatLeavesDoesNotTakeItsHostForItsFormerSelf(t *testing.T) {
	t.Parallel()
	const theirs = "kube_service_a_default_web"
	for name, listeners := range map[string][]openstacktest.Listener{"without a listener": nil, "with one": {{Port: 80, Tags: []string{theirs}}}} {
		t.Run(name, func(t *testing.T) {
			onRig(t, in("east"), func(r *rig) {
				b := r.east.AddLoadBalancer(openstacktest.LoadBalancer{Name: theirs, Tags: []string{theirs}, Listeners: listeners})
				r.east.AddFloatingIP(openstacktest.FloatingIP{PortID: b.PortID, Description: "Floating IP for Kubernetes external service default/web from cluster a"})
				r.create(sharing("web", b.ID, 81))
				r.EditService("web", wiped)
				r.remove("web")
				assert.Len(r.t, r.leftovers("east"), 2)
			})
		})
	}
}

func TestAPortThatGoesWithARenameIsClosed(t *testing.T) {
	t.Parallel()
	opts := in("east")
	opts.ChangeTime = 3 * time.Second
	onRig(t, opts, func(r *rig) {
		r.create(service("web"))
		r.cluster = "new"
		r.EditService("web", func(svc *corev1.Service) { svc.Spec.Ports[0].Port = 81 })
		_ = r.try("web") // Its steps take longer than one try may.
		r.converge("web")
		assert.Equal(t, []int{81}, r.listenerPorts())
	})
}

func TestAdoptClusterWithTheClustersOwnID(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east"), func(w *world) {
		id := w.AddAPIService()
		orphan := w.east.AddLoadBalancer(openstacktest.LoadBalancer{Name: webName, Tags: []string{webName, webMark("gone"), clusterTag(id)}})
		w.run("adopt-cluster=" + id)
		w.web()
		assert.NotEqual(w.t, orphan.ID, w.Service("web").Annotations[prefix+"load-balancer-id"])
		assert.Contains(w.t, w.events("web"), "adopt-cluster is this cluster's own ID")

		w.configure(func(c *config.LoadBalancer) { c.AdoptCluster = "production" })
		assert.ErrorContains(w.t, w.cfg.Validate(), `"production" is no cluster's ID`)
	})
}

func TestAServiceDoesWithoutTagsThatNeutronRefuses(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east"), func(w *world) {
		w.AddAPIService()
		w.start()
		w.east.Fail(openstacktest.Fault{Method: http.MethodPut, Path: "/floatingips", Status: http.StatusForbidden})
		w.web()
		assert.Len(w.t, w.Addresses("web"), 1)
		assert.Contains(w.t, w.events("web"), "LoadBalancerTagRefused")
	})
}

func TestABalancerThatWasRenamedByHand(t *testing.T) {
	t.Parallel()
	onEachBackend(t, in("east"), func(r *rig) {
		r.create(service("web"))
		r.east.UpdateLoadBalancer(r.eastBalancer().ID, func(b *openstacktest.LoadBalancer) { b.Name = "shop" })
		r.edit("web", wiped)
		assert.Equal(r.t, "shop", r.eastBalancer().Name)
		r.remove("web")
		r.assertNothingLeft()
	})
	t.Run("and described anew", func(t *testing.T) {
		onRig(t, in("east"), func(r *rig) {
			r.create(service("web"))
			r.east.UpdateLoadBalancer(r.eastBalancer().ID, func(b *openstacktest.LoadBalancer) {
				b.Name = "shop"
				b.Description = "ours now"
			})
			r.remove("web")
			assert.Contains(r.t, r.events("web"), "LoadBalancerLeftBehind: load balancer "+r.eastBalancer().ID)
		})
	})
}
