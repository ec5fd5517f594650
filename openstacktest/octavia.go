package openstacktest

import (
	"fmt"
	"net/http"
)

// octavia is a load-balancing API of one region.
type octavia struct {
	*balancers
	minor int  // of the newest version
	lbaas bool // speak Neutron-LBaaS, and see only its balancers
}

// octaviaKeys gives the key of each kind in a body. That of a list, and the path, add an s.
var octaviaKeys = map[partKind]string{
	balancerKind: "loadbalancer", listenerKind: "listener", poolKind: "pool", memberKind: "member", monitorKind: "healthmonitor",
}

// routes are those that Octavia shares with Neutron-LBaaS.
func (o *octavia) routes() []route {
	routes := []route{{http.MethodGet, "/lbaas/loadbalancers/*/statuses", o.on(balancerKind, o.statusTree)}}
	for kind, key := range octaviaKeys {
		path, create := "/lbaas/"+key+"s", func(c *call) reply { return o.createChild(c, kind) }
		switch kind {
		case balancerKind:
			create = o.createBalancer
		case memberKind:
			path = "/lbaas/pools/*/members"
		default:
		}
		routes = append(routes,
			route{http.MethodGet, path, func(c *call) reply { return o.list(c, kind) }},
			route{http.MethodPost, path, create},
			route{http.MethodGet, path + "/*", o.on(kind, o.get)},
			route{http.MethodPut, path + "/*", o.on(kind, o.updatePart)},
			route{http.MethodDelete, path + "/*", o.on(kind, o.deletePart)},
		)
	}
	return routes
}

func (o *octavia) endpoint() *endpoint {
	missing := reply{http.StatusNotFound, object{"code": http.StatusNotFound, "title": "Not Found", "description": ""}}
	routes := append(o.routes(),
		route{http.MethodGet, "/", func(*call) reply { return reply{http.StatusOK, "v2"} }},
		route{http.MethodGet, "/lbaas/loadbalancers/*/status", o.on(balancerKind, o.statusTree)},
		route{http.MethodPut, "/lbaas/pools/*/members", o.on(poolKind, o.replaceMembers)},
		route{http.MethodGet, "/lbaas/providers", o.listProviders},
	)
	return &endpoint{
		service: LoadBalancing, name: "octavia", version: "/v2", versionAlias: "/v2.0", malformed: missing, routes: routes,
		unversioned: func(c *call) reply {
			if c.Path != "/" {
				return missing
			}
			versions := make([]object, o.minor+1)
			for i := range versions {
				versions[i] = object{"id": fmt.Sprintf("v2.%d", i), "status": "SUPPORTED",
					"updated": "2016-12-11T00:00:00Z", "links": []object{link("self", c.base)}}
			}
			versions[o.minor]["status"] = "CURRENT"
			return ok(object{"versions": versions})
		},
	}
}

func (o *octavia) listProviders(*call) reply {
	return ok(object{"providers": exportAll(o.providers(), func(name string) object { return object{"name": name, "description": name} })})
}

// providers returns those that are enabled, the default one first.
func (o *octavia) providers() []string {
	if o.lbaas {
		return []string{lbaasProvider, "octavia"}
	}
	return o.region.opts.Providers
}

func (o *octavia) refuse(d *denial) reply {
	if o.lbaas {
		return lbaasError(d)
	}
	code := "Client"
	if d.status >= http.StatusInternalServerError {
		code = "Server"
	}
	return reply{d.status, object{"faultcode": code, "faultstring": d.message, "debuginfo": nil}}
}

func denyPolicy() *denial {
	return deny(http.StatusForbidden, "Policy does not allow this request to be performed.")
}

func denyMissing(kind partKind, id string) *denial {
	return deny(http.StatusNotFound, "%s %s not found.", kind, id)
}

// on gives a handler the part that the last ID of the path names.
func (o *octavia) on(kind partKind, handle func(*call, part) reply) handler {
	return func(c *call) reply {
		p, d := o.lookUp(c, kind, c.args[len(c.args)-1])
		if d == nil && kind == memberKind && p.pool.ID != c.args[0] {
			d = denyMissing(kind, p.id())
		}
		if d != nil {
			return o.refuse(d)
		}
		return handle(c, p)
	}
}

func (o *octavia) lookUp(c *call, kind partKind, id string) (part, *denial) {
	if b := o.owners[id]; b != nil && b.NeutronLBaaS == o.lbaas {
		switch p, found := b.find(kind, id); {
		case !found, o.lbaas && b.ProjectID != c.token.projectID():
		case b.ProjectID != c.token.projectID():
			return part{}, denyPolicy()
		default:
			return p, nil
		}
	}
	return part{}, denyMissing(kind, id)
}
