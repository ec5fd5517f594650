package neutron

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

// This file holds what Nova and Octavia ask of Neutron.

// Device is what a port belongs to, such as a server.
type Device struct{ ProjectID, ID, Owner string }

// PortInfo is what another service reads of a port.
type PortInfo struct {
	ID, ProjectID, DeviceID string
	NetworkID, NetworkName  string
	MAC, Status             string
	FixedIPs                []FixedIP
	FloatingIPs             []netip.Addr
}

// NetworkInfo is what another service reads of a network.
type NetworkInfo struct {
	ID, ProjectID string
	// LacksSubnet says that no server can be put on it.
	LacksSubnet bool
}

// SubnetInfo is what another service reads of a subnet.
type SubnetInfo struct {
	ID, NetworkID string
	Prefix        netip.Prefix
}

// FindPort returns a port of any project, or nil.
func (n *Service) FindPort(id string) *PortInfo {
	p := n.ports.byID(id)
	if p == nil {
		return nil
	}
	return &PortInfo{
		ID: p.id, ProjectID: p.projectID, DeviceID: p.deviceID, NetworkID: p.network.id, NetworkName: p.network.name,
		MAC: p.mac, Status: p.status, FixedIPs: slices.Clone(p.fixedIPs),
		FloatingIPs: api.Map(p.floatingIPs, func(f *floatingIP) netip.Addr { return f.address }),
	}
}

// VisibleNetworks returns the networks that a project can see.
func (n *Service) VisibleNetworks(projectID string) (all []NetworkInfo) {
	for _, nw := range n.networks.items {
		if nw.visibleTo(projectID) {
			all = append(all, NetworkInfo{ID: nw.id, ProjectID: nw.projectID, LacksSubnet: nw.isFromAPI && len(nw.subnets) == 0})
		}
	}
	return all
}

// DefaultNetworkID returns the ID of the network "private", which is made if the region lacks it.
func (n *Service) DefaultNetworkID() string { return n.ensureNetwork(DefaultNetwork).id }

// FindSubnet returns a subnet that a project can see, by its ID or else by its
// network, where IPv4 comes first. It is nil if there is none.
func (n *Service) FindSubnet(projectID, subnetID, networkID string) *SubnetInfo {
	var found *SubnetInfo
	for _, s := range n.subnets.items {
		isOnNetwork := subnetID == "" && s.network.id == networkID
		switch {
		case !s.visibleTo(projectID):
		case s.id == subnetID, isOnNetwork && s.prefix.Addr().Is4():
			return s.info()
		case isOnNetwork && found == nil:
			found = s.info()
		}
	}
	return found
}

// SubnetHolding returns the subnet of a network whose range has an address, or nil.
func (n *Service) SubnetHolding(networkID string, a netip.Addr) *SubnetInfo {
	for _, s := range n.subnets.items {
		if s.network.id == networkID && s.prefix.Contains(a) {
			return s.info()
		}
	}
	return nil
}

func (s *subnet) info() *SubnetInfo {
	return &SubnetInfo{ID: s.id, NetworkID: s.network.id, Prefix: s.prefix}
}

// IsAllocated reports whether a port has this address of a subnet.
func (n *Service) IsAllocated(subnetID string, a netip.Addr) bool {
	s := n.subnets.byID(subnetID)
	return s != nil && s.taken[a] > 0
}

// HasMetadataPort reports whether the network of a subnet has a port owned by network:distributed.
func (n *Service) HasMetadataPort(subnetID string) bool {
	return !n.subnets.mustFind(subnetID).network.noMetadataPort
}

// FindSecurityGroup returns the ID of a project's group of that name or ID, or "".
func (n *Service) FindSecurityGroup(projectID, nameOrID string) string {
	n.defaultGroup(projectID)
	for _, g := range n.groups.items {
		if g.projectID == projectID && (g.id == nameOrID || g.name == nameOrID) {
			return g.id
		}
	}
	return ""
}

// ReplacePorts turns the ports that a device has into those that a test wants it to have, and returns their IDs.
func (n *Service) ReplacePorts(have []string, want []Port, device Device) []string {
	ports := n.replacePorts(api.Map(have, n.ports.mustFind), want, device)
	return api.Map(ports, func(p *port) string { return p.id })
}

// AddServerPort makes a port for a server, and returns its ID. Without groupIDs it gets
// the default group. It fails if the network has no address left.
func (n *Service) AddServerPort(networkID string, groupIDs []string, server Device) (id string, ok bool) {
	nw := n.networks.mustFind(networkID)
	n.ensureSubnet(nw)
	p := n.newPort(nw, server)
	p.status = "ACTIVE"
	p.securityGroups = n.groupsFor(p, &Port{SecurityGroups: groupIDs, NoPortSecurity: p.noPortSecurity})
	return p.id, !n.storePort(p, nil).IsError()
}

// BindPort gives a free port to a server.
func (n *Service) BindPort(id string, server Device) {
	p := n.ports.mustFind(id)
	p.deviceID, p.deviceOwner, p.status = server.ID, server.Owner, "ACTIVE"
	p.bumpRevision()
}

// UnbindPort takes a port from its server, and leaves it free.
func (n *Service) UnbindPort(id string) { n.ports.mustFind(id).unbind() }

// VIPPort describes the port of a load balancer.
type VIPPort struct {
	// ID is filled in if it is empty.
	ID, Name string
	Device   Device
	// FixedIPs are on one network. One without an address gets a free one.
	FixedIPs  []FixedIP
	AdminDown bool
	// HasDefaultGroup gives it the project's default security group. Otherwise it gets one that no project can see.
	HasDefaultGroup bool
}

// AddVIPPort makes the port of a load balancer.
func (n *Service) AddVIPPort(spec VIPPort) (*PortInfo, error) {
	p := &port{
		resource: n.newResource(spec.ID, spec.Name, spec.Device.ProjectID, 1),
		status:   "DOWN", adminDown: spec.AdminDown, mac: n.newMAC(), deviceID: spec.Device.ID, deviceOwner: spec.Device.Owner,
		securityGroups: []string{n.opts.IDs.New()},
	}
	if spec.HasDefaultGroup {
		p.securityGroups = []string{n.defaultGroup(p.projectID).id}
	}
	for _, ip := range spec.FixedIPs {
		var err error
		s := n.subnets.mustFind(ip.SubnetID)
		switch {
		case !ip.Address.IsValid():
			ip.Address = s.allocate()
			if !ip.Address.IsValid() {
				err = fmt.Errorf("no more IP addresses available on network %s", s.network.id)
			}
		case !s.isHostAddress(ip.Address):
			err = fmt.Errorf("IP address %s is not a valid IP for the specified subnet", ip.Address)
		case s.taken[ip.Address] > 0:
			err = fmt.Errorf("IP address %s already allocated in subnet %s", ip.Address, s.id)
		}
		if err != nil {
			n.releaseAddresses(p)
			return nil, err
		}
		p.network = s.network
		p.addAddress(s, ip.Address)
	}
	n.ports.add(p)
	return n.FindPort(p.id), nil
}

// DeletePort deletes the port of a device that goes. The port may be gone already.
// The parent of a client's trunk cannot be deleted, so that one is left free.
func (n *Service) DeletePort(id string) {
	switch p := n.ports.byID(id); {
	case p == nil:
	case p.trunk != nil && p.trunk.isFromAPI:
		p.unbind()
	default:
		n.setSubports(p, nil)
		n.removePort(p)
	}
}
