//go:build e2e && linux

package e2e_test

import (
	"net/http"
	"testing"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// TestClusterReplacingNodes replaces every member under traffic. Each provider has a Service with drain-nodes, and one without.
func TestClusterReplacingNodes(t *testing.T) {
	c := newRealCluster(t)
	type story struct {
		provider        string
		in              *site
		nodePort        int
		servers         []*servers.Server
		draining, plain *service
	}
	for _, s := range []*story{{provider: "ovn", in: c.east, nodePort: 31400}, {provider: "amphora", in: c.west, nodePort: 31410}} {
		t.Run(s.provider, func(t *testing.T) {
			s.servers = append(c.addNodes(t, s.in, c.servers(t, s.in.name, 2)...), c.nodes[s.in]...)
			for _, server := range s.servers {
				c.Serve(t, s.in.name, server.Name, s.nodePort, s.nodePort+1)
			}
			s.draining, s.plain = c.service(t, "draining"), c.service(t, "plain")
			members := c.onlyOn(t, s.plain.name, s.servers[:2]...)
			common := []change{members, annotated("region", s.in.name), annotated("lb-provider", s.provider), listening(tcp(80))}
			s.draining.write(t, append(common, annotated("drain-nodes", "true"), withoutKubeProxy(s.nodePort))...)
			s.plain.write(t, append(common, annotated("drain-nodes", "false"), withoutKubeProxy(s.nodePort+1))...)

			loads := map[*service]*load{}
			for _, svc := range []*service{s.draining, s.plain} {
				address := svc.awaitAddress(t)
				awaitAnswers(t, c.client, httpURL(address, 80), s.servers[:2]...)
				loads[svc] = c.startRequests(t, address)
			}
			for i, old := range s.servers[:2] {
				c.onlyOn(t, s.plain.name, s.servers[i+2])
				s.draining.awaitMembersInUse(t, s.in, s.servers[i:i+3])
				s.plain.awaitMembersInUse(t, s.in, s.servers[i:i+3])
				rest := s.servers[i+1 : i+3]

				c.patchNode(t, old.Name, `{"spec":{"unschedulable":true}}`)
				s.draining.awaitMembersInUse(t, s.in, rest)
				loads[s.draining].awaitMore(t, 60)
				c.Kill(t, s.in.name, old.Name)
				loads[s.draining].awaitMore(t, 100)
				c.DeleteServer(t, s.in.name, old.ID)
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
	awaitEqual(t, "the members of "+s.name, wanted, func() map[string]bool { return s.membersInUse(t, in) })
}

// membersInUse says of each, by name, whether it is ACTIVE. It returns nil while the balancer is changing.
func (s *service) membersInUse(t *testing.T, in *site) map[string]bool {
	t.Helper()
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
}
