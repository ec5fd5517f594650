package bench_test

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/instances"
	"github.com/regionstack/regionstack/internal/rigs/kubesim"
	"github.com/regionstack/regionstack/loadbalancer"
	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/providerid"
)

var full = flag.Bool("full", false, "also measure 5,000 Nodes and 1,000 Services")

var table strings.Builder

func row(work, goal string, measured any) {
	fmt.Fprintf(&table, "| %s | %s | %v |\n", work, goal, measured)
}

func TestMain(m *testing.M) {
	flag.Parse()
	if !*full { // Only the full run measures CPU time, so the other can save some on collecting garbage.
		debug.SetGCPercent(400)
	}
	code := m.Run()
	if testing.Verbose() {
		fmt.Print("\n| Work | Goal | Measured |\n| --- | --- | --- |\n", table.String())
	}
	os.Exit(code)
}

// tenfold holds the growth from one size to ten times that size to 12 times.
func tenfold(t *testing.T, what string, small, large cost) {
	elapsed := large.elapsed.Seconds() / small.elapsed.Seconds()
	heap, allocated := float64(large.heap)/float64(small.heap), float64(large.allocated)/float64(small.allocated)
	row("Ten times the "+what, "at most 12 times the time and memory", fmt.Sprintf("time ×%.1f, heap ×%.1f, allocations ×%.1f", elapsed, heap, allocated))
	assert.LessOrEqual(t, max(elapsed, heap, allocated), 12.0)
}

func TestStatusPass(t *testing.T) {
	costs, sizes := map[int]cost{}, []int{100, 1000}
	if *full {
		sizes = []int{100, 500, 1000, 5000}
	}
	for _, n := range sizes {
		c := measured(t, threeRegions, openstacktest.Options{}, func(r *rig) cost {
			r.addNodes(n, func(node *corev1.Node, server openstacktest.Server, region string) {
				node.Labels = map[string]string{corev1.LabelTopologyRegion: region, instances.LabelProjectID: server.ProjectID}
			})
			c := r.during(func() {
				r.restart()
				r.until(func() bool { return r.cloud.described.Load() == int64(n) })
			})
			c.heap = r.ourHeap()
			return c
		})
		costs[n] = c
		row(fmt.Sprintf("Status pass, %d Nodes", n), "at most 60 requests, 64 MiB", c)
		assert.LessOrEqual(t, c.requests, 60)
		assert.Less(t, c.heap, uint64(64<<20))
	}
	largest := sizes[len(sizes)-1]
	tenfold(t, fmt.Sprintf("Nodes, to %d", largest), costs[largest/10], costs[largest])
}

func TestManyNodesJoin(t *testing.T) {
	c := measured(t, threeRegions, openstacktest.Options{}, func(r *rig) cost {
		r.restart()
		time.Sleep(time.Second)
		c := r.during(func() {
			r.addNodes(1000, func(node *corev1.Node, server openstacktest.Server, _ string) {
				*node = *kubesim.Joining(node.Name, server.ID)
			})
			time.Sleep(time.Millisecond)
			r.until(func() bool { return r.cloud.described.Load() >= 1000 })
		})
		for _, node := range r.Nodes() {
			require.Empty(r.t, node.Spec.Taints, node.Name)
		}
		return c
	})
	row("1,000 Nodes with system UUIDs join at once", "at most 100 requests", c)
	assert.LessOrEqual(t, c.requests, 100)
}

// notReadyForAMinute starts once the caches of the first status pass have expired.
func notReadyForAMinute(t *testing.T, n int) cost {
	return measured(t, threeRegions, openstacktest.Options{}, func(r *rig) cost {
		r.addNodes(1000, nil)
		r.restart()
		time.Sleep(time.Minute + time.Second)
		c := r.during(func() {
			for _, node := range r.Nodes()[:n] {
				r.SetReady(node.Name, corev1.ConditionUnknown)
			}
			time.Sleep(time.Minute)
		})
		require.Len(r.t, r.Nodes(), 1000)
		require.NotZero(r.t, c.requests)
		return c
	})
}

func TestNotReadyNodes(t *testing.T) {
	all, one := notReadyForAMinute(t, 1000), notReadyForAMinute(t, 1)
	row("1,000 NotReady Nodes, for one minute", "at most 100 requests", all)
	row("One NotReady Node among 1,000, for one minute", "at most 12 requests, no list", fmt.Sprintf("%v, %d lists", one, one.lists))
	assert.LessOrEqual(t, all.requests, 100)
	assert.LessOrEqual(t, one.requests, 12)
	assert.Zero(t, one.lists)
}

func TestFindingPastAFrozenRegion(t *testing.T) {
	c := measured(t, strings.Split("abcdefghij", ""), openstacktest.Options{}, func(r *rig) cost {
		pool := r.newCloud().Regions()
		id, err := providerid.New("", r.openstack.Region("j").AddServer("worker").ID)
		require.NoError(r.t, err)
		find := func() {
			_, _, err := pool.FindServer(r.t.Context(), id)
			require.NoError(r.t, err)
		}
		find()
		time.Sleep(time.Second)
		r.openstack.Region("a").Fail(openstacktest.Fault{Frozen: true})
		return r.during(find)
	})
	row("Finding a server in 10 regions, one frozen", "about one round trip", c.elapsed)
	assert.Equal(t, latency, c.elapsed)
}

