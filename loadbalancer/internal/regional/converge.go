package regional

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/multierr"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/internal/openstack/neutron"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
	"github.com/regionstack/regionstack/loadbalancer/internal/pass"
	"github.com/regionstack/regionstack/loadbalancer/internal/placement"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

var errDisabled = errors.New("enabled is false in the region's [LoadBalancer] section: turn it on, or name another region in " + settings.KeyRegion)

// converge is the pass for the tasks Converge and Keep.
func (r *Reconciler) converge(ctx context.Context, req Request) pass.Result {
	if result, resumed := r.resume(ctx, req); resumed {
		return result
	}
	p, err := r.find(ctx, req)
	if err != nil {
		return pass.Result{State: pass.Failed, Err: err, Warnings: req.Findings.Warnings}
	}

	var w *Work
	switch b := p.balancer; {
	case b == nil:
		w, err = p.planWithoutBalancer(ctx)
	case b.Status.Pending():
		w, err = p.planWhilePending(ctx)
	case b.Status == lbaas.Active, p.mayRepairByChanging():
		w, err = p.planBalancer(ctx)
	default:
		return p.replaceBroken(ctx)
	}
	if err != nil {
		return p.failed(err)
	}
	return r.carryOut(ctx, req, w)
}

func (p *planning) failed(err error) pass.Result {
	result := pass.Result{State: pass.Failed, Err: err, Warnings: p.findings.Warnings, IsInvalid: p.findings.Err != nil, AddressIsGone: p.addressIsGone}
	if p.balancer != nil {
		result.BalancerID = p.balancer.ID
	} else {
		result.HasLostAddress = p.req.Entry.ServedID != ""
	}
	return result
}

// wasPublished reports whether clients may know the balancer, at its own address or at one of these floating IPs.
func (p *planning) wasPublished(floating []neutron.FloatingIP) bool {
	if p.balancer == nil {
		return false
	}
	if p.req.Entry.ServedID == p.balancer.ID || p.req.Entry.InheritsStatus {
		return true
	}
	for _, address := range planner.AddressesOf(p.balancer, floating) {
		if placement.InStatus(p.req.Service, address) {
			return true
		}
	}
	return false
}

// mayRepairByChanging is for a balancer in ERROR. Neutron-LBaaS still takes changes then, and one that succeeds ends the ERROR.
func (p *planning) mayRepairByChanging() bool {
	return p.capabilities().Has(planner.WritesInError) && p.wasPublished(nil)
}

// planWithoutBalancer plans a new balancer, unless the request or an error forbids that.
func (p *planning) planWithoutBalancer(ctx context.Context) (*Work, error) {
	switch {
	case p.req.Task == pass.Keep:
		return p.planAbsence(ctx, p.req.ReleaseIfAbsent, nil)
	case p.req.CreateBlocked != nil:
		return p.planAbsence(ctx, false, p.req.CreateBlocked)
	case p.backend.read == nil:
		return p.planAbsence(ctx, false, errDisabled)
	case p.findings.Err != nil:
		return nil, p.findings.Err
	}
	provider, err := p.reconciler.providerForNewBalancer(ctx, p.backend, p.req.Settings.Config)
	if err != nil {
		return nil, fmt.Errorf("cannot list Octavia's providers: %w", err)
	}
	p.req.Settings.Config.Provider = provider
	return p.planBalancer(ctx)
}

// planWhilePending waits for a change that is under way. Only the security group
// can be worked on meanwhile, if balancers in other regions need it.
func (p *planning) planWhilePending(ctx context.Context) (*Work, error) {
	if p.balancer.Status == lbaas.PendingDelete {
		p.findings.Warn(findings.CannotChange, "load balancer %s is being deleted, and nothing is done until it has gone", p.balancer.ID)
	}
	w := p.newWait()
	w.result.Warnings = p.findings.Warnings
	if len(p.req.GroupDemand.Openings) > 0 {
		o := p.newObserved()
		if err := p.readGroup(ctx, o); err != nil {
			return nil, err
		}
		p.planGroup(ctx, o, w, planner.GroupNeeds{})
	}
	return w, nil
}

