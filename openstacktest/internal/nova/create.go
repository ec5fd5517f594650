package nova

import (
	"encoding/json"
	"net/http"
	"slices"

	"github.com/google/uuid"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

// bootRequest is the body of a create.
type bootRequest struct {
	Server
	flavorID, imageID string
	keyName           string
	hints             schedulerHints
	networks          json.RawMessage
	securityGroups    []struct{ Name string }
	volumes           []blockDevice
}

func readBootRequest(c *api.Call) (b bootRequest, refusal api.Reply) {
	var ignored any
	fields := api.Object{
		"name": &b.Name, "flavorRef": &b.flavorID, "imageRef": &b.imageID, "availability_zone": &b.Zone, "metadata": &b.Metadata,
		"networks": &b.networks, "security_groups": &b.securityGroups, "block_device_mapping_v2": &b.volumes, "tags": &b.Tags,
		"accessIPv4": &b.AccessIPv4, "accessIPv6": &b.AccessIPv6,
		"user_data": new([]byte), "key_name": &b.keyName, "config_drive": &ignored, "adminPass": new(string),
	}
	switch bad, lacking := readBody(c.Body, "server", fields); {
	case lacking:
		return b, c.NotImplemented("the field " + bad)
	case bad != "":
		return b, badField(bad)
	case !isValidName(b.Name):
		return b, badField("name")
	case b.Tags != nil && c.Microversion < 52, !areValidTags(b.Tags):
		return b, badField("tags")
	case b.imageID == "" && len(b.volumes) == 0, b.imageID != "" && uuid.Validate(b.imageID) != nil:
		return b, badField("imageRef")
	}
	if refusal := checkMetadata(b.Metadata); refusal.IsError() {
		return b, refusal
	}
	b.hints, b.Group, refusal = readHints(c)
	return b, refusal
}

// createServer picks the host and makes the ports at once, and shows neither
// until the build is over.
func (n *Service) createServer(c *api.Call) api.Reply {
	b, refusal := readBootRequest(c)
	if refusal.IsError() {
		return refusal
	}
	flavorIndex, group := n.flavorIndex(b.flavorID), n.group(b.Group)
	switch {
	case flavorIndex < 0:
		return refuse(http.StatusBadRequest, "Flavor %s could not be found.", b.flavorID)
	case b.Zone != "" && !slices.ContainsFunc(n.hosts, func(h Host) bool { return h.Zone == b.Zone }):
		return refuse(http.StatusBadRequest, "The requested availability zone is not available")
	case b.Group != "" && (group == nil || group.ProjectID != c.ProjectID):
		return refuse(http.StatusBadRequest, "Instance group %s could not be found.", b.Group)
	}
	flavor := n.flavors[flavorIndex]
	if refusal := n.checkServerQuota(c, flavor); refusal.IsError() {
		return refusal
	}
	if group != nil && api.OverQuota(n.quota.ServerGroupMembers, len(n.members(group))) {
		return refuse(http.StatusForbidden, "Quota exceeded, too many servers in group")
	}
	s := b.Server
	networks, refusal := n.requestedNetworks(c, b)
	if refusal.IsError() {
		return refusal
	}
	groupIDs, refusal := n.requestedSecurityGroups(c, b)
	if refusal.IsError() {
		return refusal
	}
	if refusal := n.checkBlockDevices(c, b.volumes); refusal.IsError() {
		return refusal
	}
	if group != nil {
		s.Group = group.ID
	}
	s.ID, s.ProjectID, s.Status, s.Flavor = n.opts.IDs.New(), c.ProjectID, "BUILD", flavor.Name
	host, fault := n.schedule(b.Zone, flavor, group)
	s.Host, s.Zone = host.Name, host.Zone
	stored := n.add(s)
	stored.image, stored.keyName, stored.hints, stored.booting = b.imageID, b.keyName, b.hints, true
	if fault == "" {
		fault = n.build(stored, networks, groupIDs, b.volumes)
	}
	n.startTask(stored, "BUILD", "scheduling", func() {
		stored.Status = "ACTIVE"
		if fault != "" {
			stored.Status, stored.Fault = "ERROR", fault
		}
	})
	return api.Reply{Status: http.StatusAccepted, Body: api.Object{"server": api.Object{
		"id": s.ID, "links": links(c, "/servers/"+s.ID), "OS-DCF:diskConfig": "MANUAL", "adminPass": "openstacktest",
	}}}
}

// build gives a new server its ports and volumes. If it cannot, it returns the server's fault.
func (n *Service) build(s *server, networks []requestedNetwork, groupIDs []string, devices []blockDevice) (fault string) {
	for _, network := range networks {
		if _, ok := n.attachPort(s, network, groupIDs); !ok {
			n.detachAllPorts(s)
			return "Build of instance " + s.ID + " aborted: Failed to allocate the network(s), not rescheduling."
		}
	}
	n.attachVolumes(s, devices)
	return ""
}
