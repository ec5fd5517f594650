package regional

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"go.uber.org/multierr"
	"k8s.io/klog/v2"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/internal/openstack/rest"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
)

// Executor takes steps in order, for as long as it can do so without waiting.
type Executor interface {
	Run(context.Context, []planner.Step) (Progress, error)
}

// Progress says what an Executor has done with its steps. A step that is in none of the lists was taken.
type Progress struct {
	// Remaining holds the steps for a later pass.
	Remaining []planner.Step
	// Skipped holds the steps that failed, and those that depend on one that failed.
	Skipped []planner.Step
	// Planned holds the steps of a dry run.
	Planned  []planner.Step
	Warnings []findings.Warning

	// Pending is the balancer's status if it has become pending. Change is the step that has made it so, if one has.
	Pending lbaas.Status
	Change  *planner.Step
	// HasUnansweredCreate is true if a balancer or a security group may yet come of a request that has failed.
	HasUnansweredCreate bool
	// NewBalancerID is set if a step has created the balancer.
	NewBalancerID string
	// PlanIsOutdated is true if the balancer is new, or if someone else is changing it.
	PlanIsOutdated bool
}

func (r *Reconciler) newExecutor(req Request, w *Work) Executor {
	if !req.MayWrite {
		return dryRunExecutor{}
	}
	return &liveExecutor{
		writer:     writer{reconciler: r, neutron: w.result.Neutron, created: &w.created},
		balancerID: w.result.BalancerID,
		isPending:  w.pending != "",
		yieldAt:    req.YieldAt,
		service:    klog.KObj(req.Service),
	}
}

// dryRunExecutor has no client, so it cannot write.
type dryRunExecutor struct{}

func (dryRunExecutor) Run(_ context.Context, steps []planner.Step) (Progress, error) {
	return Progress{Planned: steps}, nil
}

// liveExecutor writes to OpenStack. It serves one pass.
type liveExecutor struct {
	writer     writer
	balancerID string
	// isPending is true if the balancer takes no write now.
	isPending bool
	yieldAt   time.Time
	// service is for the log.
	service klog.ObjectRef
}

func (e *liveExecutor) Run(ctx context.Context, steps []planner.Step) (progress Progress, failures error) {
	given := len(steps)
	for len(steps) > 0 {
		step := steps[0]
		// At least one step is taken, or a slow region would never get anywhere.
		mustYield := len(steps) < given && time.Now().After(e.yieldAt)
		if mustYield || (e.isPending && step.ChangesBalancer()) {
			break
		}

		taken, err := e.writer.take(ctx, steps)
		for _, step := range steps[:taken] {
			klog.FromContext(ctx).V(2).Info("Changed OpenStack", "service", e.service, "region", e.writer.reconciler.region.Name(), "step", step.String())
			e.noteWrite(step, &progress)
		}
		steps = steps[taken:]
		if progress.PlanIsOutdated {
			break
		}
		if err == nil {
			continue
		}

		step = steps[0]
		if status := e.pendingStatusAfterConflict(ctx, step, err); status != "" {
			e.isPending = true
			progress.Pending = status
			progress.PlanIsOutdated = true
			break
		}
		progress.HasUnansweredCreate = mayCommitLate(step, err)
		failure := describeFailure(step, err)
		switch {
		case !rest.Refused(err): // The write may have happened, so the plan can no longer be trusted.
			progress.Skipped = append(progress.Skipped, steps...)
			return progress, multierr.Append(failures, failure)
		case step.Instead != nil && asksTooMuch(err):
			instead := step.Instead()
			given += len(instead) - 1
			steps = append(instead, steps[1:]...)
		case step.WarnOnRefusal != "":
			progress.Warnings = append(progress.Warnings, findings.Warning{Reason: step.WarnOnRefusal, Message: failure.Error()})
			steps = steps[1:]
		default:
			failures = multierr.Append(failures, failure)
			var skipped []planner.Step
			skipped, steps = splitOffChain(steps, step)
			progress.Skipped = append(progress.Skipped, skipped...)
			if step.Salvage != nil {
				salvaged := step.Salvage()
				given += len(salvaged)
				steps = append(salvaged, steps...)
			}
		}
	}
	progress.Remaining = steps
	return progress, failures
}

func (e *liveExecutor) noteWrite(step planner.Step, progress *Progress) {
	if !step.ChangesBalancer() {
		return
	}
	e.isPending = true
	progress.Change = &step
	switch step.Op.(type) {
	case planner.CreateBalancer:
		progress.Pending = lbaas.PendingCreate
		progress.NewBalancerID = e.writer.created.balancerID
		progress.PlanIsOutdated = true // The later steps need its port, which it does not have yet.
	case planner.DeleteBalancer:
		progress.Pending = lbaas.PendingDelete
	default:
		progress.Pending = lbaas.PendingUpdate
	}
}

// pendingStatusAfterConflict returns the balancer's status if a step failed only
// because that is pending. Octavia answers 409 both for that and for a duplicate.
func (e *liveExecutor) pendingStatusAfterConflict(ctx context.Context, step planner.Step, err error) lbaas.Status {
	if rest.Status(err) != http.StatusConflict || !step.ChangesBalancer() || e.balancerID == "" {
		return ""
	}
	b, _ := e.writer.reconciler.getBalancer(ctx, e.writer.neutron, e.balancerID) // If this fails too, the conflict is reported.
	if b == nil || !b.Status.Pending() {
		return ""
	}
	return b.Status
}

// mayCommitLate reports whether OpenStack may still be working on a create that has failed for us.
func mayCommitLate(step planner.Step, err error) bool {
	switch step.Op.(type) {
	case planner.CreateBalancer, planner.CreateGroup:
		status := rest.Status(err)
		hadNoReply := status == 0 && !rest.NeverArrived(err)
		return hadNoReply || status == http.StatusBadGateway || status == http.StatusGatewayTimeout
	}
	return false
}

// asksTooMuch reports whether Octavia has refused a request for its size, or for a quota.
func asksTooMuch(err error) bool {
	return rest.Status(err) == http.StatusRequestEntityTooLarge || errors.Is(rest.Classify(err), rest.ErrQuota)
}

func describeFailure(step planner.Step, err error) error {
	if rest.Status(err) == http.StatusConflict && strings.Contains(err.Error(), "immutable") {
		return fmt.Errorf("cannot %s: %w; if this lasts, the cloud may need provider-requires-serial-api-calls", step, err)
	}
	return fmt.Errorf("cannot %s: %w", step, err)
}

// splitOffChain separates the steps that depend on a refused one from those that can still be taken.
func splitOffChain(steps []planner.Step, refused planner.Step) (dependent, independent []planner.Step) {
	for _, step := range steps {
		if step.FallsWith(refused) {
			dependent = append(dependent, step)
		} else {
			independent = append(independent, step)
		}
	}
	return dependent, independent
}
