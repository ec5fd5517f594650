package loadbalancer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/regionstack/regionstack/instances"
	"github.com/regionstack/regionstack/internal/kubenode"
	"github.com/regionstack/regionstack/regions"
)

// node is a Node, and what is known of its server.
type node struct {
	*corev1.Node
	// Location is zero unless the server is known to be in a region of ours.
	instances.Location
	standing standing
	// outage is the failure of OpenStack that hides the server, if there is one.
	outage error
}

// standing says how much is known of a Node's region.
type standing int

const (
	// resolved Nodes are at their Location. One that has none, as on bare metal, is local everywhere.
	resolved standing = iota
	// unserved Nodes are in a region that the config lacks.
	unserved
	// unresolved Nodes may be anywhere, so they neither join nor leave.
	unresolved
)

func (n node) in(region string) bool { return n.Region != nil && n.Region.Name() == region }

func (n node) remoteFrom(region string) bool {
	return n.standing == unserved || n.Region != nil && !n.in(region)
}

func (n node) address(family corev1.IPFamily) netip.Addr {
	for _, ip := range ipsOf(n.Node) {
		if familyOf(ip) == family {
			return ip
		}
	}
	return netip.Addr{}
}

// ipsOf returns the addresses at which a Node can be a member, the best first.
func ipsOf(n *corev1.Node) []netip.Addr {
	return kubenode.IPs(n, corev1.NodeInternalIP, corev1.NodeExternalIP)
}

func familyOf(a netip.Addr) corev1.IPFamily {
	if a.Is4() {
		return corev1.IPv4Protocol
	}
	return corev1.IPv6Protocol
}

// locateNodes orders the Nodes by name, so that no choice depends on the order they came in.
func (c *call) locateNodes(ctx context.Context) {
	c.nodes = make([]node, len(c.given))
	for i, given := range c.given {
		c.nodes[i] = c.resolve(ctx, given)
	}
	slices.SortFunc(c.nodes, func(a, b node) int { return strings.Compare(a.Name, b.Name) })
}

func (lb *LoadBalancer) resolve(ctx context.Context, given *corev1.Node) node {
	if kubenode.Uninitialized(given) && given.Spec.ProviderID == "" {
		return node{Node: given, standing: unresolved} // The framework calls again when it has its ID.
	}
	at, err := lb.locate(ctx, given)
	n := node{Node: given, Location: at, standing: resolved}
	switch {
	case errors.Is(err, regions.ErrUnknownRegion):
		n.standing = unserved
	case err != nil && !errors.Is(err, instances.ErrUnmanaged) && len(lb.names) > 1:
		n.standing = unresolved
	}
	if _, ok := errors.AsType[*regions.Error](err); ok {
		n.outage = fmt.Errorf("a Node's server cannot be found for now: %s", err.Error())
	}
	return n
}

// located is an answer of Locate.
type located struct {
	instances.Location
	err error
}

// locate keeps the answer for a Node without a provider ID for a while, since
// that takes a search by name, and every Service asks.
func (lb *LoadBalancer) locate(ctx context.Context, n *corev1.Node) (instances.Location, error) {
	if n.Spec.ProviderID != "" {
		return lb.instances.Locate(ctx, n)
	}
	answer, err := lb.searched.Get(ctx, n.Name+"/"+string(n.UID), func(ctx context.Context) (located, error) {
		at, err := lb.instances.Locate(ctx, n)
		if _, outage := errors.AsType[*regions.Error](err); outage {
			return located{}, err
		}
		return located{at, err}, ctx.Err()
	})
	return answer.Location, cmp.Or(err, answer.err)
}

// allNodes returns the cluster's Nodes, as far as we know them.
func (c *call) allNodes() []*corev1.Node {
	if lister := c.nodeLister.Load(); lister != nil {
		listed, _ := (*lister).List(labels.Everything()) // A lister reads memory and does not fail.
		return slices.Concat(listed, c.given)
	}
	return c.given
}
