package openstacktest

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"reflect"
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

// server is a Server as Nova stores it. What it points to is replaced, never changed,
// except for its ports, which are Neutron's.
type server struct {
	Server           // without Ports
	ports            []*port
	position         int // in nova.servers
	flavor           *flavor
	created, updated time.Time
	deleted          bool
	image            string   // empty if it boots from a volume
	lent             []string // the IDs of the ports that a client brought, which outlast it
	task             *task
	booting          bool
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
	return n.export(n.add(s))
}

// Servers returns the servers of all projects as they are now, oldest first.
func (r *Region) Servers() []Server {
	defer r.lock()()
	r.nova.settle()
	return exportAll(slices.DeleteFunc(slices.Clone(r.nova.servers), func(s *server) bool { return s.deleted }), r.nova.export)
}

func (n *nova) add(s Server) *server {
	stored := &server{position: len(n.servers), created: time.Now(), image: imageID}
	n.store(stored, s)
	n.servers = append(n.servers, stored)
	n.byID[s.ID] = stored
	return stored
}

// UpdateServer changes a server, and returns the result. It panics if there is
// no such server. Of two concurrent updates of one server, one may be lost.
// A new Status or TaskState ends what Nova was doing to the server.
func (r *Region) UpdateServer(id string, edit func(*Server)) Server {
	s, before := func() (Server, []Port) {
		defer r.lock()()
		r.nova.settle()
		stored := r.nova.mustFind(id)
		return r.nova.export(stored), r.nova.export(stored).Ports
	}()
	edit(&s) // without the lock, so that it may call the Region
	defer r.lock()()
	stored := r.nova.mustFind(id)
	if s.ID != stored.ID {
		panic("openstacktest: the ID of a server cannot change")
	}
	// An edit that leaves the ports alone must not undo what a client did to them meanwhile.
	if reflect.DeepEqual(s.Ports, before) {
		s.Ports = r.nova.export(stored).Ports
	}
	if stored.task != nil && (s.Status != stored.Status || s.TaskState != stored.TaskState) {
		if s.TaskState == stored.TaskState {
			s.TaskState = ""
		}
		stored.task, stored.booting = nil, false
	}
	r.nova.store(stored, s)
	return r.nova.export(stored)
}

// DeleteServer removes a server and its ports at once, except those that a client
// made and booted it with. It panics if there is no such server.
func (r *Region) DeleteServer(id string) {
	defer r.lock()()
	r.nova.remove(r.nova.mustFind(id))
}

func (n *nova) remove(s *server) {
	var own []*port
	for _, p := range s.ports {
		if slices.Contains(s.lent, p.id) {
			p.deviceID, p.deviceOwner, p.status = "", "", "DOWN"
			p.touch()
		} else {
			own = append(own, p)
		}
	}
	n.region.neutron.replug(own, nil, "", "", "")
	s.task, s.booting = nil, false
	s.deleted, s.Status, s.TaskState, s.ports, s.updated = true, "DELETED", "", nil, time.Now()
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
	stored.ports = n.region.neutron.replug(stored.ports, s.Ports, s.ProjectID, s.ID, "compute:"+s.Zone)
	s.Ports = nil
	stored.Server = s
}

func (n *nova) export(stored *server) Server {
	s := stored.clone()
	s.Ports = exportAll(stored.ports, n.region.neutron.exportPort)
	return s
}

func (s Server) clone() Server {
	metadata := make(map[string]string, len(s.Metadata))
	maps.Copy(metadata, s.Metadata)
	s.Metadata, s.Tags = metadata, slices.Clone(s.Tags)
	return s
}
