package planner_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

func TestWhichNodeChangesAffectARegion(t *testing.T) {
	local := new(node("east-1", "10.0.0.1"))
	remote := new(node("west-1", "10.1.0.1"))
	relabelled := new(*local)
	relabelled.Labels = nil
	for _, c := range []struct {
		name               string
		before, after      *planner.Node
		selector           string
		usesAllNodes, want bool
	}{
		{"a local Node joins", nil, local, "", false, true},
		{"a local Node leaves", local, nil, "", false, true},
		{"its address changes", local, new(node("east-1", "10.0.0.9")), "", false, true},
		{"a label changes", local, relabelled, "", false, false},
		{"a selected label changes", local, relabelled, "name", false, true},
		{"a Node joins that is not selected", nil, relabelled, "name", false, false},
		{"a remote Node joins", nil, remote, "", false, false},
		{"a remote Node joins, and may be a member", nil, remote, "", true, true},
		{"a Node has only just registered", nil, &planner.Node{Uninitialized: true, Location: planner.Unknown}, "", false, false},
	} {
		s := observe(set(settings.KeyNodeSelector, c.selector)).Settings
		assert.Equal(t, c.want, planner.NodeChange{Before: c.before, After: c.after}.Affects("east", s, c.usesAllNodes), c.name)
	}
}
