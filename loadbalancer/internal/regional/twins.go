package regional

import (
	"context"
	"slices"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/internal/openstack/neutron"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
	"github.com/regionstack/regionstack/loadbalancer/internal/placement"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
)

// readTwins finds out which of the balancers may have clients.
func readTwins(ctx context.Context, network networkReader, req Request, balancers []*lbaas.Balancer) (twins []ownership.Twin, err error) {
	for _, b := range balancers {
		var floating []neutron.FloatingIP
		if b.PortID != "" {
			if floating, err = network.FloatingIPsOn(ctx, b.PortID); err != nil {
				return nil, err
			}
		}
		isPublished := slices.ContainsFunc(b.VIPs(), func(vip lbaas.VIP) bool { return placement.InStatus(req.Service, vip.Address) })
		twins = append(twins, ownership.Twin{Balancer: b, MayHaveClients: len(floating) > 0 || isPublished || b.ID == req.Entry.ServedID})
	}
	return twins, nil
}

// planTwins adds the steps that remove the twins of the Service's balancer. A failure here does not hold up that balancer.
func (p *planning) planTwins(ctx context.Context, w *Work) {
	twins, err := readTwins(ctx, p.network, p.req, p.twins)
	w.fail(err)
	found := findings.Findings{Warnings: w.result.Warnings}
	for _, twin := range twins {
		o := p.newObserved()
		o.Balancer = twin.Balancer
		o.Caps = planner.CapabilitiesOf(p.backend.api, o.Settings.Config, twin.Balancer)
		if err := p.readForRelease(ctx, o); err != nil {
			w.fail(err)
			continue
		}
		steps, err := planner.TwinSteps(o, twin.MayHaveClients, &found)
		w.fail(err)
		w.twins.remaining = append(w.twins.remaining, steps...)
	}
	w.result.Warnings = found.Warnings
}
