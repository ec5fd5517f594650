package loadbalancer

import (
	"context"
	"fmt"
	"slices"

	"go.uber.org/multierr"
)

// openSites makes a site for each region that the Service is in or asks for.
func (c *call) openSites(ctx context.Context) error {
	if len(c.place.entries) == 0 {
		if err := c.findHome(ctx); err != nil {
			return err
		}
	}
	c.place.leaveUnusedHome()
	for _, e := range slices.Clone(c.place.entries) {
		c.site(e.region)
	}
	for _, name := range c.place.listed {
		c.site(name)
	}
	return nil
}

// findHome settles a Service without placed-in where its balancer is, if it may have one already.
func (c *call) findHome(ctx context.Context) error {
	likely := c.place.listed
	if len(likely) == 0 {
		likely = c.names[:1]
	}
	c.place.settleIn(likely[0])
	published := c.place.home().published
	if len(c.names) == 1 || !published && c.place.home().named == "" {
		return nil
	}
	rounds := [][]string{likely}
	if published || len(c.place.listed) == 0 {
		rounds = append(rounds, slices.DeleteFunc(slices.Clone(c.names), func(name string) bool { return slices.Contains(likely, name) }))
	}

	// Several addresses mean that someone has removed placed-in, and one hit is not all.
	several := len(c.svc.Status.LoadBalancer.Ingress) > 1
	if several {
		rounds = [][]string{slices.Concat(rounds...)}
	}

	var failures error
	for _, round := range rounds {
		var sites []*site
		for _, name := range round {
			sites = append(sites, c.newSite(c.place.settleIn(name), true))
		}
		each(sites, func(s *site) error {
			b, err := s.find(ctx, true)
			if b != nil {
				s.balancerID = b.ID
			}
			return err
		})
		if found := filter(sites, func(s *site) bool { return s.balancerID != "" }); len(found) > 0 {
			named := filter(found, func(s *site) bool { return s.balancerID == s.entry.named })
			s := append(named, found...)[0]
			c.place.settleIn(s.entry.region).neutron = s.backend.Neutron
			for _, other := range filter(sites, func(o *site) bool { return several && o != s && (o.balancerID != "" || o.err != nil) }) {
				e := c.place.entry(other.entry.region)
				e.stored, e.id, e.neutron = true, other.balancerID, other.backend != nil && other.backend.Neutron
			}
			return nil
		}
		failures = multierr.Append(failures, c.errors(sites))
	}
	c.place.settleIn(likely[0])
	if failures != nil {
		return fmt.Errorf("the Service may have a balancer already, and not every region could be searched (set %s to its region to end the search): %w",
			keyPlacedIn, failures)
	}
	return nil
}
