package neutron

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

// SecurityGroupRule has the fields of openstacktest.SecurityGroupRule, which documents them.
type SecurityGroupRule struct {
	ID               string
	Egress, IPv6     bool
	Protocol         string
	PortMin, PortMax int
	RemotePrefix     netip.Prefix
	RemoteGroupID    string
}

type groupRule struct {
	resource
	ruleMatch
	group *securityGroup
}

// anyPort is null as the end of a range: zero is a type and a code of ICMP.
const anyPort = -1

// ruleMatch is the traffic that a rule admits.
type ruleMatch struct {
	egress, ipv6     bool
	protocol         string
	portMin, portMax int
	remotePrefix     netip.Prefix
	remoteGroupID    string
}

func (r SecurityGroupRule) match() ruleMatch {
	return ruleMatch{r.Egress, r.IPv6, r.Protocol, cmp.Or(r.PortMin, anyPort), cmp.Or(r.PortMax, anyPort), r.RemotePrefix, r.RemoteGroupID}
}

func (r *groupRule) export() SecurityGroupRule {
	return SecurityGroupRule{r.id, r.egress, r.ipv6, r.protocol, max(r.portMin, 0), max(r.portMax, 0), r.remotePrefix, r.remoteGroupID}
}

// key is equal for rules that Neutron takes for duplicates.
func (m ruleMatch) key() ruleMatch {
	m.protocol = protocolNumber(m.protocol)
	if m.remotePrefix.Bits() == 0 {
		m.remotePrefix = netip.Prefix{}
	}
	return m
}

// protocolNumber returns the number of an IP protocol, or "" if it is unknown.
func protocolNumber(protocol string) string {
	if _, err := strconv.ParseUint(protocol, 10, 8); err == nil {
		return protocol
	}
	return map[string]string{
		"icmp": "1", "igmp": "2", "ipip": "4", "tcp": "6", "udp": "17", "dccp": "33", "gre": "47", "esp": "50", "ah": "51",
		"icmpv6": "58", "ipv6-icmp": "58", "ospf": "89", "vrrp": "112", "sctp": "132", "udplite": "136",
	}[protocol]
}

func (n *Service) addRule(g *securityGroup, id string, m ruleMatch) *groupRule {
	rule := &groupRule{n.newResource(id, "", g.projectID, 0), m, g}
	n.rules.add(rule)
	at, _ := slices.BinarySearchFunc(g.rules, rule, func(a, b *groupRule) int { return strings.Compare(a.id, b.id) })
	g.rules = slices.Insert(g.rules, at, rule)
	g.bumpRevision()
	return rule
}

func (n *Service) removeRule(rule *groupRule) {
	rule.group.rules = slices.DeleteFunc(rule.group.rules, func(other *groupRule) bool { return other == rule })
	rule.group.bumpRevision()
	n.rules.remove(rule.id)
}

// createRules serves a request for one rule, or for a list of them. A list is made whole, or not at all.
func (n *Service) createRules(c *api.Call) api.Reply {
	var bulk struct {
		Rules []json.RawMessage `json:"security_group_rules"`
	}
	if json.Unmarshal(c.Body, &bulk) != nil || bulk.Rules == nil {
		rule, refusal := n.parseRule(c)
		if refusal.IsError() {
			return refusal
		}
		return n.addRules(c, []*groupRule{rule}, func(views []api.Object) api.Object { return api.Object{n.rules.singular: views[0]} })
	}
	if len(bulk.Rules) == 0 {
		return badBody("Resources required")
	}
	var rules []*groupRule
	for _, fields := range bulk.Rules {
		single := *c
		single.Body = fmt.Appendf(nil, "{%q:%s}", n.rules.singular, fields)
		rule, refusal := n.parseRule(&single)
		if refusal.IsError() {
			return refusal
		}
		rules = append(rules, rule)
	}
	return n.addRules(c, rules, func(views []api.Object) api.Object { return api.Object{n.rules.plural: views} })
}

