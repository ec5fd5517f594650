package openstacktest

// Quota limits what each project may create through the APIs. Zero means no
// limit, and a negative number allows none. The methods of Region ignore it.
type Quota struct {
	// Servers, ServerGroups and ServerGroupMembers (of each group) are Nova's, which refuses with 403.
	Servers, ServerGroups, ServerGroupMembers int
	// FloatingIPs and SecurityGroups are Neutron's, which refuses with 409. The group "default" counts.
	FloatingIPs, SecurityGroups int
	// LoadBalancers and Listeners are Octavia's, which refuses with 403.
	LoadBalancers, Listeners int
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
