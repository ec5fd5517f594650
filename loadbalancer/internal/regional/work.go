package regional

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/multierr"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/internal/openstack/rest"
	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
	"github.com/regionstack/regionstack/loadbalancer/internal/pass"
	"github.com/regionstack/regionstack/loadbalancer/internal/placement"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// planLife is how long a plan is followed before the region is observed again.
const planLife = 2 * time.Minute

// Work is a plan that is being carried out. A balancer takes one write at a time,
// so that can take many passes. Each goes on from where the last has stopped,
// at the cost of one read, where a new plan would cost about seven.
type Work struct {
	// These are the phases of planner.Plan.
	prepare, openGroup, balancer, closeGroup, expose phase
	// twins comes last. It deletes other balancers that have the Service's mark.
	twins phase

	// The fields of this block are set while planning.

	plannedAt time.Time
	// identity is the one that the Service has on its balancer.
	identity ownership.Identity
	// tagsOfOthers are those that the balancer had. If they change, a Service has joined or left it.
	tagsOfOthers []string
	// isAbsent is true if the region has no balancer, and is to get none.
	isAbsent bool
	// releases is true if the steps give up all that the Service has in the region, apart from its group.
	releases bool
	// leavesNoGroup is true if no group is left once closeGroup has succeeded.
	leavesNoGroup bool
	// hasGroupPlan is true if openGroup and closeGroup are all that the group on the Nodes needs.
	hasGroupPlan bool
	// needsGroupOnNodes is true if the balancer cannot reach its members before openGroup is done.
	needsGroupOnNodes bool
	// lacksOwnGroup is true if the balancer needs a group that could not be planned.
	lacksOwnGroup bool
	// exposureNeedsGroup is true if the group admits everyone until openGroup is done.
	exposureNeedsGroup bool
	// firstMembersNeedGroup is true if a published balancer gets its first members, and a new group for them.
	firstMembersNeedGroup bool
	publication           planner.Publication
	// rewriting is that of the balancer. The status depends on it.
	rewriting settings.Rewriting
	// pools is nil if they have not been read. leavesMembers is true if they have members after the last step.
	pools         *pass.Pools
	leavesMembers bool

	// The rest changes as steps are taken.

	// result holds what is known so far.
	result pass.Result
	// pending is the balancer's status while it is pending, and else empty.
	pending lbaas.Status
	// startedChange is true if a write of the present pass has made it so.
	startedChange bool
	// needsNewPlan is true if the region must be observed again once the balancer is no longer pending.
	needsNewPlan bool
	// isRecorded is true once Request.RecordRegion has succeeded.
	isRecorded bool
	created    created
	children   childCheck
	// hasBrokenPort is true if a child that clients need is in ERROR, or stays pending.
	hasBrokenPort bool
}

// phase is a list of steps, sorted by what has become of them. Those that were taken are dropped.
type phase struct {
	remaining []planner.Step
	// skipped holds those that failed, and those that depend on one that failed.
	skipped []planner.Step
	// planned holds those of a dry run.
	planned []planner.Step
}

func (p *phase) hasNoStepsLeft() bool { return len(p.remaining) == 0 }
func (p *phase) hasFailed() bool      { return len(p.skipped) > 0 }
func (p *phase) hasSucceeded() bool {
	return p.hasNoStepsLeft() && !p.hasFailed() && len(p.planned) == 0
}

func (p *phase) skipAll() {
	p.skipped = append(p.skipped, p.remaining...)
	p.remaining = nil
}

func (p *phase) skipWhere(fits func(planner.Step) bool) {
	p.skipped = append(p.skipped, slices.DeleteFunc(slices.Clone(p.remaining), func(s planner.Step) bool { return !fits(s) })...)
	p.remaining = slices.DeleteFunc(p.remaining, fits)
}

func (p *phase) notTaken() []planner.Step { return slices.Concat(p.remaining, p.skipped, p.planned) }

// owesFloatingIPStep reports whether a step for a floating IP has not been taken.
func (p *phase) owesFloatingIPStep() bool { return planner.TouchFloatingIP(p.notTaken()) }

func (p *planning) newWork(plan planner.Plan) *Work {
	w := &Work{plannedAt: time.Now(), identity: p.req.Identity}
	w.prepare.remaining = plan.Prepare
	w.balancer.remaining = plan.Balancer
	w.expose.remaining = plan.Expose
	w.result.Neutron = p.backend.api.Neutron
	w.result.AddressIsGone = p.addressIsGone
	if p.balancer != nil {
		w.result.BalancerID = p.balancer.ID
		w.tagsOfOthers = p.req.Identity.TagsOfOthers(p.balancer)
	}
	return w
}

