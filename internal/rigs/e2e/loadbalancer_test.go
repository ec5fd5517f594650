//go:build e2e && linux

package e2e_test

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/google/uuid"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const eastPrefix, westPrefix = "10.10.0.0/22", "10.20.0.0/22"

// balancing is what the steps of TestLoadBalancers share.
type balancing struct {
	*cluster
	ccm        *controller
	east, west *site
	// eastNode and westNode are the addresses of the Nodes.
	eastNode, westNode string
	// web stays in east, where guest joins it. wide travels.
	web, guest, wide *service
	// reserved is a floating IP in east that the user allocated.
	reserved *floatingips.FloatingIP
	// kept is the floating IP that wide left in west.
	kept floatingips.FloatingIP
}

// A real balancer is slow to make, so this is one story, whose steps cannot run alone.
func TestLoadBalancers(t *testing.T) {
	c := newCluster(t)
	east, west := c.site(t, "east"), c.site(t, "west")
	b := &balancing{
		cluster: c, east: east, west: west, reserved: east.allocate(t, floatingips.CreateOpts{}),
		web: c.service(t, "web", east, west), guest: c.service(t, "guest", east, west), wide: c.service(t, "wide", east, west),
	}
	// Another cluster, also called kubernetes, has Services of the same names. One was made by OCCM, and one by us.
	hash := sha256.Sum256([]byte("default/" + b.wide.name))
	strangers := []func(*testing.T){
		plantStranger(t, east, b.web),
		plantStranger(t, west, b.wide, fmt.Sprintf("regionstack_%x_%s", hash[:8], uuid.NewString())),
	}
	inEast := c.servers(t, "east", 2)
	first, second, remote := inEast[0], inEast[1], c.server(t, "west")
	for _, unchanged := range strangers {
		unchanged(t)
	}
	requests := c.record(t, "octavia", "neutron")

	with := launch{
		conf:  c.bothRegions(t) + "[LoadBalancer]\nmanage-security-groups = true\n",
		flags: []string{"--concurrent-service-syncs=3"},
	}
	b.ccm = c.start(t, with)
	b.eastNode, b.westNode = c.join(t, first), c.join(t, remote)

	step(t, "edits", func(t *testing.T) {
		t.Run("one region", func(t *testing.T) {
			t.Parallel()
			b.editSettings(t)
			b.editAddress(t)
		})
		t.Run("two regions", func(t *testing.T) {
			t.Parallel()
			b.editRegions(t)
		})
	})
	step(t, "a Node joins and leaves", func(t *testing.T) {
		b.awaitMembers(t, b.eastNode, c.join(t, second))
		require.NoError(t, c.kube.CoreV1().Nodes().Delete(t.Context(), second.Name, metav1.DeleteOptions{}))
		b.awaitMembers(t, b.eastNode)
	})

	b.ccm.stop(t)
	sinceRestart := c.record(t, "octavia", "neutron", "nova", "barbican")
	with.conf += "resync-period = 10s\n"
	b.ccm = c.start(t, with)
	step(t, "a restart writes nothing", func(t *testing.T) {
		for _, s := range []*service{b.web, b.guest, b.wide} {
			b.ccm.awaitEvents(t, 0, s, "EnsuredLoadBalancer")
		}
		all := sinceRestart(t)
		t.Logf("three Services on three balancers cost %d requests", len(all))
		assert.NotEmpty(t, all)
		assert.Empty(t, writes(all))
	})
	step(t, "a member deleted by hand comes back", func(t *testing.T) {
		pool, err := pools.Get(t.Context(), west.octavia, b.wide.balancers(t, west)[0].Pools[0].ID).Extract()
		require.NoError(t, err)
		require.NoError(t, pools.DeleteMember(t.Context(), west.octavia, pool.ID, pool.Members[0].ID).ExtractErr())
		b.wide.awaitBalancer(t, west, b.wide.plain(t, b.eastNode, b.westNode))
		assert.Len(t, writes(sinceRestart(t)), 2, "the deletion and its repair")
	})
	step(t, "deletions", func(t *testing.T) {
		t.Run("one region", func(t *testing.T) {
			t.Parallel()
			b.deleteShared(t)
		})
		t.Run("two regions", func(t *testing.T) {
			t.Parallel()
			b.dropRegionThatIsDown(t)
		})
	})
	step(t, "the other cluster's balancers are untouched", func(t *testing.T) {
		for _, unchanged := range strangers {
			unchanged(t)
		}
		for _, r := range writes(requests(t)) {
			for _, id := range slices.Concat(b.web.strangers, b.wide.strangers) {
				assert.NotContains(t, r.URL, id)
			}
		}
	})
}

