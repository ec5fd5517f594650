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
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/regionstack/regionstack/openstacktest"
)

func TestADeadSiteLeavesTheStatusAndComesBack(t *testing.T) {
	t.Parallel()
	for mode, want := range map[string]struct{ healthy, outage, state string }{
		"all":      {"east west", "east west", "failing"},
		"healthy":  {"east west", "west", "withdrawn"},
		"failover": {"east", "west", "withdrawn"},
	} {
		t.Run(mode, func(t *testing.T) {
			inTwoSites(t, "publish="+mode, func(w *world) {
				require.Equal(t, want.healthy, w.published())
				before := w.Addresses("web")
				w.cloud.ResetRequests()

				w.killSite("east")
				pass(atOnce)
				assert.Equal(t, want.outage, w.published())
				assert.Equal(t, "False/NodesNotReady", w.condition(ready+".east"))
				assert.Equal(t, "True/Serving", w.condition(ready))
				assert.Contains(t, w.Condition("web", ready+".east").Message, w.balancer("east").ID+" at "+before[0])
				assert.Equal(t, 1.0, w.servicesIn("east", want.state))
				assert.Equal(t, 1.0, w.servicesIn("west", "serving"))

				w.start()
				assert.Equal(t, want.outage, w.published(), "after a restart")
				assert.Equal(t, "False/Unreachable", w.condition(synced))

				w.setSiteReady("east", corev1.ConditionTrue)
				pass(29 * time.Second)
				assert.Equal(t, want.outage, w.published(), "before 30 s of health")
				pass(atOnce)
				assert.Equal(t, before, w.Addresses("web"), "although the APIs still hang")

				w.reviveSite("east")
				outlastBackOff()
				assert.Equal(t, "True/Synced", w.condition(synced))
				assert.Empty(t, w.writes())
				w.remove("web")
				assert.Zero(t, w.servicesIn("west", "serving")+w.servicesIn("west", "standby"))
			})
		})
	}
}

func TestASiteThatDiesWhileNoControllerRuns(t *testing.T) {
	t.Parallel()
	inTwoSites(t, "publish=healthy", func(w *world) {
		w.stop()
		w.killSite("west")
		w.start()
		assert.Equal(t, "east", w.published())
	})
}

func TestAnOutageOfTheAPIsIsNoEvidence(t *testing.T) {
	t.Parallel()
	inTwoSites(t, "publish=healthy enable-health-monitor=true", func(w *world) {
		w.cloud.Region("west").Fail(openstacktest.Fault{Frozen: true})
		w.join("west", "west-3")
		outlastBackOff()
		assert.Equal(t, "east west", w.published())
		w.start()
		assert.Equal(t, "east west", w.published())
		assert.Equal(t, "True/Serving", w.condition(ready+".west"))
	})
}

func TestANodeThatCouldNotBecomeAMemberIsNoEvidence(t *testing.T) {
	t.Parallel()
	inTwoSites(t, "publish=healthy", func(w *world) {
		w.killSite("west")
		w.join("west", "west-3")
		outlastBackOff()
		assert.Equal(t, "east", w.published())
		w.cloud.Region("west").Recover()
		outlastBackOff()
		assert.Equal(t, "east west", w.published())
	})
}

func TestNodesThatAreExcludedOrDeleted(t *testing.T) {
	t.Parallel()
	for mode, want := range map[string]string{"all": "east west", "healthy": "east"} {
		inTwoSites(t, "publish="+mode, func(w *world) {
			w.dropNode("west-1")
			w.EditNode("west-2", func(n *corev1.Node) { n.Labels[corev1.LabelNodeExcludeBalancers] = "false" })
			pass(atOnce)
			assert.Equal(t, "east west", w.published())
			w.EditNode("west-2", func(n *corev1.Node) { n.Labels[corev1.LabelNodeExcludeBalancers] = "" })
			pass(atOnce)
			assert.Equal(t, want, w.published())
			w.start()
			assert.Equal(t, want, w.published())
		})
	}
}

