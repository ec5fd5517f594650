package loadbalancer_test

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	clienttesting "k8s.io/client-go/testing"
)

// policyDenial is how the API server answers for a ValidatingAdmissionPolicy.
var policyDenial = &apierrors.StatusError{ErrStatus: metav1.Status{
	Code: http.StatusUnprocessableEntity, Reason: metav1.StatusReasonInvalid, Message: "ValidatingAdmissionPolicy denied request",
	Details: &metav1.StatusDetails{Causes: []metav1.StatusCause{{Message: "ValidatingAdmissionPolicy denied request"}}},
}}

// failPatches answers the process's patches with err, until the deadline.
func (r *rig) failPatches(err error, deadline time.Time) {
	r.kube.Lock() // The queues may be sending a patch.
	defer r.kube.Unlock()
	r.kube.PrependReactor("patch", "services", func(clienttesting.Action) (bool, runtime.Object, error) {
		return time.Now().Before(deadline), nil, err
	})
}

func TestOnlyAServiceThatHasGoneMayKeepOurAnnotations(t *testing.T) {
	t.Parallel()
	services := schema.GroupResource{Resource: "services"}
	for name, c := range map[string]struct {
		answer  error
		hasGone bool
	}{
		"not found": {apierrors.NewNotFound(services, "web"), true},
		"another UID": {apierrors.NewInvalid(schema.GroupKind{Kind: "Service"}, "web",
			field.ErrorList{field.Invalid(field.NewPath("metadata", "uid"), "x", "field is immutable")}), true},
		"a policy's denial":  {policyDenial, false},
		"a webhook's denial": {apierrors.NewForbidden(services, "web", errors.New("denied")), false},
	} {
		t.Run(name, func(t *testing.T) {
			onRig(t, in("east"), func(r *rig) {
				r.create(service("web"))
				r.EditService("web", func(svc *corev1.Service) { svc.Spec.Type = corev1.ServiceTypeNodePort })
				r.failPatches(c.answer, time.Now().Add(time.Hour))
				err := r.lb.EnsureLoadBalancerDeleted(r.t.Context(), r.cluster, r.Service("web"))
				assert.Equal(r.t, c.hasGone, err == nil, err)
			})
		})
	}
}

func TestAnAddressIsRecordedOnceKubernetesTakesPatchesAgain(t *testing.T) {
	t.Parallel()
	onRig(t, in("east"), func(r *rig) {
		r.manage()
		r.submit(service("web"))
		pass(time.Second)
		r.failPatches(policyDenial, time.Now().Add(time.Minute))
		pass(time.Minute - time.Second)
		assert.Contains(r.t, r.events("web"), "ValidatingAdmissionPolicy denied request")
		pass(promptly)
		assert.Equal(r.t, r.publicIn("east")[0], r.note("load-balancer-address"))
		assert.Equal(r.t, "True/Synced", r.condition(synced))
	})
}
