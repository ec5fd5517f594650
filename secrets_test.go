package regionstack_test

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack"
	"github.com/regionstack/regionstack/openstacktest"
)

func TestNoPartOfACloudPrintsItsPassword(t *testing.T) {
	const password = "correct-horse"
	openstack := openstacktest.New(t, "east")
	openstack.Region("east").SetPassword(password)
	cfg := openstack.Config()
	cfg.Regions[0].Route.RouterID = "0b5e1c52-7c0e-4b53-9d3c-6f1f0a8e2d11"
	cloud, err := regionstack.New(cfg, regionstack.Options{})
	require.NoError(t, err)
	nodes, _ := cloud.InstancesV2()
	balancers, _ := cloud.LoadBalancer()
	routes, _ := cloud.Routes()

	for _, part := range []any{cloud, cloud.Regions(), cloud.Metrics(), nodes, balancers, routes} {
		require.NotNil(t, part)
		var text strings.Builder
		for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d", "%t"} {
			fmt.Fprintf(&text, verb, part)
		}
		slog.New(slog.NewMultiHandler(slog.NewTextHandler(&text, nil), slog.NewJSONHandler(&text, nil))).Info("", "part", part)
		assert.NotContains(t, text.String(), password, "%T", part)
	}
}
