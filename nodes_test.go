package regionstack_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	cloudproviderapi "k8s.io/cloud-provider/api"

	"github.com/regionstack/regionstack"
	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/rigs/kubesim"
	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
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

// slowWest is a running cluster whose west takes 9 s for each request. The
// project there is too large to be listed.
type slowWest struct {
	*world
	servers map[string]openstacktest.Server
}

func withSlowWest(t *testing.T, test func(*testing.T, slowWest)) {
	synctest.Test(t, func(t *testing.T) {
		opts := installations("east", "west")
		opts.Latency = 20 * time.Millisecond
		w := slowWest{newWorld(t, opts), map[string]openstacktest.Server{}}
		for i := range 40 {
			for _, region := range []string{"east", "west"} {
				server := w.addServer(region, fmt.Sprint(region, "-", i))
				w.AddNode(kubesim.Joined(server.Name, "openstack://"+region+"/"+server.ID))
			}
		}
		for range 600 {
			w.openstack.Region("west").AddServer("stranger")
		}
		w.start(w.openstack.Config())
		pass(time.Minute)
		w.openstack.Region("west").Fail(openstacktest.Fault{Delay: 9 * time.Second})
		test(t, w)
	})
}

func (w slowWest) addServer(region, name string) openstacktest.Server {
	w.servers[name] = w.openstack.Region(region).AddServer(name)
	return w.servers[name]
}

func (w slowWest) hasTaint(name, key string) bool {
	return slices.ContainsFunc(w.Node(name).Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key })
}

func TestLifecycleWithASlowRegion(t *testing.T) {
	withSlowWest(t, func(t *testing.T, w slowWest) {
		for i := range 40 {
			w.SetReady(fmt.Sprint("west-", i), corev1.ConditionUnknown)
		}
		pass(time.Minute)
		for region, limit := range map[string]time.Duration{"east": 8 * time.Second, "west": 90 * time.Second} {
			deleted := region + "-0"
			stopped := region + "-1"
			w.openstack.Region(region).DeleteServer(w.servers[deleted].ID)
			w.openstack.Region(region).UpdateServer(w.servers[stopped].ID, func(s *openstacktest.Server) { s.Status = "SHUTOFF" })
			w.SetReady(deleted, corev1.ConditionUnknown)
			w.SetReady(stopped, corev1.ConditionUnknown)
			pass(limit)
			assert.Nil(t, w.Node(deleted), region)
			assert.True(t, w.hasTaint(stopped, cloudproviderapi.TaintNodeShutdown), region)
		}
		pass(10 * time.Minute)
		assert.Len(t, w.Nodes(), 78)
	})
}

func TestNewNodesWithASlowRegion(t *testing.T) {
	withSlowWest(t, func(t *testing.T, w slowWest) {
		join := func(region string, i int) string {
			server := w.addServer(region, fmt.Sprint("new-", region, "-", i))
			w.AddNode(kubesim.Joining(server.Name, server.ID))
			return server.Name
		}
		inWest := []string{w.addServer("west", "by-name").Name}
		w.AddNode(kubesim.Joining("by-name", ""))
		for i := range 30 {
			inWest = append(inWest, join("west", i))
		}
		for i := range 5 {
			name := join("east", i)
			pass(4 * time.Second)
			assert.Equal(t, "openstack://east/"+w.servers[name].ID, w.Node(name).Spec.ProviderID)
		}
		pass(3 * time.Minute)
		for _, name := range inWest {
			assert.Equal(t, "openstack://west/"+w.servers[name].ID, w.Node(name).Spec.ProviderID)
			assert.False(t, w.hasTaint(name, cloudproviderapi.TaintExternalCloudProvider))
		}
	})
}

func TestAddressesWithASlowRegion(t *testing.T) {
	withSlowWest(t, func(t *testing.T, w slowWest) {
		hostnames := func(region string) (all []string) {
			for i := range 40 {
				addresses := w.Node(fmt.Sprint(region, "-", i)).Status.Addresses
				all = append(all, addresses[len(addresses)-1].Address)
			}
			return all
		}
		// Each status pass brings east's current addresses, and west's of the pass before at the latest.
		for round := range 4 {
			hostname := fmt.Sprint("host-", round)
			for name, server := range w.servers {
				region, _, _ := strings.Cut(name, "-")
				w.openstack.Region(region).UpdateServer(server.ID, func(s *openstacktest.Server) {
					s.Metadata = map[string]string{"hostname": hostname}
				})
			}
			pass(5*time.Minute + 15*time.Second)
			assert.Equal(t, slices.Repeat([]string{hostname}, 40), hostnames("east"))
			if round > 0 {
				assert.Subset(t, []string{hostname, fmt.Sprint("host-", round-1)}, hostnames("west"))
			}
		}
	})
}

func TestACellOfHungServersDoesNotStopNova(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, installations("east"))
		east := w.openstack.Region("east")
		for i := range 5 {
			server := east.AddServer(fmt.Sprint("hung-", i), func(s *openstacktest.Server) { s.CellDown = true })
			east.Fail(openstacktest.Fault{Path: "/servers/" + server.ID, Frozen: true})
			w.AddNode(kubesim.Joined(server.Name, "openstack:///"+server.ID))
			w.SetReady(server.Name, corev1.ConditionUnknown)
		}
		cloud := w.newCloud(regions.Options{})
		defer pass(time.Minute)
		defer w.Start(cloud, kubesim.Options{})()
		for i := range 20 {
			pass(17 * time.Second)
			require.EqualValues(t, 1, scrape(t, cloud)["regionstack_service_reachable east compute"])
			server := east.AddServer(fmt.Sprint("new-", i))
			w.AddNode(kubesim.Joining(server.Name, server.ID))
			pass(time.Second)
			require.Empty(t, w.Node(server.Name).Spec.Taints)
		}
		assert.Len(t, w.Nodes(), 25)
		assert.Positive(t, scrape(t, cloud)["regionstack_requests_total timeout east compute"])
	})
}

// hugeReplies is an OpenStack whose Nova answers each read of a server with more than 32 MiB.
type hugeReplies struct{ http.RoundTripper }

func (h hugeReplies) RoundTrip(req *http.Request) (*http.Response, error) {
	if !strings.Contains(req.URL.Path, "/servers/") {
		return h.RoundTripper.RoundTrip(req)
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(make([]byte, 33<<20)))}, nil
}

func TestAReplyThatIsTooLargeIsNoOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, installations("east"))
		cloud, err := regionstack.New(w.openstack.Config(), regionstack.Options{
			Regions: regions.Options{Transport: hugeReplies{w.openstack.Transport()}},
		})
		require.NoError(t, err)
		nodes, _ := cloud.InstancesV2()
		_, err = nodes.InstanceExists(t.Context(), kubesim.Joined("a", "openstack:///"+w.openstack.Region("east").AddServer("a").ID))
		require.ErrorContains(t, err, "larger than 32 MiB")
		assert.Subset(t, scrape(t, cloud), map[string]float64{
			"regionstack_requests_total error east compute": 1,
			"regionstack_service_reachable east compute":    1,
		})
	})
}
