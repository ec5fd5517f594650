package nova

import (
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
	"github.com/regionstack/regionstack/openstacktest/internal/neutron"
)

// Server has the fields of openstacktest.Server, which documents them.
type Server struct {
	ID                     string
	Name                   string
	ProjectID              string
	Status                 string
	TaskState              string
	Zone                   string
	Host                   string
	Group                  string
	Fault                  string
	Flavor                 string
	Metadata               map[string]string
	Tags                   []string
	AccessIPv4, AccessIPv6 netip.Addr
	Ports                  []neutron.Port
	CellDown               bool
}

// server is a Server as Nova stores it. What it points to is replaced, never changed.
type server struct {
	Server           // without Ports
	portIDs          []string
	position         int // in nova.servers
	flavor           *Flavor
	created, updated time.Time
	deleted          bool
	image            string // empty if it boots from a volume
	keyName          string
	hints            schedulerHints
	clientPortIDs    []string // the IDs of the ports that a client brought, which outlast it
	volumes          []attachedVolume
	task             *task
	booting          bool
}

// AddServer adds a server as it is given, and returns it with its ID and its ports filled in.
func (n *Service) AddServer(s Server) Server {
	s.ID = strings.ToLower(n.opts.IDs.OrNew(s.ID))
	if old := n.byID[s.ID]; old != nil && !old.deleted {
		panic(fmt.Sprintf("openstacktest: region %q has a server %q already", n.opts.Region, s.ID))
	}
	return n.export(n.add(s))
}

// Servers returns the servers of all projects, oldest first.
func (n *Service) Servers() []Server {
	n.FinishDueTasks()
	return api.Map(slices.DeleteFunc(slices.Clone(n.servers), func(s *server) bool { return s.deleted }), n.export)
}

func (n *Service) add(s Server) *server {
	stored := &server{position: len(n.servers), created: time.Now(), image: defaultImageID, hints: schedulerHints{}}
	n.store(stored, s)
	n.servers = append(n.servers, stored)
	n.byID[s.ID] = stored
	return stored
}

// Server returns a server as it is now. It panics if there is none of that ID.
func (n *Service) Server(id string) Server {
	n.FinishDueTasks()
	return n.export(n.mustFind(id))
}

// UpdateServer stores s in place of a server. portsBefore are its ports as they were when the edit began.
func (n *Service) UpdateServer(id string, s Server, portsBefore []neutron.Port) Server {
	stored := n.mustFind(id)
	if s.ID != stored.ID {
		panic("openstacktest: the ID of a server cannot change")
	}
	// An edit that leaves the ports alone must not undo what a client did to them meanwhile.
	if reflect.DeepEqual(s.Ports, portsBefore) {
		s.Ports = n.export(stored).Ports
	}
	if stored.task != nil && (s.Status != stored.Status || s.TaskState != stored.TaskState) {
		if s.TaskState == stored.TaskState {
			s.TaskState = ""
		}
		stored.task, stored.booting = nil, false
	}
	n.store(stored, s)
	return n.export(stored)
}

// DeleteServer removes a server at once, with the ports that Nova made for it.
func (n *Service) DeleteServer(id string) {
	n.remove(n.mustFind(id))
}

func (n *Service) remove(s *server) {
	n.detachAllPorts(s)
	n.detachVolumes(s)
	s.task, s.booting = nil, false
	s.deleted, s.Status, s.TaskState, s.updated = true, "DELETED", "", time.Now()
}

func (n *Service) mustFind(id string) *server {
	s := n.byID[strings.ToLower(id)]
	if s == nil || s.deleted {
		panic(fmt.Sprintf("openstacktest: region %q has no server %q", n.opts.Region, id))
	}
	return s
}

func (n *Service) store(stored *server, s Server) {
	s = s.clone()
	if stored.flavor == nil || s.Flavor != stored.Flavor {
		stored.flavor = n.ensureFlavor(s.Flavor)
	}
	// As in Nova, a change of addresses or tags does not count as an update.
	old := stored.Server
	if old.ID == "" || s.Name != old.Name || s.Status != old.Status || s.TaskState != old.TaskState || s.Zone != old.Zone ||
		s.Flavor != old.Flavor || s.AccessIPv4 != old.AccessIPv4 || s.AccessIPv6 != old.AccessIPv6 || !maps.Equal(s.Metadata, old.Metadata) {
		stored.updated = time.Now()
	}
	have, want := n.portIDs(stored), s.Ports
	s.Ports = nil
	stored.Server = s
	stored.portIDs = n.opts.Network.ReplacePorts(have, want, stored.asDevice())
}

func (n *Service) export(stored *server) Server {
	s := stored.clone()
	s.Ports = api.Map(n.portIDs(stored), n.opts.Network.Port)
	return s
}

func (s Server) clone() Server {
	metadata := make(map[string]string, len(s.Metadata))
	maps.Copy(metadata, s.Metadata)
	s.Metadata, s.Tags = metadata, slices.Clone(s.Tags)
	return s
}
