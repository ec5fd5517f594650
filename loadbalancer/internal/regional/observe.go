package regional

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/internal/openstack/neutron"
	"github.com/regionstack/regionstack/internal/openstack/rest"
	"github.com/regionstack/regionstack/loadbalancer/internal/pass"
	"github.com/regionstack/regionstack/loadbalancer/internal/placement"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// newObserved returns what is known without a further request. The read methods fill in the rest.
func (p *planning) newObserved() *planner.Observed {
	return &planner.Observed{
		Service:          p.req.Service,
		Identity:         p.req.Identity,
		Region:           p.req.Entry.Region,
		Settings:         p.req.Settings,
		Caps:             p.capabilities(),
		Findings:         p.findings,
		Balancer:         p.balancer,
		ClusterAddresses: sync.OnceValue(p.req.ClusterAddresses),
		VIPSubnets:       planner.VIPSubnetsOf(p.balancer),
		IsTakeover:       p.req.Entry.InheritsStatus,

		ReplacesBalancer: p.req.Entry.ServedID != "" && (p.balancer == nil || p.balancer.ID != p.req.Entry.ServedID),
	}
}

func (p *planning) capabilities() planner.Capabilities {
	return planner.CapabilitiesOf(p.backend.api, p.req.Settings.Config, p.balancer)
}

// observe reads what the planner needs to decide on the balancer.
func (p *planning) observe(ctx context.Context, o *planner.Observed) error {
	o.Nodes = p.req.Nodes
	o.Drains = p.req.Drains
	o.Endpoints = p.req.Endpoints
	if o.Balancer == nil {
		if err := p.chooseVIP(ctx, o); err != nil {
			return err
		}
	} else {
		if err := p.readListeners(ctx, o); err != nil {
			return err
		}
		if err := p.backend.read.ReadPools(ctx, o.Balancer, o.Listeners, o.NeedsMemberDetails() || (o.MayAddGroup() && !p.wasPublished(nil))); err != nil {
			return err
		}
	}
	if err := p.readFloatingIPs(ctx, o); err != nil {
		return err
	}
	if o.NeedsNewFloatingIP() {
		err := p.chooseFloatingSources(ctx, o)
		o.Findings.Add(err)
	}
	if err := p.checkCertificate(ctx, o); err != nil {
		o.Settings = o.Settings.WithMalformed(settings.KeyTLS)
		o.Findings.Add(err)
	}
	return nil
}

// decide returns what the region should have. The Nodes' ports are costly to read,
// and most passes do without them. So it decides first, and decides again with
// the ports only if members are added or security groups are managed.
func (p *planning) decide(ctx context.Context, o *planner.Observed) (*planner.Desired, error) {
	if o.HasChoiceOfAddresses() {
		if err := p.readSourceSubnets(ctx, o); err != nil {
			return nil, err
		}
	}
	desired := planner.Decide(o)
	added := desired.AddedMembers()
	if len(added) == 0 && !o.ManagesGroup {
		return desired, nil
	}

	err := p.readMemberSubnet(ctx, o)
	if errors.Is(err, rest.ErrNotFound) {
		o.Findings.Fail("member-subnet-id: %v", err)
	} else if err != nil {
		return nil, err
	}
	o.Findings.Add(o.Settings.Require(settings.KeyMemberSubnet))

	var servers []planner.ServerAddress
	for _, t := range desired.Members.Targets {
		if t.IsIn(o.Region) && (o.ManagesGroup || added[t.Address]) {
			servers = append(servers, planner.ServerAddress{ServerID: t.Node.ServerID, Address: t.Address})
		}
	}
	if o.Ports, err = p.portsOf(ctx, servers, o.Group); err != nil {
		return nil, err
	}
	if o.ManagesGroup && o.GroupEnforcesRanges() {
		if err := p.readFilters(ctx, o, desired); err != nil {
			return nil, err
		}
	}
	return planner.Decide(o), nil
}

func (p *planning) readMemberSubnet(ctx context.Context, o *planner.Observed) (err error) {
	if id := o.Settings.Networks.MemberSubnetID; id != "" {
		o.MemberSubnet, err = p.subnet(ctx, id)
	}
	return err
}

// readSourceSubnets reads those from which the balancer sends. One that the project cannot see decides nothing.
func (p *planning) readSourceSubnets(ctx context.Context, o *planner.Observed) error {
	if err := p.readMemberSubnet(ctx, o); err != nil && !errors.Is(err, rest.ErrNotFound) {
		return err
	}
	for _, id := range o.VIPSubnets {
		if id == "" || o.Caps.Has(planner.PlugsMemberSubnets) {
			continue
		}
		subnet, err := p.subnet(ctx, id)
		if err != nil && !errors.Is(err, rest.ErrNotFound) {
			return err
		}
		o.VIPPrefixes = append(o.VIPPrefixes, subnet.CIDR)
	}
	return nil
}

