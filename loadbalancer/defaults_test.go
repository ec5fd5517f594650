package loadbalancer_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/loadbalancer"
	"github.com/regionstack/regionstack/openstacktest"
)

// These tests set nothing, and expect no request, address or resource to be lost.

func TestADeadSiteIsWithdrawnByDefault(t *testing.T) {
	t.Parallel()
	inTwoSites(t, "", func(w *world) {
		w.killSite("west")
		pass(atOnce)
		assert.Equal(t, "east", w.published())
	})
}

func TestWhichNodesAreDrainedByDefault(t *testing.T) {
	t.Parallel()
	notReady := func(n *corev1.Node) { n.Status.Conditions[0].Status = corev1.ConditionUnknown }
	leaving := func(n *corev1.Node) { n.Spec.Taints = []corev1.Taint{{Key: "karpenter.sh/disrupted"}} }
	type changes = []func(*corev1.Node)
	for name, c := range map[string]struct {
		annotations string
		// changes are made to east-1, east-2 and so on, one after the other.
		changes changes
		want    string
	}{
		"a dead Node":                      {"", changes{notReady}, "east-2 east-3 east-4 [east-1]"},
		"half the members remain":          {"", changes{notReady, notReady, notReady}, "east-3 east-4 [east-1 east-2]"},
		"a cordoned Node gives way":        {"", changes{cordoned, notReady, notReady}, "east-1 east-4 [east-2 east-3]"},
		"leaving Nodes always":             {"", changes{leaving, leaving, leaving}, "east-4 [east-1 east-2 east-3]"},
		"they do not count for the half":   {"", changes{leaving, leaving, notReady}, "east-4 [east-1 east-2 east-3]"},
		"ovn removes a dead Node":          {"lb-provider=ovn", changes{notReady}, "east-2 east-3 east-4 []"},
		"ovn keeps half":                   {"lb-provider=ovn", changes{notReady, notReady, notReady}, "east-3 east-4 []"},
		"ovn keeps a cordoned Node":        {"lb-provider=ovn", changes{cordoned}, "east-1 east-2 east-3 east-4 []"},
		"unless the user asks to drain it": {"lb-provider=ovn drain-nodes=true", changes{cordoned}, "east-2 east-3 east-4 []"},
	} {
		inWorld(t, in("east"), func(w *world) {
			w.join("east", "east-3")
			w.join("east", "east-4")
			w.start()
			w.web(strings.Fields(c.annotations)...)
			for i, change := range c.changes {
				w.EditNode(fmt.Sprint("east-", i+1), change)
				pass(promptly)
			}
			assert.Equal(t, c.want, w.inUse(), name)
			w.assertSilent()
		})
	}
}

func TestADrainedMemberIsDisabledWhereWeightsDoNotCount(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east"), func(w *world) {
		isDisabled := func() bool {
			return slices.ContainsFunc(w.port(80).Pool.Members, func(m openstacktest.Member) bool { return m.Disabled })
		}
		w.start()
		w.web()
		w.EditNode("east-1", cordoned)
		w.settle()
		assert.False(t, isDisabled())
		w.edit("web", affinity(corev1.ServiceAffinityClientIP))
		assert.True(t, isDisabled())
		w.assertSilent()
		w.EditNode("east-1", func(n *corev1.Node) { n.Spec.Unschedulable = false })
		w.settle()
		assert.False(t, isDisabled())
		assert.Equal(t, "east-1 east-2 []", w.inUse())
	})
}

func TestAHundredCordonsCostAPoolFewWrites(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east"), func(w *world) {
		for i := range 200 {
			w.join("east", fmt.Sprint("worker-", i))
		}
		w.start()
		w.web()
		w.cloud.ResetRequests()
		for i := range 100 {
			w.EditNode(fmt.Sprint("worker-", i), cordoned)
			pass(50 * time.Millisecond)
		}
		pass(promptly)
		assert.LessOrEqual(t, len(w.writes()), 3)
		assert.Equal(t, 100, strings.Count(w.members(), "_draining"))
	})
}

