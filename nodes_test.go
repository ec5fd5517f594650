package regionstack_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/kubesim"
	"github.com/regionstack/regionstack/openstacktest"
)

func TestClusterGainsInstallationsOfTheSameName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts := installations("first", "second", "third")
		for i := range opts.Regions {
			opts.Regions[i].KeystoneRegion = "RegionOne"
		}
		w := newWorld(t, opts)
		servers := map[string]openstacktest.Server{}
		join := func(region, name string) {
			servers[name] = w.openstack.Region(region).AddServer(name)
			w.AddNode(kubesim.Joining(name, servers[name].ID))
		}
		grown := w.openstack.Config()
		grown.Regions[0].Alias = ""

		join("first", "old-1")
		join("first", "old-2")
		stop := w.start(&config.Config{Regions: grown.Regions[:1]})
		pass(time.Minute)
		stop()
		before := w.Nodes()
		require.Equal(t, "openstack:///"+servers["old-1"].ID, before[0].Spec.ProviderID)
		require.Equal(t, "RegionOne", before[0].Labels[corev1.LabelTopologyRegion])

		join("second", "second-1")
		join("third", "third-1")
		stop = w.start(grown)
		pass(10 * time.Minute)
		assert.Equal(t, before, w.Nodes()[:2])
		assert.Equal(t, "openstack://second/"+servers["second-1"].ID, w.Node("second-1").Spec.ProviderID)
		assert.Equal(t, "third", w.Node("third-1").Labels[corev1.LabelTopologyRegion])

		// The new controller has never seen the installation that is down.
		stop()
		w.openstack.Region("third").Fail(openstacktest.Fault{Down: true})
		w.openstack.Region("first").DeleteServer(servers["old-1"].ID)
		w.openstack.Region("second").DeleteServer(servers["second-1"].ID)
		for name := range servers {
			w.SetReady(name, corev1.ConditionUnknown)
		}
		w.start(grown)
		pass(time.Hour)
		assert.Equal(t, []string{"old-2", "third-1"}, w.nodeNames())
	})
}

func TestControllersWithPartialViewsSpareEachOthersNodes(t *testing.T) {
	for name, opts := range map[string]openstacktest.Options{
		"two Keystones": installations("east", "west"),
		"one Keystone":  {Regions: []openstacktest.RegionOptions{{Name: "east"}, {Name: "west"}}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t, opts)
				doomed := map[string]string{}
				for _, r := range w.openstack.Config().Regions {
					region := w.openstack.Region(r.Name())
					name := func(kind string) string { return r.Name() + "-" + kind }
					doomed[r.Name()] = region.AddServer(name("doomed")).ID
					w.AddNode(kubesim.Joining(name("doomed"), doomed[r.Name()]))
					w.AddNode(kubesim.Joining(name("by-uuid"), region.AddServer("any").ID))
					w.AddNode(kubesim.Joining(region.AddServer(name("by-name")).Name, ""))
					w.AddNode(kubesim.Joined(name("legacy"), "openstack:///"+region.AddServer("any").ID))
					w.AddNode(kubesim.Joined(name("regional"), "openstack://"+r.Name()+"/"+region.AddServer("any").ID))
					w.start(&config.Config{Regions: []config.Region{r}, PartialView: true})
				}
				all := w.nodeNames()
				for _, name := range all {
					w.SetReady(name, corev1.ConditionFalse)
				}
				pass(20 * time.Minute)
				require.Equal(t, all, w.nodeNames())
				assert.Equal(t, "west", w.Node("west-by-uuid").Labels[corev1.LabelTopologyRegion])

				for region, id := range doomed {
					w.openstack.Region(region).DeleteServer(id)
				}
				pass(time.Minute)
				assert.ElementsMatch(t, all, append(w.nodeNames(), "east-doomed", "west-doomed"))
			})
		})
	}
}

// statusPass returns the requests of the first pass over Nodes without a region in their IDs.
func statusPass(t *testing.T, nodes, servers int, regions ...string) (requests []openstacktest.Request) {
	synctest.Test(t, func(t *testing.T) {
		opts := installations(regions...)
		opts.Latency = 20 * time.Millisecond
		w := newWorld(t, opts)
		want := map[string]string{}
		for i := range servers {
			server := w.openstack.Region(regions[i%len(regions)]).AddServer(fmt.Sprint("node-", i))
			if i < nodes {
				w.AddNode(kubesim.Joined(server.Name, "openstack:///"+server.ID))
				want[server.Name] = server.Ports[0].FixedIPs[0].String()
			}
		}
		w.start(w.openstack.Config())
		pass(4 * time.Minute)
		for _, node := range w.Nodes() {
			require.Equal(t, []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: want[node.Name]}}, node.Status.Addresses)
		}
		requests = w.requests()
	})
	t.Logf("%d Nodes among %d servers in %d regions: %d requests", nodes, servers, len(regions), len(requests))
	return requests
}

func TestStatusPassCostGrowsWithPages(t *testing.T) {
	assert.LessOrEqual(t, len(statusPass(t, 40, 40, "east")), 12)
	assert.LessOrEqual(t, len(statusPass(t, 1000, 1000, "east", "west", "edge")), 40)
}

func TestFewNodesDoNotListALargeProject(t *testing.T) {
	requests := statusPass(t, 5, 5000, "east")
	assert.LessOrEqual(t, len(requests), 11)
	for _, r := range requests {
		assert.Less(t, r.ResponseBytes, 10_000, "%s", r)
	}
}
