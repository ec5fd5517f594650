//go:build e2e && linux

package e2e_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A second release of the chart shares the first one's Nodes and Secret.
func TestClusterWithAClassBesideTheUsualController(t *testing.T) {
	const class = "example.com/stretched"
	c := newRealCluster(t)
	c.helm(t, "install", "stretched", ourChart, "--wait",
		"--set=image.repository=localhost/regionstack-ccm,image.tag=lab,image.pullPolicy=Never,secret.create=false,loadBalancerClass="+class)
	t.Cleanup(func() {
		// The Pods go first. Helm would take their rights away while they stop, and they would log "forbidden".
		c.kubectl(t, "delete", "daemonset", "--namespace=kube-system", "--selector=app.kubernetes.io/instance=stretched", "--cascade=foreground")
		c.helm(t, "uninstall", "stretched", "--wait")
	})

	all := slices.Concat(c.nodes[c.east], c.nodes[c.west])
	ofClass, plain := c.service(t, "class"), c.service(t, "plain")
	withClass := func(svc *corev1.Service) { svc.Spec.LoadBalancerClass = new(class) }
	// Once both controllers are at work, they give the Nodes' ports their security groups at the same moment.
	early := c.service(t, "early")
	early.write(t, annotated("lb-provider", "ovn"), listening(tcp(80)), withClass)
	early.awaitCondition(t, "LoadBalancerSynced", "Synced")

	ofClass.write(t, annotated("region", "east,west"), annotated("lb-provider", "ovn"), listening(tcp(80)), toItsPods, withClass)
	plain.write(t, annotated("lb-provider", "ovn"), listening(tcp(80)), toItsPods, toPodsOf(ofClass))
	c.deploy(t, ofClass, all...)
	ofClass.awaitCondition(t, "LoadBalancerSynced", "Synced")
	for _, address := range []string{ofClass.addressIn(t, c.east), ofClass.addressIn(t, c.west), plain.awaitAddress(t)} {
		awaitAnswers(t, c.client, httpURL(address, 80), all...)
	}
	require.Len(t, ofClass.get(t).Finalizers, 1)
	assert.NotEqual(t, plain.get(t).Finalizers, ofClass.get(t).Finalizers)
	assert.NotContains(t, c.kubectl(t, "logs", "--namespace=kube-system", "--selector=release=stretched", "--tail=-1"), "forbidden")

	require.NoError(t, ofClass.api.Delete(t.Context(), ofClass.name, metav1.DeleteOptions{}))
	ofClass.awaitGone(t)
	assert.Empty(t, ofClass.leftovers(t, c.east, c.west))
	assert.Len(t, plain.balancers(t, c.east), 1)
}
