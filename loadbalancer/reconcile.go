package loadbalancer

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
	"github.com/regionstack/regionstack/loadbalancer/internal/placement"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
	"github.com/regionstack/regionstack/loadbalancer/internal/regional"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// goal is what a reconcile is for.
type goal struct {
	cluster string
	access  regional.Access
	// deleting is true if all that the Service has is to go.
	deleting bool
	hooks    hookResults
}

// reconcile is the work for one version of a Service, in all its regions. It does
// no I/O. It only keeps the regions' latest results, and decides from them:
//
//   - reconcile_tasks.go: which region needs a pass, and for what task
//   - reconcile_order.go: what one region has to wait for in another
//   - reconcile_health.go: which regions can serve, and which Nodes are drained
//   - reconcile_publish.go: which addresses the status lists
//   - reconcile_conditions.go: the conditions in the status
//   - reconcile_report.go: what the framework and the user are told
type reconcile struct {
	lb *LoadBalancer
	// config is the one version of the settings that all its passes see.
	config *configVersion

	cluster  string
	access   regional.Access
	deleting bool
	hooks    hookResults
	// hookErr is why a later version of the Service is not applied.
	hookErr error
	// followsEdit is true if it has replaced a reconcile for another version of the Service.
	followsEdit bool
	// isUntracked is true if it lasts for one Update only, whose Service may be out of date.
	isUntracked bool
	// svc has the annotations and the status that we have written. Passes read it without the lock, so it is replaced and never changed.
	svc   *corev1.Service
	nodes *nodeSet

	annotations settings.Annotations
	// boundToHome names the settings that keep the Service from leaving its home region.
	boundToHome []string
	// findings holds what is wrong with the Service in every region.
	findings findings.Findings

	place *placement.Placement
	// wasPlaced is true if the Service had placed-in at the start, or has conditions that stand in for it.
	wasPlaced bool
	// saveErr is the error of the last attempt to store the placement.
	saveErr error
	// failedChanges are the edits of that attempt. Kubernetes may have made them, if only its reply was lost.
	failedChanges placement.Changes
	// statusErr is that of the last attempt to write other addresses to the status.
	statusErr error
	// searchIn holds the regions that are searched for the Service's balancer, while its home is not known.
	searchIn []string

	regions map[string]*regionState
	health  map[string]*regionHealth
	// recheckAt is when a region's recovery has lasted long enough, or zero.
	recheckAt time.Time
}

// regionState is one region's part of a reconcile.
type regionState struct {
	// isConfigured is false for a region that only placed-in knows. It has a failure as its result, and gets no pass.
	isConfigured bool
	policy       regionPolicy
	drains       nodeDrains

	// result is that of the last pass, which ended at resultAt, or nil. It stands until the next pass ends.
	result   *regional.Result
	resultAt time.Time
	// task and demand are what that pass was given.
	task   regional.Task
	demand planner.GroupDemand

	isRunning bool
	// nodesChanged is true if the result is for other Nodes than the present ones, in a way that matters here.
	nodesChanged bool
	// needsPass asks for a pass although no input has changed: to poll, to retry, or to look for drift.
	needsPass bool
	// failures counts the passes in a row that have ended in an error. retryAt is when the next one is due.
	failures int
	retryAt  time.Time
	// releaseWarnings are those of all passes for a Release. The last of these finds nothing, and so has none.
	releaseWarnings []findings.Warning
	// changedAt is when a pass last made the balancer pending.
	changedAt time.Time

	// wasServing is true if the latest result other than Waiting was Serving.
	wasServing bool
	// balancerID is the last balancer that a pass has seen. It may have gone since.
	balancerID string
	// ingress holds the region's addresses. They are its part of the status if isPublished is true.
	ingress     []corev1.LoadBalancerIngress
	isPublished bool
}

// newReconcile takes over what previous has seen of the regions' health. That may be nil.
func (lb *LoadBalancer) newReconcile(g goal, svc *corev1.Service, nodes *nodeSet, previous *reconcile) *reconcile {
	r := &reconcile{
		lb: lb, config: lb.config(),
		cluster: g.cluster, access: g.access, deleting: g.deleting, hooks: g.hooks,
		svc: svc, nodes: nodes,
		regions: map[string]*regionState{}, health: map[string]*regionHealth{},
	}
	if previous != nil && !previous.deleting {
		r.health = previous.health
	}
	withDefaults := settings.WithDefaults(svc, g.hooks.defaults, lb.regionNames)
	r.place = placement.Read(withDefaults, lb.regionNames, &r.findings)
	r.wasPlaced = r.place.HasHome() || r.place.WasWiped()
	r.annotations = settings.Parse(withDefaults, lb.regionNames, &r.findings)
	r.boundToHome = r.annotations.BoundToHome()
	r.advance()
	return r
}

// activeRegions returns the regions that the reconcile works in now, the home region first.
func (r *reconcile) activeRegions() []string {
	if !r.place.HasHome() {
		return r.searchIn
	}
	return r.place.Regions()
}

// visitedRegions is activeRegions together with those that the Service has left during this reconcile.
func (r *reconcile) visitedRegions() []string {
	if !r.place.HasHome() {
		return nil
	}
	home := r.place.Home()
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(r.regions)), func(region string) bool { return region == home })
	return append([]string{home}, others...)
}

