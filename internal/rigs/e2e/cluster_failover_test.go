//go:build e2e && linux

package e2e_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/regionstack/regionstack/internal/rigs/lab"
)

var runs = flag.Int("runs", 1, "how often the tests of failover measure each figure")

// figures holds the results of the runs, by what was measured.
type figures map[string][]time.Duration

// newFigures logs the median and the worst of each at the end of the test.
func newFigures(t *testing.T) figures {
	f := figures{}
	t.Cleanup(func() {
		for _, what := range slices.Sorted(maps.Keys(f)) {
			all := slices.Sorted(slices.Values(f[what]))
			t.Logf("%s: median %v, worst %v, of %v", what, all[len(all)/2], all[len(all)-1], f[what])
		}
	})
	return f
}

func (f figures) add(t *testing.T, what string, took, goal time.Duration) {
	t.Helper()
	f[what] = append(f[what], took.Round(100*time.Millisecond))
	assert.LessOrEqual(t, took, goal, what)
}

// awaitWithdrawal returns when the status was first seen with one address.
func (s *service) awaitWithdrawal(t *testing.T) time.Time {
	t.Helper()
	await(t, "the withdrawal", func() bool { return len(s.get(t).Status.LoadBalancer.Ingress) == 1 })
	return time.Now()
}

func (c *cluster) renewalOf(t *testing.T, node string) time.Time {
	t.Helper()
	lease, err := c.kube.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(t.Context(), node, metav1.GetOptions{})
	require.NoError(t, err)
	return lease.Spec.RenewTime.Time
}

func (c *cluster) awaitRenewal(t *testing.T, node string) {
	t.Helper()
	last := c.renewalOf(t, node)
	await(t, "a renewal of "+node, func() bool { return c.renewalOf(t, node).After(last) })
}

