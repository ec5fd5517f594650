package loadbalancer

import (
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/loadbalancer/internal/health"
	"github.com/regionstack/regionstack/loadbalancer/internal/placement"
	"github.com/regionstack/regionstack/loadbalancer/internal/regional"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// Each region has addresses to offer, which updateIngress keeps current. From
// those and the regions' health, updatePublished chooses what the status lists.

// startingIngress returns a region's addresses as the Service records them, before the region has answered.
func (r *reconcile) startingIngress(region string, s settings.Settings) (ingress []corev1.LoadBalancerIngress, isPublished bool) {
	if ingress = r.place.CurrentIngress(r.svc, region, s); len(ingress) > 0 {
		return ingress, true
	}
	// An address that is not published is in an annotation. The region's condition says whether it is still good.
	fault, hasCondition := r.shownFault(region)
	hasBalancer := fault == health.None || fault == health.NoMembers || fault.IsOutage()
	if entry := r.place.Entry(region); hasCondition && hasBalancer && entry.Address.IsValid() {
		return placement.Ingress(s, []netip.Addr{entry.Address}), false
	}
	return nil, false
}

// takeOverAddresses accepts what the status shows for the regions that we have not been able to read. Another leader has put it there.
func (r *reconcile) takeOverAddresses() {
	if r.deleting || !r.place.HasHome() {
		return
	}
	for _, region := range r.place.Regions() {
		state := r.regions[region]
		isUnread := state.result == nil || (state.result.State == regional.Failed && !state.result.HasLostAddress)
		if len(state.ingress) == 0 && isUnread && r.place.Wants(region) {
			s, _ := r.settingsIn(region)
			state.ingress, state.isPublished = r.startingIngress(region, s)
			delete(r.health, region)
		}
	}
	r.advance()
}

// updateIngress gives each region its addresses. A region without news keeps those that it has.
func (r *reconcile) updateIngress() {
	for _, region := range r.place.Regions() {
		state := r.regions[region]
		result := state.result
		switch {
		case r.taskFor(region) == regional.Release:
			// Only a dry run shows what is still there.
			state.ingress = nil
			if result != nil && state.task == regional.Release {
				state.ingress = result.Ingress
			}
		case result == nil, r.hasUnrecordedAddress(region):
		case result.State == regional.Absent:
			state.ingress = nil
		case r.mayPublish(region):
			state.ingress = result.Ingress
		}
	}
}

// hasUnrecordedAddress reports whether an Update has found another address. It takes an Ensure to record and publish that.
func (r *reconcile) hasUnrecordedAddress(region string) bool {
	if r.access != regional.MembersOnly || !r.place.HasHome() || !r.mayPublish(region) {
		return false
	}
	return r.regions[region].result.Addresses[0] != r.place.Entry(region).Address
}

func (r *reconcile) publishPolicy() placement.Policy {
	policy := r.regions[r.place.Home()].policy.publish
	for _, region := range r.place.Regions() {
		policy.IsInDoubt = policy.IsInDoubt || r.regions[region].policy.publish.IsInDoubt
	}
	return policy
}

func (r *reconcile) updatePublished() {
	complete := r.servingRegions()
	var offers []placement.Offer
	for _, region := range r.place.RegionsByPreference() {
		state := r.regions[region]
		if len(state.ingress) == 0 {
			continue
		}
		h := r.healthIn(region)
		// A pool that is being replaced is empty for a moment. With publish: all, that must not take an address away.
		staysEmpty := h.pools != nil && h.pools.AreComplete
		offers = append(offers, placement.Offer{
			Region:       region,
			IsListed:     r.place.Wants(region) || (r.findings.Err != nil && state.isPublished),
			IsPublished:  state.isPublished,
			IsDrained:    state.policy.drain,
			IsEmpty:      h.poolsAreEmpty && (staysEmpty || !state.isPublished),
			CanServe:     h.damper.Shown == health.None,
			MayServeSoon: h.damper.MayServeSoon(time.Now()),
			IsRecovering: h.damper.IsRecovering(),
			IsComplete:   slices.Contains(complete, region),
		})
	}
	published := placement.Publish(r.publishPolicy(), offers)
	for region, state := range r.regions {
		state.isPublished = slices.Contains(published, region)
	}
}

// status returns the addresses that the Service is to show. For a deletion, they are those that are left.
func (r *reconcile) status() corev1.LoadBalancerStatus {
	var parts [][]corev1.LoadBalancerIngress
	for _, region := range r.activeRegions() {
		if state := r.regions[region]; state.isPublished || r.deleting {
			parts = append(parts, state.ingress)
		}
	}
	return placement.Status(parts...)
}

// allAddresses is status with the addresses that are not published too.
func (r *reconcile) allAddresses() corev1.LoadBalancerStatus {
	var parts [][]corev1.LoadBalancerIngress
	for _, region := range r.activeRegions() {
		parts = append(parts, r.regions[region].ingress)
	}
	return placement.Status(parts...)
}
