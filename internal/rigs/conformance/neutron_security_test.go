package conformance_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/openstacktest"
)

func (c *cloud) newSecurityGroup(t *testing.T, name string) string {
	t.Helper()
	return c.networkPost(t, "security_group", object{"name": c.prefix + name}).is(201).text("security_group/id")
}

func (c *cloud) newRule(t *testing.T, group string, fields object) *response {
	t.Helper()
	rule := object{"security_group_id": group, "direction": "ingress"}
	maps.Copy(rule, fields)
	r := c.network(t, http.MethodPost, "security-group-rules", object{"security_group_rule": rule})
	r.about += fmt.Sprint(" ", fields)
	return r
}

func (c *cloud) testSecurityGroups(t *testing.T) {
	summary := func(rules []any) (lines []string) {
		for _, rule := range rules {
			lines = append(lines, fmt.Sprint(at(rule, "direction"), " ", at(rule, "ethertype"), " ", at(rule, "protocol"), " ", at(rule, "remote_ip_prefix"), " ", at(rule, "remote_group_id") != nil))
		}
		return lines
	}
	egress := []string{"egress IPv4 <nil> <nil> false", "egress IPv6 <nil> <nil> false"}
	made := c.networkPost(t, "security_group", object{"name": c.prefix + "twin", "description": "one"}).is(201).
		has("security_group/description", "one").has("security_group/stateful", true).has("security_group/project_id", c.projectID)
	assert.ElementsMatch(t, egress, summary(made.list("security_group/security_group_rules")))
	stock := c.network(t, http.MethodGet, "security-groups?name=default", nil).has("security_groups/1", absent)
	assert.Subset(t, summary(stock.list("security_groups/0/security_group_rules")), append(egress, "ingress IPv4 <nil> <nil> true", "ingress IPv6 <nil> <nil> true"))

	id, twin := made.text("security_group/id"), c.newSecurityGroup(t, "twin")
	assert.ElementsMatch(t, []any{id, twin}, c.all(t, c.neutron+"/v2.0/security-groups?name="+c.prefix+"twin", "security_groups", "id"))
	assert.Equal(t, []any{id}, c.all(t, c.neutron+"/v2.0/security-groups?id="+id, "security_groups", "id"))
	c.networkPost(t, "security_group", object{"name": "default"}).neutronError(409, "SecurityGroupDefaultAlreadyExists")
	c.networkPost(t, "security_group", object{"name": strings.Repeat("a", 256)}).neutronError(400, "HTTPBadRequest")
	c.networkPost(t, "security_group", object{"name": c.prefix, "tags": []string{"a"}}).neutronError(400, "HTTPBadRequest")
	other := c.login(t, c.logins[openstacktest.AuthOtherProject]).token()
	c.network(t, http.MethodGet, "security-groups/"+id, nil, "X-Auth-Token", other).neutronError(404, "SecurityGroupNotFound")

	rule := c.newRule(t, twin, object{"remote_group_id": id}).is(201).text("security_group_rule/id")
	assert.Equal(t, []any{rule}, c.all(t, c.neutron+"/v2.0/security-group-rules?remote_group_id="+id, "security_group_rules", "id"))
	assert.Len(t, c.all(t, c.neutron+"/v2.0/security-group-rules?security_group_id="+twin, "security_group_rules", "id"), 3)
	assert.Len(t, c.network(t, http.MethodGet, "security-groups/"+twin, nil).list("security_group/security_group_rules"), 3, "these are not paged")
	c.network(t, http.MethodDelete, "security-groups/"+id, nil, "If-Match", "revision_number=99").is(412)
	c.network(t, http.MethodDelete, "security-groups/"+id, nil).is(204)
	c.network(t, http.MethodDelete, "security-groups/"+id, nil).neutronError(404, "SecurityGroupNotFound").has("NeutronError/message", "Security group "+id+" does not exist")
	c.network(t, http.MethodGet, "security-group-rules/"+rule, nil).neutronError(404, "SecurityGroupRuleNotFound")
	assert.ElementsMatch(t, egress, summary(c.network(t, http.MethodGet, "security-groups/"+twin, nil).list("security_group/security_group_rules")))
}

