package cinder

import (
	"net/http"
	"strings"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

// noLimit is every limit of the fake's Cinder.
const noLimit = -1

func (s *Service) usage(projectID string) (volumes, sizeGiB int) {
	for _, v := range s.volumes {
		if v.isVisibleTo(projectID) {
			volumes, sizeGiB = volumes+1, sizeGiB+v.SizeGiB
		}
	}
	return volumes, sizeGiB
}

// getQuotaSet serves the limits alone, and for usage=true with their usage.
func (s *Service) getQuotaSet(c *api.Call) api.Reply {
	if c.Args[0] != c.ProjectID {
		return refuse(http.StatusForbidden, "forbidden", "Policy doesn't allow volume_extension:quotas:show to be performed.")
	}
	volumes, sizeGiB := s.usage(c.ProjectID)
	set := api.Object{"id": c.ProjectID}
	for name, used := range map[string]int{"volumes": volumes, "gigabytes": sizeGiB, "per_volume_gigabytes": 0} {
		set[name] = noLimit
		if strings.EqualFold(c.LastValue("usage"), "true") {
			set[name] = api.Object{"limit": noLimit, "in_use": used, "reserved": 0}
		}
	}
	return api.OK(api.Object{"quota_set": set})
}

func (s *Service) getLimits(c *api.Call) api.Reply {
	volumes, sizeGiB := s.usage(c.ProjectID)
	return api.OK(api.Object{"limits": api.Object{"rate": []api.Object{}, "absolute": api.Object{
		"maxTotalVolumes": noLimit, "totalVolumesUsed": volumes, "maxTotalVolumeGigabytes": noLimit, "totalGigabytesUsed": sizeGiB,
	}}})
}
