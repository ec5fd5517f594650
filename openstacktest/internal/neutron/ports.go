package neutron

import (
	"cmp"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

// Port has the fields of openstacktest.Port, which documents them.
type Port struct {
	ID             string
	Network        string
	Status         string
	MAC            string
	FixedIPs       []netip.Addr
	FloatingIP     netip.Addr
	SecurityGroups []string
	NoPortSecurity bool
	AddressPairs   []netip.Prefix
	Tags           []string
	Subports       []Port
}

type port struct {
	resource
	standardAttributes
	networkID, status, mac    string
	deviceID, deviceOwner     string
	fixedIPs                  []FixedIP
	trunk                     *trunkDetails
	adminDown, noPortSecurity bool
	securityGroups            []string // sorted
	pairs                     []addressPair
	floatingIPs               []*floatingIP
}

// FixedIP is an address of a port.
type FixedIP struct {
	SubnetID string     `json:"subnet_id"`
	Address  netip.Addr `json:"ip_address"`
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

// AddPort adds a port that belongs to no device.
func (n *Service) AddPort(p Port) Port {
	if n.ports.byID(p.ID) != nil {
		panic(fmt.Sprintf("openstacktest: there is a port %q already", p.ID))
	}
	return n.exportPort(n.putPort(p, Device{ProjectID: n.opts.ProjectID}))
}

// Ports returns the ports of all projects.
func (n *Service) Ports() []Port {
	return api.Map(n.ports.items, n.exportPort)
}

// Port returns a port. It panics if there is none of that ID.
func (n *Service) Port(id string) Port { return n.exportPort(n.ports.mustFind(id)) }

// UpdatePort gives a port the security settings and the tags of spec.
func (n *Service) UpdatePort(id string, spec Port) Port {
	p := n.ports.mustFind(id)
	n.setSecurityAndTags(p, &spec)
	p.bumpRevision()
	return n.exportPort(p)
}

func (n *Service) setSecurityAndTags(p *port, spec *Port) {
	p.securityGroups, p.noPortSecurity, p.tags = n.groupsFor(p, spec), spec.NoPortSecurity, sortedSet(spec.Tags)
	p.setPairs(spec.AddressPairs)
}

func (n *Service) exportPort(p *port) Port {
	out := Port{
		ID: p.id, Network: n.networks.byID(p.networkID).name, Status: p.status, MAC: p.mac, FixedIPs: p.addresses(),
		SecurityGroups: append([]string{}, p.securityGroups...), NoPortSecurity: p.noPortSecurity, Tags: append([]string(nil), p.tags...),
		AddressPairs: api.Map(p.pairs, addressPair.prefix), Subports: api.Map(n.subports(p), n.exportPort),
	}
	if len(p.floatingIPs) > 0 {
		out.FloatingIP = p.floatingIPs[0].address
	}
	return out
}

func (n *Service) subports(p *port) []*port {
	if p.trunk == nil {
		return nil
	}
	return api.Map(p.trunk.Subports, func(s subport) *port { return n.ports.byID(s.PortID) })
}

func (n *Service) newMAC() string {
	n.macs++
	return fmt.Sprintf("fa:16:3e:%02x:%02x:%02x", n.macs>>16&0xff, n.macs>>8&0xff, n.macs&0xff)
}

// replacePorts turns the ports that a device has into those that it is to have.
func (n *Service) replacePorts(have []*port, want []Port, device Device) []*port {
	for _, p := range have {
		if !slices.ContainsFunc(want, func(spec Port) bool { return spec.ID == p.id }) {
			n.replacePorts(n.subports(p), nil, Device{})
			n.DeletePort(p.id)
		}
	}
	return api.Map(want, func(spec Port) *port { return n.putPort(spec, device) })
}

// putPort makes a port, or changes the device's own or a free one of that ID.
func (n *Service) putPort(spec Port, device Device) *port {
	var before Port
	p := n.ports.byID(spec.ID)
	switch {
	case p == nil:
		p = &port{resource: resource{id: n.opts.IDs.OrNew(spec.ID)}, standardAttributes: newStandardAttributes(0)}
		n.ports.add(p)
	case p.deviceID != "" && p.deviceID != device.ID:
		panic(fmt.Sprintf("openstacktest: port %q belongs to %q already", p.id, p.deviceID))
	default:
		before = n.exportPort(p)
	}
	nw := n.ensureNetwork(cmp.Or(spec.Network, DefaultNetwork))
	p.projectID, p.deviceID, p.deviceOwner = device.ProjectID, device.ID, device.Owner
	p.networkID, p.status = nw.id, cmp.Or(spec.Status, "ACTIVE")
	p.mac = spec.MAC
	if p.mac == "" {
		p.mac = n.newMAC()
	}
	n.setAddresses(p, nw, spec.FixedIPs)
	n.setSecurityAndTags(p, &spec)
	n.setFloatingIP(p, spec.FloatingIP)

	// Derived from the port's ID, so that it outlasts updates of the server.
	trunk := &trunkDetails{ID: uuid.NewSHA1(uuid.Nil, []byte(p.id)).String()}
	for i, sub := range n.replacePorts(n.subports(p), spec.Subports, Device{device.ProjectID, trunk.ID, "trunk:subport"}) {
		trunk.Subports = append(trunk.Subports, subport{sub.id, sub.mac, 100 + i, "vlan"})
	}
	p.trunk = nil
	if len(trunk.Subports) > 0 {
		p.trunk = trunk
	}
	if !reflect.DeepEqual(before, n.exportPort(p)) {
		p.bumpRevision()
	}
	return p
}

func (n *Service) setAddresses(p *port, nw *network, addresses []netip.Addr) {
	n.releaseAddresses(p)
	if addresses == nil {
		n.ensureSubnet(nw)
		for _, s := range nw.subnets {
			a := s.allocate()
			if !a.IsValid() {
				panic(fmt.Sprintf("openstacktest: subnet %s has no address left; give the network a larger one with AddNetwork", s.prefix))
			}
			p.addAddress(s, a)
		}
	}
	for _, a := range addresses {
		p.addAddress(n.ensureSubnetHolding(nw, a), a)
	}
}

func (p *port) addAddress(s *subnet, a netip.Addr) {
	s.taken[a]++
	p.fixedIPs = append(p.fixedIPs, FixedIP{s.id, a})
}

// releaseAddresses frees the addresses of a port.
func (n *Service) releaseAddresses(p *port) {
	for i, a := range p.addresses() {
		n.subnets.byID(p.fixedIPs[i].SubnetID).release(a)
	}
	p.fixedIPs = []FixedIP{}
}

func (p *port) addresses() []netip.Addr {
	all := make([]netip.Addr, len(p.fixedIPs))
	for i, ip := range p.fixedIPs {
		all[i] = ip.Address
	}
	return all
}

// ipv4 returns the addresses that a floating IP can lead to.
func (p *port) ipv4() []netip.Addr {
	return slices.DeleteFunc(p.addresses(), netip.Addr.Is6)
}

func (p *port) firstIPv4() netip.Addr { return cmp.Or(p.ipv4()...) }

func newPorts(pageSize int) *collection[*port] {
	ports := newCollection("port", "Port", pageSize, withStandardAttributes(map[string]func(*port) any{
		"network_id":            func(p *port) any { return p.networkID },
		"status":                func(p *port) any { return p.status },
		"mac_address":           func(p *port) any { return p.mac },
		"device_id":             func(p *port) any { return p.deviceID },
		"device_owner":          func(p *port) any { return p.deviceOwner },
		"fixed_ips":             func(p *port) any { return p.fixedIPs },
		"admin_state_up":        func(p *port) any { return !p.adminDown },
		"port_security_enabled": func(p *port) any { return !p.noPortSecurity },
		"security_groups":       func(p *port) any { return append([]string{}, p.securityGroups...) },
		"binding:vnic_type":     constant[*port]("normal"),
		"trunk_details": func(p *port) any {
			if p.trunk == nil {
				return nil
			}
			return p.trunk
		},
	}))
	ports.inLists = map[string]func(*port) any{"trunk_details": trunkWithoutMACs}
	ports.filters = map[string]func([]string) func(*port) bool{"fixed_ips": fixedIPFilter, "security_groups": groupFilter}
	return ports
}

// groupFilter wants any one of the groups.
func groupFilter(ids []string) func(*port) bool {
	return func(p *port) bool {
		return slices.ContainsFunc(p.securityGroups, func(id string) bool { return slices.Contains(ids, id) })
	}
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
		return slices.ContainsFunc(p.fixedIPs, func(ip FixedIP) bool {
			return satisfies("ip_address", func(v string) bool { return v == ip.Address.String() }) &&
				satisfies("ip_address_substr", func(v string) bool { return strings.Contains(ip.Address.String(), v) }) &&
				satisfies("subnet_id", func(v string) bool { return v == ip.SubnetID })
		})
	}
}
