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
	// locate is a call of Locate, as from the controller of load balancers.
	locate
	purposeCount
)

func purposeOfMetadata(node *corev1.Node) purpose {
	if kubenode.Uninitialized(node) {
		return initialise
	}
	return updateStatus
}

// needsMetadata reports whether the loop needs ports and labels, besides the server.
func (p purpose) needsMetadata() bool { return p == initialise || p == updateStatus }
