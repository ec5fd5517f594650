package openstacktest

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"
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

// Port is a Neutron port. Empty fields are filled in when its server is stored,
// so Port{Network: "storage"} is a complete second interface.
type Port struct {
	ID string
	// Network is the name of the network, which is made if the region lacks it.
	// Empty means "private".
	Network string
	// Status is Neutron's, such as "DOWN". Empty means "ACTIVE".
	Status string
	MAC    string
	// FixedIPs are the addresses; nil means a fresh one from each of the
	// network's subnets. An address in none of them gets a new subnet.
	FixedIPs []netip.Addr
	// FloatingIP, if valid, is attached to the port.
	FloatingIP netip.Addr
	// Subports make the port the parent of a trunk. Nova does not know them.
	Subports []Port
}

// server is a Server as Nova stores it. What it points to is replaced, never changed.
type server struct {
	Server
	position         int // in nova.servers
	flavor           *flavor
	created, updated time.Time
	deleted          bool
}

// AddServer adds an ACTIVE server of flavor m1.small in the zone "nova", with
// one port on the network "private". The edits run first, and see that port
// without its ID and address. The result has all of them.
func (r *Region) AddServer(name string, edit ...func(*Server)) Server {
	s := Server{
		Name: name, ProjectID: r.ProjectID(), Status: "ACTIVE", Zone: "nova", Flavor: "m1.small",
		Metadata: map[string]string{}, Ports: []Port{{Network: defaultNetwork, Status: "ACTIVE"}},
	}
	for _, e := range edit {
		e(&s)
	}
	defer r.lock()()
	n := r.nova
	s.ID = strings.ToLower(cmp.Or(s.ID, r.cloud.newID()))
	if old := n.byID[s.ID]; old != nil && !old.deleted {
		panic(fmt.Sprintf("openstacktest: region %q has a server %q already", r.opts.Name, s.ID))
	}
	stored := &server{position: len(n.servers), created: time.Now()}
	n.store(stored, s)
	n.servers = append(n.servers, stored)
	n.byID[s.ID] = stored
	return stored.clone()
}

// UpdateServer changes a server, and returns the result. It panics if there is
// no such server. Of two concurrent updates of one server, one may be lost.
func (r *Region) UpdateServer(id string, edit func(*Server)) Server {
	s := func() Server {
		defer r.lock()()
		return r.nova.mustFind(id).clone()
	}()
	edit(&s) // without the lock, so that it may call the Region
	defer r.lock()()
	stored := r.nova.mustFind(id)
	if s.ID != stored.ID {
		panic("openstacktest: the ID of a server cannot change")
	}
	r.nova.store(stored, s)
	return stored.clone()
}

// DeleteServer removes a server and its ports at once. It panics if there is no such server.
func (r *Region) DeleteServer(id string) {
	defer r.lock()()
	s := r.nova.mustFind(id)
	r.neutron.unplug(s.Ports)
	s.deleted, s.Status, s.TaskState, s.Ports, s.updated = true, "DELETED", "", nil, time.Now()
}

func (n *nova) mustFind(id string) *server {
	s := n.byID[strings.ToLower(id)]
	if s == nil || s.deleted {
		panic(fmt.Sprintf("openstacktest: region %q has no server %q", n.region.opts.Name, id))
	}
	return s
}

func (n *nova) store(stored *server, s Server) {
	s = s.clone()
	if stored.flavor == nil || s.Flavor != stored.Flavor {
		stored.flavor = n.flavorNamed(s.Flavor)
	}
	// As in Nova, a change of addresses or tags does not count as an update.
	old := stored.Server
	if old.ID == "" || s.Name != old.Name || s.Status != old.Status || s.TaskState != old.TaskState || s.Zone != old.Zone ||
		s.Flavor != old.Flavor || s.AccessIPv4 != old.AccessIPv4 || s.AccessIPv6 != old.AccessIPv6 || !maps.Equal(s.Metadata, old.Metadata) {
		stored.updated = time.Now()
	}
	n.region.neutron.unplug(old.Ports)
	for i := range s.Ports {
		n.region.neutron.plug(&s.Ports[i], s.ProjectID, s.ID, "compute:"+s.Zone)
	}
	stored.Server = s
}

func (s Server) clone() Server {
	metadata := make(map[string]string, len(s.Metadata))
	maps.Copy(metadata, s.Metadata)
	s.Metadata, s.Tags, s.Ports = metadata, slices.Clone(s.Tags), clonePorts(s.Ports)
	return s
}

func clonePorts(ports []Port) []Port {
	ports = slices.Clone(ports)
	for i := range ports {
		ports[i].FixedIPs = slices.Clone(ports[i].FixedIPs)
		ports[i].Subports = clonePorts(ports[i].Subports)
	}
	return ports
}
