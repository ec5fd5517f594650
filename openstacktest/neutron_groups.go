package openstacktest

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

const defaultGroupName = "default"

// SecurityGroup is a Neutron security group of the project "demo". It is a copy.
type SecurityGroup struct {
	ID, Name, Description string
	// Rules are all its rules, in order of ID. AddSecurityGroup adds no others.
	Rules []SecurityGroupRule
	// Stateless is stateful set to false. No port can have groups of both kinds.
	Stateless bool
	Tags      []string
}

type securityGroup struct {
	resource
	standard
	rules     []*groupRule // in order of ID
	stateless bool
}

// AddSecurityGroup adds a group, and returns it with its IDs filled in. One
// named "default" takes the place of the project's own, on ports too.
func (r *Region) AddSecurityGroup(spec SecurityGroup) SecurityGroup {
	defer r.lock()()
	n := r.neutron
	g := n.addGroup(spec.ID, spec.Name, r.ProjectID(), spec.Description)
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

// SecurityGroups returns the groups of the project "demo", with "default" among them, in order of ID.
func (r *Region) SecurityGroups() []SecurityGroup {
	defer r.lock()()
	own := slices.DeleteFunc(slices.Clone(r.neutron.groups.items), func(g *securityGroup) bool { return g.projectID != r.ProjectID() })
	return exportAll(own, (*securityGroup).export)
}

func (g *securityGroup) export() SecurityGroup {
	return SecurityGroup{
		ID: g.id, Name: g.name, Description: g.description,
		Rules: exportAll(g.rules, (*groupRule).export), Stateless: g.stateless, Tags: slices.Clone(g.tags),
	}
}

func (n *neutron) addGroup(id, name, projectID, description string) *securityGroup {
	g := &securityGroup{resource: resource{n.idOr(id), name, projectID}, standard: newStandard(1)}
	g.description = description
	n.groups.add(g)
	return g
}

// addStockGroup adds a group with the rules that Neutron gives a new one.
func (n *neutron) addStockGroup(name, projectID, description string) *securityGroup {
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

func (n *neutron) defaultGroup(projectID string) *securityGroup {
	if n.defaultGroups[projectID] == nil {
		n.defaultGroups[projectID] = n.addStockGroup(defaultGroupName, projectID, "Default security group")
	}
	return n.defaultGroups[projectID]
}

// removeGroup also removes the rules of other groups that name g as their remote.
func (n *neutron) removeGroup(g *securityGroup) {
	for _, rule := range slices.Clone(n.rules.items) {
		if rule.group == g || rule.remoteGroupID == g.id {
			n.removeRule(rule)
		}
	}
	n.groups.remove(g.id)
}

func (n *neutron) createGroup(c *call) reply {
	var name, description string
	stateful := true
	if _, refusal := n.groups.read(c, object{"name": &name, "description": &description, "stateful": &stateful}); refusal.status != 0 {
		return refusal
	}
	if strings.EqualFold(name, defaultGroupName) {
		return neutronRefusal(http.StatusConflict, "SecurityGroupDefaultAlreadyExists", "Default security group already exists.")
	}
	if refusal := n.groups.checkQuota(c, n.region, func(q Quota) int { return q.SecurityGroups }); refusal.status != 0 {
		return refusal
	}
	g := n.addStockGroup(name, c.token.projectID(), description)
	g.stateless = !stateful
	return n.groups.show(c, http.StatusCreated, g)
}

// checkStatefulness refuses a port's groups if some are stateful and some are not.
func (n *neutron) checkStatefulness(groupIDs []string) reply {
	kinds := map[bool]bool{}
	for _, id := range groupIDs {
		if g := n.groups.byID(id); g != nil {
			kinds[g.stateless] = true
		}
	}
	if len(kinds) > 1 {
		return neutronRefusal(http.StatusConflict, "SecurityGroupConflict",
			"Error Cannot apply both stateful and stateless security groups on the same port at the same time while attempting the operation.")
	}
	return reply{}
}

func (n *neutron) deleteGroup(_ *call, g *securityGroup) reply {
	switch {
	case slices.ContainsFunc(n.ports.items, func(p *port) bool { return slices.Contains(p.securityGroups, g.id) }):
		return neutronRefusal(http.StatusConflict, "SecurityGroupInUse", "Security Group %s in use.", g.id)
	case g.name == defaultGroupName:
		return neutronRefusal(http.StatusConflict, "SecurityGroupCannotRemoveDefault", "Insufficient rights for removing default security group.")
	}
	n.removeGroup(g)
	return reply{status: http.StatusNoContent}
}

// groupsFor returns the groups that a Port asks for, as its port stores them.
func (n *neutron) groupsFor(p *port, spec *Port) []string {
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
	s := newCollection("security_group", "SecurityGroup", pageSize, withStandard(map[string]func(*securityGroup) any{
		"stateful": func(g *securityGroup) any { return !g.stateless },
		"shared":   constant[*securityGroup](false),
		"security_group_rules": func(g *securityGroup) any {
			views := make([]object, len(g.rules))
			for i, rule := range g.rules {
				views[i] = rules.fields(rule, nil, nil)
			}
			return views
		},
	}))
	s.missing = "Security group %s does not exist"
	return s
}
