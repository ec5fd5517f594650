package neutron

import (
	"slices"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

const subportOwner = "trunk:subport"

type trunk struct {
	resource
	parent    *port
	subports  []subport
	adminDown bool
	// isFromAPI says that a client has created it. Any other trunk stands for Port.Subports, and goes with its parent.
	isFromAPI bool
}

type subport struct {
	port             *port
	segmentationID   int
	segmentationType string
}

// subports returns those of the trunk whose parent p is.
func (p *port) subports() []*port {
	if p.trunk == nil {
		return nil
	}
	return api.Map(p.trunk.subports, func(s subport) *port { return s.port })
}

func (n *Service) storeTrunk(t *trunk) {
	t.parent.trunk = t
	n.trunks.add(t)
}

// removeTrunk leaves the parent and the subports free.
func (n *Service) removeTrunk(t *trunk) {
	for _, p := range t.parent.subports() {
		t.removeSubport(p)
	}
	t.parent.trunk = nil
	n.trunks.remove(t.id)
}

func (t *trunk) addSubport(s subport) {
	s.port.subportOf, s.port.deviceOwner = t, subportOwner
	t.subports = append(t.subports, s)
}

func (t *trunk) removeSubport(p *port) {
	t.subports = slices.DeleteFunc(t.subports, func(s subport) bool { return s.port == p })
	p.subportOf = nil
	p.unbind()
}

// setSubports makes Port.Subports true. A new subport gets the first free VLAN from 100.
func (n *Service) setSubports(parent *port, want []Port) {
	if parent.trunk == nil {
		if len(want) == 0 {
			return
		}
		n.storeTrunk(&trunk{resource: n.newResource("", "", parent.projectID, 0), parent: parent})
	}
	t := parent.trunk
	for _, p := range n.replacePorts(parent.subports(), want, Device{parent.projectID, t.id, subportOwner}) {
		if p.subportOf != t {
			vlan := 100
			for slices.ContainsFunc(t.subports, func(s subport) bool { return s.segmentationID == vlan }) {
				vlan++
			}
			t.addSubport(subport{p, vlan, "vlan"})
		}
	}
	if len(want) == 0 && !t.isFromAPI {
		n.removeTrunk(t)
	}
}
