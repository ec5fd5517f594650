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
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/internal/rigs/kubesim"
	"github.com/regionstack/regionstack/openstacktest"
)

// These tests are for the traps of Octavia's releases that every provider has.

// leakedPorts counts the ports of east that belong neither to a server nor to a balancer.
func (w *world) leakedPorts() int {
	return len(w.east.Ports()) - len(w.servers) - len(w.east.LoadBalancers())
}

// refusals counts the requests since ResetRequests that were answered with an error.
func (w *world) refusals() (n int) {
	for _, r := range w.cloud.Requests() {
		if isWrite(r) && r.Status >= http.StatusBadRequest {
			n++
		}
	}
	return n
}

func TestRetriesOverAQuotaLeakNoPort(t *testing.T) {
	t.Parallel()
	for name, quota := range map[string]openstacktest.Quota{
		"listeners": {Listeners: -1}, "pools": {Pools: -1}, "members": {Members: 1}, "monitors": {HealthMonitors: -1},
	} {
		withNetworks(t, name, in("east"), func(w *world) {
			w.east.SetQuota(quota)
			w.run("create-monitor=true")
			w.AddService(service("web"))
			pass(2 * time.Hour)
			assert.Greater(w.t, w.refusals(), 20)
			assert.Equal(w.t, 1, w.leakedPorts(), "withNetworks makes one")
			assert.Contains(w.t, w.events("web"), "Quota has been met")
			assert.Empty(w.t, w.Addresses("web"))

			w.east.SetQuota(openstacktest.Quota{})
			outlastBackOff()
			assert.Equal(w.t, "80:TCP/TCP/TCP", w.ports())
			assert.Equal(w.t, "east-1 east-2", w.members())
			assert.Equal(w.t, "public", w.reachedAt())
		})
	}
}

func TestNarrowedSourceRangesThatFailedAreSentAgain(t *testing.T) {
	t.Parallel()
	for _, failures := range []int{1, 3} {
		withNetworks(t, fmt.Sprint(failures, " failures"), in("east"), func(w *world) {
			w.run()
			w.web(rangesAnnotation + "=10.0.0.0/8")
			w.cloud.ResetRequests()
			w.east.FailChanges(failures)
			w.EditService("web", annotated(rangesAnnotation+"=10.1.0.0/16"))
			outlastBackOff()
			assert.Equal(w.t, failures+1, w.count(http.MethodPut, "/listeners/"))
			assert.Empty(w.t, w.port(80).Status)
			assert.Contains(w.t, w.events("web"), "has a listener in ERROR, so its last change may not be in force")
			assert.Equal(w.t, "public", w.reachedAt())
			w.assertSilent()
		})
	}
}

func TestAListenersErrorIsNotHiddenByTheNextWrite(t *testing.T) {
	t.Parallel()
	withNetworks(t, "ranges and monitor in one edit", in("east"), func(w *world) {
		w.run()
		w.web()
		w.cloud.ResetRequests()
		w.east.FailChanges(1)
		w.EditService("web", annotated(rangesAnnotation+"=10.1.0.0/16", "enable-health-monitor=true"))
		outlastBackOff()
		assert.Equal(w.t, 3, w.count(http.MethodPut, "/listeners/"), "the one that fails, the note, and the repair")
		assert.Equal(w.t, "80:TCP/TCP/TCP", w.ports())
	})
}

func TestChildrenThatAreNotActiveAreRepaired(t *testing.T) {
	t.Parallel()
	children := map[string]func(*openstacktest.Listener) *string{
		"listener":       func(l *openstacktest.Listener) *string { return &l.Status },
		"pool":           func(l *openstacktest.Listener) *string { return &l.Pool.Status },
		"member":         func(l *openstacktest.Listener) *string { return &l.Pool.Members[0].Status },
		"health monitor": func(l *openstacktest.Listener) *string { return &l.Pool.Monitor.Status },
	}
	for kind, statusOf := range children {
		for _, status := range []string{"ERROR", "PENDING_UPDATE"} {
			withNetworks(t, kind+" in "+status, in("east"), func(w *world) {
				w.run("create-monitor=true")
				w.web()
				before := w.eastBalancer()
				w.east.UpdateLoadBalancer(before.ID, func(b *openstacktest.LoadBalancer) { *statusOf(&b.Listeners[0]) = status })
				w.EditService("web", annotated("example.com/touched=1"))
				outlastBackOff()
				assert.Equal(w.t, before, w.eastBalancer(), "it is repaired in place")
				assert.Contains(w.t, w.events("web"), fmt.Sprintf("has a %s in %s", kind, status))
				w.assertSilent()
			})
		}
	}
}

