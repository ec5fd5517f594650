package nodes_test

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/regionstack/regionstack/loadbalancer/internal/health"
	"github.com/regionstack/regionstack/loadbalancer/internal/nodes"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

type edit func(*corev1.Node, *planner.Node)

// node has the label pool=web. Its region is the first four letters of its name.
func node(name string, edits ...edit) []nodes.Node {
	object := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"pool": "web"}}}
	located := planner.Node{
		Name: name, Labels: object.Labels, Addresses: []netip.Addr{netip.MustParseAddr("10.0.0.1")},
		Location: planner.InConfiguredRegion, Region: name[:4], ServerID: name,
	}
	for _, edit := range edits {
		edit(object, &located)
	}
	return []nodes.Node{nodes.Watched(object, located)}
}

func cordoned(n *corev1.Node, _ *planner.Node)   { n.Spec.Unschedulable = true }
func relabelled(n *corev1.Node, _ *planner.Node) { n.Labels["pool"] = "batch" }
func tainted(n *corev1.Node, _ *planner.Node) {
	n.Spec.Taints = []corev1.Taint{{Key: "ToBeDeletedByClusterAutoscaler"}}
}

func twoRegions() *nodes.Index {
	return new(nodes.Index).With(append(node("east-1"), node("west-1")...), nil)
}

// A change in one region leaves another region's selection as it is.
func Example() {
	before := twoRegions()
	east := before.Select(nodes.Filter{Region: "east"})
	after := before.With(node("west-2"), nil)
	fmt.Println(after.Select(nodes.Filter{Region: "east"}) == east, after.HasChangedIn("east"), after.HasChangedIn("west"))
	// Output: true false true
}

func TestWhichChangesGiveOtherMembers(t *testing.T) {
	east := nodes.Filter{Region: "east"}
	web := nodes.Filter{Region: "east", Selector: settings.Selector{"pool": "web"}}
	for name, c := range map[string]struct {
		changed []nodes.Node
		gone    []string
		filter  nodes.Filter
		want    bool
	}{
		"a local Node joins":                       {node("east-2"), nil, east, true},
		"a local Node leaves":                      {nil, []string{"east-1"}, east, true},
		"its address changes":                      {node("east-1", func(_ *corev1.Node, n *planner.Node) { n.Addresses[0] = n.Addresses[0].Next() }), nil, east, true},
		"it is cordoned":                           {node("east-1", cordoned), nil, east, false},
		"it is tainted for removal":                {node("east-1", tainted), nil, east, true},
		"it is tainted, and is to be drained":      {node("east-1", tainted), nil, nodes.Filter{Region: "east", KeepsLeaving: true}, false},
		"a label changes":                          {node("east-1", relabelled), nil, east, false},
		"a selected label changes":                 {node("east-1", relabelled), nil, web, true},
		"a Node joins that is not selected":        {node("east-2", relabelled), nil, web, false},
		"a remote Node joins":                      {node("west-2"), nil, east, false},
		"a remote Node joins, and may be a member": {node("west-2"), nil, nodes.Filter{AllRegions: true}, true},
		"a Node has only just registered":          {[]nodes.Node{nodes.Given(planner.Node{Uninitialized: true, Location: planner.Unknown})}, nil, east, false},
	} {
		index := twoRegions()
		before := index.Select(c.filter)
		assert.Equal(t, c.want, index.With(c.changed, c.gone).Select(c.filter).Fingerprint != before.Fingerprint, name)
	}
}

func TestTheHealthOfEarlierMembers(t *testing.T) {
	registeredAgain := func(n *corev1.Node, _ *planner.Node) { n.UID, n.CreationTimestamp = "new", metav1.Now() }
	for name, c := range map[string]struct {
		changed   []nodes.Node
		gone      []string
		endpoints sets.Set[string]
		want      health.Tally
	}{
		"a later Node is no member":    {node("east-2"), nil, nil, health.Tally{Members: 1, Ready: 1, Working: 1}},
		"the member has gone":          {nil, []string{"east-1"}, nil, health.Tally{Members: 1}},
		"it has registered again":      {node("east-1", registeredAgain), nil, nil, health.Tally{Members: 1, Ready: 1, Working: 1}},
		"another server has its name":  {node("east-1", func(_ *corev1.Node, n *planner.Node) { n.ServerID = "other" }), nil, nil, health.Tally{Members: 1}},
		"the endpoints are all remote": {nil, nil, sets.New("west-1"), health.Tally{Members: 1, Ready: 1}},
	} {
		index := twoRegions()
		members := index.Select(nodes.Filter{Region: "east"})
		assert.Equal(t, c.want, index.With(c.changed, c.gone).Roster(members, nodes.Doubts{}).Tally(c.endpoints), name)
	}
}
