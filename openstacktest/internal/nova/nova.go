// Package nova is the fake's compute service: servers, server groups, flavors, hosts, key pairs and quotas.
package nova

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
	"github.com/regionstack/regionstack/openstacktest/internal/neutron"
)

// Options describes the Nova of one region.
type Options struct {
	IDs      *api.IDs
	PageSize int
	// Region is the region's name.
	Region string
	// ProjectID owns what a test adds, and UserID is shown as the creator of everything.
	ProjectID, UserID string
	// MaxMicroversion is the minor part of the newest microversion.
	MaxMicroversion int
	Network         Network
	Volumes         Volumes
}

// Network is what Nova needs of Neutron.
type Network interface {
	VisibleNetworks(projectID string) []neutron.NetworkInfo
	FindSecurityGroup(projectID, nameOrID string) string
	FindPort(id string) *neutron.PortInfo
	MayAddPorts(projectID string, more int) bool
	AddServerPort(networkID string, groupIDs []string, server neutron.Device) (id string, ok bool)
	BindPort(id string, server neutron.Device)
	UnbindPort(id string)
	DeletePort(id string)

	// Port and ReplacePorts serve the field Server.Ports.
	Port(id string) neutron.Port
	ReplacePorts(have []string, want []neutron.Port, server neutron.Device) []string
}

// Volumes is what Nova needs of Cinder.
type Volumes interface {
	CheckAttach(projectID, id string) error
	AddVolume(projectID, imageID string, sizeGiB int) string
	Attach(id, serverID string)
	Detach(id string, andDelete bool)
}

// Service is the compute service of one region.
type Service struct {
	opts      Options
	quota     Quota
	servers   []*server // oldest first; deleted ones stay, since they remain valid as markers
	byID      map[string]*server
	flavors   []*Flavor // in order of ID
	hosts     []Host
	groups    []*ServerGroup                // oldest first, without Members
	keyPairs  map[string]map[string]keyPair // by user and name
	withTasks []*server                     // those that may have a task
}

// New returns a Nova with three hosts and the flavor m1.small.
func New(opts Options) *Service {
	n := &Service{opts: opts, byID: map[string]*server{}, keyPairs: map[string]map[string]keyPair{}}
	n.SetHosts(Host{Name: "host-1"}, Host{Name: "host-2"}, Host{Name: "host-3"})
	n.ensureFlavor("m1.small")
	return n
}

// API returns Nova's API.
func (n *Service) API() api.Definition {
	noSuchPath := api.Reply{Status: http.StatusNotFound, Body: api.Object{"code": "404 Not Found", "title": "Not Found", "message": "The resource could not be found.<br /><br />\n\n\n"}}

	return api.Definition{
		Name: "nova", Version: "/v2.1", VersionInCatalog: true, ProjectInPath: true,
		Unversioned:     n.unversioned,
		VersionDocument: func(c *api.Call) api.Reply { return api.OK(api.Object{"version": n.versions(c, "/")[1]}) },
		CheckCall:       n.checkCall,
		NoSuchPath:      noSuchPath,
		Routes: slices.Concat(n.tagRoutes(), n.metadataRoutes(), n.keyPairRoutes(), []api.Route{
			api.Get("/", func(*api.Call) api.Reply { return noSuchPath }),
			api.Get("/servers", n.listServers),
			api.Get("/servers/", func(*api.Call) api.Reply { return noSuchPath }),
			api.Get("/servers/detail", n.listServers),
			api.Get("/servers/*", n.withServer(n.getServer)),
			api.Post("/servers", n.createServer),
			api.Delete("/servers/*", n.withServer(n.deleteServer)),
			api.Post("/servers/*/action", n.withServer(n.actOnServer)),
			api.Get("/os-server-groups", n.listGroups),
			api.Post("/os-server-groups", n.createGroup),
			api.Get("/os-server-groups/*", n.withGroup(n.getGroup)),
			api.Delete("/os-server-groups/*", n.withGroup(n.deleteGroup)),
			api.Get("/flavors", n.listFlavors),
			api.Get("/flavors/", func(*api.Call) api.Reply { return noSuchPath }),
			api.Get("/flavors/detail", n.listFlavors),
			api.Get("/flavors/*", n.withFlavor(getFlavor)),
			api.Get("/flavors/*/os-extra_specs", n.withFlavor(listExtraSpecs)),
			api.Get("/flavors/*/os-extra_specs/*", n.withFlavor(getExtraSpec)),
			api.Get("/os-quota-sets/*", n.getQuotaSet),
			api.Get("/os-quota-sets/*/detail", n.getQuotaSet),
			api.Get("/limits", n.getLimits),
			api.Get("/os-availability-zone", n.listZones),
			api.Get("/servers/*/os-interface", n.withServer(n.listInterfaces)),
			api.Post("/servers/*/os-interface", n.withServer(n.attachInterface)),
			api.Get("/servers/*/os-interface/*", n.withServer(n.getInterface)),
			api.Delete("/servers/*/os-interface/*", n.withServer(n.detachInterface)),
		}),
	}
}

