package loadbalancer_test

import (
	"net/http"
	"net/netip"
	"regexp"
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

// In these tests OpenStack refuses an addition. What is to go must go all the same.

// ownRules returns the rules of the Service's group.
func (w *world) ownRules() (own []openstacktest.SecurityGroupRule) {
	for _, group := range w.east.SecurityGroups() {
		if group.Name != "default" {
			own = append(own, group.Rules...)
		}
	}
	return own
}

func (w *world) fillQuotaOfRules() {
	count := 0
	for _, group := range w.east.SecurityGroups() {
		count += len(group.Rules)
	}
	w.east.SetQuota(openstacktest.Quota{SecurityGroupRules: count})
}

func withSourceRanges(ranges ...string) func(*corev1.Service) {
	return func(svc *corev1.Service) { svc.Spec.LoadBalancerSourceRanges = ranges }
}

func withPorts(ports ...int32) func(*corev1.Service) {
	return func(svc *corev1.Service) { svc.Spec.Ports = kubesim.Balanced(svc.Name, ports...).Spec.Ports }
}

func TestTheOnlyMemberMakesRoomForItsSuccessor(t *testing.T) {
	inWorld(t, in("east"), func(w *world) {
		w.dropNode("east-2")
		w.east.SetQuota(openstacktest.Quota{Members: 1})
		w.configure(func(lb *config.LoadBalancer) { lb.SerialAPICalls = true })
		w.start()
		w.create(service("web"))
		w.join("east", "east-3")
		w.dropNode("east-1")
		outlastBackOff()
		members := w.balancer("east").Listeners[0].Pool.Members
		require.Len(t, members, 1)
		assert.Equal(t, w.servers["east-3"].Ports[0].FixedIPs[0], members[0].Address)
	})
}

func TestMembersFollowTheNodesWithoutTheirMonitor(t *testing.T) {
	for policy, want := range map[corev1.ServiceExternalTrafficPolicy][]string{"Cluster": {"east-2", "east-3"}, "Local": {"east-3"}} {
		for _, serial := range []bool{false, true} {
			inWorld(t, in("east"), func(w *world) {
				w.configure(func(lb *config.LoadBalancer) { lb.SerialAPICalls = serial })
				w.east.SetQuota(openstacktest.Quota{HealthMonitors: -1})
				w.start()
				svc := service("web", "enable-health-monitor=false")
				svc.Spec.ExternalTrafficPolicy = policy
				w.SetEndpoints("web", "east-1")
				w.create(svc)
				w.edit("web", annotated("enable-health-monitor=true"))
				w.join("east", "east-3")
				w.SetEndpoints("web", "east-3")
				w.dropNode("east-1")
				outlastBackOff()
				var got []string
				for _, name := range memberNames(w.balancer("east").Listeners[0]) {
					got = append(got, regexp.MustCompile(`east-\d`).FindString(name))
				}
				assert.ElementsMatch(t, want, got, policy)
				assert.Contains(t, w.events("web"), "Quota has been met")
				assert.NotContains(t, w.events("web"), "409")
			})
		}
	}
}

func TestADeadMemberLeavesWhileANewOneIsRefusedAsInvalid(t *testing.T) {
	inWorld(t, in("east"), func(w *world) {
		w.start()
		w.create(service("web"))
		w.east.Fail(openstacktest.Fault{Method: http.MethodPut, Path: "/lbaas/pools", Status: http.StatusBadRequest})
		w.east.Fail(openstacktest.Fault{Method: http.MethodPost, Path: "/lbaas/pools", Status: http.StatusBadRequest})
		w.join("east", "east-3")
		w.dropNode("east-1")
		outlastBackOff()
		assert.Equal(t, []string{"east-2"}, memberNames(w.balancer("east").Listeners[0]))
	})
}

func TestAnExcludedNodeStaysAMemberUntilItsSuccessorIsOne(t *testing.T) {
	inWorld(t, in("east"), func(w *world) {
		w.configure(func(lb *config.LoadBalancer) { lb.SerialAPICalls = true })
		w.start()
		w.create(service("web"))
		w.east.Fail(openstacktest.Fault{Method: http.MethodPost, Path: "/lbaas/pools", Status: http.StatusBadRequest})
		w.join("east", "east-3")
		for _, name := range []string{"east-1", "east-2"} {
			w.EditNode(name, func(n *corev1.Node) { n.Labels[corev1.LabelNodeExcludeBalancers] = "" })
		}
		outlastBackOff()
		assert.Len(t, w.balancer("east").Listeners[0].Pool.Members, 1)
	})
}

func TestAServiceTurnsInternalAtAFullQuotaOfRules(t *testing.T) {
	inWorld(t, in("east"), func(w *world) {
		w.setNodeRules()
		w.start()
		w.create(service("web", "lb-provider=ovn"))
		w.fillQuotaOfRules()
		w.edit("web", annotated(internalAnnotation+"=true"))
		outlastBackOff()
		require.NotEmpty(t, w.ownRules())
		for _, rule := range w.ownRules() {
			assert.Positive(t, rule.RemotePrefix.Bits(), "the rule admits everyone")
		}
	})
}

func TestAServiceWithAnErrorStillClosesWhatItGivesUp(t *testing.T) {
	onTwoPorts(t, "", func(w *world) {
		w.edit("web", func(svc *corev1.Service) {
			annotated("tls-ports=https")(svc)
			withSourceRanges("192.0.2.0/24")(svc)
			svc.Spec.Ports = svc.Spec.Ports[:1]
			svc.Spec.Ports[0].Port = 8443
		})
		w.dropNode("east-1")
		w.settle()
		require.Equal(w.t, "443:TCP>TCP", w.protocols(), "port 80 has gone, and 443 serves until 8443 can")
		listener := w.balancer("east").Listeners[0]
		assert.Equal(w.t, []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}, listener.AllowedCIDRs)
		assert.Equal(w.t, []string{"east-2"}, memberNames(listener))
	})
}

