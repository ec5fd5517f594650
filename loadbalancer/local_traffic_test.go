package loadbalancer_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/openstacktest"
)

func localService(annotations ...string) *corev1.Service {
	svc := service("web", annotations...)
	svc.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
	return svc
}

// connectedTo names the members of a region's only pool that get connections. A backup's name is in brackets.
func (w *world) connectedTo(region string) string {
	var names []string
	for _, m := range w.balancer(region).Listeners[0].Pool.Members {
		if name := strings.TrimSuffix(m.Name, "_backup"); m.Weight > 0 && m.Backup {
			names = append(names, "("+name+")")
		} else if m.Weight > 0 {
			names = append(names, m.Name)
		}
	}
	slices.SortFunc(names, func(a, b string) int { return strings.Compare(strings.Trim(a, "("), strings.Trim(b, "(")) })
	return strings.Join(names, " ")
}

func TestMembersFollowTheEndpointsWhereNoMonitorSeesThem(t *testing.T) {
	t.Parallel()
	for _, annotation := range []string{"lb-provider=ovn", "enable-health-monitor=false"} {
		t.Run(annotation, func(t *testing.T) {
			inWorld(t, in("east"), func(w *world) {
				w.start()
				w.create(localService(annotation))
				assert.Equal(w.t, "east-1 east-2", w.connectedTo("east"), "before the first Pod")
				for _, nodes := range []string{"east-1", "east-1 east-2", "east-2", "east-1"} {
					w.SetEndpoints("web", strings.Fields(nodes)...)
					pass(2 * time.Second)
					assert.Equal(w.t, nodes, w.connectedTo("east"))
					pass(5 * time.Second)
				}
				w.SetEndpoints("web")
				w.settle()
				assert.Equal(w.t, "east-1", w.connectedTo("east"), "no pool is emptied")
				w.assertSilent()
				w.SetEndpoints("web", "east-2")
				w.settle()
				w.assertSilent()
				assert.Empty(w.t, w.events("web"))
			})
		})
	}
}

func TestARolloutOf200PodsCostsFewWrites(t *testing.T) {
	t.Parallel()
	const nodes, pods, step = 20, 200, 300 * time.Millisecond
	for provider, most := range map[string]int{"amphora": 0, "ovn": 1 + int(pods*step/(5*time.Second))} {
		t.Run(provider, func(t *testing.T) {
			inWorld(t, in("east"), func(w *world) {
				for i := range nodes {
					w.join("east", fmt.Sprint("node-", i))
				}
				w.start()
				w.SetEndpoints("web", "node-0")
				w.create(localService("lb-provider=" + provider))
				w.cloud.ResetRequests()
				for i := range pods {
					w.SetEndpoints("web", fmt.Sprint("node-", i%nodes), fmt.Sprint("node-", (i+7)%nodes))
					pass(step)
				}
				w.settle()
				assert.LessOrEqual(w.t, len(w.writes()), most)
				if provider == "ovn" {
					assert.Equal(w.t, "node-19 node-6", w.connectedTo("east"))
				}
			})
		})
	}
}

func TestOnlyNewMonitorsOfLocalTrafficAreQuick(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east"), func(w *world) {
		pace := func() [3]int {
			m := w.balancer("east").Listeners[0].Pool.Monitor
			return [3]int{m.Delay, m.Timeout, m.MaxRetriesDown}
		}
		w.start()
		w.create(localService())
		assert.Equal(w.t, [3]int{1, 1, 3}, pace())
		w.assertSilent()

		// This is how OCCM and earlier releases have left their monitors.
		w.edit("web", annotated("health-monitor-delay=5"))
		assert.Equal(w.t, [3]int{5, 3, 3}, pace())
		w.edit("web", annotated("health-monitor-delay"))
		w.assertSilent()
		assert.Equal(w.t, [3]int{5, 3, 3}, pace())
	})
}

