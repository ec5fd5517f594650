package loadbalancer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"go.uber.org/multierr"

	"github.com/regionstack/regionstack/internal/lbaas"
	"github.com/regionstack/regionstack/regions"
)

// site is one call's work for one Service in one region.
type site struct {
	*call
	clients
	findings
	// region is nil if the config lacks it.
	region *regions.Region
	entry  *entry
	opts   options
	// lastAddress is the entry's address before this call.
	lastAddress netip.Addr

	result
	group groupWork
}

// result is what came of the work on a site's balancer.
type result struct {
	err        error
	balancerID string
	planned    []Step
	// addresses are fresh, or nil.
	addresses []netip.Addr
	// serves says that the addresses lead to members.
	serves bool
	// vacant says that no balancer is there, and dropped that none is to be.
	vacant, dropped bool
}

// empty reports whether nothing of the Service is left in the region, or meant to be.
func (s *site) empty() bool { return s.vacant && s.dropped && s.group.gone }

// converge brings the region's balancer in line. It makes none if forbidden says why not.
func (s *site) converge(ctx context.Context, forbidden error) error {
	unlock, err := s.lockBalancer(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	b, err := s.findAtRest(ctx, true)
	if err != nil {
		return err
	}
	// Neutron-LBaaS takes changes in ERROR, and one that succeeds ends it.
	broken := b != nil && b.Status != lbaas.Active
	if broken && (!s.backend.Neutron || !s.hasServed(b, addressesOf(b, nil))) {
		return s.replaceBroken(ctx, b)
	}
	if err := s.readGroup(ctx); err != nil {
		return err
	}
	if b == nil && (forbidden != nil || s.backend == nil) {
		s.vacant, s.group.layout, s.group.allOpenings = true, onNodes, true
		if forbidden == nil {
			return errors.New("enabled is false in the region's [LoadBalancer] section: turn it on, or name another region in " + keyRegion)
		}
		return forbidden
	}
	if b == nil && s.fault != nil {
		return s.fault
	}

	f, want, err := s.observe(ctx, b)
	if err != nil {
		return multierr.Append(s.fault, err)
	}
	s.findings = want.findings
	if want.balancer != nil {
		s.opts.proxy = want.proxy() // The status follows the pools, which may not be as the annotation says.
	}
	guard, groupErr := s.decideGroups(ctx, f, want)
	if groupErr != nil && f.guardsVIP {
		return groupErr
	}
	steps, held := s.holdBack(diff(f, want, guard))
	left, err := s.apply(ctx, want.balancer, steps)
	if broken && err == nil && !slices.ContainsFunc(steps, step.locks) {
		s.add(errBroken(b))
	}
	if len(held) > 0 {
		left, err = append(left, held...), multierr.Combine(err, errStillOpen, errPending)
	}
	return multierr.Combine(s.fault, f.unresolved, groupErr, err, s.publish(ctx, f, want, left))
}

// lockBalancer keeps Services that share a balancer apart. They all know its ID.
func (s *site) lockBalancer(ctx context.Context) (unlock func(), err error) {
	id := cmp.Or(s.entry.id, s.entry.named)
	if id == "" || s.mode == planning {
		return func() {}, nil
	}
	return s.locks.Lock(ctx, "balancer/"+strings.ToLower(id))
}

// findAtRest never waits for a creation.
func (s *site) findAtRest(ctx context.Context, joining bool) (*lbaas.Balancer, error) {
	b, err := s.find(ctx, joining)
	if err != nil || b == nil {
		return nil, err
	}
	s.balancerID = b.ID
	switch {
	case !b.Status.Pending():
		return b, nil
	case b.Status == lbaas.PendingDelete && joining:
		s.warn(reasonCannotChange, "load balancer %s is being deleted, and nothing is done until it has gone", b.ID)
	case b.Status != lbaas.PendingCreate:
		if b, err = s.await(ctx, b.ID); b != nil || err != nil {
			return b, err
		}
	}
	return nil, errPending
}

var errReplaced = errors.New("went to ERROR before it ever served, and is replaced")

// replaceBroken replaces a balancer in ERROR only if nobody can have had its address.
func (s *site) replaceBroken(ctx context.Context, b *lbaas.Balancer) error {
	floating, err := s.network.FloatingIPsOn(ctx, b.PortID)
	if err != nil && b.PortID != "" {
		return err
	}
	onlyOurs := s.id.marked(b) && s.id.founded(b) && s.id.alone(b)
	if b.Status != lbaas.Failed || !onlyOurs || len(floating) > 0 || s.hasServed(b, addressesOf(b, nil)) {
		return errBroken(b)
	}
	f := s.newFacts(b)
	var steps script
	if err := s.scriptDeletion(ctx, f, &steps); err != nil {
		return err
	}
	if _, err := s.apply(ctx, b, steps.steps); err != nil && !errors.Is(err, errPending) {
		return err
	}
	err = fmt.Errorf("load balancer %s %w", b.ID, errReplaced)
	if s.memory.recall(s.svc.UID).replaced {
		return err // The framework's back-off must grow while a cloud fails every create.
	}
	// The outage that broke it has often made that back-off five minutes long.
	return multierr.Append(err, errPending)
}

func (s *site) hasServed(b *lbaas.Balancer, addresses []netip.Addr) bool {
	return s.entry.id == b.ID || s.entry.published || slices.ContainsFunc(addresses, func(a netip.Addr) bool { return inStatus(s.svc, a) })
}

// publish takes the balancer's addresses for the status, and records them. A
// new balancer is published only when it is complete.
func (s *site) publish(ctx context.Context, f *facts, want *model, left []step) error {
	b, use := f.have, want.floating.use
	if b == nil || want.balancer == nil || slices.ContainsFunc(left, func(st step) bool { return st.Resource == aFloatingIP }) ||
		s.fault != nil && use == nil && f.public() {
		return nil
	}
	if len(left) > 0 && (!s.id.uses(b) || !s.hasServed(b, addressesOf(b, f.floating.attached))) {
		return nil
	}
	s.addresses = published(s.svc, b, use)
	s.serves = s.fault == nil && len(left) == 0 && len(want.targets) > 0
	return s.save(ctx, false, func() {
		s.entry.neutron = s.backend.Neutron
		s.entry.record(b.ID, s.addresses[0])
	})
}

// stake puts the region in placed-in before anything is written there. Before a
// create it always asks Kubernetes, which shows that the Service still exists.
func (s *site) stake(ctx context.Context, creates bool) error {
	return s.save(ctx, creates, func() {
		s.entry.stored = true
		if s.backend != nil {
			s.entry.neutron = s.backend.Neutron
		}
	})
}
