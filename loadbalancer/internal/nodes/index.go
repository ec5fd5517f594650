// Package nodes holds the cluster's Nodes in one index that all Services share. It does no I/O.
//
// Many Services ask the same questions about the same Nodes. An [Index] works each answer
// out once, and keeps it for as long as the Nodes that it depends on stay the same. So the
// work for a change grows with the Nodes plus the Services, and not with their product.
package nodes

import (
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

var seed = maphash.MakeSeed()

// Index is the Nodes at one moment. It never changes, and is safe for concurrent use. The zero value has no Nodes.
type Index struct {
	// sorted is by name.
	sorted []Node
	// changedRegions has those of the Nodes that differ from the index before. It has "" for a Node that may be in any.
	changedRegions sets.Set[string]

	mu sync.Mutex
	// inherited holds the selections of the index before that are still right. One moves to selections when it is asked for.
	inherited, selections map[filterKey]*Selection
	rosters               map[rosterKey]*Roster
	candidates            map[bool][]planner.Node
}

// With returns the index after some Nodes have changed, and others have gone. It returns x itself if nothing differs.
func (x *Index) With(changed []Node, goneNames []string) *Index {
	next := &Index{sorted: slices.Clone(x.sorted), changedRegions: sets.New[string]()}
	// touched holds the candidates that have changed, as they were and as they are.
	var touched []*candidate
	for _, n := range changed {
		switch at, exists := x.find(n.Name); {
		case !exists:
			next.sorted = append(next.sorted, n)
			touched = append(touched, n.candidate)
		case x.sorted[at].equal(n.candidate):
			next.sorted[at].health = n.health
			if n.health != x.sorted[at].health {
				next.changedRegions.Insert(n.Region)
			}
		default:
			next.sorted[at] = n
			touched = append(touched, x.sorted[at].candidate, n.candidate)
		}
	}
	for _, name := range goneNames {
		if at, exists := x.find(name); exists {
			next.sorted[at] = Node{}
			touched = append(touched, x.sorted[at].candidate)
		}
	}
	for _, c := range touched {
		next.changedRegions.Insert(c.Region)
	}
	if len(next.changedRegions) == 0 {
		return x
	}
	next.sorted = slices.DeleteFunc(next.sorted, func(n Node) bool { return n.candidate == nil })
	slices.SortFunc(next.sorted, func(a, b Node) int { return strings.Compare(a.Name, b.Name) })

	x.mu.Lock()
	defer x.mu.Unlock()
	next.inherited = maps.Clone(x.selections)
	maps.DeleteFunc(next.inherited, func(_ filterKey, s *Selection) bool { return slices.ContainsFunc(touched, s.filter.admits) })
	return next
}

// HasChangedIn reports whether a Node that may be in a region differs from the index before this one.
func (x *Index) HasChangedIn(region string) bool { return x.changedRegions.HasAny(region, "") }

func (x *Index) find(name string) (at int, exists bool) {
	return slices.BinarySearchFunc(x.sorted, name, func(n Node, name string) int { return strings.Compare(n.Name, name) })
}

// Get returns the Node of a name.
func (x *Index) Get(name string) (_ planner.Node, exists bool) {
	if at, exists := x.find(name); exists {
		return x.sorted[at].Node, true
	}
	return planner.Node{}, false
}

// Candidates returns, by name, the Nodes that may be members in any region. The result must not be changed.
func (x *Index) Candidates(keepsLeaving bool) []planner.Node {
	x.mu.Lock()
	defer x.mu.Unlock()
	return memoize(&x.candidates, keepsLeaving, func() []planner.Node {
		all := make([]planner.Node, 0, len(x.sorted))
		for _, n := range x.sorted {
			if (Filter{AllRegions: true, KeepsLeaving: keepsLeaving}).admits(n.candidate) {
				all = append(all, n.Node)
			}
		}
		return all
	})
}

// Filter says which Nodes can be members of a balancer.
type Filter struct {
	// Region admits the Nodes that are in it, or may be. With AllRegions it does not count.
	Region     string
	AllRegions bool
	Selector   settings.Selector
	// KeepsLeaving admits Nodes that are being removed, so that their members can be drained first.
	KeepsLeaving bool
}

type filterKey struct {
	region, selector         string
	allRegions, keepsLeaving bool
}

func (f Filter) key() filterKey {
	key := filterKey{allRegions: f.AllRegions, keepsLeaving: f.KeepsLeaving}
	if !f.AllRegions {
		key.region = f.Region
	}
	if len(f.Selector) > 0 {
		key.selector = fmt.Sprint(f.Selector)
	}
	return key
}

func (f Filter) admits(c *candidate) bool {
	isEligible := !c.isExcluded && (f.KeepsLeaving || !c.isBeingRemoved)
	mayBeInRegion := f.AllRegions || (!c.IsRemoteFrom(f.Region) && !c.HasJustRegistered())
	return isEligible && mayBeInRegion && f.Selector.Matches(c.Labels)
}

// Selection is the Nodes that a Filter has admitted. It says nothing of their health, and never changes.
type Selection struct {
	// Fingerprint is the same for selections that lead to the same members.
	Fingerprint uint64
	// Outage is a failure of OpenStack that hides the server of one of the Nodes, or nil.
	Outage error

	filter Filter
	sorted []*candidate
}

// Select returns the Nodes that a filter admits.
func (x *Index) Select(f Filter) *Selection {
	key := f.key()
	x.mu.Lock()
	defer x.mu.Unlock()
	return memoize(&x.selections, key, func() *Selection {
		if s := x.inherited[key]; s != nil {
			return s
		}
		return newSelection(x.sorted, f)
	})
}

func newSelection(all []Node, f Filter) *Selection {
	s := &Selection{filter: f}
	var hash maphash.Hash
	hash.SetSeed(seed)
	for _, n := range all {
		if !f.admits(n.candidate) {
			continue
		}
		s.sorted = append(s.sorted, n.candidate)
		if s.Outage == nil && len(n.Addresses) > 0 {
			s.Outage = n.Outage
		}
		maphash.WriteComparable(&hash, n.Name)
		maphash.WriteComparable(&hash, n.place())
		for _, address := range n.Addresses {
			maphash.WriteComparable(&hash, address)
		}
	}
	s.Fingerprint = hash.Sum64()
	return s
}

func memoize[K comparable, V any](memo *map[K]V, key K, compute func() V) V {
	value, isKnown := (*memo)[key]
	if !isKnown {
		if *memo == nil {
			*memo = map[K]V{}
		}
		value = compute()
		(*memo)[key] = value
	}
	return value
}
