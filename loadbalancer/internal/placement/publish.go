package placement

import (
	"slices"

	"github.com/regionstack/regionstack/config"
)

// Offer is a region that has an address for the Service's status.
type Offer struct {
	Region string
	// IsListed is false for a region that the Service is to leave.
	IsListed bool
	// IsIntact is true for such a region whose release has not begun.
	IsIntact bool
	// IsPublished is true if the status has the address now.
	IsPublished bool
	IsDrained   bool
	// IsEmpty is true if the balancer has no member.
	IsEmpty  bool
	CanServe bool
	// MayServeSoon is true if it can serve, or has not been unable to for long.
	MayServeSoon bool
	// IsRecovering is true if the region is healthy again, and has not been so for long enough.
	IsRecovering bool
	// IsComplete is true if OpenStack has shown the balancer with its members and its security group.
	IsComplete bool
}

func (o Offer) works() bool { return o.CanServe || o.IsRecovering }

// Policy says how to choose among offers.
type Policy struct {
	Mode config.Publish
	// IsInDoubt is true if publish or drain is not known, as when it is malformed. The status then changes only for a failover.
	IsInDoubt bool
}

// Publish returns the regions whose addresses the status is to list. The offers must
// be in the order of the annotation "region". If there is any offer, the result is not empty.
func Publish(policy Policy, offers []Offer) (regions []string) {
	for _, o := range choose(policy, offers) {
		regions = append(regions, o.Region)
	}
	return regions
}

func choose(policy Policy, offers []Offer) []Offer {
	published := where(offers, func(o Offer) bool { return o.IsPublished })
	if policy.IsInDoubt {
		staying := where(published, func(o Offer) bool { return o.works() || policy.Mode == config.PublishAll })
		if len(staying) > 0 {
			return staying
		}
	}
	if slices.ContainsFunc(offers, func(o Offer) bool { return o.IsListed }) {
		// A region that is being left comes back only for a failover, and never once its balancer may be half deleted.
		needsFailover := policy.Mode != config.PublishAll && !slices.ContainsFunc(offers, func(o Offer) bool { return o.IsListed && o.works() })
		offers = where(offers, func(o Offer) bool { return o.IsListed || o.IsPublished || (needsFailover && o.IsIntact && o.works()) })
	}
	offers = preferably(offers, func(o Offer) bool { return !o.IsEmpty })

	chosen := qualified(policy.Mode, offers)
	if len(chosen) == 0 && len(published) > 0 {
		return withoutReplaced(published)
	}
	if len(chosen) == 0 {
		chosen = preferably(offers, func(o Offer) bool { return !o.IsDrained })
	}
	chosen = withoutReplaced(chosen)
	if policy.Mode == config.PublishFailover {
		return chosen[:min(len(chosen), 1)]
	}
	return chosen
}

// qualified returns the offers that the mode allows. A region that is recovering is better than none.
func qualified(mode config.Publish, offers []Offer) []Offer {
	offers = where(offers, func(o Offer) bool { return !o.IsDrained })
	if mode == config.PublishAll {
		return offers
	}
	working := where(offers, Offer.works)
	if !slices.ContainsFunc(working, func(o Offer) bool { return o.CanServe }) {
		return working
	}
	// A region that was published while it was recovering has done nothing to be withdrawn again.
	return where(working, func(o Offer) bool { return o.CanServe || o.IsPublished })
}

// withoutReplaced drops each region that the Service is to leave, once a listed one does at least as well.
func withoutReplaced(chosen []Offer) []Offer {
	return where(chosen, func(old Offer) bool {
		replaces := func(o Offer) bool {
			doesAsWell := o.CanServe || !old.MayServeSoon
			return o.IsListed && o.IsComplete && doesAsWell
		}
		return old.IsListed || !slices.ContainsFunc(chosen, replaces)
	})
}

func where(offers []Offer, fits func(Offer) bool) []Offer {
	return slices.DeleteFunc(slices.Clone(offers), func(o Offer) bool { return !fits(o) })
}

// preferably is like where, but returns all offers if none fits.
func preferably(offers []Offer, fits func(Offer) bool) []Offer {
	if fitting := where(offers, fits); len(fitting) > 0 {
		return fitting
	}
	return offers
}
