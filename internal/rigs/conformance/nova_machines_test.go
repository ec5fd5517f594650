package conformance_test

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/openstacktest"
)

// machines is an empty project with one network and a free port, in a region that has two hosts
// in the zone az1 and one in az2. The cases leave it empty.
type machines struct {
	cloud
	image, flavor, networkID string
	setQuota                 func(groups, members, servers int)
	otherToken               string
}

func TestFakeMachines(t *testing.T) {
	r := openstacktest.NewWithOptions(t, openstacktest.Options{PageSize: pageSize}).Region("RegionOne")
	r.SetHosts(openstacktest.Host{Name: "a", Zone: "az1"}, openstacktest.Host{Name: "b", Zone: "az1"}, openstacktest.Host{Name: "c", Zone: "az2"})
	m := &machines{
		cloud: cloud{region: r.Name()}, image: unknownID, flavor: r.FlavorID("m1.small"), networkID: r.Network("private").ID,
		setQuota: func(groups, members, servers int) {
			r.SetQuota(openstacktest.Quota{ServerGroups: groups, ServerGroupMembers: members, Servers: servers})
		},
	}
	m.freePortID = r.AddPort(openstacktest.Port{}).ID
	m.run(t, r.Auth(openstacktest.AuthPassword), r.Auth(openstacktest.AuthOtherProject))
}

func (m *machines) run(t *testing.T, auth, other config.Auth) {
	m.keystone = strings.TrimSuffix(strings.TrimSuffix(auth.URL, "/"), "/v3")
	login := m.login(t, auth).is(201)
	m.token, m.nova, m.neutron = login.token(), m.endpoint(login, "compute", "public"), m.endpoint(login, "network", "public")
	m.otherToken = m.login(t, other).is(201).token()
	t.Run("groups", m.testGroups)
	t.Run("group pages", m.testGroupPages)
	t.Run("refused boots", m.testRefusedBoots)
	t.Run("life of a server", m.testLife)
	t.Run("placement", m.testPlacement)
	t.Run("quotas", m.testQuotas)
}

func (m *machines) call(t *testing.T, microversion, method, path string, body any) *response {
	t.Helper()
	return send(t, method, m.nova+path, body, "X-Auth-Token", m.token, "OpenStack-API-Version", "compute "+microversion)
}

// pause spares the first tries, which are all that the fake needs.
func pause(tries int) {
	if tries > 2 {
		time.Sleep(200 * time.Millisecond)
	}
}

// removeLater deletes what a create made, if anything, at the end of the test.
func (m *machines) removeLater(t *testing.T, collection, id string) {
	if id == "" {
		return
	}
	t.Cleanup(func() {
		for tries, deadline := 0, time.Now().Add(2*time.Minute); ; tries++ {
			pause(tries)
			req, err := http.NewRequest(http.MethodDelete, m.nova+collection+id, nil) // The test's context has ended.
			require.NoError(t, err)
			req.Header.Set("X-Auth-Token", m.token)
			resp, err := http.DefaultTransport.RoundTrip(req)
			require.NoError(t, err)
			require.NoError(t, resp.Body.Close())
			if resp.StatusCode == http.StatusNotFound {
				return
			}
			require.True(t, time.Now().Before(deadline), "%s%s does not go", collection, id)
		}
	})
}

func (m *machines) postGroup(t *testing.T, microversion string, fields object) *response {
	t.Helper()
	r := m.call(t, microversion, "POST", "/os-server-groups", object{"server_group": fields})
	m.removeLater(t, "/os-server-groups/", r.text("server_group/id"))
	return r
}

func (m *machines) group(t *testing.T, policy string, rules object) string {
	t.Helper()
	return m.postGroup(t, "2.64", object{"name": "group", "policy": policy, "rules": rules}).is(200).text("server_group/id")
}

func (m *machines) boot(t *testing.T, group string, fields object) *response {
	t.Helper()
	server := object{"name": "machine", "imageRef": m.image, "flavorRef": m.flavor, "networks": "none"}
	for key, value := range fields {
		server[key] = value
	}
	body := object{"server": server}
	if group != "" {
		body["os:scheduler_hints"] = object{"group": group}
	}
	r := m.call(t, "2.52", "POST", "/servers", body)
	m.removeLater(t, "/servers/", r.text("server/id"))
	return r
}

// settled returns a server once Nova has nothing more to do to it, or the 404.
func (m *machines) settled(t *testing.T, id string) *response {
	t.Helper()
	for tries, deadline := 0, time.Now().Add(2*time.Minute); ; tries++ {
		pause(tries)
		r := m.compute(t, "2.71", "/servers/"+id)
		status := r.text("server/status") // It can be DELETED for a moment before the 404.
		if r.status != http.StatusOK || status != "BUILD" && status != "DELETED" && r.text("server/OS-EXT-STS:task_state") == "" {
			return r
		}
		require.True(t, time.Now().Before(deadline), "server %s stays busy", id)
	}
}

