package regions_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	ost "github.com/regionstack/regionstack/openstacktest"
)

// hang adds a server to east for which Nova never answers.
func (w *world) hang() (read func() error, undo func()) {
	id := w.east.AddServer("hung").ID
	undo = w.east.Fail(ost.Fault{Service: ost.Compute, Path: "/servers/" + id, Frozen: true})
	return func() error { return w.find(w.Context(), "east", id) }, undo
}

func TestAHungServerIsPausedAlone(t *testing.T) {
	inWorld(t, func(w *world) {
		readHung, undo := w.hang()
		require.ErrorIs(w, readHung(), context.DeadlineExceeded)
		require.NoError(w, w.read())

		w.cloud.ResetRequests()
		const rounds = 120
		for range rounds {
			took, err := timed(readHung)
			requireUnknown(w, err)
			require.ErrorContains(w, err, "paused until this URL answers")
			require.Zero(w, took)
			require.NoError(w, w.read())
			time.Sleep(5 * time.Second)
		}
		assert.Less(w, w.count(ost.KindAPI)-rounds, 25, "probes")

		undo()
		start := time.Now()
		for readHung() != nil {
			require.LessOrEqual(w, time.Since(start), 31*time.Second)
			time.Sleep(time.Second)
		}
	})
}

func TestACellOfHungServersLeavesTheServiceUp(t *testing.T) {
	runInWorld(t, "read one by one", func(w *world) {
		for range 10 {
			readHung, _ := w.hang()
			require.ErrorIs(w, readHung(), context.DeadlineExceeded)
		}
		require.NoError(w, w.read())
	}, slow)
	runInWorld(t, "read at once", func(w *world) {
		w.nova()
		failures := together(10, func() error {
			readHung, _ := w.hang()
			return readHung()
		})
		require.Len(w, failures, 10)
		assert.Equal(w, 1, w.count(ost.KindDiscovery), "the reads share one check")
		require.NoError(w, w.read())
	}, slow)
}

func TestABusyServiceIsNotCheckedForLife(t *testing.T) {
	inWorld(t, func(w *world) {
		w.nova()
		readHung, _ := w.hang()
		time.AfterFunc(time.Second, func() { assert.NoError(w, w.read()) })
		requireUnknown(w, readHung())
		assert.Zero(w, w.count(ost.KindDiscovery))
		require.NoError(w, w.read())
	})
}

func TestAnAnswerToAnEarlierRequestIsNoSignOfLife(t *testing.T) {
	inWorld(t, func(w *world) {
		w.nova()
		w.east.Fail(ost.Fault{Service: ost.Compute, Delay: time.Second, Times: 1})
		go func() { assert.NoError(w, w.read()) }()
		synctest.Wait()
		w.east.Fail(ost.Fault{Service: ost.Compute, Frozen: true})
		requireUnknown(w, w.find(w.Context(), "east", noSuchID))
		require.ErrorContains(w, w.read(), "paused until the service answers")
	})
}

func TestAVersionDocumentDoesNotHideADeadService(t *testing.T) {
	inWorld(t, func(w *world) {
		undo := w.east.Fail(ost.Fault{Service: ost.Compute, Path: "/servers", Frozen: true})
		readAnother := func() error { return w.find(w.Context(), "east", w.east.AddServer("any").ID) }
		for range 3 {
			require.ErrorIs(w, readAnother(), context.DeadlineExceeded)
		}
		for range 100 {
			require.ErrorContains(w, readAnother(), "paused until the service answers")
			time.Sleep(5 * time.Second)
		}
		undo()
		assert.LessOrEqual(w, w.untilReadWorks(), 30*time.Second)
	})
}

func TestAHungServerIsNotTheProbeOfItsService(t *testing.T) {
	inWorld(t, func(w *world) {
		w.east.Fail(ost.Fault{Service: ost.Compute, Status: http.StatusServiceUnavailable, Times: 3})
		requireUnknown(w, w.read())
		readHung, _ := w.hang()
		time.Sleep(time.Second)
		require.ErrorContains(w, readHung(), "paused")
		synctest.Wait()
		require.NoError(w, w.read())
	})
}

func TestAReplyThatIsTooLargeFailsAlone(t *testing.T) {
	inWorld(t, func(w *world) {
		sent := 0
		w.intercept(ost.Compute, func(r *http.Request) *http.Response {
			if !strings.HasSuffix(r.URL.Path, "/detail") {
				return nil
			}
			sent++
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(&endless{})}
		})
		for range 3 {
			require.ErrorContains(w, w.call(w.nova(), http.MethodGet, "servers", "detail"), "larger than 32 MiB")
		}
		assert.Equal(w, 3, sent)
		require.NoError(w, w.read())
	})
}
