package openstacktest

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
)

// neutron is the network service of one region.
type neutron struct {
	region      *Region
	networks    *collection[*network]
	subnets     *collection[*subnet]
	ports       *collection[*port]
	floatingIPs *collection[*floatingIP]
	groups      *collection[*securityGroup]
	rules       *collection[*groupRule]
	routers     *collection[*router]

	defaultGroups map[string]*securityGroup // by project
	adminID       string                    // the project that owns external networks
	extensions    []string
	quota         Quota
	macs          uint32
	ranges        int // how many subnets projects ever had
}

func newNeutron(r *Region) *neutron {
	size := r.cloud.opts.PageSize
	rules := newRules(size)
	n := &neutron{
		region: r, networks: newNetworks(size), subnets: newSubnets(size), ports: newPorts(size),
		floatingIPs: newFloatingIPs(size, r.cloud.newID()), groups: newGroups(size, rules), rules: rules,
		defaultGroups: map[string]*securityGroup{}, adminID: newHexID(),
		extensions: []string{
			extAddressPairs, extRoutes, extAtomicRoutes,
			"empty-string-filtering", "external-net", "filter-validation", "pagination", "port-security", "port-security-groups-filtering",
			"project-id", "revision-if-match", "router", "security-group", "standard-attr-revisions", "standard-attr-tag", "trunk-details",
		},
	}
	n.routers = n.newRouters(size)
	n.ports.attributes["allowed_address_pairs"] = n.viewPairs
	n.ensureSubnet(n.networkNamed(defaultNetwork))
	// Each region has its own /21 of 198.18.0.0/15.
	public := netip.AddrFrom4([4]byte{198, byte((18 + r.index/32) & 0xff), byte(r.index * 8 & 0xff)})
	n.addNetwork(Network{Name: publicNetwork, External: true, Subnets: []Subnet{{Prefix: netip.PrefixFrom(public, 21), Hidden: true}}})
	n.defaultGroup(r.ProjectID())
	return n
}

// The extensions whose calls and fields go when they are disabled.
const (
	extAddressPairs = "allowed-address-pairs"
	extRoutes       = "extraroute"
	extAtomicRoutes = "extraroute-atomic"
)

// DisableExtensions takes aliases out of Neutron's list of extensions. With
// "allowed-address-pairs", "extraroute" and "extraroute-atomic" go their calls
// and fields; those of the others stay. It panics if an alias is not in the list.
func (r *Region) DisableExtensions(aliases ...string) {
	defer r.lock()()
	for _, alias := range aliases {
		i := slices.Index(r.neutron.extensions, alias)
		if i < 0 {
			panic(fmt.Sprintf("openstacktest: region %q has no extension %q", r.opts.Name, alias))
		}
		r.neutron.extensions = slices.Delete(r.neutron.extensions, i, i+1)
	}
}

func (n *neutron) has(alias string) bool { return slices.Contains(n.extensions, alias) }

// idOr returns id, or a new one if it is empty.
func (n *neutron) idOr(id string) string {
	if id == "" {
		return n.region.cloud.newID()
	}
	return id
}

func (n *neutron) endpoint() *endpoint {
	return &endpoint{
		service: Networking, name: "neutron", version: "/v2.0",
		unversioned: func(c *call) reply {
			if c.Path != "/" {
				return reply{http.StatusNotFound, object{"code": http.StatusNotFound, "title": "Not Found", "description": nil}}
			}
			return ok(object{"versions": []object{{"id": "v2.0", "status": "CURRENT", "links": []object{link("self", c.base+"/")}}}})
		},
		malformed: networkError(http.StatusNotFound, "HTTPNotFound", "The resource could not be found."),
		routes: slices.Concat(n.networks.routes(), n.subnets.routes(), n.ports.routes(), n.floatingIPs.routes(), n.groups.routes(), n.rules.routes(), n.routers.routes(), []route{
			{http.MethodPut, "/routers/*", n.changeRoutes(extRoutes, replaceRoutes)},
			{http.MethodPut, "/routers/*/add_extraroutes", n.changeRoutes(extAtomicRoutes, addRoutes)},
			{http.MethodPut, "/routers/*/remove_extraroutes", n.changeRoutes(extAtomicRoutes, removeRoutes)},
			{http.MethodPut, "/ports/*", n.updatePort},
			{http.MethodPost, "/floatingips", n.createFloatingIP},
			{http.MethodPut, "/floatingips/*", n.floatingIPs.write(n.updateFloatingIP)},
			{http.MethodDelete, "/floatingips/*", n.floatingIPs.write(n.deleteFloatingIP)},
			{http.MethodPost, "/security-groups", n.createGroup},
			{http.MethodDelete, "/security-groups/*", n.groups.write(n.deleteGroup)},
			{http.MethodPost, "/security-group-rules", n.createRules},
			{http.MethodDelete, "/security-group-rules/*", n.rules.write(n.deleteRule)},
			{http.MethodGet, "/", n.listResources},
			{http.MethodGet, "/extensions", n.listExtensions},
			{http.MethodGet, "/extensions/*", n.getExtension},
		}, tagRoutes(n.ports), tagRoutes(n.floatingIPs), tagRoutes(n.groups)),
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
	if !n.has(c.args[0]) {
		return networkError(http.StatusNotFound, "HTTPNotFound", "Extension with alias "+c.args[0]+" does not exist")
	}
	return ok(object{"extension": extensionView(c.args[0])})
}

func extensionView(alias string) object {
	return object{"alias": alias, "name": alias, "description": "", "updated": "2016-01-01T10:00:00-00:00", "links": []object{}}
}
