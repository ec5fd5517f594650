package rollout

import (
	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/loadbalancer/internal/nodes"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// selectNodes returns the Nodes that fit the Service's selector in a region: those that may be in it, or all.
func (r *round) selectNodes(region string, allRegions bool) *nodes.Selection {
	r.usesAllNodes = r.usesAllNodes || allRegions
	filter := nodes.Filter{Region: region, AllRegions: allRegions, KeepsLeaving: r.mayDrain(region)}
	if s := r.regions[region].settings; !s.IsMalformed(settings.KeyNodeSelector) {
		filter.Selector = s.NodeSelector
	}
	return r.Nodes.Select(filter)
}

// wantedMembers returns the Nodes that a region's pools are to have now.
func (r *round) wantedMembers(name string) *nodes.Selection {
	region := r.regions[name]
	pools := region.health.pools
	takesRemote := region.settings.MemberRegions == config.MembersAll || (pools != nil && pools.TakeRemote)
	return r.selectNodes(name, takesRemote)
}

// mayDrain reports whether drain-nodes is on, or may be meant to be.
func (r *round) mayDrain(region string) bool {
	s := r.regions[region].settings
	return s.DrainNodes || s.IsMalformed(settings.KeyDrainNodes)
}

// areDrainsUnknown reports whether the members' drains must stay as they are.
func (r *round) areDrainsUnknown(region string) bool {
	isMalformed := r.regions[region].settings.IsMalformed(settings.KeyDrainNodes)
	return r.mayDrain(region) && (isMalformed || r.Mode != Watching || r.AwaitsEndpoints)
}

// drainsIn returns the Nodes that get no new connections in a region. While
// areDrainsUnknown, it only says which Nodes may be missing from a pool because they were drained.
func (r *round) drainsIn(region string) nodes.Drains {
	if !r.mayDrain(region) {
		return nodes.Drains{}
	}
	roster := r.Nodes.Roster(r.wantedMembers(region), nodes.Doubts{MayHaveUndecided: true})
	if !r.areDrainsUnknown(region) {
		return roster.Drains(HasLocalTraffic(r.Service), r.Endpoints)
	}
	drains := roster.Drains(false, nil)
	drains.Fingerprint = ^drains.Fingerprint // So a pass follows once they are known.
	return drains
}
