package rollout

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/placement"
)

// Decision says what to do now.
type Decision struct {
	// State replaces the one that Next was given.
	State State
	// Passes are those that can start now, at most one for each region.
	Passes []Pass
	// Annotations are the changes that store the placement. Status is nil if the stored one is right.
	Annotations placement.Changes
	Status      *StatusChange
	// RecheckAt is when the Decision may change although nothing else has. It is zero for never.
	RecheckAt time.Time

	// IsDeletion is that of the goal.
	IsDeletion bool
	Report     Report
	Warnings   []findings.Warning
	// Regions has those of the placement, the home region first. It is empty while the home region is not known.
	Regions []string
	// UsesAllNodes is true if the Decision depends on Nodes outside those regions.
	UsesAllNodes bool
	// Standing has the regions in which the Service has a balancer, or asks for one.
	Standing []Standing
}

// HasWrites reports whether the Service in Kubernetes differs from the Decision.
func (d Decision) HasWrites() bool { return len(d.Annotations) > 0 || d.Status != nil }

// StatusChange is a new status for the Service.
type StatusChange struct {
	// Addresses is nil if they stay as they are.
	Addresses *corev1.LoadBalancerStatus
	// Conditions replace all of ours.
	Conditions []metav1.Condition
	// Failovers has the regions whose addresses this change takes out of the status, or puts back.
	Failovers []Failover
	// PublishesRegion is true if a region's addresses enter the status. The Annotations must then be stored first.
	PublishesRegion bool
}

// Withdraws reports whether the change takes a region's address out of the status. It may be nil.
func (c *StatusChange) Withdraws() bool {
	return c != nil && slices.ContainsFunc(c.Failovers, func(f Failover) bool { return f.IsWithdrawal })
}

// round is the work of one call of Next.
type round struct {
	Snapshot
	goal *parsedGoal
	// remembered is the regions of the State that Next was given.
	remembered map[string]region

	place *placement.Placement
	// keptDespiteDefault holds the regions that the program's default or * omits, and in which the Service has served.
	keptDespiteDefault []string
	// searchIn holds the regions that must be searched for the Service's resources before any other pass.
	searchIn []string
	// regions holds those of place and of searchIn, and those that the Service leaves in this round.
	regions map[string]*regionRound
	// The methods add to these two as they go, so Next reads them last.
	recheckAt    time.Time
	usesAllNodes bool
}

// regionRound is a region's State, and what the round has derived for it.
type regionRound struct {
	region
	// wasPublished is true if the stored status has the region's addresses. isPublished is true if the next one does.
	wasPublished, isPublished bool
}

// Next decides what to do for a Service now.
func Next(state State, snapshot Snapshot) Decision {
	if !state.IsFor(snapshot.Goal) {
		state = state.WithoutResults()
		state.goal = parseGoal(snapshot.Goal, snapshot.Config)
	}
	r := &round{Snapshot: snapshot, goal: state.goal, remembered: state.regions, regions: map[string]*regionRound{}}

	r.readPlacement()
	r.updateIngress()
	if r.place.HasHome() && !r.goal.IsDeletion {
		r.updatePlacement()
		r.updateHealth()
		r.updatePublished()
		r.updateEndpoints()
	}

	d := Decision{IsDeletion: r.goal.IsDeletion, Annotations: r.annotationChanges(), Status: r.statusChange()}
	d.Passes = r.duePasses(d)
	d.Report = r.report()
	d.Warnings = r.warnings()
	d.Regions = r.visitedRegions()
	d.Standing = r.standing()
	d.State = r.nextState()
	d.RecheckAt, d.UsesAllNodes = r.recheckAt, r.usesAllNodes
	return d
}

// nextState forgets the regions that the Service has left, apart from their searches and the passes under way.
func (r *round) nextState() State {
	next := State{goal: r.goal, regions: make(map[string]region, len(r.regions))}
	for name, old := range r.remembered {
		if old.running != nil || old.search != nil {
			next.regions[name] = region{running: old.running, search: old.search}
		}
	}
	for name, current := range r.regions {
		next.regions[name] = current.region
	}
	return next
}

// recheck has Next called again at a time, if that is in the future.
func (r *round) recheck(at time.Time) {
	if at.After(r.Now) && (r.recheckAt.IsZero() || at.Before(r.recheckAt)) {
		r.recheckAt = at
	}
}

func (r *round) hasSeveralRegions() bool { return len(r.Config.Regions) > 1 }

// isConfigured is false for a region that only placed-in knows. Such a region gets no pass.
func (r *round) isConfigured(region string) bool {
	_, exists := r.Config.ByRegion[region]
	return exists
}
