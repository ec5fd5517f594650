package nova

import (
	"cmp"
	"slices"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

// Host has the fields of openstacktest.Host, which documents them.
type Host struct {
	Name string
	Zone string
}

// SetHosts replaces the hosts that new servers are put on.
func (n *Service) SetHosts(hosts ...Host) {
	n.hosts = api.Map(hosts, func(h Host) Host {
		if h.Name == "" {
			panic("openstacktest: a Host needs a Name")
		}
		return Host{h.Name, cmp.Or(h.Zone, "nova")}
	})
}

// schedule picks a host. The zone may be empty, and the group nil.
func (n *Service) schedule(zone string, g *ServerGroup) (host Host, found bool) {
	var group ServerGroup
	members := map[string]int{}
	if g != nil {
		group = *g
		for _, s := range n.members(g) {
			if s.Host != "" {
				members[s.Host]++
			}
		}
	}
	hosts := slices.DeleteFunc(slices.Clone(n.hosts), func(h Host) bool {
		return zone != "" && h.Zone != zone ||
			group.Policy == antiAffinity && members[h.Name] >= max(1, group.MaxServersPerHost) ||
			group.Policy == affinity && len(members) > 0 && members[h.Name] == 0
	})
	if len(hosts) == 0 {
		return Host{}, false
	}
	byMembers := func(a, b Host) int { return members[a.Name] - members[b.Name] }
	if group.Policy == softAffinity {
		return slices.MaxFunc(hosts, byMembers), true
	}
	return slices.MinFunc(hosts, byMembers), true
}

// listZones shows a user the zones that have hosts, and not the hosts.
func (n *Service) listZones(*api.Call) api.Reply {
	names := api.Map(n.hosts, func(h Host) string { return h.Zone })
	slices.Sort(names)
	zones := []api.Object{}
	for _, name := range slices.Compact(names) {
		zones = append(zones, api.Object{"zoneName": name, "zoneState": api.Object{"available": true}, "hosts": nil})
	}
	return api.OK(api.Object{"availabilityZoneInfo": zones})
}
