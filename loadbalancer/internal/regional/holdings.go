package regional

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/internal/openstack/neutron"
	"github.com/regionstack/regionstack/internal/openstack/neutronclient"
	"github.com/regionstack/regionstack/internal/openstack/nova"
	"github.com/regionstack/regionstack/internal/openstack/rest"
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

	backend backend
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
		if err := in.readChildrenIfOfCluster(ctx, b, clusterID); err != nil {
			return err
		}
		// A Neutron-LBaaS that only passes requests on to Octavia lists the same balancers.
		if !slices.ContainsFunc(h.Balancers, func(known HeldBalancer) bool { return known.ID == b.ID }) {
			h.Balancers = append(h.Balancers, HeldBalancer{b, in.api, in})
		}
	}
	return nil
}

func (in backend) readChildrenIfOfCluster(ctx context.Context, b *lbaas.Balancer, clusterID string) error {
	isOfCluster := slices.Contains(ownership.OriginOfBalancer(b).ClusterIDs, clusterID)
	if !isOfCluster || b.Status == lbaas.PendingDelete {
		return nil
	}
	if err := in.read.ReadListeners(ctx, b); err != nil {
		return err
	}
	return in.read.ReadPools(ctx, b, b.Listeners, false)
}

// Reread reads a few balancers, floating IPs and groups again, and leaves out those that have gone.
// It adds the floating IPs that the balancers have now.
func (r *Reconciler) Reread(ctx context.Context, old Holdings, clusterID string) (*Holdings, error) {
	service, err := r.region.Network(ctx)
	if err != nil {
		return nil, err
	}
	network := neutronclient.Client{ServiceClient: service}
	h := &Holdings{PortsByGroup: map[string][]neutron.Port{}}
	for _, b := range old.Balancers {
		if err := rereadBalancer(ctx, network, h, b, clusterID); err != nil {
			return nil, err
		}
	}
	for _, ip := range old.FloatingIPs {
		now, err := network.FloatingIPAt(ctx, ip.Address)
		if err != nil {
			return nil, err
		}
		h.FloatingIPs = slices.DeleteFunc(h.FloatingIPs, func(known neutron.FloatingIP) bool { return known.ID == ip.ID })
		if now != nil {
			h.FloatingIPs = append(h.FloatingIPs, *now)
		}
	}
	for _, g := range old.Groups {
		now, err := network.Group(ctx, g.ID)
		if errors.Is(err, rest.ErrNotFound) {
			continue
		} else if err != nil {
			return nil, err
		}
		h.Groups = append(h.Groups, now)
		if h.PortsByGroup[g.ID], err = network.PortsIn(ctx, g.ID); err != nil {
			return nil, err
		}
	}
	return h, nil
}

func rereadBalancer(ctx context.Context, network neutronclient.Client, h *Holdings, old HeldBalancer, clusterID string) error {
	in := old.backend
	b, err := in.read.Get(ctx, old.ID)
	if errors.Is(err, rest.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	h.Balancers = append(h.Balancers, HeldBalancer{b, in.api, in})
	if b.Status != lbaas.PendingDelete && b.PortID != "" {
		attached, err := network.FloatingIPsOn(ctx, b.PortID)
		if err != nil {
			return err
		}
		h.FloatingIPs = append(h.FloatingIPs, attached...)
	}
	return in.readChildrenIfOfCluster(ctx, b, clusterID)
}

// RunningMembers says, by a balancer's ID, which of its members may be running: a server of this region, or one outside it.
// It looks only at the balancers whose children have been read.
//
// Any network counts, since a member's subnet need not be that of its server.
func (r *Reconciler) RunningMembers(ctx context.Context, balancers []HeldBalancer) (map[string]string, error) {
	service, err := r.region.Network(ctx)
	if err != nil {
		return nil, err
	}
	var all []netip.Addr
	for _, b := range balancers {
		all = append(all, memberAddresses(b.Balancer)...)
	}
	slices.SortFunc(all, netip.Addr.Compare)
	network := neutronclient.Client{ServiceClient: service}
	ports, err := network.PortsAt(ctx, slices.Compact(all))
	if err != nil || len(all) == 0 {
		return nil, err
	}
	subnets, err := network.Subnets(ctx)
	if err != nil {
		return nil, err
	}
	isElsewhere := func(a netip.Addr) bool {
		return !slices.ContainsFunc(subnets, func(s neutron.Subnet) bool { return s.CIDR.Contains(a) })
	}

	found, isRunning := map[string]string{}, map[string]bool{}
	for _, b := range balancers {
		addresses := memberAddresses(b.Balancer)
		if at := slices.IndexFunc(addresses, isElsewhere); at >= 0 {
			found[b.ID] = "at " + addresses[at].String() + ", outside this region"
		}
		for _, serverID := range serversAt(ports, addresses) {
			if _, isKnown := isRunning[serverID]; !isKnown {
				if isRunning[serverID], err = r.serverRuns(ctx, serverID); err != nil {
					return nil, fmt.Errorf("cannot tell whether server %s, a member of load balancer %s, is running: %w", serverID, b.ID, err)
				}
			}
			if isRunning[serverID] {
				found[b.ID] = "the running server " + serverID
				break
			}
		}
	}
	return found, nil
}

func memberAddresses(b *lbaas.Balancer) (all []netip.Addr) {
	for _, l := range b.Listeners {
		for _, m := range l.PoolOrZero().Members {
			all = append(all, m.Address)
		}
	}
	return all
}

// serversAt returns the IDs of the servers whose ports have one of the addresses.
func serversAt(ports []neutron.Port, addresses []netip.Addr) (ids []string) {
	for _, port := range ports {
		isOfServer := port.DeviceID != "" && strings.HasPrefix(port.DeviceOwner, "compute:")
		hasAddress := slices.ContainsFunc(port.FixedIPs, func(ip neutron.FixedIP) bool { return slices.Contains(addresses, ip.Address) })
		if isOfServer && hasAddress {
			ids = append(ids, port.DeviceID)
		}
	}
	return ids
}

// serverRuns asks for the server by its ID, because Nova's lists leave out the servers of a cell that is down.
func (r *Reconciler) serverRuns(ctx context.Context, id string) (bool, error) {
	compute, err := r.region.Compute(ctx)
	if err != nil {
		return false, err
	}
	type server struct {
		nova.State
		ID string
	}
	found, err := rest.GetServer(ctx, compute, id, func(s *server) string { return s.ID })
	if errors.Is(err, rest.ErrNotFound) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return !found.IsPoweredOff(), nil
}

// Take takes one step. neutron says which backend it is for, if it is for a balancer.
func (r *Reconciler) Take(ctx context.Context, neutron bool, step planner.Step) error {
	if _, err := (writer{reconciler: r, neutron: neutron, created: &created{}}).take(ctx, []planner.Step{step}); err != nil {
		return describeFailure(step, err)
	}
	return nil
}
