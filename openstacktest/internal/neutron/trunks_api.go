package neutron

import (
	"encoding/json"
	"net/http"
	"slices"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

const maxVLAN = 4094

// subportFields is a subport in a request or a reply.
type subportFields struct {
	PortID           string `json:"port_id"`
	MAC              string `json:"mac_address,omitempty"`
	SegmentationID   int    `json:"segmentation_id"`
	SegmentationType string `json:"segmentation_type"`
}

func (t *trunk) subportViews(withMACs bool) []subportFields {
	views := make([]subportFields, len(t.subports))
	for i, s := range t.subports {
		views[i] = subportFields{PortID: s.port.id, SegmentationID: s.segmentationID, SegmentationType: s.segmentationType}
		if withMACs {
			views[i].MAC = s.port.mac
		}
	}
	return views
}

// trunkDetails returns the attribute that the parent port of a trunk has.
func trunkDetails(withMACs bool) func(*port) any {
	return func(p *port) any {
		if p.trunk == nil {
			return nil
		}
		return api.Object{"trunk_id": p.trunk.id, "sub_ports": p.trunk.subportViews(withMACs)}
	}
}

func newTrunks(pageSize int) *collection[*trunk] {
	return newCollection("trunk", "Trunk", pageSize, map[string]func(*trunk) any{
		"port_id":        func(t *trunk) any { return t.parent.id },
		"admin_state_up": func(t *trunk) any { return !t.adminDown },
		"sub_ports":      func(t *trunk) any { return t.subportViews(false) },
		"status":         func(t *trunk) any { return t.parent.status },
	})
}

func (n *Service) createTrunk(c *api.Call) api.Reply {
	var (
		t        = &trunk{resource: n.newResource("", "", c.ProjectID, 0), isFromAPI: true}
		parentID string
		asked    []subportFields
		isUp     = true
	)
	_, refusal := n.trunks.readBody(c, api.Object{
		"name": &t.name, "description": &t.description, "admin_state_up": &isUp, "port_id": &parentID, "sub_ports": &asked,
	}, "port_id")
	if refusal.IsError() {
		return refusal
	}
	t.adminDown = !isUp
	t.parent, refusal = n.ports.findByField(c, "port_id", parentID)
	switch {
	case refusal.IsError():
		return refusal
	case t.parent.subportOf != nil:
		return portInTrunk(t.parent)
	case t.parent.trunk != nil:
		return portIsParent(t.parent)
	}
	if refusal := n.addSubports(c, t, asked); refusal.IsError() {
		return refusal
	}
	n.storeTrunk(t)
	return n.trunks.show(c, http.StatusCreated, t)
}

func portIsParent(p *port) api.Reply {
	return refuse(http.StatusConflict, "ParentPortInUse", "Port %s is currently in use and is not eligible for use as a parent port.", p.id)
}

func portInTrunk(p *port) api.Reply {
	return refuse(http.StatusConflict, "TrunkPortInUse", "Port %s is in use by another trunk.", p.id)
}

// addSubports adds all that a request asks for, or none.
func (n *Service) addSubports(c *api.Call, t *trunk, asked []subportFields) api.Reply {
	all := slices.Clone(t.subports)
	for _, fields := range asked {
		p, refusal := n.ports.findByField(c, "sub_ports", fields.PortID)
		hasPort := func(s subport) bool { return s.port == p }
		hasVLAN := func(s subport) bool { return s.segmentationID == fields.SegmentationID }
		switch {
		case refusal.IsError():
			return refusal
		case fields.SegmentationType == "inherit":
			return c.NotImplemented("the segmentation type inherit")
		case fields.SegmentationType != "vlan":
			return invalidInput("Unknown segmentation_type '%s'", fields.SegmentationType)
		case fields.SegmentationID < 1 || fields.SegmentationID > maxVLAN:
			return invalidInput("Segmentation ID '%d' is not in range", fields.SegmentationID)
		case p == t.parent, p.trunk != nil:
			return portIsParent(p)
		case p.subportOf != nil, slices.ContainsFunc(all, hasPort):
			return portInTrunk(p)
		case p.deviceID != "":
			return portInUse(p)
		case slices.ContainsFunc(all, hasVLAN):
			return refuse(http.StatusConflict, "DuplicateSubPort",
				"segmentation_type vlan and segmentation_id %d already in use on trunk %s.", fields.SegmentationID, t.id)
		}
		all = append(all, subport{p, fields.SegmentationID, fields.SegmentationType})
	}
	for _, s := range all[len(t.subports):] {
		t.addSubport(s)
	}
	return api.Reply{}
}

func (n *Service) removeSubports(_ *api.Call, t *trunk, asked []subportFields) api.Reply {
	for _, fields := range asked {
		if p := n.ports.byID(fields.PortID); p == nil || p.subportOf != t {
			return refuse(http.StatusNotFound, "SubPortNotFound", "SubPort for port %s on trunk %s could not be found.", fields.PortID, t.id)
		}
	}
	for _, fields := range asked {
		t.removeSubport(n.ports.byID(fields.PortID))
	}
	return api.Reply{}
}

// subportsHandler makes the handler of add_subports or remove_subports. Their bodies have no envelope.
func (n *Service) subportsHandler(change func(*api.Call, *trunk, []subportFields) api.Reply) api.Handler {
	return n.trunks.changeHandler(func(c *api.Call, t *trunk) api.Reply {
		var body struct {
			Subports []subportFields `json:"sub_ports"`
		}
		switch {
		case json.Unmarshal(c.Body, &body) != nil || body.Subports == nil:
			return invalidInput("Invalid data format for subports")
		case t.adminDown:
			return refuse(http.StatusConflict, "TrunkDisabled", "Trunk %s is currently disabled.", t.id)
		}
		if refusal := change(c, t, body.Subports); refusal.IsError() {
			return refusal
		}
		t.bumpRevision()
		return api.OK(n.trunks.view(c, t, nil))
	})
}

func (n *Service) getSubports(c *api.Call) api.Reply {
	i, found := n.trunks.find(c, c.Args[0])
	if !found {
		return n.trunks.notFound(c.Args[0])
	}
	return api.OK(api.Object{"sub_ports": n.trunks.items[i].subportViews(false)})
}

func (n *Service) deleteTrunk(_ *api.Call, t *trunk) api.Reply {
	n.removeTrunk(t)
	return noContent()
}
