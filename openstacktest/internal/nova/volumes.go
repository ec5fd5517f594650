package nova

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

// blockDevice is an entry of block_device_mapping_v2.
type blockDevice struct {
	SourceType      string `json:"source_type"`
	DestinationType string `json:"destination_type"`
	// SourceID is that of a volume or an image.
	SourceID string `json:"uuid"`
	// Nova takes these two as text too.
	SizeGiB             json.Number `json:"volume_size"`
	DeleteOnTermination lenientBool `json:"delete_on_termination"`
}

// lenientBool is true for true, and for that word in any case as text.
type lenientBool bool

func (b *lenientBool) UnmarshalJSON(data []byte) error {
	*b = lenientBool(strings.EqualFold(strings.Trim(string(data), `"`), "true"))
	return nil
}

type attachedVolume struct {
	id                  string
	deleteOnTermination bool
}

func (n *Service) checkBlockDevices(c *api.Call, devices []blockDevice) api.Reply {
	for _, device := range devices {
		if device.SourceType != "volume" {
			continue
		}
		if err := n.opts.Volumes.CheckAttach(c.ProjectID, device.SourceID); err != nil {
			return refuse(http.StatusBadRequest, "Block Device Mapping is Invalid: %v.", err)
		}
	}
	return api.Reply{}
}

// attachVolumes attaches the client's volumes, and has Cinder make those that are to be new.
func (n *Service) attachVolumes(s *server, devices []blockDevice) {
	for _, device := range devices {
		id := device.SourceID
		size, _ := strconv.Atoi(device.SizeGiB.String()) // Zero if there is none.
		switch {
		case device.SourceType == "volume":
		case device.DestinationType != "volume":
			continue // A disk on the host.
		case device.SourceType == "image":
			id = n.opts.Volumes.AddVolume(s.ProjectID, device.SourceID, size)
		default:
			id = n.opts.Volumes.AddVolume(s.ProjectID, "", size)
		}
		n.opts.Volumes.Attach(id, s.ID)
		s.volumes = append(s.volumes, attachedVolume{id, bool(device.DeleteOnTermination)})
	}
}

func (n *Service) detachVolumes(s *server) {
	for _, v := range s.volumes {
		n.opts.Volumes.Detach(v.id, v.deleteOnTermination)
	}
	s.volumes = nil
}

func (s *server) volumeViews(c *api.Call) []api.Object {
	views := make([]api.Object, len(s.volumes))
	for i, v := range s.volumes {
		views[i] = api.Object{"id": v.id}
		if c.Microversion >= 3 {
			views[i]["delete_on_termination"] = v.deleteOnTermination
		}
	}
	return views
}
