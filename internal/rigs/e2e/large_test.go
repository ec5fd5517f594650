//go:build e2e && linux

package e2e_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// TestMembersThatDoNotFitInOneRequest has Nodes that are no servers, with names as long as Kubernetes allows.
func TestMembersThatDoNotFitInOneRequest(t *testing.T) {
	const count = 400
	c := newCluster(t)
	east := c.site(t, "east")
	name := func(i int) string { return fmt.Sprintf("%s%03d", strings.Repeat("worker.", 35), i) }
	for i := range count {
		node := notReady(name(i), "other:///"+fmt.Sprint(i))
		node.Status.Conditions[0].Status = corev1.ConditionTrue
		node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: fmt.Sprintf("10.10.%d.%d", 2+i/200, 1+i%200)}}
		c.create(t, node)
	}
	big := c.service(t, "big", east)
	octavia := c.tail(t, "east", "octavia")
	ccm := c.start(t, launch{conf: global("", c.Region(t, "east")) + "[LoadBalancer]\nsubnet-id = " + east.ids.Subnet + "\n"})
	countMembers := func() int {
		pool, err := pools.Get(t.Context(), east.octavia, big.balancers(t, east)[0].Pools[0].ID).Extract()
		require.NoError(t, err)
		return len(pool.Members)
	}
	began := time.Now()
	ccm.apply(t, big, listening(tcp(80)))
	t.Logf("a balancer with %d members took %v", count, time.Since(began).Round(time.Second))
	assert.Equal(t, count, countMembers())

	for i := range 2 {
		require.NoError(t, c.kube.CoreV1().Nodes().Delete(t.Context(), name(i), metav1.DeleteOptions{}))
	}
	awaitEqual(t, "the members", count-2, countMembers)
	assert.NotContains(t, octavia(t), `" 413 `)
	assert.NotContains(t, ccm.log(t), "no answer within")
	big.delete(t)
}
