package openstacktest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"
)

type port struct {
	resource
	networkID, status, mac string
	deviceID, deviceOwner  string
	fixedIPs               []fixedIP
	trunk                  *trunkDetails
}

type fixedIP struct {
	SubnetID string `json:"subnet_id"`
	Address  string `json:"ip_address"`
}

type trunkDetails struct {
	ID       string    `json:"trunk_id"`
	Subports []subport `json:"sub_ports"`
}

type subport struct {
	PortID           string `json:"port_id"`
	MAC              string `json:"mac_address,omitempty"`
	SegmentationID   int    `json:"segmentation_id"`
	SegmentationType string `json:"segmentation_type"`
}

// plug fills in what p leaves empty, and stores it with its subports.
func (n *neutron) plug(p *Port, projectID, deviceID, deviceOwner string) {
	p.Network, p.Status = cmp.Or(p.Network, defaultNetwork), cmp.Or(p.Status, "ACTIVE")
	nw := n.networkNamed(p.Network)
	if p.ID == "" {
		p.ID = n.region.cloud.newID()
	}
	if p.MAC == "" {
		n.macs++
		p.MAC = fmt.Sprintf("fa:16:3e:%02x:%02x:%02x", n.macs>>16&0xff, n.macs>>8&0xff, n.macs&0xff)
	}
	if p.FixedIPs == nil {
		n.ensureSubnet(nw)
		for _, s := range nw.subnets {
			p.FixedIPs = append(p.FixedIPs, s.allocate())
		}
	}
	stored := &port{
		resource:  resource{id: p.ID, projectID: projectID},
		networkID: nw.id, status: p.Status, mac: p.MAC, deviceID: deviceID, deviceOwner: deviceOwner, fixedIPs: []fixedIP{},
	}
	for _, a := range p.FixedIPs {
		s := n.subnetOf(nw, a)
		s.taken[a] = true
		stored.fixedIPs = append(stored.fixedIPs, fixedIP{s.id, a.String()})
	}
	if len(p.Subports) > 0 {
		// Derived from the port's ID, so that it outlasts updates of the server.
		stored.trunk = &trunkDetails{ID: uuid.NewSHA1(uuid.Nil, []byte(p.ID)).String()}
	}
	for i := range p.Subports {
		sub := &p.Subports[i]
		n.plug(sub, projectID, stored.trunk.ID, "trunk:subport")
		stored.trunk.Subports = append(stored.trunk.Subports, subport{sub.ID, sub.MAC, 100 + i, "vlan"})
	}
	n.ports.add(stored)
}

func (n *neutron) unplug(ports []Port) {
	for _, p := range ports {
		n.ports.remove(p.ID)
		n.unplug(p.Subports)
	}
}

func newPorts(pageSize int) *collection[*port] {
	ports := newCollection("port", "Port", pageSize, map[string]func(*port) any{
		"network_id":            func(p *port) any { return p.networkID },
		"status":                func(p *port) any { return p.status },
		"mac_address":           func(p *port) any { return p.mac },
		"device_id":             func(p *port) any { return p.deviceID },
		"device_owner":          func(p *port) any { return p.deviceOwner },
		"fixed_ips":             func(p *port) any { return p.fixedIPs },
		"admin_state_up":        constant[*port](true),
		"port_security_enabled": constant[*port](true),
		"security_groups":       constant[*port]([]string{}),
		"allowed_address_pairs": constant[*port]([]object{}),
		"binding:vnic_type":     constant[*port]("normal"),
		"trunk_details": func(p *port) any {
			if p.trunk == nil {
				return nil
			}
			return p.trunk
		},
	})
	ports.inLists = map[string]func(*port) any{"trunk_details": trunkWithoutMACs}
	ports.filters = map[string]func([]string) func(*port) bool{"fixed_ips": fixedIPFilter}
	return ports
}

func trunkWithoutMACs(p *port) any {
	if p.trunk == nil {
		return nil
	}
	subports := slices.Clone(p.trunk.Subports)
	for i := range subports {
		subports[i].MAC = ""
	}
	return trunkDetails{p.trunk.ID, subports}
}

// fixedIPFilter takes terms such as "ip_address=10.0.0.5". One address must
// satisfy a term of each kind that is given.
func fixedIPFilter(terms []string) func(*port) bool {
	wanted := map[string][]string{}
	for _, term := range terms {
		kind, value, _ := strings.Cut(term, "=")
		wanted[kind] = append(wanted[kind], value)
	}
	satisfies := func(kind string, test func(string) bool) bool {
		return wanted[kind] == nil || slices.ContainsFunc(wanted[kind], test)
	}
	return func(p *port) bool {
		return slices.ContainsFunc(p.fixedIPs, func(ip fixedIP) bool {
			return satisfies("ip_address", func(v string) bool { return v == ip.Address }) &&
				satisfies("ip_address_substr", func(v string) bool { return strings.Contains(ip.Address, v) }) &&
				satisfies("subnet_id", func(v string) bool { return v == ip.SubnetID })
		})
	}
}
