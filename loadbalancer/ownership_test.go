package loadbalancer_test

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/rigs/kubesim"
	"github.com/regionstack/regionstack/openstacktest"
)

// changeCluster goes on in an empty cluster of the same name, on the same servers.
func (r *rig) changeCluster() {
	nodes := r.nodes()
	r.Cluster = kubesim.New()
	for _, n := range nodes {
		r.AddNode(n)
	}
	r.boot()
}

func TestAnotherClustersBalancerIsLeftAlone(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"2.26", "2.4"} {
		t.Run("Octavia "+version, func(t *testing.T) {
			opts := in("east")
			opts.Regions[0].OctaviaVersion = version
			onRig(t, opts, func(r *rig) {
				r.create(service("web"))
				theirs, address := r.balancer("east"), r.publicIn("east")
				sum := sha256.Sum256([]byte("default/web"))
				assert.Contains(r.t, fmt.Sprint(theirs.Tags, theirs.Description), fmt.Sprintf("regionstack_%x_%s", sum[:8], r.Service("web").UID))

				r.changeCluster()
				r.create(service("web"))
				assert.Len(r.t, r.cloud.Region("east").LoadBalancers(), 2)
				assert.NotEqual(r.t, address, r.Addresses("web"))
				r.remove("web")
				assert.Equal(r.t, theirs, r.balancer("east"))
				assert.Equal(r.t, address, r.publicIn("east"))
			})
		})
	}
}

func TestACopiedManifestNeedsAdopt(t *testing.T) {
	t.Parallel()
	onEachBackend(t, in("east", "west"), func(r *rig) {
		r.configure(func(c *config.LoadBalancer) { c.ManageSecurityGroups = true })
		r.boot()
		r.create(service("web", "region=east,west"))
		original, addresses := r.Service("web"), r.Addresses("web")
		restore := func() {
			svc := service("web")
			svc.Annotations, svc.Spec = maps.Clone(original.Annotations), original.Spec
			r.submit(svc)
			r.refuse(annotated(), "set "+prefix+"adopt to that UID")
		}
		pass(time.Hour)
		r.changeCluster()
		restore()
		r.remove("web")
		assert.Empty(r.t, r.writes())

		restore()
		r.edit("web", annotated("adopt="+string(original.UID)))
		assert.Equal(r.t, addresses, r.Addresses("web"))
		r.remove("web")
		r.assertNothingLeft()
	})
}

func TestACopyUnderAnotherNameTakesNothing(t *testing.T) {
	t.Parallel()
	onEachBackend(t, in("east", "west"), func(r *rig) {
		r.create(service("web"))
		want := r.picture("web")
		duplicate := service("copy")
		duplicate.Annotations = maps.Clone(r.Service("web").Annotations)
		r.submit(duplicate)
		r.EditService("copy", func(svc *corev1.Service) { svc.Spec.Ports[0].Port = 81 })
		require.ErrorContains(r.t, r.try("copy"), "were copied from that Service: remove "+prefix+"placed-in")
		require.NotContains(r.t, r.try("copy").Error(), "adopt")
		r.edit("copy", wiped)
		assert.NotEqual(r.t, r.Addresses("web"), r.Addresses("copy"))
		r.remove("copy")
		assert.Equal(r.t, want, r.picture("web"))
	})
}

func TestAnUnmarkedBalancerNeedsProof(t *testing.T) {
	t.Parallel()
	type fixture struct {
		*rig
		svc *corev1.Service
		b   *openstacktest.LoadBalancer
	}
	member := func(f fixture, port int) {
		f.b.Listeners = []openstacktest.Listener{{Port: 80, Pool: &openstacktest.Pool{
			Members: []openstacktest.Member{{Address: f.servers["east-1"].Ports[0].FixedIPs[0], Port: port}},
		}}}
	}
	const address = "198.18.200.9"
	for name, c := range map[string]struct {
		prepare func(fixture)
		adopted bool
	}{
		"its name alone": {func(fixture) {}, false},
		"other ports":    {func(f fixture) { member(f, 31001) }, false},
		"our members":    {func(f fixture) { member(f, 31000) }, true},
		"its ID":         {func(f fixture) { f.svc.Annotations[prefix+"load-balancer-id"] = f.b.ID }, true},
		"in-tree name":   {func(f fixture) { f.b.Name = "a1111111122223333444455555555555" }, true},
		"the status":     {func(f fixture) { f.svc.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: address}} }, true},
	} {
		t.Run(name, func(t *testing.T) {
			onRig(t, in("east"), func(r *rig) {
				east, svc := r.cloud.Region("east"), service("web")
				svc.UID, svc.Spec.Ports[0].NodePort = "11111111-2222-3333-4444-555555555555", 31000
				b := openstacktest.LoadBalancer{ID: "99999999-2222-3333-4444-555555555555", Name: "kube_service_kubernetes_default_web"}
				c.prepare(fixture{r, svc, &b})
				b = east.AddLoadBalancer(b)
				east.AddFloatingIP(openstacktest.FloatingIP{
					PortID: b.PortID, Address: netip.MustParseAddr(address),
					Description: "Floating IP for Kubernetes external service default/web from cluster kubernetes",
				})
				r.create(svc)
				assert.Equal(r.t, c.adopted, r.Addresses("web")[0] == address)
				r.remove("web")
				if c.adopted {
					r.assertNothingLeft()
				} else {
					assert.Equal(r.t, b, r.balancer("east"))
					assert.Equal(r.t, []string{address}, r.publicIn("east"))
				}
			})
		})
	}
}