// newWait returns work that only waits for a pending balancer.
func (p *planning) newWait() *Work {
	w := p.newWork(planner.Plan{})
	w.pending = p.balancer.Status
	w.needsNewPlan = true
	return w
}

func (w *Work) fail(err error) { w.result.Err = multierr.Append(w.result.Err, err) }

func (w *Work) phases() []*phase {
	return []*phase{&w.prepare, &w.openGroup, &w.balancer, &w.closeGroup, &w.expose, &w.twins}
}

func (w *Work) hasRemainingSteps() bool {
	return slices.ContainsFunc(w.phases(), func(p *phase) bool { return !p.hasNoStepsLeft() })
}

// resume goes on with the Work of the last pass. It returns false if there is none, or if a new plan is needed.
func (r *Reconciler) resume(ctx context.Context, req Request) (_ pass.Result, resumed bool) {
	w := req.Memory.work
	req.Memory.work = nil
	if w == nil || !req.Resumes {
		return pass.Result{}, false
	}
	if w.result.BalancerID != "" {
		backend, err := r.openBackend(ctx, w.result.Neutron)
		if err != nil {
			return pass.Result{State: pass.Failed, Err: err}, true
		}
		b, err := backend.read.Get(ctx, w.result.BalancerID)
		switch {
		case errors.Is(err, rest.ErrNotFound):
			return pass.Result{}, false
		case err != nil:
			return pass.Result{State: pass.Failed, Err: err}, true
		case b.Status.Pending():
			w.pending = b.Status
			return r.carryOut(ctx, req, w), true
		case !slices.Equal(w.tagsOfOthers, w.identity.TagsOfOthers(b)):
			return pass.Result{}, false
		case w.pending != "" && b.Status != lbaas.Active && !w.needsNewPlan: // Our last write has broken it.
			return pass.Result{State: pass.Failed, Err: planner.BrokenError(b, planner.CapabilitiesOf(backend.api, req.Settings.Config, b)), BalancerID: b.ID}, true
		}
		switch mustWait, err := r.checkChildren(ctx, req, w); {
		case err != nil:
			return pass.Result{State: pass.Failed, Err: err}, true
		case mustWait:
			return r.carryOut(ctx, req, w), true
		}
		w.pending = ""
	}
	hasExpired := w.hasRemainingSteps() && time.Since(w.plannedAt) > planLife
	if hasExpired || w.needsNewPlan {
		return pass.Result{}, false
	}
	return r.carryOut(ctx, req, w), true
}

func (r *Reconciler) getBalancer(ctx context.Context, neutron bool, id string) (*lbaas.Balancer, error) {
	b, err := r.openBackend(ctx, neutron)
	if err != nil {
		return nil, err
	}
	return b.read.Get(ctx, id)
}

// carryOut takes all the steps that can be taken now.
func (r *Reconciler) carryOut(ctx context.Context, req Request, w *Work) pass.Result {
	if err := w.recordRegion(ctx, req); err != nil {
		w.fail(err)
		for _, p := range w.phases() {
			p.skipAll()
		}
	}
	executor := r.newExecutor(req, w)
	w.startedChange = false
	for _, p := range w.phases() {
		if w.mustSkip(p) {
			p.skipAll()
		}
		if p == &w.closeGroup && w.openGroup.hasFailed() {
			p.skipWhere(func(s planner.Step) bool { return s.NeedsOpening })
		}
		// The floating IP also waits until the last change of the balancer has taken effect.
		if p == &w.expose && w.pending != "" {
			break
		}
		if p == &w.expose && !p.hasNoStepsLeft() && req.MayWrite {
			if err := req.CheckGoal(); err != nil {
				w.fail(err)
				p.skipAll()
			}
		}
		if w.run(ctx, executor, p, req.Memory); !p.hasNoStepsLeft() {
			break
		}
	}
	result := w.outcome(req)
	if result.State == pass.Waiting {
		req.Memory.work = w
	} else {
		req.Memory.endRepair()
	}
	return result
}

// mustSkip reports whether a phase depends on an earlier one that has failed.
func (w *Work) mustSkip(p *phase) bool {
	balancerHasFailed := w.prepare.hasFailed() || w.balancer.hasFailed() || w.needsNewPlan
	switch p {
	case &w.openGroup:
		// A Service that turns internal may drop its source ranges too. Its public address must go before the group admits more.
		return planner.TouchFloatingIP(w.prepare.skipped)
	case &w.balancer:
		// Once a published balancer has members, no group is added unasked. So they must wait until the group exists.
		return w.prepare.hasFailed() || w.needsNewPlan || (w.firstMembersNeedGroup && w.openGroup.hasFailed())
	case &w.closeGroup:
		// Only a member or a listener that should have gone still needs what is closed. A refused addition holds up nothing.
		return w.prepare.hasFailed() || w.needsNewPlan || slices.ContainsFunc(w.balancer.skipped, planner.Step.Removes)
	case &w.expose:
		admitsEveryone := w.exposureNeedsGroup && w.openGroup.hasFailed()
		return balancerHasFailed || w.hasBrokenPort || admitsEveryone
	case &w.twins:
		return balancerHasFailed
	}
	return false
}

