package loadbalancer

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/regionstack/regionstack/internal/lbaas"
)

// diff returns the steps from what a region has to what it should have. It is
// pure, and empty when they agree. Whatever restricts access comes before
// whatever opens it, so guard, the steps of a group on the balancer's port, comes early.
func diff(f *facts, want *model, guard []step) []step {
	b := want.balancer
	if b == nil {
		return nil
	}
	var s script
	whole := f.have == nil && f.caps.has(wholeTree) && !f.opts.config.SerialAPICalls
	if f.have == nil {
		s.add(Create, aBalancer, b.Name, func(ctx context.Context, c *clients) error {
			body := *b
			if !whole {
				body.Listeners = nil
			}
			return c.backend.Create(ctx, &body)
		})
	} else {
		s.relabel(f.have, b.Labels)
	}
	s.withdrawFloating(f, want.floating)
	s.steps = append(s.steps, guard...)
	if !whole {
		s.listeners(f, b)
	}
	s.attachFloating(f, want.floating)
	return s.steps
}

func (s *script) relabel(have *lbaas.Balancer, want lbaas.Labels) {
	if want.Name != have.Name || want.Description != have.Description || want.Tags != nil && !sameTags(want.Tags, have.Tags) {
		s.add(Update, aBalancer, have.ID+": ownership mark", func(ctx context.Context, c *clients) error {
			return c.backend.Relabel(ctx, have.ID, want)
		})
	}
}

// portOf names a listener by what it shares with the one that replaces it.
func portOf(l *lbaas.Listener) string { return fmt.Sprintf("%d/%s", l.Port, transport(l.Protocol)) }

func (s *script) listeners(f *facts, b *lbaas.Balancer) {
	leaving := map[string]*lbaas.Listener{}
	for _, l := range f.listeners {
		leaving[portOf(l)] = l
	}
	for _, want := range b.Listeners {
		have := leaving[portOf(want)]
		delete(leaving, portOf(want))
		if want == have {
			continue
		}
		if want.ID != "" {
			// Its own chain, so that a refused setting does not hold up the members.
			s.chain = "listener " + portOf(want)
			if changed := changedSettings(f, want.ListenerSettings, have.ListenerSettings); len(changed) > 0 {
				s.add(Update, aListener, portOf(want)+": "+strings.Join(changed, ", "), func(ctx context.Context, c *clients) error {
					return c.backend.UpdateListener(ctx, want.ID, want.ListenerSettings)
				})
			}
		}
		s.chain = portOf(want)
		if want.ID == "" {
			s.deleteListener(have)
			have = nil
			s.add(Create, aListener, portOf(want), func(ctx context.Context, c *clients) error {
				return c.backend.CreateListener(ctx, b.ID, want)
			})
		}
		s.pool(f, want, have)
	}
	for _, port := range slices.Sorted(maps.Keys(leaving)) {
		s.chain = port
		s.deleteListener(leaving[port])
	}
	if f.have != nil {
		for _, p := range f.id.loosePools(f.have) {
			s.chain = p.ID
			s.deletePool(p.Name, p)
		}
	}
}

// changedSettings names what differs. A zero field of want asks for nothing.
func changedSettings(f *facts, want, have lbaas.ListenerSettings) (changed []string) {
	differs := func(want, have *int) bool { return want != nil && *want != ptr.Deref(have, -1) }
	for name, is := range map[string]bool{
		"tags":             want.Tags != nil && !sameTags(want.Tags, have.Tags),
		"connection limit": differs(want.ConnectionLimit, have.ConnectionLimit),
		"headers":          want.Headers != nil && !maps.Equal(want.Headers, have.Headers),
		"certificate":      want.TLSRef != "" && want.TLSRef != have.TLSRef,
		"source ranges":    want.AllowedCIDRs != nil && !slices.Equal(f.orEveryone(want.AllowedCIDRs), f.orEveryone(have.AllowedCIDRs)),
		"timeouts": differs(want.TimeoutClientData, have.TimeoutClientData) || differs(want.TimeoutMemberData, have.TimeoutMemberData) ||
			differs(want.TimeoutMemberConnect, have.TimeoutMemberConnect) || differs(want.TimeoutTCPInspect, have.TimeoutTCPInspect),
	} {
		if is {
			changed = append(changed, name)
		}
	}
	slices.Sort(changed)
	return changed
}

// deleteListener takes the pool first, which would otherwise be left with no sign of whose it is.
func (s *script) deleteListener(l *lbaas.Listener) {
	if l != nil {
		s.deletePool(portOf(l), l.Pool)
		s.add(Delete, aListener, portOf(l), func(ctx context.Context, c *clients) error { return c.backend.DeleteListener(ctx, l.ID) })
	}
}

func (s *script) deletePool(name string, p *lbaas.Pool) {
	if p == nil {
		return
	}
	if p.MonitorID != "" {
		s.deleteMonitor(name, p.MonitorID)
	}
	s.add(Delete, aPool, name, func(ctx context.Context, c *clients) error { return c.backend.DeletePool(ctx, p.ID) })
}

func (s *script) deleteMonitor(name, id string) {
	s.add(Delete, aMonitor, name, func(ctx context.Context, c *clients) error { return c.backend.DeleteMonitor(ctx, id) })
}
