package loadbalancer

import (
	"slices"
	"strconv"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/cloud-provider/api"

	"github.com/regionstack/regionstack/loadbalancer/internal/health"
)

// evidence holds what is known of the Services' health, apart from the results of
// passes. Its methods read only memory, so they work while a region's APIs hang.
type evidence struct {
	// nodes is nil without SetInformers.
	nodes     atomic.Pointer[toolscache.SharedIndexInformer]
	endpoints endpointWatch
	// regions has an entry for each region of the config.
	regions map[string]*regionWatch
}

// leavingIndex is our index on the Node informer. It holds the Nodes that are about to be removed.
const leavingIndex = "regionstack/leaving"

// removalTaints are put on a Node by Cluster Autoscaler, by Karpenter, by an operator, and for a server that is shut off.
var removalTaints = []string{"ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", corev1.TaintNodeOutOfService, api.TaintNodeShutdown}

func indexLeaving(object any) ([]string, error) {
	if n, isNode := object.(*corev1.Node); isNode && healthOf(n).IsLeaving && !isExcluded(n) {
		return []string{leavingIndex}, nil
	}
	return nil, nil
}

// isExcluded reads the label as the framework does: any value counts, unless it means false.
func isExcluded(n *corev1.Node) bool {
	text, hasLabel := n.Labels[corev1.LabelNodeExcludeBalancers]
	value, err := strconv.ParseBool(text)
	return hasLabel && (value || err != nil)
}

func healthOf(n *corev1.Node) health.Node {
	isNotReady := slices.ContainsFunc(n.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue
	})
	isTainted := slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return slices.Contains(removalTaints, t.Key) })
	return health.Node{
		Name:       n.Name,
		IsDown:     isNotReady || isExcluded(n),
		IsCordoned: n.Spec.Unschedulable,
		IsLeaving:  isTainted || n.DeletionTimestamp != nil,
	}
}

func (e *evidence) seesNodes() bool {
	informer := e.nodes.Load()
	return informer != nil && (*informer).HasSynced()
}

// present returns a Node as the informer has it now, or nil if it has gone. It needs seesNodes.
func (e *evidence) present(member *corev1.Node) *corev1.Node {
	object, _, _ := (*e.nodes.Load()).GetStore().GetByKey(member.Name) // A store reads memory, and does not fail.
	if n, exists := object.(*corev1.Node); exists && n.UID == member.UID {
		return n
	}
	return nil
}

// node returns the present health of a Node. It needs seesNodes.
func (e *evidence) node(member *corev1.Node) health.Node {
	if n := e.present(member); n != nil {
		return healthOf(n)
	}
	return health.Node{Name: member.Name, IsDown: true}
}

// mayLinger returns, by name, the Nodes that are about to be removed, and those of
// lingering that are not any more. The framework makes no call when a removal is
// called off, so nothing else would keep those. It needs seesNodes, and lingering may be nil.
func (e *evidence) mayLinger(lingering *nodeSet) (nodes []*corev1.Node) {
	informer := *e.nodes.Load()
	objects, _ := informer.GetIndexer().ByIndex(leavingIndex, leavingIndex) // SetInformers has added the index.
	for _, object := range objects {
		nodes = append(nodes, object.(*corev1.Node))
	}
	if lingering != nil {
		for _, old := range lingering.sorted {
			if n := e.present(old); n != nil && !healthOf(n).IsLeaving && !isExcluded(n) {
				nodes = append(nodes, n)
			}
		}
	}
	slices.SortFunc(nodes, byName)
	return slices.CompactFunc(nodes, func(a, b *corev1.Node) bool { return a.Name == b.Name })
}