func TestABadIDCreatesNothingAndBlocksNoDeletion(t *testing.T) {
	t.Parallel()
	for _, id := range []string{"99999999-2222-3333-4444-555555555555", "junk", "../pools", "..", "a b?c"} {
		onEachBackend(t, in("east"), func(r *rig) {
			r.submit(service("web"))
			r.refuse(annotated("load-balancer-id="+id), "load-balancer-id is")
			r.remove("web")

			r.create(service("web"))
			r.refuse(annotated("load-balancer-id="+id), "restore that ID")
			r.remove("web")
			r.assertNothingLeft()
		})
	}
}

func TestABalancerInError(t *testing.T) {
	t.Parallel()
	onRig(t, in("east"), func(r *rig) {
		east := r.cloud.Region("east")
		r.configure(func(c *config.LoadBalancer) { c.ManageSecurityGroups, c.CascadeDelete = true, new(false) })
		r.boot()
		east.FailCreates(1)
		r.submit(service("web"))
		r.convergeAfterErrors("web")
		b := r.balancer("east")
		assert.Equal(r.t, "ACTIVE", b.Status, "one that never served is replaced")

		east.UpdateLoadBalancer(b.ID, func(b *openstacktest.LoadBalancer) { b.Status = "ERROR" })
		r.refuse(annotated("lb-method=SOURCE_IP"), "is in ERROR")
		r.remove("web")
		r.assertNothingLeft()
	})
}

func TestAVanishedBalancerLeavesItsAddress(t *testing.T) {
	t.Parallel()
	onEachBackend(t, in("east"), func(r *rig) {
		r.configure(func(c *config.LoadBalancer) { c.ManageSecurityGroups = true })
		r.boot()
		r.create(service("web"))
		address := r.Addresses("web")
		r.cloud.Region("east").DeleteLoadBalancer(r.balancer("east").ID)
		r.converge("web")
		assert.Equal(r.t, address, r.Addresses("web"))
		assert.Equal(r.t, address, r.publicIn("east"))
		assert.Equal(r.t, r.balancer("east").ID, r.note("load-balancer-id"))

		r.cloud.Region("east").DeleteLoadBalancer(r.balancer("east").ID)
		r.remove("web")
		r.assertNothingLeft()
	})
}

func TestAnAddressOutlivesAFailedReplacement(t *testing.T) {
	t.Parallel()
	onEachBackend(t, in("east"), func(r *rig) {
		r.create(service("web"))
		address := r.Addresses("web")
		r.cloud.Region("east").DeleteLoadBalancer(r.balancer("east").ID)
		r.cloud.Region("east").FailCreates(1)
		r.convergeAfterErrors("web")
		assert.Equal(r.t, address, r.Addresses("web"))
		assert.Equal(r.t, address, r.publicIn("east"))
	})
}

func TestAProxysNotFoundIsNotAVanishedBalancer(t *testing.T) {
	t.Parallel()
	onEachBackend(t, in("east"), func(r *rig) {
		r.create(service("web"))
		r.cloud.Region("east").Fail(openstacktest.Fault{Path: "/lbaas", Method: http.MethodGet, ProxyNotFound: true})
		r.refuse(annotated(), "404")
		r.DeleteService("web")
		require.Error(r.t, r.try("web"))
		assert.Empty(r.t, r.writes())
	})
}

func TestTypeChangesAndBack(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east", "west"), func(w *world) {
		w.start()
		w.create(service("web", "region=east,west"))
		w.edit("web", func(svc *corev1.Service) { svc.Spec.Type = corev1.ServiceTypeNodePort })
		w.assertNothingLeft()
		assert.Equal(w.t, map[string]string{prefix + "region": "east,west"}, w.Service("web").Annotations)
		assert.Empty(w.t, w.Addresses("web"))
		w.edit("web", func(svc *corev1.Service) { svc.Spec.Type = corev1.ServiceTypeLoadBalancer })
		assert.Len(w.t, w.Addresses("web"), 2)
	})
}

