package regional

import (
	"cmp"
	"context"
	"strings"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
	"github.com/regionstack/regionstack/loadbalancer/internal/placement"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
)

// The planner judges a balancer by its labels. Where those leave a doubt, this file reads what settles it.

// ownedAmong returns the candidates that are the Service's, and notes its identity on each.
func (f *finder) ownedAmong(ctx context.Context, in backend, candidates []*lbaas.Balancer) (owned []*lbaas.Balancer, err error) {
	for _, b := range candidates {
		id, isProven, err := f.identityOn(ctx, in, b)
		if err != nil {
			return nil, err
		}
		isOwned, err := f.isOwned(ctx, in, b, id, isProven)
		if err != nil {
			return nil, err
		}
		if isOwned {
			f.identities[b.ID] = id
			owned = append(owned, b)
		}
	}
	return owned, nil
}

func (f *finder) isAnnotated(b *lbaas.Balancer) bool {
	return strings.EqualFold(b.ID, f.req.Entry.AnnotatedID)
}

// mayBeTheOne is false once we know that another balancer is the Service's. It has one in a
// region, so this one is then someone else's, even if it has the Service's address or members.
func (f *finder) mayBeTheOne(b *lbaas.Balancer) bool {
	knownID := cmp.Or(f.req.Entry.ServedID, f.req.Entry.AnnotatedID, f.req.LastSeenID)
	return f.isAnnotated(b) || knownID == "" || strings.EqualFold(knownID, b.ID)
}

// identityOn returns the identity by which a balancer knows the Service. isProven is true if it has served under a former name.
func (f *finder) identityOn(ctx context.Context, in backend, b *lbaas.Balancer) (_ ownership.Identity, isProven bool, err error) {
	id := f.req.Identity.WithForksTag(b)
	if f.mayBeTheOne(b) {
		id = id.Adopting(b, f.isAnnotated(b))
		if id.AdoptableUID(b) != "" {
			f.unadopted = b
		}
	}
	names, isMarked := id.PossibleFormerNames(b)
	if isMarked && len(names) == 1 {
		return id.WithFormerName(names[0]), true, nil
	}
	if !isMarked && !f.mayBeTheOne(b) {
		return id, false, nil
	}
	for _, name := range names {
		renamed := id.WithFormerName(name)
		isProven = isMarked
		if !isMarked {
			isProven, err = f.hasServedThisService(ctx, in, *b, renamed)
		}
		// All users of a shared balancer have its address, so that does not show which name was ours.
		// A Service that has just left one still has it in its status.
		if mayBeShared := f.isAnnotated(b) || len(names) > 1 || f.isLeaving(); isProven && mayBeShared {
			isProven, err = f.fitsListeners(ctx, in, *b, renamed)
		}
		if isProven || err != nil {
			return renamed, isProven, err
		}
	}
	return id, false, nil
}

func (f *finder) isOwned(ctx context.Context, in backend, b *lbaas.Balancer, id ownership.Identity, isProven bool) (bool, error) {
	// A Service that is leaving the region does not join a shared balancer there, and has nothing on it to release.
	if f.isLeaving() && !id.IsAttached(b) {
		return false, nil
	}
	verdict, whyNot := id.Ownership(b, f.isAnnotated(b))
	switch {
	case verdict == ownership.Unproven:
		if isProven || !f.mayBeTheOne(b) {
			return isProven, nil
		}
		return f.hasServedThisService(ctx, in, *b, id)
	case verdict == ownership.Foreign:
		if f.isAnnotated(b) {
			f.whyNotAnnotated = whyNot
		}
		return false, nil
	case id.WouldJoin(b) && f.req.Entry.MayBeCopied():
		f.copiedFrom = b
		return false, nil
	}
	return true, nil
}

// hasServedThisService looks for proof in an unmarked balancer's addresses, and then in its members.
func (f *finder) hasServedThisService(ctx context.Context, in backend, b lbaas.Balancer, id ownership.Identity) (bool, error) {
	svc := f.req.Service
	if len(svc.Status.LoadBalancer.Ingress) > 0 && b.PortID != "" {
		floating, err := f.network.FloatingIPsOn(ctx, b.PortID)
		if err != nil {
			return false, err
		}
		for _, address := range planner.AddressesOf(&b, floating) {
			// The status alone is not enough, since another region may have the same private address.
			isOfThisRegion := f.req.Entry.InheritsStatus || address == f.req.Entry.Address
			if isOfThisRegion && placement.InStatus(svc, address) {
				return true, nil
			}
		}
	}
	listeners, err := readOwnListeners(ctx, in, &b, id)
	if err != nil {
		return false, err
	}
	if b.Name == id.Name() && !ownership.HaveMembers(listeners) {
		f.emptyNamesakeID = b.ID
	}
	return ownership.OnlyOurMembers(listeners, svc, f.req.ClusterAddresses()), nil
}

func (f *finder) fitsListeners(ctx context.Context, in backend, b lbaas.Balancer, id ownership.Identity) (bool, error) {
	listeners, err := readOwnListeners(ctx, in, &b, id)
	if err != nil {
		return false, err
	}
	hasNothingToSpoil := len(listeners) == 0 && !f.isLeaving()
	return hasNothingToSpoil || id.FitsListeners(&b), nil
}

// readOwnListeners fills in a balancer's listeners, and returns the Service's with their members.
func readOwnListeners(ctx context.Context, in backend, b *lbaas.Balancer, id ownership.Identity) ([]*lbaas.Listener, error) {
	if err := in.read.ReadListeners(ctx, b); err != nil {
		return nil, err
	}
	listeners := id.Listeners(b)
	return listeners, in.read.ReadPools(ctx, b, listeners, false)
}
