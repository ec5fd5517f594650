package neutronclient

import (
	"context"
	"net/url"
	"slices"

	"github.com/regionstack/regionstack/internal/openstack/neutron"
	"github.com/regionstack/regionstack/internal/openstack/rest"
)

const (
	groupsPath = "security-groups"
	rulesPath  = "security-group-rules"
)

// GroupsNamed returns the security groups with any of these names.
func (c Client) GroupsNamed(ctx context.Context, names ...string) ([]neutron.Group, error) {
	all, err := rest.Find[neutron.Group](ctx, c.ServiceClient, "security_groups", url.Values{"name": names}, groupsPath)
	return keep(all, func(g neutron.Group) bool { return slices.Contains(names, g.Name) }), err
}

// GroupsWithIDs returns those of some security groups that the project may see.
func (c Client) GroupsWithIDs(ctx context.Context, ids []string) ([]neutron.Group, error) {
	return inBatches(ids, func(ids []string) ([]neutron.Group, error) {
		all, err := rest.List[neutron.Group](ctx, c.ServiceClient, "security_groups", url.Values{"id": ids}, groupsPath)
		return keep(all, func(g neutron.Group) bool { return slices.Contains(ids, g.ID) }), err
	})
}

// GroupsTagged returns the security groups with a tag.
func (c Client) GroupsTagged(ctx context.Context, tag string) ([]neutron.Group, error) {
	all, err := rest.List[neutron.Group](ctx, c.ServiceClient, "security_groups", url.Values{"tags": {tag}}, groupsPath)
	return keep(all, func(g neutron.Group) bool { return slices.Contains(g.Tags, tag) }), err
}

// ProjectGroups returns all security groups of a project.
func (c Client) ProjectGroups(ctx context.Context, projectID string) ([]neutron.Group, error) {
	all, err := rest.List[neutron.Group](ctx, c.ServiceClient, "security_groups", inProject(projectID), groupsPath)
	return all, c.unlessLacking(ctx, "security-group", err)
}

// Group returns one security group.
func (c Client) Group(ctx context.Context, id string) (neutron.Group, error) {
	return rest.Get[neutron.Group](ctx, c.ServiceClient, "security_group", groupsPath, id)
}

// CreateGroup makes a security group, which comes with rules that allow all egress.
func (c Client) CreateGroup(ctx context.Context, g neutron.Group) (neutron.Group, error) {
	return rest.Post[neutron.Group](ctx, c.ServiceClient, "security_group", g, groupsPath)
}

// DeleteGroup removes a security group, and the rules of others that name it.
func (c Client) DeleteGroup(ctx context.Context, id string) error {
	return rest.Delete(ctx, c.ServiceClient, nil, groupsPath, id)
}

// RulesAdmitting returns the rules, of any group, whose source is this group.
func (c Client) RulesAdmitting(ctx context.Context, groupID string) ([]neutron.Rule, error) {
	all, err := rest.List[neutron.Rule](ctx, c.ServiceClient, "security_group_rules", url.Values{"remote_group_id": {groupID}}, rulesPath)
	return keep(all, func(r neutron.Rule) bool { return r.SourceGroupID == groupID }), err
}

// CreateRule adds a rule.
func (c Client) CreateRule(ctx context.Context, r neutron.Rule) error {
	_, err := rest.Post[neutron.Rule](ctx, c.ServiceClient, "security_group_rule", r, rulesPath)
	return err
}

// CreateRules adds several rules to one group in one request: all of them, or none.
func (c Client) CreateRules(ctx context.Context, rules []neutron.Rule) error {
	_, err := rest.Post[[]neutron.Rule](ctx, c.ServiceClient, "security_group_rules", rules, rulesPath)
	return err
}

// DeleteRule removes a rule.
func (c Client) DeleteRule(ctx context.Context, id string) error {
	return rest.Delete(ctx, c.ServiceClient, nil, rulesPath, id)
}
