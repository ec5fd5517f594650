package openstacktest

import (
	"github.com/regionstack/regionstack/openstacktest/internal/neutron"
	"github.com/regionstack/regionstack/openstacktest/internal/nova"
	"github.com/regionstack/regionstack/openstacktest/internal/octavia"
)

// Quota limits what each project may create through the APIs. Zero means no
// limit, and a negative number allows none. The methods of Region ignore it.
type Quota struct {
	// Servers, ServerGroups and ServerGroupMembers (of each group) are Nova's, which refuses with 403.
	Servers, ServerGroups, ServerGroupMembers int
	// Cores and RAMMiB are Nova's too. They limit the sum of the flavors of a project's servers.
	Cores, RAMMiB int
	// These are Neutron's, which refuses with 409. The group "default" counts, and so do its rules.
	Ports, FloatingIPs, SecurityGroups, SecurityGroupRules int
	// These are Octavia's, which refuses with 403.
	LoadBalancers, Listeners, Pools, Members, HealthMonitors int
}

// SetQuota replaces the region's quota. What exists already stays.
func (r *Region) SetQuota(q Quota) {
	defer r.lock()()
	r.nova.SetQuota(nova.Quota{
		Servers: q.Servers, Cores: q.Cores, RAMMiB: q.RAMMiB, ServerGroups: q.ServerGroups, ServerGroupMembers: q.ServerGroupMembers,
	})
	r.neutron.SetQuota(neutron.Quota{
		Ports: q.Ports, FloatingIPs: q.FloatingIPs, SecurityGroups: q.SecurityGroups, SecurityGroupRules: q.SecurityGroupRules,
	})
	r.octavia.SetQuota(octavia.Quota{
		LoadBalancers: q.LoadBalancers, Listeners: q.Listeners, Pools: q.Pools, Members: q.Members, HealthMonitors: q.HealthMonitors,
	})
}
