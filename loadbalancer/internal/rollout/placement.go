package rollout

import (
	"maps"
	"slices"

	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
	"github.com/regionstack/regionstack/loadbalancer/internal/pass"
	"github.com/regionstack/regionstack/loadbalancer/internal/placement"
)

// Each round reads the placement from the Service, and adds what the results show. The
// difference is what must be stored. So a patch that fails is simply decided again.

// readPlacement finds the regions that the Service is in, and those that must be searched first.
func (r *round) readPlacement() {
	asked, followsConfig := r.goal.askedRegions(r.Config)
	takesDefaults := len(asked) == 0
	if takesDefaults {
		asked = r.defaultRegions()
	}
	svc := withRegionList(r.Service, asked)
	r.place = placement.Read(svc, r.Config.Regions, &findings.Findings{}) // The goal has the findings.
	// Without the program's defaults it is not known where a new Service is to be.
	mayFindHome := r.goal.Hooks.Missing != MissingDefaults || r.place.WasWiped()
	if !r.place.HasHome() && mayFindHome {
		r.searchIn = r.place.FindHome(svc, r.adopts(), r.searchResults())
	}
	// Only an edit of the Service may release an address.
	if takesDefaults {
		r.place.ListServedRegions()
	} else if followsConfig {
		r.keptDespiteDefault = r.place.ListServedRegions()
	}
	for _, region := range slices.Concat(r.place.Regions(), r.searchIn) {
		r.enter(region)
	}
	if !r.goal.IsDeletion {
		r.addRegionsWithMembers()
	}
}

// enter brings a region into the round.
func (r *round) enter(name string) {
	if r.regions[name] != nil {
		return
	}
	r.regions[name] = &regionRound{region: r.remembered[name]}
	r.updateSettings(name)
	if r.place.Has(name) {
		r.readStoredStatus(name)
	}
}

func (r *round) updateSettings(name string) {
	isHome := !r.place.HasHome() || name == r.place.Home()
	region := r.regions[name]
	region.settings = region.settings.from(settingsSource{r.goal, r.Config, isHome}, name)
}

func (r *round) isSearching() bool { return len(r.searchIn) > 0 }

// activeRegions returns those that get passes now, the home region first.
func (r *round) activeRegions() []string {
	if r.isSearching() {
		return r.searchIn
	}
	return r.place.Regions()
}

// visitedRegions returns those of the placement, together with those that the Service leaves in this round.
func (r *round) visitedRegions() []string {
	if !r.place.HasHome() {
		return nil
	}
	home := r.place.Home()
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(r.regions)), func(region string) bool { return region == home })
	return append([]string{home}, others...)
}

func (r *round) identityIn(region string) ownership.Identity {
	cluster := r.goal.Cluster
	cluster.AdoptedID = r.Config.ByRegion[region].AdoptCluster
	return ownership.Identify(cluster, r.Service).WithCustom(r.goal.Hooks.Custom)
}

func (r *round) adopts() bool {
	return slices.ContainsFunc(r.Config.Regions, func(region string) bool { return r.identityIn(region).Adopts() })
}

func (r *round) searchResults() map[string]placement.SearchResult {
	results := map[string]placement.SearchResult{}
	for name, region := range r.remembered {
		if found := region.search; found != nil {
			results[name] = placement.SearchResult{
				BalancerID: found.BalancerID, Neutron: found.Neutron, Failed: found.Err != nil, HasGroup: found.Group.InPlace,
			}
		}
	}
	return results
}

// addRegionsWithMembers brings in each region whose Nodes need the Service's security group, for a balancer elsewhere.
func (r *round) addRegionsWithMembers() {
	for _, region := range r.place.Regions() {
		for _, target := range slices.Sorted(maps.Keys(r.groupNeedsOf(region).Openings)) {
			r.place.Add(target, r.Service)
			r.enter(target)
		}
	}
}

// updatePlacement records the balancers that may be published, and takes out the regions that the Service has left.
func (r *round) updatePlacement() {
	if backend := r.AboutToWrite; backend != nil && r.place.Has(backend.Region) {
		r.place.RecordRegion(backend.Region, backend.Neutron)
	}
	for _, region := range r.place.Regions() {
		last := r.regions[region].last
		switch {
		case last == nil:
			continue
		case last.Released:
			r.place.ForgetBalancer(region)
		case last.inputs.task != pass.Release && r.mayPublish(region):
			r.place.RecordBalancer(region, last.Neutron, last.BalancerID, last.Addresses[0])
		}
		// A group that was in place already has caused no write, so placed-in may lack its region.
		if last.Group.InPlace && !last.Group.Gone && !r.place.Entry(region).Stored {
			r.place.RecordRegion(region, last.Neutron)
		}
	}
	if r.goal.findings.Err == nil {
		r.place.LeaveHome(r.move())
	}
	for _, region := range r.place.Regions() {
		if r.hasLeft(region) {
			r.place.Remove(region)
		}
	}
	for _, region := range r.place.Regions() {
		r.updateSettings(region) // The home region may have moved.
	}
}

// hasLeft reports whether a region holds nothing of the Service, and is to hold nothing.
func (r *round) hasLeft(name string) bool {
	region := r.regions[name]
	if r.place.Wants(name) || region.last == nil || region.running != nil {
		return false
	}
	isEmpty := region.last.Released && region.last.Group.Gone
	return isEmpty && len(r.groupDemandOn(name).Openings) == 0
}

// annotationChanges returns none while a search may still add a region. Once placed-in is stored, nothing is searched.
func (r *round) annotationChanges() placement.Changes {
	if !r.place.HasHome() || r.isSearching() || r.goal.IsDeletion || !r.goal.Hooks.AreComplete() {
		return nil
	}
	return r.place.ChangesTo(r.Service.Annotations)
}