func (w *world) hasAddedGroup() bool { return len(w.east.SecurityGroups()) > 1 }

func TestANewBalancerGetsAGroupOnlyIfItIsBlocked(t *testing.T) {
	t.Parallel()
	type rules = []openstacktest.SecurityGroupRule
	from := func(prefix string) rules {
		return rules{{Protocol: "tcp", RemotePrefix: netip.MustParsePrefix(prefix)}}
	}
	for name, c := range map[string]struct {
		rules            rules
		onAmphora, onOvn bool
	}{
		"no rule":             {nil, true, true},
		"open to all":         {rules{{}}, false, false},
		"another protocol":    {rules{{Protocol: "udp"}}, true, true},
		"other ports":         {rules{{Protocol: "tcp", PortMin: 22, PortMax: 443}}, true, true},
		"another family":      {rules{{IPv6: true}}, true, true},
		"only egress":         {rules{{Egress: true}}, true, true},
		"the Nodes' subnet":   {from("10.1.0.0/24"), false, true},
		"some clients' range": {from("192.0.2.0/24"), true, false},
	} {
		for provider, want := range map[string]bool{"amphora": c.onAmphora, "ovn": c.onOvn} {
			inWorld(t, in("east"), func(w *world) {
				w.setNodeRules(c.rules...)
				w.start()
				w.web("lb-provider=" + provider)
				assert.Equal(t, want, w.hasAddedGroup(), "%s on %s", name, provider)
				assert.Equal(t, "True/Serving", w.condition(ready))
				assert.Empty(t, w.events("web"))
				w.assertSilent()
				w.remove("web")
				w.assertNothingLeft()
			})
		}
	}
}

func TestOnlyAGroupThatWasAskedForHasTheNameThatOCCMDeletes(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east"), func(w *world) {
		w.setNodeRules()
		w.run()
		w.web()
		plain := "security group lb-sg-" + string(w.Service("web").UID) + "-default-web"
		assert.Contains(t, w.leftovers("east"), strings.Replace(plain, "lb-sg-", "lb-sg-auto-", 1))
		for _, conf := range []string{"manage-security-groups=true", ""} {
			w.run(conf)
			assert.Contains(t, w.leftovers("east"), plain, conf)
			assert.Len(t, w.east.SecurityGroups(), 2, conf)
		}
	})
}

func TestAGroupThatNobodyAskedForKeepsAnInternalServicePrivate(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east"), func(w *world) {
		w.setNodeRules()
		w.run("lb-provider=ovn", "internal-lb=true")
		w.web()
		rules := w.east.SecurityGroups()[1].Rules
		require.NotEmpty(t, rules)
		for _, rule := range rules {
			assert.GreaterOrEqual(t, rule.RemotePrefix.Bits(), 8)
		}
	})
}

func TestARefusalToReadGroupsLeaksNone(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east"), func(w *world) {
		w.setNodeRules()
		w.start()
		w.web()
		undo := w.east.Fail(openstacktest.Fault{Path: "/security-groups", Status: http.StatusForbidden})
		w.DeleteService("web")
		pass(time.Minute)
		undo()
		outlastBackOff()
		assert.Nil(t, w.Service("web"))
		w.assertNothingLeft()
	})
}

func TestAPortThatStaysInErrorIsNotReady(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east"), func(w *world) {
		w.start()
		w.web()
		w.east.FailChanges(1000)
		w.EditService("web", func(svc *corev1.Service) {
			svc.Spec.Ports = append(svc.Spec.Ports, corev1.ServicePort{Port: 443, NodePort: 30443})
		})
		pass(10 * time.Minute)
		assert.Equal(t, "False/BalancerInError", w.condition(ready))
		w.east.FailChanges(0)
		outlastBackOff()
		assert.Equal(t, "True/Serving", w.condition(ready))
	})
}

func TestAGroupThatHasJustBeenDeletedHidesNoBlockage(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east"), func(w *world) {
		w.setNodeRules()
		w.start()
		w.create(service("old"))
		w.DeleteService("old")
		w.web()
		assert.True(t, w.hasAddedGroup())
		assert.Equal(t, "True/Serving", w.condition(ready))
	})
}

