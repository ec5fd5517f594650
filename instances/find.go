package instances

import (
	"cmp"
	"context"
	"errors"
	"slices"

	cloudprovider "k8s.io/cloud-provider"

	"github.com/regionstack/regionstack/regions"
)

// foundServer is a Node's server, and the cache of the region that holds it.
type foundServer struct {
	cache  *regionCache
	server *server
}

// find returns the Node's server. Its error is cloudprovider.InstanceNotFound
// only if the Node may be deleted.
func (in *Instances) find(ctx context.Context, l lookup) (foundServer, error) {
	if found, ok := in.cachedServer(l); ok {
		in.lookups.Count(found.cache.region.Name(), true)
		return found, nil
	}
	found, err := in.search(ctx, l)
	if errors.Is(err, cloudprovider.InstanceNotFound) && in.knownRegion(l.ref) == nil {
		err = cmp.Or(checkOtherNovas(ctx, in.pool.Default(), l.ref), err)
	}
	return found, err
}

// cachedServer returns the Node's server if that takes no request.
func (in *Instances) cachedServer(l lookup) (foundServer, bool) {
	if l.ref.serverID == "" || in.isAnotherControllers(l.ref) {
		return foundServer{}, false
	}
	for _, r := range l.ref.candidates {
		if s := in.caches[r].cachedServer(l); s != nil {
			return foundServer{in.caches[r], s}, true
		}
	}
	return foundServer{}, false
}

// search asks the regions for the server: by its ID, and by the Node's name if it has no provider ID.
func (in *Instances) search(ctx context.Context, l lookup) (foundServer, error) {
	if in.isAnotherControllers(l.ref) {
		return foundServer{}, unknownLabelError(l.ref)
	}
	var misses []miss
	if l.ref.serverID != "" {
		var found foundServer
		found, misses = in.byID(ctx, l)
		if found.server != nil {
			return found, nil
		}
	}
	if !l.ref.id.IsZero() {
		return foundServer{}, checkAbsence(l.ref, misses, in.partialView, in.trustsLogin)
	}

	found, err := in.byName(ctx, l, misses)
	if errors.Is(err, regions.ErrNotFound) {
		// No region knows the name, or the system UUID if the Node has one.
		misses = nil
		for _, r := range l.ref.candidates {
			misses = append(misses, newMiss(r, err))
		}
		err = checkUnregisteredAbsence(l.ref, misses, in.partialView, l.abandoned, in.trustsLogin)
	}
	return found, err
}

// trustsLogin reports whether the login of a miss has found some Node's server, in any region.
// Without informers there may be no other Node to find, so every login is trusted.
func (in *Instances) trustsLogin(m miss) bool {
	for r, rc := range in.caches {
		if rc.hasFoundNode.Load() && m.sameLogin(newMiss(r, regions.ErrNotFound)) {
			return true
		}
	}
	return !in.nodes.hasInformer()
}

// isAnotherControllers reports whether partial-view leaves the Node to the controller of another region.
func (in *Instances) isAnotherControllers(ref nodeRef) bool {
	return in.partialView && ref.inUnknownRegion()
}

// knownRegion returns the region in which the server was found before, or nil.
func (in *Instances) knownRegion(ref nodeRef) *regions.Region {
	if known, ok := in.regionByServer.Peek(ref.serverID); ok && slices.Contains(ref.candidates, known) {
		return known
	}
	return nil
}

// expectedRegions returns the regions that a lookup asks first.
func (in *Instances) expectedRegions(ref nodeRef) []*regions.Region {
	if known := in.knownRegion(ref); known != nil {
		return []*regions.Region{known}
	}
	return ref.likelyRegions()
}
