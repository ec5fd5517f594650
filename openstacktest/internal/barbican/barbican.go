// Package barbican is the fake's key manager. It knows the references of secrets and containers, and no contents.
package barbican

import (
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

const version = "/v1"

// Options describes the Barbican of one region.
type Options struct {
	IDs *api.IDs
	// ProjectID owns all secrets and containers.
	ProjectID string
	// URL returns the service's public URL, which has no version.
	URL func() string
}

// Service is the key manager of one region.
type Service struct {
	opts  Options
	known map[string]bool // by path, such as "/secrets/ID"
}

// New returns an empty Barbican.
func New(opts Options) *Service { return &Service{opts: opts, known: map[string]bool{}} }

// AddSecret stores a secret, and returns its reference.
func (b *Service) AddSecret() string { return b.add("/secrets/") }

// AddContainer stores a container, and returns its reference.
func (b *Service) AddContainer() string { return b.add("/containers/") }

func (b *Service) add(prefix string) string {
	path := prefix + b.opts.IDs.New()
	b.known[path] = true
	return b.opts.URL() + version + path
}

// Resolves reports whether a certificate can be fetched. A reference under
// another host is taken to be in an external store.
func (b *Service) Resolves(ref string) bool {
	u, err := url.Parse(ref)
	if err != nil || u.Host == "" {
		return false
	}
	_, path, _ := strings.Cut(u.Path, version)
	return u.Scheme+"://"+u.Host != b.opts.URL() || b.known[path]
}

// API returns Barbican's API.
func (b *Service) API() api.Definition {
	return api.Definition{
		Name: "barbican", Version: version, NoSuchPath: notFound(),
		Unversioned: func(c *api.Call) api.Reply {
			if c.Path != "/" {
				return notFound()
			}
			return api.Reply{Status: http.StatusMultipleChoices, Body: api.Object{"versions": api.Object{"values": []api.Object{versionView(c)}}}}
		},
		VersionDocument: func(c *api.Call) api.Reply { return api.OK(api.Object{"version": versionView(c)}) },
		Routes: []api.Route{
			api.Get("/secrets/*", b.get("secret", api.Object{"secret_type": "opaque", "content_types": api.Object{"default": "application/octet-stream"}})),
			api.Get("/containers/*", b.get("container", api.Object{"type": "certificate", "secret_refs": []api.Object{}, "consumers": []api.Object{}})),
		},
	}
}

// get makes the handler that shows a secret or a container, with the fields of its kind.
func (b *Service) get(kind string, fields api.Object) api.Handler {
	return func(c *api.Call) api.Reply {
		switch {
		case !b.known[c.Path]:
			return notFound()
		case c.ProjectID != b.opts.ProjectID:
			return refuse(http.StatusForbidden, "The retrieval of this "+kind+" is not allowed.")
		}
		view := api.Object{kind + "_ref": b.opts.URL() + version + c.Path, "name": "certificate", "status": "ACTIVE"}
		maps.Copy(view, fields)
		return api.OK(view)
	}
}

func versionView(c *api.Call) api.Object {
	return api.Object{"id": "v1", "status": "stable", "links": []api.Object{api.Link("self", c.Base+"/")}}
}

func refuse(status int, description string) api.Reply {
	return api.Reply{Status: status, Body: api.Object{"code": status, "title": http.StatusText(status), "description": description}}
}

func notFound() api.Reply { return refuse(http.StatusNotFound, "The resource could not be found.") }
