package nova

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

const (
	affinity         = "affinity"
	antiAffinity     = "anti-affinity"
	softAffinity     = "soft-affinity"
	softAntiAffinity = "soft-anti-affinity"
)

// ServerGroup has the fields of openstacktest.ServerGroup, which documents them.
type ServerGroup struct {
	ID, Name, ProjectID string
	Policy              string
	MaxServersPerHost   int
	Members             []string
}

// AddServerGroup adds a group, and returns it with its ID and ProjectID filled in.
func (n *Service) AddServerGroup(g ServerGroup) ServerGroup {
	g.ID, g.ProjectID, g.Members = cmp.Or(g.ID, n.opts.IDs.New()), cmp.Or(g.ProjectID, n.opts.ProjectID), nil
	if n.group(g.ID) != nil || !validPolicy(g.Policy, 64) {
		panic("openstacktest: a server group needs an ID of its own, and one of Nova's four policies")
	}
	n.groups = append(n.groups, new(g))
	return g
}

// ServerGroups returns the groups of all projects, oldest first.
func (n *Service) ServerGroups() []ServerGroup {
	n.FinishDueTasks()
	return api.Map(n.groups, func(stored *ServerGroup) ServerGroup {
		g := *stored
		g.Members = api.Map(n.members(stored), func(s *server) string { return s.ID })
		return g
	})
}

func validPolicy(policy string, microversion int) bool {
	return policy == affinity || policy == antiAffinity || microversion >= 15 && (policy == softAffinity || policy == softAntiAffinity)
}

func isValidName(name string) bool {
	return name != "" && name == strings.TrimSpace(name) && utf8.RuneCountInString(name) <= 255
}

// group returns a group of any project, or nil.
func (n *Service) group(id string) *ServerGroup {
	if i := slices.IndexFunc(n.groups, func(g *ServerGroup) bool { return strings.EqualFold(g.ID, id) }); i >= 0 {
		return n.groups[i]
	}
	return nil
}

func (n *Service) groupsOf(c *api.Call) []*ServerGroup {
	return slices.DeleteFunc(slices.Clone(n.groups), func(g *ServerGroup) bool { return g.ProjectID != c.ProjectID })
}

func (n *Service) members(g *ServerGroup) []*server {
	return slices.DeleteFunc(slices.Clone(n.servers), func(s *server) bool { return s.deleted || s.Group != g.ID })
}

func (n *Service) groupView(c *api.Call, g *ServerGroup) api.Object {
	members := []string{}
	for _, s := range n.members(g) {
		members = append(members, s.ID)
		if s.TaskState == "deleting" {
			s.markSeen()
		}
	}
	v := api.Object{"id": g.ID, "name": g.Name, "members": members}
	if c.Microversion >= 13 {
		v["project_id"], v["user_id"] = g.ProjectID, n.opts.UserID
	}
	switch {
	case c.Microversion < 64:
		v["policies"], v["metadata"] = []string{g.Policy}, api.Object{}
	case g.MaxServersPerHost > 0:
		v["policy"], v["rules"] = g.Policy, api.Object{"max_server_per_host": g.MaxServersPerHost}
	default:
		v["policy"], v["rules"] = g.Policy, api.Object{}
	}
	return v
}

// listGroups cuts the list at the largest page, with no sign that there is more.
func (n *Service) listGroups(c *api.Call) api.Reply {
	numbers := map[string]int{}
	for key := range c.Query {
		switch key {
		case "limit", "offset":
			number, err := strconv.Atoi(c.LastValue(key))
			if err != nil || number < 0 {
				return badParameter(key, c.LastValue(key))
			}
			numbers[key] = number
		case "all_projects": // Only an admin's counts.
		default:
			if c.Microversion >= 75 {
				return badParameter(key, c.LastValue(key))
			}
		}
	}
	groups, largest := n.groupsOf(c), n.opts.PageSize
	groups = groups[min(numbers["offset"], len(groups)):]
	page := []api.Object{}
	for _, g := range groups[:min(cmp.Or(numbers["limit"], largest), largest, len(groups))] {
		page = append(page, n.groupView(c, g))
	}
	return api.OK(api.Object{"server_groups": page})
}

// withGroup makes a handler for the group in the path.
func (n *Service) withGroup(handle func(*api.Call, *ServerGroup) api.Reply) api.Handler {
	return func(c *api.Call) api.Reply {
		g := n.group(c.Args[0])
		if g == nil || g.ProjectID != c.ProjectID {
			return refuse(http.StatusNotFound, "Instance group %s could not be found.", c.Args[0])
		}
		return handle(c, g)
	}
}

func (n *Service) getGroup(c *api.Call, g *ServerGroup) api.Reply {
	return api.OK(api.Object{"server_group": n.groupView(c, g)})
}

func (n *Service) deleteGroup(_ *api.Call, g *ServerGroup) api.Reply {
	for _, s := range n.members(g) {
		s.Group = ""
	}
	n.groups = slices.DeleteFunc(n.groups, func(other *ServerGroup) bool { return other == g })
	return api.Reply{Status: http.StatusNoContent}
}

func (n *Service) createGroup(c *api.Call) api.Reply {
	var (
		g        = &ServerGroup{ProjectID: c.ProjectID}
		policies []string
		rules    map[string]int
		fields   = api.Object{"name": &g.Name, "policy": &g.Policy, "rules": &rules}
	)
	if c.Microversion < 64 {
		fields = api.Object{"name": &g.Name, "policies": &policies}
	}
	if bad, _ := readBody(c.Body, "server_group", fields); bad != "" {
		return badField(bad)
	}
	if len(policies) == 1 {
		g.Policy = policies[0]
	}
	g.MaxServersPerHost = rules["max_server_per_host"]
	switch {
	case !isValidName(g.Name):
		return badField("name")
	case !validPolicy(g.Policy, c.Microversion):
		return badField("policy")
	case len(rules) > 1, len(rules) == 1 && g.MaxServersPerHost < 1:
		return badField("rules")
	case api.OverQuota(n.quota.ServerGroups, len(n.groupsOf(c))):
		return refuse(http.StatusForbidden, "Quota exceeded, too many server groups.")
	case len(rules) > 0 && g.Policy != antiAffinity:
		return refuse(http.StatusBadRequest, "Only anti-affinity policy supports rules.")
	}
	g.ID = n.opts.IDs.New()
	n.groups = append(n.groups, g)
	return n.getGroup(c, g)
}

// readBody decodes the object under key into fields. It returns the name
// of the first field that is malformed, or that fields lacks.
func readBody(body []byte, key string, fields api.Object) (bad string, lacking bool) {
	var outer, given map[string]json.RawMessage
	if json.Unmarshal(body, &outer) != nil || json.Unmarshal(outer[key], &given) != nil {
		return key, false
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if fields[name] == nil || json.Unmarshal(given[name], fields[name]) != nil {
			return name, fields[name] == nil
		}
	}
	return "", false
}

func badField(name string) api.Reply {
	return refuse(http.StatusBadRequest, "Invalid input for field/attribute %s.", name)
}
