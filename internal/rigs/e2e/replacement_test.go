//go:build e2e && linux

package e2e_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/regionstack/regionstack/internal/rigs/lab"
)

// TestReplacingNodes replaces every Node under traffic. Each region has a Service with drain-nodes, and one without.
func TestReplacingNodes(t *testing.T) {
	c := newCluster(t)
	type story struct {
		provider        string
		in              *site
		nodePort        int
		servers         []*servers.Server
		draining, plain *service
	}
	stories := []*story{{provider: "ovn", in: c.site(t, "east"), nodePort: 31400}, {provider: "amphora", in: c.site(t, "west"), nodePort: 31410}}
	for _, s := range stories {
		s.servers = c.servers(t, s.in.name, 4)
		s.draining = c.service(t, "draining", s.in)
		s.plain = c.service(t, "plain", s.in)
		for _, server := range s.servers {
			c.Serve(t, s.in.name, server.Name, s.nodePort, s.nodePort+1)
		}
	}
	c.start(t, launch{conf: c.bothRegions(t) + "[LoadBalancer]\nmanage-security-groups = true\n[LoadBalancer \"east\"]\nlb-provider = ovn\n"})
	for _, s := range stories {
		c.join(t, s.servers[0])
		c.join(t, s.servers[1])
		s.draining.write(t, annotated("region", s.in.name), annotated("drain-nodes", "true"), listening(tcp(80)), withoutKubeProxy(s.nodePort))
		s.plain.write(t, annotated("region", s.in.name), annotated("drain-nodes", "false"), listening(tcp(80)), withoutKubeProxy(s.nodePort+1))
	}

	for _, s := range stories {
		t.Run(s.provider, func(t *testing.T) {
			loads := map[*service]*load{}
			for _, svc := range []*service{s.draining, s.plain} {
				url := httpURL(svc.awaitAddress(t), 80)
				awaitAnswers(t, c.Outside(lab.ClientA), url, s.servers[:2]...)
				loads[svc] = startLoad(t, time.Second, func(int) (sent, answered int) { return 20, len(c.Outside(lab.ClientA).Get(t, url, 20)) })
			}
			for i, old := range s.servers[:2] {
				c.join(t, s.servers[i+2])
				s.draining.awaitMembersInUse(t, s.in, s.servers[i:i+3])
				s.plain.awaitMembersInUse(t, s.in, s.servers[i:i+3])
				rest := s.servers[i+1 : i+3]

				_, err := c.kube.CoreV1().Nodes().Patch(t.Context(), old.Name, types.MergePatchType, []byte(`{"spec":{"unschedulable":true}}`), metav1.PatchOptions{})
				require.NoError(t, err)
				s.draining.awaitMembersInUse(t, s.in, rest)
				loads[s.draining].awaitMore(t, 60)
				c.Serve(t, s.in.name, old.Name)
				loads[s.draining].awaitMore(t, 100)
				require.NoError(t, c.kube.CoreV1().Nodes().Delete(t.Context(), old.Name, metav1.DeleteOptions{}))
				s.plain.awaitMembersInUse(t, s.in, rest)
			}
			for _, l := range loads {
				l.awaitMore(t, max(100, 1000-l.now().sent))
			}
			with := loads[s.draining].stop()
			without := loads[s.plain].stop()
			t.Logf("%s: %d of %d requests failed with drain-nodes, and %d of %d without", s.provider, with.failed, with.sent, without.failed, without.sent)
			if s.provider == "amphora" {
				assert.Zero(t, with.failed)
			} else { // ovn moves open connections when its members change, so a request can be cut.
				assert.Less(t, with.failed, without.failed)
			}
		})
	}
}

// awaitMembersInUse waits until the Service's only pool is at rest, and sends new connections to exactly these servers.
func (s *service) awaitMembersInUse(t *testing.T, in *site, want []*servers.Server) {
	t.Helper()
	wanted := map[string]bool{}
	for _, server := range want {
		wanted[server.Name] = true
	}
	awaitEqual(t, "the members of "+s.name, wanted, func() map[string]bool {
		b := s.balancers(t, in)[0]
		pages, err := pools.ListMembers(in.octavia, b.Pools[0].ID, nil).AllPages(t.Context())
		if markerHasGone := gophercloud.ResponseCodeIs(err, http.StatusBadRequest); markerHasGone {
			return nil
		}
		require.NoError(t, err)
		members, err := pools.ExtractMembers(pages)
		require.NoError(t, err)
		got := map[string]bool{}
		for _, m := range members {
			if m.Weight > 0 {
				got[m.Name] = m.ProvisioningStatus == "ACTIVE"
			}
		}
		if s.balancers(t, in)[0].ProvisioningStatus != "ACTIVE" {
			return nil
		}
		return got
	})
}
