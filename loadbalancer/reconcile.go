package loadbalancer

import (
	"context"
	"errors"
	"fmt"

	"go.uber.org/multierr"
)

var errUnwanted = errors.New("the Service asks for no balancer here")

// reconcile brings every region in line: first those that the Service asks
// for, then those that it is leaving, then the Nodes' security groups.
func (c *call) reconcile(ctx context.Context) error {
	if err := c.openSites(ctx); err != nil {
		return err
	}
	c.locateNodes(ctx)
	wanted := filter(c.sites, func(s *site) bool { return c.place.wanted(s.entry) })
	others := filter(c.sites, func(s *site) bool { return !c.place.wanted(s.entry) })

	jump := c.place.jump()
	each(wanted, func(s *site) error { return s.converge(ctx, jump) })

	stays := c.whyOthersStay(ctx, wanted)
	each(others, func(s *site) error { return s.retire(ctx, stays, jump != nil) })

	c.reconcileGroups(ctx)
	return multierr.Combine(c.general.fault, c.errors(c.sites), c.forgetEmpty(ctx))
}

// retire empties a region that the Service does not ask for or, if stays says
// why not, keeps what serves there current.
func (s *site) retire(ctx context.Context, stays error, jumping bool) error {
	if stays == nil || s.entry != s.place.home() && errors.Is(stays, errHomeValues) {
		return s.abandonable(s.release(ctx))
	}
	if err := s.converge(ctx, errUnwanted); err != nil && !s.vacant {
		return err
	}
	// A balancer that has vanished leaves an address, which is worth as much.
	holds := !s.vacant || s.entry.served()
	switch {
	case s.mode == updating:
	case holds && len(s.place.listed) > 0 && !jumping:
		return stays
	case !holds && s.general.fault == nil:
		return s.tidy(ctx)
	}
	return nil
}

var errHomeValues = errors.New("the home region cannot be left")

// whyOthersStay returns nil if the regions that the Service no longer lists may
// go. Home has then moved to one that stays.
func (c *call) whyOthersStay(ctx context.Context, wanted []*site) error {
	serving := filter(wanted, func(s *site) bool { return s.serves })
	if len(c.place.listed) == 0 || c.general.fault != nil || c.mode == updating || len(serving) == 0 {
		return fmt.Errorf("its balancer stays until a region in %s has an address and members", keyRegion)
	}
	if c.place.wanted(c.place.home()) {
		return nil
	}
	if keys := homeValues(c.svc); len(keys) > 0 {
		return fmt.Errorf("%w while %q hold there: remove them, since the other regions have their own", errHomeValues, keys)
	}
	return c.save(ctx, false, func() { c.place.moveHome(serving[0].entry) })
}

// abandonable says how to give up a region whose clean-up fails.
func (s *site) abandonable(err error) error {
	if err == nil || errors.Is(err, errPending) {
		return err
	}
	return fmt.Errorf("%w; if the region is gone for good, take it out of %s (name another if none is left), and what it holds is abandoned",
		err, keyPlacedIn)
}

// forgetEmpty takes the regions that hold nothing any more out of placed-in.
func (c *call) forgetEmpty(ctx context.Context) error {
	return c.save(ctx, false, func() {
		for _, s := range filter(c.sites, (*site).empty) {
			if s.entry == c.place.home() && len(c.place.listed) > 0 {
				c.place.moveHome(c.place.entry(c.place.listed[0]))
			}
			c.place.remove(s.entry)
		}
	})
}
