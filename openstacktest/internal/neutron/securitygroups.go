package neutron

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

const defaultGroupName = "default"

// SecurityGroup has the fields of openstacktest.SecurityGroup, which documents them.
type SecurityGroup struct {
	ID, Name, Description string
	Rules                 []SecurityGroupRule
	Stateless             bool
	Tags                  []string
}

type securityGroup struct {
	resource
	rules     []*groupRule // in order of ID
	stateless bool
}

// AddSecurityGroup adds a group. One named "default" replaces the project's own.
func (n *Service) AddSecurityGroup(spec SecurityGroup) SecurityGroup {
	g := n.addGroup(spec.ID, spec.Name, n.opts.ProjectID, spec.Description)
	g.stateless = spec.Stateless
	g.tags = sortedSet(spec.Tags)
	if spec.Name == defaultGroupName {
		old := n.defaultGroup(g.projectID)
		for _, p := range n.ports.items {
			if i := slices.Index(p.securityGroups, old.id); i >= 0 {
				p.securityGroups[i] = g.id
				slices.Sort(p.securityGroups)
			}
		}
		n.removeGroup(old)
		n.defaultGroups[g.projectID] = g
	}
	for _, rule := range spec.Rules {
		n.addRule(g, rule.ID, rule.match())
	}
	return g.export()
}

// SecurityGroups returns the groups of the project that owns what a test adds.
func (n *Service) SecurityGroups() []SecurityGroup {
	own := slices.DeleteFunc(slices.Clone(n.groups.items), func(g *securityGroup) bool { return g.projectID != n.opts.ProjectID })
	return api.Map(own, (*securityGroup).export)
}

func (g *securityGroup) export() SecurityGroup {
	return SecurityGroup{
		ID: g.id, Name: g.name, Description: g.description,
		Rules: api.Map(g.rules, (*groupRule).export), Stateless: g.stateless, Tags: slices.Clone(g.tags),
	}
}

func (n *Service) addGroup(id, name, projectID, description string) *securityGroup {
	g := &securityGroup{resource: n.newResource(id, name, projectID, 1)}
	g.description = description
	n.groups.add(g)
	return g
}

// addGroupWithDefaultRules adds a group with the rules that Neutron gives a new one.
func (n *Service) addGroupWithDefaultRules(name, projectID, description string) *securityGroup {
	g := n.addGroup("", name, projectID, description)
	for _, ipv6 := range []bool{false, true} {
		n.addRule(g, "", SecurityGroupRule{Egress: true, IPv6: ipv6}.match())
		if name == defaultGroupName {
			n.addRule(g, "", SecurityGroupRule{IPv6: ipv6, RemoteGroupID: g.id}.match())
		}
	}
	g.revision = 1
	return g
}

func (n *Service) defaultGroup(projectID string) *securityGroup {
	if n.defaultGroups[projectID] == nil {
		n.defaultGroups[projectID] = n.addGroupWithDefaultRules(defaultGroupName, projectID, "Default security group")
	}
	return n.defaultGroups[projectID]
}

// removeGroup also removes the rules of other groups that name g as their remote.
func (n *Service) removeGroup(g *securityGroup) {
	for _, rule := range slices.Clone(n.rules.items) {
		if rule.group == g || rule.remoteGroupID == g.id {
			n.removeRule(rule)
		}
	}
	n.groups.remove(g.id)
}

func (n *Service) createGroup(c *api.Call) api.Reply {
	var name, description string
	stateful := true
	if _, refusal := n.groups.readBody(c, api.Object{"name": &name, "description": &description, "stateful": &stateful}); refusal.IsError() {
		return refusal
	}
	if strings.EqualFold(name, defaultGroupName) {
		return refuse(http.StatusConflict, "SecurityGroupDefaultAlreadyExists", "Default security group already exists.")
	}
	if refusal := n.groups.checkQuota(c, n.quota.SecurityGroups, 1); refusal.IsError() {
		return refusal
	}
	const egressRules = 2
	if refusal := n.rules.checkQuota(c, n.quota.SecurityGroupRules, egressRules); refusal.IsError() {
		return refusal
	}
	g := n.addGroupWithDefaultRules(name, c.ProjectID, description)
	g.stateless = !stateful
	return n.groups.show(c, http.StatusCreated, g)
}