func (c *cloud) testRules(t *testing.T) {
	group := c.newSecurityGroup(t, "rules")
	ports := func(protocol string, low, high any) object {
		return object{"protocol": protocol, "port_range_min": low, "port_range_max": high}
	}
	with := func(rule object, key string, value any) object {
		rule[key] = value
		return rule
	}
	var id string
	for _, test := range []struct{ fields, want object }{
		{with(ports("TCP", 80, 81), "remote_ip_prefix", "10.1.2.3/8"), object{"protocol": "tcp", "ethertype": "IPv4", "remote_ip_prefix": "10.1.2.3/8", "normalized_cidr": "10.0.0.0/8"}},
		{with(ports("tcp", 80, 81), "remote_ip_prefix", "10.0.0.0/8"), object{"port_range_min": 80, "port_range_max": 81, "remote_group_id": nil, "name": absent}},
		{with(ports("udp", 53, 53), "remote_ip_prefix", "0.0.0.0/0"), object{"remote_ip_prefix": "0.0.0.0/0"}},
		{with(ports("sctp", 53, 53), "remote_ip_prefix", "10.0.0.1"), object{"remote_ip_prefix": "10.0.0.1/32"}},
		{ports("tcp", 1, 65535), object{"port_range_min": nil, "port_range_max": nil, "remote_ip_prefix": nil, "normalized_cidr": nil}},
		{ports("icmp", 3, 4), object{"port_range_min": 3, "port_range_max": 4}},
		{ports("icmp", 8, 0), object{"port_range_min": 8, "port_range_max": 0}},
		{with(ports("icmp", 2, nil), "ethertype", "IPv6"), object{"protocol": "ipv6-icmp", "port_range_max": nil}},
		{object{"description": "all"}, object{"protocol": nil, "description": "all", "security_group_id": group}},
	} {
		made := c.newRule(t, group, test.fields).is(201)
		for key, value := range test.want {
			made.has("security_group_rule/"+key, value)
		}
		id = made.text("security_group_rule/id")
		c.newRule(t, group, test.fields).neutronError(409, "SecurityGroupRuleExists").has("NeutronError/message", "Security group rule already exists. Rule id is "+id+".")
	}
	for _, test := range []struct {
		fields object
		status int
		kind   string
	}{
		{ports("17", 53, 53), 409, "SecurityGroupRuleExists"},
		{object{"description": "another"}, 409, "SecurityGroupRuleExists"},
		{object{"direction": "egress"}, 409, "SecurityGroupRuleExists"},
		{ports("tcp", 81, 80), 400, "SecurityGroupInvalidPortRange"},
		{ports("tcp", 80, nil), 400, "SecurityGroupInvalidPortRange"},
		{ports("tcp", 0, 80), 400, "SecurityGroupInvalidPortValue"},
		{ports("tcp", 80, 65536), 400, "SecurityGroupInvalidPortValue"},
		{ports("icmp", 256, nil), 400, "SecurityGroupInvalidIcmpValue"},
		{ports("icmp", nil, 4), 400, "SecurityGroupMissingIcmpType"},
		{ports("gre", 1, 2), 400, "SecurityGroupInvalidProtocolForPort"},
		{object{"port_range_min": 1, "port_range_max": 2}, 400, "SecurityGroupProtocolRequiredWithPorts"},
		{object{"protocol": "http"}, 400, "SecurityGroupRuleInvalidProtocol"},
		{object{"protocol": "ipv6-icmp"}, 400, "SecurityGroupEthertypeConflictWithProtocol"},
		{object{"remote_ip_prefix": "fd00::/64"}, 400, "SecurityGroupRuleParameterConflict"},
		{object{"remote_ip_prefix": "junk"}, 400, "InvalidCIDR"},
		{object{"remote_ip_prefix": "10.0.0.0/8", "remote_group_id": group}, 400, "SecurityGroupMultipleRemoteEntites"},
		{object{"remote_group_id": unknownID}, 404, "SecurityGroupNotFound"},
		{object{"security_group_id": unknownID}, 404, "SecurityGroupNotFound"},
		{object{"direction": "in"}, 400, "HTTPBadRequest"},
		{object{"ethertype": "IPv5"}, 400, "SecurityGroupRuleInvalidEtherType"},
		{object{"bogus": 1}, 400, "HTTPBadRequest"},
	} {
		c.newRule(t, group, test.fields).neutronError(test.status, test.kind)
	}
	c.network(t, http.MethodDelete, "security-group-rules/"+id, nil).is(204)
	c.network(t, http.MethodDelete, "security-group-rules/"+id, nil).neutronError(404, "SecurityGroupRuleNotFound")
}

