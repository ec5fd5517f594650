package instances_test

import (
	"context"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/regionstack/regionstack/instances"
	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

const slowRequest = 9 * time.Second

// watch shows these Nodes to the Instances, as a controller manager does.
func (w *world) watch(nodes ...*corev1.Node) {
	factory := informers.NewSharedInformerFactory(nil, 0)
	w.SetInformers(factory)
	for _, node := range nodes {
		require.NoError(w, factory.Core().V1().Nodes().Informer().GetStore().Add(node))
	}
}

// addNodes returns Nodes on new servers of a region, with idRegion in their provider IDs.
func addNodes(r *openstacktest.Region, idRegion string, n int) (nodes []*corev1.Node) {
	for range n {
		id := r.AddServer("worker").ID
		node := registered(idRegion, id)
		node.Name = id
		nodes = append(nodes, node)
	}
	return nodes
}

func (w *world) slowDownWest() (undo func()) {
	return w.west.Fail(fault{Service: openstacktest.Compute, Delay: slowRequest})
}

// existenceIsPending requires that InstanceExists leaves the lookup to the background.
func (w *world) existenceIsPending(node *corev1.Node) {
	w.Helper()
	_, err := w.InstanceExists(w.Context(), node)
	require.ErrorContains(w, err, "goes on in the background")
	require.NotErrorIs(w, err, cloudprovider.InstanceNotFound)
	require.ErrorAs(w, err, new(*regions.Error))
}

func elapsed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start)
}

func TestASlowRegionIsAskedInTheBackground(t *testing.T) {
	run(t, "only the first calls wait, and few requests run at once", oneKeystone, func(w *world) {
		nodes := addNodes(w.west, "west", 40)
		w.watch()
		w.slowDownWest()
		assert.Equal(w, 3*time.Second, elapsed(func() {
			for _, node := range slices.Concat(nodes, nodes) {
				w.existenceIsPending(node)
			}
			w.exists(addNodes(w.east, "east", 1)[0])
		}))
		assert.Len(w, w.calls(), 16+1)
	})
	run(t, "the next call gets the late answer", oneKeystone, func(w *world) {
		gone := registered("west", noSuchServer, instances.LabelProjectID, w.west.ProjectID())
		w.watch()
		w.slowDownWest()
		w.existenceIsPending(gone)
		time.Sleep(slowRequest)
		exists, err := w.InstanceExists(w.Context(), gone)
		require.NoError(w, err)
		assert.False(w, exists)
		assert.Len(w, w.calls(), 1)
	})
	run(t, "a late 404 soon expires", oneKeystone, func(w *world) {
		gone := registered("west", noSuchServer, instances.LabelProjectID, w.west.ProjectID())
		w.watch()
		w.slowDownWest()
		w.existenceIsPending(gone)
		time.Sleep(slowRequest + cacheLife)
		w.existenceIsPending(gone)
	})
	run(t, "a late failure is reported, and is no absence", oneKeystone, func(w *world) {
		node := registered("", noSuchServer)
		w.watch()
		w.west.Fail(fault{Service: openstacktest.Compute, Delay: slowRequest, Status: http.StatusInternalServerError})
		w.existenceIsPending(node)
		time.Sleep(slowRequest)
		_, err := w.InstanceExists(w.Context(), node)
		require.ErrorContains(w, err, `region "west"`)
		require.ErrorContains(w, err, "500")
	})
	run(t, "what is cached is answered at once", oneKeystone, func(w *world) {
		nodes := addNodes(w.west, "west", 2)
		w.watch()
		w.metadata(nodes[0])
		w.slowDownWest()
		w.existenceIsPending(nodes[1])
		assert.Zero(w, elapsed(func() {
			w.exists(nodes[0])
			w.metadata(nodes[0])
		}))
	})
	run(t, "the status pass prefers a fresh answer to a late one", oneKeystone, func(w *world) {
		s := w.west.AddServer("a")
		node := registered("west", s.ID)
		w.watch()
		undo := w.west.Fail(fault{Delay: slowRequest})
		_, err := w.InstanceMetadata(w.Context(), node)
		require.ErrorContains(w, err, "background")
		time.Sleep(5 * time.Minute)
		undo()
		w.west.UpdateServer(s.ID, func(s *server) { s.Metadata = map[string]string{"hostname": "new"} })
		assert.Contains(w, w.metadata(node).NodeAddresses, corev1.NodeAddress{Type: corev1.NodeHostName, Address: "new"})
	})
	run(t, "a lookup outlives its caller's context", oneKeystone, func(w *world) {
		node := addNodes(w.west, "west", 1)[0]
		w.watch()
		w.slowDownWest()
		ctx, cancel := context.WithTimeout(w.Context(), time.Millisecond)
		defer cancel()
		_, err := w.InstanceExists(ctx, node)
		require.ErrorIs(w, err, context.DeadlineExceeded)
		time.Sleep(slowRequest)
		assert.Zero(w, elapsed(func() { w.exists(node) }))
	})
}

func TestALateAnswerIsOnlyForTheSameNode(t *testing.T) {
	for name, change := range map[string]func(*corev1.Node){
		"registered again":  func(n *corev1.Node) { n.UID = "another" },
		"booted again":      func(n *corev1.Node) { n.Status.NodeInfo.BootID = "another" },
		"region label":      func(n *corev1.Node) { n.Labels[regionLabel] = "mars" },
		"project label":     func(n *corev1.Node) { n.Labels[instances.LabelProjectID] = "another" },
		"system UUID":       func(n *corev1.Node) { n.Status.NodeInfo.SystemUUID = noSuchServer },
		"given provider ID": func(n *corev1.Node) { n.Spec.ProviderID = "openstack:///" + noSuchServer },
		"Ready again":       func(n *corev1.Node) { withReady(n, corev1.ConditionTrue) },
	} {
		run(t, name, oneKeystone, func(w *world) {
			abandoned := joining("worker", "", instances.LabelProjectID, w.east.ProjectID())
			time.Sleep(time.Hour)
			w.watch()
			w.slowDownWest()
			w.existenceIsPending(abandoned)
			time.Sleep(slowRequest)

			changed := abandoned.DeepCopy()
			change(changed)
			_, err := w.InstanceExists(w.Context(), changed)
			require.Error(w, err)
			exists, err := w.InstanceExists(w.Context(), abandoned)
			require.NoError(w, err)
			assert.False(w, exists)
		})
	}
}

func TestCallsBlockIfNobodyElseWouldWait(t *testing.T) {
	blocks := func(w *world) {
		w.slowDownWest()
		for _, node := range addNodes(w.west, "", 2) {
			assert.Equal(w, slowRequest, elapsed(func() { w.exists(node) }))
		}
	}
	run(t, "without informers", oneKeystone, blocks)
	run(t, "with one region", oneRegion, func(w *world) {
		w.watch()
		blocks(w)
	})
}
