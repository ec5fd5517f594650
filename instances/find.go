package instances

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"

	"github.com/regionstack/regionstack/regions"
)

// sighting is a server, and where it was seen.
type sighting struct {
	claim  claim
	view   *view
	server *server
}

// find returns the Node's server. Its error is cloudprovider.InstanceNotFound
// only if the Node may be deleted.
func (in *Instances) find(ctx context.Context, node *corev1.Node, why purpose) (sighting, error) {
	c, err := readClaim(in.pool, node)
	if err != nil {
		return sighting{}, fmt.Errorf("node %q: %w", node.Name, err)
	}
	found, err := in.search(ctx, node, c, why)
	if errors.Is(err, cloudprovider.InstanceNotFound) && in.home(c) == nil {
		err = cmp.Or(doubtUnnamed(ctx, in.pool.Default(), c), err)
	}
	if err != nil {
		return sighting{}, fmt.Errorf("node %q: %w", node.Name, err)
	}
	in.homes.Put(found.server.ID, found.view.region)
	found.claim = c
	return found, nil
}

func (in *Instances) search(ctx context.Context, node *corev1.Node, c claim, why purpose) (sighting, error) {
	if in.partialView && c.elsewhere() {
		return sighting{}, unservedLabel(c)
	}
	var misses []miss
	if c.server != "" {
		var found sighting
		found, misses = in.byID(ctx, c, why)
		if found.server != nil {
			return found, nil
		}
	}
	if !c.id.IsZero() {
		return sighting{}, judge(c, misses, in.partialView)
	}

	found, err := in.byName(ctx, c, node.Name, misses)
	if errors.Is(err, regions.ErrNotFound) {
		// Every region has denied the name, and the system UUID if it was asked for one.
		misses = nil
		for _, r := range c.candidates {
			misses = append(misses, newMiss(r, err))
		}
		err = judgeUnregistered(node, c, misses, in.partialView, in.grace, time.Now())
	}
	return found, err
}

// byID returns the server, or what each region that was asked said instead.
func (in *Instances) byID(ctx context.Context, c claim, why purpose) (sighting, []miss) {
	if home := in.home(c); home != nil {
		in.homes.Put(c.server, home) // An outage must not make us forget.
		c.candidates, c.labelled = []*regions.Region{home}, nil
	}
	for _, r := range c.candidates {
		if s := in.views[r].peek(c.server, why); s != nil {
			in.lookups.Count(r.Name(), true)
			return sighting{view: in.views[r], server: s}, nil
		}
	}

	var mu sync.Mutex
	var misses []miss
	first, rest := c.rounds()
	for _, round := range [][]*regions.Region{first, rest} {
		if len(round) == 0 {
			break
		}
		s, r, err := regions.First(ctx, round, func(asking context.Context, r *regions.Region) (*server, error) {
			v := in.views[r]
			s, err := v.server(asking, ctx, c.server, why, func() int { return in.demand(v, why) })
			if err != nil {
				m := newMiss(r, err)
				mu.Lock()
				defer mu.Unlock()
				misses = append(misses, m)
			}
			return s, err
		})
		if err == nil {
			return sighting{view: in.views[r], server: s}, nil
		}
		// With a project label, the region label was checked too. Spare the other
		// regions a request for each Node of one that is down.
		if c.project != "" && !errors.Is(err, regions.ErrNotFound) && len(blocking(c, misses)) > 0 {
			break
		}
	}
	slices.SortFunc(misses, func(a, b miss) int {
		return slices.Index(c.candidates, a.region) - slices.Index(c.candidates, b.region)
	})
	return sighting{}, misses
}

// home returns the region in which the server was found before, or nil.
func (in *Instances) home(c claim) *regions.Region {
	if home, ok := in.homes.Peek(c.server); ok && slices.Contains(c.candidates, home) {
		return home
	}
	return nil
}

// byName takes a name match only if it cannot be the wrong server, since the
// provider ID that follows from it is for ever. byUUID is what the search for
// the system UUID gave.
func (in *Instances) byName(ctx context.Context, c claim, name string, byUUID []miss) (sighting, error) {
	if c.elsewhere() {
		return sighting{}, unservedLabel(c)
	}
	only := func(among []*regions.Region) (sighting, error) {
		s, r, err := regions.Only(ctx, among, func(ctx context.Context, r *regions.Region) (*server, error) {
			for _, m := range byUUID {
				if m.region == r && m.failure != nil {
					return nil, m.failure
				}
			}
			return in.views[r].serverNamed(ctx, name)
		})
		if err != nil && !errors.Is(err, regions.ErrNotFound) {
			err = fmt.Errorf("its name does not settle which server it is (a system UUID that is the server's ID would, "+
				"or the kubelet's --provider-id, or a %s label that fits one region): %w", corev1.LabelTopologyRegion, err)
		}
		return sighting{view: in.views[r], server: s}, err
	}

	if len(c.labelled) == 1 {
		found, err := only(c.labelled)
		if !errors.Is(err, regions.ErrNotFound) || len(c.candidates) == 1 {
			return found, err
		}
	}
	if in.partialView {
		return sighting{}, fmt.Errorf("with partial-view its name may belong to another controller's server: "+
			"give it a %s label or a provider ID", corev1.LabelTopologyRegion)
	}
	return only(c.candidates)
}
