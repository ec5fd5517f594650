//go:build unix

package bench_test

import (
	"fmt"
	"runtime"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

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
