package openstacktest

import (
	"net/http"
	"net/url"
	"strings"
)

// barbican is the key manager of one region. It knows references, and no contents.
type barbican struct {
	api   *endpoint
	known map[string]bool // by path, such as "/secrets/ID"
}

// AddSecret stores a certificate of the project "demo" in Barbican as a secret,
// and returns its reference, which a TERMINATED_HTTPS listener can use.
func (r *Region) AddSecret() (ref string) { return r.addKey("/secrets/") }

// AddContainer is AddSecret for a container.
func (r *Region) AddContainer() (ref string) { return r.addKey("/containers/") }

func (r *Region) addKey(prefix string) string {
	defer r.lock()()
	b, path := r.barbican, prefix+r.cloud.newID()
	b.known[path] = true
	return b.api.origin + b.api.version + path
}

func newBarbican(r *Region) *barbican {
	b := &barbican{known: map[string]bool{}}
	failure := func(status int, description string) reply {
		return reply{status, object{"code": status, "title": http.StatusText(status), "description": description}}
	}
	missing := failure(http.StatusNotFound, "The resource could not be found.")
	version := func(c *call) object {
		return object{"id": "v1", "status": "stable", "links": []object{link("self", c.base+"/")}}
	}
	get := func(kind string, fields object) route {
		return route{http.MethodGet, "/" + kind + "s/*", func(c *call) reply {
			switch {
			case !b.known[c.Path]:
				return missing
			case c.token.projectID() != r.ProjectID():
				return failure(http.StatusForbidden, "The retrieval of this "+kind+" is not allowed.")
			}
			view := object{kind + "_ref": b.api.origin + b.api.version + c.Path, "name": "certificate", "status": statusActive}
			for key, value := range fields {
				view[key] = value
			}
			return ok(view)
		}}
	}
	b.api = &endpoint{
		service: KeyManager, name: "barbican", version: "/v1", malformed: missing,
		unversioned: func(c *call) reply {
			if c.Path != "/" {
				return missing
			}
			return reply{http.StatusMultipleChoices, object{"versions": object{"values": []object{version(c)}}}}
		},
		versionDocument: func(c *call) reply { return ok(object{"version": version(c)}) },
		routes: []route{
			get("secret", object{"secret_type": "opaque", "content_types": object{"default": "application/octet-stream"}}),
			get("container", object{"type": "certificate", "secret_refs": []object{}, "consumers": []object{}}),
		},
	}
	return b
}

// resolves reports whether Octavia can fetch a certificate. A reference under
// another host is taken to be in an external store.
func (b *barbican) resolves(ref string) bool {
	u, err := url.Parse(ref)
	if err != nil || u.Host == "" {
		return false
	}
	_, path, _ := strings.Cut(u.Path, b.api.version)
	return u.Scheme+"://"+u.Host != b.api.origin || b.known[path]
}
