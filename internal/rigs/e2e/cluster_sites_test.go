//go:build e2e && linux

package e2e_test

import (
	"context"
	"encoding/json"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// siteStory is what the steps of TestClusterSites share.
type siteStory struct {
	*realCluster
	dns *net.Resolver
	// healthy and failover have those values of publish. failover prefers west.
	healthy, failover *service
	// addresses holds each Service's floating IP in each region.
	addresses map[*service]map[*site]string
}

var auditedCondition = metav1.Condition{Type: "example.com/Audited", Status: metav1.ConditionTrue, Reason: "Yes", Message: "by another controller"}

// TestClusterSites loses and drains a site under real traffic, with DNS.
func TestClusterSites(t *testing.T) {
	c := newRealCluster(t)
	s := &siteStory{realCluster: c, dns: c.startCoreDNS(t), healthy: c.service(t, "healthy"), failover: c.service(t, "failover")}
	for _, svc := range []*service{s.healthy, s.failover} {
		c.deploy(t, svc, slices.Concat(c.nodes[c.east], c.nodes[c.west])...)
	}

	step(t, "both Services become ready", s.create)
	step(t, "west dies and returns", s.loseWest)
	step(t, "only west's APIs fail", func(sub *testing.T) {
		c.Freeze(sub, "west")
		before := []*corev1.Service{s.healthy.get(sub), s.failover.get(sub)}
		c.kubectl(sub, "--namespace=kube-system", "delete", "pods", "--all")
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
	s.healthy.write(t, annotated("region", "east,west"), listening(tcp(80)), toItsPods, withLocalTraffic)
	s.failover.write(t, annotated("region", "west,east"), annotated("publish", "failover"), listening(tcp(80)), toItsPods, withLocalTraffic)
	foreign := auditedCondition
	foreign.LastTransitionTime = metav1.Now()
	patch, err := json.Marshal(corev1.Service{Status: corev1.ServiceStatus{Conditions: []metav1.Condition{foreign}}})
	require.NoError(t, err)
	_, err = s.healthy.api.Patch(t.Context(), s.healthy.name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	require.NoError(t, err)

	s.addresses = map[*service]map[*site]string{}
	for _, svc := range []*service{s.healthy, s.failover} {
		for _, condition := range []string{"LoadBalancerReady", "LoadBalancerSynced"} {
			s.kubectl(t, "wait", "--for=condition="+condition, "--timeout="+patience.String(), "service/"+svc.name)
		}
		described := s.kubectl(t, "describe", "service/"+svc.name)
		assert.Contains(t, described, "EnsuringLoadBalancer")
		assert.NotContains(t, described, "Warning")
		s.addresses[svc] = map[*site]string{}
		for in := range s.nodes {
			s.addresses[svc][in] = svc.addressIn(t, in)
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
			return 1, len(s.client.Get(httpURL(addresses[number%len(addresses)], 80), 1))
		})
	}
	for _, l := range loads {
		l.awaitMore(t, 20)
		require.Zero(t, l.now().failed)
	}

	diedAt := time.Now()
	s.Kill(t, "west")
	for svc, l := range loads {
		s.awaitDNS(t, svc, s.east)
		l.awaitMore(t, 40)
	}

	s.Revive(t, "west")
	s.awaitDNS(t, s.healthy, s.east, s.west)
	s.awaitDNS(t, s.failover, s.west)
	for svc, l := range loads {
		l.awaitMore(t, 20)
		result := l.stop()
		lastFailure := result.lastFailure.Sub(diedAt).Round(10 * time.Millisecond)
		t.Logf("%s: the last failed request began %v after the site's death; %d of %d failed", svc.name, lastFailure, result.failed, result.sent)
		assert.Less(t, lastFailure, 45*time.Second)
	}
}

func (s *siteStory) reconfigure(t *testing.T) {
	s.healthy.awaitCondition(t, "LoadBalancerSynced", "Synced")
	s.failover.awaitCondition(t, "LoadBalancerSynced", "Synced")
	requests := s.record(t, "octavia", "neutron")
	s.configure(t, "[LoadBalancer \"west\"]\ndrain = true\n")
	s.awaitDNS(t, s.healthy, s.east)
	s.awaitDNS(t, s.failover, s.east)
	s.healthy.awaitCondition(t, "LoadBalancerReady.west", "Drained")
	s.configure(t, "")
	s.awaitDNS(t, s.healthy, s.east, s.west)
	s.awaitDNS(t, s.failover, s.west)
	assert.Empty(t, writes(requests(t)))
}
