package planner

import (
	"net/netip"
	"slices"

	"github.com/regionstack/regionstack/internal/openstack/neutron"
)

// ServerAddress is one address of a server. The port that has it gets the security group.
type ServerAddress struct {
	ServerID string
	Address  netip.Addr
}

// Opening is what one balancer needs of the security group on the Nodes of one region.
type Opening struct {
	Rules   []neutron.Rule
	Servers []ServerAddress
	// Restricts is true if the rules enforce source ranges, or keep a Service internal.
	Restricts bool
}

// Equal reports whether two openings ask for the same.
func (a *Opening) Equal(b *Opening) bool {
	if a == b {
		return true
	}
	return a.Restricts == b.Restricts && slices.Equal(a.Rules, b.Rules) && slices.Equal(a.Servers, b.Servers)
}

// GroupNeeds is what one balancer needs of the security groups in all regions.
// The zero value means that this is not known.
type GroupNeeds struct {
	// Openings holds them by the region of the Nodes. It is nil if none could be computed.
	Openings map[string]*Opening
	// Complete is true if the balancer needs no more than Openings.
	Complete bool
}

// NoGroupNeeds is for a region that has no balancer, or does not manage security groups.
func NoGroupNeeds() GroupNeeds { return GroupNeeds{Complete: true} }

// GroupDemand is what several balancers need of the security group in one region.
// The zero value asks for no group.
type GroupDemand struct {
	Openings []*Opening
	// Incomplete is true if a balancer may need more than Openings. Nothing is then
	// removed from the group, except rules that undo a restriction.
	Incomplete bool
	// AnyRuleMayBeNeeded is true if a balancer that takes members from all regions
	// could not be read. Then no rule is removed at all.
	AnyRuleMayBeNeeded bool
}

// Plus returns the demand on a region's group with one more balancer's needs.
// takesAllRegions says that this balancer has member-regions: all.
func (d GroupDemand) Plus(needs GroupNeeds, region string, takesAllRegions bool) GroupDemand {
	if opening := needs.Openings[region]; opening != nil {
		d.Openings = append(slices.Clip(d.Openings), opening)
	}
	if !needs.Complete {
		d.Incomplete = true
		if needs.Openings == nil && takesAllRegions {
			d.AnyRuleMayBeNeeded = true
		}
	}
	return d
}

// SameOpenings reports whether two demands ask for the same rules and ports.
func (d GroupDemand) SameOpenings(other GroupDemand) bool {
	return slices.EqualFunc(d.Openings, other.Openings, (*Opening).Equal)
}

// Equal reports whether two demands lead to the same steps.
func (d GroupDemand) Equal(other GroupDemand) bool {
	return d.SameOpenings(other) && d.Incomplete == other.Incomplete && d.AnyRuleMayBeNeeded == other.AnyRuleMayBeNeeded
}

// Servers returns those whose ports need the group.
func (d GroupDemand) Servers() (all []ServerAddress) {
	for _, opening := range d.Openings {
		all = append(all, opening.Servers...)
	}
	return all
}

// Group returns the group that meets the demand, or nil if none is needed. ports holds the ports of Servers.
func (d GroupDemand) Group(ports map[netip.Addr]neutron.Port) *DesiredGroup {
	if len(d.Openings) == 0 {
		return nil
	}
	group := &DesiredGroup{}
	for _, opening := range d.Openings {
		group.Rules = append(group.Rules, opening.Rules...)
		if opening.Restricts && !d.AnyRuleMayBeNeeded {
			group.Restricts = true
		}
	}
	for _, port := range ports {
		if port.Filtered() {
			group.PortIDs = append(group.PortIDs, port.ID)
		}
	}
	slices.Sort(group.PortIDs)
	group.PortIDs = slices.Compact(group.PortIDs)
	return group
}