func TestMembersInOtherRegionsKeepARegionPublished(t *testing.T) {
	t.Parallel()
	inTwoSites(t, "publish=healthy member-regions=all", func(w *world) {
		w.setSiteReady("west", corev1.ConditionFalse)
		w.settle()
		assert.Equal(t, "east west", w.published())
	})
}

func TestLocalTrafficFollowsTheEndpoints(t *testing.T) {
	t.Parallel()
	inTwoSites(t, "publish=healthy", func(w *world) {
		assert.False(t, slices.ContainsFunc(w.Client.Actions(), func(a clienttesting.Action) bool { return a.Matches("list", "endpointslices") }))
		w.SetEndpoints("web", "east-1", "west-2")
		w.edit("web", withLocalTraffic)
		assert.Equal(t, "east west", w.published())
		w.SetEndpoints("web", "east-1")
		pass(atOnce)
		assert.Equal(t, "east", w.published())
		assert.Equal(t, "False/NoEndpoints", w.condition(ready+".west"))

		w.Client.ClearActions()
		w.assertSilent()
		assert.Zero(t, w.patches())
		w.SetEndpoints("web", "east-1", "west-1")
		pass(recovery)
		assert.Equal(t, "east west", w.published())
	})
}

func TestWithoutThePermissionForEndpointSlices(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east", "west"), func(w *world) {
		var isGranted atomic.Bool
		w.Client.PrependReactor("list", "endpointslices", func(action clienttesting.Action) (bool, runtime.Object, error) {
			return !isGranted.Load(), nil, apierrors.NewForbidden(action.GetResource().GroupResource(), "", errors.New("no such rule"))
		})
		w.start()
		svc := service("web", "region=east,west", "publish=healthy")
		withLocalTraffic(svc)
		w.SetEndpoints("web", "west-1")
		w.create(svc)
		assert.Equal(t, "east west", w.published())
		w.setSiteReady("west", corev1.ConditionFalse)
		pass(atOnce)
		assert.Equal(t, "east", w.published())

		w.setSiteReady("west", corev1.ConditionTrue)
		isGranted.Store(true)
		outlastBackOff()
		assert.Equal(t, "west", w.published())
	})
}

func TestMonitorsAreEvidence(t *testing.T) {
	t.Parallel()
	inTwoSites(t, "publish=healthy enable-health-monitor=true", func(w *world) {
		setDown := func(count int) {
			w.cloud.Region("west").UpdateLoadBalancer(w.balancer("west").ID, func(b *openstacktest.LoadBalancer) {
				for i := range b.Listeners[0].Pool.Members {
					b.Listeners[0].Pool.Members[i].Down = i < count
				}
			})
		}
		setDown(1)
		pass(atOnce)
		assert.Equal(t, "east west", w.published())
		setDown(2)
		pass(atOnce)
		assert.Equal(t, "east", w.published())
		assert.Equal(t, "False/MembersDown", w.condition(ready+".west"))

		w.cloud.Region("west").Fail(openstacktest.Fault{Down: true})
		w.start()
		assert.Equal(t, "east", w.published(), "the last answer stands")
		w.cloud.Region("west").Recover()
		setDown(0)
		outlastBackOff()
		assert.Equal(t, "east west", w.published())

		for i := range 5 {
			w.create(service(fmt.Sprint("web-", i), "region=east,west", "publish=healthy", "enable-health-monitor=true"))
		}
		w.cloud.ResetRequests()
		pass(40 * time.Second)
		lists := slices.DeleteFunc(w.cloud.Requests(), func(r openstacktest.Request) bool { return !r.Query.Has("operating_status") })
		assert.Len(t, lists, 2*10, "one list for each region, every 4 s")
	})
}

func TestAFlappingSiteChangesTheStatusOnce(t *testing.T) {
	t.Parallel()
	inTwoSites(t, "publish=healthy", func(w *world) {
		w.Client.ClearActions()
		for range 15 {
			w.setSiteReady("west", corev1.ConditionUnknown)
			pass(10 * time.Second)
			w.setSiteReady("west", corev1.ConditionTrue)
			pass(10 * time.Second)
		}
		assert.Equal(t, 1, w.patches())
		assert.Equal(t, "east", w.published())
	})
}

