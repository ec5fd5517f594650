package loadbalancer

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cloud-provider/api"

	"github.com/regionstack/regionstack/internal/kubenode"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
	"github.com/regionstack/regionstack/loadbalancer/internal/regional"
)

// nodeSet holds the Nodes of a call, for the passes that outlast it. Its Nodes never change.
// They are small copies: the framework's own would keep an old version of every Node alive.
type nodeSet struct {
	// sorted is by name.
	sorted []*corev1.Node
	// locations is the last result of located.
	locations atomic.Pointer[nodeLocations]
}

type nodeLocations struct {
	nodes []planner.Node
	// unknownAt is when the location of some Node was not known. It is zero if all are known.
	unknownAt time.Time
}

// located returns what is known of the Nodes' servers without a request. The set
// may be nil. lastPass is when the last pass ended, since that may have found a server.
func (s *nodeSet) located(locator *regional.Locator, lastPass time.Time) []planner.Node {
	if s == nil {
		return nil
	}
	if last := s.locations.Load(); last != nil {
		isRecent := time.Since(last.unknownAt) < time.Second && last.unknownAt.After(lastPass)
		if last.unknownAt.IsZero() || isRecent {
			return last.nodes
		}
	}
	now := &nodeLocations{nodes: make([]planner.Node, len(s.sorted))}
	for i, n := range s.sorted {
		now.nodes[i] = *locator.Known(n)
		if now.nodes[i].Location == planner.Unknown {
			now.unknownAt = time.Now()
		}
	}
	s.locations.Store(now)
	return now.nodes
}

// missingOf returns the set of those sorted Nodes that s lacks, or nil if there are none.
func (s *nodeSet) missingOf(nodes []*corev1.Node) *nodeSet {
	var missing []*corev1.Node
	for _, n := range nodes {
		if s.find(n) == nil {
			missing = append(missing, slimNode(n))
		}
	}
	if missing == nil {
		return nil
	}
	return &nodeSet{sorted: missing}
}

// with returns the Nodes of two sets that have none in common, by name. other may be nil.
func (s *nodeSet) with(other *nodeSet) []*corev1.Node {
	if other == nil {
		return s.sorted
	}
	return slices.SortedFunc(slices.Values(slices.Concat(s.sorted, other.sorted)), byName)
}

// nodeSets lets all Services share one nodeSet while the Nodes stay the same, and
// lets sets share the copies of the Nodes that have not changed. The zero value is ready to use.
type nodeSets struct {
	mu     sync.Mutex
	latest weak.Pointer[nodeSet]
}

// intern returns the set of these Nodes.
func (s *nodeSets) intern(nodes []*corev1.Node) *nodeSet {
	s.mu.Lock()
	defer s.mu.Unlock()
	latest := s.latest.Value()
	if latest == nil {
		latest = &nodeSet{}
	}
	set := &nodeSet{sorted: slices.SortedFunc(slices.Values(nodes), byName)}
	for i, n := range set.sorted {
		at, isKnown := slices.BinarySearchFunc(latest.sorted, n, byName)
		if isKnown && hasSameSlimForm(latest.sorted[at], n) {
			set.sorted[i] = latest.sorted[at]
		} else {
			set.sorted[i] = slimNode(n)
		}
	}
	if slices.Equal(set.sorted, latest.sorted) {
		return latest
	}
	s.latest = weak.Make(set)
	return set
}

func byName(a, b *corev1.Node) int { return strings.Compare(a.Name, b.Name) }

// slimNode copies as much of a Node as it takes to find its server, and to make it a member.
func slimNode(n *corev1.Node) *corev1.Node {
	slim := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name, UID: n.UID, CreationTimestamp: n.CreationTimestamp, Labels: maps.Clone(n.Labels)}}
	slim.Spec.ProviderID = n.Spec.ProviderID
	if kubenode.Uninitialized(n) {
		slim.Spec.Taints = []corev1.Taint{{Key: api.TaintExternalCloudProvider}}
	}
	slim.Status.Addresses = slices.Clone(n.Status.Addresses)
	slim.Status.NodeInfo.SystemUUID = n.Status.NodeInfo.SystemUUID
	return slim
}

// hasSameSlimForm reports whether two Nodes of one name agree in all that slimNode copies.
func hasSameSlimForm(a, b *corev1.Node) bool {
	sameServer := a.UID == b.UID && a.Spec.ProviderID == b.Spec.ProviderID && a.Status.NodeInfo.SystemUUID == b.Status.NodeInfo.SystemUUID
	sameState := kubenode.Uninitialized(a) == kubenode.Uninitialized(b) && slices.Equal(a.Status.Addresses, b.Status.Addresses)
	return sameServer && sameState && maps.Equal(a.Labels, b.Labels)
}

// differences yields each Node that differs between two sets, as it is in each. It is nil in a set that lacks it.
func (s *nodeSet) differences(other *nodeSet) iter.Seq2[*corev1.Node, *corev1.Node] {
	return func(yield func(before, after *corev1.Node) bool) {
		if s == other {
			return
		}
		for _, before := range s.sorted {
			after := other.find(before)
			if (after == nil || !hasSameSlimForm(before, after)) && !yield(before, after) {
				return
			}
		}
		for _, after := range other.sorted {
			if s.find(after) == nil && !yield(nil, after) {
				return
			}
		}
	}
}

// find returns the set's Node that has the same name as n, or nil.
func (s *nodeSet) find(n *corev1.Node) *corev1.Node {
	if at, found := slices.BinarySearchFunc(s.sorted, n, byName); found {
		return s.sorted[at]
	}
	return nil
}
