package openstacktest

import (
	"cmp"
	"slices"
)

// Host is a compute host. It has room for any number of servers.
type Host struct {
	Name string
	// Zone is the availability zone. Empty means "nova".
	Zone string
}

// SetHosts replaces the hosts that new servers are put on. At first they are
// host-1, host-2 and host-3, in the zone "nova". Servers stay where they are.
//
// A server gets the first host that suits its zone and group best. So servers
// without a group share one, and a test notices a forgotten scheduler hint.
func (r *Region) SetHosts(hosts ...Host) {
	defer r.lock()()
	r.nova.hosts = exportAll(hosts, func(h Host) Host {
		if h.Name == "" {
			panic("openstacktest: a Host needs a Name")
		}
		return Host{h.Name, cmp.Or(h.Zone, "nova")}
	})
}

// schedule picks a host. The zone may be empty, and the group nil.
func (n *nova) schedule(zone string, g *ServerGroup) (host Host, found bool) {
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
