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
