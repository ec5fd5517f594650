package planner_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
)

// The cases are those of "Backends" in docs/loadbalancers.md.
func TestCapabilities(t *testing.T) {
	for _, c := range []struct {
		feature planner.Feature
		since   int
		onOVN   bool
	}{
		{planner.UDPPorts, 1, true}, {planner.SCTPPorts, 23, true}, {planner.Tags, 5, true}, {planner.DualStack, 26, true},
		{planner.AllowedCIDRs, 12, false}, {planner.DualStackRanges, 27, false},
		{planner.HTTPListeners, 0, false}, {planner.TLSListeners, 0, false}, {planner.ProxyV1, 0, false}, {planner.ProxyV2, 22, false},
		{planner.HTTPProbes, 0, false}, {planner.UDPHTTPProbes, 16, false},
		{planner.Timeouts, 1, false}, {planner.Flavors, 6, false}, {planner.Zones, 14, false},
	} {
		assert.NoError(t, observe(octavia(c.since)).Caps.Require(c.feature))
		assert.False(t, observe(octavia(c.since-1)).Caps.Has(c.feature), c.feature)
		assert.Equal(t, c.onOVN, observe(ovn).Caps.Has(c.feature), c.feature)
		assert.ErrorContains(t, observe(neutronLBaaS).Caps.Require(c.feature), "Neutron-LBaaS")
	}
}
