package loadbalancer_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/openstacktest"
)

func workerName(i int) string {
	return fmt.Sprintf("production-east-workers-general-md-0-7x2kq-%05d", i)
}

// countInUse returns how many members of the Service web get connections at a node port.
func (w *world) countInUse(nodePort int32) int {
	return len(slices.DeleteFunc(w.port(80).Pool.Members, func(m openstacktest.Member) bool { return m.Weight == 0 || m.Port != int(nodePort) }))
}

func TestAPoolOfTwoThousandFollowsItsNodes(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("it takes seconds")
	}
	inWorld(t, in("east"), func(w *world) {
		for i := range 1998 {
			w.join("east", workerName(i))
		}
		w.startAndGoOn()
		w.createSlowly(service("web"))
		nodePort := w.Service("web").Spec.Ports[0].NodePort
		require.Equal(t, 2000, w.countInUse(nodePort))

		for i := range 20 {
			w.dropNode(workerName(i))
			w.join("east", workerName(2000+i))
			w.EditNode(workerName(100+i), cordoned)
		}
		pass(8 * time.Second)
		assert.Equal(t, 1980, w.countInUse(nodePort), "members that await their removal get no connections")
		pass(promptly)
		assert.Len(t, w.port(80).Pool.Members, 2000)
		assert.Empty(t, w.events("web"))
		assert.False(t, slices.ContainsFunc(w.cloud.Requests(), func(r openstacktest.Request) bool { return r.Status == http.StatusRequestEntityTooLarge }))
	})
}

func TestAPoolIsNeverEmptyWhileAllItsMembersAreReplacedInParts(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		nodes   int
		prepare func(*world)
	}{
		"too many are new": {250, func(*world) {}},
		"the cloud has a lower limit": {6, func(w *world) {
			w.east.Fail(openstacktest.Fault{Method: http.MethodPut, Path: "/lbaas/pools", Status: http.StatusRequestEntityTooLarge, Times: 2})
		}},
	} {
		inWorld(t, in("east"), func(w *world) {
			for i := range c.nodes - 2 {
				w.join("east", workerName(i))
			}
			w.start()
			w.web()
			c.prepare(w)
			old := w.Service("web").Spec.Ports[0].NodePort
			w.EditService("web", func(svc *corev1.Service) { svc.Spec.Ports[0].NodePort = 32000 })
			for range 60 {
				pass(250 * time.Millisecond)
				require.Positive(t, w.countInUse(old)+w.countInUse(32000), name)
			}
			assert.Equal(t, c.nodes, w.countInUse(32000), name)
			assert.Len(t, w.port(80).Pool.Members, c.nodes, name)
			assert.Empty(t, w.events("web"), name)
		})
	}
}
