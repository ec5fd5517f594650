package loadbalancer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/regionstack/regionstack/config"
)

// groupWork is a site's part in the Service's security groups, which span regions.
type groupWork struct {
	groupFacts
	layout groupLayout
	// openings is what the site's balancer needs of the Nodes' group in each region.
	openings map[string]*groupModel
	// allOpenings says that it needs no others.
	allOpenings bool
	// gone says that no group is left in the region, and none is wanted.
	gone bool
}

// groupLayout says which ports a region's group is for.
type groupLayout int

const (
	// unknownLayout keeps the group from being touched.
	unknownLayout groupLayout = iota
	onNodes
	onVIP
)

func knowsGroup(s *site) bool { return s.group.layout != unknownLayout }

// decideGroups notes what the balancer needs of the Nodes' groups, or returns
// the steps for a group that guards its own port.
func (s *site) decideGroups(ctx context.Context, f *facts, want *model) ([]step, error) {
	manages := f.opts.config.ManageSecurityGroups
	// On ovn the rules are what enforces the ranges, so they must not be guessed.
	guessed := want.keepsRanges && (f.guardsVIP || f.caps.ovn())
	s.group.layout = onNodes
	if f.guardsVIP {
		s.group.layout = onVIP
	}
	s.group.allOpenings = !manages || f.guardsVIP
	if !manages || want.balancer == nil || f.have == nil || guessed {
		return nil, nil
	}
	if f.guardsVIP {
		if slices.ContainsFunc(want.targets, func(t target) bool { return t.remoteFrom(f.region) }) {
			s.warn(reasonMembers, "on %s, security groups are not managed for members in other regions: open their node ports yourself", f.caps)
		}
		nodeGroups, err := s.nodeGroups(ctx, f, want)
		return diffGroup(s.id, desiredGuard(f, want, nodeGroups), s.group.groupFacts, false), err
	}
	cidrs, err := s.sourceCIDRs(ctx, f, want)
	if err == nil {
		s.group.openings = desiredOpenings(f, want, cidrs)
		s.group.allOpenings = !slices.ContainsFunc(want.targets,
			func(t target) bool { return t.Node == nil || t.standing == unresolved || t.outage != nil })
	}
	return nil, err
}

var errStillOpen = errors.New("the floating IP waits until the Service's security group no longer admits everyone")

// holdBack splits off the steps that would expose Nodes whose group is yet to be narrowed.
func (s *site) holdBack(steps []step) (now, later []step) {
	own := s.group.openings[s.entry.region]
	if own == nil || !own.restricts || !s.group.admitsEveryone() || s.mode == planning {
		return steps, nil
	}
	// They come last.
	if i := slices.IndexFunc(steps, func(st step) bool { return st.exposes }); i >= 0 {
		return steps[:i], steps[i:]
	}
	return steps, nil
}

// reconcileGroups gives each region the one group that all balancers need of it.
// While the needs of any are unknown, it removes only what undoes a restriction.
func (c *call) reconcileGroups(ctx context.Context) {
	addOnly := slices.ContainsFunc(c.sites, func(s *site) bool { return !s.group.allOpenings })
	// A balancer that could not be read may need rules in any region.
	unreadSender := slices.ContainsFunc(c.sites, func(s *site) bool {
		return !s.group.allOpenings && s.group.openings == nil && s.opts.memberRegions == config.MembersAll
	})
	wants := map[string]*groupModel{}
	for _, s := range c.sites {
		for region, opening := range s.group.openings {
			if wants[region] == nil {
				wants[region] = &groupModel{}
			}
			wants[region].targets = append(wants[region].targets, opening.targets...)
			wants[region].restricts = wants[region].restricts || opening.restricts && !unreadSender
			for _, rule := range opening.rules {
				wants[region].admit(rule)
			}
		}
	}
	known := len(c.sites)
	for _, region := range slices.Sorted(maps.Keys(wants)) {
		c.site(region)
	}
	each(c.sites[known:], func(s *site) error {
		s.vacant = true
		_, err := s.find(ctx, false)
		if err == nil {
			err = s.readGroup(ctx)
		}
		if err == nil {
			s.group.layout = onNodes
		}
		return err
	})
	each(filter(c.sites, knowsGroup), func(s *site) error {
		return s.reconcileGroup(ctx, wants[s.entry.region], addOnly)
	})
}

func (s *site) reconcileGroup(ctx context.Context, want *groupModel, addOnly bool) error {
	if s.group.layout == onVIP {
		if want != nil {
			return fmt.Errorf("the Service's security group guards its balancer here, and cannot admit another region's too: set %s to local",
				keyMemberRegions)
		}
		return nil
	}
	if want != nil {
		ports, err := s.portsOf(ctx, want.targets)
		if err != nil {
			return err
		}
		for _, p := range ports {
			if p.Filtered() {
				want.portIDs = append(want.portIDs, p.ID)
			}
		}
	}
	left, err := s.apply(ctx, nil, diffGroup(s.id, want, s.group.groupFacts, addOnly))
	s.group.gone = want == nil && len(left) == 0 && (!addOnly || len(s.group.groups) == 0)
	return err
}
