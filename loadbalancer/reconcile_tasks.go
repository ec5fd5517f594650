package loadbalancer

import (
	"errors"
	"slices"
	"time"

	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
	"github.com/regionstack/regionstack/loadbalancer/internal/regional"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// A region that fails is retried after firstRetry, and then after twice as long each time.
const (
	firstRetry = 5 * time.Second
	maxRetry   = 5 * time.Minute
)

// servingResultLife is how long a region's result Serving lets the Service go on with leaving another region.
const servingResultLife = 2 * time.Minute

// startedPass is a pass that a region's Reconciler has been given, and has yet to answer.
type startedPass struct {
	reconcile *reconcile
	region    string
	state     *regionState
	nodes     *nodeSet
	drains    nodeDrains
	request   regional.Request
}

// taskFor returns what a pass in one of the active regions would be for now.
func (r *reconcile) taskFor(region string) regional.Task {
	switch {
	case !r.place.HasHome():
		return regional.Search
	case r.deleting:
		return regional.Release
	case r.place.Wants(region):
		return regional.Converge
	case r.mayLeave(region):
		return regional.Release
	}
	return regional.Keep
}

// dueRegions returns the regions in which a pass can start now.
func (r *reconcile) dueRegions() []string {
	return slices.DeleteFunc(slices.Clone(r.activeRegions()), func(region string) bool { return !r.isDue(region) })
}

func (r *reconcile) isDue(region string) bool {
	state := r.regions[region]
	if !state.isConfigured || state.isRunning || r.awaitsWantedRegions(region) {
		return false
	}
	if state.result == nil || state.needsPass || r.hasNewTask(region) {
		return true
	}
	// A pending balancer takes no new members. They are seen at the next poll.
	return state.nodesChanged && state.result.State != regional.Waiting
}

// hasNewTask reports whether a region with a result has since been given more to do, apart from a change of Nodes.
func (r *reconcile) hasNewTask(region string) bool {
	state := r.regions[region]
	if !state.isConfigured {
		return false
	}
	mayLeaveNow := r.taskFor(region) == regional.Release && state.task != regional.Release && !state.result.Released
	mayWriteNow := errors.Is(state.result.Err, regional.ErrNeedsEnsure) && r.access == regional.Live
	demand := r.groupDemandOn(region)
	mayRemoveNow := state.result.Group.RemovalsHeld && !demand.Equal(state.demand)
	groupNeedsWork := mayRemoveNow || !demand.SameOpenings(state.demand)
	return mayLeaveNow || mayWriteNow || groupNeedsWork
}

// isUpToDate reports whether a region has a result for its present inputs.
func (r *reconcile) isUpToDate(region string) bool {
	state := r.regions[region]
	return state.result != nil && !state.nodesChanged && !r.hasNewTask(region)
}

// hasEnded reports whether the work in a region has come to an end, well or badly.
func (r *reconcile) hasEnded(region string) bool {
	if !r.isUpToDate(region) {
		return false
	}
	result := r.regions[region].result
	// An Update is done with its last write. An Ensure also waits to see that this has worked.
	return result.State != regional.Waiting || (r.access == regional.MembersOnly && result.Wait.AllWritten)
}

func (r *reconcile) startPass(region string) startedPass {
	state := r.regions[region]
	request := regional.Request{
		Task:        r.taskFor(region),
		Access:      r.access,
		Service:     r.svc,
		Identity:    r.identityIn(region),
		IsInCluster: r.lb.coordinators.has,
		Nodes:       r.nodes.with(state.drains.lingering),
		Drains:      state.drains.byName,
		GroupDemand: r.groupDemandOn(region),

		MayHaveCustomName: r.lb.opts.Name != nil,
	}
	request.Settings, request.Findings = r.settingsIn(region)
	if state.drains.isUnknown {
		request.Settings = request.Settings.WithMalformed(settings.KeyDrainNodes)
	}
	if request.Task == regional.Search {
		request.Entry = r.place.SearchEntry(r.svc, region)
		request.SearchesForGroup = r.place.WasWiped()
	} else {
		request.Entry = r.place.Entry(region)
	}
	switch request.Task {
	case regional.Converge:
		request.CreateBlocked = r.place.CheckTwoStepMove()
	case regional.Keep:
		// If a balancer that has served was deleted by hand, DNS may still point at its floating IP.
		request.ReleaseIfAbsent = !request.Entry.HasServed() && r.findings.Err == nil
	case regional.Release:
		request.LastSeenID = state.balancerID
	}
	if r.isUpToDate(region) && request.Task == state.task && state.result.Resume != nil {
		request.Resume = state.result.Resume
		request.GroupDemand = state.demand // That is what the plan was made for.
	}
	state.isRunning = true
	state.needsPass = false
	return startedPass{reconcile: r, region: region, state: state, nodes: r.nodes, drains: state.drains, request: request}
}

// finishPass stores a result. It returns false if the reconcile has moved on, and no longer needs it.
func (r *reconcile) finishPass(p startedPass, result regional.Result) bool {
	state := p.state
	if r.regions[p.region] != state {
		return false
	}
	state.isRunning = false
	state.result = &result
	state.resultAt = time.Now()
	state.task = p.request.Task
	state.demand = p.request.GroupDemand
	state.nodesChanged = r.isAffected(p.region, r.nodeChanges(p.nodes, r.nodes)) || !p.drains.equal(state.drains)
	if result.BalancerID != "" {
		state.balancerID = result.BalancerID
	}
	if p.request.Task == regional.Release && len(result.Warnings) > 0 {
		state.releaseWarnings = result.Warnings
	}

	state.retryAt = time.Time{}
	if result.State == regional.Waiting {
		if result.Wait.StartedChange {
			state.changedAt = time.Now()
		}
		return true
	}
	state.wasServing = result.State == regional.Serving
	if result.Err == nil {
		state.failures = 0
	} else {
		state.retryAt = time.Now().Add(min(firstRetry<<min(state.failures, 10), maxRetry))
		state.failures++
	}
	return true
}

// repeatPasses asks for a new pass in each region that is idle. The old results stand meanwhile.
func (r *reconcile) repeatPasses() {
	for _, region := range r.activeRegions() {
		r.repeatPassIn(region)
	}
}

func (r *reconcile) repeatPassIn(region string) {
	state := r.regions[region]
	isIdle := state.result != nil && !state.isRunning && state.result.State != regional.Waiting
	if isIdle && state.isConfigured {
		state.needsPass = true
	}
}

// markDueIfWaiting makes a region due if it waits for its balancer.
func (r *reconcile) markDueIfWaiting(region string) {
	state := r.regions[region]
	if state.result == nil || state.isRunning || state.result.State != regional.Waiting {
		return
	}
	if !state.needsPass {
		state.needsPass = true
		r.confirmOthersServe(region, servingResultLife)
	}
}

// markDueIfBackOffEnded makes a region due if it has failed, and its back-off has ended.
func (r *reconcile) markDueIfBackOffEnded(region string) {
	state := r.regions[region]
	if state.retryAt.IsZero() || time.Now().Before(state.retryAt) {
		return
	}
	state.retryAt = time.Time{}
	state.needsPass = true
	r.confirmOthersServe(region, 0)
}

// confirmOthersServe is for a region that the Service is about to leave. Each region
// that serves gets a new pass first, if its result is at least maxAge old.
func (r *reconcile) confirmOthersServe(region string, maxAge time.Duration) {
	if r.deleting || r.taskFor(region) != regional.Release {
		return
	}
	for _, serving := range r.servingRegions() {
		if time.Since(r.regions[serving].resultAt) >= maxAge {
			r.repeatPassIn(serving)
		}
	}
}

// setNodes takes new Nodes. Only the regions that the change affects get a pass for it.
func (r *reconcile) setNodes(nodes *nodeSet) {
	changes := r.nodeChanges(r.nodes, nodes)
	r.nodes = nodes
	for _, region := range r.activeRegions() {
		if r.isAffected(region, changes) {
			r.regions[region].nodesChanged = true
		}
	}
}

func (r *reconcile) nodeChanges(before, after *nodeSet) (changes []planner.NodeChange) {
	for old, now := range before.differences(after) {
		changes = append(changes, planner.NodeChange{Before: r.lb.locator.Known(old), After: r.lb.locator.Known(now)})
	}
	return changes
}

// isAffected reports whether changes of Nodes make a region's result out of date.
func (r *reconcile) isAffected(region string, changes []planner.NodeChange) bool {
	state := r.regions[region]
	if len(changes) == 0 || state.result == nil || !state.isConfigured {
		return false
	}
	s, _ := r.settingsIn(region)
	return slices.ContainsFunc(changes, func(c planner.NodeChange) bool { return c.Affects(region, s, state.result.UsesAllNodes) })
}
