package nova

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

// Host has the fields of openstacktest.Host, which documents them.
type Host struct {
	Name          string
	Zone          string
	VCPUs, RAMMiB int
}

// SetHosts replaces the hosts that new servers are put on.
func (n *Service) SetHosts(hosts ...Host) {
	taken := map[string]bool{}
	n.hosts = api.Map(hosts, func(h Host) Host {
		switch {
		case h.Name == "" || taken[h.Name]:
			panic("openstacktest: a Host needs a Name of its own")
		case h.VCPUs < 0 || h.RAMMiB < 0:
			panic(fmt.Sprintf("openstacktest: the VCPUs and RAMMiB of host %q must not be negative", h.Name))
		}
		taken[h.Name], h.Zone = true, cmp.Or(h.Zone, "nova")
		return h
	})
}

// hostsWithRoom returns the hosts that can take one more server of a flavor. The zone may be empty.
func (n *Service) hostsWithRoom(zone string, f *Flavor) []Host {
	used := map[string]usage{}
	for _, s := range n.servers {
		if !s.deleted {
			used[s.Host] = used[s.Host].plus(s.flavor)
		}
	}
	return slices.DeleteFunc(slices.Clone(n.hosts), func(h Host) bool {
		needed := used[h.Name].plus(f)
		isFull := h.VCPUs > 0 && needed.cores > h.VCPUs || h.RAMMiB > 0 && needed.ramMiB > h.RAMMiB
		return isFull || zone != "" && h.Zone != zone
	})
}

// schedule picks a host, or returns the server's fault. The zone may be empty, and the group nil.
func (n *Service) schedule(zone string, f *Flavor, g *ServerGroup) (host Host, fault string) {
	// Nova gives a reason only if there were hosts with room, and its filters left none.
	const noValidHost = "No valid host was found. "
	hosts := n.hostsWithRoom(zone, f)
	if len(hosts) == 0 {
		return Host{}, noValidHost
	}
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
	hosts = slices.DeleteFunc(hosts, func(h Host) bool {
		return group.Policy == antiAffinity && members[h.Name] >= max(1, group.MaxServersPerHost) ||
			group.Policy == affinity && len(members) > 0 && members[h.Name] == 0
	})
	if len(hosts) == 0 {
		return Host{}, noValidHost + "There are not enough hosts available."
	}
	byMembers := func(a, b Host) int { return members[a.Name] - members[b.Name] }
	if group.Policy == softAffinity {
		return slices.MaxFunc(hosts, byMembers), ""
	}
	return slices.MinFunc(hosts, byMembers), ""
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