func TestARepairThatKeepsFailingBacksOff(t *testing.T) {
	t.Parallel()
	withNetworks(t, "members", in("east"), func(w *world) {
		w.run()
		w.web()
		w.east.FailChanges(1000)
		w.join("east", "east-3")
		pass(2 * time.Hour)
		w.cloud.ResetRequests()
		pass(time.Hour)
		assert.InDelta(w.t, 18, len(w.writes()), 10, "the region and the framework each retry every five minutes")
		assert.Equal(w.t, "public", w.reachedAt())

		w.east.FailChanges(0)
		outlastBackOff()
		for _, m := range w.port(80).Pool.Members {
			assert.Empty(w.t, m.Status)
		}
	})
}

func TestANewBalancerWithABrokenPortIsNotPublished(t *testing.T) {
	t.Parallel()
	withNetworks(t, "serial", in("east"), func(w *world) {
		w.run("provider-requires-serial-api-calls=true")
		w.east.FailChanges(1000)
		w.AddService(service("web"))
		outlastBackOff()
		assert.Empty(w.t, w.Addresses("web"))
		w.east.FailChanges(0)
		outlastBackOff()
		assert.Equal(w.t, "east-1 east-2", strings.Join(w.memberNodes(), " "))
		assert.Equal(w.t, "public", w.reachedAt())
	})
}