// TestClusterFailover measures the loss of a site, with the setup of docs/resilient.md.
func TestClusterFailover(t *testing.T) {
	c := newRealCluster(t)
	c.useResilientConfig(t)
	c.applyDNS(t)
	web := c.application(t, "web")
	servers, addresses := c.awaitDNS(t), c.awaitBothRegions(t, web)
	dns := c.StartResolver(t, publicZone, servers[c.east], servers[c.west])
	delegation, err := dns.LookupNS(t.Context(), publicZone+".")
	require.NoError(t, err)
	assert.ElementsMatch(t, []*net.NS{{Host: "ns-east.example.org."}, {Host: "ns-west.example.org."}}, delegation)
	f := newFigures(t)

	failures := 0
	// fail breaks a site, and returns how long its address stayed, and what became of the requests by name.
	fail := func(t *testing.T, victim, survivor *site, reason string, breakIt func()) (withdrawal, first, last time.Duration) {
		c.awaitBothRegions(t, web)
		await(t, "both addresses in DNS", func() bool { return len(web.publicAddresses(dns)) == 2 })
		byName, toSurvivor := c.startNamedRequests(t, web, dns), c.startRequests(t, addresses[survivor])
		byName.awaitMore(t, 20)
		// The runs fail at different points between two renewals. The first is the worst: just after one.
		c.awaitRenewal(t, c.nodes[victim][0].Name)
		time.Sleep(time.Duration(failures%*runs) * 10 * time.Second / time.Duration(*runs))
		failures++
		failedAt := time.Now()
		breakIt()
		withdrawal = web.awaitWithdrawal(t).Sub(failedAt)
		web.awaitCondition(t, "LoadBalancerReady."+victim.name, reason)
		web.awaitStatus(t, addresses[survivor])
		byName.awaitMore(t, 200)
		named, direct := byName.stop(), toSurvivor.stop()
		assert.Zero(t, direct.failed, "of %d requests to the surviving address", direct.sent)
		t.Logf("%d of %d requests by name failed, and %d of %d to the surviving address", named.failed, named.sent, direct.failed, direct.sent)
		return withdrawal, named.firstFailure.Sub(failedAt), named.lastFailure.Sub(failedAt)
	}
	repeat := func(name string, run func(t *testing.T, leading, other *site)) {
		for range *runs {
			step(t, name, func(t *testing.T) {
				leading, other := c.sitesByLeader(t)
				run(t, leading, other)
			})
		}
	}

	repeat("a site dies", func(t *testing.T, leading, other *site) {
		withdrawal, first, last := fail(t, other, leading, "SiteSilent", func() { c.Kill(t, other.name) })
		f.add(t, "a site dies: the withdrawal", withdrawal, 15*time.Second)
		f.add(t, "a site dies: the first failed request", first, last)
		f.add(t, "a site dies: the last failed request", last, 22*time.Second)
	})
	repeat("a site dies with both leaders", func(t *testing.T, leading, other *site) {
		withdrawal, _, last := fail(t, leading, other, "SiteSilent", func() {
			c.Kill(t, leading.name)
			c.Signal(t, "HUP", "kube-controller-manager") // Its successor waits for the Lease.
		})
		f.add(t, "a site dies with both leaders: the withdrawal", withdrawal, 35*time.Second)
		f.add(t, "a site dies with both leaders: the last failed request", last, 42*time.Second)
	})
	c.awaitBothRegions(t, web)
	c.StartHealthCheck(t, "east="+addresses[c.east]+":80", "west="+addresses[c.west]+":80")
	repeat("an uplink is cut", func(t *testing.T, leading, other *site) {
		withdrawal, _, last := fail(t, leading, other, "ExternalCheckFailed", func() { c.Cut(t, leading.name, lab.Uplink) })
		f.add(t, "an uplink is cut: the withdrawal", withdrawal, 10*time.Second)
		f.add(t, "an uplink is cut: the last failed request", last, 17*time.Second)
	})
	step(t, "a link is cut", func(t *testing.T) {
		c.awaitBothRegions(t, web)
		_, victim := c.sitesByLeader(t)
		requests := c.startNamedRequests(t, web, dns)
		c.Cut(t, victim.name, lab.Link)
		web.awaitCondition(t, "LoadBalancerReady."+victim.name, "SiteSilent")
		requests.awaitMore(t, 140)
		assert.Zero(t, requests.stop().failed)
	})
}

// TestClusterRollouts moves the Pods of Local traffic while clients use them.
func TestClusterRollouts(t *testing.T) {
	c := newRealCluster(t)
	const labels = `  labels: {public-dns: "true"}`
	on := func(provider string) string {
		return fmt.Sprintf(`  annotations: {%sregion: "*", %slb-provider: %s}`, lbPrefix, lbPrefix, provider)
	}
	// With one Pod in each region, every rollout moves it to the other Node.
	services := map[string]*service{
		"amphora": c.application(t, "amphora", labels, on("amphora"), "replicas: 4", "replicas: 2", "seconds: 15", "seconds: 5"),
		"ovn":     c.application(t, "ovn", labels, on("ovn"), "replicas: 4", "replicas: 2"),
	}
	c.awaitOVNMonitors(t)
	var rolling sync.WaitGroup
	for provider, s := range services {
		rolling.Go(func() { t.Run(provider, func(t *testing.T) { c.measureRollouts(t, s) }) })
	}
	rolling.Wait()
}