func portRevision(t *testing.T, r *response) int {
	t.Helper()
	var body struct {
		Port struct {
			Revision int `json:"revision_number"`
		}
	}
	require.NoError(t, json.Unmarshal(r.is(200).raw, &body))
	return body.Port.Revision
}

func (c *cloud) testPortUpdates(t *testing.T) {
	id, _ := c.portOf(t, oddName)
	path := "ports/" + id
	put := func(fields object, headers ...string) *response {
		return c.network(t, http.MethodPut, path, object{"port": fields}, headers...)
	}
	groups := func(ids ...string) object { return object{"security_groups": append([]string{}, ids...)} }
	at := func(revision int) string { return fmt.Sprint("revision_number=", revision) }
	stock := c.network(t, http.MethodGet, "security-groups?name=default", nil).text("security_groups/0/id")
	group, unused := c.newSecurityGroup(t, "port"), c.newSecurityGroup(t, "unused")
	before := portRevision(t, c.network(t, http.MethodGet, path, nil).has("port/security_groups", []string{stock}).has("port/port_security_enabled", true))

	updated := put(groups(stock, group), "If-Match", at(before))
	assert.ElementsMatch(t, []any{stock, group}, updated.list("port/security_groups"))
	after := portRevision(t, updated)
	assert.Greater(t, after, before)
	put(groups(stock), "If-Match", at(before)).neutronError(412, "RevisionNumberConstraintFailed")
	assert.Equal(t, after, portRevision(t, put(groups(group, stock))), "nothing changed")
	put(groups(group, stock), "If-Match", at(before)).is(200)
	put(groups(stock), "If-Match", "revision_number=x").is(400)
	for query, want := range map[string][]any{group: {id}, unused: {}, group + "&security_groups=" + unused: {id}} {
		assert.Equal(t, want, c.all(t, c.neutron+"/v2.0/ports?security_groups="+query, "ports", "id"), query)
	}
	c.network(t, http.MethodDelete, "security-groups/"+group, nil).neutronError(409, "SecurityGroupInUse")

	stateless := c.networkPost(t, "security_group", object{"name": c.prefix + "stateless", "stateful": false}).is(201).
		has("security_group/stateful", false).text("security_group/id")
	put(groups(stock, stateless)).neutronError(409, "SecurityGroupConflict")
	put(groups(stateless)).is(200)

	put(groups(unknownID)).neutronError(404, "SecurityGroupNotFound")
	put(groups("junk")).is(400)
	put(object{"bogus": 1}).neutronError(400, "HTTPBadRequest")
	put(object{"tags": []string{"a"}}).neutronError(400, "HTTPBadRequest")
	put(object{"port_security_enabled": false}).neutronError(409, "PortSecurityPortHasSecurityGroup")
	put(object{"port_security_enabled": false, "security_groups": []string{}}).is(200).has("port/security_groups", []any{}).has("port/port_security_enabled", false)
	put(groups(group)).neutronError(400, "PortSecurityAndIPRequiredForSecurityGroups")
	put(object{"port_security_enabled": true, "security_groups": []string{stock}}).is(200).has("port/security_groups", []string{stock})
	c.network(t, http.MethodPut, "ports/"+unknownID, object{"port": groups()}).neutronError(404, "PortNotFound")
}

