package rollout

import (
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/loadbalancer/internal/conditions"
	"github.com/regionstack/regionstack/loadbalancer/internal/health"
	"github.com/regionstack/regionstack/loadbalancer/internal/pass"
	"github.com/regionstack/regionstack/loadbalancer/internal/placement"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// Each region has addresses to offer, which updateIngress keeps current. From
// those and the regions' health, updatePublished chooses what the status lists.

// Failover is a region whose address leaves the status, or comes back.
type Failover struct {
	IsWithdrawal bool
	// IsOutage is true if the region is withdrawn because it cannot serve, and not because the user has asked for that.
	IsOutage bool
	// Message names the region and the reason.
	Message string
}

// readStoredStatus takes from the Service what no pass has told us of a region: after a restart, or from another leader.
func (r *round) readStoredStatus(name string) {
	region := r.regions[name]
	stored := r.place.CurrentIngress(r.Service, name, region.settings.Settings)
	// Regions can share a hostname. The status then shows it for a region that is not published, too.
	c := r.shownCondition(name)
	isShownAsUnpublished := c != nil && slices.Contains([]string{conditions.Standby, conditions.Drained, string(health.Deleting)}, c.Reason)
	region.wasPublished = len(stored) > 0 && !isShownAsUnpublished
	region.isPublished = region.wasPublished

	if len(stored) == 0 {
		stored = r.unpublishedIngress(name)
	}
	last := region.last
	couldNotSee := last != nil && last.State == pass.Failed && !last.HasLostAddress && !last.AddressIsGone
	isUnread := last == nil || (couldNotSee && r.place.Wants(name))
	learnsAddress := len(region.ingress) == 0 && len(stored) > 0 && isUnread
	if learnsAddress {
		region.ingress = stored
	}
	if region.health == (regionHealth{}) || (learnsAddress && region.health.damper.Shown == health.NoBalancer) {
		region.health = r.shownHealth(name)
	}
}

// unpublishedIngress returns the address in a region's annotation, if its condition says that this is still good.
func (r *round) unpublishedIngress(region string) []corev1.LoadBalancerIngress {
	fault, hasCondition := r.shownFault(region)
	if entry := r.place.Entry(region); hasCondition && fault.HasAddress() && entry.Address.IsValid() {
		s := r.regions[region].settings.Settings
		return placement.Ingress(s, s.Rewriting(), []netip.Addr{entry.Address})
	}
	return nil
}

// updateIngress gives each region its addresses. A region without news keeps those that it has.
func (r *round) updateIngress() {
	for _, name := range r.place.Regions() {
		region := r.regions[name]
		last := region.last
		switch {
		case r.taskFor(name) == pass.Release:
			// Only a dry run shows what is still there.
			region.ingress = nil
			if last != nil && last.inputs.task == pass.Release {
				region.ingress = last.Ingress
			}
		case last == nil:
		case last.State == pass.Absent, last.AddressIsGone:
			region.ingress = nil
		case r.mayPublish(name):
			region.ingress = last.Ingress
		}
	}
}

func (r *round) publishPolicy() placement.Policy {
	home := r.regions[r.place.Home()].settings
	policy := placement.Policy{Mode: home.Publish, IsInDoubt: r.goal.Hooks.Missing == MissingDefaults}
	if programMayChoose := policy.IsInDoubt && !home.IsSet(settings.KeyPublish); programMayChoose {
		if r.statusIgnoresOutage() {
			policy.Mode = config.PublishAll
		} else if r.HookErr != nil {
			policy.Mode = config.PublishHealthy // A hook that fails must not stop a failover.
		}
	}
	for _, region := range r.place.Regions() {
		s := r.regions[region].settings
		if s.IsMalformed(settings.KeyPublish) {
			policy.Mode = config.PublishHealthy // A typo must not stop a failover.
		}
		policy.IsInDoubt = policy.IsInDoubt || s.IsMalformed(settings.KeyPublish) || s.IsMalformed(settings.KeyDrain)
	}
	return policy
}

// statusIgnoresOutage reports whether the stored status lists a failed region beside one that serves, as only publish: all does.
func (r *round) statusIgnoresOutage() bool {
	var listsFailed, listsServing bool
	for name, region := range r.regions {
		if fault, hasCondition := r.shownFault(name); hasCondition && region.wasPublished {
			listsFailed = listsFailed || fault.IsOutage()
			listsServing = listsServing || fault == health.None
		}
	}
	return listsFailed && listsServing
}

func (r *round) updatePublished() {
	complete := r.servingRegions()
	var offers []placement.Offer
	for _, name := range r.place.RegionsByPreference() {
		region := r.regions[name]
		if len(region.ingress) == 0 {
			continue
		}
		h := region.health
		// A pool that is being replaced is empty for a moment. With publish: all, that must not take an address away.
		staysEmpty := h.pools != nil && h.pools.AreComplete
		offers = append(offers, placement.Offer{
			Region:       name,
			IsListed:     r.place.Wants(name) || (r.goal.findings.Err != nil && region.wasPublished),
			IsIntact:     !placement.WithdrawnAt(r.Service, name).IsZero(),
			IsPublished:  region.wasPublished,
			IsDrained:    region.settings.Drain,
			IsEmpty:      h.balancerFault == health.NoMembers && (staysEmpty || !region.wasPublished),
			CanServe:     h.damper.Shown == health.None,
			MayServeSoon: h.damper.MayServeSoon(r.Now),
			IsRecovering: h.damper.IsRecovering(),
			IsComplete:   slices.Contains(complete, name),
		})
	}
	published := placement.Publish(r.publishPolicy(), offers)
	for name, region := range r.regions {
		region.isPublished = slices.Contains(published, name)
	}
}

// addresses returns those that the Service is to show. For a deletion, they are those that are left.
func (r *round) addresses() corev1.LoadBalancerStatus {
	var parts [][]corev1.LoadBalancerIngress
	for _, name := range r.place.Regions() {
		if region := r.regions[name]; region.isPublished || r.goal.IsDeletion {
			parts = append(parts, region.ingress)
		}
	}
	return placement.Status(parts...)
}

// statusChange returns nil if the stored status is right. It empties the addresses only if the project has lost the last one.
func (r *round) statusChange() *StatusChange {
	change := &StatusChange{Conditions: r.conditions()}
	addresses := r.addresses()
	hasLostAddress := slices.ContainsFunc(r.place.Regions(), r.hasLostAddress)
	hasOtherAddresses := (len(addresses.Ingress) > 0 || hasLostAddress) && !placement.SameStatus(addresses, r.Service.Status.LoadBalancer)
	switch {
	case hasOtherAddresses && !r.goal.IsDeletion:
		change.Addresses = &addresses
		change.Failovers = r.failovers()
		for _, region := range r.regions {
			change.PublishesRegion = change.PublishesRegion || (region.isPublished && !region.wasPublished)
		}
	case conditions.Equal(change.Conditions, conditions.Ours(r.Service)):
		return nil
	}
	return change
}

func (r *round) hasLostAddress(region string) bool {
	last := r.regions[region].last
	return last != nil && last.AddressIsGone
}

func (r *round) failovers() (all []Failover) {
	for _, name := range r.place.Regions() {
		region := r.regions[name]
		shown, hasCondition := r.shownFault(name)
		hadAddress := hasCondition && shown.HasAddress() && shown != health.NoMembers
		switch {
		case region.wasPublished && !region.isPublished:
			reason, isOutage := r.whyWithdrawn(name)
			all = append(all, Failover{IsWithdrawal: true, IsOutage: isOutage, Message: fmt.Sprintf("region %q is no longer published: %s", name, reason)})
		case region.isPublished && !region.wasPublished && hadAddress:
			all = append(all, Failover{Message: fmt.Sprintf("region %q is published, after %s", name, r.shownCondition(name).Reason)})
		}
	}
	return all
}

func (r *round) whyWithdrawn(region string) (reason string, isOutage bool) {
	switch fault := r.faultIn(region); {
	case r.isUnwanted(region):
		return "the Service no longer lists it", false
	case r.hasLostAddress(region):
		return "the project no longer has its address", true
	case fault != health.None:
		return string(fault) + ": " + faultTexts[fault], true
	case r.regions[region].settings.Drain:
		return "it is drained", false
	}
	return "a region before it in " + settings.KeyRegion + " can serve", false
}
