package openstacktest

import (
	"fmt"
	"net/netip"
)

// vipRequest asks for an address on a subnet: any, if address is the zero value.
type vipRequest struct {
	subnet  *subnet
	address netip.Addr
}

// subnetFor returns a subnet that a project can see, by its ID or else by its
// network, where IPv4 comes first. It is nil if there is none.
func (n *neutron) subnetFor(projectID, subnetID, networkID string) *subnet {
	var found *subnet
	for _, s := range n.subnets.items {
		switch {
		case !s.visibleTo(projectID):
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
	p := &port{
		resource: resource{n.idOr(id), "octavia-lb-" + balancerID, projectID}, standard: newStandard(1),
		status: "DOWN", adminDown: true, mac: n.newMAC(), deviceID: "lb-" + balancerID, deviceOwner: owner,
		securityGroups: []string{n.idOr("")}, // Octavia's own, which no project can see
	}
	for _, ip := range ips {
		var err error
		switch s := ip.subnet; {
		case !ip.address.IsValid():
			ip.address = s.allocate()
			if !ip.address.IsValid() {
				err = fmt.Errorf("no more IP addresses available on network %s", s.networkID)
			}
		case !s.usable(ip.address):
			err = fmt.Errorf("IP address %s is not a valid IP for the specified subnet", ip.address)
		case s.taken[ip.address] > 0:
			err = fmt.Errorf("IP address %s already allocated in subnet %s", ip.address, s.id)
		}
		if err != nil {
			n.release(p)
			return nil, err
		}
		p.networkID = ip.subnet.networkID
		p.take(ip.subnet, ip.address)
	}
	n.ports.add(p)
	return p, nil
}

// portByID returns a port of any project, or nil.
func (n *neutron) portByID(id string) *port { return n.ports.byID(id) }

// deletePort detaches a port's floating IPs and frees its addresses.
func (n *neutron) deletePort(id string) {
	p := n.portByID(id)
	if p == nil {
		return
	}
	for len(p.floatingIPs) > 0 {
		p.floatingIPs[0].attach(nil, "")
	}
	n.release(p)
	n.ports.remove(id)
}
