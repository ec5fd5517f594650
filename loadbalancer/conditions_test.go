package loadbalancer_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/openstacktest"
)

func TestConditionsFollowAServicesLife(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east"), func(w *world) {
		w.start()
		svc := service("web")
		svc.Generation = 7
		w.AddService(svc)
		foreign := metav1.Condition{Type: "example.com/Audited", Status: metav1.ConditionTrue, Reason: "Yes"}
		w.SetCondition("web", foreign)
		pass(3 * time.Second)
		assert.Equal(t, "False/NoBalancer", w.condition(ready))
		assert.Equal(t, "False/Creating", w.condition(synced))

		w.settle()
		assert.Equal(t, "True/Serving", w.condition(ready))
		assert.Equal(t, "True/Synced", w.condition(synced))
		assert.EqualValues(t, 7, w.Condition("web", ready).ObservedGeneration)
		assert.Len(t, w.Service("web").Status.Conditions, 3, "a lone region has no condition of its own")
		readySince := w.Condition("web", ready).LastTransitionTime

		w.Client.ClearActions()
		w.join("east", "east-3")
		w.settle()
		w.start()
		assert.Zero(t, w.patches(), "neither a new Node nor a restart changes a condition")

		w.annotate("class=gold")
		assert.Equal(t, "False/Invalid", w.condition(synced))
		assert.Contains(t, w.Condition("web", synced).Message, "the config has the classes")
		w.east.Fail(openstacktest.Fault{Method: http.MethodPut, Status: http.StatusForbidden})
		w.annotate("class", "connection-limit=7")
		assert.Equal(t, "False/Failed", w.condition(synced))
		w.east.Recover()
		outlastBackOff()
		assert.Equal(t, "True/Synced", w.condition(synced))
		assert.Equal(t, readySince, w.Condition("web", ready).LastTransitionTime)

		w.edit("web", func(svc *corev1.Service) { svc.Spec.Type = corev1.ServiceTypeNodePort })
		assert.Equal(t, []metav1.Condition{foreign}, w.Service("web").Status.Conditions)
	})
}

func TestConditionsOfWorkThatTakesLong(t *testing.T) {
	t.Parallel()
	opts := in("east", "west")
	opts.ChangeTime = time.Hour
	inWorld(t, opts, func(w *world) {
		w.start()
		w.createSlowly(service("web", "region=east,west"))
		w.annotate("connection-limit.west=7")
		assert.Equal(t, "False/Updating", w.condition(synced))
		pass(15 * time.Minute)
		assert.Equal(t, "False/Stuck", w.condition(synced))
		assert.Contains(t, w.Condition("web", synced).Message, `region "west": load balancer `+w.balancer("west").ID)
		assert.Equal(t, "True/Serving", w.condition(ready+".west"))

		w.DeleteService("web")
		pass(time.Minute)
		assert.Equal(t, "False/Deleting", w.condition(ready))
		assert.Equal(t, "False/Deleting", w.condition(ready+".west"))
	})
}

// The framework calls at once for each patch of a Service that is being deleted. If each call
// patched it again, two leaders that disagree would keep each other busy without a pause.
func TestADeletionDoesNotFightOverItsConditions(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east"), func(w *world) {
		w.start()
		w.web()
		w.east.Fail(openstacktest.Fault{Method: http.MethodDelete, Status: http.StatusForbidden})
		w.DeleteService("web")
		pass(time.Minute)

		w.Client.ClearActions()
		const rivalPatches = 50
		for range rivalPatches {
			w.SetCondition("web", metav1.Condition{Type: synced, Status: metav1.ConditionFalse, Reason: "Unreachable"})
			pass(100 * time.Millisecond)
		}
		assert.LessOrEqual(t, w.patches(), rivalPatches+1)
		outlastBackOff()
		assert.Equal(t, "False/Failed", w.condition(synced))
	})
}

func TestABalancerThatAwaitsItsGroup(t *testing.T) {
	t.Parallel()
	inWorld(t, in("east", "west"), func(w *world) {
		w.configure(func(c *config.LoadBalancer) { c.ManageSecurityGroups = true })
		w.start()
		w.cloud.Region("west").Fail(openstacktest.Fault{Service: openstacktest.Networking, Method: http.MethodPut, Status: http.StatusForbidden})
		w.web("region=east,west")
		assert.Equal(t, "east", w.published())
		assert.Equal(t, "False/SecurityGroupPending", w.condition(ready+".west"))
		assert.Equal(t, 1.0, w.servicesIn("west", "pending"))
	})
}
