package rollout

import (
	"errors"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/loadbalancer/internal/pass"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
)

// StuckAfter is how long a balancer may be pending before the user is told.
const StuckAfter = 15 * time.Minute

// State is what is remembered of a Service between two calls of Next. The zero value is right
// for a new Service and after a restart. Its methods return a changed copy.
type State struct {
	goal    *parsedGoal
	regions map[string]region
}

// region is one region's part of a State.
type region struct {
	settings *regionSettings
	// running is what the pass under way was given, or nil.
	running *inputs
	// last is the latest pass for the present goal, or nil. It stands until the next one ends. search is the same for the task Search.
	last, search *outcome
	// settledRevision is that of the settings with which a pass has last come to an end.
	settledRevision int

	// ingress holds the region's addresses, whether or not they are published.
	ingress []corev1.LoadBalancerIngress
	health  regionHealth
	// endpoints is nil unless the Service has Local traffic, and its endpoints are watched.
	endpoints *followedEndpoints
	pending   Pending
}

// inputs is what a pass was given. Its result is up to date for as long as these stay the same.
type inputs struct {
	goal     *Goal
	task     pass.Task
	revision int
	// ownNodes, allNodes and drains are fingerprints. The result says which of the first two counts.
	ownNodes, allNodes, drains uint64
	// endpoints counts only if the result says so.
	endpoints *followedEndpoints
	demand    planner.GroupDemand
}

// outcome is a pass that has ended.
type outcome struct {
	pass.Result
	inputs  inputs
	endedAt time.Time
	// repeatAt is when the caller wants the next pass, to poll or to retry. It is zero for never.
	repeatAt time.Time

	// The other fields sum up the earlier passes for the same goal too.

	// lastEnd is the state of the latest pass that did not end in Waiting.
	lastEnd pass.State
	// seenID is the last balancer that a pass has seen. It may have gone since.
	seenID string
	// replacements counts the balancers in ERROR that were replaced since the last success.
	replacements int
}

// Pass is one that can start now.
type Pass struct {
	Region  string
	Request pass.Request
	// IsFirst is true if the region has no result for the present goal.
	IsFirst bool
	// IsUpdate is true if a pass with the same settings has ended before. This one then follows Nodes, retries, or looks for drift.
	IsUpdate bool

	inputs inputs
}

// Goal returns the one that the pass is for.
func (p Pass) Goal() *Goal { return p.inputs.goal }

// Pending is a balancer that takes no write, because Octavia is changing it. It is zero if there is none.
type Pending struct {
	ID      string
	Neutron bool
	Status  lbaas.Status
	// Since is when we made it pending, or first saw that it is. SeenAt is when a pass last saw it so.
	Since, SeenAt time.Time
	// IsOurChange is true if it is pending for an update of ours.
	IsOurChange bool
}

// IsStuck reports whether the balancer has been pending for so long that the cloud's operator must look at it.
func (p Pending) IsStuck() bool { return p.SeenAt.Sub(p.Since) >= StuckAfter }

// after returns what is pending once a pass has ended with this result.
func (p Pending) after(result pass.Result, now time.Time) Pending {
	wait := result.Wait
	if couldNotSee := result.State == pass.Failed && result.BalancerID == ""; couldNotSee {
		return p
	}
	if result.State != pass.Waiting || wait.Status == "" {
		return Pending{}
	}
	if isNew := p.Status == "" || wait.StartedChange || result.BalancerID != p.ID; isNew {
		p = Pending{ID: result.BalancerID, Neutron: result.Neutron, Since: now, IsOurChange: wait.StartedChange && wait.Status == lbaas.PendingUpdate}
	}
	p.Status = wait.Status
	p.SeenAt = now
	return p
}

func (s State) withRegion(name string, change func(*region)) State {
	r := s.regions[name]
	change(&r)
	s.regions = maps.Clone(s.regions)
	s.regions[name] = r
	return s
}

// Started notes that a pass of the last Decision is under way. Its region gets no other until it has finished.
func (s State) Started(p Pass) State {
	return s.withRegion(p.Region, func(r *region) { r.running = &p.inputs })
}

// Finished takes in the result of a pass. It drops one for an earlier goal.
func (s State) Finished(p Pass, result pass.Result, now time.Time) State {
	return s.withRegion(p.Region, func(r *region) {
		r.running = nil
		switch {
		case !s.IsFor(p.Goal()):
		case p.inputs.task == pass.Search:
			r.search = &outcome{Result: result, inputs: p.inputs, endedAt: now}
		default:
			r.last = r.last.followedBy(result, p.inputs, now)
			r.pending = r.pending.after(result, now)
			if result.State != pass.Waiting {
				r.settledRevision = p.inputs.revision
			}
		}
	})
}

// followedBy returns the outcome of the next pass. o may be nil.
func (o *outcome) followedBy(result pass.Result, given inputs, now time.Time) *outcome {
	next := &outcome{Result: result, inputs: given, endedAt: now}
	if o != nil {
		next.lastEnd, next.seenID, next.replacements = o.lastEnd, o.seenID, o.replacements
	}
	if result.State != pass.Waiting {
		next.lastEnd = result.State
	}
	if result.BalancerID != "" {
		next.seenID = result.BalancerID
	}
	if errors.Is(result.Err, pass.ErrReplaced) {
		next.replacements++
	} else if result.Err == nil && result.State != pass.Waiting {
		next.replacements = 0
	}
	return next
}

// RepeatAt asks for another pass in a region whose last one is waiting, or has failed.
func (s State) RepeatAt(name string, at time.Time) State {
	if _, exists := s.regions[name]; !exists {
		return s
	}
	repeated := func(o *outcome) *outcome {
		if o == nil || (o.State != pass.Waiting && o.Err == nil) {
			return o
		}
		again := *o
		again.repeatAt = at
		return &again
	}
	return s.withRegion(name, func(r *region) { r.last, r.search = repeated(r.last), repeated(r.search) })
}

// WithoutResults returns the State in which every region must be read again. It keeps what is known of their health.
func (s State) WithoutResults() State {
	s.regions = maps.Clone(s.regions)
	for name, r := range s.regions {
		r.last, r.search, r.ingress = nil, nil, nil
		s.regions[name] = r
	}
	return s
}

// Emptied returns a State that knows only which passes are under way. It is for the end of a deletion.
func (s State) Emptied() State {
	empty := State{regions: map[string]region{}}
	for name, r := range s.regions {
		if r.running != nil {
			empty.regions[name] = region{running: r.running}
		}
	}
	return empty
}

// IsFor reports whether the last call of Next had this goal.
func (s State) IsFor(goal *Goal) bool { return s.goal != nil && s.goal.Goal == goal }

// Pending returns the balancer that the Service waits for in a region.
func (s State) Pending(region string) Pending { return s.regions[region].pending }

// Result returns that of a region's latest pass, other than a search.
func (s State) Result(region string) (_ pass.Result, exists bool) {
	if last := s.regions[region].last; last != nil {
		return last.Result, true
	}
	return pass.Result{}, false
}
