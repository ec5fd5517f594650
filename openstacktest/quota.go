package openstacktest

import "net/http"

// Quota limits what each project may create through the APIs. Zero means no
// limit, and a negative number allows none. The methods of Region ignore it.
type Quota struct {
	// Servers, ServerGroups and ServerGroupMembers (of each group) are Nova's, which refuses with 403.
	Servers, ServerGroups, ServerGroupMembers int
	// FloatingIPs and SecurityGroups are Neutron's, which refuses with 409. The group "default" counts.
	FloatingIPs, SecurityGroups int
	// These are Octavia's, which refuses with 403.
	LoadBalancers, Listeners, Pools, Members, HealthMonitors int
}

// SetQuota replaces the region's quota. What exists already stays.
func (r *Region) SetQuota(q Quota) {
	defer r.lock()()
	r.neutron.quota = q
}

// overQuota reports whether a project that has used so many may not have one more.
func (r *Region) overQuota(limit func(Quota) int, used int) bool {
	most := limit(r.neutron.quota)
	return most != 0 && used >= most
}

// checkQuota refuses a write that leaves a project with too many parts of a kind that it adds to.
// next is a balancer's tree as the write would leave it.
func (d *draft) checkQuota(next *tree, kinds ...partKind) {
	q := d.region.neutron.quota
	limits := map[partKind]int{
		balancerKind: q.LoadBalancers, listenerKind: q.Listeners, poolKind: q.Pools, memberKind: q.Members, monitorKind: q.HealthMonitors,
	}
	status := http.StatusForbidden
	if d.lbaas {
		status = http.StatusConflict
	}
	for _, kind := range kinds {
		if limits[kind] == 0 {
			continue
		}
		added := len(next.root().below(kind))
		if b := d.owners[next.ID]; b != nil {
			added -= len(b.root().below(kind))
		}
		if added > 0 && d.count(next.ProjectID, kind)+added > limits[kind] {
			d.fail(deny(status, "Quota has been met for resources: %s", kind).as("OverQuota"))
		}
	}
}