func (m *machines) testGroups(t *testing.T) {
	old := func(policies ...string) object { return object{"name": "twin", "policies": policies} }
	ruled := func(policy string, most int) object {
		return object{"name": "twin", "policy": policy, "rules": object{"max_server_per_host": most}}
	}
	m.postGroup(t, "2.12", old("affinity")).is(200).has("server_group/project_id", absent)
	soft := m.postGroup(t, "2.15", old("soft-anti-affinity")).is(200).
		has("server_group/policies", []string{"soft-anti-affinity"}).has("server_group/metadata", object{}).
		has("server_group/members", []any{}).has("server_group/policy", absent).text("server_group/id")
	m.postGroup(t, "2.64", ruled("anti-affinity", 2)).is(200).has("server_group/rules/max_server_per_host", 2).has("server_group/policies", absent)
	for _, tt := range []struct {
		microversion string
		fields       object
	}{
		{"2.14", old("soft-anti-affinity")}, {"2.15", old("affinity", "anti-affinity")}, {"2.64", old("affinity")},
		{"2.63", object{"name": "a", "policy": "affinity"}}, {"2.64", ruled("soft-anti-affinity", 2)}, {"2.64", ruled("anti-affinity", 0)},
		{"2.64", object{"name": strings.Repeat("a", 256), "policy": "affinity"}}, {"2.64", object{"name": " a", "policy": "affinity"}},
	} {
		m.postGroup(t, tt.microversion, tt.fields).is(400).has("badRequest/code", 400)
	}

	path := "/os-server-groups/" + soft
	m.compute(t, "2.64", path).is(200).has("server_group/policy", "soft-anti-affinity").has("server_group/rules", object{})
	for _, method := range []string{"GET", "DELETE"} {
		send(t, method, m.nova+path, nil, "X-Auth-Token", m.otherToken).is(404).has("itemNotFound/code", 404)
	}
	m.call(t, "2.1", "DELETE", path, nil).is(204)
	m.call(t, "2.1", "DELETE", path, nil).is(404)
	m.compute(t, "2.1", path).is(404).has("itemNotFound/message", "Instance group "+soft+" could not be found.")
}

func (m *machines) testGroupPages(t *testing.T) {
	var made, listed []any
	for range 3 {
		made = append(made, m.group(t, "affinity", object{}))
	}
	for offset, want := range []int{2, 2, 1, 0, 0} {
		page := m.compute(t, "2.1", "/os-server-groups?name=ignored&limit=9&offset="+strconv.Itoa(offset)).is(200).has("server_groups_links", absent)
		if assert.Len(t, page.list("server_groups"), want) && want > 0 {
			listed = append(listed, page.text("server_groups/0/id"))
		}
	}
	assert.Equal(t, made, listed)
	assert.Len(t, m.compute(t, "2.1", "/os-server-groups?limit=0").list("server_groups"), pageSize)
	assert.Len(t, m.compute(t, "latest", "/os-server-groups?limit=1").list("server_groups"), 1)
	for _, query := range []string{"name=a", "offset=-1", "limit=x"} {
		m.compute(t, "2.75", "/os-server-groups?"+query).is(400)
	}
}

func (m *machines) testRefusedBoots(t *testing.T) {
	for _, group := range []string{unknownID, "a-name"} {
		m.boot(t, group, nil).is(400)
	}
	for _, fields := range []object{
		{"name": ""}, {"flavorRef": "none"}, {"imageRef": ""}, {"imageRef": "node"}, {"availability_zone": "az9"}, {"networks": "some"},
		{"networks": []object{{"uuid": unknownID}}}, {"networks": []object{{"port": unknownID}}}, {"user_data": 1},
		{"metadata": object{"a/b": "c"}}, {"metadata": object{"a": strings.Repeat("b", 256)}}, {"tags": []string{"a/b"}}, {"tags": []string{strings.Repeat("a", 61)}},
		{"networks": "auto", "security_groups": []object{{"name": "none"}}},
	} {
		m.boot(t, "", fields).is(400).has("badRequest/code", 400)
	}
	m.call(t, "2.37", "POST", "/servers", object{"server": object{"name": "a", "imageRef": m.image, "flavorRef": m.flavor}}).is(400)
}