func TestABlockedBalancerThatGetsNoGroupIsNotReady(t *testing.T) {
	t.Parallel()
	for name, block := range map[string]func(*world){
		"the key is false": func(w *world) {
			w.setNodeRules()
			w.run("manage-security-groups=false")
			w.web()
		},
		"the balancer has served": func(w *world) {
			w.run()
			w.web()
			w.setNodeRules()
			w.annotate("resync=now")
		},
	} {
		inWorld(t, in("east"), func(w *world) {
			block(w)
			assert.False(t, w.hasAddedGroup(), name)
			assert.Equal(t, "False/NodePortBlocked", w.condition(ready), name)
			assert.Equal(t, "east", w.published())
			assert.Contains(t, w.events("web"), "reach node port 30001/TCP: add a rule")
			w.assertSilent()
			w.setNodeRules(openstacktest.SecurityGroupRule{})
			w.annotate("resync=again")
			assert.Equal(t, "True/Serving", w.condition(ready), name)
		})
	}
}

func TestGroupsThatCannotBeReadAreNotJudged(t *testing.T) {
	t.Parallel()
	for status, events := range map[int]int{http.StatusForbidden: 1, http.StatusNotFound: 0} {
		inWorld(t, in("east"), func(w *world) {
			w.setNodeRules()
			w.east.Fail(openstacktest.Fault{Path: "/security-groups", Status: status})
			w.start()
			w.web()
			assert.False(t, w.hasAddedGroup())
			assert.Equal(t, "True/Serving", w.condition(ready))
			assert.Len(t, w.Warnings("web"), events)
			w.remove("web")
		})
	}
}

func TestSourceRangesOnOvnNeedNoKey(t *testing.T) {
	t.Parallel()
	for prefix, isEnforced := range map[string]bool{"192.0.2.0/25": true, "10.1.0.0/24": true, "192.0.0.0/16": false, "0.0.0.0/0": false} {
		inWorld(t, in("east"), func(w *world) {
			w.setNodeRules(openstacktest.SecurityGroupRule{Protocol: "tcp", RemotePrefix: netip.MustParsePrefix(prefix)})
			w.run("lb-provider=ovn")
			w.webWith(withRanges("192.0.2.0/24"))
			assert.Equal(t, isEnforced, len(w.Addresses("web")) == 1, prefix)
			assert.Equal(t, isEnforced, w.hasAddedGroup(), prefix)
			assert.Equal(t, !isEnforced, strings.Contains(w.events("web"), "cannot be enforced, so no port is added: rule "), prefix)
		})
	}
}

func TestANewNodesPortGetsManyGroupsInFewWrites(t *testing.T) {
	t.Parallel()
	opts := in("east")
	opts.Latency = 100 * time.Millisecond
	inWorld(t, opts, func(w *world) {
		w.setNodeRules()
		for i := range 10 {
			w.AddService(service(fmt.Sprint("web-", i)))
		}
		w.start()
		w.cloud.ResetRequests()
		w.join("east", "east-3")
		w.settle()
		assert.LessOrEqual(t, w.count(http.MethodPut, "/ports/"), 3)
		assert.Len(t, (&rig{world: w}).portIn(w.servers["east-3"].Ports[0].ID).SecurityGroups, 11)
	})
}

func TestOneRegionIsNotReadyWhileOctaviaSaysSo(t *testing.T) {
	t.Parallel()
	for reason, set := range map[string]func(b *openstacktest.LoadBalancer, isBroken bool){
		"MembersDown": func(b *openstacktest.LoadBalancer, isBroken bool) {
			for i := range b.Listeners[0].Pool.Members {
				b.Listeners[0].Pool.Members[i].Down = isBroken
			}
		},
		"BalancerInError": func(b *openstacktest.LoadBalancer, isBroken bool) {
			b.Status = map[bool]string{true: "ERROR", false: "ACTIVE"}[isBroken]
		},
	} {
		inWorld(t, in("east"), func(w *world) {
			w.start()
			w.web("enable-health-monitor=true")
			w.east.UpdateLoadBalancer(w.balancer("east").ID, func(b *openstacktest.LoadBalancer) { set(b, true) })
			pass(3*time.Minute + 10*time.Second)
			assert.Equal(t, "False/"+reason, w.condition(ready))
			assert.Equal(t, "east", w.published())
			w.start()
			assert.Equal(t, "False/"+reason, w.condition(ready))

			w.stop()
			w.east.UpdateLoadBalancer(w.balancer("east").ID, func(b *openstacktest.LoadBalancer) { set(b, false) })
			w.start()
			assert.Equal(t, "True/Serving", w.condition(ready))
		})
	}
}

