//go:build e2e && linux

package e2e_test

import (
	"context"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/loadbalancer"
	"github.com/regionstack/regionstack/regions"
)

// The API server answers 422 both if another Service has taken the name, and if a policy denies the patch.
func TestADeniedPatchIsNotTakenForAServiceThatHasGone(t *testing.T) {
	c := newCluster(t)
	pool, err := regions.New(&config.Config{Regions: []config.Region{c.Region(t, "east")}}, regions.Options{})
	require.NoError(t, err)
	lb := loadbalancer.New(pool, loadbalancer.Options{})
	lb.SetClient(c.kube)

	s := c.service(t, "retyped")
	s.write(t, listening(tcp(80)), annotated("placed-in", "east="+uuid.NewString()), func(svc *corev1.Service) { svc.Spec.Type = corev1.ServiceTypeClusterIP })
	predecessor := s.get(t)
	predecessor.UID = "5e0c7f3a-1b2d-4c6e-8f90-a1b2c3d4e5f6"
	require.NoError(t, lb.EnsureLoadBalancerDeleted(t.Context(), "kubernetes", predecessor))
	assert.Contains(t, s.get(t).Annotations, lbPrefix+"placed-in")

	c.denyUpdates(t, s)
	assert.ErrorContains(t, lb.EnsureLoadBalancerDeleted(t.Context(), "kubernetes", s.get(t)), "denied request")
}

// denyUpdates returns once a ValidatingAdmissionPolicy is in force for the Service, until the end of the test.
func (c *cluster) denyUpdates(t *testing.T, s *service) {
	api := c.kube.AdmissionregistrationV1()
	named := metav1.ObjectMeta{Name: s.name}
	t.Cleanup(func() {
		assert.NoError(t, api.ValidatingAdmissionPolicyBindings().Delete(context.Background(), s.name, metav1.DeleteOptions{}))
		assert.NoError(t, api.ValidatingAdmissionPolicies().Delete(context.Background(), s.name, metav1.DeleteOptions{}))
	})
	_, err := api.ValidatingAdmissionPolicies().Create(t.Context(), &admissionv1.ValidatingAdmissionPolicy{
		ObjectMeta: named,
		Spec: admissionv1.ValidatingAdmissionPolicySpec{
			MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{
				ResourceNames: []string{s.name},
				RuleWithOperations: admissionv1.RuleWithOperations{
					Operations: []admissionv1.OperationType{admissionv1.Update},
					Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"services"}},
				},
			}}},
			// Only the annotations are guarded, so that the clean-up can remove the Service.
			Validations: []admissionv1.Validation{{Expression: "has(object.metadata.annotations)"}},
		},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	_, err = api.ValidatingAdmissionPolicyBindings().Create(t.Context(), &admissionv1.ValidatingAdmissionPolicyBinding{
		ObjectMeta: named,
		Spec:       admissionv1.ValidatingAdmissionPolicyBindingSpec{PolicyName: s.name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny}},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	await(t, "the policy to be in force", func() bool {
		bare := s.get(t)
		bare.Annotations = nil
		_, err := s.api.Update(t.Context(), bare, metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}})
		return apierrors.IsInvalid(err)
	})
}
