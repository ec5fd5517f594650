package loadbalancer_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/rigs/kubesim"
	"github.com/regionstack/regionstack/openstacktest"
)

// publicIn returns the floating IPs of regions, in their order.
func (r *rig) publicIn(regions ...string) (all []string) {
	for _, region := range regions {
		for _, ip := range r.cloud.Region(region).FloatingIPs() {
			all = append(all, ip.Address.String())
		}
	}
	return all
}

// outage takes a region down. Its end outlasts the circuit breaker's pause.
func (r *rig) outage(region string) (end func()) {
	undo := r.cloud.Region(region).Fail(openstacktest.Fault{Down: true})
	return func() {
		undo()
		pass(2 * time.Minute)
	}
}

func (r *rig) regionsAsked() (names []string) {
	for _, q := range r.apiRequests() {
		names = append(names, q.Region)
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// refuse edits the Service web, and expects an error and no write.
func (r *rig) refuse(edit func(*corev1.Service), message string) {
	r.t.Helper()
	addresses := r.Addresses("web")
	r.cloud.ResetRequests()
	r.EditService("web", edit)
	require.ErrorContains(r.t, r.try("web"), message)
	assert.Empty(r.t, r.writes())
	assert.Equal(r.t, addresses, r.Addresses("web"))
}

func TestNothingIsCreatedBeforeThePlacementIsStored(t *testing.T) {
	t.Parallel()
	onEachBackend(t, in("east", "west"), func(r *rig) {
		r.kube.PrependReactor("patch", "*", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, errTripped })
		r.submit(service("web", "region=east,west"))
		require.ErrorIs(r.t, r.try("web"), errTripped)
		assert.Empty(r.t, r.writes())
	})
}

func TestOnlyTheServicesRegionsAreAsked(t *testing.T) {
	t.Parallel()
	onEachBackend(t, in("east", "west", "north"), func(r *rig) {
		r.create(service("web", "region=west"))
		r.edit("web", annotated("region"))
		assert.Equal(r.t, r.entryOf("west"), r.note("placed-in"))
		r.remove("web")
		assert.Equal(r.t, []string{"west"}, r.regionsAsked())
	})
}

func TestAServiceWithoutPlacementIsSoughtEverywhere(t *testing.T) {
	t.Parallel()
	onEachBackend(t, in("east", "west"), func(r *rig) {
		r.create(service("web", "region=west"))
		r.EditService("web", func(svc *corev1.Service) { svc.Status.Conditions = nil })
		r.boot()
		end := r.outage("west")
		r.refuse(annotated("region", "placed-in", "load-balancer-id", "load-balancer-address"), "not every region could be searched")
		end()
		r.converge("web")
		assert.Equal(r.t, r.entryOf("west"), r.note("placed-in"))
		assert.Empty(r.t, r.writes())
	})
}

func TestMovingTakesTwoEdits(t *testing.T) {
	t.Parallel()
	onEachBackend(t, in("east", "west"), func(r *rig) {
		r.create(service("web"))
		r.refuse(annotated("region=west"), `to "east,west", point clients at the new address, then set it to "west"`)
		r.refuse(annotated("region=wets"), `unknown region "wets"`)

		r.edit("web", annotated("region=west,east"))
		assert.Equal(r.t, r.publicIn("east", "west"), r.Addresses("web"))
		assert.Equal(r.t, r.balancer("east").ID, r.note("load-balancer-id"))
		assert.Equal(r.t, r.balancer("west").ID, r.note("load-balancer-id.west"))
		assert.Equal(r.t, r.publicIn("west")[0], r.note("load-balancer-address.west"))
		r.refuse(annotated("region=west,eats"), `unknown region "eats"`)
		r.edit("web", annotated("region"))
		assert.Len(r.t, r.Addresses("web"), 2)

		r.edit("web", annotated("region=west"))
		assert.Empty(r.t, r.leftovers("east"))
		assert.Equal(r.t, r.publicIn("west"), r.Addresses("web"))

		r.EditService("web", annotated("region=nowhere"))
		r.remove("web")
		r.assertNothingLeft()
	})
}

func TestARegionIsLeftOnlyOnceAnotherServes(t *testing.T) {
	t.Parallel()
	onEachBackend(t, in("east", "west"), func(r *rig) {
		r.create(service("web", "region=east,west"))
		end := r.outage("west")
		r.refuse(annotated("region=west"), "its balancer stays until")
		end()
		r.converge("web")
		assert.Empty(r.t, r.leftovers("east"))
	})
}

func TestAServiceThatNeverCameUpMovesInOneEdit(t *testing.T) {
	t.Parallel()
	onEachBackend(t, in("east", "west"), func(r *rig) {
		r.submit(service("web"))
		require.Error(r.t, r.syncFor(time.Second, "web"))
		r.edit("web", annotated("region=west"))
		assert.Empty(r.t, r.leftovers("east"))
		assert.Equal(r.t, r.entryOf("west"), r.note("placed-in"))
	})
}

func TestRegionBoundValuesHoldAtHome(t *testing.T) {
	t.Parallel()
	onEachBackend(t, in("east", "west"), func(r *rig) {
		west := r.cloud.Region("west").AddFloatingIP(openstacktest.FloatingIP{}).Address.String()
		east := r.cloud.Region("east").AddFloatingIP(openstacktest.FloatingIP{}).Address.String()
		svc := service("web", "region=west,east")
		svc.Spec.LoadBalancerIP = west
		r.submit(svc)
		require.ErrorContains(r.t, r.try("web"), "load-balancer-ip.east")
		assert.Equal(r.t, []string{west}, r.Addresses("web"))
		assert.Empty(r.t, r.cloud.Region("east").LoadBalancers())

		r.edit("web", annotated("load-balancer-ip.east="+east))
		assert.Equal(r.t, []string{west, east}, r.Addresses("web"))
		r.EditService("web", annotated("region=east"))
		require.ErrorContains(r.t, r.try("web"), "the home region cannot be left")
		assert.Equal(r.t, []string{east}, r.Addresses("web"))
		assert.Len(r.t, r.cloud.Region("west").LoadBalancers(), 1)
		r.edit("web", func(svc *corev1.Service) { svc.Spec.LoadBalancerIP = "" })
		assert.Equal(r.t, []string{east}, r.Addresses("web"))
		assert.Empty(r.t, r.cloud.Region("west").LoadBalancers())
		assert.Equal(r.t, []string{west}, r.publicIn("west"), "the user's address is not ours to release")
	})
}

func TestStatusOnPartialSuccess(t *testing.T) {
	t.Parallel()
	onEachBackend(t, in("east", "west", "north"), func(r *rig) {
		end := r.outage("west")
		r.submit(service("web", "region=west,north,east"))
		require.ErrorContains(r.t, r.try("web"), `"west"`)
		assert.Equal(r.t, r.publicIn("east", "north"), r.Addresses("web"))
		end()
		r.converge("web")
		all := r.publicIn("west", "east", "north")
		assert.Equal(r.t, all, r.Addresses("web"))

		r.outage("east")
		r.boot()
		r.EditService("web", annotated("lb-method=SOURCE_IP"))
		require.ErrorContains(r.t, r.try("web"), `"east"`)
		assert.Equal(r.t, all, r.Addresses("web"))
		assert.Equal(r.t, "SOURCE_IP", r.balancer("north").Listeners[0].Pool.Algorithm)
	})
}

func TestARegionIsDroppedWhileItIsDown(t *testing.T) {
	t.Parallel()
	for dead, alive := range map[string]string{"east": "west", "west": "east"} {
		for _, returns := range []bool{true, false} {
			onRig(t, in("east", "west"), func(r *rig) {
				r.create(service("web", "region=east,west"))
				end := r.outage(dead)
				r.EditService("web", annotated("region="+alive))
				require.ErrorContains(r.t, r.try("web"), "take it out of "+prefix+"placed-in")
				assert.Equal(r.t, r.publicIn(alive), r.Addresses("web"))
				assert.Contains(r.t, r.note("placed-in"), dead+"="+r.balancer(dead).ID)

				id := r.balancer(alive).ID
				if returns {
					end()
					r.converge("web")
					assert.Empty(r.t, r.leftovers(dead))
				} else {
					r.edit("web", annotated("placed-in="+alive+"="+id))
				}
				assert.Equal(r.t, map[string]string{
					prefix + "region": alive, prefix + "placed-in": alive + "=" + id,
					prefix + "load-balancer-id": id, prefix + "load-balancer-address": r.publicIn(alive)[0],
				}, r.Service("web").Annotations)
			})
		}
	}
}

func TestDeletionWaitsForADeadRegionUntilItIsGivenUp(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*rig){
		"unreachable":    func(r *rig) { r.outage("west") },
		"not configured": func(r *rig) { r.cfg.Regions = r.cfg.Regions[:1] },
	} {
		t.Run(name, func(t *testing.T) {
			onEachBackend(t, in("east", "west"), func(r *rig) {
				r.create(service("web", "region=east,west"))
				lose(r)
				r.boot()
				r.DeleteService("web")
				require.ErrorContains(r.t, r.try("web"), "take it out of "+prefix+"placed-in")
				r.edit("web", annotated("placed-in="+r.entryOf("east")))
				assert.Nil(r.t, r.Service("web"))
				assert.Empty(r.t, r.leftovers("east"))
			})
		})
	}
}

