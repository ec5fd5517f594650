// Package conditions names the conditions that we keep in a Service's status, and reads them. It does no I/O.
package conditions

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The types. People and programs wait for them, so none can change.
const (
	Ready  = "LoadBalancerReady"
	Synced = "LoadBalancerSynced"
)

// The reasons of Ready and of ReadyIn while they are True. For False, see health.Fault.
const (
	Serving = "Serving"
	// Drained is for a region that can serve, and is drained.
	Drained = "Drained"
	// Standby is for a region that can serve, and is not published for another reason.
	Standby = "Standby"
	// OnlyDrainedRegions is for a Service whose status keeps a drained region, since it would otherwise be empty.
	OnlyDrainedRegions = "OnlyDrainedRegions"
)

// The reasons of Synced. It is True with the first.
const (
	InSync      = "Synced"
	Creating    = "Creating"
	Updating    = "Updating"
	Stuck       = "Stuck"
	Unreachable = "Unreachable"
	Invalid     = "Invalid"
	Failed      = "Failed"
)

// ReadyIn returns the type of a region's condition.
func ReadyIn(region string) string { return Ready + "." + region }

// Ours returns those of a Service's conditions that we keep, sorted by type.
func Ours(svc *corev1.Service) (ours []metav1.Condition) {
	for _, c := range svc.Status.Conditions {
		if c.Type == Ready || c.Type == Synced || strings.HasPrefix(c.Type, ReadyIn("")) {
			ours = append(ours, c)
		}
	}
	slices.SortFunc(ours, byType)
	return ours
}

func byType(a, b metav1.Condition) int { return strings.Compare(a.Type, b.Type) }

// Find returns a Service's condition, or nil.
func Find(svc *corev1.Service, conditionType string) *metav1.Condition {
	return meta.FindStatusCondition(svc.Status.Conditions, conditionType)
}

// Stamp returns the wanted conditions in the form of Ours. Each keeps its time of transition unless its status changes.
func Stamp(svc *corev1.Service, wanted []metav1.Condition, now time.Time) []metav1.Condition {
	stamped := slices.SortedFunc(slices.Values(wanted), byType)
	for i, c := range stamped {
		stamped[i].LastTransitionTime = metav1.NewTime(now).Rfc3339Copy()
		if old := Find(svc, c.Type); old != nil && old.Status == c.Status {
			stamped[i].LastTransitionTime = old.LastTransitionTime
		}
	}
	return stamped
}

// Equal compares two results of Ours or Stamp, apart from their times.
func Equal(a, b []metav1.Condition) bool {
	return slices.EqualFunc(a, b, func(x, y metav1.Condition) bool {
		x.LastTransitionTime = y.LastTransitionTime
		return x == y
	})
}