func (c *realCluster) measureRollouts(t *testing.T, s *service) {
	podsOn := func() []string {
		return slices.Sorted(strings.FieldsSeq(c.kubectl(t, "get", "pods", "--selector=app="+s.name, "--output=jsonpath={.items[*].spec.nodeName}")))
	}
	c.kubectl(t, "rollout", "status", "deployment/"+s.name, "--timeout="+patience.String())
	addresses := c.awaitBothRegions(t, s)
	for range *runs {
		requests, rollouts, moves := c.startRequests(t, addresses[c.east], addresses[c.west]), 0, 0
		for ; requests.now().sent < 1000; rollouts++ {
			before := podsOn()
			c.kubectl(t, "rollout", "restart", "deployment/"+s.name)
			c.kubectl(t, "rollout", "status", "deployment/"+s.name, "--timeout="+patience.String())
			awaitEqual(t, "the old Pods to go", 2, func() int { return len(podsOn()) })
			if !slices.Equal(before, podsOn()) {
				moves++
			}
		}
		requests.awaitMore(t, 40)
		result := requests.stop()
		t.Logf("%s: %d of %d requests failed in %d rollouts, of which %d moved Pods", s.name, result.failed, result.sent, rollouts, moves)
		assert.Zero(t, result.failed)
		assert.NotZero(t, moves)
	}
}

// TestClusterFallback takes a region's Pods away without a preStop, while a client keeps that region's address.
func TestClusterFallback(t *testing.T) {
	c, f := newRealCluster(t), newFigures(t)
	paced := func(delay, timeout, retries string) []change {
		return []change{annotated("health-monitor-delay", delay), annotated("health-monitor-timeout", timeout), annotated("health-monitor-max-retries-down", retries)}
	}
	// Both Services have the same Pods. The second shows what the default pace of a monitor was chosen over.
	quick, other := c.service(t, "fallback"), c.service(t, "paced")
	common := []change{annotated("region", "east"), annotated("member-regions", "fallback"), listening(tcp(80)), toItsPods, withLocalTraffic, toPodsOf(quick)}
	quick.write(t, common...)
	other.write(t, append(paced("2", "1", "2"), common...)...)
	services := map[string]*service{"the default monitor": quick, "a monitor of 2 s and 2 retries": other}
	c.deploy(t, quick, c.nodes[c.west]...)
	inEast := unique("east")
	awaitOwnPods := func() {
		c.deploySet(t, inEast, quick, c.nodes[c.east]...)
		for _, s := range services {
			s.awaitCondition(t, "LoadBalancerSynced", "Synced")
			awaitAnswers(t, c.client, httpURL(s.addressIn(t, c.east), 80), c.nodes[c.east]...)
		}
	}
	for range *runs {
		awaitOwnPods()
		loads := map[string]*load{}
		for name, s := range services {
			loads[name] = c.startRequests(t, s.addressIn(t, c.east))
		}
		c.kubectl(t, "delete", "--cascade=orphan", "daemonset/"+inEast)
		lostAt := time.Now()
		require.NoError(t, c.kube.CoreV1().Pods(metav1.NamespaceDefault).DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: "set=" + inEast}))
		for name, s := range services {
			awaitAnswers(t, c.client, httpURL(s.addressIn(t, c.east), 80), c.nodes[c.west]...)
			loads[name].awaitMore(t, 60)
		}
		f.add(t, "the last failed request, with the default monitor", max(0, loads["the default monitor"].stop().lastFailure.Sub(lostAt)), 5*time.Second)
		f.add(t, "the last failed request, with the other", max(0, loads["a monitor of 2 s and 2 retries"].stop().lastFailure.Sub(lostAt)), 10*time.Second)
	}

	// A monitor that took working members down on a busy machine would send requests to west.
	awaitOwnPods()
	busy, stop := context.WithTimeout(t.Context(), 20*time.Second)
	defer stop()
	for range 4 * runtime.NumCPU() {
		go func() {
			for busy.Err() == nil {
			}
		}()
	}
	url := httpURL(quick.addressIn(t, c.east), 80)
	requests := startLoad(t, requestPeriod, func(int) (sent, answered int) {
		return 1, len(slices.DeleteFunc(c.client.Get(url, 1), func(a lab.Answer) bool { return !strings.HasPrefix(a.Server, "east") }))
	})
	<-busy.Done()
	result := requests.stop()
	require.NotZero(t, result.sent)
	assert.Zero(t, result.failed, "of %d requests on a busy machine failed, or left the region", result.sent)
}
