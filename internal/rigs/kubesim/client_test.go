package kubesim

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
)

func TestEventsOfOneInstantAreAllKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New()
		broadcaster := record.NewBroadcaster()
		defer broadcaster.Shutdown()
		broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: c.Client.CoreV1().Events("")})
		recorder := broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "test"})

		node := Joining("node", "")
		for _, reason := range []string{"First", "Second", "Second"} {
			recorder.Event(node, corev1.EventTypeWarning, reason, "text")
		}
		synctest.Wait()

		counts := map[string]int32{}
		for _, event := range c.WarningEvents("node") {
			counts[event.Reason] += event.Count
		}
		assert.Equal(t, map[string]int32{"First": 1, "Second": 2}, counts)
	})
}
