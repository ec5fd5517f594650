package loadbalancer_test

import (
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/internal/rigs/kubesim"
	"github.com/regionstack/regionstack/openstacktest"
)

// Octavia 2.26 stands for the ovn provider 3, 2.27 for provider 5, and 2.28 for provider 6.

// onOVN is withNetworks with a running controller whose balancers use ovn.
func onOVN(t *testing.T, version string, test func(*world), config ...string) {
	t.Helper()
	withNetworks(t, "Octavia "+version, onOctavia(version), func(w *world) {
		w.run(append(config, "lb-provider=ovn")...)
		test(w)
	})
}

func TestWhatOVNLacksIsCaughtBeforeAnyRequest(t *testing.T) {
	t.Parallel()
	for annotation, want := range map[string]string{
		"lb-method=ROUND_ROBIN":              "does not support lb-method ROUND_ROBIN: that takes Octavia with a provider such as amphora; instead, use SOURCE_IP_PORT",
		"port-id=<port>":                     "port-id: that takes Octavia with a provider such as amphora; instead, choose the address with subnet-id",
		"x-forwarded-for=true":               "Pods see the client's own address",
		"proxy-protocol=true":                "Pods see the client's own address",
		"default-tls-container-ref=<secret>": "end TLS in the Pods",
		"connection-limit=5":                 "limit connections in the Pods",
		"timeout-client-data=5":              "set them in the Pods",
	} {
		t.Run(annotation, func(t *testing.T) {
			onOVN(t, "2.26", func(w *world) {
				w.web(annotation)
				assert.Contains(w.t, w.events("web"), "Octavia 2.26 (ovn) does not support")
				assert.Contains(w.t, w.events("web"), want)
				assert.Zero(w.t, w.refusals())
				assert.Equal(w.t, 1, w.leakedPorts(), "only that of withNetworks")
			})
		})
	}
}

func TestAServiceThatGainsWhatOVNLacksKeepsServing(t *testing.T) {
	t.Parallel()
	onOVN(t, "2.26", func(w *world) {
		w.web()
		w.cloud.ResetRequests()
		w.annotate("lb-method=ROUND_ROBIN", "connection-limit=5", "x-forwarded-for=true")
		assert.Empty(w.t, w.writes())
		assert.Equal(w.t, "public", w.reachedAt())
	})
}

func TestDualStackOnOVN(t *testing.T) {
	t.Parallel()
	for version, addresses := range map[string]int{"2.26": 1, "2.27": 1, "2.28": 2} {
		onOVN(t, version, func(w *world) {
			w.withBothFamilies()
			svc := service("web")
			dualStack(corev1.IPFamilyPolicyPreferDualStack, corev1.IPv4Protocol, corev1.IPv6Protocol)(svc)
			w.create(svc)
			assert.Len(w.t, w.Addresses("web"), addresses)
			assert.Len(w.t, w.port(80).Pool.Members, addresses)
			assert.Equal(w.t, "public", w.reachedAt())
		})
	}
}

func TestAnAdditionalVIPWithoutAnAddressIsIgnored(t *testing.T) {
	t.Parallel()
	onOVN(t, "2.26", func(w *world) {
		w.withBothFamilies()
		subnets := w.east.Network("both").Subnets
		octavia, err := w.provider.Regions().Default().Service(w.t.Context(), "load-balancer")
		require.NoError(w.t, err)
		made, err := loadbalancers.Create(w.t.Context(), octavia, loadbalancers.CreateOpts{
			Provider: "ovn", VipSubnetID: subnets[0].ID, AdditionalVips: []loadbalancers.AdditionalVip{{SubnetID: subnets[1].ID}},
		}).Extract()
		require.NoError(w.t, err)

		svc := service("web", "load-balancer-id="+made.ID, internalAnnotation+"=true")
		dualStack(corev1.IPFamilyPolicyPreferDualStack, corev1.IPv4Protocol, corev1.IPv6Protocol)(svc)
		w.create(svc)
		assert.Equal(w.t, []string{made.VipAddress}, w.Addresses("web"))
		assert.Len(w.t, w.port(80).Pool.Members, 1)
	})
}

func TestAPublicServiceThatPrefersIPv6GetsAFloatingIPOnOVN(t *testing.T) {
	t.Parallel()
	onOVN(t, "2.28", func(w *world) {
		w.withBothFamilies()
		svc := service("web")
		dualStack(corev1.IPFamilyPolicyRequireDualStack, corev1.IPv6Protocol, corev1.IPv4Protocol)(svc)
		w.create(svc)
		assert.True(w.t, w.eastBalancer().VIP.Is4())
		assert.Equal(w.t, "public", w.reachedAt())
		assert.Len(w.t, w.Addresses("web"), 2)
		w.remove("web")
		assert.Equal(w.t, 1, w.leakedPorts(), "only that of withNetworks")
	})
}

func affinity(kind corev1.ServiceAffinity) func(*corev1.Service) {
	return func(svc *corev1.Service) { svc.Spec.SessionAffinity = kind }
}

func TestSessionAffinityOnOVN(t *testing.T) {
	t.Parallel()
	onOVN(t, "2.30", func(w *world) {
		w.web()
		w.edit("web", affinity(corev1.ServiceAffinityClientIP))
		assert.Contains(w.t, w.events("web"), "does not support sessionAffinity: ClientIP: that takes Octavia with a provider such as amphora")
		assert.Empty(w.t, w.port(80).Pool.Persistence)
	})
}

