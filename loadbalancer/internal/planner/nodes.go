package planner

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Node is a Kubernetes Node, and what is known of its server.
type Node struct {
	Name   string
	Labels map[string]string
	// Addresses are those at which it can be a member, the best first.
	Addresses []netip.Addr
	// Uninitialized is true until the node controller has initialised it.
	Uninitialized bool

	Location Location
	// Region and ServerID are set if Location is InConfiguredRegion.
	Region, ServerID string
	// Outage is the failure of OpenStack that hides its server, if there is one.
	Outage error
}

// Drain is why a Node is to get no new connections.
type Drain struct {
	Cause DrainCause
	// IsLastResort is true if the Node still works, while no undrained one does.
	IsLastResort bool
}

// DrainCause has the gravest first.
type DrainCause int

// The causes of a drain.
const (
	// Leaving is for a Node that is shut off, tainted for removal or being deleted.
	Leaving DrainCause = iota
	NotReady
	Cordoned
)

// Location says how much is known of where a Node is.
type Location int

// The locations of a Node.
const (
	// NoServer is for a Node that is no server of ours, such as bare metal. It counts as local in every region.
	NoServer Location = iota
	// InConfiguredRegion is for a Node whose server is in Node.Region.
	InConfiguredRegion
	// InOtherRegion is for a Node in a region that the config lacks.
	InOtherRegion
	// Unknown is for a Node that may be anywhere. It neither joins a pool nor leaves one.
	Unknown
)

// IsIn reports whether the Node's server is known to be in a region.
func (n *Node) IsIn(region string) bool {
	return n.Location == InConfiguredRegion && n.Region == region
}

// IsRemoteFrom reports whether the Node's server is known to be in another region.
func (n *Node) IsRemoteFrom(region string) bool {
	return n.Location == InOtherRegion || (n.Location == InConfiguredRegion && n.Region != region)
}

// HasJustRegistered reports whether the node controller has yet to say where the Node is.
func (n *Node) HasJustRegistered() bool { return n.Uninitialized && n.Location == Unknown }

// Address returns the Node's first address in a family. It is invalid if there is none.
func (n *Node) Address(family corev1.IPFamily) netip.Addr { return firstIn(family, n.Addresses) }

func firstIn(family corev1.IPFamily, addresses []netip.Addr) netip.Addr {
	if i := slices.IndexFunc(addresses, func(a netip.Addr) bool { return FamilyOf(a) == family }); i >= 0 {
		return addresses[i]
	}
	return netip.Addr{}
}

// FamilyOf returns the family of an address.
func FamilyOf(a netip.Addr) corev1.IPFamily {
	if a.Is4() {
		return corev1.IPv4Protocol
	}
	return corev1.IPv6Protocol
}

// FamiliesOf returns the address families of a Service, the primary one first.
func FamiliesOf(svc *corev1.Service) []corev1.IPFamily {
	if len(svc.Spec.IPFamilies) == 0 {
		return []corev1.IPFamily{corev1.IPv4Protocol}
	}
	return svc.Spec.IPFamilies
}
