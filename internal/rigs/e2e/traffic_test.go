//go:build e2e && linux

package e2e_test

import (
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/regionstack/regionstack/internal/rigs/lab"
)

// podPort is where the "Pods" listen. They use their Node's network.
const podPort = 8080

// trafficStory is what the steps of TestTraffic share, for one provider in one region.
type trafficStory struct {
	*cluster
	ccm      *controller
	provider string
	in       *site
	// first and second are Nodes throughout. spare is one for a while.
	first, second, spare *servers.Server
	// web founds the balancer, and guest shares it.
	web, guest *service
	// nodePorts are those of web and of guest. Each server answers there itself, without kube-proxy.
	nodePorts [2]int
	balancer  balancer
}

// TestTraffic sends real packets through real balancers: ovn in east, and amphora in west.
func TestTraffic(t *testing.T) {
	c := newCluster(t)
	stories := []*trafficStory{
		{cluster: c, provider: "ovn", in: c.site(t, "east"), nodePorts: [2]int{31000, 31001}},
		{cluster: c, provider: "amphora", in: c.site(t, "west"), nodePorts: [2]int{31100, 31101}},
	}
	for _, s := range stories {
		made := c.servers(t, s.in.name, 3)
		s.first, s.second, s.spare = made[0], made[1], made[2]
		s.web, s.guest = c.service(t, "web", s.in), c.service(t, "guest", s.in)
		for _, server := range made {
			s.serve(t, server)
		}
	}
	ccm := c.start(t, launch{conf: c.bothRegions(t) + `[LoadBalancer]
manage-security-groups = true
monitor-delay = 3s
monitor-timeout = 2s
monitor-max-retries-down = 1
`})
	for _, s := range stories {
		s.ccm = ccm
		c.join(t, s.first)
		c.join(t, s.second)
	}
	step(t, "providers", func(t *testing.T) {
		for _, s := range stories {
			t.Run(s.provider, func(t *testing.T) {
				t.Parallel()
				s.tell(t)
			})
		}
	})
}

func (s *trafficStory) tell(t *testing.T) {
	step(t, "the first request succeeds", s.create)
	step(t, "every member answers", func(t *testing.T) { awaitAnswers(t, s.Outside(lab.ClientA), s.url(80), s.first, s.second) })
	if s.provider == "ovn" {
		step(t, "UDP", func(t *testing.T) {
			answers := s.Outside(lab.ClientA).SendUDP(t, s.balancer.FloatingIP+":80")
			require.Len(t, answers, 1)
			assert.Equal(t, s.nodePorts[0], answers[0].Port)
		})
	}
	step(t, "tags", s.retag)
	step(t, "source ranges", s.restrict)
	step(t, "a Node joins and leaves", s.changeNodes)
	step(t, "a shared balancer", s.share)
	if s.provider == "amphora" {
		step(t, "a listener for metrics", s.addMetrics)
		step(t, "forwarded headers, PROXY and TLS", s.proxy)
	}
	step(t, "a monitor takes a dead member out", func(t *testing.T) {
		s.ccm.apply(t, s.guest, annotated("enable-health-monitor", "true"))
		s.Serve(t, s.in.name, s.second.Name)
		s.awaitMonitored(t, s.first)
	})
	step(t, "Local traffic", s.keepLocal)
	step(t, "nothing is left", func(t *testing.T) {
		s.guest.delete(t)
		assert.Empty(t, s.web.leftovers(t, s.in))
		assert.Empty(t, s.guest.leftovers(t, s.in))
	})
}

func (s *trafficStory) serve(t *testing.T, server *servers.Server) {
	s.Serve(t, s.in.name, server.Name, s.nodePorts[0], s.nodePorts[1], podPort)
}

func (s *trafficStory) url(port int) string { return httpURL(s.balancer.FloatingIP, port) }

func (s *trafficStory) create(t *testing.T) {
	ports := []corev1.ServicePort{tcp(80)}
	if s.provider == "ovn" {
		ports = append(ports, udp(80))
	}
	s.web.write(t, annotated("region", s.in.name), annotated("lb-provider", s.provider), tagged("first,second"),
		listening(ports...), withoutKubeProxy(s.nodePorts[0]))
	address := s.web.awaitAddress(t)
	require.Len(t, s.Outside(lab.ClientA).Get(t, httpURL(address, 80), 1), 1)

	made := s.web.balancers(t, s.in)
	require.Len(t, made, 1)
	assert.Equal(t, s.provider, made[0].Provider)
	s.web.vipPorts[s.in.name] = made[0].VipPortID
	s.balancer = balancer{made[0].ID, made[0].VipAddress, address}
}

func tagged(tags string) change {
	return func(svc *corev1.Service) {
		for _, key := range []string{"load-balancer-tags", "listener-tags", "pool-tags"} {
			annotated(key, tags)(svc)
		}
	}
}

func (s *trafficStory) retag(t *testing.T) {
	assertTags := func(want []string, gone string) {
		b := s.web.balancers(t, s.in)[0]
		listener, err := listeners.Get(t.Context(), s.in.octavia, b.Listeners[0].ID).Extract()
		require.NoError(t, err)
		pool, err := pools.Get(t.Context(), s.in.octavia, listener.DefaultPoolID).Extract()
		require.NoError(t, err)
		for _, tags := range [][]string{b.Tags, listener.Tags, pool.Tags} {
			assert.Subset(t, tags, want)
			assert.NotContains(t, tags, gone)
		}
	}
	assertTags([]string{"first", "second"}, "third")
	s.ccm.apply(t, s.web, tagged("second,third"))
	assertTags([]string{"second", "third"}, "first")
	awaitAnswers(t, s.Outside(lab.ClientA), s.url(80), s.first, s.second)
}

