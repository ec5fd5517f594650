package nova

import (
	"net/http"
	"slices"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
	"github.com/regionstack/regionstack/openstacktest/internal/neutron"
)

// This file holds the calls under os-interface.

func interfaceView(c *api.Call, p *neutron.PortInfo) api.Object {
	view := api.Object{
		"port_id": p.ID, "net_id": p.NetworkID, "mac_addr": p.MAC, "port_state": p.Status,
		"fixed_ips": append([]neutron.FixedIP{}, p.FixedIPs...),
	}
	if c.Microversion >= 70 {
		view["tag"] = nil
	}
	return view
}

func (n *Service) listInterfaces(c *api.Call, s *server) api.Reply {
	views := []api.Object{}
	for _, p := range n.ports(s) {
		views = append(views, interfaceView(c, p))
	}
	return api.OK(api.Object{"interfaceAttachments": views})
}

func (n *Service) getInterface(c *api.Call, s *server) api.Reply {
	p := n.opts.Network.FindPort(c.Args[1])
	if p == nil || p.DeviceID != s.ID {
		return refuse(http.StatusNotFound, "Instance %s does not have a port with id %s", s.ID, c.Args[1])
	}
	return api.OK(api.Object{"interfaceAttachment": interfaceView(c, p)})
}

// checkCanChangeInterfaces refuses a server that is not active, paused or stopped, or that Nova is busy with.
func checkCanChangeInterfaces(s *server, action string) api.Reply {
	switch vm, _, _ := serverStates(s.Status); {
	case !slices.Contains([]string{"active", "paused", "stopped"}, vm):
		s.markSeen()
		return refuse(http.StatusConflict, "Cannot '%s' instance %s while it is in vm_state %s", action, s.ID, vm)
	case s.TaskState != "":
		s.markSeen()
		return refuse(http.StatusConflict, "Cannot '%s' instance %s while it is in task_state %s", action, s.ID, s.TaskState)
	}
	return api.Reply{}
}

func (n *Service) attachInterface(c *api.Call, s *server) api.Reply {
	var want requestedNetwork
	switch bad, isLacking := readBody(c.Body, "interfaceAttachment", api.Object{"net_id": &want.NetworkID, "port_id": &want.PortID}); {
	case isLacking:
		return c.NotImplemented("the field " + bad)
	case bad != "":
		return badField(bad)
	case want.NetworkID == "" && want.PortID == "":
		return c.NotImplemented("an interface without a network or a port")
	case want.NetworkID != "" && want.PortID != "":
		return refuse(http.StatusBadRequest, "Must not input both network_id and port_id")
	}
	if refusal := checkCanChangeInterfaces(s, "attach_interface"); refusal.IsError() {
		return refusal
	}
	if refusal := n.checkNetwork(c, want, http.StatusNotFound); refusal.IsError() {
		return refusal
	}
	id, ok := n.attachPort(s, want, nil)
	if !ok {
		return refuse(http.StatusBadRequest, "No fixed IP addresses available for network: %s", want.NetworkID)
	}
	return api.OK(api.Object{"interfaceAttachment": interfaceView(c, n.opts.Network.FindPort(id))})
}

func (n *Service) detachInterface(c *api.Call, s *server) api.Reply {
	if refusal := checkCanChangeInterfaces(s, "detach_interface"); refusal.IsError() {
		return refusal
	}
	// Nova answers before the host has looked for the port, so a wrong ID is accepted too.
	if slices.Contains(n.portIDs(s), c.Args[1]) {
		n.detachPort(s, c.Args[1])
	}
	return api.Reply{Status: http.StatusAccepted}
}
