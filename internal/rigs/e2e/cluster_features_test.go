//go:build e2e && linux

package e2e_test

import (
	"context"
	"net/netip"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

var providers = []string{"amphora", "ovn"}

func inFamilies(families ...corev1.IPFamily) change {
	return func(svc *corev1.Service) {
		svc.Spec.IPFamilies = families
		if len(families) > 1 {
			svc.Spec.IPFamilyPolicy = new(corev1.IPFamilyPolicyRequireDualStack)
		}
	}
}

func TestClusterIPv6(t *testing.T) {
	c := newRealCluster(t)
	network := routedNetwork(t, c.east.neutron, c.east.ids.Router, map[gophercloud.IPVersion]string{4: "10.82.0.0/24", 6: "fd00:82::/64"})
	made := c.servers(t, "east", 3, servers.Network{UUID: network})
	nodes, neighbour := c.addNodes(t, c.east, made[:2]...), c.OnServer(t, "east", made[2].Name)
	members := c.onlyOn(t, unique("ipv6"), nodes...)
	for _, node := range nodes {
		c.Serve(t, "east", node.Name, 31600, 31601, 31602, 31603)
	}
	for i, provider := range providers {
		for j, families := range [][]corev1.IPFamily{{corev1.IPv6Protocol}, {corev1.IPv4Protocol, corev1.IPv6Protocol}} {
			t.Run(provider+map[int]string{0: " single-stack", 1: " dual-stack"}[j], func(t *testing.T) {
				svc := c.service(t, "ipv6")
				c.ccm.apply(t, svc, members, annotated("lb-provider", provider), listening(tcp(80)), withoutKubeProxy(31600+2*i+j), inFamilies(families...))
				ingress := svc.get(t).Status.LoadBalancer.Ingress
				require.Len(t, ingress, len(families))
				for _, entry := range ingress {
					client := c.client
					if netip.MustParseAddr(entry.IP).Is6() { // The lab's Internet has no IPv6.
						client = neighbour
					}
					awaitAnswers(t, client, httpURL(entry.IP, 80), nodes...)
				}
			})
		}
	}
}

func TestClusterStatelessGroups(t *testing.T) {
	const nodePort = 31610
	c := newRealCluster(t)
	group, err := groups.Create(t.Context(), c.east.neutron, groups.CreateOpts{Name: unique("stateless"), Stateful: new(false)}).Extract()
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, groups.Delete(context.Background(), c.east.neutron, group.ID).Err) })
	node := c.addNodes(t, c.east, c.CreateServer(t, "east", servers.CreateOpts{Name: unique("server"), SecurityGroups: []string{group.ID}}))[0]
	c.Serve(t, "east", node.Name, nodePort)

	svc := c.service(t, "stateless")
	c.ccm.apply(t, svc, c.onlyOn(t, svc.name, node), listening(tcp(80)), withoutKubeProxy(nodePort))
	awaitAnswers(t, c.client, httpURL(svc.awaitAddress(t), 80), node)
	assert.False(t, c.east.groups(t, svc.name)[0].Stateful)
}

func TestClusterWithdrawsARegionThatCannotServe(t *testing.T) {
	c := newRealCluster(t)
	t.Run("NoEndpoints", func(t *testing.T) {
		svc := c.service(t, "local")
		c.deploy(t, svc, c.nodes[c.east][0], c.nodes[c.west][0])
		c.ccm.apply(t, svc, annotated("region", "east,west"), listening(tcp(80)), toItsPods, withLocalTraffic)
		svc.awaitStatus(t, svc.addressIn(t, c.east), svc.addressIn(t, c.west))
		c.deploy(t, svc, c.nodes[c.east][0])
		svc.awaitCondition(t, "LoadBalancerReady.west", "NoEndpoints")
		svc.awaitStatus(t, svc.addressIn(t, c.east))
		awaitAnswers(t, c.client, httpURL(svc.addressIn(t, c.east), 80), c.nodes[c.east][0])
	})
	// The lab's amphorae send no heartbeats, so only ovn reports its members' health.
	t.Run("MembersDown", func(t *testing.T) {
		const nodePort = 31620
		for in, nodes := range c.nodes {
			for _, node := range nodes {
				c.Serve(t, in.name, node.Name, nodePort)
			}
		}
		svc := c.service(t, "monitored")
		c.ccm.apply(t, svc, annotated("region", "east,west"), annotated("lb-provider", "ovn"), annotated("enable-health-monitor", "true"),
			listening(tcp(80)), withoutKubeProxy(nodePort))
		svc.awaitStatus(t, svc.addressIn(t, c.east), svc.addressIn(t, c.west))
		for _, node := range c.nodes[c.west] {
			c.Serve(t, "west", node.Name)
		}
		svc.awaitCondition(t, "LoadBalancerReady.west", "MembersDown")
		svc.awaitStatus(t, svc.addressIn(t, c.east))
	})
}
