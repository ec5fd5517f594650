package openstacktest

import (
	"cmp"
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strings"

	"github.com/google/uuid"
)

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
	// FloatingIP, if valid, is attached to the port; it is made if the region
	// lacks it. One that is taken off, or whose port goes, stays unattached.
	FloatingIP netip.Addr
	// SecurityGroups are IDs, which come back sorted. Nil means the project's group "default".
	SecurityGroups []string
	// NoPortSecurity turns port security off, which leaves the port without groups.
	NoPortSecurity bool
	// AddressPairs are the other addresses that the port may send from. A single one has all its bits.
	AddressPairs []netip.Prefix
	Tags         []string
	// Subports make the port the parent of a trunk. Nova does not know them.
	Subports []Port
}

type port struct {
	resource
	standard
	networkID, status, mac    string
	deviceID, deviceOwner     string
	fixedIPs                  []fixedIP
	trunk                     *trunkDetails
	adminDown, noPortSecurity bool
	securityGroups            []string // sorted
	pairs                     []addressPair
	floatingIPs               []*floatingIP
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

// AddPort adds a port that belongs to no server, and returns it with its empty fields filled in.
func (r *Region) AddPort(p Port) Port {
	defer r.lock()()
	if r.neutron.portByID(p.ID) != nil {
		panic(fmt.Sprintf("openstacktest: there is a port %q already", p.ID))
	}
	return r.neutron.exportPort(r.neutron.plug(p, r.ProjectID(), "", ""))
}

// Ports returns the ports of all projects as they are now, in order of ID:
// those of servers, trunks and load balancers, and free ones.
func (r *Region) Ports() []Port {
	defer r.lock()()
	return exportAll(r.neutron.ports.items, r.neutron.exportPort)
}

// UpdatePort changes the SecurityGroups, NoPortSecurity, AddressPairs and Tags of
// a port, raises its revision, and returns the result. It panics if there is no
// such port, or if Neutron would refuse the pairs.
func (r *Region) UpdatePort(id string, edit func(*Port)) Port {
	n := r.neutron
	spec := func() Port {
		defer r.lock()()
		return n.exportPort(n.ports.mustFind(id))
	}()
	edit(&spec) // without the lock, so that it may call the Region
	defer r.lock()()
	p := n.ports.mustFind(id)
	n.setSecurityAndTags(p, &spec)
	p.touch()
	return n.exportPort(p)
}

func (n *neutron) setSecurityAndTags(p *port, spec *Port) {
	p.securityGroups, p.noPortSecurity, p.tags = n.groupsFor(p, spec), spec.NoPortSecurity, sortedSet(spec.Tags)
	p.setPairs(spec.AddressPairs)
}

func (n *neutron) exportPort(p *port) Port {
	out := Port{
		ID: p.id, Network: n.networks.byID(p.networkID).name, Status: p.status, MAC: p.mac, FixedIPs: p.addresses(),
		SecurityGroups: append([]string{}, p.securityGroups...), NoPortSecurity: p.noPortSecurity, Tags: append([]string(nil), p.tags...),
		AddressPairs: exportAll(p.pairs, addressPair.prefix), Subports: exportAll(n.subports(p), n.exportPort),
	}
	if len(p.floatingIPs) > 0 {
		out.FloatingIP = p.floatingIPs[0].address
	}
	return out
}

func (n *neutron) subports(p *port) []*port {
	if p.trunk == nil {
		return nil
	}
	return exportAll(p.trunk.Subports, func(s subport) *port { return n.portByID(s.PortID) })
}

func (n *neutron) newMAC() string {
	n.macs++
	return fmt.Sprintf("fa:16:3e:%02x:%02x:%02x", n.macs>>16&0xff, n.macs>>8&0xff, n.macs&0xff)
}

// replug turns the ports that a device has into those that it is to have.
func (n *neutron) replug(have []*port, want []Port, projectID, deviceID, deviceOwner string) []*port {
	for _, p := range have {
		if !slices.ContainsFunc(want, func(spec Port) bool { return spec.ID == p.id }) {
			n.replug(n.subports(p), nil, "", "", "")
			n.deletePort(p.id)
		}
	}
	return exportAll(want, func(spec Port) *port { return n.plug(spec, projectID, deviceID, deviceOwner) })
}

// plug makes a port, or changes the device's own or a free one of that ID.
func (n *neutron) plug(spec Port, projectID, deviceID, deviceOwner string) *port {
	var before Port
	p := n.portByID(spec.ID)
	switch {
	case p == nil:
		p = &port{resource: resource{id: n.idOr(spec.ID)}, standard: newStandard(0)}
		n.ports.add(p)
	case p.deviceID != "" && p.deviceID != deviceID:
		panic(fmt.Sprintf("openstacktest: port %q belongs to %q already", p.id, p.deviceID))
	default:
		before = n.exportPort(p)
	}
	nw := n.networkNamed(cmp.Or(spec.Network, defaultNetwork))
	p.projectID, p.deviceID, p.deviceOwner = projectID, deviceID, deviceOwner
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
	for i, sub := range n.replug(n.subports(p), spec.Subports, projectID, trunk.ID, "trunk:subport") {
		trunk.Subports = append(trunk.Subports, subport{sub.id, sub.mac, 100 + i, "vlan"})
	}
	p.trunk = nil
	if len(trunk.Subports) > 0 {
		p.trunk = trunk
	}
	if !reflect.DeepEqual(before, n.exportPort(p)) {
		p.touch()
	}
	return p
}

func (n *neutron) setAddresses(p *port, nw *network, addresses []netip.Addr) {
	n.release(p)
	if addresses == nil {
		n.ensureSubnet(nw)
		for _, s := range nw.subnets {
			a := s.allocate()
			if !a.IsValid() {
				panic(fmt.Sprintf("openstacktest: subnet %s has no address left; give the network a larger one with AddNetwork", s.prefix))
			}
			p.take(s, a)
		}
	}
	for _, a := range addresses {
		p.take(n.subnetOf(nw, a), a)
	}
}

func (p *port) take(s *subnet, a netip.Addr) {
	s.taken[a]++
	p.fixedIPs = append(p.fixedIPs, fixedIP{s.id, a.String()})
}

// release frees the addresses of a port.
func (n *neutron) release(p *port) {
	for i, a := range p.addresses() {
		n.subnets.byID(p.fixedIPs[i].SubnetID).release(a)
	}
	p.fixedIPs = []fixedIP{}
}

func (p *port) addresses() []netip.Addr {
	all := make([]netip.Addr, len(p.fixedIPs))
	for i, ip := range p.fixedIPs {
		all[i] = netip.MustParseAddr(ip.Address)
	}
	return all
}

// ipv4 returns the addresses that a floating IP can lead to.
func (p *port) ipv4() []string {
	return exportAll(slices.DeleteFunc(p.addresses(), netip.Addr.Is6), netip.Addr.String)
}

func (p *port) firstIPv4() string { return cmp.Or(p.ipv4()...) }

func newPorts(pageSize int) *collection[*port] {
	ports := newCollection("port", "Port", pageSize, withStandard(map[string]func(*port) any{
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
		return slices.ContainsFunc(p.fixedIPs, func(ip fixedIP) bool {
			return satisfies("ip_address", func(v string) bool { return v == ip.Address }) &&
				satisfies("ip_address_substr", func(v string) bool { return strings.Contains(ip.Address, v) }) &&
				satisfies("subnet_id", func(v string) bool { return v == ip.SubnetID })
		})
	}
}
