package planner_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
)

// allocations counts those of a plan on ovn, where each port needs a rule for each source range.
func allocations(ports, ranges, nodes int) float64 {
	o := observe(ovn, managedGroups, func(o *planner.Observed) {
		for i := 1; i < ports; i++ {
			servedPort(80 + i)(o)
		}
		for i := range ranges {
			o.Service.Spec.LoadBalancerSourceRanges = append(o.Service.Spec.LoadBalancerSourceRanges, fmt.Sprintf("172.16.%d.0/24", i))
		}
		for i := range nodes {
			joins(fmt.Sprint("east-new", i), fmt.Sprint("10.0.1.", i))(o)
		}
	})
	return testing.AllocsPerRun(3, func() {
		balancerSteps(o)
		demand := planner.GroupDemand{}.Plus(groupNeeds(o), "east", false)
		planner.GroupSteps(o.Identity, demand.Group(nil), planner.ObservedGroup{})
	})
}

func TestAllocationsGrowNoFasterThanPortsAndSourceRanges(t *testing.T) {
	base := allocations(10, 10, 10)
	assert.Less(t, allocations(100, 10, 10), 11*base, "ten times the ports")
	assert.Less(t, allocations(10, 100, 10), 11*base, "ten times the source ranges")
	assert.Less(t, allocations(10, 10, 100), 1.5*base, "ten times the Nodes, which all need the same rules")
}
