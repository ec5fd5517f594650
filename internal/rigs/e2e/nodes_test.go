//go:build e2e && linux

package e2e_test

import (
	"fmt"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	cloudapi "k8s.io/cloud-provider/api"
)

// The script run repeats this test, by name, with one Keystone for both regions.
func TestInitialisesNodesOfBothRegions(t *testing.T) {
	c := newCluster(t)
	t.Logf("the regions share a Keystone: %t", c.SharedKeystone())
	east := c.CreateServer(t, "east", servers.CreateOpts{Name: unique("server"), AvailabilityZone: "az1"})
	west := c.CreateServer(t, "west", servers.CreateOpts{
		Name: unique("server"), AvailabilityZone: "az2", FlavorRef: c.flavorID(t, "west", "m1.large"),
	})
	floatingIP := c.addFloatingIP(t, "west", west.ID)
	c.start(t, launch{conf: c.bothRegions(t)})

	for _, tc := range []struct {
		region, zone, flavor string
		server               *servers.Server
		external             []corev1.NodeAddress
	}{
		{"east", "az1", "m1.small", east, nil},
		{"west", "west-az2", "m1.large", west, []corev1.NodeAddress{{Type: corev1.NodeExternalIP, Address: floatingIP}}},
	} {
		for evidence, node := range map[string]*corev1.Node{
			"name":        joining(tc.server.Name, ""),
			"system UUID": joining(unique("renamed"), tc.server.ID),
		} {
			t.Run(tc.region+" by "+evidence, func(t *testing.T) {
				c.create(t, node)
				got := c.awaitInitialised(t, node.Name)

				assert.Equal(t, "openstack://"+tc.region+"/"+tc.server.ID, got.Spec.ProviderID)
				assert.Subset(t, got.Labels, map[string]string{
					corev1.LabelTopologyRegion:      tc.region,
					corev1.LabelTopologyZone:        tc.zone,
					corev1.LabelInstanceTypeStable:  tc.flavor,
					"node.openstack.org/project-id": c.IDs(t, tc.region).Project,
				})
				want := []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: c.port(t, tc.region, tc.server.ID).FixedIPs[0].IPAddress}}
				want = append(want, tc.external...)
				want = append(want, corev1.NodeAddress{Type: corev1.NodeHostName, Address: node.Name})
				assert.Equal(t, want, got.Status.Addresses)
			})
		}
	}
}

func TestNodesFollowTheirServers(t *testing.T) {
	c := newCluster(t)
	all := c.servers(t, "west", 3)
	running, off, deleted := all[0], all[1], all[2]
	c.create(t,
		notReady("running", "openstack:///"+running.ID),
		notReady("off", "openstack:///"+off.ID),
		notReady("deleted-legacy", "openstack:///"+deleted.ID),
		joining("deleted-regional", deleted.ID),
	)
	c.start(t, launch{conf: c.bothRegions(t)})
	c.awaitInitialised(t, "deleted-regional")

	// The default region, east, knows none of these servers.
	c.awaitLifecyclePass(t)
	for _, name := range []string{"running", "off", "deleted-legacy", "deleted-regional"} {
		assert.False(t, hasTaint(c.node(t, name), cloudapi.TaintNodeShutdown), "Node %s is tainted while its server runs", name)
	}

	c.StopServer(t, "west", off.ID)
	c.DeleteServer(t, "west", deleted.ID)
	c.awaitNode(t, "off", "tainted", func(node *corev1.Node) bool { return hasTaint(node, cloudapi.TaintNodeShutdown) })
	c.awaitRemoved(t, "deleted-legacy")
	c.awaitRemoved(t, "deleted-regional")

	c.awaitLifecyclePass(t)
	assert.ElementsMatch(t, []string{"running", "off"}, c.nodeNames(t))
	assert.False(t, hasTaint(c.node(t, "running"), cloudapi.TaintNodeShutdown))
}

func TestNameInBothRegionsWaitsForSystemUUID(t *testing.T) {
	c := newCluster(t)
	name := unique("twin")
	c.CreateServer(t, "east", servers.CreateOpts{Name: name})
	west := c.CreateServer(t, "west", servers.CreateOpts{Name: name})
	c.create(t, joining(name, ""))
	ccm := c.start(t, launch{conf: c.bothRegions(t)})

	reason := ccm.awaitInitError(t, name)
	assert.Contains(t, reason, "east")
	assert.Contains(t, reason, "west")
	c.awaitLifecyclePass(t)
	waiting := c.node(t, name)
	assert.Empty(t, waiting.Spec.ProviderID)
	assert.True(t, hasTaint(waiting, cloudapi.TaintExternalCloudProvider))

	c.report(t, name, fmt.Sprintf(`{"nodeInfo":{"systemUUID":%q}}`, west.ID))
	assert.Equal(t, "openstack://west/"+west.ID, c.awaitInitialised(t, name).Spec.ProviderID)
}

// To the login east-other, Nova answers 404 for each of demo's servers, as it does for a deleted one.
func TestAWrongProjectLosesNoNode(t *testing.T) {
	c := newCluster(t)
	all := c.servers(t, "east", 3)
	deleted := all[2]
	// OCCM gives a Node one of these two forms of provider ID, and no project label.
	c.create(t,
		notReady("plain", "openstack:///"+all[0].ID),
		notReady("regional", "openstack://east/"+all[1].ID),
		notReady("deleted", "openstack:///"+deleted.ID),
	)
	c.DeleteServer(t, "east", deleted.ID)

	ccm := c.start(t, launch{conf: global("", c.Region(t, "east-other"))})
	c.awaitLifecyclePass(t)
	c.awaitLifecyclePass(t)
	require.ElementsMatch(t, []string{"plain", "regional", "deleted"}, c.nodeNames(t))
	for _, name := range c.nodeNames(t) {
		assert.NotContains(t, c.node(t, name).Labels, "node.openstack.org/project-id", name)
	}
	ccm.stop(t)

	// The right login finds the other servers, so its 404 counts.
	c.start(t, launch{conf: global("", c.Region(t, "east"))})
	c.awaitRemoved(t, "deleted")
	for _, name := range []string{"plain", "regional"} {
		c.awaitNode(t, name, "labelled with its project", func(node *corev1.Node) bool {
			return node.Labels["node.openstack.org/project-id"] == c.IDs(t, "east").Project
		})
	}
}