func TestAnAddressThatTheProjectHasLostLeavesTheStatus(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east"), func(w *world) {
		w.start()
		w.web()
		w.east.DeleteFloatingIP(w.east.FloatingIPs()[0].ID)
		w.east.SetQuota(openstacktest.Quota{FloatingIPs: -1})
		pass(time.Hour)
		assert.Empty(t, w.Addresses("web"))
		assert.Contains(t, w.events("web"), "the project no longer has its address")
		w.start()
		assert.Empty(t, w.Addresses("web"))
		w.east.SetQuota(openstacktest.Quota{})
		outlastBackOff()
		assert.Equal(t, "east", w.published())
	})
}

func TestAnAddressThatTheManifestNamesOutlivesTheService(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east"), func(w *world) {
		w.start()
		w.web()
		address := w.Addresses("web")
		w.edit("web", withAddress(address[0]))
		w.remove("web")
		w.webWith(withAddress(address[0]))
		assert.Equal(t, address, w.Addresses("web"))
	})
}

func TestOnlyAnEditOfTheServiceReleasesAnAddress(t *testing.T) {
	t.Parallel()
	byDefault := func(key string, value func(*world) string) func(*world) {
		return func(w *world) {
			defaults := map[string]string{key: value(w)}
			w.hooks.DefaultAnnotations = func(string, *corev1.Service) (map[string]string, error) { return defaults, nil }
		}
	}
	for name, change := range map[string]func(*world){
		"internal-lb":         func(w *world) { w.configure(func(c *config.LoadBalancer) { c.Internal = true }) },
		"internal by default": byDefault(internalAnnotation, func(*world) string { return "true" }),
		"a default address":   byDefault(loadbalancer.AnnotationIP, func(w *world) string { return w.east.AddFloatingIP(openstacktest.FloatingIP{}).Address.String() }),
		"a default region":    byDefault(loadbalancer.AnnotationRegion, func(*world) string { return "west" }),
	} {
		for _, isUndone := range []bool{false, true} {
			inWorld(t, in("east", "west"), func(w *world) {
				w.start()
				w.web()
				first := w.east.FloatingIPs()[0]
				hasFirst := func() bool {
					return slices.ContainsFunc(w.east.FloatingIPs(), func(ip openstacktest.FloatingIP) bool { return ip.ID == first.ID })
				}
				change(w)
				w.start()
				pass(time.Hour)
				assert.True(t, hasFirst(), name)
				assert.NotEmpty(t, w.events("web"), name)
				w.assertSilent()
				if isUndone && strings.HasPrefix(name, "internal") {
					w.hooks.DefaultAnnotations = nil
					w.configure(func(c *config.LoadBalancer) { c.Internal = false })
					w.start()
					assert.Equal(t, []openstacktest.FloatingIP{first}, w.east.FloatingIPs(), name)
				}
				w.remove("web")
				assert.False(t, hasFirst(), name)
			})
		}
	}
}

