package openstacktest

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// nova is the compute service of one region.
type nova struct {
	region  *Region
	newest  int       // the minor part of the newest microversion
	servers []*server // oldest first; deleted ones stay, since they remain valid as markers
	byID    map[string]*server
	flavors []*flavor // in order of ID
	hosts   []Host
	groups  []*ServerGroup // oldest first, without Members
	busy    []*server      // those that may have a task
}

func newNova(r *Region, newest int) *nova {
	n := &nova{region: r, newest: newest, byID: map[string]*server{}}
	n.hosts = []Host{{"host-1", "nova"}, {"host-2", "nova"}, {"host-3", "nova"}}
	n.flavorNamed("m1.small")
	return n
}

func (n *nova) endpoint() *endpoint {
	noSuchPath := reply{http.StatusNotFound,
		object{"code": "404 Not Found", "title": "Not Found", "message": "The resource could not be found.<br /><br />\n\n\n"}}
	return &endpoint{
		service: Compute, name: "nova", version: "/v2.1", versionInCatalog: true, projectInPath: true,
		unversioned:     n.unversioned,
		versionDocument: func(c *call) reply { return ok(object{"version": n.versions(c, "/")[1]}) },
		admit:           n.admit,
		malformed:       noSuchPath,
		routes: []route{
			{http.MethodGet, "/", func(*call) reply { return noSuchPath }},
			{http.MethodGet, "/servers", n.listServers},
			{http.MethodGet, "/servers/", func(*call) reply { return noSuchPath }},
			{http.MethodGet, "/servers/detail", n.listServers},
			{http.MethodGet, "/servers/*", n.withServer(n.getServer)},
			{http.MethodPost, "/servers", n.createServer},
			{http.MethodDelete, "/servers/*", n.withServer(n.deleteServer)},
			{http.MethodPost, "/servers/*/action", n.withServer(n.actOnServer)},
			{http.MethodGet, "/os-server-groups", n.listGroups},
			{http.MethodPost, "/os-server-groups", n.createGroup},
			{http.MethodGet, "/os-server-groups/*", n.withGroup(n.getGroup)},
			{http.MethodDelete, "/os-server-groups/*", n.withGroup(n.deleteGroup)},
			{http.MethodGet, "/flavors", n.listFlavors},
			{http.MethodGet, "/flavors/", func(*call) reply { return noSuchPath }},
			{http.MethodGet, "/flavors/detail", n.listFlavors},
			{http.MethodGet, "/flavors/*", n.getFlavor},
			{http.MethodGet, "/limits", n.getLimits},
		},
	}
}

func (n *nova) unversioned(c *call) reply {
	if c.Path == "/" {
		return ok(object{"versions": n.versions(c, "/")})
	}
	if _, legacy := cutSegments(c.Path, "/v2"); legacy {
		return c.unknown("Nova's API v2.0")
	}
	return reply{http.StatusMultipleChoices, object{"choices": n.versions(c, c.Path)}}
}

func (n *nova) versions(c *call, path string) []object {
	return []object{{
		"id": "v2.0", "status": "SUPPORTED", "version": "", "min_version": "",
		"updated": "2011-01-21T11:33:21Z", "links": []object{link("self", c.root+"/v2"+path)},
	}, {
		"id": "v2.1", "status": "CURRENT", "version": fmt.Sprintf("2.%d", n.newest), "min_version": "2.1",
		"updated": "2013-07-23T11:33:21Z", "links": []object{link("self", c.root+"/v2.1"+path)},
	}}
}

type microversion struct{ major, minor int }

func parseMicroversion(text string) (v microversion, ok bool) {
	_, err := fmt.Sscanf(text, "%d.%d", &v.major, &v.minor)
	return v, err == nil && v.major > 0 && v.minor >= 0 && text == fmt.Sprintf("%d.%d", v.major, v.minor)
}

