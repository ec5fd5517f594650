package openstacktest

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/google/uuid"
)

var (
	metadataKey = regexp.MustCompile(`^[a-zA-Z0-9_:. -]{1,255}$`)
	serverTag   = regexp.MustCompile(`^[^,/]{1,60}$`)
)

// bootRequest is the body of a create.
type bootRequest struct {
	Server
	flavorID, imageID string
	networks          json.RawMessage
	securityGroups    []struct{ Name string }
	volumes           []object
}

func readBootRequest(c *call) (b bootRequest, refusal reply) {
	var ignored any
	fields := object{
		"name": &b.Name, "flavorRef": &b.flavorID, "imageRef": &b.imageID, "availability_zone": &b.Zone, "metadata": &b.Metadata,
		"networks": &b.networks, "security_groups": &b.securityGroups, "block_device_mapping_v2": &b.volumes, "tags": &b.Tags,
		"accessIPv4": &b.AccessIPv4, "accessIPv6": &b.AccessIPv6,
		"user_data": new([]byte), "key_name": new(string), "config_drive": &ignored, "adminPass": new(string),
	}
	var hints struct {
		Plain    map[string]json.RawMessage `json:"os:scheduler_hints"`
		Prefixed map[string]json.RawMessage `json:"OS-SCH-HNT:scheduler_hints"`
	}
	switch bad, lacking := readComputeBody(c.body, "server", fields); {
	case lacking:
		return b, c.unknown("the field " + bad)
	case bad != "":
		return b, badComputeField(bad)
	case json.Unmarshal(c.body, &hints) != nil:
		return b, badComputeField("os:scheduler_hints")
	case !validComputeName(b.Name):
		return b, badComputeField("name")
	case b.Tags != nil && c.microversion < 52:
		return b, badComputeField("tags")
	case b.imageID == "" && len(b.volumes) == 0, b.imageID != "" && uuid.Validate(b.imageID) != nil:
		return b, badComputeField("imageRef")
	}
	for key, value := range b.Metadata {
		if !metadataKey.MatchString(key) || utf8.RuneCountInString(value) > 255 {
			return b, badComputeField("metadata")
		}
	}
	if slices.ContainsFunc(b.Tags, func(tag string) bool { return !serverTag.MatchString(tag) }) {
		return b, badComputeField("tags")
	}
	if hints.Plain == nil {
		hints.Plain = hints.Prefixed
	}
	for _, hint := range slices.Sorted(maps.Keys(hints.Plain)) {
		if hint != "group" {
			return b, c.unknown("the scheduler hint " + hint)
		}
		if json.Unmarshal(hints.Plain[hint], &b.Group) != nil || uuid.Validate(b.Group) != nil {
			return b, badComputeField(hint)
		}
	}
	return b, reply{}
}

// createServer picks the host and makes the ports at once, and shows neither
// until the build is over.
func (n *nova) createServer(c *call) reply {
	b, refusal := readBootRequest(c)
	if refusal.status != 0 {
		return refusal
	}
	flavor, group := n.flavorIndex(b.flavorID), n.group(b.Group)
	switch {
	case flavor < 0:
		return computeError(http.StatusBadRequest, "Flavor %s could not be found.", b.flavorID)
	case b.Zone != "" && !slices.ContainsFunc(n.hosts, func(h Host) bool { return h.Zone == b.Zone }):
		return computeError(http.StatusBadRequest, "The requested availability zone is not available")
	case b.Group != "" && (group == nil || group.ProjectID != c.token.projectID()):
		return computeError(http.StatusBadRequest, "Instance group %s could not be found.", b.Group)
	case n.region.overQuota(func(q Quota) int { return q.Servers }, n.serversUsed(c)):
		return computeError(http.StatusForbidden, "Quota exceeded for instances: Requested 1, but already used %d of %d instances",
			n.serversUsed(c), max(0, n.region.neutron.quota.Servers))
	case group != nil && n.region.overQuota(func(q Quota) int { return q.ServerGroupMembers }, len(n.members(group))):
		return computeError(http.StatusForbidden, "Quota exceeded, too many servers in group")
	}
	s := b.Server
	if s.Ports, refusal = n.requestedPorts(c, b); refusal.status != 0 {
		return refusal
	}
	if group != nil {
		s.Group = group.ID
	}
	s.ID, s.ProjectID, s.Status, s.Flavor = n.region.cloud.newID(), c.token.projectID(), "BUILD", n.flavors[flavor].name
	host, placed := n.schedule(b.Zone, group)
	s.Host, s.Zone = host.Name, host.Zone
	if !placed {
		s.Ports = nil
	}
	stored := n.add(s)
	stored.image, stored.booting = b.imageID, true
	stored.lent = exportAll(s.Ports, func(p Port) string { return p.ID })
	n.begin(stored, "BUILD", "scheduling", func() {
		stored.Status = "ACTIVE"
		if !placed {
			stored.Status, stored.Fault = "ERROR", "No valid host was found. There are not enough hosts available."
		}
	})
	return reply{http.StatusAccepted, object{"server": object{
		"id": s.ID, "links": computeLinks(c, "/servers/"+s.ID), "OS-DCF:diskConfig": "MANUAL", "adminPass": "openstacktest",
	}}}
}

type requestedNetwork struct {
	UUID, Port string
	FixedIP    netip.Addr `json:"fixed_ip"`
}

func (n *nova) requestedPorts(c *call, b bootRequest) (ports []Port, refusal reply) {
	net, project := n.region.neutron, c.token.projectID()
	var wanted []requestedNetwork
	switch word := string(b.networks); {
	case word == `"none"` && c.microversion >= 37:
		return nil, reply{}
	case word == `"auto"` && c.microversion >= 37, word == "" && c.microversion < 37:
		for _, nw := range net.networks.items {
			if nw.projectID == project {
				wanted = append(wanted, requestedNetwork{UUID: nw.id})
			}
		}
		if len(wanted) > 1 {
			return nil, computeError(http.StatusConflict, "Multiple possible networks found, use a Network ID to be more specific.")
		}
	case json.Unmarshal(b.networks, &wanted) != nil:
		return nil, badComputeField("networks")
	}

	var groups []string
	net.defaultGroup(project)
	for _, want := range b.securityGroups {
		i := slices.IndexFunc(net.groups.items, func(g *securityGroup) bool {
			return g.projectID == project && (g.id == want.Name || g.name == want.Name)
		})
		if i < 0 {
			return nil, computeError(http.StatusBadRequest, "Security group %s not found.", want.Name)
		}
		groups = append(groups, net.groups.items[i].id)
	}

	for _, want := range wanted {
		p, nw := net.portByID(want.Port), net.networks.byID(want.UUID)
		switch {
		case want.Port != "" && (p == nil || p.projectID != project):
			return nil, computeError(http.StatusBadRequest, "Port id %s could not be found.", want.Port)
		case p != nil && p.deviceID != "":
			return nil, computeError(http.StatusConflict, "Port %s is still in use.", want.Port)
		case p != nil:
			spec := net.exportPort(p)
			spec.Status = "ACTIVE"
			ports = append(ports, spec)
		case nw == nil || !net.networks.visible(nw, project):
			return nil, computeError(http.StatusBadRequest, "Network %s could not be found.", want.UUID)
		case want.FixedIP.IsValid():
			return nil, c.unknown("the field fixed_ip")
		default:
			ports = append(ports, Port{Network: nw.name, SecurityGroups: groups})
		}
	}
	return ports, reply{}
}