func (m *machines) testLife(t *testing.T) {
	port := m.freePortID
	id := m.boot(t, "", object{
		"networks": []object{{"uuid": m.networkID}, {"port": port}}, "availability_zone": "az2", "metadata": object{"a": "b"}, "tags": []string{"c"},
	}).is(202).has("server/status", absent).text("server/id")
	path := "/servers/" + id
	m.compute(t, "2.1", path).has("server/status", "BUILD").has("server/addresses", object{})
	up := m.settled(t, id).has("server/status", "ACTIVE").has("server/OS-EXT-AZ:availability_zone", "az2").has("server/image/id", m.image).
		has("server/metadata/a", "b").has("server/tags", []string{"c"}).has("server/server_groups", []any{})
	assert.Len(t, up.list("server/addresses/private"), 2)
	m.boot(t, "", object{"networks": []object{{"port": port}}}).is(409)

	for _, tt := range []struct {
		action string
		args   any
		status int
		want   string
	}{
		{"os-start", nil, 409, "ACTIVE"}, {"os-stop", nil, 202, "SHUTOFF"}, {"os-stop", nil, 409, "SHUTOFF"},
		{"reboot", object{"type": "SOFT"}, 409, "SHUTOFF"}, {"os-start", nil, 202, "ACTIVE"}, {"reboot", object{"type": "SOFT"}, 202, "ACTIVE"},
		{"pause", nil, 202, "PAUSED"}, {"resume", nil, 409, "PAUSED"}, {"unpause", nil, 202, "ACTIVE"},
		{"suspend", nil, 202, "SUSPENDED"}, {"resume", nil, 202, "ACTIVE"}, {"reboot", object{"type": "HARD"}, 202, "ACTIVE"},
		{"reboot", object{"type": "gentle"}, 400, "ACTIVE"},
	} {
		if r := m.call(t, "2.1", "POST", path+"/action", object{tt.action: tt.args}).is(tt.status); tt.status == http.StatusConflict {
			r.has("conflictingRequest/code", 409)
		}
		m.settled(t, id).has("server/status", tt.want)
	}

	send(t, "DELETE", m.nova+path, nil, "X-Auth-Token", m.otherToken).is(404)
	m.call(t, "2.1", "DELETE", path, nil).is(204)
	m.compute(t, "2.1", path).has("server/status", "ACTIVE").has("server/OS-EXT-STS:task_state", "deleting")
	m.settled(t, id).is(404)
	m.call(t, "2.1", "DELETE", path, nil).is(404)
	m.get(t, m.neutron+"/v2.0/ports?device_id="+id).has("ports", []any{})
	m.get(t, m.neutron+"/v2.0/ports/"+port).is(200).has("port/device_id", "")
}

// testPlacement boots in turn. A letter stands for a host, in order of first use, and "-" for none.
func (m *machines) testPlacement(t *testing.T) {
	for _, tt := range []struct {
		policy, zones, want string
		rules               object
	}{
		{"anti-affinity", "111", "ab-", object{}},
		{"anti-affinity", "222", "aa-", object{"max_server_per_host": 2}},
		{"soft-anti-affinity", "1122", "abcc", object{}},
		{"affinity", "112", "aa-", object{}},
		{"soft-affinity", "12", "ab", object{}}, // Within a zone, Nova's other weights can outvote it.
	} {
		t.Run(tt.policy, func(t *testing.T) {
			group, got, letters := m.group(t, tt.policy, tt.rules), "", map[string]string{"": "-"}
			var ids []string
			for _, zone := range tt.zones {
				id := m.boot(t, group, object{"availability_zone": "az" + string(zone)}).is(202).text("server/id")
				server := m.settled(t, id).has("server/server_groups", []string{group})
				host := server.text("server/hostId")
				if host == "" {
					assert.Contains(t, server.has("server/status", "ERROR").text("server/fault/message"), "No valid host was found.")
				} else if letters[host] == "" {
					letters[host] = string(rune('a' + len(letters) - 1))
				}
				ids, got = append(ids, id), got+letters[host]
			}
			assert.Equal(t, tt.want, got)
			assert.ElementsMatch(t, ids, m.compute(t, "2.1", "/os-server-groups/"+group).list("server_group/members"))
			m.call(t, "2.1", "DELETE", "/os-server-groups/"+group, nil).is(204)
			m.settled(t, ids[0]).has("server/server_groups", []any{})
		})
	}
}

func (m *machines) testQuotas(t *testing.T) {
	m.setQuota(1, 1, 2)
	group := m.group(t, "affinity", object{})
	m.postGroup(t, "2.64", object{"name": "a", "policy": "affinity"}).is(403).has("forbidden/message", "Quota exceeded, too many server groups.")
	m.settled(t, m.boot(t, group, nil).is(202).text("server/id"))
	m.boot(t, group, nil).is(403).has("forbidden/message", "Quota exceeded, too many servers in group")
	m.settled(t, m.boot(t, "", nil).is(202).text("server/id"))
	m.boot(t, "", nil).is(403).has("forbidden/message", "Quota exceeded for instances: Requested 1, but already used 2 of 2 instances")
	m.compute(t, "2.1", "/limits").has("limits/absolute/totalServerGroupsUsed", 1).has("limits/absolute/maxServerGroups", 1).
		has("limits/absolute/maxServerGroupMembers", 1).has("limits/absolute/maxTotalInstances", 2)
}
