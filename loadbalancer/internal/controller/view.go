package controller

import (
	"maps"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/regionstack/regionstack/loadbalancer/internal/conditions"
	"github.com/regionstack/regionstack/loadbalancer/internal/placement"
	"github.com/regionstack/regionstack/loadbalancer/internal/rollout"
)

// A Service has two authors. The user's part is its spec and most annotations. Our part
// is its status, and the annotations that store the placement.

// view is a Service as we work on it. Unlike an informer's copy, it has our latest writes. The zero value is empty.
type view struct {
	goal *rollout.Goal
	// svc has the user's part of the goal, and our part as it is stored. Passes read it, so it is replaced and never changed.
	svc *corev1.Service
	// hookErr is why the newest version of the Service is not the goal.
	hookErr error
	// saveErr is the error of the last attempt to store the placement.
	saveErr error
	// hasGone is true if the Service no longer exists. What it has left in OpenStack can still be deleted.
	hasGone bool
}

// update takes what is asked for now, and our part from stored. If a hook has failed, the last good goal stays.
func (v *view) update(asked rollout.Goal, hookErr error, stored *corev1.Service) {
	v.hookErr = hookErr
	if hasGoodGoal := v.goal != nil && !v.goal.IsDeletion && v.goal.Hooks.AreComplete(); hasGoodGoal && hookErr != nil {
		asked = *v.goal
	}
	// Someone else's change of the placement is an edit too: the user may have given up a region.
	isNewGoal := !v.hasGoal(asked) || !samePlacement(v.svc, stored)
	if isNewGoal {
		asked.Service = withOurPart(asked.Service, stored).DeepCopy()
		v.goal = &asked
	}
	if isNewGoal || stored != v.svc {
		v.svc = withOurPart(v.goal.Service, stored)
	}
}

// hasGoal reports whether the view's goal asks for the same as this one.
func (v *view) hasGoal(g rollout.Goal) bool {
	if v.goal == nil {
		return false
	}
	sameWork := v.goal.Cluster == g.Cluster && v.goal.IsDeletion == g.IsDeletion
	return sameWork && reflect.DeepEqual(v.goal.Hooks, g.Hooks) && sameUsersPart(v.goal.Service, g.Service)
}

// noteAnnotations applies a patch that has succeeded.
func (v *view) noteAnnotations(changes placement.Changes) {
	svc := *v.svc
	svc.Annotations = changes.Apply(svc.Annotations)
	v.svc = &svc
}

// noteStatus applies a patch that has succeeded. addresses is nil if they have stayed as they were.
func (v *view) noteStatus(addresses *corev1.LoadBalancerStatus, ours []metav1.Condition) {
	svc := *v.svc
	svc.Status.Conditions = ours
	if addresses != nil {
		svc.Status.LoadBalancer = *addresses
	}
	v.svc = &svc
}

// withOurPart returns svc with our part of stored, and without its managed fields, which are large.
func withOurPart(svc, stored *corev1.Service) *corev1.Service {
	merged := *svc
	merged.ManagedFields = nil
	merged.Annotations = usersAnnotations(svc)
	maps.Copy(merged.Annotations, placement.Stored(stored.Annotations))
	merged.Status = *stored.Status.DeepCopy()
	return &merged
}

func usersAnnotations(svc *corev1.Service) map[string]string {
	return placement.Removal(svc.Annotations).Apply(svc.Annotations)
}

func sameUsersPart(a, b *corev1.Service) bool {
	return a == b || (a.Generation == b.Generation && maps.Equal(usersAnnotations(a), usersAnnotations(b)) && reflect.DeepEqual(&a.Spec, &b.Spec))
}

func samePlacement(a, b *corev1.Service) bool {
	return a == b || maps.Equal(placement.Stored(a.Annotations), placement.Stored(b.Annotations))
}

func sameOurPart(a, b *corev1.Service) bool {
	sameAddresses := placement.SameStatus(a.Status.LoadBalancer, b.Status.LoadBalancer)
	return sameAddresses && samePlacement(a, b) && conditions.Equal(conditions.Ours(a), conditions.Ours(b))
}

// hasOurTraces reports whether a Service has any of our annotations or conditions.
func hasOurTraces(svc *corev1.Service) bool {
	return len(placement.Stored(svc.Annotations)) > 0 || len(conditions.Ours(svc)) > 0
}
