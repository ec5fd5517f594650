package instances

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/internal/kubenode"
)

// purpose is the controller loop that a call comes from. Each walks its own set of Nodes.
type purpose int

const (
	checkLifecycle purpose = iota
	initialise
	updateStatus
)

func purposeOfMetadata(node *corev1.Node) purpose {
	if kubenode.Uninitialized(node) {
		return initialise
	}
	return updateStatus
}

// covers reports whether the loop asks about this Node.
func (p purpose) covers(node *corev1.Node) bool {
	if p == checkLifecycle {
		ready, _ := readiness(node)
		return !ready
	}
	return p == purposeOfMetadata(node)
}