// planBalancer observes the region, and plans the steps for the balancer and its security group.
func (p *planning) planBalancer(ctx context.Context) (*Work, error) {
	o := p.newObserved()
	if err := p.readGroup(ctx, o); err != nil {
		return nil, err
	}
	o.ManagesGroup = p.isGroupNeededAnyway(o)
	if err := p.observe(ctx, o); err != nil {
		return nil, multierr.Append(p.findings.Err, err)
	}
	unready := planner.UnreadyChildren(o.Listeners)
	if worthWaiting := p.req.Memory.noteChildren(unready); worthWaiting && p.req.MayWrite {
		return p.newWaitForChildren(o), nil
	}
	d, reach, err := p.decideWithNodePorts(ctx, o)
	if err != nil {
		return nil, multierr.Append(p.findings.Err, err)
	}
	guard, err := p.desiredGuard(ctx, o, d)
	if err != nil {
		return nil, err
	}
	plan := planner.BalancerSteps(o, d, guard)
	isBroken := p.balancer != nil && p.balancer.Status != lbaas.Active
	if isBroken && !slices.ContainsFunc(slices.Concat(plan.Prepare, plan.Balancer), planner.Step.ChangesBalancer) {
		d.Findings.Add(planner.BrokenError(p.balancer, o.Caps))
	}

	w := p.newWork(plan)
	w.result.Err = d.Findings.Err
	w.result.Warnings = d.Findings.Warnings
	w.result.IsInvalid = d.Findings.Err != nil
	w.pools = &pass.Pools{
		AreEmpty: !ownership.HaveMembers(o.Listeners), MonitoredIDs: monitoredPoolIDs(o.Listeners),
		TakeRemote: d.Members.TakesRemote, HaveBackups: d.Members.HasBackups, HaveUndecided: d.Members.HasUndecided, Reach: reach,
	}
	w.children = newChildCheck(o)
	p.noteBrokenChildren(w, unready)
	w.result.WasPublished = p.wasPublished(o.Floating.Attached)
	recorded := p.req.Entry.Address
	w.result.HasLostAddress = p.req.Entry.ServedID != "" && recorded.IsValid() && !slices.Contains(planner.AddressesOf(o.Balancer, o.Floating.Attached), recorded)
	w.result.UsesAllNodes = d.Members.UsesAllNodes
	w.result.FollowsEndpoints = d.FollowsEndpoints
	w.result.HasLocalMembers = slices.ContainsFunc(d.Members.Targets, func(t planner.Target) bool { return t.IsIn(o.Region) })
	w.publication = planner.PublicationOf(o, d, w.result.WasPublished)
	if p.req.Task == pass.Keep && o.NeedsNewFloatingIP() {
		// A region that is being left gets no new address. Its release may have begun already.
		w.expose.remaining = nil
		w.publication = planner.Publication{}
	}
	if d.Balancer != nil {
		w.rewriting = d.Rewriting()
		w.leavesMembers = ownership.HaveMembers(d.Balancer.Listeners)
	}
	p.planGroup(ctx, o, w, p.ownGroupNeeds(ctx, o, d, w))
	if d.Findings.Err == nil {
		p.planTwins(ctx, w)
	}
	return w, nil
}

// replaceBroken deletes a balancer in ERROR that has never served. A later pass then creates a new one.
func (p *planning) replaceBroken(ctx context.Context) pass.Result {
	o := p.newObserved()
	if err := p.readAttachedFloatingIPs(ctx, o); err != nil {
		return p.failed(err)
	}
	if err := p.readListeners(ctx, o); err != nil {
		return p.failed(err)
	}
	steps, err := planner.ReplacementSteps(o, p.wasPublished(nil))
	if err != nil {
		return p.failed(err)
	}
	w := p.newWork(planner.Plan{Prepare: steps})
	w.needsNewPlan = true
	result := p.reconciler.carryOut(ctx, p.req, w)
	if result.Err != nil {
		return p.failed(result.Err)
	}

	replaced := fmt.Errorf("load balancer %s %w", p.balancer.ID, pass.ErrReplaced)
	if result.State != pass.Waiting || p.req.ReplacedBefore {
		// If a cloud fails every create, the next attempt must wait for the back-off.
		failure := p.failed(replaced)
		failure.Planned = result.Planned
		return failure
	}
	// The first replacement skips the back-off, which an outage may have raised to five minutes.
	result.Err = replaced
	return result
}