// recordRegion has the region put in placed-in before the first write, so that a later deletion looks here.
func (w *Work) recordRegion(ctx context.Context, req Request) error {
	if !req.MayWrite || w.isRecorded || !w.hasRemainingSteps() {
		return nil
	}
	creates := slices.ContainsFunc(w.phases(), func(p *phase) bool {
		return slices.ContainsFunc(p.remaining, func(s planner.Step) bool { return s.Action == planner.Create })
	})
	err := req.RecordRegion(ctx, w.result.Neutron, creates)
	w.isRecorded = err == nil
	return err
}

// run gives the remaining steps of a phase to the executor, and notes what became of them.
func (w *Work) run(ctx context.Context, executor Executor, p *phase, memory *Memory) {
	if p.hasNoStepsLeft() {
		return
	}
	progress, err := executor.Run(ctx, p.remaining)
	w.fail(err)
	w.result.Warnings = slices.Concat(w.result.Warnings, progress.Warnings)
	p.remaining = progress.Remaining
	p.skipped = append(p.skipped, progress.Skipped...)
	p.planned = append(p.planned, progress.Planned...)
	if progress.Pending != "" {
		w.pending = progress.Pending
		w.startedChange = progress.Change != nil
	}
	if progress.Change != nil {
		w.children.noteWrite(*progress.Change)
		memory.noteWrite(*progress.Change)
		w.result.ChangedMembers = w.result.ChangedMembers || progress.Change.ChangesMembersOfExistingPool()
	}
	if progress.HasUnansweredCreate {
		memory.unansweredCreateAt = time.Now()
	}
	if progress.NewBalancerID != "" {
		w.result.BalancerID = progress.NewBalancerID
	}
	if progress.PlanIsOutdated {
		w.needsNewPlan = true
		p.skipAll()
	}
}

// outcome returns the result of the work so far.
func (w *Work) outcome(req Request) pass.Result {
	result := w.result
	for _, p := range w.phases() {
		result.Planned = append(result.Planned, p.planned...)
	}
	result.Released = w.releases && w.balancer.hasSucceeded()
	result.Group.InPlace = w.hasGroupPlan && w.openGroup.hasSucceeded()
	result.Group.Gone = w.leavesNoGroup && w.closeGroup.hasSucceeded()

	hasAllParts := w.prepare.hasSucceeded() && w.balancer.hasSucceeded() && w.expose.hasSucceeded()
	isInForce := w.pending == "" && !w.hasBrokenPort
	groupIsReady := !w.lacksOwnGroup && (result.Group.InPlace || !w.needsGroupOnNodes)
	addresses, serves := w.publication.Addresses(planner.FamiliesOf(req.Service), planner.PlanState{
		Complete:          hasAllParts && groupIsReady && isInForce,
		FloatingIPPending: w.prepare.owesFloatingIPStep() || w.expose.owesFloatingIPStep(),
		Allocated:         w.created.floatingIP,
	})
	result.AwaitsGroup = !groupIsReady
	if w.pools != nil {
		result.Pools = new(*w.pools)
		result.Pools.HaveBrokenPort = w.hasBrokenPort
		isAtRest := w.pending == "" && !w.needsNewPlan
		result.Pools.FollowNodes = isAtRest && !slices.ContainsFunc(w.balancer.notTaken(), planner.Step.ChangesMembersOfExistingPool)
		if isAtRest && w.balancer.hasSucceeded() {
			result.Pools.AreEmpty = !w.leavesMembers
			result.Pools.AreComplete = true
		}
	}
	if addresses != nil {
		result.HasLostAddress, result.AddressIsGone = false, false
		result.Addresses = addresses
		result.Ingress = placement.Ingress(req.Settings, w.rewriting, addresses)
	}

	switch {
	case w.pending != "" || w.hasRemainingSteps():
		result.State = pass.Waiting
		result.Wait = pass.Wait{Status: w.pending, StartedChange: w.startedChange}
		// Until its members have changed, the balancer may still need what other regions are about to remove.
		result.GroupNeeds.Complete = result.GroupNeeds.Complete && w.balancer.hasNoStepsLeft()
	case w.isAbsent:
		result.State = pass.Absent
	case serves:
		result.State = pass.Serving
	default:
		result.State = pass.NotServing
	}
	return result
}
