// Package neutron is the fake's network service: networks, subnets, ports, trunks, routers, floating IPs and security groups.
package neutron

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

// Options describes the Neutron of one region.
type Options struct {
	IDs      *api.IDs
	PageSize int
	// Region is the region's name, and Index its position in the cloud, which picks its address ranges.
	Region string
	Index  int
	// ProjectID owns what a test adds.
	ProjectID string
	// ChosenFloatingIPs lets a project choose the address of a floating IP.
	ChosenFloatingIPs bool
}

// Service is the network service of one region.
type Service struct {
	opts        Options
	networks    *collection[*network]
	subnets     *collection[*subnet]
	ports       *collection[*port]
	floatingIPs *collection[*floatingIP]
	groups      *collection[*securityGroup]
	rules       *collection[*groupRule]
	routers     *collection[*router]
	trunks      *collection[*trunk]

	defaultGroups map[string]*securityGroup // by project
	adminID       string                    // the project that owns external networks
	extensions    []string
	quota         Quota
	macs          uint32
	ranges        int // how many subnets a test ever gave to projects
}

// New returns a Neutron with the networks "private" and "public".
func New(opts Options) *Service {
	size := opts.PageSize
	rules := newRules(size)
	n := &Service{
		opts: opts, networks: newNetworks(size), subnets: newSubnets(size), ports: newPorts(size),
		trunks: newTrunks(size), groups: newGroups(size, rules), rules: rules,
		defaultGroups: map[string]*securityGroup{}, adminID: api.NewHexID(),
		extensions: []string{
			addressPairsExtension, routesExtension, atomicRoutesExtension, quotasExtension, quotaDetailsExtension, uplinkExtension,
			"empty-string-filtering", "external-net", "filter-validation", "pagination", "port-security", "port-security-groups-filtering",
			"project-id", "revision-if-match", "router", "security-group", "standard-attr-revisions", "standard-attr-tag", "trunk", "trunk-details",
		},
	}
	n.routers, n.floatingIPs = n.newRouters(size), n.newFloatingIPs(size)
	n.ports.attributes["allowed_address_pairs"] = n.viewPairs
	n.ports.attributes["propagate_uplink_status"] = n.viewUplinkStatus
	n.ensureSubnet(n.ensureNetwork(DefaultNetwork))
	// Each region has its own /21 of 198.18.0.0/15.
	public := netip.AddrFrom4([4]byte{198, byte((18 + opts.Index/32) & 0xff), byte(opts.Index * 8 & 0xff)})
	n.addNetwork(Network{Name: publicNetwork, External: true, Subnets: []Subnet{{Prefix: netip.PrefixFrom(public, 21)}}})
	n.defaultGroup(opts.ProjectID)
	return n
}

// The extensions whose calls and fields go when they are disabled.
const (
	addressPairsExtension = "allowed-address-pairs"
	routesExtension       = "extraroute"
	atomicRoutesExtension = "extraroute-atomic"
	quotasExtension       = "quotas"
	quotaDetailsExtension = "quota_details"
	uplinkExtension       = "uplink-status-propagation"
)

// DisableExtensions takes aliases out of the list of extensions. It panics if one is not in the list.
func (n *Service) DisableExtensions(aliases ...string) {
	for _, alias := range aliases {
		i := slices.Index(n.extensions, alias)
		if i < 0 {
			panic(fmt.Sprintf("openstacktest: region %q has no extension %q", n.opts.Region, alias))
		}
		n.extensions = slices.Delete(n.extensions, i, i+1)
	}
}

func (n *Service) hasExtension(alias string) bool { return slices.Contains(n.extensions, alias) }

// AddExtension lists one more extension.
func (n *Service) AddExtension(alias string) { n.extensions = append(n.extensions, alias) }

// API returns Neutron's API.
func (n *Service) API() api.Definition {
	return api.Definition{
		Name: "neutron", Version: "/v2.0",
		Unversioned: func(c *api.Call) api.Reply {
			if c.Path != "/" {
				return api.Reply{Status: http.StatusNotFound, Body: api.Object{"code": http.StatusNotFound, "title": "Not Found", "description": nil}}
			}
			return api.OK(api.Object{"versions": []api.Object{{"id": "v2.0", "status": "CURRENT", "links": []api.Object{api.Link("self", c.Base+"/")}}}})
		},
		NoSuchPath: NoSuchPath(),
		Routes:     slices.Concat(n.basicRoutes(), n.machineRoutes()),
	}
}

