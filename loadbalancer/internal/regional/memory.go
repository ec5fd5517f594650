package regional

import (
	"slices"
	"time"

	"github.com/regionstack/regionstack/loadbalancer/internal/placement"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
)

// childPatience is how long children may be pending under an ACTIVE balancer without
// progress. ovn makes a balancer ACTIVE after the first part of each change.
const childPatience = time.Minute

// Memory is what the passes of one Service in one region have learnt that OpenStack
// does not show. It outlasts edits of the Service, but no restart. The zero value knows nothing.
type Memory struct {
	// work is the plan of the last pass, if that has ended in Waiting.
	work *Work

	// hasGroup is true if the Service had a security group when that was last read or written. A refusal to read it then hides a leak.
	hasGroup bool

	// hasHadPass is false after a restart.
	hasHadPass bool
	// unansweredCreateAt is when a create last ended without an answer of OpenStack. inheritedDoubtAt
	// is when we first saw that an earlier process may have sent one. Both are usually zero.
	unansweredCreateAt, inheritedDoubtAt time.Time

	// pendingChildren is the smallest number of them that was seen since the last write. It was reached at progressAt.
	pendingChildren int
	progressAt      time.Time

	// repairSteps holds the steps that the present attempt at a repair has taken. It is nil between attempts.
	repairSteps map[string]bool
}

// noteChildren takes in the children that are not ACTIVE. It reports whether those
// that are pending may still become ACTIVE by themselves.
func (m *Memory) noteChildren(unready planner.Children) (worthWaiting bool) {
	pending := unready.CountPending()
	if m.pendingChildren == 0 || pending < m.pendingChildren {
		m.pendingChildren = pending
		m.progressAt = time.Now()
	}
	return pending > 0 && time.Since(m.progressAt) < childPatience
}

// noteWrite takes in a change of the balancer that Octavia has accepted.
func (m *Memory) noteWrite(step planner.Step) {
	m.pendingChildren = 0
	if m.repairSteps != nil {
		m.repairSteps[step.String()] = true
	}
	if _, isNewBalancer := step.Op.(planner.CreateBalancer); isNewBalancer {
		m.endRepair()
	}
}

// LateCommitTime is how long OpenStack may go on with a create after its request has ended.
const LateCommitTime = 5 * time.Minute

// notePass takes in what a pass has found. A region that placed-in has without a balancer may have got a create just before a restart.
func (m *Memory) notePass(e placement.Entry, foundBalancer bool) {
	switch {
	case foundBalancer:
		m.inheritedDoubtAt = time.Time{}
	case !m.hasHadPass && e.Stored && !e.HasServed():
		m.inheritedDoubtAt = time.Now()
	}
	m.hasHadPass = true
}

// mayCommitLate reports whether something of the Service may still appear in the region.
func (m *Memory) mayCommitLate() bool {
	return min(time.Since(m.unansweredCreateAt), time.Since(m.inheritedDoubtAt)) < LateCommitTime
}

// continueRepair returns the steps, less those that this attempt has taken in vain
// and all that depend on them. An attempt can take several plans, and without this it would never end.
func (m *Memory) continueRepair(steps []planner.Step) []planner.Step {
	if m.repairSteps == nil {
		m.repairSteps = map[string]bool{}
	}
	hasFailed := map[string]bool{}
	return slices.DeleteFunc(steps, func(s planner.Step) bool {
		if m.repairSteps[s.String()] {
			hasFailed[s.Chain] = true
		}
		return hasFailed[s.Chain]
	})
}

// endRepair lets the next attempt take every step again. The caller's back-off decides when that is.
func (m *Memory) endRepair() { m.repairSteps = nil }