// plantStranger makes the balancer and floating IP of another cluster's Service of
// the same name. The result, called again, asserts that they are as at its first call.
func plantStranger(t *testing.T, in *site, s *service, marks ...string) func(*testing.T) {
	t.Helper()
	name := "kube_service_kubernetes_default_" + s.name
	description := "Kubernetes external service default/" + s.name + " from cluster kubernetes"
	made := in.createBalancer(t, loadbalancers.CreateOpts{
		Name: name, Description: description, Tags: append(marks, name),
		Listeners: []listeners.CreateOpts{{
			Name: "listener_0_" + name, Protocol: listeners.ProtocolTCP, ProtocolPort: 80, Tags: []string{name},
			DefaultPool: &pools.CreateOpts{
				Name: "pool_0_" + name, Protocol: pools.ProtocolTCP, LBMethod: pools.LBMethodRoundRobin,
				Members: []pools.CreateMemberOpts{{Address: "192.0.2.1", ProtocolPort: 30080}},
			},
		}},
	})
	ip := in.allocate(t, floatingips.CreateOpts{PortID: made.VipPortID, Description: "Floating IP for " + description})
	s.strangers = append(s.strangers, made.ID, ip.ID)

	var before *loadbalancers.LoadBalancer
	return func(t *testing.T) {
		now := in.awaitActive(t, made.ID)
		if before == nil {
			before = now
		}
		assert.Equal(t, before, now)
		assert.Equal(t, frontends{80: {Protocol: "TCP", PoolProtocol: "TCP", Method: "ROUND_ROBIN", Members: []string{"192.0.2.1:30080"}}},
			in.frontends(t, now))
		assert.Equal(t, ip.FloatingIP, in.floatingIPAt(t, made.VipPortID))
	}
}

// admitting returns the rules that open a Service's node ports to these prefixes.
func admitting(t *testing.T, s *service, prefixes ...string) (rules []string) {
	t.Helper()
	spec := s.get(t).Spec
	for _, prefix := range prefixes {
		for _, port := range spec.Ports {
			protocol := map[corev1.Protocol]string{corev1.ProtocolTCP: "tcp", corev1.ProtocolUDP: "udp"}[port.Protocol]
			rules = append(rules, fmt.Sprintf("%s %d from %s", protocol, port.NodePort, prefix))
		}
		if spec.HealthCheckNodePort != 0 {
			rules = append(rules, fmt.Sprintf("tcp %d from %s", spec.HealthCheckNodePort, prefix))
		}
	}
	return rules
}

