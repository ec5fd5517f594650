package nova

import (
	"encoding/json"
	"net/http"
	"net/netip"
	"slices"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
	"github.com/regionstack/regionstack/openstacktest/internal/neutron"
)

// requestedNetwork names a network on which Nova is to make a port, or a port that the client has made.
type requestedNetwork struct {
	NetworkID string     `json:"uuid"`
	PortID    string     `json:"port"`
	FixedIP   netip.Addr `json:"fixed_ip"`
}

func (n *Service) requestedNetworks(c *api.Call, b bootRequest) (wanted []requestedNetwork, refusal api.Reply) {
	switch word := string(b.networks); {
	case word == `"none"` && c.Microversion >= 37:
		return nil, api.Reply{}
	case word == `"auto"` && c.Microversion >= 37, word == "" && c.Microversion < 37:
		for _, network := range n.opts.Network.VisibleNetworks(c.ProjectID) {
			if network.ProjectID == c.ProjectID {
				wanted = append(wanted, requestedNetwork{NetworkID: network.ID})
			}
		}
		if len(wanted) > 1 {
			return nil, refuse(http.StatusConflict, "Multiple possible networks found, use a Network ID to be more specific.")
		}
	case json.Unmarshal(b.networks, &wanted) != nil:
		return nil, badField("networks")
	}
	newPorts := 0
	for _, want := range wanted {
		if refusal := n.checkNetwork(c, want, http.StatusBadRequest); refusal.IsError() {
			return nil, refusal
		}
		if want.PortID == "" {
			newPorts++
		}
	}
	if !n.opts.Network.MayAddPorts(c.ProjectID, newPorts) {
		return nil, refuse(http.StatusForbidden, "Maximum number of ports exceeded")
	}
	return wanted, api.Reply{}
}

// checkNetwork refuses a network or port that a server cannot get. missing is the status for one that the caller cannot see.
func (n *Service) checkNetwork(c *api.Call, want requestedNetwork, missing int) api.Reply {
	if want.PortID != "" {
		switch p := n.opts.Network.FindPort(want.PortID); {
		case p == nil || p.ProjectID != c.ProjectID:
			return refuse(missing, "Port id %s could not be found.", want.PortID)
		case p.DeviceID != "":
			return refuse(http.StatusConflict, "Port %s is still in use.", want.PortID)
		}
		return api.Reply{}
	}
	networks := n.opts.Network.VisibleNetworks(c.ProjectID)
	switch i := slices.IndexFunc(networks, func(network neutron.NetworkInfo) bool { return network.ID == want.NetworkID }); {
	case i < 0:
		return refuse(missing, "Network %s could not be found.", want.NetworkID)
	case networks[i].LacksSubnet:
		return refuse(http.StatusBadRequest, "Network %s requires a subnet in order to boot instances on.", want.NetworkID)
	case want.FixedIP.IsValid():
		return c.NotImplemented("the field fixed_ip")
	}
	return api.Reply{}
}

func (n *Service) requestedSecurityGroups(c *api.Call, b bootRequest) (ids []string, refusal api.Reply) {
	for _, group := range b.securityGroups {
		id := n.opts.Network.FindSecurityGroup(c.ProjectID, group.Name)
		if id == "" {
			return nil, refuse(http.StatusBadRequest, "Security group %s not found.", group.Name)
		}
		ids = append(ids, id)
	}
	return ids, api.Reply{}
}

func (s *server) asDevice() neutron.Device {
	return neutron.Device{ProjectID: s.ProjectID, ID: s.ID, Owner: "compute:" + s.Zone}
}

// attachPort gives a server the client's port, or a new one with those security groups.
// It fails if the network has no address left.
func (n *Service) attachPort(s *server, want requestedNetwork, groupIDs []string) (id string, ok bool) {
	if id = want.PortID; id != "" {
		n.opts.Network.BindPort(id, s.asDevice())
		s.clientPortIDs = append(s.clientPortIDs, id)
	} else if id, ok = n.opts.Network.AddServerPort(want.NetworkID, groupIDs, s.asDevice()); !ok {
		return "", false
	}
	s.portIDs = append(s.portIDs, id)
	return id, true
}

func (n *Service) detachAllPorts(s *server) {
	for _, id := range n.portIDs(s) {
		n.detachPort(s, id)
	}
}

// detachPort leaves a port that the client made free, and deletes any other.
func (n *Service) detachPort(s *server, id string) {
	if slices.Contains(s.clientPortIDs, id) {
		n.opts.Network.UnbindPort(id)
	} else {
		n.opts.Network.DeletePort(id)
	}
	s.portIDs = slices.DeleteFunc(s.portIDs, func(other string) bool { return other == id })
}

// ports returns the ports that a server has now. A client can delete one in Neutron, without a word to Nova.
func (n *Service) ports(s *server) (all []*neutron.PortInfo) {
	for _, id := range s.portIDs {
		if p := n.opts.Network.FindPort(id); p != nil && p.DeviceID == s.ID {
			all = append(all, p)
		}
	}
	return all
}

func (n *Service) portIDs(s *server) []string {
	return api.Map(n.ports(s), func(p *neutron.PortInfo) string { return p.ID })
}