func TestTheStatusIsNeverEmptied(t *testing.T) {
	t.Parallel()
	inTwoSites(t, "publish=healthy", func(w *world) {
		w.killSite("east")
		pass(atOnce)
		w.killSite("west")
		pass(atOnce)
		assert.Equal(t, "west", w.published())
		assert.Equal(t, "False/NodesNotReady", w.condition(ready))
		assert.Contains(t, w.Condition("web", ready).Message, "the status is never left empty")
		assert.Equal(t, 1.0, w.gauge("regionstack_loadbalancer_unhealthy_services"))

		w.reviveSite("east")
		pass(atOnce)
		assert.Equal(t, "east", w.published(), "a region that is recovering is better than none")
		w.reviveSite("west")
		outlastBackOff()
		assert.Zero(t, w.gauge("regionstack_loadbalancer_unhealthy_services"))

		w.annotate("drain=true")
		assert.Equal(t, "east west", w.published())
		assert.Equal(t, "True/OnlyDrainedRegions", w.condition(ready))
	})
}

func TestDrainChangesOnlyTheStatus(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east", "west"), func(w *world) {
		w.start()
		w.web("region=east,west")
		before := w.Addresses("web")
		w.cloud.ResetRequests()
		w.annotate("drain.west=true")
		assert.Equal(t, "east", w.published())
		assert.Equal(t, "True/Drained", w.condition(ready+".west"))
		assert.Equal(t, 1.0, w.servicesIn("west", "drained"))
		w.start()
		assert.Empty(t, w.writes())

		w.join("west", "west-3")
		w.settle()
		assert.Contains(t, memberNames(w.balancer("west").Listeners[0]), "west-3")
		assert.Equal(t, "east", w.published())
		w.annotate("drain.west")
		assert.Equal(t, before, w.Addresses("web"))
	})
}

func TestMalformedValuesLeaveTheStatusAsItIs(t *testing.T) {
	t.Parallel()
	for _, bad := range []string{"publish=Healthy", "drain.west=yes", "drain.wets=true"} {
		inTwoSites(t, "publish=healthy drain.west=true", func(w *world) {
			w.annotate("drain.west", bad)
			assert.Equal(t, "east", w.published(), bad)
			assert.Contains(t, w.events("web"), strings.Split(bad, "=")[0])
			assert.Equal(t, "False/Invalid", w.condition(synced))
			w.start()
			assert.Equal(t, "east", w.published(), bad)
		})
	}
}

func TestAKeyThatResemblesANewOneChangesNothing(t *testing.T) {
	t.Parallel()
	inTwoSites(t, "publish=healthy drained=true", func(w *world) {
		assert.Contains(t, w.events("web"), "did you mean "+prefix+"drain")
		w.killSite("west")
		pass(atOnce)
		assert.Equal(t, "east", w.published())
	})
}

func TestAnEmptyPoolIsNotPublishedBesideAGoodOne(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east", "west"), func(w *world) {
		w.dropNode("west-1")
		w.dropNode("west-2")
		w.start()
		w.web("region=east,west", "subnet-id.west="+w.cloud.Region("west").Network("private").Subnets[0].ID)
		assert.Equal(t, "east", w.published())
		assert.Equal(t, "False/NoMembers", w.condition(ready+".west"))

		w.cloud.Region("west").Fail(openstacktest.Fault{Down: true})
		w.start()
		assert.Equal(t, "east", w.published())
		w.cloud.Region("west").Recover()
		outlastBackOff()
		w.join("west", "west-3")
		w.settle()
		assert.Equal(t, "east west", w.published())
	})
}

