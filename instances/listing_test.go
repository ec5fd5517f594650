package instances_test

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"

	"github.com/regionstack/regionstack/openstacktest"
)

const serverList = "east /servers/detail"

// cluster adds Ready Nodes in the east, and shows them to the Instances.
func (w *world) cluster(size int) (nodes []*corev1.Node, servers []server) {
	factory := informers.NewSharedInformerFactory(nil, 0)
	w.SetInformers(factory)
	for i := range size {
		s := w.east.AddServer(fmt.Sprint("worker-", i))
		node := withReady(registered("east", s.ID), corev1.ConditionTrue)
		node.Name = s.Name
		require.NoError(w, factory.Core().V1().Nodes().Informer().GetStore().Add(node))
		nodes, servers = append(nodes, node), append(servers, s)
	}
	return nodes, servers
}

func (w *world) walk(nodes []*corev1.Node) {
	w.Helper()
	for _, node := range nodes {
		assert.NotEmpty(w, w.metadata(node).NodeAddresses)
	}
}

func TestListingIsUsedOnlyWhenCheaper(t *testing.T) {
	run(t, "a project of Nodes", oneKeystone, func(w *world) {
		nodes, _ := w.cluster(30)
		w.walk(nodes)
		assert.ElementsMatch(w, []string{"east /limits", serverList, "east /ports"}, w.calls())
	})
	run(t, "without informers", oneRegion, func(w *world) {
		nodes, _ := w.cluster(30)
		w.restart()
		w.walk(nodes)
		assert.Len(w, w.calls(), 3*2+3, "three single reads of a server and its ports, then the size and two lists")
	})
	run(t, "few Nodes in a large project", oneRegion, func(w *world) {
		nodes, _ := w.cluster(5)
		for range 100 {
			w.east.AddServer("stranger")
		}
		w.walk(nodes)
		calls := w.calls()
		assert.NotContains(w, calls, serverList)
		assert.Len(w, calls, 1+5*2)
	})
	run(t, "one Node that is not Ready", oneRegion, func(w *world) {
		nodes, servers := w.cluster(30)
		w.exists(withReady(nodes[0], corev1.ConditionUnknown))
		_, err := w.InstanceShutdown(w.Context(), nodes[0])
		require.NoError(w, err)
		assert.Equal(w, []string{"east /servers/" + servers[0].ID}, w.calls())
	})
}

func TestAListNeverProvesAbsence(t *testing.T) {
	run(t, "a server that is newer than the list", oneRegion, func(w *world) {
		nodes, _ := w.cluster(10)
		w.walk(nodes)
		require.Contains(w, w.calls(), serverList)
		w.walk([]*corev1.Node{registered("", w.east.AddServer("late").ID)})
	})
	run(t, "a server whose cell is down", oneRegion, func(w *world) {
		nodes, servers := w.cluster(10)
		w.east.UpdateServer(servers[0].ID, func(s *server) { s.CellDown = true })
		w.walk(nodes[1:])
		require.Contains(w, w.calls(), serverList)
		w.unknown(nodes[0], "east")
	})
	run(t, "a listed server expires", oneRegion, func(w *world) {
		nodes, servers := w.cluster(10)
		w.walk(nodes)
		w.east.DeleteServer(servers[0].ID)
		time.Sleep(cacheLife)
		w.absent(nodes[0])
		assert.Contains(w, w.calls(), "east /servers/"+servers[0].ID)
	})
}

func TestSingleReadsStandInForAList(t *testing.T) {
	for name, f := range map[string]fault{
		"refused": {Path: "/servers/detail", Status: http.StatusForbidden},
		"slow":    {Path: "/servers/detail", Delay: 50 * time.Second},
		"no size": {Path: "/limits", Status: http.StatusForbidden},
	} {
		run(t, name, oneRegion, func(w *world) {
			nodes, _ := w.cluster(10)
			w.east.Fail(f)
			start := time.Now()
			w.walk(nodes)
			assert.LessOrEqual(w, time.Since(start), 10*time.Second, "one read-timeout for the whole walk")
		})
	}
}

func TestLoad(t *testing.T) {
	run(t, "equal lookups are merged", oneRegion, func(w *world) {
		node := registered("", w.east.AddServer("a").ID)
		w.east.Fail(fault{Delay: time.Second})
		var wg sync.WaitGroup
		for range 20 {
			wg.Go(func() {
				_, err := w.InstanceMetadata(w.Context(), node)
				assert.NoError(w, err)
			})
		}
		wg.Wait()
		assert.Len(w, w.calls(), 2)
	})
	run(t, "Retry-After is obeyed", oneRegion, func(w *world) {
		w.east.Fail(fault{
			Service: openstacktest.Compute, Path: "/servers", Status: http.StatusTooManyRequests, RetryAfter: 2 * time.Second, Times: 1,
		})
		start := time.Now()
		w.exists(registered("", w.east.AddServer("a").ID))
		assert.GreaterOrEqual(w, time.Since(start), 2*time.Second)
	})
}