func (b *balancing) editSettings(t *testing.T) {
	web := b.web
	var created balancer
	step(t, "create", func(t *testing.T) {
		b.ccm.apply(t, web, listening(tcp(80), tcp(81)))
		created = web.awaitBalancer(t, b.east, web.plain(t, b.eastNode))
		require.NotEmpty(t, created.FloatingIP)
		web.awaitStatus(t, created.FloatingIP)
		assert.Subset(t, web.get(t).Annotations, map[string]string{
			lbPrefix + "load-balancer-id": created.ID, lbPrefix + "load-balancer-address": created.FloatingIP,
		})
		assert.Empty(t, web.leftovers(t, b.west))
	})
	// No edit may cost the balancer or its address.
	serves := func(t *testing.T, want frontends) {
		t.Helper()
		assert.Equal(t, created, web.awaitBalancer(t, b.east, want))
		web.awaitStatus(t, created.FloatingIP)
		web.awaitOpening(t, b.east, opening{admitting(t, web, eastPrefix), []string{b.eastNode}})
	}

	step(t, "ports, UDP, method, affinity, source ranges and Local traffic", func(t *testing.T) {
		b.ccm.apply(t, web, listening(tcp(80), udp(53)),
			annotated("lb-method", "LEAST_CONNECTIONS"), annotated("enable-health-monitor", "true"),
			func(svc *corev1.Service) {
				svc.Spec.SessionAffinity = corev1.ServiceAffinityClientIP
				svc.Spec.LoadBalancerSourceRanges = []string{"192.0.2.0/25", "192.0.2.128/26"}
				svc.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
			})
		serves(t, web.plain(t, b.eastNode).with(func(f *frontend) {
			f.Method, f.Affinity, f.Sources, f.Monitor = "LEAST_CONNECTIONS", "SOURCE_IP", "192.0.2.0/25,192.0.2.128/26", "HTTP"
		}, 80, 53))
	})
	step(t, "and back", func(t *testing.T) {
		b.ccm.apply(t, web, annotated("lb-method", ""), func(svc *corev1.Service) {
			svc.Spec.SessionAffinity = corev1.ServiceAffinityNone
			svc.Spec.LoadBalancerSourceRanges = nil
			svc.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyCluster
		})
		serves(t, web.plain(t, b.eastNode).
			with(func(f *frontend) { f.Monitor = "TCP" }, 80).with(func(f *frontend) { f.Monitor = "UDP-CONNECT" }, 53))
	})
	step(t, "PROXY", func(t *testing.T) {
		b.ccm.apply(t, web, listening(tcp(80)), annotated("enable-health-monitor", "false"), annotated("proxy-protocol", "true"))
		serves(t, web.plain(t, b.eastNode).with(func(f *frontend) { f.PoolProtocol = "PROXY" }, 80))
	})
	step(t, "X-Forwarded-For", func(t *testing.T) {
		b.ccm.apply(t, web, annotated("proxy-protocol", ""), annotated("x-forwarded-for", "true"))
		serves(t, web.plain(t, b.eastNode).with(forwarding, 80))
	})
}

func forwarding(f *frontend) { f.Protocol, f.PoolProtocol, f.ForwardedFor = "HTTP", "HTTP", true }

