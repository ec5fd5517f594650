package openstacktest

import (
	"github.com/regionstack/regionstack/openstacktest/internal/api"
	"github.com/regionstack/regionstack/openstacktest/internal/nova"
)

// ServerGroup is a Nova server group. It is a copy.
type ServerGroup struct {
	ID, Name, ProjectID string
	// Policy is Nova's, such as "anti-affinity".
	Policy string
	// MaxServersPerHost is the rule of an anti-affinity group. Zero means that it has none.
	MaxServersPerHost int
	// Members are the IDs of the servers whose Server.Group it is, oldest first.
	Members []string
}

// Host is a compute host. It has room for any number of servers.
type Host struct {
	Name string
	// Zone is the availability zone. Empty means "nova".
	Zone string
}

// AddServerGroup adds a group, even if one has the name, and returns it with its
// ID and ProjectID filled in. Members is ignored: set Server.Group.
func (r *Region) AddServerGroup(g ServerGroup) ServerGroup {
	defer r.lock()()
	return ServerGroup(r.nova.AddServerGroup(nova.ServerGroup(g)))
}

// ServerGroups returns the groups of all projects, oldest first.
func (r *Region) ServerGroups() []ServerGroup {
	defer r.lock()()
	return api.Map(r.nova.ServerGroups(), func(g nova.ServerGroup) ServerGroup { return ServerGroup(g) })
}

// SetHosts replaces the hosts that new servers are put on. At first they are
// host-1, host-2 and host-3, in the zone "nova". Servers stay where they are.
//
// A server gets the first host that suits its zone and group best. So servers
// without a group share one, and a test notices a forgotten scheduler hint.
func (r *Region) SetHosts(hosts ...Host) {
	defer r.lock()()
	r.nova.SetHosts(api.Map(hosts, func(h Host) nova.Host { return nova.Host(h) })...)
}
