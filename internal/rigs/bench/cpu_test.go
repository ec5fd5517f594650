//go:build unix

package bench_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"runtime"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/regionstack/regionstack/internal/rigs/kubesim"
	"github.com/regionstack/regionstack/loadbalancer"
	"github.com/regionstack/regionstack/openstacktest"
)

func processCPU(t *testing.T) time.Duration {
	var usage syscall.Rusage
	require.NoError(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// passOverADeadRegion asks for each Node of west, as the lifecycle controller does for those that are not Ready.
// It makes the calls itself, so that the other controllers' work is not counted.
func passOverADeadRegion(t *testing.T, idsNameRegion bool) (c cost, cpu time.Duration) {
	c = measured(t, threeRegions, openstacktest.Options{}, func(r *rig) cost {
		var notReady []*corev1.Node
		r.addNodes(5000, func(node *corev1.Node, server openstacktest.Server, region string) {
			if idsNameRegion {
				node.Spec.ProviderID = "openstack://" + region + "/" + server.ID
			}
			if region == "west" {
				node.Status.Conditions[0].Status = corev1.ConditionUnknown
				notReady = append(notReady, node)
			}
		})
		cloud := r.newCloud()
		factory := r.NewInformerFactory()
		cloud.SetInformers(factory)
		factory.Start(r.t.Context().Done())
		synctest.Wait()
		instances, _ := cloud.InstancesV2()
		r.openstack.Region("west").Fail(openstacktest.Fault{Down: true})

		runtime.GC() // The set-up's garbage is not the pass's.
		return r.during(func() {
			start := processCPU(r.t)
			for _, node := range notReady {
				_, err := instances.InstanceExists(r.t.Context(), node)
				require.Error(r.t, err)
			}
			cpu = processCPU(r.t) - start
		})
	})
	return c, cpu
}

func TestALifecyclePassOverADeadRegion(t *testing.T) {
	if !*full {
		t.Skip("it measures real CPU time, and so needs -full")
	}
	c, cpu := passOverADeadRegion(t, true)
	row("A lifecycle pass over 5,000 Nodes, a third of them in a dead region", "0.2 s of CPU",
		fmt.Sprintf("%v of CPU, %d requests", cpu.Round(time.Millisecond), c.requests))
	assert.LessOrEqual(t, cpu, 200*time.Millisecond)

	c, cpu = passOverADeadRegion(t, false)
	row("The same after a restart, if provider IDs name no region", "one request for each of those Nodes in each other region",
		fmt.Sprintf("%v of CPU, %d requests", cpu.Round(10*time.Millisecond), c.requests))
	const logins = 50
	assert.LessOrEqual(t, c.requests, 2*5000/3+logins)
}

// withManyNodes has 1,000 Services that drain Nodes in west, which has two Nodes. East has the others.
// It makes the framework's calls itself, so that the work of the framework's controllers is not counted.
func (r *rig) withManyNodes(nodes int) {
	r.addNodes(nodes, func(node *corev1.Node, server openstacktest.Server, region string) {
		node.Spec.ProviderID = "openstack://" + region + "/" + server.ID
		if node.Name != "node-1" && node.Name != "node-3" {
			node.Spec.ProviderID = "openstack://east/" + server.ID
		}
	})
	balancers := r.runBalancers(loadbalancer.Options{})
	const services = 1000
	for i := range services {
		svc := kubesim.Balanced(fmt.Sprint("service-", i), 80)
		svc.Annotations = map[string]string{loadbalancer.AnnotationRegion: "west", loadbalancer.AnnotationDrainNodes: "true"}
		_, err := balancers.EnsureLoadBalancer(r.t.Context(), "kubernetes", r.AddService(svc), nil)
		require.Equal(r.t, cloudprovider.ImplementedElsewhere, err)
	}
	r.until(func() bool { return r.ensured() == services })
	time.Sleep(time.Minute)
}

func TestChangesOfNodesAmongManyServices(t *testing.T) {
	if !*full {
		t.Skip("it measures real CPU time, and so needs -full")
	}
	var cpu time.Duration
	var heap int64
	c := measured(t, threeRegions[:2], openstacktest.Options{}, func(r *rig) cost {
		r.withManyNodes(5000)
		change := func(edit func(*corev1.Node), names ...string) {
			for _, name := range names {
				r.EditNode(name, edit)
			}
			time.Sleep(2 * time.Second)
			synctest.Wait()
			r.Client.ClearActions()
		}
		return r.during(func() {
			change(nil)
			before := liveHeap()
			start := processCPU(r.t)
			change(func(n *corev1.Node) { n.Status.Addresses[0].Address = "192.0.2.7" }, "node-0")
			cpu = processCPU(r.t) - start

			var leaving []string
			for i := range 500 {
				leaving = append(leaving, fmt.Sprint("node-", 10+i))
			}
			change(func(n *corev1.Node) { n.Spec.Taints = []corev1.Taint{{Key: "ToBeDeletedByClusterAutoscaler"}} }, leaving...)
			heap = int64(liveHeap()) - int64(before)
		})
	})
	row("One of 5,000 Nodes gets a new address, beside 1,000 Services of another region", "0.3 s of CPU, no request",
		fmt.Sprintf("%v of CPU, %d requests", cpu.Round(time.Millisecond), c.requests))
	row("500 of those Nodes are tainted for removal", "at most 24 MiB more heap", size(uint64(max(heap, 0)))+" more")
	assert.LessOrEqual(t, cpu, 300*time.Millisecond)
	assert.LessOrEqual(t, heap, int64(24<<20))
	assert.Zero(t, c.requests)
}

// The figure includes the fake API server's own work for each renewal, and leaves out the decoding of real replies.
func TestWatchingManyLeases(t *testing.T) {
	if !*full {
		t.Skip("it measures real CPU time, and so needs -full")
	}
	const nodes, period, rounds = 5000, 10 * time.Second, 12
	var cpu time.Duration
	measured(t, threeRegions, openstacktest.Options{}, func(r *rig) cost {
		r.addNodes(nodes, func(node *corev1.Node, server openstacktest.Server, region string) {
			node.Spec.ProviderID = "openstack://" + region + "/" + server.ID
			r.RenewLease(node.Name, time.Now(), 4*period)
		})
		probes := atomic.Int32{}
		r.runBalancers(loadbalancer.Options{Dial: func(context.Context, string, string) (net.Conn, error) {
			probes.Add(1)
			return nil, errors.ErrUnsupported
		}})
		runtime.GC()
		start := processCPU(r.t)
		for i := range nodes * rounds {
			r.RenewLease(fmt.Sprint("node-", i%nodes), time.Now(), 4*period)
			time.Sleep(period / nodes)
			r.Client.ClearActions()
		}
		cpu = processCPU(r.t) - start
		assert.Zero(r.t, probes.Load())
		return cost{}
	})
	percent := 100 * cpu.Seconds() / (rounds * period).Seconds()
	row("Watching 5,000 Leases", "under 2% of one core", fmt.Sprintf("%.1f%%", percent))
	assert.Less(t, percent, 2.0)
}

// runBalancers starts only our own loop, without the framework's controllers.
func (r *rig) runBalancers(opts loadbalancer.Options) *loadbalancer.LoadBalancer {
	ctx, cancel := context.WithCancel(r.t.Context())
	r.stop = cancel
	balancers := loadbalancer.New(r.newCloud().Regions(), opts)
	factory := r.NewInformerFactory()
	balancers.SetClient(r.Client)
	balancers.SetInformers(factory)
	factory.Start(ctx.Done())
	go balancers.Run(ctx)
	synctest.Wait()
	return balancers
}