func (b *balancing) editAddress(t *testing.T) {
	const internal = "service.beta.kubernetes.io/openstack-internal-load-balancer"
	web := b.web
	step(t, "loadBalancerIP", func(t *testing.T) {
		b.ccm.apply(t, web, func(svc *corev1.Service) { svc.Spec.LoadBalancerIP = b.reserved.FloatingIP })
		web.awaitStatus(t, b.reserved.FloatingIP)
		assert.Equal(t, b.reserved.FloatingIP, web.awaitBalancer(t, b.east, web.plain(t, b.eastNode).with(forwarding, 80)).FloatingIP)
		assert.Len(t, b.east.floatingIPs(t, web.name), 1, "only the other cluster's should be left")
	})
	step(t, "type ClusterIP", func(t *testing.T) {
		web.write(t, func(svc *corev1.Service) { svc.Spec.Type, svc.Spec.LoadBalancerIP = corev1.ServiceTypeClusterIP, "" })
		await(t, "the finalizer to go", func() bool { return len(web.get(t).Finalizers) == 0 })
		assert.Empty(t, web.leftovers(t, b.east, b.west))
		assert.NotContains(t, web.get(t).Annotations, lbPrefix+"load-balancer-id")
		kept, err := floatingips.Get(t.Context(), b.east.neutron, b.reserved.ID).Extract()
		require.NoError(t, err, "the user's floating IP should be kept")
		assert.Empty(t, kept.PortID)
	})
	var shared balancer
	step(t, "and back, as internal", func(t *testing.T) {
		b.ccm.apply(t, web, annotated("x-forwarded-for", ""), func(svc *corev1.Service) {
			svc.Spec.Type, svc.Annotations[internal] = corev1.ServiceTypeLoadBalancer, "true"
		})
		shared = web.awaitBalancer(t, b.east, web.plain(t, b.eastNode))
		assert.Empty(t, shared.FloatingIP)
		web.awaitStatus(t, shared.VIP)
	})
	step(t, "public", func(t *testing.T) {
		b.ccm.apply(t, web, func(svc *corev1.Service) { delete(svc.Annotations, internal) })
		now := web.awaitBalancer(t, b.east, web.plain(t, b.eastNode))
		shared.FloatingIP = now.FloatingIP
		assert.Equal(t, shared, now)
		web.awaitStatus(t, shared.FloatingIP)
	})
	step(t, "share", func(t *testing.T) {
		b.ccm.apply(t, b.guest, listening(tcp(8080)), annotated("load-balancer-id", shared.ID))
		assert.Equal(t, shared, b.guest.awaitBalancer(t, b.east, b.sharing(t, b.eastNode)))
		b.guest.awaitStatus(t, shared.FloatingIP)
	})
}

// sharing returns the frontends of web and guest together.
func (b *balancing) sharing(t *testing.T, addresses ...string) frontends {
	t.Helper()
	both := b.web.plain(t, addresses...)
	maps.Copy(both, b.guest.plain(t, addresses...))
	return both
}

func (b *balancing) editRegions(t *testing.T) {
	wide := b.wide
	var inEast, inWest balancer
	step(t, "west", func(t *testing.T) {
		b.ccm.apply(t, wide, listening(tcp(80)), annotated("region", "west"))
		inWest = wide.awaitBalancer(t, b.west, wide.plain(t, b.westNode))
		wide.awaitStatus(t, inWest.FloatingIP)
		assert.Empty(t, wide.leftovers(t, b.east))
	})
	step(t, "east,west", func(t *testing.T) {
		b.ccm.apply(t, wide, annotated("region", "east,west"))
		inEast = wide.awaitBalancer(t, b.east, wide.plain(t, b.eastNode))
		assert.Equal(t, inWest, wide.awaitBalancer(t, b.west, wide.plain(t, b.westNode)))
		wide.awaitStatus(t, inWest.FloatingIP, inEast.FloatingIP)
	})
	step(t, "moved to east, keeping west's address", func(t *testing.T) {
		all := b.west.floatingIPs(t, wide.name)
		b.kept = all[slices.IndexFunc(all, func(ip floatingips.FloatingIP) bool { return ip.FloatingIP == inWest.FloatingIP })]
		b.ccm.apply(t, wide, annotated("region", "east"), annotated("keep-floatingip.west", "true"))
		wide.awaitStatus(t, inEast.FloatingIP)
		awaitEqual(t, "the clean-up of west", b.onlyKept(), func() []string { return wide.leftovers(t, b.west) })
		assert.Equal(t, inEast.ID, wide.get(t).Annotations[lbPrefix+"load-balancer-id"])
	})
	step(t, "members in all regions", func(t *testing.T) {
		b.ccm.apply(t, wide, annotated("member-regions", "all"))
		assert.Equal(t, inEast, wide.awaitBalancer(t, b.east, wide.plain(t, b.eastNode, b.westNode)))
		wide.awaitOpening(t, b.east, opening{admitting(t, wide, eastPrefix), []string{b.eastNode}})
		wide.awaitOpening(t, b.west, opening{admitting(t, wide, eastPrefix), []string{b.westNode}})
	})
	step(t, "and balancers too, at the kept address", func(t *testing.T) {
		b.ccm.apply(t, wide, annotated("region", "east,west"),
			annotated("keep-floatingip.west", ""), annotated("load-balancer-ip.west", b.kept.FloatingIP))
		assert.Equal(t, b.kept.FloatingIP, wide.awaitBalancer(t, b.west, wide.plain(t, b.eastNode, b.westNode)).FloatingIP)
		wide.awaitStatus(t, inEast.FloatingIP, b.kept.FloatingIP)
	})
}

