package instances_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/openstacktest"
)

func TestALookupDoesNotWalkAllNodes(t *testing.T) {
	run(t, "in a region that is down", oneKeystone, func(w *world) {
		w.west.Fail(fault{Service: openstacktest.Compute, Down: true})
		allocations := func(size int) float64 {
			nodes := addNodes(w.west, "west", size)
			w.restart()
			w.watch(nodes...)
			return testing.AllocsPerRun(50, func() {
				_, err := w.InstanceExists(w.Context(), nodes[0])
				require.Error(w, err)
			})
		}
		assert.Less(w, allocations(1000), 1.5*allocations(10))
	})
}

func TestAListThatComesTooLateIsSkipped(t *testing.T) {
	// A list takes 40 s, and the single reads of 20 Nodes take 2 s.
	afterALateList := func(w *world) []*corev1.Node {
		nodes := addNodes(w.east, "east", 20)
		w.watch(nodes...)
		w.east.Fail(fault{Path: "/servers/detail", Delay: 40 * time.Second})
		w.east.Fail(fault{Path: "/servers/", Delay: 100 * time.Millisecond})
		w.walk(nodes)
		require.Contains(w, w.calls(), serverList)
		time.Sleep(5 * time.Minute)
		return nodes
	}
	run(t, "for a while", oneRegion, func(w *world) {
		nodes := afterALateList(w)
		w.walk(nodes)
		calls := w.calls()
		assert.NotContains(w, calls, serverList)
		assert.Len(w, calls, len(nodes)+1, "the ports are still listed")

		time.Sleep(30 * time.Minute)
		w.walk(nodes)
		assert.Contains(w, w.calls(), serverList)
	})
	run(t, "until there are more Nodes", oneRegion, func(w *world) {
		nodes := append(afterALateList(w), addNodes(w.east, "east", 400)...)
		w.watch(nodes...)
		w.walk(nodes[:1])
		assert.Contains(w, w.calls(), serverList)
	})
}