func (n *Service) updateGroup(c *api.Call, g *securityGroup) api.Reply {
	name, description, isStateful := g.name, g.description, !g.stateless
	given, refusal := n.groups.readBody(c, api.Object{"name": &name, "description": &description, "stateful": &isStateful})
	switch {
	case refusal.IsError():
		return refusal
	case given["name"] && strings.EqualFold(name, defaultGroupName):
		return refuse(http.StatusConflict, "SecurityGroupDefaultAlreadyExists", "Default security group already exists.")
	case given["name"] && g.name == defaultGroupName:
		return refuse(http.StatusConflict, "SecurityGroupCannotUpdateDefault", "Updating default security group not allowed.")
	case isStateful == g.stateless && n.isGroupInUse(g):
		return refuse(http.StatusConflict, "SecurityGroupInUse", "Security Group %s in use.", g.id)
	}
	g.name, g.description = name, description
	g.stateless = !isStateful
	g.bumpRevision()
	return n.groups.show(c, http.StatusOK, g)
}

func (n *Service) isGroupInUse(g *securityGroup) bool {
	return slices.ContainsFunc(n.ports.items, func(p *port) bool { return slices.Contains(p.securityGroups, g.id) })
}

// checkStatefulness refuses a port's groups if some are stateful and some are not.
func (n *Service) checkStatefulness(groupIDs []string) api.Reply {
	kinds := map[bool]bool{}
	for _, id := range groupIDs {
		if g := n.groups.byID(id); g != nil {
			kinds[g.stateless] = true
		}
	}
	if len(kinds) > 1 {
		return refuse(http.StatusConflict, "SecurityGroupConflict",
			"Error Cannot apply both stateful and stateless security groups on the same port at the same time while attempting the operation.")
	}
	return api.Reply{}
}

func (n *Service) deleteGroup(_ *api.Call, g *securityGroup) api.Reply {
	switch {
	case n.isGroupInUse(g):
		return refuse(http.StatusConflict, "SecurityGroupInUse", "Security Group %s in use.", g.id)
	case g.name == defaultGroupName:
		return refuse(http.StatusConflict, "SecurityGroupCannotRemoveDefault", "Insufficient rights for removing default security group.")
	}
	n.removeGroup(g)
	return noContent()
}

// groupsFor returns the groups that a Port asks for, as its port stores them.
func (n *Service) groupsFor(p *port, spec *Port) []string {
	switch {
	case spec.NoPortSecurity:
		return nil
	case spec.SecurityGroups == nil:
		return []string{n.defaultGroup(p.projectID).id}
	}
	for _, id := range spec.SecurityGroups {
		if n.groups.byID(id) == nil && !slices.Contains(p.securityGroups, id) {
			panic(fmt.Sprintf("openstacktest: port %q: there is no security group %q; use AddSecurityGroup first", p.id, id))
		}
	}
	return sortedSet(spec.SecurityGroups)
}

func sortedSet[T cmp.Ordered](values []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}

func newGroups(pageSize int, rules *collection[*groupRule]) *collection[*securityGroup] {
	s := newCollection("security_group", "SecurityGroup", pageSize, map[string]func(*securityGroup) any{
		"stateful": func(g *securityGroup) any { return !g.stateless },
		"shared":   constant[*securityGroup](false),
		"security_group_rules": func(g *securityGroup) any {
			views := make([]api.Object, len(g.rules))
			for i, rule := range g.rules {
				views[i] = rules.fields(rule, nil, nil)
			}
			return views
		},
	})
	s.missing = "Security group %s does not exist"
	return s
}