func (b *balancing) onlyKept() []string { return []string{"floating IP " + b.kept.ID + " in west"} }

// awaitMembers waits for every pool and security group to have these Nodes of east.
func (b *balancing) awaitMembers(t *testing.T, inEast ...string) {
	t.Helper()
	b.web.awaitBalancer(t, b.east, b.sharing(t, inEast...))
	for _, in := range []*site{b.east, b.west} {
		b.wide.awaitBalancer(t, in, b.wide.plain(t, append([]string{b.westNode}, inEast...)...))
	}
	for _, s := range []*service{b.web, b.guest} {
		s.awaitOpening(t, b.east, opening{admitting(t, s, eastPrefix), inEast})
	}
	rules := admitting(t, b.wide, eastPrefix, westPrefix)
	b.wide.awaitOpening(t, b.east, opening{rules, inEast})
	b.wide.awaitOpening(t, b.west, opening{rules, []string{b.westNode}})
}

func (b *balancing) deleteShared(t *testing.T) {
	shared := b.web.awaitBalancer(t, b.east, b.sharing(t, b.eastNode))
	step(t, "the founder leaves the balancer to its guest", func(t *testing.T) {
		b.web.delete(t)
		assert.Equal(t, shared, b.guest.awaitBalancer(t, b.east, b.guest.plain(t, b.eastNode)))
		b.guest.awaitStatus(t, shared.FloatingIP)
	})
	step(t, "the guest leaves nothing", func(t *testing.T) {
		b.guest.delete(t)
		assert.Empty(t, b.web.leftovers(t, b.east))
		assert.Empty(t, b.guest.leftovers(t, b.east))
	})
}

func (b *balancing) dropRegionThatIsDown(t *testing.T) {
	wide := b.wide
	inEast := wide.awaitBalancer(t, b.east, wide.plain(t, b.eastNode, b.westNode))
	step(t, "west is dropped while its Octavia is down", func(t *testing.T) {
		b.Stop(t, "west", "octavia") // until the end of the step
		wide.write(t, annotated("region", "east"), annotated("member-regions", "local"))
		wide.awaitStatus(t, inEast.FloatingIP)
		assert.Equal(t, inEast, wide.awaitBalancer(t, b.east, wide.plain(t, b.eastNode)))
		assert.Contains(t, wide.get(t).Annotations[lbPrefix+"placed-in"], "west")
	})
	step(t, "and cleaned once it is back", func(t *testing.T) {
		awaitEqual(t, "placed-in", "east="+inEast.ID, func() string { return wide.get(t).Annotations[lbPrefix+"placed-in"] })
		assert.Equal(t, b.onlyKept(), wide.leftovers(t, b.west), "an address that was kept once is never released")
		require.NoError(t, floatingips.Delete(t.Context(), b.west.neutron, b.kept.ID).ExtractErr())
	})
	step(t, "delete in both regions, while west's balancer is being made", func(t *testing.T) {
		wide.write(t, annotated("region", "east,west"), annotated("load-balancer-ip.west", ""))
		awaitEqual(t, "a balancer with a port in west", true, func() bool {
			for _, made := range wide.balancers(t, b.west) {
				wide.vipPorts["west"] = made.VipPortID
				return made.VipPortID != ""
			}
			return false
		})
		wide.delete(t)
		assert.Empty(t, wide.leftovers(t, b.east, b.west))
	})
}
