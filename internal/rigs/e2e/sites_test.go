//go:build e2e && linux

package e2e_test

import (
	"context"
	"encoding/json"
	"net"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/monitors"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/regionstack/regionstack/internal/rigs/lab"
)

// siteStory is what the steps of TestSites share.
type siteStory struct {
	*cluster
	conf       string
	ccm        *controller
	dns        *net.Resolver
	east, west *site
	nodes      map[*site]*servers.Server
	// healthy and failover have those values of publish. failover prefers west.
	healthy, failover *service
	// addresses holds each Service's floating IP in each region.
	addresses map[*service]map[*site]string
}

// The node ports of healthy and failover.
const healthyPort, failoverPort = 31300, 31301

var auditedCondition = metav1.Condition{Type: "example.com/Audited", Status: metav1.ConditionTrue, Reason: "Yes", Message: "by another controller"}

// TestSites loses and drains a site under real traffic, with DNS.
func TestSites(t *testing.T) {
	c := newCluster(t)
	conf := c.bothRegions(t)
	s := &siteStory{cluster: c, conf: conf, east: c.site(t, "east"), west: c.site(t, "west"), dns: c.startCoreDNS(t)}
	s.healthy = c.service(t, "healthy", s.east, s.west)
	s.failover = c.service(t, "failover", s.east, s.west)
	s.nodes = map[*site]*servers.Server{s.east: c.server(t, "east"), s.west: c.server(t, "west")}
	s.ccm = c.start(t, launch{conf: s.conf})
	for in, server := range s.nodes {
		c.Serve(t, in.name, server.Name, healthyPort, failoverPort)
		c.join(t, server)
	}

	step(t, "both Services become ready", s.create)
	s.loseWest(t) // This is no step, since the servers must go on answering after it.
	step(t, "only west's APIs fail", func(sub *testing.T) {
		c.Freeze(sub, "west")
		s.ccm.stop(sub)
		before := []*corev1.Service{s.healthy.get(sub), s.failover.get(sub)}
		s.ccm = c.start(t, launch{conf: s.conf})
		for i, svc := range []*service{s.healthy, s.failover} {
			svc.awaitCondition(sub, "LoadBalancerSynced", "Unreachable")
			now := svc.get(sub)
			assert.Equal(sub, before[i].Status.LoadBalancer, now.Status.LoadBalancer)
			for _, kind := range []string{"LoadBalancerReady", "LoadBalancerReady.west"} {
				assert.Equal(sub, meta.FindStatusCondition(before[i].Status.Conditions, kind), meta.FindStatusCondition(now.Status.Conditions, kind))
			}
		}
	})
	step(t, "the config changes", s.reconfigure)
	step(t, "another controller's condition is the only one to stay", func(t *testing.T) {
		s.healthy.write(t, func(svc *corev1.Service) { svc.Spec.Type = corev1.ServiceTypeNodePort })
		s.failover.delete(t)
		await(t, "the clean-up", func() bool { return len(s.healthy.get(t).Finalizers) == 0 })
		left := s.healthy.get(t).Status.Conditions
		require.Len(t, left, 1)
		assert.Equal(t, auditedCondition.Message, left[0].Message)
		assert.Empty(t, s.healthy.leftovers(t, s.east, s.west))
	})
}

func (s *service) awaitCondition(t *testing.T, kind, reason string) {
	t.Helper()
	awaitEqual(t, kind+" of "+s.name, reason, func() string {
		return ptr.Deref(meta.FindStatusCondition(s.get(t).Status.Conditions, kind), metav1.Condition{}).Reason
	})
}