func TestTheOnlyRegionIsGivenUp(t *testing.T) {
	t.Parallel()
	onEachBackend(t, in("east", "west"), func(r *rig) {
		r.create(service("web"))
		r.outage("east")
		r.EditService("web", annotated("region=west", "placed-in=west"))
		require.ErrorContains(r.t, r.try("web"), "remove it to get a new balancer")
		r.edit("web", annotated("load-balancer-id"))
		assert.Equal(r.t, r.publicIn("west"), r.Addresses("web"))
		assert.Equal(r.t, r.publicIn("west")[0], r.note("load-balancer-address"))
	})
}

func TestANamelessRegionGainsAName(t *testing.T) {
	t.Parallel()
	onRig(t, in("east", "west"), func(r *rig) {
		for _, n := range r.nodes() {
			r.dropNode(n.Name)
			if n.Labels[corev1.LabelTopologyRegion] == "east" {
				n.Labels, n.Spec.ProviderID = nil, "openstack:///"+r.servers[n.Name].ID
				r.AddNode(n)
			}
		}
		both := slices.Clone(r.cfg.Regions)
		r.cfg.Regions = r.cfg.Regions[:1]
		r.cfg.Regions[0].KeystoneRegion, r.cfg.Regions[0].Alias = "", ""
		r.boot()
		r.create(service("web"))
		assert.Equal(r.t, "="+r.balancer("east").ID, r.note("placed-in"))
		r.assertConverged("web")

		r.cfg.Regions = both
		r.boot()
		r.converge("web")
		assert.Empty(r.t, r.writes())
		assert.Equal(r.t, "east="+r.balancer("east").ID, r.note("placed-in"))
	})
}