func TestAnEditOfTheAddressThatWasIgnoredWaitsForTheNext(t *testing.T) {
	t.Parallel()
	onEachBackend(t, in("east"), func(r *rig) {
		r.create(service("web"))
		serving := r.Addresses("web")
		// This is how an earlier controller leaves a balancer and its Service.
		r.east.UpdateLoadBalancer(r.balancer("east").ID, func(b *openstacktest.LoadBalancer) {
			b.Tags = slices.DeleteFunc(b.Tags, func(tag string) bool { return strings.HasPrefix(tag, "regionstack_") })
			b.Description, _, _ = strings.Cut(b.Description, " regionstack_")
		})
		other := r.east.AddFloatingIP(openstacktest.FloatingIP{}).Address.String()
		r.EditService("web", annotated("placed-in"))
		r.EditService("web", withAddress(other))
		r.boot()
		r.converge("web")
		r.assertConverged("web")
		r.edit("web", wiped)
		assert.Equal(r.t, serving, r.Addresses("web"))
		assert.Contains(r.t, r.events("web"), "which an earlier controller has not applied")

		r.edit("web", withAddress(""))
		r.edit("web", withAddress(other))
		assert.Equal(r.t, []string{other}, r.Addresses("web"))
	})
}

func TestANewBalancerReleasesNoAddressOfTheOldOne(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east"), func(w *world) {
		w.start()
		w.web()
		w.stop()
		w.EditService("web", withAddress(w.east.AddFloatingIP(openstacktest.FloatingIP{}).Address.String()))
		w.east.DeleteLoadBalancer(w.balancer("east").ID)
		w.start()
		w.assertSilent()
		assert.Len(t, w.east.FloatingIPs(), 2)
	})
}

func TestAMisspeltChoiceOfNetworkExposesNothing(t *testing.T) {
	t.Parallel()
	for _, key := range []string{"classs", "subnet_id", "network-idd", "portid", "floating-networkid", "floating-subnet-tag"} {
		inWorld(t, in("east"), func(w *world) {
			w.start()
			w.web(key + "=private")
			assert.Empty(t, w.leftovers("east"), key)
			assert.Contains(t, w.events("web"), "decides how the balancer is reached", key)
		})
	}
}

func TestAFailedListenerIsSentAgainAfterAStopAtAnyWrite(t *testing.T) {
	t.Parallel()
	for stopAt := 1; stopAt <= 6; stopAt++ {
		onRig(t, in("east"), func(r *rig) {
			r.create(service("web"))
			r.EditService("web", withRanges("192.0.2.0/24"))
			r.join("east", "east-3")
			r.east.FailChanges(2) // The update fails, and so does the one that adds the note.
			r.cloud.ResetRequests()
			r.wire.arm(stopAt, 0, false)
			_ = r.sync("web")
			r.boot()
			r.convergeAfterErrors("web")
			assert.GreaterOrEqual(t, r.count(http.MethodPut, "/listeners/"), 3, "stopped at %d", stopAt)
			r.assertConverged("web")
		})
	}
}

func TestADeletionWaitsForACreateThatMayCommitLate(t *testing.T) {
	t.Parallel()
	for _, restarts := range []bool{false, true} {
		inWorld(t, in("east"), func(w *world) {
			w.start()
			undo := w.east.Fail(openstacktest.Fault{Service: openstacktest.LoadBalancing, Method: http.MethodPost, Status: http.StatusGatewayTimeout})
			uid := string(w.AddService(service("web")).UID)
			pass(time.Second)
			undo()
			if restarts {
				w.stop()
			}
			w.DeleteService("web")
			if restarts {
				w.startAndGoOn()
			}
			pass(4 * time.Minute)
			require.NotNil(t, w.Service("web"))
			w.east.AddLoadBalancer(openstacktest.LoadBalancer{Name: webName, Tags: []string{webName, webMark(uid)}})
			outlastBackOff()
			assert.Nil(t, w.Service("web"))
			w.assertNothingLeft()
		})
	}
}

func TestAReplaceForgetsNoGroupInARegionThatIsDown(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east", "west"), func(w *world) {
		w.run("manage-security-groups=true")
		w.web("member-regions=all")
		require.Len(t, w.leftovers("west"), 1)
		undo := w.cloud.Region("west").Fail(openstacktest.Fault{Down: true})
		w.stop()
		w.EditService("web", wiped)
		w.EditService("web", annotated("member-regions=local"))
		w.start()
		undo()
		outlastBackOff()
		assert.Empty(t, w.leftovers("west"))
	})
}
