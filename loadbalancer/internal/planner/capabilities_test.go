package planner_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
)

// The cases are those of "Backends" in docs/loadbalancers.md.
func TestCapabilities(t *testing.T) {
	for _, c := range []struct {
		feature planner.Feature
		since   int
		onOVN   bool
	}{
		{planner.UDPPorts, 1, true}, {planner.SCTPPorts, 23, true}, {planner.Tags, 5, true}, {planner.DualStack, 26, false},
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

func TestWhatOVNGainsWithEachRelease(t *testing.T) {
	for since, features := range map[int][]planner.Feature{
		30: {planner.ProbesFromOwnPort},
		27: {planner.ListenersBesideMonitors, planner.WritesToPendingMonitors, planner.MonitorWritesFinish},
		28: {planner.DualStack},
	} {
		for _, feature := range features {
			assert.True(t, observe(ovn, octavia(since)).Caps.Has(feature), feature)
			assert.False(t, observe(ovn, octavia(since-1)).Caps.Has(feature), feature)
		}
	}
}

// A test for a provider anywhere else would escape the table in features.go.
func TestOnlyTheTableNamesProviders(t *testing.T) {
	files, err := filepath.Glob("../*/*.go")
	require.NoError(t, err)
	var naming []string
	for _, file := range files {
		source, err := os.ReadFile(file)
		require.NoError(t, err)
		if !strings.HasSuffix(file, "_test.go") && regexp.MustCompile(`"ovn"|"amphora"|API\.Minor|API\.Neutron`).Match(source) {
			naming = append(naming, filepath.Base(file))
		}
	}
	assert.Equal(t, []string{"capabilities.go"}, naming)
}
