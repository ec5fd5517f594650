//go:build e2e && linux

package e2e_test

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/regionstack/regionstack/internal/rigs/lab"
)

// This file applies docs/resilient.md to the real cluster.

const publicZone = "lb.example.org"

// fromResilientPage returns the page's first block of code in a language.
func fromResilientPage(t *testing.T, language string) string {
	t.Helper()
	page, err := os.ReadFile("../../../docs/resilient.md")
	require.NoError(t, err)
	block := regexp.MustCompile("(?s)```" + language + "\n(.*?)```").FindSubmatch(page)
	require.NotNil(t, block, language)
	return string(block[1])
}

// replaced takes pairs of texts. The first of each must occur.
func replaced(t *testing.T, text string, pairs ...string) string {
	t.Helper()
	for pair := range slices.Chunk(pairs, 2) {
		require.Contains(t, text, pair[0])
		text = strings.ReplaceAll(text, pair[0], pair[1])
	}
	return text
}

// applyManifests keeps them until the end of the test.
func (c *realCluster) applyManifests(t *testing.T, text string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "manifests.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	t.Cleanup(func() { c.kubectl(t, "delete", "--ignore-not-found", "--filename="+path) })
	c.kubectl(t, "apply", "--filename="+path)
}

// useResilientConfig lasts until the end of the test. Until StartHealthCheck, nothing answers at its URLs.
func (c *realCluster) useResilientConfig(t *testing.T) {
	t.Helper()
	t.Cleanup(func() { c.configure(t, "") })
	c.configure(t, replaced(t, fromResilientPage(t, "ini"), "http://check.example.org:8090", lab.HealthCheckURL))
}

// application applies the page's Service and Deployment under a new name, with the lab's image and these further replacements.
func (c *realCluster) application(t *testing.T, prefix string, pairs ...string) *service {
	t.Helper()
	const echo = `image: localhost/echo:lab
          args: [$(NODE), "8080"]
          env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]`
	s := c.service(t, prefix)
	c.applyManifests(t, replaced(t, fromResilientPage(t, "yaml"), append(pairs, "image: your-application:1.0", echo, ": web", ": "+s.name)...))
	return s
}

// awaitBothRegions returns once all Nodes are Ready, and the Service publishes both regions, whose addresses answer.
func (c *realCluster) awaitBothRegions(t *testing.T, s *service) map[*site]string {
	t.Helper()
	s.awaitCondition(t, "LoadBalancerSynced", "Synced")
	addresses := map[*site]string{}
	for in, nodes := range c.nodes {
		for _, node := range nodes {
			c.awaitNode(t, node.Name, "Ready", isReady)
		}
		s.awaitCondition(t, "LoadBalancerReady."+in.name, "Serving")
		addresses[in] = s.addressIn(t, in)
		await(t, "answers in "+in.name, func() bool { return len(c.client.Get(httpURL(addresses[in], 80), 20)) == 20 })
	}
	return addresses
}

// awaitOVNMonitors waits until OVN's monitors have heard from all members. A subnet's first monitor can take a healthy
// member for dead for most of a minute: see "Faults of ovn" in loadbalancer/README.md.
func (c *realCluster) awaitOVNMonitors(t *testing.T) {
	t.Helper()
	for in := range c.nodes {
		await(t, "OVN's monitors in "+in.name, func() bool { return c.OVNMembersAreOnline(t, in.name) })
	}
}

// applyDNS applies examples/dns. The Service is on ovn, since the lab's amphorae pass no UDP.
func (c *realCluster) applyDNS(t *testing.T) {
	t.Helper()
	manifests, err := os.ReadFile("../../../examples/dns/coredns.yaml")
	require.NoError(t, err)
	t.Cleanup(func() {
		for in := range c.nodes {
			in.purge(t, "public-dns") // It keeps its floating IPs.
		}
	})
	c.applyManifests(t, replaced(t, string(manifests), "coredns/coredns:1.12.1", "localhost/coredns:lab",
		"  annotations:\n", "  annotations:\n    "+lbPrefix+"lb-provider: ovn\n"))
}

// awaitDNS returns the addresses of the servers of applyDNS.
func (c *realCluster) awaitDNS(t *testing.T) map[*site]string {
	t.Helper()
	s := &service{name: "public-dns", api: c.kube.CoreV1().Services("public-dns")}
	s.awaitCondition(t, "LoadBalancerSynced", "Synced")
	c.kubectl(t, "rollout", "status", "--namespace=public-dns", "deployment/public-dns", "--timeout="+patience.String())
	return map[*site]string{c.east: s.addressIn(t, c.east), c.west: s.addressIn(t, c.west)}
}

// publicAddresses returns the Service's addresses in DNS, sorted. A lookup that fails gives none.
func (s *service) publicAddresses(dns *net.Resolver) []string {
	ctx, cancel := context.WithTimeout(context.Background(), lab.RequestTimeout)
	defer cancel()
	found, _ := dns.LookupNetIP(ctx, "ip4", s.name+".default."+publicZone+".")
	var addresses []string
	for _, address := range found {
		addresses = append(addresses, address.Unmap().String())
	}
	slices.Sort(addresses)
	return addresses
}

// startNamedRequests looks the Service's name up for each request, and uses one address without trying another.
func (c *realCluster) startNamedRequests(t *testing.T, s *service, dns *net.Resolver) *load {
	return startLoad(t, requestPeriod, func(number int) (sent, answered int) {
		addresses := s.publicAddresses(dns)
		if len(addresses) == 0 {
			return 1, 0
		}
		return 1, len(c.client.Get(httpURL(addresses[number%len(addresses)], 80), 1))
	})
}

// watchForWithdrawals fails the test, at its end, if the Service's status has listed only one address meanwhile.
func (s *service) watchForWithdrawals(t *testing.T, c *cluster) {
	t.Helper()
	withdrawals := func() int {
		events, err := c.kube.CoreV1().Events(metav1.NamespaceDefault).List(context.Background(), metav1.ListOptions{
			FieldSelector: "reason=RegionWithdrawn,involvedObject.name=" + s.name,
		})
		require.NoError(t, err)
		count := 0
		for _, e := range events.Items {
			count += int(e.Count)
		}
		return count
	}
	before := withdrawals()
	t.Cleanup(func() {
		svc, err := s.api.Get(context.Background(), s.name, metav1.GetOptions{})
		require.NoError(t, err)
		assert.Len(t, svc.Status.LoadBalancer.Ingress, 2)
		assert.Equal(t, before, withdrawals(), "events RegionWithdrawn")
	})
}
