//go:build e2e && linux

package e2e_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	cloudapi "k8s.io/cloud-provider/api"

	"github.com/regionstack/regionstack/instances"
)

func TestClusterNodesFollowTheirServers(t *testing.T) {
	c := newRealCluster(t)
	server := c.addNodes(t, c.west, c.server(t, "west"))[0]
	node := c.node(t, server.Name)
	assert.Equal(t, "openstack://west/"+server.ID, node.Spec.ProviderID)
	assert.Equal(t, "west", node.Labels[corev1.LabelTopologyRegion])
	assert.Equal(t, c.west.ids.Project, node.Labels[instances.LabelProjectID])

	c.StopServer(t, "west", server.ID)
	c.awaitNode(t, server.Name, "tainted as shut down", func(n *corev1.Node) bool { return hasTaint(n, cloudapi.TaintNodeShutdown) })
	c.DeleteServer(t, "west", server.ID)
	c.awaitRemoved(t, server.Name)
}

func TestClusterUpgradesLoseNoRequest(t *testing.T) {
	c := newRealCluster(t)
	web := c.service(t, "web")
	web.write(t, annotated("region", "east,west"), listening(tcp(80)), toItsPods)
	all := slices.Concat(c.nodes[c.east], c.nodes[c.west])
	c.deploy(t, web, all...)
	web.awaitCondition(t, "LoadBalancerSynced", "Synced")
	east, west := web.addressIn(t, c.east), web.addressIn(t, c.west)
	awaitAnswers(t, c.client, httpURL(east, 80), all...)
	awaitAnswers(t, c.client, httpURL(west, 80), all...)
	requests := c.startRequests(t, east, west)

	_, first := c.leader(t)
	step(t, "a changed Secret reaches the running Pod", func(t *testing.T) {
		secrets := c.kube.CoreV1().Secrets(metav1.NamespaceSystem)
		setConf := func(conf string) {
			secret, err := secrets.Get(t.Context(), "cloud-config", metav1.GetOptions{})
			require.NoError(t, err)
			secret.Data["cloud.conf"] = []byte(conf)
			_, err = secrets.Update(t.Context(), secret, metav1.UpdateOptions{})
			require.NoError(t, err)
		}
		conf := c.storedConf(t)
		setConf(conf + "[LoadBalancer \"west\"]\ndrain = true\n")
		web.awaitStatus(t, east)
		setConf(conf)
		web.awaitStatus(t, east, west)
		_, now := c.leader(t)
		assert.Equal(t, first, now)
	})
	step(t, "helm upgrade rolls the Pods", func(t *testing.T) {
		openstack := c.record(t, "octavia", "neutron")
		c.configure(t, "", "--set-string=podAnnotations.roll="+unique("roll"))
		c.kubectl(t, "--namespace=kube-system", "rollout", "status", "daemonset/openstack-cloud-controller-manager")
		c.ccm.awaitEvents(t, 0, web, "EnsuredLoadBalancer")
		_, now := c.leader(t)
		assert.NotEqual(t, first, now)
		assert.Empty(t, writes(openstack(t)))
		web.awaitStatus(t, east, west)
	})
	result := requests.stop()
	t.Logf("%d of %d requests failed", result.failed, result.sent)
	assert.Zero(t, result.failed)
}
