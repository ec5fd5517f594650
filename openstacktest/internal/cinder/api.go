package cinder

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

// API returns Cinder's API.
func (s *Service) API() api.Definition {
	versions := func(status int) api.Handler {
		return func(c *api.Call) api.Reply {
			version := api.Object{
				"id": "v3.0", "status": "CURRENT", "min_version": "3.0", "version": "3.70", "links": []api.Object{api.Link("self", c.Base+"/")},
			}
			return api.Reply{Status: status, Body: api.Object{"versions": []api.Object{version}}}
		}
	}
	return api.Definition{
		Name: "cinder", Version: "/v3", VersionInCatalog: true, ProjectInPath: true,
		Unversioned: versions(http.StatusMultipleChoices), VersionDocument: versions(http.StatusOK),
		CheckCall: func(c *api.Call) api.Reply {
			if c.PathProject != "" && c.PathProject != c.ProjectID {
				return badRequest("Malformed request url")
			}
			return api.Reply{}
		},
		NoSuchPath: notFound("The resource could not be found."),
		Routes: []api.Route{
			api.Get("/volumes/detail", s.list),
			api.Get("/volumes/*", s.withVolume(s.get)),
			api.Post("/volumes", s.create),
			api.Delete("/volumes/*", s.withVolume(s.delete)),
			api.Get("/os-quota-sets/*", s.getQuotaSet),
			api.Get("/limits", s.getLimits),
		},
	}
}

func refuse(status int, kind, message string) api.Reply {
	return api.Reply{Status: status, Body: api.Object{kind: api.Object{"code": status, "message": message}}}
}

func badRequest(message string) api.Reply {
	return refuse(http.StatusBadRequest, "badRequest", message)
}

func notFound(message string) api.Reply { return refuse(http.StatusNotFound, "itemNotFound", message) }

func (v *volume) view() api.Object {
	attachments := []api.Object{}
	if v.ServerID != "" {
		attachments = append(attachments, api.Object{"id": v.ID, "volume_id": v.ID, "server_id": v.ServerID})
	}
	isBootable := v.ImageID != "" && v.Status != statusCreating
	fields := api.Object{
		"id": v.ID, "name": v.Name, "description": v.description, "status": v.Status, "size": v.SizeGiB, "attachments": attachments,
		"availability_zone": v.zone, "volume_type": v.volumeType, "metadata": v.metadata, "bootable": strconv.FormatBool(isBootable),
		"encrypted": false, "multiattach": false, "os-vol-tenant-attr:tenant_id": v.ProjectID,
		"created_at": v.created.UTC().Format("2006-01-02T15:04:05.000000"),
	}
	if isBootable {
		fields["volume_image_metadata"] = api.Object{"image_id": v.ImageID}
	}
	return fields
}

// withVolume makes a handler for the volume in the path.
func (s *Service) withVolume(handle func(*volume) api.Reply) api.Handler {
	return func(c *api.Call) api.Reply {
		i := s.index(c.Args[0])
		if i < 0 || !s.volumes[i].isVisibleTo(c.ProjectID) {
			return notFound("Volume " + c.Args[0] + " could not be found.")
		}
		return handle(s.volumes[i])
	}
}

func (*Service) get(v *volume) api.Reply {
	v.markSeen()
	return api.OK(api.Object{"volume": v.view()})
}

// list gives the newest volume first.
func (s *Service) list(c *api.Call) api.Reply {
	for key := range c.Query {
		// Only an admin's all_tenants and project_id count.
		if !slices.Contains([]string{"name", "status", "limit", "marker", "all_tenants", "project_id"}, key) {
			return c.NotImplemented("the parameter " + key)
		}
	}
	asked, err := strconv.Atoi(cmp.Or(c.LastValue("limit"), "0"))
	if err != nil || asked < 0 {
		return badRequest("limit param must be a positive integer")
	}
	limit, rest := min(cmp.Or(asked, s.opts.PageSize), s.opts.PageSize), s.volumes
	if marker := c.LastValue("marker"); marker != "" {
		i := s.index(marker)
		if i < 0 || !s.volumes[i].isVisibleTo(c.ProjectID) {
			return notFound("Volume " + marker + " could not be found.")
		}
		rest = rest[:i]
	}
	passes := func(filter, value string) bool {
		return !c.Query.Has(filter) || strings.EqualFold(c.LastValue(filter), value)
	}
	page := []api.Object{}
	for _, v := range slices.Backward(rest) {
		if !v.isVisibleTo(c.ProjectID) || !passes("name", v.Name) || !passes("status", v.Status) {
			continue
		}
		v.markSeen()
		if page = append(page, v.view()); len(page) == limit {
			next := api.Link("next", c.PageURL(func(q url.Values) { q.Set("marker", v.ID) }))
			return api.OK(api.Object{"volumes": page, "volumes_links": []api.Object{next}})
		}
	}
	return api.OK(api.Object{"volumes": page})
}

// volumeRequest is the body of a create.
type volumeRequest struct {
	Name, Description string
	Size              int
	ImageID           string `json:"imageRef"`
	Zone              string `json:"availability_zone"`
	VolumeType        string `json:"volume_type"`
	Metadata          map[string]string

	SnapshotID string `json:"snapshot_id"`
	SourceID   string `json:"source_volid"`
	BackupID   string `json:"backup_id"`
}

func (s *Service) create(c *api.Call) api.Reply {
	var body struct{ Volume volumeRequest }
	err := json.Unmarshal(c.Body, &body)
	r := body.Volume
	switch {
	case err != nil:
		return badRequest("Invalid input for field/attribute volume.")
	case r.SnapshotID+r.SourceID+r.BackupID != "":
		return c.NotImplemented("a volume from a snapshot, a volume or a backup")
	case r.Size < 1:
		return badRequest("Invalid input for field/attribute size.")
	case utf8.RuneCountInString(r.Name) > 255:
		return badRequest("Invalid input for field/attribute name.")
	case r.ImageID != "" && uuid.Validate(r.ImageID) != nil:
		return badRequest("Invalid image identifier or unable to access requested image.")
	}
	v := s.add(Volume{ProjectID: c.ProjectID, Name: r.Name, SizeGiB: r.Size, ImageID: r.ImageID})
	v.description = r.Description
	v.zone, v.volumeType = cmp.Or(r.Zone, v.zone), cmp.Or(r.VolumeType, v.volumeType)
	maps.Copy(v.metadata, r.Metadata)
	v.startTask(statusCreating)
	return api.Reply{Status: http.StatusAccepted, Body: api.Object{"volume": v.view()}}
}

func (*Service) delete(v *volume) api.Reply {
	if v.Status != statusAvailable {
		v.markSeen()
		return badRequest("Invalid volume: Volume status must be available or error, but current status is: " + v.Status + ".")
	}
	v.startTask(statusDeleting)
	return api.Reply{Status: http.StatusAccepted}
}
