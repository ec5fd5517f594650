package regional

import (
	"context"
	"errors"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/internal/openstack/neutron"
	"github.com/regionstack/regionstack/internal/openstack/neutronclient"
	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
	"github.com/regionstack/regionstack/regions"
)

// This file makes the requests of an inventory, which is about all Services at once.

// Holdings is what the project has in a region, whoever has made it.
type Holdings struct {
	Balancers   []HeldBalancer
	FloatingIPs []neutron.FloatingIP
	Groups      []neutron.Group
	// Ports has only their IDs, names and addresses. It is empty in a region without Octavia.
	Ports []neutron.Port
	// PortsByGroup holds those of the groups of the cluster that Holdings was asked about.
	PortsByGroup map[string][]neutron.Port
}

// HeldBalancer is a balancer with its backend.
type HeldBalancer struct {
	*lbaas.Balancer
	API lbaas.API
}

// Holdings lists the region. For the resources with a cluster's tag, it also reads children and ports. clusterID may be empty.
func (r *Reconciler) Holdings(ctx context.Context, clusterID string) (*Holdings, error) {
	service, err := r.region.Network(ctx)
	if err != nil {
		return nil, err
	}
	project, err := r.region.ProjectID(ctx)
	if err != nil {
		return nil, err
	}
	network := neutronclient.Client{ServiceClient: service}
	h := &Holdings{PortsByGroup: map[string][]neutron.Port{}}
	// The balancers come last. Otherwise the port of one that is being made would look as if it had none.
	if h.Ports, err = network.ProjectPorts(ctx, project); err != nil {
		return nil, err
	}
	if h.FloatingIPs, err = network.ProjectFloatingIPs(ctx, project); err != nil {
		return nil, err
	}
	if h.Groups, err = network.ProjectGroups(ctx, project); err != nil {
		return nil, err
	}
	for _, g := range h.Groups {
		if slices.Contains(ownership.OriginOfGroup(g).ClusterIDs, clusterID) {
			if h.PortsByGroup[g.ID], err = network.PortsIn(ctx, g.ID); err != nil {
				return nil, err
			}
		}
	}

	cfg := r.region.Config().LoadBalancer
	needsOctavia := ptr.Deref(cfg.Enabled, true) && ptr.Deref(cfg.UseOctavia, true)
	err = r.addBalancers(ctx, h, false, clusterID)
	if errors.Is(err, regions.ErrNoEndpoint) && !needsOctavia {
		h.Ports = nil
	} else if err != nil {
		return nil, err
	}
	if err := r.addBalancers(ctx, h, true, clusterID); err != nil && !errors.Is(err, regions.ErrNoEndpoint) {
		return nil, err
	}
	return h, nil
}

func (r *Reconciler) addBalancers(ctx context.Context, h *Holdings, neutron bool, clusterID string) error {
	in, err := r.openBackend(ctx, neutron)
	if err != nil {
		return err
	}
	all, err := in.read.All(ctx)
	if err != nil {
		return err
	}
	for _, b := range all {
		isAskedAbout := slices.Contains(ownership.OriginOfBalancer(b).ClusterIDs, clusterID)
		if isAskedAbout && b.Status != lbaas.PendingDelete {
			if err := in.read.ReadListeners(ctx, b); err != nil {
				return err
			}
			if err := in.read.ReadPools(ctx, b, b.Listeners, false); err != nil {
				return err
			}
		}
		// A Neutron-LBaaS that only passes requests on to Octavia lists the same balancers.
		if !slices.ContainsFunc(h.Balancers, func(known HeldBalancer) bool { return known.ID == b.ID }) {
			h.Balancers = append(h.Balancers, HeldBalancer{b, in.api})
		}
	}
	return nil
}

// Take takes one step. neutron says which backend it is for, if it is for a balancer.
func (r *Reconciler) Take(ctx context.Context, neutron bool, step planner.Step) error {
	if _, err := (writer{reconciler: r, neutron: neutron, created: &created{}}).take(ctx, []planner.Step{step}); err != nil {
		return describeFailure(step, err)
	}
	return nil
}