// admit settles the microversion, and checks the project.
func (n *nova) admit(c *call) (refusal reply, ok bool) {
	asked := c.header.Get("X-OpenStack-Nova-API-Version")
	for entry := range strings.SplitSeq(strings.Join(c.header.Values("OpenStack-API-Version"), ","), ",") {
		if words := strings.Fields(entry); len(words) == 2 && strings.EqualFold(words[0], "compute") {
			asked = words[1]
		}
	}
	switch asked {
	case "":
		asked = "2.1"
	case "latest":
		asked = fmt.Sprintf("2.%d", n.newest)
	}
	v, ok := parseMicroversion(asked)
	if !ok {
		return computeError(http.StatusBadRequest, "API Version String %s is of invalid format. Must be of format MajorNum.MinorNum.", asked), false
	}
	c.microversion = v.minor
	c.replyHeader.Set("OpenStack-API-Version", "compute "+asked)
	c.replyHeader.Set("X-OpenStack-Nova-API-Version", asked)
	switch {
	case v.major != 2 || v.minor < 1 || v.minor > n.newest:
		return computeError(http.StatusNotAcceptable,
			"Version %s is not supported by the API. Minimum is 2.1 and maximum is 2.%d.", asked, n.newest), false
	case c.pathProject != "" && c.pathProject != c.token.projectID() && c.Path != "/":
		return computeError(http.StatusBadRequest, "Malformed request URL: URL's project_id '%s' doesn't match Context's project_id '%s'",
			c.pathProject, c.token.projectID()), false
	}
	return reply{}, true
}

func computeError(status int, format string, args ...any) reply {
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
	return reply{status, object{kind: object{"code": status, "message": fmt.Sprintf(format, args...)}}}
}

func badParameter(key, value string) reply {
	return computeError(http.StatusBadRequest, "Invalid input for query parameters %s. Value: %s.", key, value)
}

// pageLimit returns the size of the page, which Nova cuts to its maximum without a word.
func (n *nova) pageLimit(c *call) (int, bool) {
	largest := n.region.cloud.opts.PageSize
	if !c.Query.Has("limit") {
		return largest, true
	}
	limit, err := strconv.Atoi(c.last("limit"))
	return min(limit, largest), err == nil && limit >= 0
}

// computePage links a full page to the next, even if that is empty. Of a
// repeated parameter, the link keeps only the value that sorts last.
func computePage(c *call, key string, items []object, limit int) reply {
	body := object{key: items}
	if len(items) > 0 && len(items) == limit {
		body[key+"_links"] = []object{link("next", c.pageURL(func(q url.Values) {
			for parameter, values := range q {
				q.Set(parameter, slices.Max(values))
			}
			q.Set("marker", fmt.Sprint(items[len(items)-1]["id"]))
		}))}
	}
	return ok(body)
}

func computeLinks(c *call, path string) []object {
	return []object{link("self", c.base+path), link("bookmark", c.root+path)}
}

func (n *nova) serversUsed(c *call) (used int) {
	for _, s := range n.servers {
		if s.listedFor(c) && !s.deleted {
			used++
		}
	}
	return used
}

func (n *nova) getLimits(c *call) reply {
	servers, quota := n.serversUsed(c), n.region.neutron.quota
	most := func(limit int) int {
		if limit == 0 {
			return -1
		}
		return max(limit, 0)
	}
	return ok(object{"limits": object{"rate": []object{}, "absolute": object{
		"totalInstancesUsed": servers, "totalCoresUsed": servers * flavorCPUs, "totalRAMUsed": servers * flavorRAM, "totalServerGroupsUsed": len(n.groupsOf(c)),
		"maxTotalInstances": most(quota.Servers), "maxTotalCores": -1, "maxTotalRAMSize": -1, "maxServerMeta": 128,
		"maxTotalKeypairs": 100, "maxServerGroups": most(quota.ServerGroups), "maxServerGroupMembers": most(quota.ServerGroupMembers),
	}}})
}
