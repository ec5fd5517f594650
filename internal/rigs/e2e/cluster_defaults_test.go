//go:build e2e && linux

package e2e_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
)

// TestClusterDefaults has the first guide's Service, on amphora and on ovn, with real Pods and a config that has only the logins.
func TestClusterDefaults(t *testing.T) {
	c := newRealCluster(t)
	all := slices.Concat(c.nodes[c.east], c.nodes[c.west])
	services := map[string]*service{"amphora": c.service(t, "amphora"), "ovn": c.service(t, "ovn")}
	services["amphora"].write(t, annotated("region", "east,west"), listening(tcp(80)), toItsPods)
	services["ovn"].write(t, annotated("region", "east,west"), annotated("lb-provider", "ovn"), listening(tcp(80)), toItsPods)
	for _, svc := range services {
		c.deploy(t, svc, all...)
	}
	step(t, "both addresses answer", func(t *testing.T) {
		for _, svc := range services {
			svc.awaitCondition(t, "LoadBalancerSynced", "Synced")
			svc.awaitStatus(t, svc.addressIn(t, c.east), svc.addressIn(t, c.west))
			for in := range c.nodes {
				awaitAnswers(t, c.client, httpURL(svc.addressIn(t, in), 80), all...)
			}
		}
	})
	survivor, victim := c.sitesByLeader(t)

	step(t, "a dead Node gets no request", func(t *testing.T) {
		if testing.Short() {
			t.Skip("Kubernetes takes a minute to notice")
		}
		loads := map[string]*load{}
		for provider, svc := range services {
			loads[provider] = c.startRequests(t, svc.addressIn(t, victim))
		}
		dead := c.nodes[victim][1].Name
		c.Kill(t, victim.name, dead)
		c.awaitNode(t, dead, "not Ready", func(n *corev1.Node) bool { return !isReady(n) })
		notReadyAt := time.Now()
		for provider, svc := range services {
			svc.awaitMembersInUse(t, victim, c.nodes[victim][:1])
			loads[provider].awaitMore(t, 100)
			lastFailure := loads[provider].stop().lastFailure.Sub(notReadyAt)
			t.Logf("%s: the last failed request began %v after the Node turned NotReady", provider, lastFailure.Round(100*time.Millisecond))
			assert.Less(t, lastFailure, 20*time.Second, provider)
		}
	})
	step(t, "a dead site leaves the status", func(t *testing.T) {
		c.awaitNode(t, c.nodes[victim][1].Name, "Ready", isReady)
		diedAt := time.Now()
		c.Kill(t, victim.name)
		for _, svc := range services {
			await(t, "the withdrawal", func() bool { return len(svc.get(t).Status.LoadBalancer.Ingress) == 1 })
		}
		t.Logf("the addresses left the status %v after the site's death", time.Since(diedAt).Round(100*time.Millisecond))
		for _, svc := range services {
			svc.awaitStatus(t, svc.addressIn(t, survivor))
			awaitAnswers(t, c.client, httpURL(svc.addressIn(t, survivor), 80), c.nodes[survivor]...)
		}
	})
}
