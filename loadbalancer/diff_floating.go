package loadbalancer

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"go.uber.org/multierr"

	"github.com/regionstack/regionstack/internal/neutron"
	"github.com/regionstack/regionstack/internal/neutronclient"
	"github.com/regionstack/regionstack/internal/rest"
)

// withdrawFloating takes the address from a balancer that is to have none.
func (s *script) withdrawFloating(f *facts, want floatingModel) {
	if want.use != nil {
		return
	}
	s.chain = "" // Later steps may open ports that are meant to be internal.
	for _, ip := range want.spare {
		if released := s.giveUpFloating(f, ip); !released {
			s.detachFloating(ip)
		}
	}
}

// attachFloating releases the old address last, so that it can come back if the new one fails.
func (s *script) attachFloating(f *facts, want floatingModel) {
	use := want.use
	if use == nil {
		return
	}
	s.chain = aFloatingIP
	first := len(s.steps)
	var target neutron.FloatingIP
	if f.have != nil {
		target.PortID = f.have.PortID
		for _, vip := range slices.Backward(f.have.VIPs()) {
			if vip.Address.Is4() {
				target.FixedIP = vip.Address
			}
		}
	}
	// Made on its port in one call, an address can always be found again.
	direct := use.ID == "" && want.current == nil
	if direct {
		use.PortID, use.FixedIP = target.PortID, target.FixedIP
	}
	if use.ID == "" {
		detail := "in network " + use.NetworkID
		if use.Address.IsValid() {
			detail = fmt.Sprintf("%s %s, which %s asks for", use.Address, detail, shown(keyIP))
		}
		s.add(Create, aFloatingIP, detail, func(ctx context.Context, c *clients) error {
			return allocate(ctx, c.network, use, f.floating.subnetIDs)
		})
	}
	for _, ip := range want.spare {
		s.detachFloating(ip)
	}
	if use != want.current && !direct {
		s.add(Update, aFloatingIP, use.Address.String()+": attached", func(ctx context.Context, c *clients) error {
			err := c.network.UpdateFloatingIP(ctx, use.ID, target)
			if rest.Refused(err) && len(want.spare) > 0 {
				return multierr.Append(err, c.network.UpdateFloatingIP(ctx, want.spare[0].ID, target))
			}
			return err
		})
	}
	for _, ip := range want.spare {
		s.giveUpFloating(f, ip)
	}
	for i := first; i < len(s.steps); i++ {
		s.steps[i].exposes = true
	}
}

// allocate tries the next subnet only if the last certainly gave nothing.
func allocate(ctx context.Context, network neutronclient.Client, ip *neutron.FloatingIP, subnetIDs []string) (err error) {
	if len(subnetIDs) == 0 || ip.Address != (netip.Addr{}) {
		subnetIDs = []string{""}
	}
	for _, ip.SubnetID = range subnetIDs {
		var made neutron.FloatingIP
		if made, err = network.CreateFloatingIP(ctx, *ip); err == nil {
			*ip = made
		}
		if !rest.Refused(err) {
			break
		}
	}
	return err
}

func (s *script) detachFloating(ip neutron.FloatingIP) {
	if ip.PortID != "" {
		s.add(Detach, aFloatingIP, ip.Address.String(), func(ctx context.Context, c *clients) error { return c.network.DetachFloatingIP(ctx, ip.ID) })
	}
}

// giveUpFloating releases an address that is ours, unless it is to be kept.
func (s *script) giveUpFloating(f *facts, ip neutron.FloatingIP) (released bool) {
	if f.opts.keepFloatingIP || !f.allocatedFor(ip) {
		s.keepFloating(f, ip)
		return false
	}
	s.add(Delete, aFloatingIP, ip.Address.String(), func(ctx context.Context, c *clients) error { return c.network.DeleteFloatingIP(ctx, ip.ID) })
	return true
}

// keepFloating takes our description off an address that is to be kept, or the
// last sharer of the balancer, or a later Service of the same name, would release it.
func (s *script) keepFloating(f *facts, ip neutron.FloatingIP) {
	if f.opts.keepFloatingIP && f.allocatedFor(ip) {
		s.add(Update, aFloatingIP, ip.Address.String()+": kept", func(ctx context.Context, c *clients) error {
			return c.network.UpdateFloatingIP(ctx, ip.ID, neutron.FloatingIP{Description: f.id.keptDescription()})
		})
	}
}
