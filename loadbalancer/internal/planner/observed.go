package planner

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/internal/openstack/neutron"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// Observed is all that the planner decides by, for one Service in one region.
type Observed struct {
	Service  *corev1.Service
	Identity ownership.Identity
	Region   string
	Settings settings.Settings
	Caps     Capabilities
	// Nodes are sorted by name, so that no choice depends on the order in which they came.
	Nodes []Node
	// ClusterAddresses returns those of all Nodes, also of the ones that are excluded from load balancers. Its first call is costly.
	ClusterAddresses func() []netip.Addr
	// Drains holds, by name, those of them that are to get no new connections.
	Drains map[string]Drain
	// Endpoints names the Nodes with a ready endpoint. It is nil unless the Service has Local traffic, and they are watched.
	Endpoints sets.Set[string]
	// Findings holds what was found wrong while reading the annotations and the cloud.
	Findings findings.Findings

	// Balancer is nil if there is none. NewVIP then has the fields that place a new one's addresses.
	Balancer *lbaas.Balancer
	NewVIP   lbaas.Balancer
	// Listeners are the Service's own on the balancer, with their pools, members and monitors.
	Listeners []*lbaas.Listener
	// IsTakeover is true if the Service's status comes from another controller.
	IsTakeover bool
	// ReplacesBalancer is true if the Service has served in the region from another balancer, which has gone.
	ReplacesBalancer bool
	// VIPSubnets has the subnet of the balancer's address in each of its families.
	VIPSubnets map[corev1.IPFamily]string
	Floating   ObservedFloating
	Group      ObservedGroup
	// ManagesGroup is true if the balancer reaches its members through the Service's own security group.
	ManagesGroup bool

	// MemberSubnet is the one that member-subnet-id names, and Ports holds the ports
	// of the region's Nodes by address. Both are read only if members are to be
	// added, or if security groups are managed. The first is also read if HasChoiceOfAddresses.
	MemberSubnet neutron.Subnet
	Ports        map[netip.Addr]neutron.Port
	// Filters is read where the Nodes' own security groups matter.
	Filters NodeFilters
	// VIPPrefixes are those of VIPSubnets. They are read only if they decide among a Node's addresses.
	VIPPrefixes []netip.Prefix
}

// VIPSubnetsOf returns Observed.VIPSubnets for a balancer, which may be nil.
func VIPSubnetsOf(b *lbaas.Balancer) map[corev1.IPFamily]string {
	subnets := map[corev1.IPFamily]string{}
	if b != nil {
		for _, vip := range slices.Backward(b.VIPs()) { // The main address wins.
			subnets[FamilyOf(vip.Address)] = vip.SubnetID
		}
	}
	return subnets
}

func (o *Observed) hasVIPIn(family corev1.IPFamily) bool {
	_, ok := o.VIPSubnets[family]
	return ok
}

func (o *Observed) isDualStack() bool { return len(o.VIPSubnets) > 1 }

// isSoleUser is true for a balancer that is yet to be made.
func (o *Observed) isSoleUser() bool { return o.Balancer == nil || o.Identity.IsSoleUser(o.Balancer) }

// isJoining reports whether the Service is not on a balancer yet: it needs a new one, or asks to share one.
func (o *Observed) isJoining() bool { return o.Balancer == nil || !o.Identity.Uses(o.Balancer) }

// NeedsMemberDetails reports whether the planner needs the members' subnets and
// monitor ports, which cost one more request for each pool.
func (o *Observed) NeedsMemberDetails() bool {
	return o.ManagesGroup || !o.Caps.Has(AnyMemberSubnet) || o.Service.Spec.HealthCheckNodePort != 0
}

// GroupGuardsVIP reports whether the Service's security group is on the balancer's own port, and not on the Nodes'.
func (o *Observed) GroupGuardsVIP() bool {
	if o.Settings.Config.ManageSecurityGroups && o.Caps.Has(GroupOnVIPPort) {
		return true
	}
	return o.Balancer != nil && o.Group.isOn(o.Balancer.PortID)
}

// AddressesOf returns the addresses of some floating IPs, and then those of a balancer, which may be nil.
func AddressesOf(b *lbaas.Balancer, floating []neutron.FloatingIP) (all []netip.Addr) {
	for _, ip := range floating {
		all = append(all, ip.Address)
	}
	if b != nil {
		for _, vip := range b.VIPs() {
			all = append(all, vip.Address)
		}
	}
	return all
}

func setOf[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}
