package loadbalancer

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/google/uuid"
	"go.uber.org/multierr"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
	"github.com/regionstack/regionstack/regions"
)

// Spec describes a standalone balancer: one that has no Service, such as the one for a cluster's API servers.
// Every port passes TCP through, and has a health monitor. The provider, the flavor, the floating
// network and the rest come from each region's [LoadBalancer] section.
type Spec struct {
	// Owner identifies the balancer, in at most 150 bytes. It must be unique in the project,
	// such as a cluster's namespace and name. Another Owner is another balancer.
	Owner string
	// Regions are those that get a balancer.
	Regions []RegionSpec
	Ports   []Port
	// Internal gives the balancers no floating IP.
	Internal bool
	// IPv6 gives the balancers and their members IPv6 addresses, in place of IPv4.
	IPv6 bool
	// SourceRanges says who may connect. Empty means everyone.
	SourceRanges []netip.Prefix
}

// RegionSpec is one region's part of a [Spec].
type RegionSpec struct {
	// Name is that of a region in the pool.
	Name string
	// SubnetID is the subnet of the balancer's own address. Without it, the config's
	// subnet-id is used, and then the members' subnet. It cannot change later.
	SubnetID string
	// Members may be empty. The balancer then needs SubnetID or subnet-id. It has an address, and serves nobody.
	Members []Member
}

// Member is a server behind a standalone balancer, in the balancer's own region.
type Member struct {
	// ServerID shows the member's subnet and security groups. If those would block the
	// balancer's first members, the members get a group of ours, as Nodes do.
	ServerID string
	Address  netip.Addr
}

// Port is a TCP port of a standalone balancer.
type Port struct {
	Port int
	// MemberPort is where the members listen. Zero means the same as Port.
	MemberPort int
}

// checkNames is all that a deletion needs.
func (s Spec) checkNames(pool *regions.Pool) (faults error) {
	isText := utf8.ValidString(s.Owner) && !strings.ContainsFunc(s.Owner, unicode.IsControl) && s.Owner == strings.TrimSpace(s.Owner)
	if s.Owner == "" || len(s.Owner) > ownership.MaxOwner || !isText {
		faults = fmt.Errorf("the Owner is %+.200q: give it 1 to %d bytes of printable text, with no space at either end", s.Owner, ownership.MaxOwner)
	}
	if len(s.Regions) == 0 {
		faults = multierr.Append(faults, errors.New("there are no Regions: name each one that has the balancer, or is to have it"))
	}
	for i, region := range s.Regions {
		_, err := pool.Region(region.Name)
		if slices.ContainsFunc(s.Regions[:i], func(other RegionSpec) bool { return other.Name == region.Name }) {
			err = fmt.Errorf("region %q is listed twice: list it once, with all its members", region.Name)
		}
		faults = multierr.Append(faults, err)
	}
	return faults
}

func (s Spec) checkTraffic() (faults error) {
	fail := func(format string, args ...any) { faults = multierr.Append(faults, fmt.Errorf(format, args...)) }
	if len(s.Ports) == 0 {
		fail("there are no Ports: give at least one")
	}
	isPort := func(number int) bool { return number >= 1 && number <= 65535 }
	for i, port := range s.Ports {
		if !isPort(port.Port) || !isPort(port.memberPort()) {
			fail("the Port %+v is out of range: use numbers from 1 to 65535", port)
		} else if slices.ContainsFunc(s.Ports[:i], func(other Port) bool { return other.Port == port.Port }) {
			fail("the Port %d is listed twice: list it once", port.Port)
		}
	}
	if slices.Contains(s.SourceRanges, netip.Prefix{}) {
		fail("one of the SourceRanges is the zero Prefix: give a range, or leave it out")
	}
	for _, region := range s.Regions {
		for _, member := range region.Members {
			isOfFamily := member.Address.IsValid() && planner.FamilyOf(member.Address.Unmap()) == s.family()
			if uuid.Validate(member.ServerID) != nil || !isOfFamily {
				fail("region %q has the member %+v: give it a server's ID and an %s address", region.Name, member, s.family())
			}
		}
	}
	return faults
}

func (p Port) memberPort() int { return cmp.Or(p.MemberPort, p.Port) }

func (s Spec) family() corev1.IPFamily {
	if s.IPv6 {
		return corev1.IPv6Protocol
	}
	return corev1.IPv4Protocol
}

// service returns the Service that asks for the same as the Spec does in one region.
func (s Spec) service(region RegionSpec) *corev1.Service {
	svc := &corev1.Service{
		ObjectMeta: ownership.StandaloneService(s.Owner),
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, IPFamilies: []corev1.IPFamily{s.family()}},
	}
	svc.Annotations = map[string]string{}
	if s.Internal {
		svc.Annotations[settings.KeyInternal] = "true"
	}
	if region.SubnetID != "" {
		svc.Annotations[settings.KeySubnet] = region.SubnetID
	}
	for _, port := range s.Ports {
		svc.Spec.Ports = append(svc.Spec.Ports, corev1.ServicePort{Protocol: corev1.ProtocolTCP, Port: int32(port.Port), NodePort: int32(port.memberPort())})
	}
	for _, prefix := range s.SourceRanges {
		svc.Spec.LoadBalancerSourceRanges = append(svc.Spec.LoadBalancerSourceRanges, prefix.String())
	}
	return svc
}

// nodes returns a Node for each server, which is named after the server's ID.
func (r RegionSpec) nodes() (all []planner.Node) {
	for _, member := range r.Members {
		i := slices.IndexFunc(all, func(n planner.Node) bool { return n.ServerID == member.ServerID })
		if i < 0 {
			i = len(all)
			all = append(all, planner.Node{Name: member.ServerID, Location: planner.InConfiguredRegion, Region: r.Name, ServerID: member.ServerID})
		}
		all[i].Addresses = append(all[i].Addresses, member.Address.Unmap())
	}
	return all
}