func (s *siteStory) create(t *testing.T) {
	s.healthy.write(t, annotated("region", "east,west"), listening(tcp(80)), withoutKubeProxy(healthyPort))
	s.failover.write(t, annotated("region", "west,east"), annotated("publish", "failover"), listening(tcp(80)), withoutKubeProxy(failoverPort))
	foreign := auditedCondition
	foreign.LastTransitionTime = metav1.Now()
	patch, err := json.Marshal(corev1.Service{Status: corev1.ServiceStatus{Conditions: []metav1.Condition{foreign}}})
	require.NoError(t, err)
	_, err = s.healthy.api.Patch(t.Context(), s.healthy.name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	require.NoError(t, err)

	s.addresses = map[*service]map[*site]string{}
	for _, svc := range []*service{s.healthy, s.failover} {
		for _, condition := range []string{"LoadBalancerReady", "LoadBalancerSynced"} {
			out, err := exec.Command(s.Kubectl(t), "--kubeconfig="+s.Kubeconfig(), "--cache-dir="+t.TempDir(),
				"wait", "--for=condition="+condition, "--timeout="+patience.String(), "service/"+svc.name).CombinedOutput()
			require.NoError(t, err, "%s", out)
		}
		described, err := exec.Command(s.Kubectl(t), "--kubeconfig="+s.Kubeconfig(), "--cache-dir="+t.TempDir(), "describe", "service/"+svc.name).Output()
		require.NoError(t, err)
		assert.Contains(t, string(described), "EnsuringLoadBalancer")
		assert.NotContains(t, string(described), "Warning")
		s.addresses[svc] = map[*site]string{}
		for in := range s.nodes {
			s.addresses[svc][in] = in.floatingIPAt(t, svc.balancers(t, in)[0].VipPortID)
		}
	}
	s.awaitDNS(t, s.healthy, s.east, s.west)
	s.awaitDNS(t, s.failover, s.west)
}

func (s *siteStory) awaitDNS(t *testing.T, svc *service, sites ...*site) {
	t.Helper()
	var want []string
	for _, in := range sites {
		want = append(want, s.addresses[svc][in])
	}
	slices.Sort(want)
	awaitEqual(t, "the DNS records of "+svc.name, want, func() []string { return svc.resolve(t.Context(), s.dns) })
}

func (s *siteStory) loseWest(t *testing.T) {
	loads := map[*service]*load{}
	for _, svc := range []*service{s.healthy, s.failover} {
		loads[svc] = startLoad(t, 250*time.Millisecond, func(number int) (sent, answered int) {
			addresses := svc.resolve(context.Background(), s.dns)
			if len(addresses) == 0 {
				return 1, 0
			}
			return 1, len(s.Outside(lab.ClientA).Get(t, httpURL(addresses[number%len(addresses)], 80), 1))
		})
	}
	for _, l := range loads {
		l.awaitMore(t, 20)
		require.Zero(t, l.now().failed)
	}

	node := s.nodes[s.west].Name
	s.Serve(t, "west", node)
	s.Freeze(t, "west")
	for _, l := range loads {
		await(t, "requests to fail", func() bool { return l.now().failed > 0 })
	}
	s.reportReady(t, node, corev1.ConditionUnknown)
	notReadyAt := time.Now()
	for svc, l := range loads {
		s.awaitDNS(t, svc, s.east)
		l.awaitMore(t, 40)
	}

	s.Start(t, "west")
	s.Serve(t, "west", node, healthyPort, failoverPort)
	s.reportReady(t, node, corev1.ConditionTrue)
	s.awaitDNS(t, s.healthy, s.east, s.west)
	s.awaitDNS(t, s.failover, s.west)
	for svc, l := range loads {
		l.awaitMore(t, 20)
		result := l.stop()
		lastFailure := result.lastFailure.Sub(notReadyAt).Round(10 * time.Millisecond)
		t.Logf("%s: the last failed request began %v after the Node turned NotReady; %d of %d failed", svc.name, lastFailure, result.failed, result.sent)
		assert.Less(t, lastFailure, 10*time.Second)
	}
}

func (s *siteStory) reconfigure(t *testing.T) {
	s.healthy.awaitCondition(t, "LoadBalancerSynced", "Synced")
	s.failover.awaitCondition(t, "LoadBalancerSynced", "Synced")
	requests := s.record(t, "octavia", "neutron")
	mount(t, s.ccm.dir, s.conf+"[LoadBalancer \"west\"]\ndrain = true\n")
	s.awaitDNS(t, s.healthy, s.east)
	s.awaitDNS(t, s.failover, s.east)
	s.healthy.awaitCondition(t, "LoadBalancerReady.west", "Drained")
	mount(t, s.ccm.dir, s.conf)
	s.awaitDNS(t, s.healthy, s.east, s.west)
	s.awaitDNS(t, s.failover, s.west)
	assert.Empty(t, writes(requests(t)))

	mount(t, s.ccm.dir, s.conf+"[LoadBalancer]\ncreate-monitor = true\n")
	for in := range s.nodes {
		awaitEqual(t, "the monitors in "+in.name, 2, func() int {
			return len(listAll(t, monitors.List(in.octavia, nil), monitors.ExtractMonitors, func(m monitors.Monitor) bool {
				isOurs := strings.HasSuffix(m.Name, s.healthy.name) || strings.HasSuffix(m.Name, s.failover.name)
				return isOurs && m.ProvisioningStatus == "ACTIVE"
			}))
		})
	}
	// The lab's amphorae send no heartbeats, so their pools are OFFLINE. That is no evidence.
	await(t, "a few polls of the members' health", func() bool {
		return len(slices.DeleteFunc(requests(t), func(r request) bool { return !strings.Contains(r.URL, "operating_status=ERROR") })) > 10
	})
	s.awaitDNS(t, s.healthy, s.east, s.west)
	s.ccm.requireRunning(t)
}
