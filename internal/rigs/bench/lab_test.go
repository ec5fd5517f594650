//go:build e2e

package bench_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/flavors"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/apiversions"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack"
	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/rigs/kubesim"
	"github.com/regionstack/regionstack/internal/rigs/lab"
	"github.com/regionstack/regionstack/regions"
)

// TestStatusPassOnTheLab needs a lab with pages of 1,000 and no other work.
func TestStatusPassOnTheLab(t *testing.T) {
	const rounds = 5
	l := lab.Open(t)
	ids := bootServers(t, l, 100)
	var ours, baseline []time.Duration
	for range rounds {
		ours, baseline = append(ours, statusPass(t, l, ids)), append(baseline, oneByOne(t, l, ids))
	}
	median := func(all []time.Duration) time.Duration {
		return slices.Sorted(slices.Values(all))[rounds/2].Round(10 * time.Millisecond)
	}
	ratio := median(baseline).Seconds() / median(ours).Seconds()
	t.Logf("ours %v, baseline %v", ours, baseline)
	row("Status pass on the lab, 100 servers", "10 times faster than the baseline", fmt.Sprintf("%v against %v: %.1f times", median(ours), median(baseline), ratio))
	assert.GreaterOrEqual(t, ratio, 10.0)
}

func bootServers(t *testing.T, l *lab.Lab, n int) (ids []string) {
	nova, seeded := l.Compute(t, "east"), l.IDs(t, "east")
	t.Cleanup(func() {
		for _, id := range ids {
			assert.NoError(t, servers.Delete(context.Background(), nova, id).ExtractErr())
		}
	})
	const batch = 10 // More would time out in the lab's one Neutron process.
	for len(ids) < n {
		for range batch {
			made, err := servers.Create(t.Context(), nova, servers.CreateOpts{
				Name: fmt.Sprint("bench-", len(ids)), ImageRef: seeded.Image, FlavorRef: seeded.Flavor, Networks: []servers.Network{{UUID: seeded.Network}},
			}, nil).Extract()
			require.NoError(t, err)
			ids = append(ids, made.ID)
		}
		for _, id := range ids[len(ids)-batch:] {
			ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
			require.NoError(t, servers.WaitForStatus(ctx, nova, id, "ACTIVE"))
			cancel()
		}
	}
	return ids
}

// statusPass times the framework's node controller with cold caches. Like the baseline, it is logged in.
func statusPass(t *testing.T, l *lab.Lab, ids []string) time.Duration {
	cluster := kubesim.New()
	for _, id := range ids {
		cluster.AddNode(kubesim.Joined(id, "openstack:///"+id))
	}
	inner, err := regionstack.New(&config.Config{Regions: []config.Region{l.Region(t, "east")}}, regionstack.Options{})
	require.NoError(t, err)
	_, err = inner.Regions().Default().ProjectID(t.Context())
	require.NoError(t, err)

	cloud, start := &counting{Cloud: inner}, time.Now()
	defer cluster.Start(cloud, kubesim.Options{})()
	require.Eventually(t, func() bool { return cloud.described.Load() == int64(len(ids)) }, time.Minute, time.Millisecond)
	return time.Since(start)
}

// oneByOne makes OCCM's four requests for each Node.
func oneByOne(t *testing.T, l *lab.Lab, ids []string) time.Duration {
	ctx, nova, neutron := t.Context(), l.Compute(t, "east"), l.Network(t, "east")
	start := time.Now()
	for _, id := range ids {
		_, err := apiversions.ListVersions(neutron).AllPages(ctx)
		require.NoError(t, err)
		server, err := servers.Get(ctx, nova, id).Extract()
		require.NoError(t, err)
		require.NoError(t, flavors.Get(ctx, nova, fmt.Sprint(server.Flavor["id"])).Err)
		_, err = ports.List(neutron, ports.ListOpts{DeviceID: id}).AllPages(ctx)
		require.NoError(t, err)
	}
	return time.Since(start)
}

// TestANodeJoinsFivePortsOnTheLab counts all requests, also those that initialise the Node.
func TestANodeJoinsFivePortsOnTheLab(t *testing.T) {
	l := lab.Open(t)
	made := l.CreateServers(t, "east", servers.CreateOpts{Name: "bench-first"}, servers.CreateOpts{Name: "bench-second"})
	var requests, memberWrites atomic.Int64
	var lastRequest atomic.Pointer[time.Time]
	cloud, err := regionstack.New(&config.Config{Regions: []config.Region{l.Region(t, "east")}}, regionstack.Options{Regions: regions.Options{
		Observe: func(_ context.Context, r regions.Request) {
			requests.Add(1)
			lastRequest.Store(new(time.Now()))
			if r.Method == http.MethodPut && r.Status == http.StatusAccepted {
				memberWrites.Add(1)
			}
		},
	}})
	require.NoError(t, err)
	cluster := kubesim.New()
	await := func(done func() bool) {
		t.Helper()
		isQuiet := func() bool { return done() && time.Since(*lastRequest.Load()) > 10*time.Second }
		require.Eventually(t, isQuiet, 5*time.Minute, 100*time.Millisecond, "events: %q", cluster.Warnings("web"))
	}
	cluster.AddNode(kubesim.Joining(made[0].Name, made[0].ID))
	defer cluster.Start(cloud, kubesim.Options{})()
	await(func() bool { return len(cluster.Node(made[0].Name).Status.Addresses) > 0 })
	cluster.AddService(kubesim.Balanced("web", 80, 81, 82, 83, 84))
	defer func() {
		cluster.DeleteService("web")
		await(func() bool { return cluster.Service("web") == nil })
	}()
	await(func() bool { return len(cluster.Addresses("web")) > 0 })

	requests.Store(0)
	memberWrites.Store(0)
	start := time.Now()
	cluster.AddNode(kubesim.Joining(made[1].Name, made[1].ID))
	await(func() bool { return memberWrites.Load() >= 5 })
	row("On the lab: a Node joins a Service of five ports", "at most 30 requests",
		fmt.Sprintf("%d requests, %d writes, %v", requests.Load(), memberWrites.Load(), lastRequest.Load().Sub(start).Round(100*time.Millisecond)))
	assert.Equal(t, int64(5), memberWrites.Load())
	assert.LessOrEqual(t, requests.Load(), int64(30))
}