func TestADeadHomeThatIsOmittedLeavesTheStatus(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east", "west"), func(w *world) {
		w.start()
		w.web("region=east,west", "subnet-id="+w.east.Network("private").Subnets[0].ID, "subnet-id.west=")
		w.east.Fail(openstacktest.Fault{Down: true})
		w.annotate("region=west")
		assert.Equal(t, "west", w.published())
		assert.Contains(t, w.events("web"), "the home region cannot be left while")
		w.start()
		assert.Equal(t, "west", w.published())
		w.annotate("keep-floatingip.wets=true")
		assert.Equal(t, "west", w.published(), "an error does not bring it back")

		w.east.Recover()
		w.EditService("web", annotated("subnet-id", "keep-floatingip.wets"))
		outlastBackOff()
		assert.Empty(t, w.leftovers("east"))
		assert.Equal(t, "/", w.condition(ready+".east"))
	})
}

func TestARegionIsNotLeftForOneThatCannotServe(t *testing.T) {
	t.Parallel()
	inTwoSites(t, "publish=healthy", func(w *world) {
		w.setSiteReady("west", corev1.ConditionFalse)
		w.annotate("region=west")
		assert.Equal(t, "east", w.published())
		assert.Len(t, w.east.LoadBalancers(), 1)
		assert.Contains(t, w.events("web"), "is published and can serve")

		w.setSiteReady("west", corev1.ConditionTrue)
		outlastBackOff()
		assert.Equal(t, "west", w.published())
		assert.Empty(t, w.leftovers("east"))
	})
}

func TestARegionIsNotLeftWhileItsAddressCannotBeWithdrawn(t *testing.T) {
	t.Parallel()
	inTwoSites(t, "", func(w *world) {
		var isRefused atomic.Bool
		isRefused.Store(true)
		w.Client.PrependReactor("patch", "services", func(action clienttesting.Action) (bool, runtime.Object, error) {
			return isRefused.Load() && action.GetSubresource() == "status", nil, errors.New("the API server is unwell")
		})
		w.annotate("region=west")
		assert.Len(t, w.east.FloatingIPs(), 1)
		isRefused.Store(false)
		outlastBackOff()
		assert.Equal(t, "west", w.published())
		assert.Empty(t, w.leftovers("east"))
	})
}

func TestAStatusThatSomeoneOverwritesIsRepaired(t *testing.T) {
	t.Parallel()
	inTwoSites(t, "publish=healthy", func(w *world) {
		stale := w.Service("web").Status
		w.killSite("west")
		pass(atOnce)
		w.EditService("web", func(svc *corev1.Service) { svc.Status = stale })
		pass(atOnce)
		assert.Equal(t, "east", w.published())
		assert.Equal(t, "False/NodesNotReady", w.condition(ready+".west"))
	})
}

func TestWithoutRunHealthIsNotFollowedInSilence(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east", "west"), func(w *world) {
		w.startWithoutRun()
		w.web("region=east,west", "publish=healthy", "drain-nodes=true")
		assert.Contains(t, w.events("web"), "publish does not follow the Nodes' health")
		assert.Contains(t, w.events("web"), "drain-nodes does not follow the Nodes' health")
	})
}

func TestAFrozenRegionWithServicesDoesNotStayReachable(t *testing.T) {
	t.Parallel()
	inTwoSites(t, "", func(w *world) {
		reachable := func() float64 { return w.gauge("regionstack_service_reachable", "west", "load-balancer") }
		require.Equal(t, 1.0, reachable())
		w.cloud.Region("west").Fail(openstacktest.Fault{Frozen: true})
		outlastBackOff() // The node controller asks Nova every five minutes.
		assert.Zero(t, reachable())
		w.cloud.Region("west").Recover()
		outlastBackOff()
		assert.Equal(t, 1.0, reachable())
	})
}

func TestARestartWithdrawsNoRegionWhoseNodesMustBeLookedUp(t *testing.T) {
	t.Parallel()
	inTwoSites(t, "publish=healthy", func(w *world) {
		for _, name := range []string{"west-1", "west-2"} {
			w.EditNode(name, func(n *corev1.Node) {
				n.Labels = nil
				n.Spec.ProviderID = "openstack:///" + w.servers[name].ID
			})
		}
		w.settle()
		w.Client.ClearActions()
		w.start()
		assert.Equal(t, "east west", w.published())
		assert.Zero(t, w.patches())
	})
}