func TestMonitorsWorkOnEveryOVN(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"2.26", "2.27"} {
		onOVN(t, version, func(w *world) {
			w.web()
			w.annotate("health-monitor-delay=7")
			for _, ports := range [][]int32{{80, 81}, {80, 81, 82}} {
				w.edit("web", func(svc *corev1.Service) { svc.Spec.Ports = kubesim.Balanced("web", ports...).Spec.Ports })
			}
			assert.Equal(w.t, "80:TCP/TCP/TCP 81:TCP/TCP/TCP 82:TCP/TCP/TCP", w.ports())
			for _, l := range w.eastBalancer().Listeners {
				assert.Empty(w.t, l.Pool.Monitor.Status)
				assert.Equal(w.t, 7, l.Pool.Monitor.Delay)
			}
			assert.NotContains(w.t, w.events("web"), "may not be in force")
			w.assertSilent()
			w.remove("web")
		}, "create-monitor=true")
	}
}

func TestLocalTrafficGetsItsMonitorOnOVN(t *testing.T) {
	t.Parallel()
	onOVN(t, "2.26", func(w *world) {
		svc := service("web")
		svc.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
		w.create(svc)
		assert.Equal(w.t, "80:TCP/TCP/TCP", w.ports())
	})
}

func TestAMonitorThatOVNHasLeftPendingIsReplacedWithItsPool(t *testing.T) {
	t.Parallel()
	onOVN(t, "2.26", func(w *world) {
		w.web()
		w.east.UpdateLoadBalancer(w.eastBalancer().ID, func(b *openstacktest.LoadBalancer) { b.Listeners[0].Pool.Monitor.Status = "PENDING_CREATE" })
		w.EditService("web", annotated("health-monitor-delay=7"))
		outlastBackOff()
		assert.Contains(w.t, w.events("web"), "has a health monitor in PENDING_CREATE")
		assert.Equal(w.t, "ACTIVE", w.eastBalancer().Status)
		assert.Empty(w.t, w.port(80).Pool.Monitor.Status)
	}, "create-monitor=true")
}

func TestAMonitorThatCannotProbeIsReportedWithItsCause(t *testing.T) {
	t.Parallel()
	onOVN(t, "2.27", func(w *world) {
		w.east.AddNetwork(openstacktest.Network{Name: "bare", NoMetadataPort: true})
		w.join("east", "bare-1", func(s *openstacktest.Server) { s.Ports = []openstacktest.Port{{Network: "bare"}} })
		w.AddService(service("web"))
		outlastBackOff()
		assert.Contains(w.t, w.events("web"), "a monitor needs a port owned by network:distributed")
		assert.Equal(w.t, "public", w.reachedAt())
		assert.Nil(w.t, w.port(80).Pool.Monitor, "it would keep all traffic from the members")

		w.dropNode("bare-1")
		outlastBackOff()
		assert.Empty(w.t, w.port(80).Pool.Monitor.Status)
	}, "create-monitor=true")
}

func TestOVNCannotProbeRemoteMembersOrSCTP(t *testing.T) {
	t.Parallel()
	opts := in("east", "west")
	opts.Regions[0].OctaviaVersion = "2.28"
	withNetworks(t, "remote members", opts, func(w *world) {
		w.run("lb-provider=ovn")
		w.web("member-regions=all")
		assert.Contains(w.t, w.events("web"), "give each region its own balancer")
		assert.NotContains(w.t, w.events("web"), "enable-health-monitor to true")
		w.annotate("enable-health-monitor=true")
		assert.Contains(w.t, w.events("web"), "members outside the region get no traffic")
	})
	onOVN(t, "2.28", func(w *world) {
		svc := service("web")
		svc.Spec.Ports[0].Protocol = corev1.ProtocolSCTP
		w.create(svc)
		assert.Equal(w.t, "80:SCTP/SCTP", w.ports())
		assert.Contains(w.t, w.events("web"), "does not support health monitors for SCTP ports")
	}, "create-monitor=true")
}

func TestAnOVNBalancerInErrorHasNoFailover(t *testing.T) {
	t.Parallel()
	onOVN(t, "2.26", func(w *world) {
		w.web()
		w.east.UpdateLoadBalancer(w.eastBalancer().ID, func(b *openstacktest.LoadBalancer) { b.Status = "ERROR" })
		w.annotate("example.com/touched=1")
		assert.Contains(w.t, w.events("web"), "has no failover to repair it: delete it")
	})
}

func TestAMembersSubnetHoldsItsAddressOnOVN(t *testing.T) {
	t.Parallel()
	onOVN(t, "2.26", func(w *world) {
		w.web("member-subnet-id=<back4>")
		assert.Equal(w.t, "nodes", w.memberSubnet())
		assert.Contains(w.t, w.events("web"), "a member's subnet must hold its address")
	})
}

func TestNoPortIsAddedBesideAnotherServicesMonitorOnOldOVN(t *testing.T) {
	t.Parallel()
	for version, ports := range map[string]string{"2.26": "80:TCP/TCP/TCP", "2.27": "80:TCP/TCP/TCP 81:TCP/TCP/TCP"} {
		onOVN(t, version, func(w *world) {
			w.web()
			guest := kubesim.Balanced("guest", 81)
			annotated("load-balancer-id=" + w.eastBalancer().ID)(guest)
			w.create(guest)
			assert.Equal(w.t, ports, w.ports())
			assert.Equal(w.t, "ACTIVE", w.eastBalancer().Status)
			assert.Equal(w.t, version == "2.26", strings.Contains(w.events("guest"), "turn that monitor off while the port is added"))
		}, "create-monitor=true")
	}
}
