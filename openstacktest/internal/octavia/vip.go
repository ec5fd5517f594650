package octavia

import (
	"net/netip"

	"github.com/regionstack/regionstack/openstacktest/internal/neutron"
)

// vipRequest asks for an address on a subnet: any, if address is the zero value.
type vipRequest struct {
	subnet  *neutron.SubnetInfo
	address netip.Addr
}

// vipPortOf describes the VIP port of a balancer. Those of Neutron-LBaaS and of ovn are the project's to secure.
func vipPortOf(t *tree, ips []vipRequest) neutron.VIPPort {
	spec := neutron.VIPPort{ID: t.PortID, Device: neutron.Device{ProjectID: t.ProjectID}}
	for _, ip := range ips {
		spec.FixedIPs = append(spec.FixedIPs, neutron.FixedIP{SubnetID: ip.subnet.ID, Address: ip.address})
	}
	switch {
	case t.NeutronLBaaS:
		spec.Name, spec.Device.ID, spec.Device.Owner = "loadbalancer-"+t.ID, t.ID, lbaasVIPOwner
		spec.AdminDown, spec.HasDefaultGroup = true, true
	case t.Provider == ovnProvider:
		spec.Name, spec.HasDefaultGroup = ovnPortPrefix+t.ID, true
	default:
		spec.Name, spec.Device.ID, spec.Device.Owner = "octavia-lb-"+t.ID, "lb-"+t.ID, vipOwner
		spec.AdminDown = true
	}
	return spec
}

// addPort makes a port that is deleted with the balancer.
func (s *Service) addPort(t *tree, spec neutron.VIPPort) (*neutron.PortInfo, error) {
	p, err := s.opts.Network.AddVIPPort(spec)
	if err == nil {
		t.ownPortIDs = append(t.ownPortIDs, p.ID)
	}
	return p, err
}
