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

func serviceWithPorts(count int, annotations ...string) *corev1.Service {
	svc := service("web", annotations...)
	for i := range int32(count - 1) { //nolint:gosec // A small number.
		svc.Spec.Ports = append(svc.Spec.Ports, corev1.ServicePort{Port: 81 + i})
	}
	return svc
}

func (r *rig) apiRequests() []openstacktest.Request {
	return slices.DeleteFunc(r.cloud.Requests(), func(q openstacktest.Request) bool { return q.Kind != openstacktest.KindAPI || isPoll(q) })
}

func TestEnsureWithNothingToDoIsCheap(t *testing.T) {
	t.Parallel()
	for _, ports := range []int{1, 5, 50} {
		for _, monitors := range []bool{false, true} {
			onRig(t, in("east"), func(r *rig) {
				r.submit(serviceWithPorts(ports, fmt.Sprint("enable-health-monitor=", monitors)))
				require.NoError(r.t, r.sync("web"))
				r.assertConverged("web")
				r.t.Logf("%d ports, monitors %t: %d requests", ports, monitors, len(r.apiRequests()))
				assert.LessOrEqual(r.t, len(r.apiRequests()), 7+2, "two for the Nodes' ports and groups, which Services share: %v", r.apiRequests())
			})
		}
	}
}

func TestANewNodeCostsOneWriteForEachPool(t *testing.T) {
	t.Parallel()
	onRig(t, in("east"), func(r *rig) {
		r.create(serviceWithPorts(5))
		r.join("east", "east-3")
		r.cloud.ResetRequests()
		require.NoError(r.t, r.update(r.Service("web")))
		requests := r.apiRequests()
		r.t.Logf("5 pools: %d writes in %d requests", len(r.writes()), len(requests))
		assert.Len(r.t, r.writes(), 5)
		assert.LessOrEqual(r.t, len(requests), 7+5+5+1, "one look, a write and a poll for each pool, and the children's statuses")
		for _, l := range r.balancer("east").Listeners {
			assert.Equal(r.t, []string{"east-1", "east-2", "east-3"}, memberNames(l))
		}
	})
}

func TestABusyBalancerIsTriedAgain(t *testing.T) {
	t.Parallel()
	onRig(t, in("east"), func(r *rig) {
		r.create(service("web"))
		east, id := r.cloud.Region("east"), r.balancer("east").ID
		setStatus := func(status string) {
			east.UpdateLoadBalancer(id, func(b *openstacktest.LoadBalancer) { b.Status = status })
		}
		// Someone else's change begins between our read and our write.
		east.Fail(openstacktest.Fault{Method: http.MethodPut, Delay: time.Second, Times: 1})
		time.AfterFunc(time.Second/2, func() { setStatus("PENDING_UPDATE") })
		r.EditService("web", annotated("connection-limit=5"))
		time.AfterFunc(5*time.Second, func() { setStatus("ACTIVE") })
		r.converge("web")
		assert.True(r.t, slices.ContainsFunc(r.apiRequests(), func(q openstacktest.Request) bool { return q.Status == http.StatusConflict }))
		assert.Equal(r.t, 5, r.balancer("east").Listeners[0].ConnectionLimit)
	})
}
