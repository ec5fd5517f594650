package openstacktest

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	affinity         = "affinity"
	antiAffinity     = "anti-affinity"
	softAffinity     = "soft-affinity"
	softAntiAffinity = "soft-anti-affinity"
)

// ServerGroup is a Nova server group. It is a copy.
type ServerGroup struct {
	ID, Name, ProjectID string
	// Policy is Nova's, such as "anti-affinity".
	Policy string
	// MaxServersPerHost is the rule of an anti-affinity group. Zero means that it has none.
	MaxServersPerHost int
	// Members are the IDs of the servers whose Server.Group it is, oldest first.
	Members []string
}

// AddServerGroup adds a group, even if one has the name, and returns it with its
// ID and ProjectID filled in. Members is ignored: set Server.Group.
func (r *Region) AddServerGroup(g ServerGroup) ServerGroup {
	defer r.lock()()
	g.ID, g.ProjectID, g.Members = cmp.Or(g.ID, r.cloud.newID()), cmp.Or(g.ProjectID, r.ProjectID()), nil
	if r.nova.group(g.ID) != nil || !validPolicy(g.Policy, 64) {
		panic("openstacktest: a server group needs an ID of its own, and one of Nova's four policies")
	}
	r.nova.groups = append(r.nova.groups, new(g))
	return g
}

// ServerGroups returns the groups of all projects, oldest first.
func (r *Region) ServerGroups() []ServerGroup {
	defer r.lock()()
	r.nova.settle()
	return exportAll(r.nova.groups, func(stored *ServerGroup) ServerGroup {
		g := *stored
		g.Members = exportAll(r.nova.members(stored), func(s *server) string { return s.ID })
		return g
	})
}

func validPolicy(policy string, microversion int) bool {
	return policy == affinity || policy == antiAffinity || microversion >= 15 && (policy == softAffinity || policy == softAntiAffinity)
}

func validComputeName(name string) bool {
	return name != "" && name == strings.TrimSpace(name) && utf8.RuneCountInString(name) <= 255
}

// group returns a group of any project, or nil.
func (n *nova) group(id string) *ServerGroup {
	if i := slices.IndexFunc(n.groups, func(g *ServerGroup) bool { return strings.EqualFold(g.ID, id) }); i >= 0 {
		return n.groups[i]
	}
	return nil
}

func (n *nova) groupsOf(c *call) []*ServerGroup {
	return slices.DeleteFunc(slices.Clone(n.groups), func(g *ServerGroup) bool { return g.ProjectID != c.token.projectID() })
}

func (n *nova) members(g *ServerGroup) []*server {
	return slices.DeleteFunc(slices.Clone(n.servers), func(s *server) bool { return s.deleted || s.Group != g.ID })
}

func (n *nova) groupView(c *call, g *ServerGroup) object {
	members := []string{}
	for _, s := range n.members(g) {
		members = append(members, s.ID)
		if s.TaskState == "deleting" {
			s.meet()
		}
	}
	v := object{"id": g.ID, "name": g.Name, "members": members}
	if c.microversion >= 13 {
		v["project_id"], v["user_id"] = g.ProjectID, n.region.keystone.demo.id
	}
	switch {
	case c.microversion < 64:
		v["policies"], v["metadata"] = []string{g.Policy}, object{}
	case g.MaxServersPerHost > 0:
		v["policy"], v["rules"] = g.Policy, object{"max_server_per_host": g.MaxServersPerHost}
	default:
		v["policy"], v["rules"] = g.Policy, object{}
	}
	return v
}

// listGroups cuts the list at the largest page, with no sign that there is more.
func (n *nova) listGroups(c *call) reply {
	numbers := map[string]int{}
	for key := range c.Query {
		switch key {
		case "limit", "offset":
			number, err := strconv.Atoi(c.last(key))
			if err != nil || number < 0 {
				return badParameter(key, c.last(key))
			}
			numbers[key] = number
		case "all_projects": // Only an admin's counts.
		default:
			if c.microversion >= 75 {
				return badParameter(key, c.last(key))
			}
		}
	}
	groups, largest := n.groupsOf(c), n.region.cloud.opts.PageSize
	groups = groups[min(numbers["offset"], len(groups)):]
	page := []object{}
	for _, g := range groups[:min(cmp.Or(numbers["limit"], largest), largest, len(groups))] {
		page = append(page, n.groupView(c, g))
	}
	return ok(object{"server_groups": page})
}

// withGroup makes a handler for the group in the path.
func (n *nova) withGroup(handle func(*call, *ServerGroup) reply) handler {
	return func(c *call) reply {
		g := n.group(c.args[0])
		if g == nil || g.ProjectID != c.token.projectID() {
			return computeError(http.StatusNotFound, "Instance group %s could not be found.", c.args[0])
		}
		return handle(c, g)
	}
}

func (n *nova) getGroup(c *call, g *ServerGroup) reply {
	return ok(object{"server_group": n.groupView(c, g)})
}

func (n *nova) deleteGroup(_ *call, g *ServerGroup) reply {
	for _, s := range n.members(g) {
		s.Group = ""
	}
	n.groups = slices.DeleteFunc(n.groups, func(other *ServerGroup) bool { return other == g })
	return reply{status: http.StatusNoContent}
}

func (n *nova) createGroup(c *call) reply {
	var (
		g        = &ServerGroup{ProjectID: c.token.projectID()}
		policies []string
		rules    map[string]int
		fields   = object{"name": &g.Name, "policy": &g.Policy, "rules": &rules}
	)
	if c.microversion < 64 {
		fields = object{"name": &g.Name, "policies": &policies}
	}
	if bad, _ := readComputeBody(c.body, "server_group", fields); bad != "" {
		return badComputeField(bad)
	}
	if len(policies) == 1 {
		g.Policy = policies[0]
	}
	g.MaxServersPerHost = rules["max_server_per_host"]
	switch {
	case !validComputeName(g.Name):
		return badComputeField("name")
	case !validPolicy(g.Policy, c.microversion):
		return badComputeField("policy")
	case len(rules) > 1, len(rules) == 1 && g.MaxServersPerHost < 1:
		return badComputeField("rules")
	case n.region.overQuota(func(q Quota) int { return q.ServerGroups }, len(n.groupsOf(c))):
		return computeError(http.StatusForbidden, "Quota exceeded, too many server groups.")
	case len(rules) > 0 && g.Policy != antiAffinity:
		return computeError(http.StatusBadRequest, "Only anti-affinity policy supports rules.")
	}
	g.ID = n.region.cloud.newID()
	n.groups = append(n.groups, g)
	return n.getGroup(c, g)
}

// readComputeBody decodes the object under key into fields. It returns the name
// of the first field that is malformed, or that fields lacks.
func readComputeBody(body []byte, key string, fields object) (bad string, lacking bool) {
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

func badComputeField(name string) reply {
	return computeError(http.StatusBadRequest, "Invalid input for field/attribute %s.", name)
}
