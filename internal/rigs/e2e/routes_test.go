//go:build e2e && linux

package e2e_test

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// routedNetwork returns a new network that is attached to a router until the end of the test.
func routedNetwork(t *testing.T, neutron *gophercloud.ServiceClient, routerID string, cidrs map[gophercloud.IPVersion]string) string {
	t.Helper()
	ctx := context.WithoutCancel(t.Context())
	network, err := networks.Create(ctx, neutron, networks.CreateOpts{Name: unique("routed")}).Extract()
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, networks.Delete(ctx, neutron, network.ID).Err) })
	for version, cidr := range cidrs {
		subnet, err := subnets.Create(ctx, neutron, subnets.CreateOpts{NetworkID: network.ID, IPVersion: version, CIDR: cidr}).Extract()
		require.NoError(t, err)
		require.NoError(t, routers.AddInterface(ctx, neutron, routerID, routers.AddInterfaceOpts{SubnetID: subnet.ID}).Err)
		t.Cleanup(func() {
			assert.NoError(t, routers.RemoveInterface(ctx, neutron, routerID, routers.RemoveInterfaceOpts{SubnetID: subnet.ID}).Err)
		})
	}
	return network.ID
}

func TestRoutesPodsAndSparesStrangers(t *testing.T) {
	c := newCluster(t)
	ctx, neutron := context.WithoutCancel(t.Context()), c.Network(t, "east")
	router, err := routers.Create(ctx, neutron, routers.CreateOpts{Name: unique("router")}).Extract()
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, routers.Delete(ctx, neutron, router.ID).Err) })
	ours := routedNetwork(t, neutron, router.ID, map[gophercloud.IPVersion]string{4: "10.79.0.0/24", 6: "fd00:79::/64"})
	routedNetwork(t, neutron, router.ID, map[gophercloud.IPVersion]string{4: "10.80.0.0/24"})
	setRoutes := func(routes []routers.Route) {
		require.NoError(t, routers.Update(ctx, neutron, router.ID, routers.UpdateOpts{Routes: &routes}).Err)
	}
	t.Cleanup(func() { setRoutes([]routers.Route{}) })
	awaitRoutes := func(what string, want []routers.Route) {
		await(t, what, func() bool {
			got, err := routers.Get(ctx, neutron, router.ID).Extract()
			require.NoError(t, err)
			return len(got.Routes) == len(want) && !slices.ContainsFunc(want, func(r routers.Route) bool { return !slices.Contains(got.Routes, r) })
		})
	}
	pairsOf := func(serverID string) (all []string) {
		for _, pair := range c.port(t, "east", serverID).AllowedAddressPairs {
			all = append(all, pair.IPAddress)
		}
		return all
	}

	strangers := []routers.Route{
		{DestinationCIDR: "10.244.77.0/24", NextHop: "10.80.0.9"},  // another cluster's
		{DestinationCIDR: "10.244.0.0/14", NextHop: "10.79.0.250"}, // a VPN's
	}
	setRoutes(strangers)
	want := slices.Clone(strangers)
	var nodes []*corev1.Node
	for i, server := range c.servers(t, "east", 2, servers.Network{UUID: ours}) {
		node := joining(server.Name, server.ID)
		node.Spec.PodCIDRs = []string{fmt.Sprintf("10.244.%d.0/24", i+1), fmt.Sprintf("fd00:244:0:%d::/64", i+1)}
		for _, ip := range c.port(t, "east", server.ID).FixedIPs {
			cidr := node.Spec.PodCIDRs[0]
			if strings.Contains(ip.IPAddress, ":") {
				cidr = node.Spec.PodCIDRs[1]
			}
			want = append(want, routers.Route{DestinationCIDR: cidr, NextHop: ip.IPAddress})
		}
		nodes = append(nodes, node)
	}
	c.create(t, nodes...)
	c.start(t, launch{
		conf:  global("", c.Region(t, "east")) + "[Route]\nrouter-id = " + router.ID + "\n",
		flags: []string{"--allocate-node-cidrs", "--cluster-cidr=10.244.0.0/16,fd00:244::/56", "--route-reconciliation-period=1s"},
	})
	for _, node := range nodes {
		c.awaitNode(t, node.Name, "routed", func(node *corev1.Node) bool {
			return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Reason == "RouteCreated" })
		})
		assert.ElementsMatch(t, node.Spec.PodCIDRs, pairsOf(node.Status.NodeInfo.SystemUUID))
	}
	awaitRoutes("the Nodes' routes", want)

	c.sendBetweenPods(t, nodes[0], nodes[1])

	living, dead := nodes[0], nodes[1]
	c.DeleteServer(t, "east", dead.Status.NodeInfo.SystemUUID)
	require.NoError(t, c.kube.CoreV1().Nodes().Delete(ctx, living.Name, metav1.DeleteOptions{}))
	awaitRoutes("only the strangers' routes to be left", strangers)
	assert.Empty(t, pairsOf(living.Status.NodeInfo.SystemUUID))
}

// sendBetweenPods expects a Pod on one Node to reach a Pod on another, in each family, from its own address.
func (c *cluster) sendBetweenPods(t *testing.T, from, to *corev1.Node) {
	t.Helper()
	ctx, neutron := context.WithoutCancel(t.Context()), c.Network(t, "east")
	c.Serve(t, "east", to.Name, podPort)
	for i, family := range []rules.RuleEtherType{rules.EtherType4, rules.EtherType6} {
		// Routes do not open security groups. That is for whoever builds the cluster.
		rule, err := rules.Create(ctx, neutron, rules.CreateOpts{
			SecGroupID: c.port(t, "east", to.Status.NodeInfo.SystemUUID).SecurityGroups[0],
			Direction:  rules.DirIngress, EtherType: family, RemoteIPPrefix: from.Spec.PodCIDRs[i],
		}).Extract()
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, rules.Delete(ctx, neutron, rule.ID).Err) })

		addPod := func(node *corev1.Node) string {
			address := netip.MustParsePrefix(node.Spec.PodCIDRs[i]).Addr().Next().String()
			c.OnServer(t, "east", node.Name).Run(t, "ip", "address", "add", address, "dev", "lo")
			return address
		}
		source, target := addPod(from), addPod(to)
		answer := awaitAnswers(t, c.OnServer(t, "east", from.Name).From(source), httpURL(target, podPort), &servers.Server{Name: to.Name})
		assert.Equal(t, source, answer.Client)
	}
}