func TestARevokedRangeGoesAtAFullQuotaOfRules(t *testing.T) {
	inWorld(t, in("east"), func(w *world) {
		w.setNodeRules()
		w.start()
		svc := service("web", "lb-provider=ovn")
		withSourceRanges("192.0.2.0/24", "198.51.100.0/24")(svc)
		w.create(svc)
		w.fillQuotaOfRules()
		w.join("east", "east-3")
		w.edit("web", withSourceRanges("10.1.0.0/16", "10.2.0.0/16", "198.51.100.0/24"))
		outlastBackOff()

		var admitted []string
		for _, rule := range w.ownRules() {
			admitted = append(admitted, rule.RemotePrefix.String())
		}
		assert.ElementsMatch(t, []string{"10.1.0.0/16", "198.51.100.0/24"}, admitted, "what fits is added")
		assert.Contains(t, w.events("web"), "Quota exceeded")
	})
}

func TestARemovedPortIsClosedWhileAnotherIsRefused(t *testing.T) {
	for name, fill := range map[string]func(*world){
		"rules":     (*world).fillQuotaOfRules,
		"listeners": func(w *world) { w.east.SetQuota(openstacktest.Quota{Listeners: 2}) },
	} {
		inWorld(t, in("east"), func(w *world) {
			w.setNodeRules()
			w.start()
			svc := service("web")
			withPorts(80, 81)(svc)
			w.create(svc)
			removed := int(w.Service("web").Spec.Ports[1].NodePort)
			fill(w)
			w.edit("web", func(svc *corev1.Service) {
				svc.Spec.Ports = append(svc.Spec.Ports[:1], corev1.ServicePort{Port: 82, NodePort: 32082}, corev1.ServicePort{Port: 83, NodePort: 32083})
			})
			outlastBackOff()
			assert.Len(t, w.ownRules(), map[string]int{"rules": 2, "listeners": 3}[name], name)
			assert.False(t, slices.ContainsFunc(w.ownRules(), func(rule openstacktest.SecurityGroupRule) bool { return rule.PortMin == removed }), name)
		})
	}
}

func TestARevokedRangeGoesWhileAnotherSettingIsRefused(t *testing.T) {
	inWorld(t, in("east"), func(w *world) {
		w.start()
		w.create(service("web"))
		w.east.Fail(openstacktest.Fault{Method: http.MethodPut, Path: "/lbaas/listeners", Status: http.StatusBadRequest, Times: 1})
		w.EditService("web", func(svc *corev1.Service) {
			annotated("connection-limit=5")(svc)
			withSourceRanges("192.0.2.0/24")(svc)
		})
		pass(time.Second)
		listener := w.balancer("east").Listeners[0]
		assert.Equal(t, []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}, listener.AllowedCIDRs)
		assert.NotEqual(t, 5, listener.ConnectionLimit)
	})
}
