package regional

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

var (
	errStillOpen      = errors.New("the floating IP waits until the Service's security group no longer admits everyone")
	errGroupAwaitsFix = errors.New("the Service's security group cannot be made while its source ranges are in doubt: correct its annotations")
	errGroupGuardsVIP = fmt.Errorf("the Service's security group guards its balancer here, and cannot admit another region's too: set %s to local",
		settings.KeyMemberRegions)
)

// desiredGuard returns the group for the balancer's own port, or nil if that is not managed or cannot be computed.
func (p *planning) desiredGuard(ctx context.Context, o *planner.Observed, d *planner.Desired) (*planner.DesiredGroup, error) {
	if !o.Settings.Config.ManageSecurityGroups || !o.GroupGuardsVIP() || !planner.MayChangeGroup(o, d) {
		return nil, nil
	}
	nodeGroupIDs, err := p.nodeGroups(ctx, o, d)
	if err != nil {
		return nil, err
	}
	return planner.GuardGroup(o, d, nodeGroupIDs, &d.Findings), nil
}

// ownGroupNeeds returns what the region's own balancer needs of the groups on the
// Nodes. It notes in w whether the balancer has to wait for the one in this region.
func (p *planning) ownGroupNeeds(ctx context.Context, o *planner.Observed, d *planner.Desired, w *Work) planner.GroupNeeds {
	if !o.ManagesGroup {
		return planner.NoGroupNeeds()
	}
	if d.KeepsRanges && !planner.MayChangeGroup(o, d) && len(o.Group.Groups) == 0 {
		w.lacksOwnGroup = true
		w.fail(errGroupAwaitsFix)
	}
	if o.GroupGuardsVIP() {
		return planner.NoGroupNeeds()
	}
	if !planner.MayChangeGroup(o, d) {
		return planner.GroupNeeds{}
	}
	cidrs, err := p.sourceCIDRs(ctx, o, d)
	if err != nil {
		w.lacksOwnGroup = true
		w.fail(err)
		return planner.GroupNeeds{}
	}
	w.needsGroupOnNodes = true
	return planner.Openings(o, d, cidrs)
}

// planGroup adds the steps for the Service's group in a region that has a balancer, or is about to get one.
func (p *planning) planGroup(ctx context.Context, o *planner.Observed, w *Work, own planner.GroupNeeds) {
	if !o.GroupGuardsVIP() {
		p.planGroupOnNodes(ctx, o, w, own)
		return
	}
	// The steps for a group on the balancer's port are among the balancer's.
	w.result.GroupNeeds = own
	if len(p.req.GroupDemand.Openings) > 0 {
		w.fail(errGroupGuardsVIP)
	}
}

// planGroupOnNodes adds the steps that give the region's Nodes the one group that all the Service's balancers need.
func (p *planning) planGroupOnNodes(ctx context.Context, o *planner.Observed, w *Work, own planner.GroupNeeds) {
	// The result lives long, and only other regions read it. So it drops this region's opening, which can be large.
	w.result.GroupNeeds = planner.GroupNeeds{Openings: maps.Clone(own.Openings), Complete: own.Complete}
	delete(w.result.GroupNeeds.Openings, o.Region)

	demand := p.req.GroupDemand.Plus(own, o.Region, o.Settings.AsksForRemoteMembers())
	want, err := p.desiredGroup(ctx, o, demand)
	if err != nil {
		w.fail(err)
		w.expose.skipAll()
		return
	}
	w.openGroup.remaining, w.closeGroup.remaining = planner.GroupSteps(o.Identity, want, o.Group)
	if demand.Incomplete && len(w.closeGroup.remaining) > 0 {
		w.closeGroup.remaining = nil
		w.result.Group.RemovalsHeld = true
	}
	w.hasGroupPlan = true
	isNewAutoGroup := want != nil && o.Group.IsAuto && len(o.Group.Groups) == 0
	w.firstMembersNeedGroup = isNewAutoGroup && p.wasPublished(o.Floating.Attached) && !ownership.HaveMembers(o.Listeners)
	p.req.Memory.hasGroup = p.req.Memory.hasGroup || want != nil
	w.leavesNoGroup = want == nil && !w.result.Group.RemovalsHeld

	// On ovn the group is what enforces the source ranges. A Service can get them in the edit that makes it public.
	ownOpening := own.Openings[o.Region]
	w.exposureNeedsGroup = ownOpening != nil && ownOpening.Restricts && o.Group.AdmitsEveryone()
	if w.exposureNeedsGroup && !want.Restricts && len(w.expose.remaining) > 0 {
		w.expose.skipAll()
		w.fail(errStillOpen)
	}
}

// desiredGroup returns the group that meets a demand, or nil if none is needed.
func (p *planning) desiredGroup(ctx context.Context, o *planner.Observed, demand planner.GroupDemand) (*planner.DesiredGroup, error) {
	ports, err := p.portsOf(ctx, demand.Servers(), o.Group)
	if err != nil {
		return nil, err
	}
	want := demand.Group(ports)
	if want != nil && !o.Group.IsInUse(o.Identity) {
		want.Stateful, err = p.areGroupsStateful(ctx, ports)
	}
	return want, err
}