func TestMembersFollowTheirRegions(t *testing.T) {
	t.Parallel()
	onRig(t, in("east", "west"), func(r *rig) {
		members := func() []string { return memberNames(r.balancer("east").Listeners[0]) }
		r.configure(func(c *config.LoadBalancer) { c.ManageSecurityGroups = true })
		r.boot()
		r.create(service("web"))
		assert.Equal(r.t, []string{"east-1", "east-2"}, members())

		r.edit("web", annotated("member-regions=all"))
		everyone := []string{"east-1", "east-2", "west-1", "west-2"}
		assert.Equal(r.t, everyone, members())
		assert.Contains(r.t, r.events("web"), "LoadBalancerMonitorMissing")
		b := r.balancer("east")
		for _, m := range b.Listeners[0].Pool.Members {
			assert.Equal(r.t, b.SubnetID, m.SubnetID)
		}
		assert.Equal(r.t, "east="+b.ID+",west", r.note("placed-in"))
		groups := slices.DeleteFunc(r.cloud.Region("west").SecurityGroups(), func(g openstacktest.SecurityGroup) bool { return g.Name == "default" })
		require.Len(r.t, groups, 1)
		require.Len(r.t, groups[0].Rules, 1)
		assert.Equal(r.t, r.cloud.Region("east").Network("private").Subnets[0].Prefix, groups[0].Rules[0].RemotePrefix)
		for _, p := range r.cloud.Region("west").Ports() {
			assert.Contains(r.t, p.SecurityGroups, groups[0].ID)
		}

		r.edit("web", annotated("member-regions"))
		assert.Equal(r.t, everyone, members(), "remote members stay unless local is asked for")
		r.edit("web", annotated("member-regions=local"))
		assert.Equal(r.t, []string{"east-1", "east-2"}, members())
		assert.Empty(r.t, r.leftovers("west"))
		assert.Equal(r.t, "east="+b.ID, r.note("placed-in"))

		r.dropNode("east-1")
		r.dropNode("east-2")
		require.NoError(r.t, r.update(r.Service("web")))
		assert.Equal(r.t, []string{"east-1", "east-2"}, members(), "the region filter emptied the pool")
	})
}