func (n *Service) unversioned(c *api.Call) api.Reply {
	if c.Path == "/" {
		return api.OK(api.Object{"versions": n.versions(c, "/")})
	}
	if _, legacy := api.CutSegments(c.Path, "/v2"); legacy {
		return c.NotServed("Nova's API v2.0")
	}
	return api.Reply{Status: http.StatusMultipleChoices, Body: api.Object{"choices": n.versions(c, c.Path)}}
}

func (n *Service) versions(c *api.Call, path string) []api.Object {
	return []api.Object{{
		"id": "v2.0", "status": "SUPPORTED", "version": "", "min_version": "",
		"updated": "2011-01-21T11:33:21Z", "links": []api.Object{api.Link("self", c.Root+"/v2"+path)},
	}, {
		"id": "v2.1", "status": "CURRENT", "version": fmt.Sprintf("2.%d", n.opts.MaxMicroversion), "min_version": "2.1",
		"updated": "2013-07-23T11:33:21Z", "links": []api.Object{api.Link("self", c.Root+"/v2.1"+path)},
	}}
}

// checkCall reads the microversion, and checks the project.
func (n *Service) checkCall(c *api.Call) api.Reply {
	asked := c.Header.Get("X-OpenStack-Nova-API-Version")
	for entry := range strings.SplitSeq(strings.Join(c.Header.Values("OpenStack-API-Version"), ","), ",") {
		if words := strings.Fields(entry); len(words) == 2 && strings.EqualFold(words[0], "compute") {
			asked = words[1]
		}
	}
	switch asked {
	case "":
		asked = "2.1"
	case "latest":
		asked = fmt.Sprintf("2.%d", n.opts.MaxMicroversion)
	}
	v, ok := api.ParseVersion(asked)
	if !ok {
		return refuse(http.StatusBadRequest, "API Version String %s is of invalid format. Must be of format MajorNum.MinorNum.", asked)
	}
	c.Microversion = v.Minor
	c.ReplyHeader.Set("OpenStack-API-Version", "compute "+asked)
	c.ReplyHeader.Set("X-OpenStack-Nova-API-Version", asked)
	switch {
	case v.Major != 2 || v.Minor < 1 || v.Minor > n.opts.MaxMicroversion:
		return refuse(http.StatusNotAcceptable,
			"Version %s is not supported by the API. Minimum is 2.1 and maximum is 2.%d.", asked, n.opts.MaxMicroversion)
	case c.PathProject != "" && c.PathProject != c.ProjectID && c.Path != "/":
		return refuse(http.StatusBadRequest, "Malformed request URL: URL's project_id '%s' doesn't match Context's project_id '%s'",
			c.PathProject, c.ProjectID)
	}
	return api.Reply{}
}

func refuse(status int, format string, args ...any) api.Reply {
	kind := "computeFault"
	switch status {
	case http.StatusBadRequest:
		kind = "badRequest"
	case http.StatusForbidden:
		kind = "forbidden"
	case http.StatusNotFound:
		kind = "itemNotFound"
	case http.StatusConflict:
		kind = "conflictingRequest"
	}
	return api.Reply{Status: status, Body: api.Object{kind: api.Object{"code": status, "message": fmt.Sprintf(format, args...)}}}
}

func badParameter(key, value string) api.Reply {
	return refuse(http.StatusBadRequest, "Invalid input for query parameters %s. Value: %s.", key, value)
}

// pageLimit returns the size of the page, which Nova cuts to its maximum without a word.
func (n *Service) pageLimit(c *api.Call) (int, bool) {
	largest := n.opts.PageSize
	if !c.Query.Has("limit") {
		return largest, true
	}
	limit, err := strconv.Atoi(c.LastValue("limit"))
	return min(limit, largest), err == nil && limit >= 0
}

// pageReply links a full page to the next, even if that is empty. Of a
// repeated parameter, the link keeps only the value that sorts last.
func pageReply(c *api.Call, key string, items []api.Object, limit int) api.Reply {
	body := api.Object{key: items}
	if len(items) > 0 && len(items) == limit {
		body[key+"_links"] = []api.Object{api.Link("next", c.PageURL(func(q url.Values) {
			for parameter, values := range q {
				q.Set(parameter, slices.Max(values))
			}
			q.Set("marker", fmt.Sprint(items[len(items)-1]["id"]))
		}))}
	}
	return api.OK(body)
}

func links(c *api.Call, path string) []api.Object {
	return []api.Object{api.Link("self", c.Base+path), api.Link("bookmark", c.Root+path)}
}
