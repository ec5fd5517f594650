package instances

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/regionstack/regionstack/regions"
)

// idSearch collects what the regions say about one server ID.
type idSearch struct {
	caches map[*regions.Region]*regionCache
	lookup lookup

	mu     sync.Mutex
	misses []miss
	// postponed are the regions that were not asked, because they very probably lack the server.
	postponed []*regions.Region
}

// byID returns the server, or what each region that was asked said instead. It
// leaves a region out only if the misses hold a failure that forbids absence.
func (in *Instances) byID(ctx context.Context, l lookup) (foundServer, []miss) {
	if known := in.knownRegion(l.ref); known != nil {
		// Renew the entry even if the lookup fails, or a long outage would make it expire.
		in.regionByServer.Put(l.ref.serverID, known)
		l.ref.candidates = []*regions.Region{known}
		l.ref.labelled = nil
	}
	search := &idSearch{caches: in.caches, lookup: l}
	if found, ok := search.run(ctx); ok {
		return found, nil
	}
	if search.hasFailed() {
		for _, m := range search.misses {
			if m.notFound() {
				in.caches[m.region].recentlyNotFound.Put(l.ref.serverID, struct{}{})
			}
		}
	}
	slices.SortFunc(search.misses, func(a, b miss) int {
		return slices.Index(l.ref.candidates, a.region) - slices.Index(l.ref.candidates, b.region)
	})
	return foundServer{}, search.misses
}

// run asks the likely regions, then the others, and last those that were postponed.
func (s *idSearch) run(ctx context.Context) (foundServer, bool) {
	ref := s.lookup.ref
	if found, ok := s.ask(ctx, ref.likelyRegions(), true); ok {
		return found, true
	}
	// We set the project label together with the region label, so that one can be
	// trusted. If its region is down, asking the others would only cost requests.
	if ref.project != "" && s.hasFailed() {
		return foundServer{}, false
	}
	if found, ok := s.ask(ctx, ref.otherRegions(), true); ok {
		return found, true
	}
	// While a region is down, further 404s cannot change the result.
	if s.hasFailed() {
		return foundServer{}, false
	}
	return s.ask(ctx, s.postponed, false)
}

// hasFailed reports whether a region that could hold the server has failed.
func (s *idSearch) hasFailed() bool { return len(relevantFailures(s.lookup.ref, s.misses)) > 0 }

// ask asks some regions at once. Unless it finds the server, all of them have answered when it returns.
func (s *idSearch) ask(ctx context.Context, among []*regions.Region, mayPostpone bool) (foundServer, bool) {
	askOne := func(asking context.Context, r *regions.Region) (*server, error) {
		found, err := s.caches[r].server(asking, ctx, s.lookup, mayPostpone)
		s.mu.Lock()
		defer s.mu.Unlock()
		if errors.Is(err, errPostponed) {
			s.postponed = append(s.postponed, r)
		} else if err != nil {
			s.misses = append(s.misses, newMiss(r, err))
		}
		return found, err
	}
	if len(among) == 1 { // The usual case, which needs no goroutine.
		found, err := askOne(ctx, among[0])
		return foundServer{s.caches[among[0]], found}, err == nil
	}
	found, r, err := regions.First(ctx, among, askOne)
	return foundServer{s.caches[r], found}, err == nil
}
