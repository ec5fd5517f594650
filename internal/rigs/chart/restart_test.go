//go:build helm

package chart_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/regions"
)

// offline keeps the logins of a Reload from leaving the process.
var offline = &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return nil, errors.New("offline") }}

// assertRollsOnlyForARestart compares the chart with the library's own verdict, and returns that.
func assertRollsOnlyForARestart(t *testing.T, change string, before, after release) (needsRestart bool) {
	t.Helper()
	pool, err := regions.New(before.config, regions.Options{Transport: offline})
	require.NoError(t, err)
	changes, _ := pool.Reload(t.Context(), after.config) // A new login fails, and the changes still hold.
	needsRestart = len(changes.NeedRestart) > 0
	rolls := !assert.ObjectsAreEqual(before.daemonSet.Spec.Template, after.daemonSet.Spec.Template)
	assert.Equal(t, needsRestart, rolls, "whether the Pods roll for %q; the controller says %q", change, changes.NeedRestart)
	return needsRestart
}

func TestEachKeyRollsThePodsOnlyIfItNeedsARestart(t *testing.T) {
	lines := slices.Collect(strings.Lines(read(t, "../../../config/testdata/every-key.conf")))
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.Contains(line, "/tls/") }) // Those files do not exist.
	whole := render(t, contents(t, strings.Join(lines, "")))
	verdicts := map[bool]int{}
	for i, line := range lines {
		without := strings.Join(slices.Concat(lines[:i], lines[i+1:]), "")
		if _, err := config.Parse([]byte(without), config.Options{}); err == nil && !strings.HasPrefix(line, "[") {
			verdicts[assertRollsOnlyForARestart(t, line, render(t, contents(t, without)), whole)]++
		}
	}
	assert.GreaterOrEqual(t, verdicts[true], 5)
	assert.GreaterOrEqual(t, verdicts[false], 50)
}

func TestChangesOfRegions(t *testing.T) {
	values := read(t, "testdata/regions.yaml")
	before := render(t, values)
	for change, needsRestart := range map[string]bool{
		"global: {regions: [north, south]}":                                      true,
		"global: {region: north, regions: [east]}":                               true,
		"regions: {west: {global: {region: RegionTwo}}}":                         true,
		"regions: {north: {instances: {provider-id-format: legacy}}}":            true,
		"regions: {edge: {global: {auth-url: 'http://e', region: r, token: t}}}": true,

		"global: {regions: 'east, north'}":                               false,
		"global: {token: new}":                                           false,
		"regions: {west: {global: {application-credential-secret: n2}}}": false,
		"regions: {east: {loadBalancer: {drain: true}}}":                 false,
		"regions: {west: {loadBalancer: {enabled: false}}}":              false,
		"regions: {north: {instances: {provider-id-format: regional}}}":  false,
		"loadBalancer: {publish: failover, workers: 3}":                  false,
		"instances: {unregistered-grace: 1h}":                            false,
	} {
		after := render(t, values, "cloudConfig: {"+change+"}")
		assert.Equal(t, needsRestart, assertRollsOnlyForARestart(t, change, before, after), change)
	}

	allOff := render(t, values, "cloudConfig: {loadBalancer: {enabled: false}}")
	westOn := render(t, values, "cloudConfig: {loadBalancer: {enabled: false}, regions: {west: {loadBalancer: {enabled: true}}}}")
	assert.True(t, assertRollsOnlyForARestart(t, "the first load balancers", allOff, westOn))
}

func TestARegionThatACloudsYAMLNames(t *testing.T) {
	daemonSet := func(change string) string {
		out, err := template(t, image+"cloudConfig: {global: {cloud: old}}", "cloudConfig: {"+change+"}")
		require.NoError(t, err)
		return split(t, out)["DaemonSet openstack-cloud-controller-manager"]
	}
	before := daemonSet("")
	assert.NotEqual(t, before, daemonSet("regions: {east: {instances: {zone-prefix: e-}}}"))
	assert.Equal(t, before, daemonSet("regions: {east: {loadBalancer: {drain: true}}}"))
	assert.Equal(t, before, daemonSet("global: {cloud: rotated}"), "a restart would not notice a login to another project")
}
