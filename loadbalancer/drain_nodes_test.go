package loadbalancer_test

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/openstacktest"
)

// inUse names the members of port 80 that get new connections, and then in brackets those that get none.
func (w *world) inUse() string {
	var used, drained []string
	for _, m := range w.port(80).Pool.Members {
		if m.Weight == 0 {
			drained = append(drained, strings.TrimSuffix(m.Name, "_draining"))
		} else {
			used = append(used, m.Name)
		}
	}
	slices.Sort(used)
	slices.Sort(drained)
	return fmt.Sprint(strings.Join(used, " "), " ", drained)
}

func TestDrainNodes(t *testing.T) {
	t.Parallel()
	reasons := map[string]func(*corev1.Node){
		"cordoned":  cordoned,
		"not Ready": func(n *corev1.Node) { n.Status.Conditions[0].Status = corev1.ConditionFalse },
		"tainted": func(n *corev1.Node) {
			n.Spec.Taints = []corev1.Taint{{Key: "ToBeDeletedByClusterAutoscaler", Effect: corev1.TaintEffectNoSchedule}}
		},
	}
	for line, want := range map[string]string{
		"lb-provider=amphora": "east-2 [east-1]", "provider-requires-serial-api-calls=true": "east-2 []",
		"use-octavia=false": "east-2 [east-1]", "lb-provider=ovn": "east-2 []",
	} {
		for reason, edit := range reasons {
			t.Run(line+" "+reason, func(t *testing.T) {
				opts := in("east")
				opts.Regions[0].NeutronLBaaS = true
				inWorld(t, opts, func(w *world) {
					serialName := regexp.MustCompile(`member_(east-\d)_[\d.]+_\d+`)
					inUse := func() string { return serialName.ReplaceAllString(w.inUse(), "$1") }
					w.run(line, "drain-nodes=true", "manage-security-groups=true")
					w.web()
					healthy := w.Node("east-1")
					w.EditNode("east-1", edit)
					pass(atOnce)
					assert.Equal(t, want, inUse())
					w.assertSilent()

					w.EditNode("east-1", func(n *corev1.Node) { *n = *healthy })
					pass(atOnce)
					assert.Equal(t, "east-1 east-2 []", inUse())

					w.EditNode("east-1", edit)
					pass(atOnce)
					w.dropNode("east-1")
					w.settle()
					assert.Equal(t, "east-2 []", inUse())
				})
			})
		}
	}
}

func TestTheLastUsableMemberStays(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east"), func(w *world) {
		w.start()
		w.web("drain-nodes=true")
		w.EditNode("east-1", cordoned)
		w.settle()
		w.EditNode("east-2", cordoned)
		w.settle()
		assert.Equal(t, "east-2 [east-1]", w.inUse())
		w.assertSilent()
		w.SetReady("east-2", corev1.ConditionFalse)
		w.settle()
		assert.Equal(t, "east-1 [east-2]", w.inUse())
		w.join("east", "east-3")
		w.settle()
		assert.Equal(t, "east-1 east-3 [east-2]", w.inUse(), "half the members remain")
		w.join("east", "east-4")
		w.settle()
		assert.Equal(t, "east-3 east-4 [east-1 east-2]", w.inUse())

		w.annotate("drain-nodes=yes")
		assert.Equal(t, "east-3 east-4 [east-1 east-2]", w.inUse())
		w.annotate("drain-nodes=false")
		assert.Equal(t, "east-1 east-2 east-3 east-4 []", w.inUse())
	})
}

func TestACordonedNodeStaysWhileItHasALocalPod(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east"), func(w *world) {
		w.start()
		w.SetEndpoints("web", "east-1", "east-2")
		w.web("drain-nodes=true")
		w.edit("web", withLocalTraffic)
		w.EditNode("east-1", cordoned)
		w.settle()
		assert.Equal(t, "east-1 east-2 []", w.inUse())
		w.SetEndpoints("web", "east-2")
		pass(atOnce)
		assert.Equal(t, "east-2 [east-1]", w.inUse())
		w.assertSilent()
	})
}

func TestWithoutDrainNodesACordonCostsNothing(t *testing.T) {
	t.Parallel()
	inTwoSites(t, "drain-nodes=false", func(w *world) {
		w.cloud.ResetRequests()
		w.Client.ClearActions()
		w.EditNode("east-1", cordoned)
		w.settle()
		assert.Empty(t, w.writes())
		assert.Zero(t, w.patches())
	})
}

func TestANodeWhoseRemovalWasCalledOffLeavesWhenItIsDeleted(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east"), func(w *world) {
		w.start()
		w.web("drain-nodes=true")
		w.EditNode("east-1", func(n *corev1.Node) {
			n.Spec.Taints = []corev1.Taint{{Key: "ToBeDeletedByClusterAutoscaler", Effect: corev1.TaintEffectNoSchedule}}
		})
		w.join("east", "east-3")
		w.settle()
		w.EditNode("east-1", func(n *corev1.Node) { n.Spec.Taints = nil })
		w.settle()
		w.dropNode("east-1")
		w.settle()
		assert.Equal(t, "east-2 east-3", w.members())
	})
}

func TestOnOVNADrainedNodeStaysOutWhileDrainsAreNotKnown(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east"), func(w *world) {
		var failsOnce atomic.Bool
		w.Client.PrependReactor("list", "endpointslices", func(clienttesting.Action) (bool, runtime.Object, error) {
			return failsOnce.Swap(false), nil, errors.New("busy")
		})
		w.run("lb-provider=ovn", "drain-nodes=true")
		w.SetEndpoints("web", "east-2")
		w.web()
		w.edit("web", withLocalTraffic)
		w.EditNode("east-1", cordoned)
		w.settle()
		require.Equal(t, "east-2", w.members())

		failsOnce.Store(true)
		w.assertSilent()
		w.annotate("drain-nodes=yes")
		assert.Equal(t, "east-2", w.members())
	})
}

func TestAMemberWithoutANameConvergesAfterADrain(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east"), func(w *world) {
		w.start()
		w.web("drain-nodes=true")
		w.east.UpdateLoadBalancer(w.eastBalancer().ID, func(b *openstacktest.LoadBalancer) {
			for i := range b.Listeners[0].Pool.Members {
				b.Listeners[0].Pool.Members[i].Name = ""
			}
		})
		w.EditNode("east-1", cordoned)
		w.settle()
		w.EditNode("east-1", func(n *corev1.Node) { n.Spec.Unschedulable = false })
		w.settle()
		w.assertSilent()
	})
}
