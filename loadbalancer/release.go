package loadbalancer

import (
	"context"

	"github.com/regionstack/regionstack/internal/lbaas"
	"github.com/regionstack/regionstack/internal/neutron"
)

// release takes the Service off its balancer in one region, and deletes that if
// no other uses it. No annotation can hold it up, so the findings are dropped.
func (s *site) release(ctx context.Context) error {
	unlock, err := s.lockBalancer(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	defer func() { s.findings = findings{} }()
	s.dropped, s.group.allOpenings = true, true

	// It ends only on a search that finds nothing, so twins go too.
	for last := ""; ; {
		b, err := s.findAtRest(ctx, false)
		switch {
		case err != nil:
			return err
		case b == nil:
			if err := s.readGroup(ctx); err != nil {
				return err
			}
			s.vacant, s.group.layout = true, onNodes
			return s.tidy(ctx)
		case b.ID == last:
			return errPending
		}
		f, err := s.leave(ctx, b)
		last = b.ID
		if err != nil {
			return err
		}
		if s.mode == planning {
			s.addresses = published(s.svc, b, f.floating.current())
			return nil
		}
	}
}

// tidy releases the floating IP that a balancer which has vanished left behind.
func (s *site) tidy(ctx context.Context) error {
	s.dropped = true
	if _, err := s.leave(ctx, nil); err != nil {
		s.vacant = false
		return err
	}
	return s.save(ctx, false, func() { *s.entry = entry{region: s.entry.region, stored: s.entry.stored, neutron: s.entry.neutron} })
}

func (s *site) leave(ctx context.Context, b *lbaas.Balancer) (*facts, error) {
	f := s.newFacts(b)
	if err := s.readFloating(ctx, f); err != nil {
		return nil, err
	}
	var steps script
	if err := s.scriptRelease(ctx, f, &steps); err != nil {
		return nil, err
	}
	_, err := s.apply(ctx, b, steps.steps)
	return f, err
}

// scriptRelease takes floating IPs first: only their port shows whose they are.
func (s *site) scriptRelease(ctx context.Context, f *facts, steps *script) error {
	b, ff := f.have, f.floating
	if b != nil {
		if err := s.backend.ReadListeners(ctx, b); err != nil {
			return err
		}
		f.listeners = s.id.listeners(b)
		if !s.id.alone(b) {
			return s.scriptLeaving(f, steps)
		}
		// Whatever showed that an unmarked balancer is ours may go before it does.
		if verdict, _ := s.id.judge(b, b.ID == s.entry.named); verdict == unproven && b.Status == lbaas.Active {
			steps.relabel(b, s.id.labels(b, true, f.caps.has(tags)))
		}
	}
	seen := map[string]bool{}
	for _, loose := range []*neutron.FloatingIP{ff.previous, ff.requested} {
		if loose != nil && loose.PortID == "" && !seen[loose.ID] {
			seen[loose.ID], ff.attached = true, append(ff.attached, *loose)
		}
	}
	for _, ip := range ff.attached {
		steps.giveUpFloating(f, ip)
	}
	if b == nil {
		return nil
	}
	return s.scriptDeletion(ctx, f, steps)
}

func (s *site) scriptDeletion(ctx context.Context, f *facts, steps *script) error {
	b := f.have
	// Octavia lets a balancer in ERROR go only as a whole.
	cascade := f.caps.has(cascadeDelete) && (f.opts.config.CascadeDelete == nil || *f.opts.config.CascadeDelete || b.Status == lbaas.Failed)
	if !cascade {
		if err := s.backend.ReadListeners(ctx, b); err != nil {
			return err
		}
		for _, l := range b.Listeners {
			steps.deleteListener(l)
		}
		for _, p := range b.LoosePools {
			steps.deletePool(p.Name, p)
		}
	}
	steps.add(Delete, aBalancer, b.ID, func(ctx context.Context, c *clients) error { return c.backend.Delete(ctx, b.ID, cascade) })
	return nil
}

// scriptLeaving takes one Service off a balancer that stays.
func (s *site) scriptLeaving(f *facts, steps *script) error {
	b := f.have
	for _, ip := range f.floating.attached {
		steps.keepFloating(f, ip)
	}
	for _, l := range f.listeners {
		steps.deleteListener(l)
	}
	for _, p := range s.id.loosePools(b) {
		steps.deletePool(p.Name, p)
	}
	steps.relabel(b, s.id.labels(b, false, f.caps.has(tags)))
	if b.Status != lbaas.Active && len(steps.steps) > 0 {
		return errBroken(b)
	}
	return nil
}

// teardown removes everything of the Service from every region that may hold some.
func (c *call) teardown(ctx context.Context) error {
	_, placed := c.svc.Annotations[keyPlacedIn]
	if err := c.openSites(ctx); err != nil {
		return err
	}
	each(c.sites, func(s *site) error { return s.abandonable(s.release(ctx)) })
	each(filter(c.sites, knowsGroup), func(s *site) error { return s.reconcileGroup(ctx, nil, false) })
	// We make nothing in a region before placed-in has it, so one that is only listed may be down.
	return c.errors(filter(c.sites, func(s *site) bool { return !placed || s.entry.stored || s.balancerID != "" }))
}
