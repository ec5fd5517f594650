package rollout

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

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
	return r.selectNodes(name, region.settings.AsksForRemoteMembers() || (pools != nil && pools.TakeRemote))
}

// ownMembers is wantedMembers without backup members. A region is judged by these.
func (r *round) ownMembers(name string) *nodes.Selection {
	region := r.regions[name]
	pools := region.health.pools
	if region.settings.MemberRegions == config.MembersFallback && (pools == nil || pools.HaveBackups || !pools.TakeRemote) {
		return r.selectNodes(name, false)
	}
	return r.wantedMembers(name)
}

// endpointsPeriod is the shortest time between two changes of the members that follow a Service's endpoints.
const endpointsPeriod = 5 * time.Second

// followedEndpoints is the Nodes with a ready endpoint, as a region's passes are to see them. It never changes.
type followedEndpoints struct {
	nodes   sets.Set[string]
	takenAt time.Time
}

// updateEndpoints takes in the first change of the endpoints at once, and gathers those that follow it closely.
func (r *round) updateEndpoints() {
	now := r.Endpoints
	if r.AwaitsEndpoints {
		now = sets.New[string]() // With no endpoint, the members stay as they are.
	}
	for _, name := range r.place.Regions() {
		region := r.regions[name]
		last := region.endpoints
		switch {
		case now == nil:
			region.endpoints = nil
		case last == nil || r.AwaitsEndpoints && len(last.nodes) > 0:
			region.endpoints = &followedEndpoints{nodes: now}
		case last.nodes.Equal(now):
		case r.Now.Before(last.takenAt.Add(endpointsPeriod)):
			if region.last == nil || region.last.FollowsEndpoints {
				r.recheck(last.takenAt.Add(endpointsPeriod))
			}
		default:
			region.endpoints = &followedEndpoints{nodes: now, takenAt: r.Now}
		}
	}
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
