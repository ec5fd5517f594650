package planner_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/regionstack/regionstack/internal/openstack/neutron"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

func groupNeeds(o *planner.Observed) planner.GroupNeeds {
	return planner.Openings(o, planner.Decide(o), map[string]netip.Prefix{"subnet": netip.MustParsePrefix("10.0.0.0/24")})
}

func TestWhatTheGroupOnTheNodesOpens(t *testing.T) {
	for _, c := range []struct {
		name         string
		edits        edits
		region, want string
	}{
		{"amphora", edits{restricted}, "east", "tcp/30080 10.0.0.0/24"},
		{"Local traffic", edits{localTraffic}, "east", "tcp/32000 10.0.0.0/24, tcp/30080 10.0.0.0/24"},
		{"members in another region", edits{allRegions}, "west", "tcp/30080 10.0.0.0/24"},
		{"ovn", edits{ovn}, "east", "tcp/30080 0.0.0.0/0"},
		{"ovn with source ranges", edits{ovn, restricted}, "east", "tcp/30080 198.51.100.0/24"},
	} {
		var rules []string
		for _, rule := range groupNeeds(observe(append(c.edits, managedGroups)...)).Openings[c.region].Rules {
			rules = append(rules, fmt.Sprintf("%s/%d %s", rule.Protocol, rule.PortMin, rule.Source))
		}
		assert.ElementsMatch(t, strings.Split(c.want, ", "), rules, c.name)
	}
}

func TestGroupSteps(t *testing.T) {
	existing := func(source, portID string) planner.ObservedGroup {
		rule := neutron.Rule{
			ID: "rule", GroupID: "group", Direction: "ingress", EtherType: "IPv4",
			Protocol: "tcp", PortMin: 30080, PortMax: 30080, Source: netip.MustParsePrefix(source),
		}
		return planner.ObservedGroup{
			Groups: []neutron.Group{{ID: "group", Name: groupName, Rules: []neutron.Rule{rule}}},
			Ports:  map[string][]neutron.Port{"group": {{ID: portID}}},
		}
	}
	demand := func(all ...edit) planner.GroupDemand {
		return planner.GroupDemand{}.Plus(groupNeeds(observe(append(all, managedGroups)...)), "east", false)
	}
	ports := map[netip.Addr]neutron.Port{netip.MustParseAddr("10.0.0.1"): {ID: "port"}}
	narrowed := demand(ovn, restricted)
	openToAll := existing("0.0.0.0/0", "port")
	for _, c := range []struct {
		name   string
		demand planner.GroupDemand
		have   planner.ObservedGroup
		// before and after are the steps on either side of those for the members.
		before, after string
	}{
		{"converged", demand(), existing("10.0.0.0/24", "port"), "", ""},
		{"new", demand(), planner.ObservedGroup{}, "CreateGroup DeleteDefaultRules CreateRule JoinGroup", ""},
		{"a Node is replaced", demand(), existing("10.0.0.0/24", "old"), "JoinGroup", "LeaveGroup"},
		{"the subnet changes", demand(), existing("10.9.0.0/24", "port"), "CreateRule", "DeleteRule"},
		{"no longer needed", planner.GroupDemand{}, openToAll, "", "LeaveGroup DeleteGroup"},
		{"source ranges narrow at once", narrowed, openToAll, "CreateRule DeleteRule", ""},
		{"also while another region is down", narrowed.Plus(planner.GroupNeeds{}, "east", false), openToAll, "CreateRule DeleteRule", ""},
		{"unless its balancer has member-regions: all", narrowed.Plus(planner.GroupNeeds{}, "east", true), openToAll, "CreateRule", "DeleteRule"},
	} {
		before, after := planner.GroupSteps(observe().Identity, c.demand.Group(ports), c.have)
		assert.Equal(t, c.before, kinds(before), c.name)
		assert.Equal(t, c.after, kinds(after), c.name)
	}
}

func TestOnNeutronLBaaSTheGroupGuardsTheBalancersPort(t *testing.T) {
	o := observe(neutronLBaaS, managedGroups, restricted)
	d := planner.Decide(o)
	group := planner.GuardGroup(o, d, []string{"nodes"}, &d.Findings)
	assert.Zero(t, d.Findings)
	assert.Equal(t, []string{"vip"}, group.PortIDs)
	assert.Contains(t, fmt.Sprint(group.Rules), "tcp/80, 198.51.100.0/24")
	assert.NotContains(t, fmt.Sprint(group.Rules), "tcp/80, 0.0.0.0/0")
	assert.Contains(t, fmt.Sprint(group.Rules), "tcp/30080, group")

	assert.True(t, planner.MayChangeGroup(o, d))
	o = observe(neutronLBaaS, managedGroups, set(settings.KeySourceRanges, "malformed"))
	assert.False(t, planner.MayChangeGroup(o, planner.Decide(o)), "malformed ranges must leave the group as it is")
}
