package instances

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/regionstack/regionstack/regions"
)

// foundServer is a Node's server, and the cache of the region that holds it.
type foundServer struct {
	ref    nodeRef
	cache  *regionCache
	server *server
}

// find returns the Node's server. Its error is cloudprovider.InstanceNotFound
// only if the Node may be deleted.
func (in *Instances) find(ctx context.Context, node *corev1.Node, why purpose) (foundServer, error) {
	ref, err := readNodeRef(in.pool, node)
	if err != nil {
		return foundServer{}, fmt.Errorf("node %q: %w", node.Name, err)
	}
	found, err := in.search(ctx, node, ref, why)
	if errors.Is(err, cloudprovider.InstanceNotFound) && in.knownRegion(ref) == nil {
		err = cmp.Or(checkOtherNovas(ctx, in.pool.Default(), ref), err)
	}
	if err != nil {
		return foundServer{}, fmt.Errorf("node %q: %w", node.Name, err)
	}
	in.regionByServer.Put(found.server.ID, found.cache.region)
	found.ref = ref
	return found, nil
}

func (in *Instances) search(ctx context.Context, node *corev1.Node, ref nodeRef, why purpose) (foundServer, error) {
	if in.partialView && ref.inUnknownRegion() {
		return foundServer{}, unknownLabelError(ref)
	}
	var misses []miss
	if ref.serverID != "" {
		var found foundServer
		found, misses = in.byID(ctx, ref, why)
		if found.server != nil {
			return found, nil
		}
	}
	if !ref.id.IsZero() {
		return foundServer{}, checkAbsence(ref, misses, in.partialView)
	}

	found, err := in.byName(ctx, ref, node.Name, misses)
	if errors.Is(err, regions.ErrNotFound) {
		// No region knows the name, or the system UUID if the Node has one.
		misses = nil
		for _, r := range ref.candidates {
			misses = append(misses, newMiss(r, err))
		}
		err = checkUnregisteredAbsence(node, ref, misses, in.partialView, in.grace)
	}
	return found, err
}

// byID returns the server, or what each region that was asked said instead.
func (in *Instances) byID(ctx context.Context, ref nodeRef, why purpose) (foundServer, []miss) {
	if known := in.knownRegion(ref); known != nil {
		// Renew the entry even if the lookup fails, or a long outage would make it expire.
		in.regionByServer.Put(ref.serverID, known)
		ref.candidates = []*regions.Region{known}
		ref.labelled = nil
	}
	for _, r := range ref.candidates {
		if s := in.caches[r].cachedServer(ref.serverID, why); s != nil {
			in.lookups.Count(r.Name(), true)
			return foundServer{cache: in.caches[r], server: s}, nil
		}
	}

	var mu sync.Mutex
	var misses []miss
	first, others := ref.searchOrder()
	for _, round := range [][]*regions.Region{first, others} {
		if len(round) == 0 {
			break
		}
		s, r, err := regions.First(ctx, round, func(asking context.Context, r *regions.Region) (*server, error) {
			rc := in.caches[r]
			s, err := rc.server(asking, ctx, ref.serverID, why, func() int { return in.demand(rc, why) })
			if err != nil {
				m := newMiss(r, err)
				mu.Lock()
				defer mu.Unlock()
				misses = append(misses, m)
			}
			return s, err
		})
		if err == nil {
			return foundServer{cache: in.caches[r], server: s}, nil
		}
		// We set the project label together with the region label, so that one can be
		// trusted. If its region is down, asking the others would only cost requests.
		if ref.project != "" && !errors.Is(err, regions.ErrNotFound) && len(relevantFailures(ref, misses)) > 0 {
			break
		}
	}
	slices.SortFunc(misses, func(a, b miss) int {
		return slices.Index(ref.candidates, a.region) - slices.Index(ref.candidates, b.region)
	})
	return foundServer{}, misses
}

// knownRegion returns the region in which the server was found before, or nil.
func (in *Instances) knownRegion(ref nodeRef) *regions.Region {
	if known, ok := in.regionByServer.Peek(ref.serverID); ok && slices.Contains(ref.candidates, known) {
		return known
	}
	return nil
}

// byName accepts a match only if it cannot be the wrong server, because the
// provider ID that follows from it can never be changed. byUUID holds the misses
// of the search for the system UUID.
func (in *Instances) byName(ctx context.Context, ref nodeRef, name string, byUUID []miss) (foundServer, error) {
	if ref.inUnknownRegion() {
		return foundServer{}, unknownLabelError(ref)
	}
	only := func(among []*regions.Region) (foundServer, error) {
		s, r, err := regions.Only(ctx, among, func(ctx context.Context, r *regions.Region) (*server, error) {
			for _, m := range byUUID {
				if m.region == r && m.failure != nil {
					return nil, m.failure
				}
			}
			return in.caches[r].serverNamed(ctx, name)
		})
		if err != nil && !errors.Is(err, regions.ErrNotFound) {
			err = fmt.Errorf("its name does not settle which server it is (a system UUID that is the server's ID would, "+
				"or the kubelet's --provider-id, or a %s label that fits one region): %w", corev1.LabelTopologyRegion, err)
		}
		return foundServer{cache: in.caches[r], server: s}, err
	}

	if len(ref.labelled) == 1 {
		found, err := only(ref.labelled)
		if !errors.Is(err, regions.ErrNotFound) || len(ref.candidates) == 1 {
			return found, err
		}
	}
	if in.partialView {
		return foundServer{}, fmt.Errorf("with partial-view its name may belong to another controller's server: "+
			"give it a %s label or a provider ID", corev1.LabelTopologyRegion)
	}
	return only(ref.candidates)
}