func (r *rig) withServices(nodes, services int) {
	r.addNodes(nodes, nil)
	r.addServices(services)
	r.converge()
}

func TestRestartWithConvergedServices(t *testing.T) {
	costs, sizes := map[int]cost{}, []int{10, 100}
	if *full {
		sizes = append(sizes, 1000)
	}
	for _, n := range sizes {
		c := measured(t, threeRegions, openstacktest.Options{}, func(r *rig) cost {
			r.withServices(9, n)
			c := r.during(func() {
				r.restart()
				r.until(func() bool { return r.ensured() == n })
			})
			c.heap = r.ourHeap()
			return c
		})
		costs[n] = c
		goal := "no write"
		if n >= 100 { // With fewer, the logins and the Nodes weigh too much.
			goal += ", at most 8 requests each, 16 MiB"
			assert.LessOrEqual(t, c.requests, 8*n)
		}
		row(fmt.Sprintf("Restart with %d converged Services", n), goal, c)
		assert.Zero(t, c.writes)
		assert.Less(t, c.heap, uint64(16<<20))
	}
	largest := sizes[len(sizes)-1]
	tenfold(t, fmt.Sprintf("Services, to %d", largest), costs[largest/10], costs[largest])
}

func TestRestartWithSlowRequests(t *testing.T) {
	c := measured(t, threeRegions[:1], openstacktest.Options{Latency: 100 * time.Millisecond}, func(r *rig) cost {
		r.withServices(9, 100)
		return r.during(func() {
			r.restart()
			r.until(func() bool { return r.ensured() == 100 })
		})
	})
	row("Restart with 100 converged Services in one region, at 100 ms a request", "8 s", c)
	assert.LessOrEqual(t, c.elapsed, 8*time.Second)
}

func TestANodeGetsTheSelectorsLabel(t *testing.T) {
	c := measured(t, threeRegions[:1], openstacktest.Options{}, func(r *rig) cost {
		edge := func(n *corev1.Node) { n.Labels = map[string]string{"pool": "edge"} }
		r.addNodes(3, nil)
		r.EditNode("node-0", edge)
		r.addService("web", "east", 80)
		r.EditService("web", func(svc *corev1.Service) { svc.Annotations[loadbalancer.AnnotationNodeSelector] = "pool=edge" })
		r.converge()
		r.becomeIdle()
		return r.during(func() {
			r.EditNode("node-1", edge)
			r.until(func() bool { return len(r.pools("east")[0].Members) == 2 })
		})
	})
	row("A Node gets the label that `node-selector` asks for", "10 s", c)
	assert.LessOrEqual(t, c.elapsed, 10*time.Second)
}

func TestSlowBalancersHoldNoWorker(t *testing.T) {
	c := measured(t, threeRegions, openstacktest.Options{CreateTime: time.Minute}, func(r *rig) cost {
		r.addNodes(9, nil)
		r.restart()
		return r.during(func() {
			r.addServices(20)
			for i := range 20 {
				r.until(func() bool { return len(r.Addresses(fmt.Sprint("service-", i))) > 0 })
			}
		})
	})
	row("20 new Services, one worker, balancers that take 60 s", "ready within 3 minutes", c)
	assert.Less(t, c.elapsed, 3*time.Minute)
}

func TestOneNodeJoinsManyServices(t *testing.T) {
	const change = 30 * time.Second
	c := measured(t, threeRegions[:1], openstacktest.Options{ChangeTime: change}, func(r *rig) cost {
		r.withServices(9, 100)
		east := r.openstack.Region("east")
		c := r.during(func() {
			r.AddNode(kubesim.Joining("new", east.AddServer("new").ID))
			r.until(func() bool {
				writes := 0
				for _, request := range r.openstack.Requests() {
					if strings.HasSuffix(request.Path, "/members") && request.Method == http.MethodPut {
						writes++
					}
				}
				return writes >= 100
			})
		})
		require.Zero(r.t, r.during(func() { time.Sleep(10 * time.Minute) }).writes)
		for _, b := range east.LoadBalancers() {
			require.Len(r.t, b.Listeners[0].Pool.Members, 10)
		}
		return c
	})
	row("One Node joins 100 Services, changes take 30 s", "one write each, no waiting", c)
	assert.Equal(t, 100, c.writes)
	assert.LessOrEqual(t, c.elapsed, time.Duration(c.requests)*latency+time.Second)
}

func TestIdleHour(t *testing.T) {
	c := measured(t, threeRegions[:1], openstacktest.Options{}, func(r *rig) cost {
		r.withServices(5, 2)
		r.becomeIdle()
		return r.during(func() { time.Sleep(time.Hour) })
	})
	row("An idle hour, 5 Nodes and 2 Services", "at most 120 requests", c)
	assert.LessOrEqual(t, c.requests, 120)
}
