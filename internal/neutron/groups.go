package neutron

import (
	"context"
	"fmt"
	"net/netip"
	"net/url"
	"slices"

	"github.com/regionstack/regionstack/internal/rest"
)

const (
	groupsPath = "security-groups"
	rulesPath  = "security-group-rules"
)

// Group is a security group.
type Group struct {
	ID          string `json:"id,omitzero"`
	Name        string `json:"name"`
	Description string `json:"description"`
	Rules       []Rule `json:"security_group_rules,omitzero"`
}

// Rule is a rule of a security group. A zero field is not sent.
type Rule struct {
	ID            string       `json:"id,omitzero"`
	GroupID       string       `json:"security_group_id"`
	Direction     string       `json:"direction"`
	EtherType     string       `json:"ethertype"`
	Protocol      string       `json:"protocol,omitzero"`
	PortMin       int          `json:"port_range_min,omitzero"`
	PortMax       int          `json:"port_range_max,omitzero"`
	Source        netip.Prefix `json:"remote_ip_prefix,omitzero"`
	SourceGroupID string       `json:"remote_group_id,omitzero"`
}

func (r Rule) String() string {
	peer := "anywhere"
	if r.SourceGroupID != "" {
		peer = "group " + r.SourceGroupID
	} else if r.Source.IsValid() {
		peer = r.Source.String()
	}
	if r.Protocol == "" {
		return fmt.Sprintf("%s %s, %s", r.Direction, r.EtherType, peer)
	}
	return fmt.Sprintf("%s %s %s/%d, %s", r.Direction, r.EtherType, r.Protocol, r.PortMin, peer)
}

// GroupsNamed returns the security groups with any of these names.
func (c Client) GroupsNamed(ctx context.Context, names ...string) ([]Group, error) {
	all, err := rest.Find[Group](ctx, c.ServiceClient, "security_groups", url.Values{"name": names}, groupsPath)
	return keep(all, func(g Group) bool { return slices.Contains(names, g.Name) }), err
}

// Group returns one security group.
func (c Client) Group(ctx context.Context, id string) (Group, error) {
	return rest.Get[Group](ctx, c.ServiceClient, "security_group", groupsPath, id)
}

// CreateGroup makes a security group, which comes with rules that allow all egress.
func (c Client) CreateGroup(ctx context.Context, g Group) (Group, error) {
	return rest.Post[Group](ctx, c.ServiceClient, "security_group", g, groupsPath)
}

// DeleteGroup removes a security group, and the rules of others that name it.
func (c Client) DeleteGroup(ctx context.Context, id string) error {
	return rest.Delete(ctx, c.ServiceClient, nil, groupsPath, id)
}

// RulesAdmitting returns the rules, of any group, whose source is this group.
func (c Client) RulesAdmitting(ctx context.Context, groupID string) ([]Rule, error) {
	all, err := rest.List[Rule](ctx, c.ServiceClient, "security_group_rules", url.Values{"remote_group_id": {groupID}}, rulesPath)
	return keep(all, func(r Rule) bool { return r.SourceGroupID == groupID }), err
}

// CreateRule adds a rule.
func (c Client) CreateRule(ctx context.Context, r Rule) error {
	_, err := rest.Post[Rule](ctx, c.ServiceClient, "security_group_rule", r, rulesPath)
	return err
}

// DeleteRule removes a rule.
func (c Client) DeleteRule(ctx context.Context, id string) error {
	return rest.Delete(ctx, c.ServiceClient, nil, rulesPath, id)
}