func (c *cloud) testOtherTags(t *testing.T) {
	network := c.publicNetwork(t).text("networks/0/id")
	address := c.networkPost(t, "floatingip", object{"floating_network_id": network}).is(201).text("floatingip/id")
	for _, kind := range []struct{ path, key, id string }{
		{"floatingips", "floatingip", address}, {"security-groups", "security_group", c.newSecurityGroup(t, c.prefix+"tagged")},
	} {
		path := kind.path + "/" + kind.id
		c.network(t, http.MethodPut, path+"/tags/"+c.prefix, nil).is(201)
		c.network(t, http.MethodGet, path, nil).has(kind.key+"/tags", []string{c.prefix})
		assert.Equal(t, []any{kind.id}, c.all(t, c.neutron+"/v2.0/"+kind.path+"?tenant_id="+c.projectID+"&tags="+c.prefix, kind.key+"s", "id"))
		c.network(t, http.MethodDelete, path+"/tags/"+c.prefix, nil).is(204)
		c.network(t, http.MethodDelete, path+"/tags/"+c.prefix, nil).neutronError(404, "TagNotFound")
		c.network(t, http.MethodPut, kind.path+"/"+unknownID+"/tags/a", nil).neutronError(500, "HTTPInternalServerError")
	}
	c.network(t, http.MethodDelete, "floatingips/"+address, nil).is(204)
}

func (c *cloud) testPortTags(t *testing.T) {
	id, _ := c.portOf(t, oddName)
	path := "ports/" + id
	before := portRevision(t, c.network(t, http.MethodGet, path, nil).has("port/tags", []any{}))
	for _, tag := range []string{"a", "b", "a"} {
		c.network(t, http.MethodPut, path+"/tags/"+tag, nil).is(201)
	}
	c.network(t, http.MethodPut, path+"/tags/"+strings.Repeat("a", 256), nil).is(400)
	for query, want := range map[string]int{
		"tags=a,b": 1, "tags=a&tags=b": 1, "tags=a,c": 0, "tags-any=a,c": 1, "tags-any=c": 0,
		"not-tags=a,b": 0, "not-tags=a,c": 1, "not-tags-any=a,c": 0, "not-tags-any=c": 1,
	} {
		assert.Len(t, c.all(t, c.portsOf(oddName)+"&"+query, "ports", "id"), want, query)
	}
	c.network(t, http.MethodDelete, path+"/tags/a", nil, "If-Match", "revision_number=0").is(500)
	c.network(t, http.MethodDelete, path+"/tags/a", nil).is(204)
	c.network(t, http.MethodDelete, path+"/tags/a", nil).neutronError(404, "TagNotFound")
	assert.Equal(t, before+3, portRevision(t, c.network(t, http.MethodGet, path, nil).has("port/tags", []string{"b"})))
	c.network(t, http.MethodDelete, "ports/"+unknownID+"/tags/a", nil).neutronError(500, "HTTPInternalServerError")
}

func (c *cloud) testBulkRules(t *testing.T) {
	group, other := c.newSecurityGroup(t, "bulk"), c.newSecurityGroup(t, "bulk-other")
	rule := func(group string, port int) object {
		return object{"security_group_id": group, "direction": "ingress", "protocol": "tcp", "port_range_min": port, "port_range_max": port}
	}
	post := func(rules ...object) *response {
		return c.network(t, http.MethodPost, "security-group-rules", object{"security_group_rules": rules})
	}
	assert.Len(t, post(rule(group, 1), rule(group, 2)).is(201).list("security_group_rules"), 2)
	post(rule(group, 3), rule(group, 2)).neutronError(409, "SecurityGroupRuleExists")
	post(rule(group, 3), rule(group, 3)).neutronError(409, "DuplicateSecurityGroupRuleInPost")
	post(rule(group, 3), rule(other, 3)).neutronError(400, "SecurityGroupNotSingleGroupRules")
	rules := c.network(t, http.MethodGet, "security-groups/"+group, nil).list("security_group/security_group_rules")
	assert.Len(t, rules, 4, "the two default rules, and nothing of a refused list")

	used := len(c.all(t, c.neutron+"/v2.0/security-group-rules?project_id="+c.projectID, "security_group_rules", "id"))
	defer c.limitRules(used + 1)()
	post(rule(group, 3), rule(group, 4)).neutronError(409, "OverQuota")
	c.networkPost(t, "security_group", object{"name": c.prefix + "needs-two-rules"}).neutronError(409, "OverQuota")
	post(rule(group, 3)).is(201)
	post(rule(group, 4)).neutronError(409, "OverQuota")
}
