package main

import (
	"context"
	"errors"
	"flag"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

func TestTheDemonstration(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), nil, &out))
	assert.Equal(t, 2, strings.Count(out.String(), "region=east status=ACTIVE providerID=openstack://east/"), out.String())
	assert.Equal(t, 4, strings.Count(out.String(), "region=west status=ACTIVE"))
	assert.Contains(t, out.String(), "Quota exceeded")
	assert.Contains(t, out.String(), "example is deleted")
}

func TestBadArguments(t *testing.T) {
	for _, args := range [][]string{{"create"}, {"--cloud-config=x"}, {"--cloud-config=x", "crate"}, {"--cloud-config=x", "list", "--name=y"}} {
		assert.ErrorContains(t, run(t.Context(), args, nil), "create, list or delete", args)
	}
}

// world is two regions. Each has a stranger's server and group, with names like ours.
type world struct {
	*testing.T
	spec
	cloud      *openstacktest.Cloud
	east, west *openstacktest.Region
	statusPath string
	out        strings.Builder

	// The process dies before it sends the request numbered stopAt. The one numbered loseAt gets no reply.
	stopAt, loseAt int32
	requests       atomic.Int32
}

func inWorld(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, statusPath: filepath.Join(t.TempDir(), "status.json")}
		w.spec = spec{name: "prod", controlPlane: 2, workers: 1, image: "node", flavor: "m1.small", network: "private"}
		w.cloud = openstacktest.NewWithOptions(t, openstacktest.Options{
			InMemory: true, CreateTime: time.Second, Regions: []openstacktest.RegionOptions{{Name: "east"}, {Name: "west", Installation: "west"}},
		})
		w.east, w.west = w.cloud.Region("east"), w.cloud.Region("west")
		for _, r := range []*openstacktest.Region{w.east, w.west} {
			r.AddImage(openstacktest.Image{Name: "node"})
			r.AddServer("prod-worker-1")
			r.AddServerGroup(openstacktest.ServerGroup{Name: controlPlane, Policy: "soft-anti-affinity"})
		}
		t.Cleanup(func() { time.Sleep(time.Minute) }) // Requests that outlive their callers time out.
		test(w)
	})
}

// process is the way from one process to the cloud.
type process struct {
	*world
	die context.CancelFunc
	// lastStatus is what the file held when the process died. It is nil until then.
	lastStatus atomic.Pointer[[]byte]
}

func (p *process) RoundTrip(req *http.Request) (*http.Response, error) {
	number := p.requests.Add(1)
	if number == p.stopAt {
		data, _ := os.ReadFile(p.statusPath) // There may be none yet.
		p.lastStatus.Store(&data)
		p.die()
	}
	if p.lastStatus.Load() != nil {
		return nil, errors.New("the process has died")
	}
	resp, err := p.cloud.Transport().RoundTrip(req)
	if err == nil && number == p.loseAt {
		return nil, errors.Join(errors.New("the reply is lost"), resp.Body.Close())
	}
	return resp, err
}

// run runs a command in a new process. If that dies, another one runs it again.
func (w *world) run(command func(*cluster, context.Context) error) error {
	ctx, cancel := context.WithTimeout(w.Context(), 10*time.Minute)
	defer cancel()
	p := &process{world: w, die: cancel}
	c, err := openCluster(w.spec, w.cloud.Config(), regions.Options{Transport: p}, w.statusPath, &w.out)
	require.NoError(w, err)
	err = command(c, ctx)

	last := p.lastStatus.Load()
	if last == nil {
		return err
	}
	require.NoError(w, os.RemoveAll(w.statusPath))
	if len(*last) > 0 {
		require.NoError(w, os.WriteFile(w.statusPath, *last, 0o600))
	}
	return w.run(command)
}

// placed returns the regions of each machine's servers.
func (w *world) placed() map[string][]string {
	all := map[string][]string{}
	for _, r := range []*openstacktest.Region{w.east, w.west} {
		for _, server := range r.Servers() {
			if server.Metadata[ownerKey] == w.name {
				all[server.Name] = append(all[server.Name], r.Name())
			}
		}
	}
	return all
}

func (w *world) assertBuilt() {
	placed, members := w.placed(), 0
	for _, m := range w.machines() {
		assert.Len(w, placed[m.name], 1, "the regions of %s", m.name)
	}
	for _, r := range []*openstacktest.Region{w.east, w.west} {
		require.Len(w, r.LoadBalancers(), 1, r.Name())
		assert.Len(w, r.FloatingIPs(), 1)
		inRegion := len(r.LoadBalancers()[0].Listeners[0].Pool.Members)
		assert.Len(w, r.SecurityGroups(), 1+min(inRegion, 1), "the group default, and one that lets the balancer in")
		members += inRegion
	}
	assert.EqualValues(w, w.controlPlane, members)
}

