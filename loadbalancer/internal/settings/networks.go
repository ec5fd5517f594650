package settings

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/openstack/neutron"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
)

// Networks is config.Networks once the annotations, the class and the config are merged.
type Networks struct {
	SubnetID, NetworkID string
	// NetworkWins says what to do if the subnet is not in the network. It is true
	// if the network comes from a more specific source, such as an annotation
	// against the config.
	NetworkWins    bool
	MemberSubnetID string
	// NamesMemberSubnet is false if MemberSubnetID is empty, or only follows the config's subnet-id.
	NamesMemberSubnet bool

	FloatingNetworkID string
	FloatingSubnetID  string
	// FloatingSubnetName and FloatingSubnetTags select subnets if FloatingSubnetID is empty.
	FloatingSubnetName, FloatingSubnetTags string
}

// SelectsFloatingSubnets reports whether the subnets of a new floating IP are chosen by name or tag.
func (n Networks) SelectsFloatingSubnets() bool {
	return n.FloatingSubnetName != "" || n.FloatingSubnetTags != ""
}

// FitsFloatingSubnet reports whether a subnet has the name and tags that are asked for.
func (n Networks) FitsFloatingSubnet(subnet neutron.Subnet) bool {
	nameFits, _ := matchName(n.FloatingSubnetName, subnet.Name) // A pattern with an error was reported when it was read.
	return nameFits && matchTags(n.FloatingSubnetTags, subnet.Tags)
}

func (s *Settings) mergeNetworks(region Region, found *findings.Findings) (n Networks) {
	annotated := s.annotatedNetworks
	configured := region.Config.Networks
	class, classExists := region.Config.Classes[s.class]
	if s.class != "" && !classExists {
		found.Fail("%s is %q: the config has the classes %q", KeyClass, s.class, slices.Sorted(maps.Keys(region.Config.Classes)))
	}
	s.noteMissingNetworks(region)

	var subnetRank, networkRank int
	n.SubnetID, subnetRank = firstNonEmpty(annotated.SubnetID, class.SubnetID, configured.SubnetID)
	n.NetworkID, networkRank = firstNonEmpty(annotated.NetworkID, class.NetworkID, configured.NetworkID)
	n.NetworkWins = networkRank < subnetRank
	named, _ := firstNonEmpty(annotated.MemberSubnetID, class.MemberSubnetID, configured.MemberSubnetID)
	n.MemberSubnetID, _ = firstNonEmpty(&named, configured.SubnetID)
	n.NamesMemberSubnet = named != ""

	// For floating IPs the class wins over the annotations, and even an empty annotation replaces the config's value.
	n.FloatingNetworkID, _ = firstNonEmpty(class.FloatingNetworkID, cmp.Or(annotated.FloatingNetworkID, configured.FloatingNetworkID))
	source := configured
	if choosesFloatingSubnet(class) {
		source = class
	} else if choosesFloatingSubnet(annotated) || annotated.FloatingSubnetID != nil {
		source = annotated
	}
	n.FloatingSubnetID = ptr.Deref(source.FloatingSubnetID, "")
	n.FloatingSubnetName = source.FloatingSubnet
	n.FloatingSubnetTags = source.FloatingSubnetTags
	return n
}

// firstNonEmpty returns the first value that is not empty, and its index. If there is none, the index is past the last.
func firstNonEmpty(values ...*string) (value string, rank int) {
	for i, v := range values {
		if ptr.Deref(v, "") != "" {
			return *v, i
		}
	}
	return "", len(values)
}

func choosesFloatingSubnet(n config.Networks) bool {
	return ptr.Deref(n.FloatingSubnetID, "") != "" || n.FloatingSubnet != "" || n.FloatingSubnetTags != ""
}

// noteMissingNetworks calls noteIfMissing for each ID of a network or subnet, in the region's section and in its class.
func (s *Settings) noteMissingNetworks(region Region) {
	section := fmt.Sprintf("[LoadBalancer %q]", region.Name)
	classSection := fmt.Sprintf(`[LoadBalancerClass "%s@%s"]`, s.class, region.Name)
	class := region.Config.Classes[s.class]
	for key, field := range map[string]func(config.Networks) *string{
		KeySubnet:          func(n config.Networks) *string { return n.SubnetID },
		KeyNetwork:         func(n config.Networks) *string { return n.NetworkID },
		KeyMemberSubnet:    func(n config.Networks) *string { return n.MemberSubnetID },
		KeyFloatingNetwork: func(n config.Networks) *string { return n.FloatingNetworkID },
		KeyFloatingSubnet:  func(n config.Networks) *string { return n.FloatingSubnetID },
	} {
		if ptr.Deref(field(class), "") == "" {
			s.noteIfMissing(key, section, field(region.Config.Networks), field(region.DefaultConfig.Networks))
			s.noteIfMissing(key, classSection, field(class), field(region.DefaultConfig.Classes[s.class]))
		}
	}
}