// addRules adds rules to their group, unless one of them is a duplicate. envelope makes the body of the reply.
func (n *Service) addRules(c *api.Call, rules []*groupRule, envelope func([]api.Object) api.Object) api.Reply {
	if refusal := n.rules.checkQuota(c, n.quota.SecurityGroupRules, len(rules)); refusal.IsError() {
		return refusal
	}
	g := rules[0].group
	idByMatch := map[ruleMatch]string{}
	for _, existing := range g.rules {
		idByMatch[existing.key()] = existing.id
	}
	for _, rule := range rules {
		id, duplicate := idByMatch[rule.key()]
		switch {
		case rule.group != g:
			return refuse(http.StatusBadRequest, "SecurityGroupNotSingleGroupRules", "Only allowed to update rules for one security profile at a time")
		case duplicate && id == "":
			return refuse(http.StatusConflict, "DuplicateSecurityGroupRuleInPost", "Duplicate Security Group Rule in POST.")
		case duplicate:
			return refuse(http.StatusConflict, "SecurityGroupRuleExists", "Security group rule already exists. Rule id is %s.", id)
		}
		idByMatch[rule.key()] = ""
	}
	var views []api.Object
	for _, rule := range rules {
		added := n.addRule(g, "", rule.ruleMatch)
		added.description = rule.description
		views = append(views, n.rules.view(c, added, nil))
	}
	return api.Reply{Status: http.StatusCreated, Body: envelope(views)}
}

// parseRule returns the rule that a request asks for, which is in no group's list yet.
func (n *Service) parseRule(c *api.Call) (*groupRule, api.Reply) {
	var groupID, direction, prefix, description string
	ethertype, m := "IPv4", ruleMatch{portMin: anyPort, portMax: anyPort}
	_, refusal := n.rules.readBody(c, api.Object{
		"security_group_id": &groupID, "direction": &direction, "ethertype": &ethertype, "protocol": &m.protocol,
		"port_range_min": &m.portMin, "port_range_max": &m.portMax, "remote_ip_prefix": &prefix,
		"remote_group_id": &m.remoteGroupID, "remote_address_group_id": nil, "description": &description,
	}, "security_group_id", "direction")
	if refusal.IsError() {
		return nil, refusal
	}
	if refusal = m.parse(direction, ethertype, prefix); refusal.IsError() {
		return nil, refusal
	}
	if kind, message := m.validate(); kind != "" {
		return nil, Error(http.StatusBadRequest, kind, message)
	}
	if _, found := n.groups.find(c, m.remoteGroupID); m.remoteGroupID != "" && !found {
		return nil, n.groups.notFound(m.remoteGroupID)
	}
	i, found := n.groups.find(c, groupID)
	if !found {
		return nil, n.groups.notFound(groupID)
	}
	if m.portMin == 1 && m.portMax == 65535 {
		m.portMin, m.portMax = anyPort, anyPort
	}
	return &groupRule{resource: resource{description: description}, ruleMatch: m, group: n.groups.items[i]}, api.Reply{}
}

// parse fills in the fields that a request gives as text.
func (m *ruleMatch) parse(direction, ethertype, prefix string) api.Reply {
	m.egress, m.ipv6, m.protocol = direction == "egress", strings.EqualFold(ethertype, "IPv6"), strings.ToLower(m.protocol)
	if m.ipv6 && (m.protocol == "icmp" || m.protocol == "icmpv6") {
		m.protocol = "ipv6-icmp"
	}
	if a, err := netip.ParseAddr(prefix); err == nil {
		m.remotePrefix = netip.PrefixFrom(a, a.BitLen())
	} else if m.remotePrefix, err = netip.ParsePrefix(prefix); err != nil && prefix != "" {
		return refuse(http.StatusBadRequest, "InvalidCIDR", "Invalid CIDR %s given as IP prefix.", prefix)
	}
	switch {
	case !m.egress && direction != "ingress":
		return badBody("Invalid input for direction. Reason: %s is not in valid_values.", direction)
	case !m.ipv6 && !strings.EqualFold(ethertype, "IPv4"):
		return refuse(http.StatusBadRequest, "SecurityGroupRuleInvalidEtherType",
			"Security group rule for ethertype '%s' not supported. Allowed values are ['IPv4', 'IPv6'].", ethertype)
	}
	return api.Reply{}
}

