// Package glance is the fake's image service. It lists and shows images, and holds none of their data.
package glance

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

// Options describes the Glance of one region.
type Options struct {
	IDs      *api.IDs
	PageSize int
}

// Image has the fields of openstacktest.Image, which documents them.
type Image struct {
	ID, Name string
	Tags     []string
}

type image struct {
	Image
	created time.Time
}

// Service is the image service of one region. All its images are public and active.
type Service struct {
	opts   Options
	images []image // newest first
}

// New returns a Glance without images.
func New(opts Options) *Service { return &Service{opts: opts} }

// AddImage adds an image, and returns it with its ID filled in. It panics if the ID is taken.
func (g *Service) AddImage(spec Image) Image {
	spec.ID = g.opts.IDs.OrNew(spec.ID)
	if g.index(spec.ID) >= 0 {
		panic(fmt.Sprintf("openstacktest: there is an image %q already", spec.ID))
	}
	stored := image{Image: spec, created: time.Now()}
	stored.Tags = append([]string{}, spec.Tags...)
	g.images = slices.Insert(g.images, 0, stored)
	return spec
}

func (g *Service) index(id string) int {
	return slices.IndexFunc(g.images, func(im image) bool { return im.ID == id })
}

// API returns Glance's API.
func (g *Service) API() api.Definition {
	noSuchPath := refuse(http.StatusNotFound, "The resource could not be found.")
	return api.Definition{
		Name: "glance", Version: "/v2", NoSuchPath: noSuchPath,
		Unversioned: func(c *api.Call) api.Reply {
			version := api.Object{"id": "v2.15", "status": "SUPPORTED", "links": []api.Object{api.Link("self", c.Base+"/")}}
			return api.Reply{Status: http.StatusMultipleChoices, Body: api.Object{"versions": []api.Object{version}}}
		},
		Routes: []api.Route{api.Get("/images", g.list), api.Get("/images/*", g.get)},
	}
}

func refuse(status int, message string) api.Reply {
	title := http.StatusText(status)
	return api.Reply{Status: status, Body: api.Object{"code": fmt.Sprintf("%d %s", status, title), "title": title, "message": message}}
}

func (im image) view() api.Object {
	created := im.created.UTC().Format(time.RFC3339)
	return api.Object{
		"id": im.ID, "name": im.Name, "tags": im.Tags, "status": "active", "visibility": "public", "os_hidden": false, "protected": false,
		"container_format": "bare", "disk_format": "qcow2", "size": 4096, "min_disk": 0, "min_ram": 0,
		"created_at": created, "updated_at": created,
		"self": "/v2/images/" + im.ID, "file": "/v2/images/" + im.ID + "/file", "schema": "/v2/schemas/image",
	}
}

func (g *Service) get(c *api.Call) api.Reply {
	i := g.index(c.Args[0])
	if i < 0 {
		return refuse(http.StatusNotFound, "No image found with ID "+c.Args[0])
	}
	return api.OK(g.images[i].view())
}
