package loadbalancer

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"

	"github.com/regionstack/regionstack/internal/neutron"
	"github.com/regionstack/regionstack/internal/rest"
)

// diffGroup adds before it removes. With addOnly, some of what is wanted could
// not be computed, so nothing is removed but rules that undo a restriction. A nil want is no group.
func diffGroup(id identity, want *groupModel, have groupFacts, addOnly bool) []step {
	s := script{chain: aGroup}
	spare := have.groups
	if want != nil {
		g := &neutron.Group{Name: id.groupName(id.uid), Description: id.groupDescription()}
		if len(have.groups) > 0 && have.groups[0].Name == g.Name {
			*g, spare = have.groups[0], have.groups[1:]
		} else {
			s.createGroup(g, want.guardsVIP)
		}
		s.editGroup(g, want, have, addOnly)
	}
	for _, g := range spare {
		if !addOnly {
			for _, p := range have.ports[g.ID] {
				s.leaveGroup(p, g.ID)
			}
			s.add(Delete, aGroup, g.Name, func(ctx context.Context, c *clients) error { return c.network.DeleteGroup(ctx, g.ID) })
		}
	}
	return s.steps
}

func (s *script) createGroup(g *neutron.Group, guardsVIP bool) {
	s.add(Create, aGroup, g.Name, func(ctx context.Context, c *clients) (err error) {
		*g, err = c.network.CreateGroup(ctx, *g)
		return err
	})
	if guardsVIP {
		return
	}
	// On the Nodes, these would undo any limit that their own groups put on egress.
	s.add(Update, aGroup, g.Name+": without the default rules", func(ctx context.Context, c *clients) error {
		for _, rule := range g.Rules {
			if err := c.network.DeleteRule(ctx, rule.ID); err != nil {
				return err
			}
		}
		return nil
	})
}

// ruleKey is equal for rules with the same effect.
func ruleKey(r neutron.Rule, groupID string) neutron.Rule {
	r.ID, r.Protocol, r.Source = "", strings.ToLower(r.Protocol), r.Source.Masked()
	if r.Source.Bits() == 0 {
		r.Source = netip.Prefix{}
	}
	if strings.Contains(r.Protocol, "icmp") {
		r.Protocol = "icmp"
	}
	return swapID(r, groupID, self)
}

func swapID(r neutron.Rule, from, to string) neutron.Rule {
	for _, field := range []*string{&r.GroupID, &r.SourceGroupID} {
		if *field == from && from != "" {
			*field = to
		}
	}
	return r
}

func (s *script) editGroup(g *neutron.Group, want *groupModel, have groupFacts, addOnly bool) {
	first := len(s.steps)
	rules := slices.Concat(g.Rules, have.admitting)
	among := func(all []neutron.Rule, rule neutron.Rule) bool {
		return slices.ContainsFunc(all, func(r neutron.Rule) bool { return ruleKey(r, g.ID) == ruleKey(rule, g.ID) })
	}
	for _, rule := range want.rules {
		if !among(rules, rule) {
			s.add(Create, aRule, rule.String(), func(ctx context.Context, c *clients) error {
				return c.network.CreateRule(ctx, swapID(rule, self, g.ID))
			})
		}
	}
	for _, rule := range rules {
		// A group on a VIP needs its egress rules, and Nodes may have come to rely on those of an old one.
		egress := rule.Direction == "egress"
		if egress && !want.guardsVIP && len(have.ports[g.ID]) == 0 || !egress && (!addOnly || want.restricts) && !among(want.rules, rule) {
			s.add(Delete, aRule, rule.String(), func(ctx context.Context, c *clients) error { return c.network.DeleteRule(ctx, rule.ID) })
		}
	}

	leaving := map[string]bool{}
	for _, p := range have.ports[g.ID] {
		leaving[p.ID] = true
	}
	for _, portID := range slices.Compact(slices.Sorted(slices.Values(want.portIDs))) {
		if leaving[portID] {
			delete(leaving, portID)
			continue
		}
		s.add(Update, aPort, portID+": joins the group", func(ctx context.Context, c *clients) error {
			return editGroups(ctx, c, portID, func(groups []string) []string {
				if want.guardsVIP {
					return []string{g.ID} // Any other would admit more.
				}
				return append(without(groups, g.ID), g.ID)
			})
		})
	}
	for _, p := range have.ports[g.ID] {
		if leaving[p.ID] && !addOnly && !want.guardsVIP {
			s.leaveGroup(p, g.ID)
		}
	}
	for i := first; i < len(s.steps); i++ {
		s.steps[i].upkeep = true
	}
}

func (s *script) leaveGroup(p neutron.Port, groupID string) {
	// OCCM up to 1.28 left this tag.
	if slices.Contains(p.Tags, groupID) {
		s.add(Update, aPort, p.ID+": without the group's tag", func(ctx context.Context, c *clients) error {
			return c.network.UntagPort(ctx, p.ID, groupID)
		})
	}
	s.add(Detach, aPort, p.ID+": leaves the group", func(ctx context.Context, c *clients) error {
		return editGroups(ctx, c, p.ID, func(groups []string) []string { return without(groups, groupID) })
	})
}

// editGroups succeeds if the port has gone with its server.
func editGroups(ctx context.Context, c *clients, portID string, edit func([]string) []string) error {
	err := c.network.EditPort(ctx, portID, func(p neutron.Port) neutron.PortLists {
		return neutron.PortLists{SecurityGroups: edit(p.SecurityGroups)}
	})
	if refusal, ok := errors.AsType[*rest.Error](err); ok && refusal.Kind == "PortNotFound" {
		return nil
	}
	return err
}

// without never returns nil, which would leave the port's list as it is.
func without(ids []string, id string) []string {
	return slices.DeleteFunc(append([]string{}, ids...), func(other string) bool { return other == id })
}