func TestStaleCopiesOfAService(t *testing.T) {
	t.Parallel()
	onEachBackend(t, in("east", "west"), func(r *rig) {
		r.submit(service("web", "region=east,west"))
		first := r.Service("web")
		r.converge("web")
		want := r.picture("web")
		r.cloud.ResetRequests()
		status, err := r.ensure(first)
		require.NoError(r.t, err)
		assert.Len(r.t, status.Ingress, 2)
		assert.Equal(r.t, want, r.picture("web"))
		assert.Empty(r.t, r.writes())

		both := r.Service("web")
		r.edit("web", annotated("region=west", "lb-method=SOURCE_IP"))
		r.cloud.ResetRequests()
		require.NoError(r.t, r.update(both))
		assert.Empty(r.t, r.writes())

		// Its successor of the same name does not stand in for it.
		last := r.Service("web")
		r.remove("web")
		r.submit(service("web"))
		for _, stale := range []*corev1.Service{first, both, last} {
			require.Error(r.t, r.update(stale))
			_, err = r.ensure(stale)
			require.Error(r.t, err)
		}
		r.assertNothingLeft()
		assert.Empty(r.t, r.Service("web").Annotations)
	})
}

func TestAnUpdateOverlapsAnEnsure(t *testing.T) {
	t.Parallel()
	onEachBackend(t, in("east"), func(r *rig) {
		r.create(service("web"))
		old := r.Service("web")
		r.EditService("web", func(svc *corev1.Service) { svc.Spec.Ports = []corev1.ServicePort{{Port: 443}} })
		edited := r.Service("web")
		var ensuring sync.WaitGroup
		var err error
		ensuring.Go(func() { _, err = r.ensure(edited) })
		pass(100 * time.Millisecond)
		r.join("east", "east-3")
		require.NoError(r.t, r.update(old))
		ensuring.Wait()
		require.NoError(r.t, err)
		listeners := r.balancer("east").Listeners
		require.Len(r.t, listeners, 1)
		assert.Equal(r.t, 443, listeners[0].Port)
		assert.Equal(r.t, []string{"east-1", "east-2", "east-3"}, memberNames(listeners[0]))
	})
}

func TestSharersLeaveAtOnce(t *testing.T) {
	t.Parallel()
	onRig(t, in("east"), func(r *rig) {
		r.create(service("web"))
		guest := service("guest", "load-balancer-id="+r.note("load-balancer-id"))
		guest.Spec.Ports[0].Port = 8080
		r.create(guest)
		var leaving sync.WaitGroup
		for _, name := range []string{"web", "guest"} {
			r.DeleteService(name)
			leaving.Go(func() { assert.NoError(r.t, r.try(name)) })
		}
		leaving.Wait()
		r.assertNothingLeft()
	})
}

func TestAStrangerThatGetsOurAddressStaysAStranger(t *testing.T) {
	t.Parallel()
	const name = "kube_service_kubernetes_default_web"
	t.Run("the floating IP is moved to it", func(t *testing.T) {
		onRig(t, in("east"), func(r *rig) {
			east := r.cloud.Region("east")
			r.create(service("web"))
			theirs, ip := east.AddLoadBalancer(openstacktest.LoadBalancer{Name: name}), east.FloatingIPs()[0]
			east.DeleteFloatingIP(ip.ID)
			ip.PortID = theirs.PortID
			east.AddFloatingIP(ip)
			r.remove("web")
			assert.Equal(r.t, theirs, r.balancer("east"))
			assert.Equal(r.t, []openstacktest.FloatingIP{ip}, east.FloatingIPs())
		})
	})
	for _, region := range []string{"east", "west"} {
		t.Run("the same private address in "+region, func(t *testing.T) {
			onRig(t, in("east", "west"), func(r *rig) {
				r.create(service("web", internalAnnotation+"=true"))
				vip, there := r.balancer("east").VIP, r.cloud.Region(region)
				subnet := there.AddSubnet("theirs", openstacktest.Subnet{Prefix: netip.PrefixFrom(vip, 16)})
				theirs := there.AddLoadBalancer(openstacktest.LoadBalancer{Name: name, SubnetID: subnet.ID, VIP: vip})
				r.edit("web", annotated("region=east,west"))
				r.remove("web")
				assert.Equal(r.t, theirs, r.balancer(region))
			})
		})
	}
}

func TestASuccessorDoesNotWaitForADeadRegion(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east", "west"), func(w *world) {
		w.start()
		w.create(service("web", "region=east,west"))
		w.cloud.Region("west").Fail(openstacktest.Fault{Down: true})
		w.DeleteService("web")
		w.settle()
		w.EditService("web", func(svc *corev1.Service) { svc.Finalizers = nil })
		outlastBackOff()
		require.Nil(w.t, w.Service("web"))
		w.AddService(service("web"))
		outlastBackOff() // The framework has backed off from the name.
		assert.Len(w.t, w.Addresses("web"), 1)
		assert.Len(w.t, w.cloud.Region("east").LoadBalancers(), 1)
	})
}