func TestFallbackMakesOtherRegionsNodesBackups(t *testing.T) {
	t.Parallel()
	inTwoSites(t, "member-regions=fallback", func(w *world) {
		assert.Equal(w.t, "east-1 east-2 (west-1) (west-2)", w.connectedTo("east"))
		assert.Equal(w.t, "(east-1) (east-2) west-1 west-2", w.connectedTo("west"))
		assert.NotNil(w.t, w.balancer("east").Listeners[0].Pool.Monitor, "without one, no backup would take over")
		w.assertSilent()

		w.setSiteReady("west", corev1.ConditionUnknown)
		pass(atOnce)
		assert.Equal(w.t, "east", w.published(), "a region is judged by its own members")
		w.setSiteReady("west", corev1.ConditionTrue)
		pass(recovery)

		w.edit("web", annotated("member-regions=fallbak"))
		assert.Equal(w.t, "east-1 east-2 (west-1) (west-2)", w.connectedTo("east"))
		w.edit("web", annotated("member-regions=all"))
		assert.Equal(w.t, "east-1 east-2 west-1 west-2", w.connectedTo("east"))
		w.edit("web", annotated("member-regions=fallback"))
		assert.Equal(w.t, "east-1 east-2 (west-1) (west-2)", w.connectedTo("east"))
		w.edit("web", annotated("member-regions"))
		assert.Equal(w.t, "east-1 east-2", w.connectedTo("east"))
	})
}

func TestBackupsDoNotHideThatARegionsOwnMembersAreDown(t *testing.T) {
	t.Parallel()
	inTwoSites(t, "member-regions=fallback", func(w *world) {
		setDown := func(names ...string) {
			w.cloud.Region("west").UpdateLoadBalancer(w.balancer("west").ID, func(b *openstacktest.LoadBalancer) {
				for i, m := range b.Listeners[0].Pool.Members {
					b.Listeners[0].Pool.Members[i].Down = slices.Contains(names, m.Name)
				}
			})
		}
		setDown("west-1", "east-1_backup", "east-2_backup")
		w.assertStaysPublished(time.Minute)
		setDown("west-1", "west-2")
		pass(2 * atOnce)
		assert.Equal(w.t, "False/MembersDown", w.condition(ready+".west"))
		setDown()
		pass(recovery + atOnce)
		assert.Equal(w.t, "east west", w.published())
	})
}

func TestFallbackWhereBackupsWouldGetTheirShareChangesNothing(t *testing.T) {
	t.Parallel()
	for remedy, edit := range map[string]func(*corev1.Service){
		"set it to local":        annotated("lb-provider=ovn"),
		"a Service of their own": func(svc *corev1.Service) { svc.Spec.Ports[0].Protocol = corev1.ProtocolUDP },
	} {
		inWorld(t, in("east", "west"), func(w *world) {
			w.start()
			w.webWith(edit)
			w.cloud.ResetRequests()
			w.edit("web", annotated("member-regions=fallback"))
			assert.Contains(w.t, w.events("web"), remedy)
			assert.Empty(w.t, w.writes())
		})
	}
}

func TestARegionWhoseMembersCannotFollowTheEndpointsIsWithdrawn(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east", "west"), func(w *world) {
		w.start()
		w.SetEndpoints("web", "east-1", "west-1")
		w.create(localService("region=*", "lb-provider=ovn"))
		w.cloud.Region("west").Fail(openstacktest.Fault{Down: true})
		w.SetEndpoints("web", "east-1", "west-1", "west-2")
		w.assertStaysPublished(time.Minute)
		w.SetEndpoints("web", "east-1", "west-2")
		pass(2 * atOnce)
		assert.Equal(w.t, "False/NoEndpoints", w.condition(ready+".west"))
		pass(10 * time.Minute)
		assert.Equal(w.t, "east", w.published())
		w.cloud.Region("west").Recover()
		outlastBackOff()
		assert.Equal(w.t, "east west", w.published())
	})
}
