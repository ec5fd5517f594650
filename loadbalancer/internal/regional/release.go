package regional

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/pass"
	"github.com/regionstack/regionstack/loadbalancer/internal/placement"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
)

var errMayCommitLate = errors.New("a request to create the load balancer or its security group may still be under way, " +
	"so the region is looked at again within a few minutes")

// release is the pass for the task Release. Invalid annotations do not block it,
// so the request's findings are ignored. The region counts as released only after a
// search that finds nothing, so twins of the balancer go too.
func (r *Reconciler) release(ctx context.Context, req Request) pass.Result {
	result, resumed := r.resume(ctx, req)
	hasJustLeft := resumed && result.State == pass.NotServing && result.Err == nil
	if hasJustLeft || !resumed {
		result = r.findAndRelease(ctx, req, result.BalancerID)
	}
	if result.Err != nil && !errors.Is(result.Err, errMayCommitLate) {
		result.Err = placement.ExplainHowToAbandon(result.Err)
	}
	return result
}

// findAndRelease plans and starts a release. justLeftID is a balancer whose release has just taken its last step.
func (r *Reconciler) findAndRelease(ctx context.Context, req Request, justLeftID string) pass.Result {
	p, err := r.find(ctx, req)
	if err != nil {
		return pass.Result{State: pass.Failed, Err: err}
	}
	var w *Work
	switch b := p.balancer; {
	case b == nil:
		w, err = p.planAbsence(ctx, true, nil)
	case b.Status.Pending():
		w = p.newWait()
	case b.ID == justLeftID:
		err = errStillAttached(b.ID)
	default:
		w, err = p.planRelease(ctx)
	}
	if err != nil {
		failure := p.failed(err)
		failure.Warnings = nil
		return failure
	}
	return r.carryOut(ctx, req, w)
}

func errStillAttached(balancerID string) error {
	return fmt.Errorf("load balancer %s still has the Service's name or tags after they were removed: remove them by hand", balancerID)
}

func (p *planning) planRelease(ctx context.Context) (*Work, error) {
	o := p.newObserved()
	if err := p.readFloatingIPs(ctx, o); err != nil {
		return nil, err
	}
	if err := p.readForRelease(ctx, o); err != nil {
		return nil, err
	}
	steps, err := planner.ReleaseSteps(o, strings.EqualFold(p.balancer.ID, p.req.Entry.AnnotatedID))
	if err != nil {
		return nil, err
	}
	if len(steps) == 0 {
		return nil, errStillAttached(p.balancer.ID)
	}
	w := p.newWork(planner.Plan{Balancer: steps})
	var found findings.Findings
	o.WarnIfLeftBehind(&found)
	w.result.Warnings = found.Warnings
	if !p.req.MayWrite { // GetLoadBalancer and Plan show the addresses of what would be deleted.
		var floating netip.Addr
		if ip := o.Floating.Current(); ip != nil {
			floating = ip.Address
		}
		w.result.Addresses = planner.AddressesToPublish(planner.FamiliesOf(o.Service), floating, planner.AddressesOf(p.balancer, nil))
		w.result.Ingress = placement.Ingress(o.Settings, o.Settings.Rewriting(), w.result.Addresses)
	}
	return w, nil
}

// readForRelease reads as much of the balancer's children as it takes to delete them.
func (p *planning) readForRelease(ctx context.Context, o *planner.Observed) error {
	if err := p.readListeners(ctx, o); err != nil || !o.ReleaseNeedsPools() {
		return err
	}
	return p.backend.read.ReadPools(ctx, o.Balancer, o.Listeners, false)
}

// planAbsence is for a region that has no balancer, and is to get none. It plans
// the security group and, if releases is true, gives up a floating IP that a
// deleted balancer has left behind. reason becomes the error of the result.
func (p *planning) planAbsence(ctx context.Context, releases bool, reason error) (*Work, error) {
	o := p.newObserved()
	if err := p.readGroup(ctx, o); err != nil {
		return nil, err
	}
	var plan planner.Plan
	if releases {
		err := p.readFloatingIPs(ctx, o)
		if err == nil {
			plan.Balancer, err = planner.ReleaseSteps(o, false)
		}
		if err != nil {
			return nil, err
		}
	}
	w := p.newWork(plan)
	w.isAbsent = true
	w.releases = releases
	w.result.Err = reason
	leavesRegion := p.req.Task == pass.Release && len(p.req.GroupDemand.Openings) == 0
	if releases && leavesRegion && p.req.MayWrite && p.req.Memory.mayCommitLate() {
		w.releases = false
		w.fail(errMayCommitLate)
	}
	p.planGroupOnNodes(ctx, o, w, planner.NoGroupNeeds())
	return w, nil
}