func TestNodesOfNoKnownRegion(t *testing.T) {
	t.Parallel()
	onEachBackend(t, in("east", "west"), func(r *rig) {
		members := func() []string { return memberNames(r.balancer("east").Listeners[0]) }
		// Only Nova knows where these are.
		joinBare := func(region, name string) {
			server := r.cloud.Region(region).AddServer(name)
			node := kubesim.Joined(name, "openstack:///"+server.ID)
			node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: server.Ports[0].FixedIPs[0].String()}}
			r.AddNode(node)
		}
		joinBare("east", "old")
		metal := kubesim.Joined("metal", "")
		metal.Labels = map[string]string{"node.openstack.org/unmanaged": "true"}
		metal.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "192.0.2.7"}}
		r.AddNode(metal)
		r.create(service("web"))
		before := []string{"east-1", "east-2", "metal", "old"}
		assert.Equal(r.t, before, members())

		undo := r.cloud.Region("east").Fail(openstacktest.Fault{Service: openstacktest.Compute, Down: true})
		joinBare("east", "new")
		joinBare("west", "far")
		r.boot()
		require.ErrorContains(r.t, r.try("web"), "a Node's server cannot be found")
		assert.Equal(r.t, before, members())
		undo()
		pass(time.Minute)
		r.converge("web")
		assert.Equal(r.t, []string{"east-1", "east-2", "metal", "new", "old"}, members())
	})
}

func TestOneEditCostsNoAddressEvenWithoutABalancer(t *testing.T) {
	t.Parallel()
	onEachBackend(t, in("east", "west"), func(r *rig) {
		r.create(service("web"))
		address := r.Addresses("web")
		r.cloud.Region("east").DeleteLoadBalancer(r.balancer("east").ID)
		r.refuse(annotated("region=west"), "moving takes two edits")
		r.edit("web", annotated("region=east"))
		assert.Equal(r.t, address, r.Addresses("web"))
	})
}

func TestAFrozenRegionHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	onEachBackend(t, in("east", "west"), func(r *rig) {
		r.create(service("web", "region=east,west"))
		defer r.cloud.Region("east").Fail(openstacktest.Fault{Frozen: true})()
		r.join("west", "west-3")
		done := make(chan error)
		go func() { done <- r.update(r.Service("web")) }()
		pass(time.Second)
		assert.Len(r.t, r.balancer("west").Listeners[0].Pool.Members, 3)
		assert.ErrorContains(r.t, <-done, `"east"`)
	})
}

func TestAnOutageMeetsAStatusThatLagsBehind(t *testing.T) {
	t.Parallel()
	for _, down := range []string{"east", "west"} {
		onEachBackend(t, in("east", "west"), func(r *rig) {
			r.create(service("web", "region=east,west"))
			r.EditService("web", annotated("service.beta.kubernetes.io/openstack-internal-load-balancer=true"))
			_, err := r.ensure(r.Service("web")) // The process stops before the framework writes the status.
			require.NoError(r.t, err)
			r.boot()
			r.outage(down)
			require.Error(r.t, r.sync("web"))
			assert.Equal(r.t, []string{r.balancer("east").VIP.String(), r.balancer("west").VIP.String()}, r.Addresses("web"))
		})
	}
}

func TestAnOutageMeetsACopyFromBeforeTheStatus(t *testing.T) {
	t.Parallel()
	onRig(t, in("east", "west"), func(r *rig) {
		r.create(service("web", "region=east,west"))
		addresses, lagging := r.Addresses("web"), r.Service("web")
		lagging.Status = corev1.ServiceStatus{} // The informer has seen our annotations, and not yet what followed.
		r.outage("west")
		_, err := r.ensure(lagging)
		require.Error(r.t, err)
		assert.Equal(r.t, addresses, r.Addresses("web"))
	})
}
