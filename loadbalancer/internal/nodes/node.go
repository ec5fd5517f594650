package nodes

import (
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/cloud-provider/api"

	"github.com/regionstack/regionstack/loadbalancer/internal/health"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
)

const autoscalerTaint = "ToBeDeletedByClusterAutoscaler"

// removalTaints are put on a Node by Cluster Autoscaler, by Karpenter, by an operator, and for a server that is shut off.
var removalTaints = []string{autoscalerTaint, "karpenter.sh/disrupted", corev1.TaintNodeOutOfService, api.TaintNodeShutdown}

// Node is what load balancers need to know of one. Make one with [Watched] or [Given].
type Node struct {
	*candidate
	health health.Node
}

// candidate is the part of a Node that decides whether it is a member. It never changes.
type candidate struct {
	planner.Node
	created time.Time
	// isExcluded and isBeingRemoved are the framework's two reasons to keep a Node from a balancer.
	isExcluded, isBeingRemoved bool
}

// Given returns a Node that a caller has chosen as a member. Its health does not count.
func Given(located planner.Node) Node { return Node{candidate: &candidate{Node: located}} }

// Watched returns a Node of an informer. located says where its server is.
func Watched(n *corev1.Node, located planner.Node) Node {
	hasTaint := func(keys ...string) bool {
		return slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return slices.Contains(keys, t.Key) })
	}
	isNotReady := slices.ContainsFunc(n.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue
	})
	isDeleted := n.DeletionTimestamp != nil
	return Node{
		candidate: &candidate{
			Node: located, created: n.CreationTimestamp.Time,
			isExcluded: isExcluded(n), isBeingRemoved: isDeleted || hasTaint(autoscalerTaint),
		},
		health: health.Node{
			Name:       n.Name,
			IsDown:     isNotReady || isExcluded(n),
			IsCordoned: n.Spec.Unschedulable,
			IsLeaving:  isDeleted || hasTaint(removalTaints...),
		},
	}
}

// isExcluded reads the label as the framework does: any value counts, unless it means false.
func isExcluded(n *corev1.Node) bool {
	text, hasLabel := n.Labels[corev1.LabelNodeExcludeBalancers]
	value, err := strconv.ParseBool(text)
	return hasLabel && (value || err != nil)
}

// Differs reports whether a change of a Node can matter to a load balancer, apart from a cordon. A kubelet's usual report does not.
func Differs(old, now *corev1.Node) bool {
	sameServer := old.UID == now.UID && old.Spec.ProviderID == now.Spec.ProviderID && old.Status.NodeInfo.SystemUUID == now.Status.NodeInfo.SystemUUID
	sameHealth := Watched(old, planner.Node{}).health.IsDown == Watched(now, planner.Node{}).health.IsDown
	sameDeletion := old.DeletionTimestamp.Equal(now.DeletionTimestamp)
	sameMember := slices.Equal(old.Status.Addresses, now.Status.Addresses) && maps.Equal(old.Labels, now.Labels)
	return !sameServer || !slices.Equal(taintKeys(old), taintKeys(now)) || !sameHealth || !sameDeletion || !sameMember
}

// taintKeys leaves out the taint that follows a cordon.
func taintKeys(n *corev1.Node) (keys []string) {
	for _, taint := range n.Spec.Taints {
		if taint.Key != corev1.TaintNodeUnschedulable {
			keys = append(keys, taint.Key)
		}
	}
	return keys
}

// place is where a Node is, as far as members and security groups depend on that.
type place struct {
	location         planner.Location
	region, serverID string
	isUninitialized  bool
	hasOutage        bool
}

func (c *candidate) place() place {
	return place{c.Location, c.Region, c.ServerID, c.Uninitialized, c.Outage != nil}
}

func (c *candidate) equal(other *candidate) bool {
	sameRole := c.isExcluded == other.isExcluded && c.isBeingRemoved == other.isBeingRemoved
	sameMember := c.place() == other.place() && slices.Equal(c.Addresses, other.Addresses)
	return sameRole && sameMember && c.created.Equal(other.created) && maps.Equal(c.Labels, other.Labels)
}

// isSameMachine is for two Nodes of one name. A kubelet that registers again gives its Node another UID, so that does not count.
func (c *candidate) isSameMachine(other *candidate) bool {
	if c.ServerID != "" && other.ServerID != "" {
		return c.ServerID == other.ServerID
	}
	sharesAddress := slices.ContainsFunc(c.Addresses, func(a netip.Addr) bool { return slices.Contains(other.Addresses, a) })
	return sharesAddress || c.created.Equal(other.created)
}