func (p *planning) readListeners(ctx context.Context, o *planner.Observed) error {
	if err := p.backend.read.ReadListeners(ctx, o.Balancer); err != nil {
		return err
	}
	o.Listeners = o.Identity.Listeners(o.Balancer)
	return nil
}

func (p *planning) readAttachedFloatingIPs(ctx context.Context, o *planner.Observed) (err error) {
	if o.Balancer != nil && o.Balancer.PortID != "" {
		o.Floating.Attached, err = p.network.FloatingIPsOn(ctx, o.Balancer.PortID)
	}
	return err
}

// readFloatingIPs reads those on the balancer, the one that the Service asks for, and the one that it had before.
func (p *planning) readFloatingIPs(ctx context.Context, o *planner.Observed) error {
	if err := p.readAttachedFloatingIPs(ctx, o); err != nil {
		return err
	}
	o.IgnoreUnappliedAddress()
	floating := &o.Floating
	recorded := p.req.Entry.Address
	asked := o.Settings.Address
	// A port can have several. The one to publish is the one asked for, else the one recorded.
	moveToFront(floating.Attached, recorded)
	isAttached := moveToFront(floating.Attached, asked)

	var err error
	if asked.Is4() && !o.Settings.Internal && !isAttached {
		if floating.Requested, err = p.network.FloatingIPAt(ctx, asked); err != nil {
			return err
		}
	}
	isPublicAgain := len(floating.Attached) == 0 && o.IsPublic() && p.req.Entry.HasServed()
	if isPublicAgain || p.req.Task == pass.Release {
		if floating.SetAside, err = p.network.FloatingIPsDescribed(ctx, o.Identity.SetAsideDescription()); err != nil {
			return err
		}
		floating.SetAside = slices.DeleteFunc(floating.SetAside, func(ip neutron.FloatingIP) bool { return ip.PortID != "" })
	}
	if !recorded.Is4() || slices.Contains(planner.AddressesOf(o.Balancer, floating.Attached), recorded) {
		return nil
	}
	floating.LostPublicAddress = placement.InStatus(o.Service, recorded)
	previous, err := p.network.FloatingIPAt(ctx, recorded)
	p.addressIsGone = previous == nil && err == nil && p.req.Entry.ServedID != "" && !o.Settings.Internal
	if previous == nil || previous.PortID != "" {
		return err
	}
	// Anyone can write the annotation, so it does not show by itself that the address was the Service's.
	if floating.LostPublicAddress || o.WasAllocatedForService(*previous) {
		floating.Previous = previous
	}
	return nil
}

func moveToFront(ips []neutron.FloatingIP, address netip.Addr) (found bool) {
	i := slices.IndexFunc(ips, func(ip neutron.FloatingIP) bool { return ip.Address == address })
	if i > 0 {
		slices.Reverse(ips[:i+1])
	}
	return i >= 0
}

// checkCertificate asks the region's own Barbican for a certificate that no
// listener has yet, whatever host the reference names.
func (p *planning) checkCertificate(ctx context.Context, o *planner.Observed) error {
	ref := o.Settings.TLSRef
	hasTCPPort := slices.ContainsFunc(o.Service.Spec.Ports, func(port corev1.ServicePort) bool { return lbaas.Transport(port.Protocol) == lbaas.TCP })
	willBeUsed := ref != "" && hasTCPPort && o.Caps.Has(planner.TLSListeners)
	isInUse := slices.ContainsFunc(o.Listeners, func(l *lbaas.Listener) bool { return l.TLSRef == ref })
	if !willBeUsed || isInUse || o.Settings.Config.ContainerStore == config.StoreExternal {
		return nil
	}
	kind := path.Base(path.Dir(ref))
	if kind != "containers" && kind != "secrets" {
		return fmt.Errorf("%s is %q: it must end in containers/ID or secrets/ID, unless container-store is external", settings.KeyTLS, ref)
	}
	barbican, err := p.reconciler.region.Service(ctx, "key-manager")
	if err == nil {
		_, err = rest.Get[string](ctx, barbican, "status", kind, path.Base(ref))
	}
	if err != nil {
		// Only the text is kept, or Barbican's 404 could be taken to mean that the balancer has gone.
		return fmt.Errorf("%s is %q, which Barbican does not confirm: %s", settings.KeyTLS, ref, err.Error())
	}
	return nil
}
