package loadbalancer

import (
	"cmp"
	"context"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/regionstack/regionstack/internal/neutron"
	"github.com/regionstack/regionstack/internal/rest"
)

func (s *site) readGroup(ctx context.Context) (err error) {
	names := []string{s.id.groupName(s.id.uid)}
	if s.id.adopted != "" {
		names = append(names, s.id.groupName(s.id.adopted))
	}
	s.group.groupFacts = groupFacts{ports: map[string][]neutron.Port{}}
	// A Neutron without the extension has no such path, and so no group.
	if s.group.groups, err = s.network.GroupsNamed(ctx, names...); rest.Status(err) == http.StatusNotFound && !s.opts.config.ManageSecurityGroups {
		return nil
	}
	slices.SortStableFunc(s.group.groups, func(a, b neutron.Group) int { return slices.Index(names, a.Name) - slices.Index(names, b.Name) })
	for _, g := range s.group.groups {
		if s.group.ports[g.ID], err = s.network.PortsIn(ctx, g.ID); err != nil {
			break
		}
	}
	return err
}

// sourceCIDRs returns the prefixes of the subnets from which the balancer reaches its members.
func (s *site) sourceCIDRs(ctx context.Context, f *facts, want *model) (map[string]netip.Prefix, error) {
	cidrs := map[string]netip.Prefix{"": {}}
	for _, l := range want.balancer.Listeners {
		for _, m := range live(l).pool.Members {
			id := cmp.Or(m.SubnetID, f.vipSubnets[familyOf(m.Address)])
			if _, known := cidrs[id]; !known {
				subnet, err := s.subnet(ctx, id)
				if err != nil {
					return nil, err
				}
				cidrs[id] = subnet.CIDR
			}
		}
	}
	return cidrs, nil
}

// nodeGroups returns the Nodes' own groups that are to admit a group on the balancer's port.
func (s *site) nodeGroups(ctx context.Context, f *facts, want *model) (ids []string, err error) {
	if len(s.group.groups) > 0 {
		if s.group.admitting, err = s.network.RulesAdmitting(ctx, s.group.groups[0].ID); err != nil {
			return nil, err
		}
	}
	for _, rule := range s.group.admitting {
		ids = append(ids, rule.GroupID)
	}
	for _, t := range want.targets {
		groups := f.localPorts[t.address].SecurityGroups
		if slices.ContainsFunc(groups, func(id string) bool { return slices.Contains(ids, id) }) {
			continue
		}
		for _, id := range slices.Sorted(slices.Values(groups)) {
			g, err := s.network.Group(ctx, id)
			if err != nil {
				return nil, err
			}
			if !strings.HasPrefix(g.Name, "lb-sg-") {
				ids = append(ids, id)
				break
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(ids))), nil
}
