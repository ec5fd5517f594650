package routes

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/instances"
	"github.com/regionstack/regionstack/internal/kubenode"
	"github.com/regionstack/regionstack/internal/openstack/neutron"
	"github.com/regionstack/regionstack/providerid"
	"github.com/regionstack/regionstack/regions"
)

// route is a route of the router. A part that does not parse is zero, and matches nothing.
type route struct {
	neutron.Route
	to  netip.Prefix
	via netip.Addr
}

func parseRoute(raw neutron.Route) route {
	to, _ := netip.ParsePrefix(raw.Destination)
	via, _ := netip.ParseAddr(raw.NextHop)
	return route{raw, to, via}
}

// topology is what seldom changes about the router and its Neutron.
type topology struct {
	subnets       []neutron.Subnet
	atomic, pairs bool
}

// subnetOf returns the ID of the router's subnet that holds an address, or "".
func (t topology) subnetOf(a netip.Addr) string {
	if i := slices.IndexFunc(t.subnets, func(s neutron.Subnet) bool { return s.CIDR.Contains(a) }); i >= 0 {
		return t.subnets[i].ID
	}
	return ""
}

// portAt picks the port that a next hop leads to. Other networks may use the same address.
func (t topology) portAt(ports []neutron.Port, a netip.Addr) (neutron.Port, bool) {
	subnet := t.subnetOf(a)
	if i := slices.IndexFunc(ports, func(p neutron.Port) bool { return subnet != "" && p.SubnetOf(a) == subnet }); i >= 0 {
		return ports[i], true
	}
	return neutron.Port{}, false
}

// claim is a Node's wish for a route to one of its pod ranges.
type claim struct {
	node, server string
	// via is zero if err says why the Node can have no route from us.
	via netip.Addr
	err error
}

// owns reports whether a port is the Node's. The address of a server that is
// gone may be another's by now. A trunk's subport does not name its server.
func (c claim) owns(p neutron.Port) bool {
	return strings.EqualFold(p.DeviceID, c.server) || p.DeviceOwner == "trunk:subport"
}

// shape is all that tells a route of ours from a stranger's, since routes have no owner.
type shape struct {
	subnet string // of the next hop
	bits   int    // of the destination
}

// view is the cluster as the router meets it.
type view struct {
	topology
	claims map[netip.Prefix]claim
	shapes map[shape]bool
	// unmanaged holds the addresses of Nodes that are not ours.
	unmanaged map[netip.Addr]bool
}

func newView(pool *regions.Pool, t topology, nodes []*corev1.Node) view {
	v := view{t, map[netip.Prefix]claim{}, map[shape]bool{}, map[netip.Addr]bool{}}
	for _, node := range nodes {
		addresses := kubenode.IPs(node, corev1.NodeInternalIP)
		server, err := serverOf(pool, node)
		if errors.Is(err, instances.ErrUnmanaged) {
			for _, a := range addresses {
				v.unmanaged[a] = true
			}
		}
		for _, cidr := range node.Spec.PodCIDRs {
			to, malformed := netip.ParsePrefix(cidr)
			if malformed != nil {
				continue // CreateRoute reports it.
			}
			c := claim{node: node.Name, server: server, err: err}
			if c.err == nil {
				c.via, c.err = t.nextHop(to, addresses)
			}
			if c.err == nil {
				v.shapes[shape{t.subnetOf(c.via), to.Bits()}] = true
			}
			// Of two Nodes with one range, the same must win in every pass.
			if rival, taken := v.claims[to]; !taken || c.node < rival.node {
				v.claims[to] = c
			}
		}
	}
	return v
}

// stale reports whether a route looks like those that we make, and no Node wants it.
func (v view) stale(r route) bool {
	if c, claimed := v.claims[r.to]; claimed && (c.err != nil || c.via == r.via) {
		return false
	}
	return r.to == r.to.Masked() && !v.unmanaged[r.via] && v.shapes[shape{v.subnetOf(r.via), r.to.Bits()}]
}

func (t topology) nextHop(to netip.Prefix, addresses []netip.Addr) (netip.Addr, error) {
	for _, a := range addresses {
		if a.Is4() == to.Addr().Is4() && t.subnetOf(a) != "" {
			return a, nil
		}
	}
	return netip.Addr{}, fmt.Errorf("none of the Node's InternalIPs %v is of that family and on a subnet of the router; "+
		"attach the Node's subnet to the router, or correct [Route] router-id", addresses)
}

// serverOf reads the provider ID alone, so that no Node costs a request.
func serverOf(pool *regions.Pool, node *corev1.Node) (string, error) {
	id, err := providerid.Parse(node.Spec.ProviderID)
	switch {
	case strings.EqualFold(node.Labels[instances.LabelUnmanaged], "true"), errors.Is(err, providerid.ErrForeign):
		return "", instances.ErrUnmanaged
	case err != nil:
		return "", fmt.Errorf("the Node is not initialised: %w", err)
	}
	if _, err := pool.Matching(id.Region()); err != nil {
		return "", instances.ErrUnmanaged
	}
	return id.Server(), nil
}

// isPair reports whether a pair lets the port itself send from a pod range.
func isPair(p neutron.Port, to netip.Prefix) func(neutron.AddressPair) bool {
	return func(pair neutron.AddressPair) bool {
		prefix, err := netip.ParsePrefix(pair.Address)
		return err == nil && prefix == to && strings.EqualFold(pair.MAC, p.MAC)
	}
}

func hasPair(p neutron.Port, to netip.Prefix) bool {
	return slices.ContainsFunc(p.AddressPairs, isPair(p, to))
}

// lacksPair reports whether the port drops what the pods send.
func (t topology) lacksPair(p neutron.Port, to netip.Prefix) bool {
	return t.pairs && p.Filtered() && !hasPair(p, to)
}
