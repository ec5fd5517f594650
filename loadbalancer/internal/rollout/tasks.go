package rollout

import (
	"hash/crc32"
	"math"
	"slices"
	"time"

	"github.com/regionstack/regionstack/loadbalancer/internal/pass"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// taskFor returns what a pass in one of the active regions would be for now.
func (r *round) taskFor(region string) pass.Task {
	switch {
	case r.isSearching():
		return pass.Search
	case r.goal.IsDeletion:
		return pass.Release
	case r.place.Wants(region):
		return pass.Converge
	case r.isLeaving(region):
		return pass.Release
	}
	return pass.Keep
}

// latest returns the outcome that counts in one of the active regions, or nil.
func (r *round) latest(region string) *outcome {
	if r.isSearching() {
		return r.regions[region].search
	}
	return r.regions[region].last
}

// duePasses returns those that can start now. d has the writes that are still to be made.
func (r *round) duePasses(d Decision) (passes []Pass) {
	if !r.goal.Hooks.AreComplete() {
		return nil
	}
	for _, region := range r.activeRegions() {
		if last := r.latest(region); last != nil {
			r.recheck(r.repeatTime(last))
		}
		awaitsLocations := r.AwaitsLocations && choosesMembers(r.taskFor(region))
		mayBeWantedAgain := r.HookErr != nil && r.isLeaving(region) // The goal lacks the Service's last edit.
		isHeldBack := awaitsLocations || mayBeWantedAgain || r.awaitsWantedRegions(region) || r.awaitsWrites(region, d)
		if (r.needsPass(region) || r.mustConfirmServing(region)) && !isHeldBack {
			passes = append(passes, r.passIn(region))
		}
	}
	return passes
}

func choosesMembers(task pass.Task) bool { return task == pass.Converge || task == pass.Keep }

// needsPass reports whether a region has work of its own, and no pass under way.
func (r *round) needsPass(region string) bool {
	last := r.latest(region)
	switch {
	case !r.isConfigured(region), r.regions[region].running != nil:
		return false
	case last == nil, r.hasNewTask(region), r.isTimeToRepeat(last):
		return true
	}
	// A pending balancer takes no new members. They are seen at the next poll.
	return r.hasOtherNodes(region) && last.State != pass.Waiting
}

// hasNewTask reports whether a region with a result has since been given more to do, apart from a change of Nodes.
func (r *round) hasNewTask(region string) bool {
	if r.isSearching() {
		return false
	}
	last := r.regions[region].last
	hasNewSettings := last.inputs.revision != r.regions[region].settings.revision
	mayLeaveNow := r.taskFor(region) == pass.Release && last.inputs.task != pass.Release && !last.Released
	demand := r.groupDemandOn(region)
	mayRemoveNow := last.Group.RemovalsHeld && !demand.Equal(last.inputs.demand)
	groupNeedsWork := mayRemoveNow || !demand.SameOpenings(last.inputs.demand)
	return hasNewSettings || mayLeaveNow || groupNeedsWork
}

// hasOtherNodes reports whether a region's result is for other members, drains or endpoints than the present ones.
func (r *round) hasOtherNodes(region string) bool {
	last := r.latest(region)
	if last == nil || !choosesMembers(last.inputs.task) {
		return false
	}
	given := last.inputs.ownNodes
	if last.UsesAllNodes {
		given = last.inputs.allNodes
	}
	hasOtherEndpoints := last.FollowsEndpoints && last.inputs.endpoints != r.regions[region].endpoints
	return hasOtherEndpoints || given != r.selectNodes(region, last.UsesAllNodes).Fingerprint || last.inputs.drains != r.drainsIn(region).Fingerprint
}

// isUpToDate reports whether a region has a result for its present inputs.
func (r *round) isUpToDate(region string) bool {
	return r.latest(region) != nil && !r.hasOtherNodes(region) && !r.hasNewTask(region)
}

// hasEnded reports whether the work in a region has come to an end, well or badly.
func (r *round) hasEnded(region string) bool {
	return !r.isConfigured(region) || (r.isUpToDate(region) && r.latest(region).State != pass.Waiting)
}

// repeatTime returns when a pass is made again although no input has changed: to poll, to retry, or to look for drift.
func (r *round) repeatTime(last *outcome) time.Time {
	period := r.Config.ResyncPeriod
	hasSucceeded := last.State != pass.Waiting && last.Err == nil
	if !hasSucceeded || period == 0 || r.Mode != Watching || r.goal.IsDeletion {
		return last.repeatAt
	}
	// Services that were read together, as after a restart, are spread over the last tenth of the period.
	spread := float64(crc32.ChecksumIEEE([]byte(r.Service.UID))) / math.MaxUint32
	return last.endedAt.Add(time.Duration(float64(period) * (0.9 + 0.09*spread)))
}

func (r *round) isTimeToRepeat(last *outcome) bool {
	at := r.repeatTime(last)
	return !at.IsZero() && !r.Now.Before(at)
}

func (r *round) passIn(name string) Pass {
	region := r.regions[name]
	last := r.latest(name)
	request := pass.Request{
		Task:              r.taskFor(name),
		Service:           r.Service,
		Identity:          r.identityIn(name),
		MayHaveCustomName: r.goal.Hooks.NamesBalancers,
		Settings:          region.settings.Settings,
		Findings:          region.settings.findings,
		Entry:             r.place.Entry(name),
		GroupDemand:       r.groupDemandOn(name),
		ReplacedBefore:    last != nil && last.replacements > 0,
	}
	switch request.Task {
	case pass.Search:
		request.Entry = r.place.SearchEntry(r.Service, name)
		request.SearchesForGroup = r.place.WasWiped()
	case pass.Converge:
		request.CreateBlocked = r.place.CheckTwoStepMove()
	case pass.Keep:
		// If a balancer that has served was deleted by hand, DNS may still point at its floating IP.
		request.ReleaseIfAbsent = !request.Entry.HasServed() && r.goal.findings.Err == nil
	case pass.Release:
		if last != nil {
			request.LastSeenID = last.seenID
		}
	}
	if r.isUpToDate(name) && last.State == pass.Waiting && last.inputs.task == request.Task {
		request.Resumes = true
		request.GroupDemand = last.inputs.demand // That is what the plan was made for.
	}

	given := inputs{goal: r.goal.Goal, task: request.Task, revision: region.settings.revision, demand: request.GroupDemand}
	if choosesMembers(request.Task) {
		drains := r.drainsIn(name)
		request.Nodes = r.Nodes.Candidates(r.mayDrain(name))
		request.Drains = drains.ByName
		if r.areDrainsUnknown(name) {
			request.Settings = request.Settings.WithMalformed(settings.KeyDrainNodes)
		}
		given.ownNodes = r.selectNodes(name, false).Fingerprint
		given.allNodes = r.selectNodes(name, true).Fingerprint
		given.drains = drains.Fingerprint
		if given.endpoints = region.endpoints; region.endpoints != nil {
			request.Endpoints = region.endpoints.nodes
		}
	}
	return Pass{Region: name, Request: request, IsFirst: last == nil, IsUpdate: region.settledRevision == given.revision, inputs: given}
}

// where returns the regions that fit.
func where(regions []string, fits func(region string) bool) []string {
	return slices.DeleteFunc(slices.Clone(regions), func(region string) bool { return !fits(region) })
}
