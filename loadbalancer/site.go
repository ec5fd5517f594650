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
	*run
	clients
	findings
	// region is nil if the config lacks it.
	region *regions.Region
	entry  *entry
	opts   options
	group  groupFacts
	// lastAddress is the entry's address before this call.
	lastAddress netip.Addr

	// The rest is the outcome.
	err        error
	balancerID string
	planned    []Step
	// vacant says that no balancer is there, dropped that none is to be, and empty that no group is left either.
	vacant, dropped, empty bool
	// replaced says that a balancer that never served was deleted.
	replaced bool
	// addresses are fresh, or nil.
	addresses []netip.Addr
	// serves says that the addresses lead to members.
	serves bool
	// groupKnown says that group was read, and that guardsVIP is right.
	groupKnown, guardsVIP bool
	// openings is what the balancer needs of the groups on the Nodes; allOpenings says that it is all.
	openings    map[string]*groupModel
	allOpenings bool
}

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
		return s.recover(ctx, b)
	}
	if err := s.readGroup(ctx); err != nil {
		return err
	}
	if b == nil && (forbidden != nil || s.backend == nil) {
		s.vacant, s.groupKnown, s.allOpenings = true, true, true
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
	s.findings, s.groupKnown, s.guardsVIP = want.findings, true, f.guardsVIP
	guard, groupErr := s.decideGroups(ctx, f, want)
	if groupErr != nil && f.guardsVIP {
		return groupErr
	}
	steps := diff(f, want, guard)
	left, err := s.apply(ctx, want.balancer, steps)
	if broken && err == nil && !slices.ContainsFunc(steps, step.locks) {
		s.add(errBroken(b))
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

// recover replaces a balancer in ERROR only if nobody can have had its address.
func (s *site) recover(ctx context.Context, b *lbaas.Balancer) error {
	floating, err := s.network.FloatingIPsOn(ctx, b.PortID)
	if err != nil && b.PortID != "" {
		return err
	}
	if b.Status != lbaas.Failed || !s.id.marked(b) || !s.id.founded(b) || !s.id.alone(b) || s.hasServed(b, addressesOf(b, floating)) || len(floating) > 0 {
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
	s.replaced = true
	err = fmt.Errorf("load balancer %s went to ERROR before it ever served, and is replaced", b.ID)
	if s.memory.recall(s.svc.UID).replaced {
		return err // The framework's back-off must grow while a cloud fails every create.
	}
	// The outage that broke it has often made that back-off five minutes long.
	return multierr.Append(err, errPending)
}

func (s *site) hasServed(b *lbaas.Balancer, addresses []netip.Addr) bool {
	return s.entry.id == b.ID || s.entry.published || slices.ContainsFunc(addresses, func(a netip.Addr) bool { return inStatus(s.svc, a) })
}

// decideGroups notes what the balancer needs of the Nodes' groups, or returns
// the steps for a group that guards its own port.
func (s *site) decideGroups(ctx context.Context, f *facts, want *model) ([]step, error) {
	manages := f.opts.config.ManageSecurityGroups
	// On ovn the rules are what enforces the ranges, so they must not be guessed.
	guessed := want.keepsRanges && (f.guardsVIP || f.caps.ovn())
	s.allOpenings = !manages || f.guardsVIP
	if !manages || want.balancer == nil || f.have == nil || guessed {
		return nil, nil
	}
	if f.guardsVIP {
		if slices.ContainsFunc(want.targets, func(t target) bool { return t.remoteFrom(f.region) }) {
			s.warn(reasonMembers, "on %s, security groups are not managed for members in other regions: open their node ports yourself", f.caps)
		}
		nodeGroups, err := s.nodeGroups(ctx, f, want)
		return diffGroup(s.id, desiredGuard(f, want, nodeGroups), s.group, false), err
	}
	cidrs, err := s.sourceCIDRs(ctx, f, want)
	if err == nil {
		s.openings = desiredOpenings(f, want, cidrs)
		s.allOpenings = !slices.ContainsFunc(want.targets, func(t target) bool { return t.Node == nil || t.unresolved || t.reason != nil })
	}
	return nil, err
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
		if s.entry.stored = true; s.backend != nil {
			s.entry.neutron = s.backend.Neutron
		}
	})
}
