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
	"k8s.io/cloud-provider/api"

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
	return slices.DeleteFunc(r.cloud.Requests(), func(q openstacktest.Request) bool { return q.Kind != openstacktest.KindAPI })
}

func TestEnsureWithNothingToDoIsCheap(t *testing.T) {
	t.Parallel()
	for _, ports := range []int{1, 5, 50} {
		for _, monitors := range []bool{false, true} {
			onRig(t, in("east"), func(r *rig) {
				r.create(serviceWithPorts(ports, fmt.Sprint("enable-health-monitor=", monitors)))
				r.assertConverged("web")
				r.t.Logf("%d ports, monitors %t: %d requests", ports, monitors, len(r.apiRequests()))
				assert.LessOrEqual(r.t, len(r.apiRequests()), 8, r.apiRequests())
			})
		}
	}
}

func TestANewNodeCostsOneWriteForEachPool(t *testing.T) {
	t.Parallel()
	onRigWithoutRun(t, in("east"), func(r *rig) {
		r.create(serviceWithPorts(5))
		r.join("east", "east-3")
		r.cloud.ResetRequests()
		require.NoError(r.t, r.update(r.Service("web")))
		requests := r.apiRequests()
		r.t.Logf("5 pools: %d writes in %d requests", len(r.writes()), len(requests))
		assert.Len(r.t, r.writes(), 5)
		assert.Equal(r.t, http.MethodPut, requests[len(requests)-1].Method, "it waited after its last write")
		assert.Equal(r.t, "PENDING_UPDATE", r.balancer("east").Status)
		pass(time.Second)
		for _, l := range r.balancer("east").Listeners {
			assert.Equal(r.t, []string{"east-1", "east-2", "east-3"}, memberNames(l))
		}
	})
}

func TestNoCallWaitsForACreation(t *testing.T) {
	t.Parallel()
	opts := in("east")
	opts.CreateTime = time.Hour
	onRigWithoutRun(t, opts, func(r *rig) {
		r.submit(service("web"))
		start := time.Now()
		var delays []time.Duration
		var messages []string
		for range 9 {
			var retry *api.RetryError
			err := r.sync("web")
			require.ErrorAs(r.t, err, &retry)
			delays, messages = append(delays, retry.RetryAfter()/time.Second), append(messages, err.Error())
		}
		assert.Equal(r.t, []time.Duration{2, 3, 4, 5, 6, 7, 8, 8, 8}, delays)
		assert.Len(r.t, slices.Compact(messages), 1)
		require.Error(r.t, r.update(r.Service("web")))
		r.DeleteService("web")
		require.Error(r.t, r.sync("web"))
		assert.Less(r.t, time.Since(start), 250*time.Millisecond)

		pass(time.Hour)
		r.converge("web")
		r.assertNothingLeft()
	})
}

func TestASlowChangeHoldsAWorkerForTwoSeconds(t *testing.T) {
	t.Parallel()
	opts := in("east")
	opts.ChangeTime = time.Minute
	onRigWithoutRun(t, opts, func(r *rig) {
		r.create(service("web"))
		r.EditService("web", annotated("lb-method=SOURCE_IP", "connection-limit=5"))
		start := time.Now()
		var retry *api.RetryError
		require.ErrorAs(r.t, r.sync("web"), &retry)
		assert.Equal(r.t, 2*time.Second, time.Since(start))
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
		var retry *api.RetryError
		require.ErrorAs(r.t, r.sync("web"), &retry)
		assert.True(r.t, slices.ContainsFunc(r.apiRequests(), func(q openstacktest.Request) bool { return q.Status == http.StatusConflict }))
		setStatus("ACTIVE")
		r.converge("web")
		assert.Equal(r.t, 5, r.balancer("east").Listeners[0].ConnectionLimit)
	})
}