// validate returns the type and message of Neutron's error for a rule that makes no sense.
func (m ruleMatch) validate() (kind, message string) {
	number := protocolNumber(m.protocol)
	icmp, ported := number == "1" || number == "58", slices.Contains([]string{"6", "17", "33", "132", "136"}, number)
	low, high := min(m.portMin, m.portMax), max(m.portMin, m.portMax)
	switch {
	case m.protocol != "" && number == "":
		return "SecurityGroupRuleInvalidProtocol", "Security group rule protocol " + m.protocol + " not supported."
	case low < anyPort, high > 65535, ported && (m.portMin == 0 || m.portMax == 0):
		return "SecurityGroupInvalidPortValue", "Invalid value for port"
	case m.remotePrefix.IsValid() && m.remoteGroupID != "":
		return "SecurityGroupMultipleRemoteEntites", "Only one of remote_ip_prefix or remote_group_id or remote_address_group_id may be provided."
	case m.remotePrefix.IsValid() && m.remotePrefix.Addr().Is6() != m.ipv6:
		return "SecurityGroupRuleParameterConflict", "Conflicting value ethertype for CIDR " + m.remotePrefix.String()
	case number == "58" && !m.ipv6:
		return "SecurityGroupEthertypeConflictWithProtocol", "Invalid ethertype IPv4 for protocol " + m.protocol + "."
	case high == anyPort:
	case m.protocol == "":
		return "SecurityGroupProtocolRequiredWithPorts", "Must also specify protocol if port range is given."
	case ported && (low == anyPort || m.portMin > m.portMax):
		return "SecurityGroupInvalidPortRange", "For TCP/UDP protocols, port_range_min must be <= port_range_max"
	case icmp && high > 255:
		return "SecurityGroupInvalidIcmpValue", "Invalid value for ICMP type or code. It must be 0 to 255."
	case icmp && m.portMin == anyPort:
		return "SecurityGroupMissingIcmpType", "ICMP code (port-range-max) is provided but ICMP type (port-range-min) is missing."
	case !icmp && !ported:
		return "SecurityGroupInvalidProtocolForPort", "Ports cannot be specified for protocol " + number + "."
	}
	return "", ""
}

func (n *Service) deleteRule(_ *api.Call, rule *groupRule) api.Reply {
	n.removeRule(rule)
	return noContent()
}

func newRules(pageSize int) *collection[*groupRule] {
	s := newCollection("security_group_rule", "SecurityGroupRule", pageSize, map[string]func(*groupRule) any{
		"security_group_id":       func(r *groupRule) any { return r.group.id },
		"protocol":                func(r *groupRule) any { return nullIf("", r.protocol) },
		"port_range_min":          func(r *groupRule) any { return nullIf(anyPort, r.portMin) },
		"port_range_max":          func(r *groupRule) any { return nullIf(anyPort, r.portMax) },
		"remote_ip_prefix":        func(r *groupRule) any { return nullIf(netip.Prefix{}, r.remotePrefix) },
		"normalized_cidr":         func(r *groupRule) any { return nullIf(netip.Prefix{}, r.remotePrefix.Masked()) },
		"remote_group_id":         func(r *groupRule) any { return nullIf("", r.remoteGroupID) },
		"remote_address_group_id": null[*groupRule],
		"direction": func(r *groupRule) any {
			if r.egress {
				return "egress"
			}
			return "ingress"
		},
		"ethertype": func(r *groupRule) any {
			if r.ipv6 {
				return "IPv6"
			}
			return "IPv4"
		},
	})
	delete(s.attributes, "name")
	s.missing = "Security group rule %s does not exist"
	return s
}
