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

	"github.com/regionstack/regionstack/internal/rigs/lab"
)

// trafficStory is what the steps of TestClusterTraffic share, for one provider in one region.
type trafficStory struct {
	*realCluster
	provider      string
	in            *site
	first, second *servers.Server
	// web founds the balancer, and guest shares it.
	web, guest *service
	// nodePorts are those of web and of guest. Each server answers there itself, without kube-proxy.
	nodePorts [2]int
	balancer  balancer
}

// TestClusterTraffic sends real packets through real balancers: ovn in east, and amphora in west.
func TestClusterTraffic(t *testing.T) {
	c := newRealCluster(t)
	for _, s := range []*trafficStory{
		{realCluster: c, provider: "ovn", in: c.east, nodePorts: [2]int{31000, 31001}},
		{realCluster: c, provider: "amphora", in: c.west, nodePorts: [2]int{31100, 31101}},
	} {
		t.Run(s.provider, func(t *testing.T) {
			t.Parallel()
			s.first, s.second = c.nodes[s.in][0], c.nodes[s.in][1]
			s.web, s.guest = c.service(t, "web"), c.service(t, "guest")
			s.serve(t, s.first)
			s.serve(t, s.second)
			s.tell(t)
		})
	}
}

func (s *trafficStory) tell(t *testing.T) {
	step(t, "the first request succeeds", s.create)
	step(t, "every member answers", func(t *testing.T) { awaitAnswers(t, s.client, s.url(80), s.first, s.second) })
	if s.provider == "ovn" {
		step(t, "UDP", func(t *testing.T) {
			assert.Equal(t, s.nodePorts[0], s.client.SendUDP(t, s.balancer.FloatingIP+":80").Port)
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
		s.ccm.apply(t, s.guest, annotated("enable-health-monitor", "true"), annotated("health-monitor-max-retries-down", "1"))
		s.Serve(t, s.in.name, s.second.Name)
		awaitAnswers(t, s.client, s.url(81), s.first)
	})
	step(t, "Local traffic", s.keepLocal)
}

func (s *trafficStory) serve(t *testing.T, server *servers.Server) {
	s.Serve(t, s.in.name, server.Name, s.nodePorts[0], s.nodePorts[1])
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
	require.Len(t, s.client.Get(httpURL(address, 80), 1), 1)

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
	awaitAnswers(t, s.client, s.url(80), s.first, s.second)
}

func (s *trafficStory) restrict(t *testing.T) {
	ranges := func(all ...string) change {
		return func(svc *corev1.Service) { svc.Spec.LoadBalancerSourceRanges = all }
	}
	s.ccm.apply(t, s.web, ranges(lab.ClientA+"/32"))
	await(t, "the other client to be blocked", func() bool { return len(s.Outside(lab.ClientB).Get(s.url(80), 4)) == 0 })
	awaitAnswers(t, s.client, s.url(80), s.first, s.second)

	s.ccm.apply(t, s.web, ranges())
	awaitAnswers(t, s.Outside(lab.ClientB), s.url(80), s.first, s.second)
}

func (s *trafficStory) changeNodes(t *testing.T) {
	step(t, "joins", func(t *testing.T) {
		spare := s.addNodes(t, s.in, s.server(t, s.in.name))[0]
		s.serve(t, spare)
		awaitAnswers(t, s.client, s.url(80), s.first, s.second, spare)
	})
	s.web.awaitMembersInUse(t, s.in, s.nodes[s.in])
	awaitAnswers(t, s.client, s.url(80), s.first, s.second)
}

func (s *trafficStory) share(t *testing.T) {
	s.guest.write(t, annotated("region", s.in.name), annotated("load-balancer-id", s.balancer.ID), listening(tcp(81)), withoutKubeProxy(s.nodePorts[1]))
	assert.Equal(t, s.balancer.FloatingIP, s.guest.awaitAddress(t))
	for i, port := range []int{80, 81} {
		answers := s.client.Get(s.url(port), 1)
		require.Len(t, answers, 1, "port %d", port)
		assert.Equal(t, s.nodePorts[i], answers[0].Port)
	}
	s.web.delete(t)
	awaitAnswers(t, s.client, s.url(81), s.first, s.second)
	assert.Empty(t, s.client.Get(s.url(80), 1))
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

	ref, certificate := s.storeCertificate(t, s.in.name, s.balancer.FloatingIP)
	s.ccm.apply(t, s.guest, annotated("x-forwarded-for", ""), annotated("x-forwarded-port", ""), annotated("default-tls-container-ref", ref))
	answer = awaitAnswers(t, client.Trusting(certificate), "https://"+s.balancer.FloatingIP+":81", s.first, s.second)
	assert.Equal(t, []string{"", "https", ""}, []string{answer.ForwardedFor, answer.ForwardedProto, answer.ForwardedPort})

	s.ccm.apply(t, s.guest, annotated("default-tls-container-ref", ""), annotated("x-forwarded-proto", ""), annotated("proxy-protocol", "true"))
	answer = awaitAnswers(t, client, s.url(81), s.first, s.second)
	assert.Equal(t, lab.ClientB, answer.ProxyFor)
	assert.Equal(t, 1, answer.ProxyVersion)

	s.ccm.apply(t, s.guest, annotated("proxy-protocol", "v2"))
	answer = awaitAnswers(t, client, s.url(81), s.first, s.second)
	assert.Equal(t, lab.ClientB, answer.ProxyFor)
	assert.Equal(t, 2, answer.ProxyVersion)
}

func (s *trafficStory) keepLocal(t *testing.T) {
	s.Serve(t, s.in.name, s.first.Name)
	s.deploy(t, s.guest, s.second)
	s.ccm.apply(t, s.guest, annotated("proxy-protocol", ""), toItsPods, withLocalTraffic)
	assert.Equal(t, podPort, awaitAnswers(t, s.client, s.url(81), s.second).Port, "kube-proxy has passed the request on")
	s.deploy(t, s.guest, s.first)
	awaitAnswers(t, s.client, s.url(81), s.first)
}
