//go:build e2e

package conformance_test

import (
	"context"
	"crypto/rand"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/internal/rigs/lab"
)

// TestLabCluster boots from an image, since the lab has no Cinder.
func TestLabCluster(t *testing.T) {
	l := lab.Open(t)
	ids, where := l.IDs(t, "west"), gophercloud.EndpointOpts{Region: "west"}
	name := "cluster-" + strings.ToLower(rand.Text()[:8])

	glance := must(openstack.NewImageV2(l.Provider(t, "west-admin"), where))(t)
	setTags := func(tags ...string) error {
		return images.Update(context.Background(), glance, ids.Image, images.UpdateOpts{images.ReplaceImageTags{NewTags: append([]string{}, tags...)}}).Err
	}
	require.NoError(t, setTags(name))
	t.Cleanup(func() { assert.NoError(t, setTags()) })

	c := &cluster{name: name, imageName: "node", imageTag: name, flavorID: ids.Flavor, zone: "az1"}
	c.run(t, l.Provider(t, "west"), where)
}

func TestLabBuilding(t *testing.T) {
	l := lab.Open(t)
	ids := l.IDs(t, "west")
	b := &building{machines: machines{cloud: cloud{region: "west"}, image: ids.Image, flavor: ids.Flavor}}
	b.run(t, l.Region(t, "west").Auth, l.Region(t, "west-other").Auth)
}
