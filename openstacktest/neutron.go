package openstacktest

import (
	"net/http"
	"slices"
)

// neutron is the network service of one region.
type neutron struct {
	region     *Region
	networks   *collection[*network]
	subnets    *collection[*subnet]
	ports      *collection[*port]
	extensions []string
	macs       uint32
	quota      Quota
}

func newNeutron(r *Region) *neutron {
	size := r.cloud.opts.PageSize
	n := &neutron{
		region: r, networks: newNetworks(size), subnets: newSubnets(size), ports: newPorts(size),
		extensions: []string{"empty-string-filtering", "filter-validation", "pagination", "project-id", "trunk-details"},
	}
	n.ensureSubnet(n.networkNamed(defaultNetwork))
	return n
}

func (n *neutron) endpoint() *endpoint {
	return &endpoint{
		service: Network, name: "neutron", version: "/v2.0",
		unversioned: func(c *call) reply {
			if c.Path != "/" {
				return reply{http.StatusNotFound, object{"code": http.StatusNotFound, "title": "Not Found", "description": nil}}
			}
			return ok(object{"versions": []object{{"id": "v2.0", "status": "CURRENT", "links": []object{link("self", c.base+"/")}}}})
		},
		malformed: networkError(http.StatusNotFound, "HTTPNotFound", "The resource could not be found."),
		routes: slices.Concat(n.networks.routes(), n.subnets.routes(), n.ports.routes(), []route{
			{http.MethodGet, "/", n.listResources},
			{http.MethodGet, "/extensions", n.listExtensions},
			{http.MethodGet, "/extensions/*", n.getExtension},
		}),
	}
}

func networkError(status int, kind, message string) reply {
	return reply{status, object{"NeutronError": object{"type": kind, "message": message, "detail": ""}}}
}

func (*neutron) listResources(c *call) reply {
	var resources []object
	for _, name := range []string{"network", "subnet", "port"} {
		resources = append(resources, object{"name": name, "collection": name + "s", "links": []object{link("self", c.base+"/"+name+"s")}})
	}
	return ok(object{"resources": resources})
}

func (n *neutron) listExtensions(*call) reply {
	var views []object
	for _, alias := range n.extensions {
		views = append(views, extensionView(alias))
	}
	return ok(object{"extensions": views})
}

func (n *neutron) getExtension(c *call) reply {
	if !slices.Contains(n.extensions, c.args[0]) {
		return networkError(http.StatusNotFound, "HTTPNotFound", "Extension with alias "+c.args[0]+" does not exist")
	}
	return ok(object{"extension": extensionView(c.args[0])})
}

func extensionView(alias string) object {
	return object{"alias": alias, "name": alias, "description": "", "updated": "2016-01-01T10:00:00-00:00", "links": []object{}}
}
