package instances

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/regionstack/regionstack/regions"
)

// demand estimates how many of a region's servers the calling loop wants: by
// the Nodes that it walks if we can see them, and at least those that it has
// just asked for.
func (in *Instances) demand(rc *regionCache, why purpose) int {
	var nodes []*corev1.Node
	if lister := in.nodes.Load(); lister != nil {
		nodes, _ = (*lister).List(labels.Everything()) // A lister reads memory and does not fail.
	}
	expected := 0.0
	for _, node := range nodes {
		if !why.covers(node) {
			continue
		}
		ref, err := readNodeRef(in.pool, node)
		if err != nil || ref.serverID == "" {
			continue
		}
		if in.partialView && ref.inUnknownRegion() {
			continue
		}
		likely, _ := ref.searchOrder()
		if known := in.knownRegion(ref); known != nil {
			likely = []*regions.Region{known}
		}
		if slices.Contains(likely, rc.region) {
			expected += 1 / float64(len(likely))
		}
	}
	return max(int(expected+0.5), rc.recentlyRead.Len())
}