func (w *world) assertOnlyStrangersAreLeft() {
	for _, r := range []*openstacktest.Region{w.east, w.west} {
		assert.Empty(w, r.LoadBalancers())
		assert.Empty(w, r.FloatingIPs())
		assert.Len(w, r.SecurityGroups(), 1, "only the group default")
		assert.Len(w, r.Servers(), 1)
		require.Len(w, r.ServerGroups(), 1)
		assert.Equal(w, controlPlane, r.ServerGroups()[0].Name)
	}
	assert.Empty(w, w.placed())
}

var full = flag.Bool("full", false, "try a stop and a lost reply at every request, and not only at every 19th")

func TestAnyStopAndAnyLostReply(t *testing.T) {
	step := int32(19)
	if *full {
		step = 1
	}
	for name, arm := range map[string]func(*world, int32){
		"stop":       func(w *world, at int32) { w.stopAt = at },
		"lost reply": func(w *world, at int32) { w.loseAt = at },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(1, 2))
			for at, hasHappened := int32(1), true; hasHappened && !t.Failed(); at += step {
				inWorld(t, func(w *world) {
					if isFull := random.IntN(2) == 0; isFull {
						w.east.SetHosts()
					} else {
						w.east.SetQuota(openstacktest.Quota{Servers: 2})
					}
					arm(w, at)
					require.NoError(w, w.run((*cluster).create), "request %d:\n%s", at, &w.out)
					w.assertBuilt()
					require.NoError(w, w.run((*cluster).delete), "request %d:\n%s", at, &w.out)
					w.assertOnlyStrangersAreLeft()
					if hasHappened = w.requests.Load() >= at; w.Failed() || !hasHappened {
						w.Logf("request %d of %d:\n%s", at, w.requests.Load(), &w.out)
					}
				})
			}
		})
	}
}

func TestMachinesAreSpreadAndEachRoleHasItsGroup(t *testing.T) {
	inWorld(t, func(w *world) {
		w.workers = 2
		require.NoError(w, w.run((*cluster).create))
		assert.Equal(w, map[string][]string{
			"prod-control-plane-1": {"east"}, "prod-control-plane-2": {"west"}, "prod-worker-1": {"east"}, "prod-worker-2": {"west"},
		}, w.placed())
		members := map[string]int{}
		for _, group := range w.west.ServerGroups() {
			members[group.Name] = len(group.Members)
		}
		assert.Equal(w, map[string]int{controlPlane: 0, "regionstack:prod:control-plane": 1, "regionstack:prod:worker": 1}, members)

		require.NoError(w, os.Remove(w.statusPath))
		require.NoError(w, w.run((*cluster).create))
		w.assertBuilt()
	})
}

func TestAFrozenRegionGetsNoMachineAndIsListedAsUnknown(t *testing.T) {
	inWorld(t, func(w *world) {
		defer w.east.Fail(openstacktest.Fault{Frozen: true})()
		require.ErrorContains(w, w.run((*cluster).create), `region "east"`)
		assert.Equal(w, map[string][]string{"prod-control-plane-1": {"west"}, "prod-control-plane-2": {"west"}, "prod-worker-1": {"west"}}, w.placed())
		assert.Contains(w, w.out.String(), "balancer region=west address=")

		start := time.Now()
		require.NoError(w, w.run((*cluster).list))
		assert.Equal(w, listLimit, time.Since(start))
		assert.Contains(w, w.out.String(), "east is unknown")
		assert.Contains(w, w.out.String(), "prod-worker-1 region=west")
	})
}

// The reply is lost, and then east goes down, so nobody can tell whether the server exists.
func TestAMachineStaysWhereItMayExist(t *testing.T) {
	inWorld(t, func(w *world) {
		w.east.Fail(openstacktest.Fault{Method: http.MethodPost, Path: "/servers", LoseReply: true})
		w.east.Fail(openstacktest.Fault{Method: http.MethodGet, Path: "/servers", Skip: 1, Down: true})
		require.Error(w, w.run((*cluster).create))
		assert.Equal(w, map[string][]string{"prod-control-plane-1": {"east"}}, w.placed())

		w.east.Recover()
		require.NoError(w, w.run((*cluster).create))
		w.assertBuilt()
	})
}

func TestANewMachineDoesNotWaitForOneInARegionThatIsDown(t *testing.T) {
	inWorld(t, func(w *world) {
		require.NoError(w, w.run((*cluster).create))
		defer w.east.Fail(openstacktest.Fault{Down: true})()
		w.workers++
		require.Error(w, w.run((*cluster).create))
		machines := w.machines()
		assert.Equal(w, []string{"west"}, w.placed()[machines[len(machines)-1].name])
	})
}
