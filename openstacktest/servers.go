package openstacktest

import (
	"net/netip"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
	"github.com/regionstack/regionstack/openstacktest/internal/neutron"
)

// Server is a Nova server with its Neutron ports. It is a copy: use
// Region.UpdateServer to change the original.
type Server struct {
	// ID is a UUID in lower case. It can be chosen in AddServer, and never changes.
	ID   string
	Name string
	// ProjectID is the owner of the server and its ports. No other project sees them.
	ProjectID string
	// Status is Nova's, such as "ACTIVE" or "SHUTOFF". It changes nothing else.
	Status string
	// TaskState is what Nova is doing to the server, such as "deleting".
	TaskState string
	// Zone is the availability zone.
	Zone string
	// Host is the name of the compute host, which clients see only as a hash in hostId.
	Host string
	// Group is the ID of the server group, if any.
	Group string
	// Fault is the reason that Nova gives while Status is "ERROR".
	Fault string
	// Flavor is the name of the flavor, which is made if the region lacks it.
	Flavor   string
	Metadata map[string]string
	Tags     []string
	// AccessIPv4 and AccessIPv6 are the addresses that a user has noted on the server.
	AccessIPv4, AccessIPv6 netip.Addr
	// Ports are the server's interfaces. Neutron lists them in order of creation.
	Ports []Port
	// CellDown puts the server in a cell that Nova cannot reach: lists omit it,
	// and a GET of it fails with 500.
	CellDown bool
}

// AddServer adds an ACTIVE server of flavor m1.small in the zone "nova", with
// one port on the network "private". The edits run first, and see that port
// without its ID and address. The result has all of them.
func (r *Region) AddServer(name string, edit ...func(*Server)) Server {
	s := Server{
		Name: name, ProjectID: r.ProjectID(), Status: "ACTIVE", Zone: "nova", Flavor: "m1.small",
		Metadata: map[string]string{}, Ports: []Port{{Network: neutron.DefaultNetwork, Status: "ACTIVE"}},
	}
	for _, e := range edit {
		e(&s)
	}
	defer r.lock()()
	return exportServer(r.nova.AddServer(s.internal()))
}

// Servers returns the servers of all projects as they are now, oldest first.
func (r *Region) Servers() []Server {
	defer r.lock()()
	return api.Map(r.nova.Servers(), exportServer)
}

// UpdateServer changes a server, and returns the result. It panics if there is
// no such server. Of two concurrent updates of one server, one may be lost.
// A new Status or TaskState ends what Nova was doing to the server.
func (r *Region) UpdateServer(id string, edit func(*Server)) Server {
	s, portsBefore := func() (Server, []neutron.Port) {
		defer r.lock()()
		return exportServer(r.nova.Server(id)), r.nova.Server(id).Ports
	}()
	edit(&s) // without the lock, so that it may call the Region
	defer r.lock()()
	return exportServer(r.nova.UpdateServer(id, s.internal(), portsBefore))
}

// DeleteServer removes a server and its ports at once, except those that a client
// made and booted it with. It panics if there is no such server.
func (r *Region) DeleteServer(id string) {
	defer r.lock()()
	r.nova.DeleteServer(id)
}