// memberNodes returns the names of the servers that port 80 sends to.
func (w *world) memberNodes() (names []string) {
	for name, server := range w.servers {
		isAt := func(m openstacktest.Member) bool { return m.Address == server.Ports[0].FixedIPs[0] }
		if slices.ContainsFunc(w.port(80).Pool.Members, isAt) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func TestSourceRangesOnEveryRelease(t *testing.T) {
	t.Parallel()
	restricted := []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}
	for _, version := range []string{"2.26", "2.27", "2.28", "2.30"} {
		withNetworks(t, version, onOctavia(version), func(w *world) {
			w.run()
			w.web(rangesAnnotation + "=10.0.0.0/8")
			assert.Equal(w.t, restricted, w.port(80).AllowedCIDRs)
			w.annotate(rangesAnnotation)
			assert.Empty(w.t, w.port(80).AllowedCIDRs)
			w.remove("web")

			w.web()
			assert.Empty(w.t, w.port(80).AllowedCIDRs)
			assert.Zero(w.t, w.refusals())

			everyone := []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0")}
			w.east.UpdateLoadBalancer(w.eastBalancer().ID, func(b *openstacktest.LoadBalancer) { b.Listeners[0].AllowedCIDRs = everyone })
			w.assertSilent()
		})
	}
}

func TestABalancerWithItsOwnGroupsTakesNoSourceRanges(t *testing.T) {
	t.Parallel()
	withNetworks(t, "vip_sg_ids", onOctavia("2.30"), func(w *world) {
		w.run()
		given := w.east.AddLoadBalancer(openstacktest.LoadBalancer{Name: "given", VIPGroupIDs: []string{"group"}})
		w.web("load-balancer-id="+given.ID, internalAnnotation+"=true")
		assert.Equal(w.t, "vip", w.reachedAt())
		w.annotate(rangesAnnotation + "=10.0.0.0/8")
		assert.Contains(w.t, w.events("web"), "on a balancer that has vip_sg_ids: restrict it in those security groups")
		assert.Zero(w.t, w.refusals())
	})
}

func TestAPoolInErrorGoesWithItsMonitor(t *testing.T) {
	t.Parallel()
	withNetworks(t, "a Node joins", in("east"), func(w *world) {
		w.run("create-monitor=true")
		w.web()
		w.east.UpdateLoadBalancer(w.eastBalancer().ID, func(b *openstacktest.LoadBalancer) { b.Listeners[0].Pool.Status = "ERROR" })
		w.join("east", "east-3")
		w.settle()
		assert.Equal(w.t, "east-1 east-2 east-3", w.members())
		assert.Equal(w.t, "80:TCP/TCP/TCP", w.ports())
		assert.Zero(w.t, w.refusals())
	})
}

func TestValuesThatOctaviaWouldRefuseAreNotSent(t *testing.T) {
	t.Parallel()
	withNetworks(t, "the longest timeout", in("east"), func(w *world) {
		w.run()
		w.web("timeout-client-data=2073600000")
		w.annotate("timeout-client-data=2073600001")
		assert.Equal(w.t, 2073600000, w.port(80).TimeoutClientData)
		assert.Contains(w.t, w.events("web"), "timeout-client-data")
		assert.Zero(w.t, w.refusals())
	})
	withNetworks(t, "SOURCE_IP_PORT on amphora", in("east"), func(w *world) {
		w.run()
		w.web("lb-method=SOURCE_IP_PORT")
		w.edit("web", func(svc *corev1.Service) { svc.Spec.Ports = kubesim.Balanced("web", 80, 81).Spec.Ports })
		assert.Equal(w.t, "ROUND_ROBIN", w.port(81).Pool.Algorithm)
		assert.Contains(w.t, w.events("web"), "(amphora) does not support lb-method SOURCE_IP_PORT")
		assert.Zero(w.t, w.refusals())
	})
	opts := in("east")
	opts.Regions[0].Providers = []string{"ovn"}
	withNetworks(t, "a provider that is not enabled", opts, func(w *world) {
		w.run()
		w.web("lb-provider=amphora")
		assert.Contains(w.t, w.events("web"), `set lb-provider to one of ["ovn"]`)
		assert.Equal(w.t, 1, w.leakedPorts(), "only that of withNetworks")
	})
}

// dualStack gives a Service both families, in this order.
func dualStack(policy corev1.IPFamilyPolicy, families ...corev1.IPFamily) func(*corev1.Service) {
	return func(svc *corev1.Service) {
		svc.Spec.IPFamilyPolicy = &policy
		svc.Spec.IPFamilies = families
	}
}

// withBothFamilies replaces the Nodes by one on a network that has an IPv4 and an IPv6 subnet.
func (w *world) withBothFamilies() {
	w.east.AddNetwork(openstacktest.Network{Name: "both", Subnets: []openstacktest.Subnet{
		{Prefix: netip.MustParsePrefix("172.30.0.0/24")}, {Prefix: netip.MustParsePrefix("fd00:30::/64")},
	}})
	w.dropNode("east-1")
	w.dropNode("east-2")
	w.join("east", "east-3", func(s *openstacktest.Server) { s.Ports = []openstacktest.Port{{Network: "both"}} })
	pass(time.Second)
}

func TestSourceRangesOnADualStackBalancer(t *testing.T) {
	t.Parallel()
	for version, addresses := range map[string]int{"2.26": 1, "2.27": 2} {
		withNetworks(t, version, onOctavia(version), func(w *world) {
			w.withBothFamilies()
			w.run()
			svc := service("web", rangesAnnotation+"=10.0.0.0/8,fd00::/8")
			dualStack(corev1.IPFamilyPolicyPreferDualStack, corev1.IPv4Protocol, corev1.IPv6Protocol)(svc)
			w.create(svc)
			assert.Len(w.t, w.Addresses("web"), addresses)
			assert.Len(w.t, w.port(80).AllowedCIDRs, addresses)
		})
	}
}

func TestNodesWithStatelessGroupsGetAStatelessOne(t *testing.T) {
	t.Parallel()
	withNetworks(t, "default is stateless", in("east"), func(w *world) {
		w.east.AddSecurityGroup(openstacktest.SecurityGroup{Name: "default", Stateless: true})
		w.run("manage-security-groups=true")
		w.web()
		assert.Equal(w.t, "public", w.reachedAt())
		assert.Len(w.t, w.east.Servers()[0].Ports[0].SecurityGroups, 2)
		assert.Zero(w.t, w.refusals())
		w.assertSilent()
	})
}

func TestSourceRangesAreNotEnforcedByTheAmphoraeOfNeutronLBaaS(t *testing.T) {
	t.Parallel()
	opts := in("east")
	opts.Regions[0].NeutronLBaaS = true
	withNetworks(t, "provider octavia", opts, func(w *world) {
		w.run("use-octavia=false", "lb-provider=octavia", "manage-security-groups=true")
		w.web(rangesAnnotation + "=10.0.0.0/8")
		assert.Contains(w.t, w.events("web"), "the source ranges cannot be enforced")
		assert.Empty(w.t, w.east.LoadBalancers())
	})
}