func (s *trafficStory) restrict(t *testing.T) {
	ranges := func(all ...string) change {
		return func(svc *corev1.Service) { svc.Spec.LoadBalancerSourceRanges = all }
	}
	s.ccm.apply(t, s.web, ranges(lab.ClientA+"/32"))
	await(t, "the other client to be blocked", func() bool { return len(s.Outside(lab.ClientB).Get(t, s.url(80), 4)) == 0 })
	awaitAnswers(t, s.Outside(lab.ClientA), s.url(80), s.first, s.second)

	s.ccm.apply(t, s.web, ranges())
	awaitAnswers(t, s.Outside(lab.ClientB), s.url(80), s.first, s.second)
}

func (s *trafficStory) changeNodes(t *testing.T) {
	s.join(t, s.spare)
	awaitAnswers(t, s.Outside(lab.ClientA), s.url(80), s.first, s.second, s.spare)
	require.NoError(t, s.kube.CoreV1().Nodes().Delete(t.Context(), s.spare.Name, metav1.DeleteOptions{}))
	awaitAnswers(t, s.Outside(lab.ClientA), s.url(80), s.first, s.second)
}

func (s *trafficStory) share(t *testing.T) {
	s.guest.write(t, annotated("region", s.in.name), annotated("load-balancer-id", s.balancer.ID), listening(tcp(81)), withoutKubeProxy(s.nodePorts[1]))
	assert.Equal(t, s.balancer.FloatingIP, s.guest.awaitAddress(t))
	for i, port := range []int{80, 81} {
		answers := s.Outside(lab.ClientA).Get(t, s.url(port), 1)
		require.Len(t, answers, 1, "port %d", port)
		assert.Equal(t, s.nodePorts[i], answers[0].Port)
	}
	s.web.delete(t)
	awaitAnswers(t, s.Outside(lab.ClientA), s.url(81), s.first, s.second)
	assert.Empty(t, s.Outside(lab.ClientA).Get(t, s.url(80), 1))
}

func (s *trafficStory) addMetrics(t *testing.T) {
	metricsListeners := func() []listeners.Listener {
		pages, err := listeners.List(s.in.octavia, listeners.ListOpts{LoadbalancerID: s.balancer.ID, Protocol: "PROMETHEUS"}).AllPages(t.Context())
		require.NoError(t, err)
		all, err := listeners.ExtractListeners(pages)
		require.NoError(t, err)
		return all
	}
	s.ccm.apply(t, s.guest, annotated("metrics-enable", "true"), annotated("metrics-allow-cidrs", lab.ClientA+"/32"))
	made := metricsListeners()
	require.Len(t, made, 1)
	assert.Equal(t, "ACTIVE", made[0].ProvisioningStatus)
	assert.Equal(t, []string{lab.ClientA + "/32"}, made[0].AllowedCIDRs)
	awaitAnswers(t, s.Outside(lab.ClientB), s.url(81), s.first, s.second)

	s.ccm.apply(t, s.guest, annotated("metrics-enable", ""), annotated("metrics-allow-cidrs", ""))
	assert.Empty(t, metricsListeners())
}

func (s *trafficStory) proxy(t *testing.T) {
	client := s.Outside(lab.ClientB)
	s.ccm.apply(t, s.guest, annotated("x-forwarded-for", "true"), annotated("x-forwarded-proto", "true"), annotated("x-forwarded-port", "true"))
	answer := awaitAnswers(t, client, s.url(81), s.first, s.second)
	assert.Equal(t, []string{lab.ClientB, "http", "81"}, []string{answer.ForwardedFor, answer.ForwardedProto, answer.ForwardedPort})

	ref, caFile := s.storeCertificate(t, s.in.name, s.balancer.FloatingIP)
	s.ccm.apply(t, s.guest, annotated("x-forwarded-for", ""), annotated("x-forwarded-port", ""), annotated("default-tls-container-ref", ref))
	answer = awaitAnswers(t, client.Trusting(caFile), "https://"+s.balancer.FloatingIP+":81", s.first, s.second)
	assert.Equal(t, []string{"", "https", ""}, []string{answer.ForwardedFor, answer.ForwardedProto, answer.ForwardedPort})

	s.ccm.apply(t, s.guest, annotated("default-tls-container-ref", ""), annotated("x-forwarded-proto", ""), annotated("proxy-protocol", "true"))
	assert.Equal(t, lab.ClientB, awaitAnswers(t, client, s.url(81), s.first, s.second).ProxyFor)
}

// awaitMonitored is awaitAnswers for guest's port, once that has a monitor. The lab's
// ovn provider applies a monitor only to the balancer's own address, and not to its floating IP.
func (s *trafficStory) awaitMonitored(t *testing.T, want ...*servers.Server) lab.Answer {
	t.Helper()
	if s.provider == "ovn" {
		return awaitAnswers(t, s.OnServer(s.in.name, s.spare.Name), httpURL(s.balancer.VIP, 81), want...)
	}
	return awaitAnswers(t, s.Outside(lab.ClientA), s.url(81), want...)
}

func (s *trafficStory) keepLocal(t *testing.T) {
	s.serve(t, s.second)
	s.KubeProxy(t, s.in.name, s.first.Name)
	s.KubeProxy(t, s.in.name, s.second.Name)
	s.setEndpoints(t, s.guest, s.second.Name)
	s.ccm.apply(t, s.guest, annotated("proxy-protocol", ""),
		func(svc *corev1.Service) {
			svc.Labels = nil
			svc.Spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
		})
	assert.Equal(t, podPort, s.awaitMonitored(t, s.second).Port, "kube-proxy has passed the request on")
	s.setEndpoints(t, s.guest, s.first.Name)
	s.awaitMonitored(t, s.first)
}
