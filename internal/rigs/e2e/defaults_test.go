//go:build e2e && linux

package e2e_test

import (
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/internal/rigs/lab"
)

// TestDefaults has a config with only the logins, and Nodes with only the security group "default".
func TestDefaults(t *testing.T) {
	c := newCluster(t)
	east, west := c.site(t, "east"), c.site(t, "west")
	nodePorts := map[string]int{"amphora": 31500, "ovn": 31501}
	services := map[string]*service{"amphora": c.service(t, "amphora", east, west), "ovn": c.service(t, "ovn", east, west)}
	nodes := map[*site][]*servers.Server{east: c.servers(t, "east", 2), west: c.servers(t, "west", 1)}
	c.start(t, launch{conf: c.logins(t)})
	for in, all := range nodes {
		for _, server := range all {
			require.Len(t, c.port(t, in.name, server.ID).SecurityGroups, 1)
			c.Serve(t, in.name, server.Name, nodePorts["amphora"], nodePorts["ovn"])
			c.join(t, server)
		}
	}
	client := c.Outside(lab.ClientA)
	addressIn := func(t *testing.T, svc *service, in *site) string {
		return in.floatingIPAt(t, svc.balancers(t, in)[0].VipPortID)
	}

	step(t, "both addresses answer", func(t *testing.T) {
		services["amphora"].write(t, annotated("region", "east,west"), listening(tcp(80)), withoutKubeProxy(nodePorts["amphora"]))
		services["ovn"].write(t, annotated("region", "east,west"), annotated("lb-provider", "ovn"), listening(tcp(80)), withoutKubeProxy(nodePorts["ovn"]))
		for _, svc := range services {
			svc.awaitCondition(t, "LoadBalancerSynced", "Synced")
			svc.awaitStatus(t, addressIn(t, svc, east), addressIn(t, svc, west))
			for in, all := range nodes {
				awaitAnswers(t, client, httpURL(addressIn(t, svc, in), 80), all...)
			}
		}
	})
	step(t, "a dead Node gets no request", func(t *testing.T) {
		loads := map[string]*load{}
		for provider, svc := range services {
			url := httpURL(addressIn(t, svc, east), 80)
			loads[provider] = startLoad(t, time.Second, func(int) (sent, answered int) { return 4, len(client.Get(t, url, 4)) })
		}
		dead := nodes[east][1].Name
		c.Serve(t, "east", dead)
		c.reportReady(t, dead, corev1.ConditionUnknown)
		notReadyAt := time.Now()
		for provider, svc := range services {
			svc.awaitMembersInUse(t, east, nodes[east][:1])
			drainedAfter := time.Since(notReadyAt)
			loads[provider].awaitMore(t, 40)
			result := loads[provider].stop()
			t.Logf("%s: seen drained after %v; %d of %d requests failed", provider, drainedAfter.Round(time.Second), result.failed, result.sent)
			assert.Less(t, result.lastFailure.Sub(notReadyAt), 20*time.Second, provider)
		}
	})
	step(t, "a dead site leaves the status", func(t *testing.T) {
		c.Freeze(t, "west")
		c.reportReady(t, nodes[west][0].Name, corev1.ConditionUnknown)
		for _, svc := range services {
			svc.awaitStatus(t, addressIn(t, svc, east))
		}
	})
	for _, svc := range services {
		svc.delete(t)
		assert.Empty(t, svc.leftovers(t, east, west))
	}
}