func (n *Service) basicRoutes() []api.Route {
	return slices.Concat(
		n.networks.routes(), n.subnets.routes(), n.ports.routes(), n.floatingIPs.routes(), n.groups.routes(), n.rules.routes(), n.routers.routes(),
		n.ports.oneTagRoutes(), n.floatingIPs.oneTagRoutes(), n.groups.oneTagRoutes(),
		[]api.Route{
			api.Put("/routers/*", n.routers.changeHandler(n.updateRouter)),
			api.Put("/routers/*/add_extraroutes", n.routesHandler(addRoutes)),
			api.Put("/routers/*/remove_extraroutes", n.routesHandler(removeRoutes)),
			api.Put("/ports/*", n.updatePort),
			api.Post("/floatingips", n.createFloatingIP),
			api.Put("/floatingips/*", n.floatingIPs.changeHandler(n.updateFloatingIP)),
			api.Delete("/floatingips/*", n.floatingIPs.changeHandler(n.deleteFloatingIP)),
			api.Post("/security-groups", n.createGroup),
			api.Delete("/security-groups/*", n.groups.changeHandler(n.deleteGroup)),
			api.Post("/security-group-rules", n.createRules),
			api.Delete("/security-group-rules/*", n.rules.changeHandler(n.deleteRule)),
			api.Get("/quotas/*", n.getQuota),
			api.Get("/quotas/*/details", n.getQuota),
			api.Get("/quotas/*/details.json", n.getQuota), // gophercloud uses this path.
			api.Get("/", n.listResources),
			api.Get("/extensions", n.listExtensions),
			api.Get("/extensions/*", n.getExtension),
		},
	)
}

// machineRoutes are the calls with which a machine controller builds its own network.
func (n *Service) machineRoutes() []api.Route {
	return slices.Concat(
		n.trunks.routes(),
		n.networks.oneTagRoutes(), n.subnets.oneTagRoutes(), n.routers.oneTagRoutes(), n.trunks.oneTagRoutes(),
		n.networks.tagSetRoutes(), n.subnets.tagSetRoutes(), n.routers.tagSetRoutes(), n.trunks.tagSetRoutes(),
		n.ports.tagSetRoutes(), n.floatingIPs.tagSetRoutes(), n.groups.tagSetRoutes(),
		[]api.Route{
			api.Post("/networks", n.createNetwork),
			api.Put("/networks/*", n.networks.changeHandler(n.updateNetwork)),
			api.Delete("/networks/*", n.networks.changeHandler(n.deleteNetwork)),
			api.Post("/subnets", n.createSubnet),
			api.Put("/subnets/*", n.subnets.changeHandler(n.updateSubnet)),
			api.Delete("/subnets/*", n.subnets.changeHandler(n.deleteSubnet)),
			api.Post("/routers", n.createRouter),
			api.Delete("/routers/*", n.routers.changeHandler(n.deleteRouter)),
			api.Put("/routers/*/add_router_interface", n.interfaceHandler(n.addInterface)),
			api.Put("/routers/*/remove_router_interface", n.interfaceHandler(n.removeInterface)),
			api.Post("/ports", n.createPort),
			api.Delete("/ports/*", n.ports.changeHandler(n.deletePort)),
			api.Put("/security-groups/*", n.groups.changeHandler(n.updateGroup)),
			api.Post("/trunks", n.createTrunk),
			api.Delete("/trunks/*", n.trunks.changeHandler(n.deleteTrunk)),
			api.Get("/trunks/*/get_subports", n.getSubports),
			api.Put("/trunks/*/add_subports", n.subportsHandler(n.addSubports)),
			api.Put("/trunks/*/remove_subports", n.subportsHandler(n.removeSubports)),
		},
	)
}

// NoSuchPath returns the 404 for a path that Neutron does not serve.
func NoSuchPath() api.Reply {
	return Error(http.StatusNotFound, "HTTPNotFound", "The resource could not be found.")
}

// Error returns an error in Neutron's shape.
func Error(status int, kind, message string) api.Reply {
	return api.Reply{Status: status, Body: api.Object{"NeutronError": api.Object{"type": kind, "message": message, "detail": ""}}}
}

func (*Service) listResources(c *api.Call) api.Reply {
	var resources []api.Object
	for _, name := range []string{"network", "subnet", "port"} {
		resources = append(resources, api.Object{"name": name, "collection": name + "s", "links": []api.Object{api.Link("self", c.Base+"/"+name+"s")}})
	}
	return api.OK(api.Object{"resources": resources})
}

func (n *Service) listExtensions(*api.Call) api.Reply {
	var views []api.Object
	for _, alias := range n.extensions {
		views = append(views, extensionView(alias))
	}
	return api.OK(api.Object{"extensions": views})
}

func (n *Service) getExtension(c *api.Call) api.Reply {
	if !n.hasExtension(c.Args[0]) {
		return Error(http.StatusNotFound, "HTTPNotFound", "Extension with alias "+c.Args[0]+" does not exist")
	}
	return api.OK(api.Object{"extension": extensionView(c.Args[0])})
}

func extensionView(alias string) api.Object {
	return api.Object{"alias": alias, "name": alias, "description": "", "updated": "2016-01-01T10:00:00-00:00", "links": []api.Object{}}
}
