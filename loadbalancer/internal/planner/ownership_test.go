package planner_test

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// The cases are those of "What is ours" in docs/loadbalancers.md.
func TestOwnership(t *testing.T) {
	const staging = "kube_service_staging_default_web"
	id := observe(set(settings.KeyAdopt, "restored")).Identity
	for _, c := range []struct {
		name        string
		labels      lbaas.Labels
		isAnnotated bool
		want        planner.Ownership
	}{
		{"the mark as a tag", lbaas.Labels{Tags: []string{markPrefix + uid}}, false, planner.Owned},
		{"the mark in the description", lbaas.Labels{Description: description + " " + markPrefix + uid}, false, planner.Owned},
		{"the mark of another Service of this name", lbaas.Labels{Name: name, Tags: []string{markPrefix + "other"}}, true, planner.Foreign},
		{"the mark that adopt gives", lbaas.Labels{Tags: []string{markPrefix + "restored"}}, false, planner.Owned},
		{"named by load-balancer-id", lbaas.Labels{Name: "made by hand"}, true, planner.Owned},
		{"the in-tree name", lbaas.Labels{Name: "a5e7f98ba91bf4a27868351953113164"}, false, planner.Owned},
		{"only the name", lbaas.Labels{Name: name}, false, planner.Unproven},
		{"the name in another cluster", lbaas.Labels{Name: staging}, false, planner.Foreign},
		{"another cluster's, to share", lbaas.Labels{Name: staging, Tags: []string{staging, markPrefix + "other"}}, true, planner.Owned},
		{"a namesake's in our cluster too", lbaas.Labels{Tags: []string{staging, markPrefix + "other", name, markPrefix + "old"}}, true, planner.Foreign},
		{"another Service's name", lbaas.Labels{Name: otherName}, false, planner.Foreign},
	} {
		got, _ := id.Ownership(&lbaas.Balancer{Labels: c.labels}, c.isAnnotated)
		assert.Equal(t, c.want, got, c.name)
	}
}

func TestMembersProveWhoseABalancerIs(t *testing.T) {
	o := observe()
	nodes := []netip.Addr{netip.MustParseAddr("10.0.0.1"), netip.MustParseAddr("10.0.0.2")}
	assert.True(t, planner.OnlyOurMembers(o.Listeners, o.Service, nodes))
	assert.False(t, planner.OnlyOurMembers(o.Listeners, o.Service, nodes[:1]), "a member is not our Node")
	assert.False(t, planner.OnlyOurMembers(o.Listeners, observe(firstPortRemoved).Service, nodes), "the node port is not the Service's")
	assert.False(t, planner.OnlyOurMembers(nil, o.Service, nodes), "there are no members")
}
