package nodes

import (
	"hash/maphash"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/regionstack/regionstack/loadbalancer/internal/health"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
)

// Roster is the present health of the Nodes behind a balancer. It never changes.
type Roster struct {
	// sorted is by name. troubled holds those of them that are down, cordoned or leaving.
	sorted, troubled []health.Node
	// tally and drains are for a Service whose endpoints do not count.
	tally  health.Tally
	drains Drains
}

// Doubts says which of the selected Nodes may not be in the balancer's pools.
type Doubts struct {
	// MayHaveUndecided is false if the pools are known to have no Node whose region or address is unknown.
	MayHaveUndecided bool
	// JoinedSince, unless it is zero, puts the Nodes in doubt that were created since then.
	JoinedSince time.Time
}

type rosterKey struct {
	selection *Selection
	doubts    Doubts
}

// Roster returns the health of the selected Nodes. The selection may be from an earlier index. A Node that has gone since is down.
func (x *Index) Roster(s *Selection, doubts Doubts) *Roster {
	x.mu.Lock()
	defer x.mu.Unlock()
	return memoize(&x.rosters, rosterKey{s, doubts}, func() *Roster { return x.newRoster(s, doubts) })
}

func (x *Index) newRoster(s *Selection, doubts Doubts) *Roster {
	r := &Roster{sorted: make([]health.Node, 0, len(s.sorted))}
	for _, c := range s.sorted {
		isUndecided := c.Location == planner.Unknown || len(c.Addresses) == 0
		if cannotBeMember := isUndecided && (c.Uninitialized || !doubts.MayHaveUndecided); cannotBeMember {
			continue
		}
		n := health.Node{Name: c.Name, IsDown: true}
		if at, exists := x.find(c.Name); exists && x.sorted[at].isSameMachine(c) {
			n = x.sorted[at].health
		}
		hasJoinedSince := !doubts.JoinedSince.IsZero() && !c.created.Before(doubts.JoinedSince)
		n.MayNotBeMember = isUndecided || hasJoinedSince
		r.sorted = append(r.sorted, n)
		r.tally.Add(n)
		if n.IsDown || n.IsCordoned || n.IsLeaving {
			r.troubled = append(r.troubled, n)
		}
	}
	r.drains = newDrains(health.Drains(r.troubled, r.tally, false))
	return r
}

// Tally counts the Nodes. endpoints names those with a ready endpoint, and is nil if that does not matter.
func (r *Roster) Tally(endpoints sets.Set[string]) health.Tally {
	if endpoints == nil {
		return r.tally
	}
	var withEndpoint health.Tally
	for name := range endpoints {
		if at, exists := slices.BinarySearchFunc(r.sorted, name, func(n health.Node, name string) int { return strings.Compare(n.Name, name) }); exists {
			withEndpoint.Add(r.sorted[at])
		}
	}
	tally := r.tally
	tally.Working = withEndpoint.Working
	tally.MayWork = withEndpoint.MayWork
	return tally
}

// Drains is the Nodes that get no new connections. The zero value has none.
type Drains struct {
	// ByName must not be changed.
	ByName map[string]planner.Drain
	// Fingerprint is the same for equal Drains.
	Fingerprint uint64
}

// Drains returns the Nodes that drain-nodes takes out of the pools. With Local traffic, endpoints
// names the Nodes that have a ready one, or is nil if that is not known.
func (r *Roster) Drains(hasLocalTraffic bool, endpoints sets.Set[string]) Drains {
	if !hasLocalTraffic {
		return r.drains
	}
	troubled := slices.Clone(r.troubled)
	for i, n := range troubled {
		troubled[i].LacksEndpoint = endpoints != nil && !endpoints.Has(n.Name)
	}
	return newDrains(health.Drains(troubled, r.Tally(endpoints), true))
}

func newDrains(byName map[string]planner.Drain) Drains {
	type entry struct {
		name  string
		drain planner.Drain
	}
	d := Drains{ByName: byName}
	for name, drain := range byName {
		d.Fingerprint ^= maphash.Comparable(seed, entry{name, drain})
	}
	return d
}
