package octavia

import (
	"fmt"
	"net/http"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

// octavia16Since is the version of the API that came with Octavia 16 and the ovn provider 8.
const octavia16Since = 30

// dialect is an API to the load balancers of one region: Octavia's, or that of Neutron-LBaaS.
type dialect struct {
	*Service
	minor int  // of the newest version
	lbaas bool // speak Neutron-LBaaS, and see only its balancers
}

// bodyKeys gives the key of each kind in a body. That of a list, and the path, add an s.
var bodyKeys = map[partKind]string{
	balancerKind: "loadbalancer", listenerKind: "listener", poolKind: "pool", memberKind: "member", monitorKind: "healthmonitor",
}

// routes are those that Octavia shares with Neutron-LBaaS.
func (o *dialect) routes() []api.Route {
	routes := []api.Route{api.Get("/lbaas/loadbalancers/*/statuses", o.withPart(balancerKind, o.statusTree))}
	for kind, key := range bodyKeys {
		path, create := "/lbaas/"+key+"s", func(c *api.Call) api.Reply { return o.createChild(c, kind) }
		switch kind {
		case balancerKind:
			create = o.createBalancer
		case memberKind:
			path = "/lbaas/pools/*/members"
		default:
		}
		routes = append(routes,
			api.Get(path, func(c *api.Call) api.Reply { return o.list(c, kind) }),
			api.Post(path, create),
			api.Get(path+"/*", o.withPart(kind, o.get)),
			api.Put(path+"/*", o.withPart(kind, o.updatePart)),
			api.Delete(path+"/*", o.withPart(kind, o.deletePart)),
		)
	}
	return routes
}

// API returns Octavia's API.
func (s *Service) API() api.Definition {
	o := &dialect{Service: s, minor: s.opts.MinorVersion}
	missing := api.Reply{Status: http.StatusNotFound, Body: api.Object{"code": http.StatusNotFound, "title": "Not Found", "description": ""}}
	routes := append(o.routes(),
		api.Get("/", func(*api.Call) api.Reply { return api.Reply{Status: http.StatusOK, Body: "v2"} }),
		api.Get("/lbaas/loadbalancers/*/status", o.withPart(balancerKind, o.statusTree)),
		api.Put("/lbaas/pools/*/members", o.withPart(poolKind, o.replaceMembers)),
		api.Get("/lbaas/providers", o.listProviders),
		api.Get("/lbaas/quotas/*", o.getQuota),
		api.Get("/quotas/*", o.getQuota), // gophercloud uses this path.
	)
	listFlavors, getFlavor := o.listFlavors, o.getFlavor
	if o.minor < flavorsSince {
		listFlavors = func(*api.Call) api.Reply { return missing }
		getFlavor = listFlavors
	}
	routes = append(routes, api.Get("/lbaas/flavors", listFlavors), api.Get("/lbaas/flavors/*", getFlavor))
	maxBody := 0
	if o.minor >= octavia16Since {
		maxBody = 114_688
	}
	return api.Definition{
		Name: "octavia", Version: "/v2", VersionAlias: "/v2.0", NoSuchPath: missing, Routes: routes, MaxBody: maxBody,
		Unversioned: func(c *api.Call) api.Reply {
			if c.Path != "/" {
				return missing
			}
			versions := make([]api.Object, o.minor+1)
			for i := range versions {
				versions[i] = api.Object{"id": fmt.Sprintf("v2.%d", i), "status": "SUPPORTED",
					"updated": "2016-12-11T00:00:00Z", "links": []api.Object{api.Link("self", c.Base)}}
			}
			versions[o.minor]["status"] = "CURRENT"
			return api.OK(api.Object{"versions": versions})
		},
	}
}

func (o *dialect) listProviders(*api.Call) api.Reply {
	return api.OK(api.Object{"providers": api.Map(o.providers(), func(name string) api.Object { return api.Object{"name": name, "description": name} })})
}

// providers returns those that are enabled, the default one first.
func (o *dialect) providers() []string {
	if o.lbaas {
		return []string{lbaasProvider, "octavia"}
	}
	return o.opts.Providers
}

func (o *dialect) refuse(d *denial) api.Reply {
	if o.lbaas {
		return lbaasError(d)
	}
	code := "Client"
	if d.status >= http.StatusInternalServerError {
		code = "Server"
	}
	return api.Reply{Status: d.status, Body: api.Object{"faultcode": code, "faultstring": d.message, "debuginfo": nil}}
}

func denyPolicy() *denial {
	return deny(http.StatusForbidden, "Policy does not allow this request to be performed.")
}

func denyMissing(kind partKind, id string) *denial {
	return deny(http.StatusNotFound, "%s %s not found.", kind, id)
}

// withPart gives a handler the part that the last ID of the path names.
func (o *dialect) withPart(kind partKind, handle func(*api.Call, part) api.Reply) api.Handler {
	return func(c *api.Call) api.Reply {
		p, d := o.lookUp(c, kind, c.Args[len(c.Args)-1])
		if d == nil && kind == memberKind && p.pool.ID != c.Args[0] {
			d = denyMissing(kind, p.id())
		}
		if d != nil {
			return o.refuse(d)
		}
		return handle(c, p)
	}
}

func (o *dialect) lookUp(c *api.Call, kind partKind, id string) (part, *denial) {
	if b := o.owners[id]; b != nil && b.NeutronLBaaS == o.lbaas {
		switch p, found := b.find(kind, id); {
		case !found, o.lbaas && b.ProjectID != c.ProjectID:
		case b.ProjectID != c.ProjectID:
			return part{}, denyPolicy()
		default:
			return p, nil
		}
	}
	return part{}, denyMissing(kind, id)
}
