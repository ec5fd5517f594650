package neutron

import (
	"cmp"
	"fmt"
	"net/netip"
	"reflect"
	"slices"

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
	network                   *network
	status, mac, vnicType     string
	deviceID, deviceOwner     string
	fixedIPs                  []FixedIP
	adminDown, noPortSecurity bool
	securityGroups            []string // sorted
	pairs                     []addressPair
	floatingIPs               []*floatingIP
	propagatesUplink          *bool // nil unless a client gave it
	// trunk is the one whose parent the port is, and subportOf the one that has it as a subport.
	trunk, subportOf *trunk
}

// FixedIP is an address of a port.
type FixedIP struct {
	SubnetID string     `json:"subnet_id"`
	Address  netip.Addr `json:"ip_address"`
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
		ID: p.id, Network: p.network.name, Status: p.status, MAC: p.mac, FixedIPs: p.addresses(),
		SecurityGroups: append([]string{}, p.securityGroups...), NoPortSecurity: p.noPortSecurity, Tags: append([]string(nil), p.tags...),
		AddressPairs: api.Map(p.pairs, addressPair.prefix), Subports: api.Map(p.subports(), n.exportPort),
	}
	if len(p.floatingIPs) > 0 {
		out.FloatingIP = p.floatingIPs[0].address
	}
	return out
}

func (n *Service) newMAC() string {
	n.macs++
	return fmt.Sprintf("fa:16:3e:%02x:%02x:%02x", n.macs>>16&0xff, n.macs>>8&0xff, n.macs&0xff)
}

// replacePorts turns the ports that a device has into those that it is to have.
func (n *Service) replacePorts(have []*port, want []Port, device Device) []*port {
	for _, p := range have {
		if !slices.ContainsFunc(want, func(spec Port) bool { return spec.ID == p.id }) {
			n.DeletePort(p.id)
		}
	}
	return api.Map(want, func(spec Port) *port { return n.putPort(spec, device) })
}

// putPort makes the port that a test describes, or changes the device's own or a free one of that ID.
func (n *Service) putPort(spec Port, device Device) *port {
	var before Port
	p := n.ports.byID(spec.ID)
	switch {
	case p == nil:
		p = &port{resource: n.newResource(spec.ID, "", device.ProjectID, 0)}
		n.ports.add(p)
	case p.deviceID != "" && p.deviceID != device.ID:
		panic(fmt.Sprintf("openstacktest: port %q belongs to %q already", p.id, p.deviceID))
	default:
		before = n.exportPort(p)
	}
	// Clients can give several networks one name, so a port stays on the one that it has.
	if p.network == nil || p.network.name != spec.Network {
		p.network = n.ensureNetwork(cmp.Or(spec.Network, DefaultNetwork))
	}
	p.projectID, p.deviceID, p.deviceOwner = device.ProjectID, device.ID, device.Owner
	p.status, p.mac = cmp.Or(spec.Status, "ACTIVE"), spec.MAC
	if p.mac == "" {
		p.mac = n.newMAC()
	}
	n.setAddresses(p, p.network, spec.FixedIPs)
	n.setSecurityAndTags(p, &spec)
	n.setFloatingIP(p, spec.FloatingIP)
	n.setSubports(p, spec.Subports)
	if !reflect.DeepEqual(before, n.exportPort(p)) {
		p.bumpRevision()
	}
	return p
}

// newPort returns a port without addresses or groups, which is not stored yet.
func (n *Service) newPort(nw *network, device Device) *port {
	return &port{
		resource: n.newResource("", "", device.ProjectID, 1), network: nw, status: "DOWN", mac: n.newMAC(),
		deviceID: device.ID, deviceOwner: device.Owner, noPortSecurity: nw.noPortSecurity,
	}
}

// storePort gives a new port its addresses, and stores it unless they are refused.
func (n *Service) storePort(p *port, wanted []FixedIP) api.Reply {
	refusal := n.assignAddresses(p, wanted)
	if refusal.IsError() {
		n.releaseAddresses(p)
	} else {
		n.ports.add(p)
	}
	return refusal
}

// removePort detaches a port's floating IPs and frees its addresses.
func (n *Service) removePort(p *port) {
	for len(p.floatingIPs) > 0 {
		p.floatingIPs[0].detach()
	}
	if p.subportOf != nil {
		p.subportOf.removeSubport(p)
	}
	n.releaseAddresses(p)
	n.ports.remove(p.id)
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
	p.fixedIPs = nil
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

// subnetIDOf returns the subnet of one of the port's addresses, or "".
func (p *port) subnetIDOf(a netip.Addr) string {
	if i := slices.IndexFunc(p.fixedIPs, func(ip FixedIP) bool { return ip.Address == a }); i >= 0 {
		return p.fixedIPs[i].SubnetID
	}
	return ""
}

func (p *port) unbind() {
	p.deviceID, p.deviceOwner = "", ""
	p.status = "DOWN"
	p.bumpRevision()
}

func (p *port) firstIPv4() netip.Addr { return cmp.Or(p.ipv4()...) }
