package openstacktest

import (
	"fmt"
	"net/netip"
	"slices"
)

// vipRequest asks for an address on a subnet: any, if address is the zero value.
type vipRequest struct {
	subnet  *subnet
	address netip.Addr
}

// subnetFor returns a project's subnet by its ID or else by its network, where
// IPv4 comes first. It is nil if there is none.
func (n *neutron) subnetFor(projectID, subnetID, networkID string) *subnet {
	var found *subnet
	for _, s := range n.subnets.items {
		switch {
		case s.projectID != projectID:
		case s.id == subnetID, subnetID == "" && s.networkID == networkID && s.prefix.Addr().Is4():
			return s
		case subnetID == "" && s.networkID == networkID && found == nil:
			found = s
		}
	}
	return found
}

// addVIPPort makes the port of a load balancer. An empty id is filled in.
func (n *neutron) addVIPPort(id, projectID, balancerID, owner string, ips []vipRequest) (*port, error) {
	if id == "" {
		id = n.region.cloud.newID()
	}
	p := &port{resource: resource{id: id, name: "octavia-lb-" + balancerID, projectID: projectID}, status: "DOWN", deviceID: "lb-" + balancerID, deviceOwner: owner}
	for _, ip := range ips {
		if ip.subnet.taken[ip.address] {
			return nil, fmt.Errorf("IP address %s already allocated in subnet %s", ip.address, ip.subnet.id)
		}
		if !ip.address.IsValid() {
			ip.address = ip.subnet.allocate()
		}
		ip.subnet.taken[ip.address] = true
		p.networkID, p.fixedIPs = ip.subnet.networkID, append(p.fixedIPs, fixedIP{ip.subnet.id, ip.address.String()})
	}
	n.ports.add(p)
	return p, nil
}

// portByID returns a port of any project, or nil.
func (n *neutron) portByID(id string) *port {
	if i := slices.IndexFunc(n.ports.items, func(p *port) bool { return p.id == id }); i >= 0 {
		return n.ports.items[i]
	}
	return nil
}

// deletePort detaches a port's floating IPs and frees its addresses.
func (n *neutron) deletePort(id string) { n.ports.remove(id) }