func TestARestartPublishesNoRegionBeforeItsEndpointsAreKnown(t *testing.T) {
	t.Parallel()
	inTwoSites(t, "publish=failover", func(w *world) {
		w.SetEndpoints("web", "west-1")
		w.edit("web", func(svc *corev1.Service) { svc.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal })
		w.setSiteReady("west", corev1.ConditionUnknown)
		pass(recovery)
		require.Equal(t, "west", w.published())

		w.start()
		pass(recovery)
		assert.Equal(t, "west", w.published())
	})
}

func TestAShortOutageDoesNotEndTheWaitOfARegionThatIsLeft(t *testing.T) {
	t.Parallel()
	inTwoSites(t, "publish=all", func(w *world) {
		w.SetEndpoints("web", "east-1")
		w.edit("web", withLocalTraffic)
		w.annotate("region=west")
		w.SetEndpoints("web")
		pass(time.Minute)
		w.SetEndpoints("web", "east-1")
		outlastBackOff()
		assert.Equal(t, "west east", w.published())

		w.SetEndpoints("web")
		pass(20 * time.Minute)
		assert.Equal(t, "west", w.published(), "a Service without Pods can move too")
		assert.Empty(t, w.leftovers("east"))
	})
}

func TestADrainedRegionIsNotLeftForOneThatCannotServe(t *testing.T) {
	t.Parallel()
	inTwoSites(t, "drain.east=true", func(w *world) {
		w.setSiteReady("west", corev1.ConditionFalse)
		pass(atOnce)
		w.annotate("region=west")
		assert.Len(t, w.east.FloatingIPs(), 1)
		assert.Contains(t, w.events("web"), "is published and can serve")
		w.setSiteReady("west", corev1.ConditionTrue)
		outlastBackOff()
		assert.Empty(t, w.leftovers("east"))
	})
}

func TestARefusedPortDoesNotHideNewMembers(t *testing.T) {
	t.Parallel()
	inTwoSites(t, "publish=healthy", func(w *world) {
		w.cloud.Region("west").SetQuota(openstacktest.Quota{Listeners: 1})
		w.edit("web", func(svc *corev1.Service) { svc.Spec.Ports = append(svc.Spec.Ports, corev1.ServicePort{Port: 81}) })
		w.join("west", "west-3")
		outlastBackOff()
		w.dropNode("west-1")
		w.dropNode("west-2")
		outlastBackOff()
		assert.Equal(t, "east west", w.published())
	})
}

func TestAnAddressThatHasGoneIsWithdrawn(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*world, *openstacktest.Region){
		"the floating IP": func(_ *world, west *openstacktest.Region) {
			west.DeleteFloatingIP(west.FloatingIPs()[0].ID)
			west.SetQuota(openstacktest.Quota{FloatingIPs: -1})
		},
		"the balancer": func(w *world, west *openstacktest.Region) {
			west.DeleteLoadBalancer(w.balancer("west").ID)
			w.EditService("web", annotated("subnet-id.west=11111111-1111-1111-1111-111111111111"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			inTwoSites(t, "publish=healthy", func(w *world) {
				lose(w, w.cloud.Region("west"))
				pass(70 * time.Minute)
				assert.Equal(t, "east", w.published())
				assert.Equal(t, "False/NoBalancer", w.condition(ready+".west"))
			})
		})
	}
}

func TestANodeThatJoinedDuringAnOutageIsNoEvidenceAfterARestart(t *testing.T) {
	t.Parallel()
	inTwoSites(t, "publish=healthy", func(w *world) {
		w.killSite("west")
		pass(time.Minute)
		w.join("west", "west-3")
		w.start()
		assert.Equal(t, "east", w.published())
	})
}
