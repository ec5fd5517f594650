package regional

import (
	"context"
	"errors"
	"net/netip"

	"k8s.io/utils/ptr"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/internal/openstack/neutron"
	"github.com/regionstack/regionstack/internal/openstack/rest"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
	"github.com/regionstack/regionstack/regions"
)

// A pass reads through these two interfaces, so it cannot write. Only the live Executor holds whole clients.
type (
	balancerReader interface {
		Get(ctx context.Context, id string) (*lbaas.Balancer, error)
		Named(ctx context.Context, name string) ([]*lbaas.Balancer, error)
		All(ctx context.Context) ([]*lbaas.Balancer, error)
		Tagged(ctx context.Context, tag string) ([]*lbaas.Balancer, error)
		InStatus(ctx context.Context, status lbaas.Status) ([]*lbaas.Balancer, error)
		ReadListeners(ctx context.Context, b *lbaas.Balancer) error
		ReadPools(ctx context.Context, b *lbaas.Balancer, of []*lbaas.Listener, inFull bool) error
		DownPools(ctx context.Context) (map[string]bool, error)
		HasOnlyBackupsLeft(ctx context.Context, poolID string) (bool, error)
		Providers(ctx context.Context) ([]string, error)
		StatusTree(ctx context.Context, id string) ([]*lbaas.Listener, error)
	}
	networkReader interface {
		ExternalNetworks(ctx context.Context) ([]neutron.Network, error)
		Subnet(ctx context.Context, id string) (neutron.Subnet, error)
		SubnetsOf(ctx context.Context, networkID string) ([]neutron.Subnet, error)
		Port(ctx context.Context, id string) (neutron.Port, error)
		PortsOf(ctx context.Context, serverIDs []string) ([]neutron.Port, error)
		PortsIn(ctx context.Context, groupID string) ([]neutron.Port, error)
		FloatingIPsOn(ctx context.Context, portID string) ([]neutron.FloatingIP, error)
		FloatingIPAt(ctx context.Context, address netip.Addr) (*neutron.FloatingIP, error)
		FloatingIPsDescribed(ctx context.Context, text string) ([]neutron.FloatingIP, error)
		GroupsWithIDs(ctx context.Context, ids []string) ([]neutron.Group, error)
		Group(ctx context.Context, id string) (neutron.Group, error)
		GroupsNamed(ctx context.Context, names ...string) ([]neutron.Group, error)
		GroupsTagged(ctx context.Context, tag string) ([]neutron.Group, error)
		GatewayNetworks(ctx context.Context, subnetID string) ([]string, error)
		RulesAdmitting(ctx context.Context, groupID string) ([]neutron.Rule, error)
	}
)

// backend is the region's Octavia or its Neutron-LBaaS.
type backend struct {
	api  lbaas.API
	read balancerReader
}

func (b backend) hasTags() bool { return planner.Capabilities{API: b.api}.Has(planner.Tags) }

func (r *Reconciler) openBackend(ctx context.Context, neutron bool) (backend, error) {
	client, err := r.backends.Open(ctx, r.region, neutron)
	if err != nil {
		return backend{}, err
	}
	return backend{client.API, client}, nil
}

// prefersNeutron reports whether the region's new balancers go to Neutron-LBaaS.
func (r *Reconciler) prefersNeutron(ctx context.Context, cfg config.LoadBalancer) (bool, error) {
	if ptr.Deref(cfg.UseOctavia, true) {
		return false, nil
	}
	_, err := r.openBackend(ctx, true)
	if errors.Is(err, regions.ErrNoEndpoint) {
		return false, nil
	}
	return err == nil, err
}

// Capabilities returns those of the region's new balancers.
func (r *Reconciler) Capabilities(ctx context.Context) (planner.Capabilities, error) {
	cfg := r.region.Config().LoadBalancer
	b, err := r.preferredBackend(ctx, cfg)
	if err == nil {
		cfg.Provider, err = r.providerForNewBalancer(ctx, b, cfg)
	}
	return planner.CapabilitiesOf(b.api, cfg, nil), err
}

// providerForNewBalancer asks Octavia which providers it has, unless the config or an annotation names one.
func (r *Reconciler) providerForNewBalancer(ctx context.Context, b backend, cfg config.LoadBalancer) (*string, error) {
	if cfg.Provider != nil || b.read == nil || b.api.Neutron {
		return cfg.Provider, nil
	}
	enabled, err := r.providers.Get(ctx, "", func(ctx context.Context) ([]string, error) {
		enabled, err := b.read.Providers(ctx)
		if rest.Refused(err) { // An old Octavia lacks the call, and a policy can forbid it.
			return nil, nil
		}
		return enabled, err
	})
	return new(planner.DefaultProvider(enabled)), err
}

func (r *Reconciler) preferredBackend(ctx context.Context, cfg config.LoadBalancer) (backend, error) {
	neutron, err := r.prefersNeutron(ctx, cfg)
	if err != nil {
		return backend{}, err
	}
	return r.openBackend(ctx, neutron)
}

// HasOutage is [regions.Region.HasOutage].
func (r *Reconciler) HasOutage() bool { return r.region.HasOutage() }

// DownPools returns the IDs of the project's pools whose monitors find every member down. It takes one list.
func (r *Reconciler) DownPools(ctx context.Context) (map[string]bool, error) {
	b, err := r.preferredBackend(ctx, r.region.Config().LoadBalancer)
	if err != nil {
		return nil, err
	}
	return b.read.DownPools(ctx)
}

// HasOnlyBackupsLeft reports whether a pool's monitor finds all members down that are not backups.
func (r *Reconciler) HasOnlyBackupsLeft(ctx context.Context, poolID string) (bool, error) {
	b, err := r.preferredBackend(ctx, r.region.Config().LoadBalancer)
	if err != nil {
		return false, err
	}
	return b.read.HasOnlyBackupsLeft(ctx, poolID)
}

// BalancersInError returns the IDs of the project's balancers in ERROR. It takes one list.
func (r *Reconciler) BalancersInError(ctx context.Context) (map[string]bool, error) {
	neutron, err := r.prefersNeutron(ctx, r.region.Config().LoadBalancer)
	if err != nil {
		return nil, err
	}
	return r.BalancersInStatus(ctx, neutron, lbaas.Failed)
}

// BalancersInStatus returns the IDs of the project's balancers that have a status. It takes one list.
func (r *Reconciler) BalancersInStatus(ctx context.Context, neutron bool, status lbaas.Status) (map[string]bool, error) {
	b, err := r.openBackend(ctx, neutron)
	if err != nil {
		return nil, err
	}
	balancers, err := b.read.InStatus(ctx, status)
	ids := make(map[string]bool, len(balancers))
	for _, balancer := range balancers {
		ids[balancer.ID] = true
	}
	return ids, err
}
