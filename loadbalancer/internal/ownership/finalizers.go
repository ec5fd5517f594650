package ownership

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// Services store these finalizers, so none can ever change.
const (
	frameworkFinalizer   = "service.kubernetes.io/load-balancer-cleanup"
	classFinalizerPrefix = settings.Prefix + "cleanup-"
)

// Finalizer returns the one that holds the Services of a class. Without a class it is the framework's.
func Finalizer(class string) string {
	if class == "" {
		return frameworkFinalizer
	}
	sum := sha256.Sum256([]byte(class))
	return fmt.Sprintf("%s%x", classFinalizerPrefix, sum[:5])
}

// Finalizers returns those by which controllers hold a Service until they have deleted its balancers.
func Finalizers(svc *corev1.Service) []string {
	return slices.DeleteFunc(slices.Clone(svc.Finalizers), func(name string) bool { return name != frameworkFinalizer && !IsClassFinalizer(name) })
}

// IsClassFinalizer reports whether a finalizer is that of some class.
func IsClassFinalizer(name string) bool { return strings.HasPrefix(name, classFinalizerPrefix) }
