package planner_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
)

func TestRelease(t *testing.T) {
	noCascade := func(o *planner.Observed) { o.Settings.Config.CascadeDelete = new(false) }
	renamed := func(o *planner.Observed) { o.Balancer.Name = "named by hand" }
	undescribed := func(o *planner.Observed) { o.Balancer.Description = "" }
	olderAddress := func(o *planner.Observed) {
		o.Floating.Attached[0].Created = "2020-01-01T00:00:00"
		o.Service.CreationTimestamp = metav1.Date(2021, 1, 1, 0, 0, 0, 0, time.UTC)
		o.Balancer.Created = "2021-01-01T00:00:01"
	}
	for _, c := range []struct {
		name  string
		edits edits
		want  string
	}{
		{"the address goes before the balancer", nil, "ReleaseFloatingIP DeleteBalancer"},
		{"an error does not block deletion", edits{hasError}, "ReleaseFloatingIP DeleteBalancer"},
		{"nothing is left", edits{noBalancer}, ""},
		{"an unmarked balancer is marked first", edits{unmarked}, "RelabelBalancer ReleaseFloatingIP DeleteBalancer"},
		{"keep-floatingip", edits{keepsIP}, "DescribeFloatingIP DeleteBalancer"},
		{"the user's address", edits{usersAddress}, "DeleteBalancer"},
		{"an address kept from an earlier Service", edits{olderAddress}, "DeleteBalancer"},
		{"without cascade", edits{noCascade}, "ReleaseFloatingIP DeletePool DeleteListener DeleteBalancer"},
		{"in ERROR it goes as a whole", edits{noCascade, inError}, "ReleaseFloatingIP DeleteBalancer"},
		{"shared", edits{shared}, "DeletePool DeleteListener RelabelBalancer"},
		{"renamed by hand", edits{renamed}, "ReleaseFloatingIP DeleteBalancer"},
		{"not made by Kubernetes", edits{renamed, undescribed}, "DeletePool DeleteListener RelabelBalancer"},
	} {
		o := observe(c.edits...)
		steps, err := planner.ReleaseSteps(o, false)
		assert.NoError(t, err, c.name)
		assert.Equal(t, c.want, kinds(steps), c.name)
		assert.Equal(t, observe(c.edits...), o, "%s: planning has changed its input", c.name)
	}
}

func TestLeavingASharedBalancer(t *testing.T) {
	steps, err := planner.ReleaseSteps(observe(shared), true)
	require.NoError(t, err)
	require.Len(t, steps, 3)
	assert.Equal(t, planner.DeleteListener{ID: "listener-80"}, steps[1].Op)
	assert.Equal(t, []string{otherName}, steps[2].Op.(planner.RelabelBalancer).Labels.Tags)

	_, err = planner.ReleaseSteps(observe(shared, inError), true)
	assert.ErrorContains(t, err, "is in ERROR")
}

func TestABalancerInErrorIsReplacedOnlyIfItHasNoClients(t *testing.T) {
	for _, c := range []struct {
		name      string
		edits     edits
		hasServed bool
		want      string
	}{
		{"new", edits{noFloatingIP}, false, "DeleteBalancer"},
		{"it has served", edits{noFloatingIP}, true, ""},
		{"it has a floating IP", nil, false, ""},
		{"shared", edits{noFloatingIP, shared}, false, ""},
		{"unmarked", edits{noFloatingIP, unmarked}, false, ""},
	} {
		steps, err := planner.ReplacementSteps(observe(append(c.edits, inError)...), c.hasServed)
		assert.Equal(t, c.want, kinds(steps), c.name)
		assert.Equal(t, c.want == "", err != nil, "%s: %v", c.name, err)
	}
}
