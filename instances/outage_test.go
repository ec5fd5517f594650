package instances_test

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/openstacktest"
	"github.com/regionstack/regionstack/regions"
)

// singleReads returns and forgets how many servers a region was asked for one by one.
func (w *world) singleReads(region string) (n int) {
	for _, call := range w.calls() {
		if strings.HasPrefix(call, region+" /servers/") && !strings.HasSuffix(call, "/detail") {
			n++
		}
	}
	return n
}

func TestHealthyRegionsAreNotAskedAgainWhileOneIsDown(t *testing.T) {
	westIsDown := fault{Service: openstacktest.Compute, Status: http.StatusInternalServerError}
	for name, node := range map[string]*corev1.Node{
		"provider ID":      registered("", noSuchServer),
		"misleading label": registered("", noSuchServer, regionLabel, "east"),
		"system UUID":      joining("worker", noSuchServer),
	} {
		run(t, name, oneKeystone, func(w *world) {
			w.west.Fail(westIsDown)
			for range 10 {
				w.unknown(node, "west")
				time.Sleep(5 * time.Second)
			}
			inEast := slices.DeleteFunc(w.calls(), func(call string) bool { return strings.HasPrefix(call, "west") })
			assert.Equal(w, []string{"east /servers/" + noSuchServer}, inEast)
		})
	}
	run(t, "absence needs a new 404 from each", oneKeystone, func(w *world) {
		node := registered("", noSuchServer)
		undo := w.west.Fail(westIsDown)
		w.unknown(node, "west")
		undo()
		undo = w.east.Fail(westIsDown)
		w.unknown(node, "east")
		undo()
		w.calls()
		exists, err := w.InstanceExists(w.Context(), node)
		require.NoError(w, err)
		assert.False(w, exists)
		assert.ElementsMatch(w, []string{"east /servers/" + noSuchServer, "west /servers/" + noSuchServer}, w.calls())
	})
	run(t, "a 404 is soon forgotten", oneKeystone, func(w *world) {
		node := registered("", noSuchServer)
		w.west.Fail(westIsDown)
		w.unknown(node)
		w.east.AddServer("a", func(s *server) { s.ID = noSuchServer })
		time.Sleep(cacheLife)
		w.unknown(node)
		time.Sleep(cacheLife)
		w.exists(node)
	})
}

func TestLocatingTheNodesOfADeadRegion(t *testing.T) {
	for name, withInformers := range map[string]bool{"with informers": true, "without informers": false} {
		run(t, name, twoClouds, func(w *world) {
			dead := addNodes(w.west, "", 200)
			healthy := addNodes(w.east, "", 200)
			if withInformers {
				w.watch(slices.Concat(dead, healthy)...)
			}
			w.west.Fail(fault{Down: true})
			w.east.Fail(fault{Delay: 20 * time.Millisecond})
			assert.Less(w, elapsed(func() {
				for _, node := range dead {
					_, err := w.Locate(w.Context(), node)
					require.ErrorAs(w, err, new(*regions.Error))
				}
				for _, node := range healthy {
					at, err := w.Locate(w.Context(), node)
					require.NoError(w, err)
					require.Equal(w, "east", at.Region.Name())
				}
			}), time.Second)
			if withInformers {
				assert.Zero(w, w.singleReads("east"))
			} else {
				assert.Less(w, w.singleReads("east"), 20)
			}
		})
	}
	run(t, "a server that is newer than the lists", oneKeystone, func(w *world) {
		nodes := addNodes(w.east, "", 10)
		w.watch(nodes...)
		_, err := w.Locate(w.Context(), nodes[0])
		require.NoError(w, err)
		require.Contains(w, w.calls(), serverList)
		at, err := w.Locate(w.Context(), addNodes(w.east, "", 1)[0])
		require.NoError(w, err)
		assert.Equal(w, "east", at.Region.Name())

		w.west.Fail(fault{Down: true})
		w.metadata(joining("new", w.east.AddServer("new").ID))
	})
}

func TestLocateWithAnEndedContextTellsWhatIsKnown(t *testing.T) {
	run(t, "two regions", oneKeystone, func(w *world) {
		ended, cancel := context.WithCancel(w.Context())
		cancel()
		s := w.west.AddServer("a")
		legacy := registered("", s.ID)
		w.watch(legacy)
		isInWest := func(node *corev1.Node) {
			at, err := w.Locate(ended, node)
			require.NoError(w, err)
			assert.Equal(w, "west", at.Region.Name())
			assert.Equal(w, s.ID, at.ServerID)
		}

		isInWest(registered("west", s.ID))
		isInWest(registered("", s.ID, regionLabel, "west"))
		for _, node := range []*corev1.Node{legacy, joining("a", s.ID), joining("a", "")} {
			_, err := w.Locate(ended, node)
			require.ErrorIs(w, err, context.Canceled)
		}
		_, err := w.Locate(ended, registered("mars", s.ID))
		require.ErrorIs(w, err, regions.ErrUnknownRegion)
		time.Sleep(time.Second)
		assert.Empty(w, w.cloud.Requests(), "not even a login")

		_, err = w.Locate(w.Context(), legacy)
		require.NoError(w, err)
		isInWest(legacy)
	})
}
