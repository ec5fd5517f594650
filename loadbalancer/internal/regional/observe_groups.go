package regional

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/netip"
	"slices"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/internal/openstack/neutron"
	"github.com/regionstack/regionstack/internal/openstack/rest"
	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
)

// readGroup reads the Service's security group, and its ports.
func (p *planning) readGroup(ctx context.Context, o *planner.Observed) error {
	names := o.Identity.GroupNames()
	groups, err := p.network.GroupsNamed(ctx, names...)
	if mayHaveGroup := o.Settings.Config.ManageSecurityGroups || p.req.Memory.hasGroup; isLackingOrForbidden(err) && !mayHaveGroup {
		p.whyGroupsAreHidden = err
		return nil
	}
	if err != nil {
		return err
	}
	slices.SortStableFunc(groups, func(a, b neutron.Group) int { return slices.Index(names, a.Name) - slices.Index(names, b.Name) })
	if groups, err = p.withAdoptedGroups(ctx, o.Identity, groups); err != nil {
		return err
	}
	o.Group = planner.ObservedGroup{Groups: groups, Ports: map[string][]neutron.Port{}}
	hasPlainName := len(groups) > 0 && groups[0].Name == o.Identity.GroupName()
	o.Group.IsAuto = !o.Settings.Config.ManageSecurityGroups && !hasPlainName
	p.req.Memory.hasGroup = len(groups) > 0
	for _, g := range groups {
		if o.Group.Ports[g.ID], err = p.network.PortsIn(ctx, g.ID); err != nil {
			return err
		}
	}
	return nil
}

// withAdoptedGroups adds those that the Service had in the cluster that adopt-cluster names.
// Their names have a UID, which no balancer shows any more once it has been adopted.
func (p *planning) withAdoptedGroups(ctx context.Context, id ownership.Identity, groups []neutron.Group) ([]neutron.Group, error) {
	tag := id.AdoptedClusterTag()
	if tag == "" {
		return groups, nil
	}
	tagged, err := p.network.GroupsTagged(ctx, tag)
	if rest.Status(err) == http.StatusBadRequest { // This Neutron has no tags.
		return groups, nil
	}
	if err != nil {
		return nil, err
	}
	for _, g := range tagged {
		if !id.IsNamesakesGroup(g) || slices.ContainsFunc(groups, func(known neutron.Group) bool { return known.ID == g.ID }) {
			continue
		}
		switch isNeeded, err := p.servesAnotherBalancer(ctx, g); {
		case err != nil:
			return nil, err
		case !isNeeded:
			groups = append(groups, g)
		}
	}
	return groups, nil
}

// servesAnotherBalancer reports whether a namesake's group belongs with a balancer that the Service has not adopted.
func (p *planning) servesAnotherBalancer(ctx context.Context, g neutron.Group) (bool, error) {
	uids := ownership.OriginOfGroup(g).ServiceUIDs
	if p.backend.read == nil || len(uids) == 0 {
		return false, nil
	}
	list := p.backend.read.All
	if p.backend.hasTags() {
		list = func(ctx context.Context) ([]*lbaas.Balancer, error) {
			return p.backend.read.Tagged(ctx, p.req.Identity.MarkOf(uids[0]))
		}
	}
	balancers, err := list(ctx)
	return slices.ContainsFunc(balancers, func(b *lbaas.Balancer) bool {
		isOwn := p.balancer != nil && b.ID == p.balancer.ID
		return !isOwn && slices.Contains(ownership.OriginOfBalancer(b).ServiceUIDs, uids[0])
	}), err
}

// sourceCIDRs returns the prefixes of the subnets from which the balancer reaches its members, by the subnet's ID.
func (p *planning) sourceCIDRs(ctx context.Context, o *planner.Observed, d *planner.Desired) (map[string]netip.Prefix, error) {
	cidrs := map[string]netip.Prefix{}
	for _, l := range d.Balancer.Listeners {
		for _, m := range l.PoolOrZero().Members {
			id := o.SourceSubnet(m)
			if _, isKnown := cidrs[id]; isKnown || id == "" {
				continue
			}
			subnet, err := p.subnet(ctx, id)
			if err != nil {
				return nil, err
			}
			cidrs[id] = subnet.CIDR
		}
	}
	return cidrs, nil
}

// nodeGroups returns the IDs of those groups of the Nodes that are to admit the
// group on the balancer's port. Each member needs one such group. It also reads Group.Admitting.
func (p *planning) nodeGroups(ctx context.Context, o *planner.Observed, d *planner.Desired) ([]string, error) {
	if len(o.Group.Groups) > 0 {
		var err error
		if o.Group.Admitting, err = p.network.RulesAdmitting(ctx, o.Group.Groups[0].ID); err != nil {
			return nil, err
		}
	}
	chosen := map[string]bool{}
	for _, rule := range o.Group.Admitting {
		chosen[rule.GroupID] = true
	}
	ofAService := map[string]bool{}
	for _, t := range d.Members.Targets {
		groupIDs := o.Ports[t.Address].SecurityGroups
		if slices.ContainsFunc(groupIDs, func(id string) bool { return chosen[id] }) {
			continue
		}
		for _, id := range slices.Sorted(slices.Values(groupIDs)) {
			if ofAService[id] {
				continue
			}
			group, err := p.network.Group(ctx, id)
			if err != nil {
				return nil, err
			}
			if !ownership.IsServiceGroup(group.Name) {
				chosen[id] = true
				break
			}
			ofAService[id] = true
		}
	}
	return slices.Sorted(maps.Keys(chosen)), nil
}

// areGroupsStateful returns what the groups of the Nodes' ports say, or nil. The first
// that can be read decides. If the Nodes differ in this, no single group can suit them all.
func (p *planning) areGroupsStateful(ctx context.Context, ports map[netip.Addr]neutron.Port) (*bool, error) {
	var groupIDs []string
	for _, port := range ports {
		groupIDs = append(groupIDs, port.SecurityGroups...)
	}
	slices.Sort(groupIDs)
	for _, id := range slices.Compact(groupIDs) {
		stateful, err := p.reconciler.statefulGroups.Get(ctx, id, func(ctx context.Context) (*bool, error) {
			group, err := p.network.Group(ctx, id)
			return group.Stateful, err
		})
		if hasGoneOrIsHidden := errors.Is(err, rest.ErrNotFound); !hasGoneOrIsHidden {
			return stateful, err
		}
	}
	return nil, nil
}
