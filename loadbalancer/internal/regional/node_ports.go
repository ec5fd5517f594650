package regional

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/regionstack/regionstack/internal/openstack/neutron"
	"github.com/regionstack/regionstack/internal/openstack/rest"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
	"github.com/regionstack/regionstack/loadbalancer/internal/pass"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
)

// With manage-security-groups unset, a new balancer gets the Service's group if the Nodes'
// own groups would block it. The group itself is the record of that: once there, it stays.

// isGroupNeededAnyway reports whether the Service's group is managed, whatever the Nodes' own groups admit.
func (p *planning) isGroupNeededAnyway(o *planner.Observed) bool {
	if !o.MayAddGroup() || p.whyGroupsAreHidden != nil {
		return o.Settings.Config.ManageSecurityGroups
	}
	return len(o.Group.Groups) > 0 || (o.GroupEnforcesRanges() && !p.wasPublished(nil))
}

// decideWithNodePorts is decide, with a look at whether the balancer can reach its members.
func (p *planning) decideWithNodePorts(ctx context.Context, o *planner.Observed) (*planner.Desired, pass.Reach, error) {
	d, err := p.decide(ctx, o)
	if err != nil || o.ManagesGroup || o.Balancer == nil || d.Balancer == nil || !o.Caps.Has(planner.KnownSource) || o.GroupGuardsVIP() {
		return d, pass.NotBlocked, err
	}
	hasClients := p.wasPublished(o.Floating.Attached) && ownership.HaveMembers(o.Listeners)
	blockage, err := p.findBlockage(ctx, o, d, hasClients)
	switch {
	case rest.Status(err) == http.StatusForbidden:
		d.Findings.Warn(findings.SettingIgnored, "this login may not read the Nodes' security groups, so it is not known whether they admit the balancer: "+
			"give it that right, or open the node ports yourself and set manage-security-groups to false")
	case isLackingOrForbidden(err):
	case err != nil && hasClients: // The members must follow the Nodes all the same.
		return d, pass.ReachUnknown, nil
	case err != nil:
		return nil, pass.ReachUnknown, err
	case blockage == nil:
	case o.MayAddGroup() && !hasClients:
		o.ManagesGroup = true
		d, err = p.decide(ctx, o)
		return d, pass.NotBlocked, err
	default:
		d.Findings.Warn(findings.NodePortBlocked, "%s", blockage.Message)
		if blockage.IsTotal {
			return d, pass.Blocked, nil
		}
	}
	return d, pass.NotBlocked, nil
}

// findBlockage reads the ports of all members only if it must. For a balancer with clients it begins with one, and those that join.
func (p *planning) findBlockage(ctx context.Context, o *planner.Observed, d *planner.Desired, hasClients bool) (*planner.Blockage, error) {
	if p.whyGroupsAreHidden != nil {
		if o.Settings.Config.NeverManageSecurityGroups {
			return nil, nil
		}
		return nil, p.whyGroupsAreHidden
	}
	var all, sample []planner.ServerAddress
	added := d.AddedMembers()
	for _, t := range d.Members.Targets {
		if t.IsIn(o.Region) {
			all = append(all, planner.ServerAddress{ServerID: t.Node.ServerID, Address: t.Address})
			if len(all) == 1 || added[t.Address] || !hasClients {
				sample = append(sample, all[len(all)-1])
			}
		}
	}
	judge := func(servers []planner.ServerAddress) (*planner.Blockage, error) {
		err := p.readPortsAndFilters(ctx, o, d, servers)
		// A port from the cache may name a group that has just been deleted. A new balancer gets no second chance of a group.
		if err == nil && !hasClients && o.HasUnknownGroup() {
			for _, server := range servers {
				p.reconciler.portsByServer.Delete(server.ServerID)
			}
			err = p.readPortsAndFilters(ctx, o, d, servers)
		}
		if err != nil {
			return nil, err
		}
		return planner.FindBlockage(o, d, hasClients), nil
	}
	if blockage, err := judge(sample); blockage == nil || len(sample) == len(all) {
		return blockage, err
	}
	return judge(all)
}

func (p *planning) readPortsAndFilters(ctx context.Context, o *planner.Observed, d *planner.Desired, servers []planner.ServerAddress) (err error) {
	if o.Ports, err = p.portsOf(ctx, servers, o.Group); err != nil {
		return err
	}
	// A Node can show an address that its server's only port has just lost. It will soon show that port's.
	for _, server := range servers {
		_, isFound := o.Ports[server.Address]
		if ports, _ := p.reconciler.portsByServer.Peek(server.ServerID); !isFound && len(ports) == 1 {
			o.Ports[server.Address] = ports[0]
		}
	}
	return p.readFilters(ctx, o, d)
}

// readFilters reads the groups of Observed.Ports and, if a rule names a prefix, the subnets to compare it with.
func (p *planning) readFilters(ctx context.Context, o *planner.Observed, d *planner.Desired) error {
	groupIDs, subnetIDs := sets.New[string](), sets.New(o.Settings.Networks.MemberSubnetID)
	for address, port := range o.Ports {
		groupIDs.Insert(port.SecurityGroups...)
		subnetIDs.Insert(port.SubnetOf(address))
	}
	ids := sets.List(groupIDs)
	groups, err := p.reconciler.nodeGroups.Get(ctx, strings.Join(ids, ","), func(ctx context.Context) ([]neutron.Group, error) {
		return p.network.GroupsWithIDs(ctx, ids)
	})
	if err != nil {
		return err
	}
	o.Filters = planner.NodeFilters{Groups: map[string]neutron.Group{}, Subnets: map[string]netip.Prefix{}}
	namesPrefix := false
	for _, g := range groups {
		o.Filters.Groups[g.ID] = g
		namesPrefix = namesPrefix || slices.ContainsFunc(g.Rules, func(r neutron.Rule) bool { return r.Source.Bits() > 0 })
	}
	if !namesPrefix {
		return nil
	}

	subnetIDs.Insert(slices.Collect(maps.Values(o.VIPSubnets))...)
	if d.Balancer != nil && len(d.Balancer.Listeners) > 0 {
		for _, m := range d.Balancer.Listeners[0].PoolOrZero().Members {
			subnetIDs.Insert(m.SubnetID)
		}
	}
	for id := range subnetIDs.Delete("") {
		switch subnet, err := p.subnet(ctx, id); {
		case err == nil:
			o.Filters.Subnets[id] = subnet.CIDR
		case !errors.Is(err, rest.ErrNotFound):
			return err
		}
	}
	return nil
}

func isLackingOrForbidden(err error) bool {
	return rest.Status(err) == http.StatusNotFound || rest.Status(err) == http.StatusForbidden
}