// settingsIn returns the Service's settings in a region, and what is wrong with them.
func (r *reconcile) settingsIn(region string) (settings.Settings, findings.Findings) {
	return r.settingsFrom(r.config, region)
}

func (r *reconcile) settingsFrom(version *configVersion, region string) (settings.Settings, findings.Findings) {
	scope := settings.Region{
		Name:          region,
		IsHome:        !r.place.HasHome() || region == r.place.Home(),
		Config:        version.byRegion[region],
		DefaultConfig: version.byRegion[r.lb.regionNames[0]],
	}
	found := findings.Findings{Err: r.findings.Err}
	s := r.annotations.For(scope, &found)
	return s, found
}

// advance draws the conclusions from the results so far. It can be called at any time, and any number of times.
func (r *reconcile) advance() {
	if !r.place.HasHome() {
		r.searchIn = r.place.FindHome(r.svc, r.adopts(), r.searchResults())
		if r.place.HasHome() {
			clear(r.regions) // The results of the search are of no further use.
		}
	}
	r.addRegionStates()
	if !r.place.HasHome() {
		return
	}
	if !r.deleting {
		r.addRegionsWithMembers()
	}
	r.updateIngress()
	if r.deleting {
		return
	}
	if r.access != regional.MembersOnly {
		r.updatePlacement()
	}
	r.updateHealth()
	r.updatePublished()
}

func (r *reconcile) hasSeveralRegions() bool { return len(r.lb.regionNames) > 1 }

// identityIn returns the Service's identity in a region.
func (r *reconcile) identityIn(region string) ownership.Identity {
	cluster := ownership.Cluster{Name: r.cluster, ID: r.lb.kube.clusterID(), AdoptedID: r.config.byRegion[region].AdoptCluster}
	return ownership.Identify(cluster, r.svc).WithCustom(r.hooks.custom)
}

func (r *reconcile) adopts() bool {
	return slices.ContainsFunc(r.lb.regionNames, func(region string) bool { return r.identityIn(region).Adopts() })
}

func (r *reconcile) searchResults() map[string]placement.SearchResult {
	results := map[string]placement.SearchResult{}
	for region, state := range r.regions {
		if result := state.result; result != nil {
			results[region] = placement.SearchResult{
				BalancerID: result.BalancerID, Neutron: result.Neutron, Failed: result.Err != nil, HasGroup: result.Group.InPlace,
			}
		}
	}
	return results
}

func (r *reconcile) addRegionStates() {
	for _, region := range r.activeRegions() {
		if r.regions[region] == nil {
			r.regions[region] = r.newRegionState(region)
		}
	}
}

func (r *reconcile) newRegionState(region string) *regionState {
	s, _ := r.settingsIn(region)
	state := &regionState{isConfigured: slices.Contains(r.lb.regionNames, region), policy: policyOf(s)}
	if !state.isConfigured {
		state.result = &regional.Result{State: regional.Failed, Err: errRegionNotConfigured}
	}
	if r.place.HasHome() {
		state.ingress, state.isPublished = r.startingIngress(region, s)
	}
	return state
}

// addRegionsWithMembers brings in each region whose Nodes need the Service's security group, for a balancer elsewhere.
func (r *reconcile) addRegionsWithMembers() {
	for _, region := range r.place.Regions() {
		for _, target := range slices.Sorted(maps.Keys(r.groupNeedsOf(region).Openings)) {
			if !r.place.Has(target) {
				r.place.Add(target, r.svc)
				r.regions[target] = r.newRegionState(target)
			}
		}
	}
}

// updatePlacement records the balancers that may be published, and takes out the regions that the Service has left.
func (r *reconcile) updatePlacement() {
	for _, region := range r.place.Regions() {
		switch state := r.regions[region]; {
		case state.result == nil:
		case state.result.Released:
			r.place.ForgetBalancer(region)
		case state.task != regional.Release && r.mayPublish(region):
			r.place.RecordBalancer(region, state.result.Neutron, state.result.BalancerID, state.result.Addresses[0])
		}
		// A group that was in place already has caused no write, so placed-in may lack its region.
		if result := r.regions[region].result; result != nil && result.Group.InPlace && !result.Group.Gone {
			r.place.RecordRegion(region, result.Neutron)
		}
	}
	if r.findings.Err == nil {
		r.place.LeaveHome(r.move())
	}
	for _, region := range r.place.Regions() {
		if r.hasLeft(region) {
			r.place.Remove(region)
		}
	}
}

// hasLeft reports whether a region holds nothing of the Service, and is to hold nothing.
func (r *reconcile) hasLeft(region string) bool {
	state := r.regions[region]
	if r.place.Wants(region) || state.result == nil || state.isRunning {
		return false
	}
	isEmpty := state.result.Released && state.result.Group.Gone
	return isEmpty && len(r.groupDemandOn(region).Openings) == 0
}

// noteAnnotations applies a patch that has succeeded to our copy of the Service.
func (r *reconcile) noteAnnotations(changes placement.Changes) {
	svc := *r.svc
	svc.Annotations = changes.Apply(svc.Annotations)
	r.svc = &svc
}
