package health_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/regionstack/regionstack/loadbalancer/internal/health"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
)

func nodes(all ...health.Node) *health.Tally {
	var tally health.Tally
	for _, n := range all {
		tally.Add(n)
	}
	return &tally
}

func Example() {
	west := nodes(health.Node{IsDown: true}, health.Node{LacksEndpoint: true})
	fmt.Println(health.Judge(health.Evidence{Nodes: west}, health.None))
	// Output: NoEndpoints
}

func TestJudge(t *testing.T) {
	var (
		good      = health.Node{}
		down      = health.Node{IsDown: true}
		podless   = health.Node{LacksEndpoint: true}
		unlocated = health.Node{MayNotBeMember: true}
	)
	for name, c := range map[string]struct {
		evidence   health.Evidence
		last, want health.Fault
	}{
		"nothing is known":             {health.Evidence{}, health.NodesNotReady, health.None},
		"no address":                   {health.Evidence{LacksAddress: true, PoolsAreEmpty: true}, "", health.NoBalancer},
		"no group":                     {health.Evidence{LacksAddress: true, AwaitsGroup: true}, "", health.SecurityGroupPending},
		"a new Node lacks the group":   {health.Evidence{AwaitsGroup: true}, "", health.None},
		"empty pools":                  {health.Evidence{PoolsAreEmpty: true, Nodes: nodes(good)}, "", health.NoMembers},
		"one good Node is enough":      {health.Evidence{Nodes: nodes(down, podless, good)}, "", health.None},
		"all Nodes down":               {health.Evidence{Nodes: nodes(down, down), MembersAreDown: true}, "", health.NodesNotReady},
		"all Nodes gone":               {health.Evidence{Nodes: nodes()}, "", health.NodesNotReady},
		"the Pod is on a dead Node":    {health.Evidence{Nodes: nodes(down, podless)}, "", health.NoEndpoints},
		"monitors":                     {health.Evidence{Nodes: nodes(good), MembersAreDown: true}, "", health.MembersDown},
		"doubt withdraws nothing":      {health.Evidence{Nodes: nodes(down, unlocated)}, "", health.None},
		"doubt brings nothing back":    {health.Evidence{Nodes: nodes(down, unlocated)}, health.NodesNotReady, health.NodesNotReady},
		"the members may be elsewhere": {health.Evidence{Nodes: nodes(), MayHaveOtherMembers: true}, "", health.None},
	} {
		assert.Equal(t, c.want, health.Judge(c.evidence, c.last), name)
	}
}

func TestDamper(t *testing.T) {
	const ok, down, podless = health.None, health.NodesNotReady, health.NoEndpoints
	type faults = []health.Fault
	for name, c := range map[string]struct {
		damper          health.Damper
		observed, shown faults // One every 10 seconds.
	}{
		"an outage shows at once":      {health.Resume(ok), faults{ok, down}, faults{ok, down}},
		"its end waits":                {health.Resume(down), faults{ok, ok, ok, ok}, faults{down, down, down, ok}},
		"flapping stays out":           {health.Resume(ok), faults{down, ok, podless, ok, ok, down}, slices.Repeat(faults{down}, 6)},
		"the first Pods do not wait":   {health.Damper{}, faults{health.NoBalancer, podless, ok}, faults{health.NoBalancer, podless, ok}},
		"a new balancer does not wait": {health.Resume(ok), faults{health.NoBalancer, ok}, faults{health.NoBalancer, ok}},
		"another lasting outage shows": {health.Resume(down), slices.Repeat(faults{podless}, 4), faults{down, down, down, podless}},
	} {
		var shown faults
		for i, fault := range c.observed {
			again := c.damper.Observe(fault, time.Unix(int64(10*i), 0), health.RecoveryTime)
			assert.Equal(t, c.damper.Shown == fault, again.IsZero(), name)
			shown = append(shown, c.damper.Shown)
		}
		assert.Equal(t, c.shown, shown, name)
	}
}

func TestDrains(t *testing.T) {
	type drains = map[string]planner.Drain
	good := health.Node{Name: "b"}
	for name, c := range map[string]struct {
		nodes   []health.Node
		isLocal bool
		want    drains
	}{
		"cordoned":                  {[]health.Node{{Name: "a", IsCordoned: true}, good}, false, drains{"a": {Cause: planner.Cordoned}}},
		"not Ready":                 {[]health.Node{{Name: "a", IsDown: true}, good}, false, drains{"a": {Cause: planner.NotReady}}},
		"leaving, with its Pod":     {[]health.Node{{Name: "a", IsLeaving: true}, good}, true, drains{"a": {Cause: planner.Leaving}}},
		"cordoned, with its Pod":    {[]health.Node{{Name: "a", IsCordoned: true}, good}, true, drains{}},
		"cordoned, without its Pod": {[]health.Node{{Name: "a", IsCordoned: true, LacksEndpoint: true}, good}, true, drains{"a": {Cause: planner.Cordoned}}},
		"the last that works": {
			[]health.Node{{Name: "a", IsCordoned: true}, {Name: "b", IsDown: true}}, false, drains{"a": {Cause: planner.Cordoned, IsLastResort: true}, "b": {Cause: planner.NotReady}},
		},
		"the last with a Pod": {[]health.Node{{Name: "a", IsLeaving: true}, {Name: "b", LacksEndpoint: true}}, true, drains{"a": {Cause: planner.Leaving, IsLastResort: true}}},
		"none works":          {[]health.Node{{Name: "a", IsDown: true}}, false, nil},
	} {
		assert.Equal(t, c.want, health.Drains(c.nodes, *nodes(c.nodes...), c.isLocal), name)
	}
}
