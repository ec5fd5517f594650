package regional

import (
	"slices"
	"time"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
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

	wholeTreeWasRefused bool
	// failedListeners is planner.Observed.FailedListeners.
	failedListeners map[string]bool

	// pendingChildren is the smallest number of them that was seen since the last write. It was reached at progressAt.
	pendingChildren int
	progressAt      time.Time

	// repairSteps holds the steps that the present attempt at a repair has taken. It is nil between attempts.
	repairSteps map[string]bool
}

// noteChildren takes in the children that are not ACTIVE. It reports whether those
// that are pending may still become ACTIVE by themselves.
func (m *Memory) noteChildren(unready planner.Children) (worthWaiting bool) {
	for _, c := range unready {
		if c.Kind == planner.Listener && c.Status == lbaas.Failed {
			if m.failedListeners == nil {
				m.failedListeners = map[string]bool{}
			}
			m.failedListeners[c.ID] = true
		}
	}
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
	switch op := step.Op.(type) {
	case planner.CreateBalancer:
		*m = Memory{wholeTreeWasRefused: m.wholeTreeWasRefused}
	case planner.UpdateListener:
		delete(m.failedListeners, op.ID)
	}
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
