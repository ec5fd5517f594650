package conformance_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/openstacktest"
)

// The sizes of the suite's flavors. A host has room for one huge server, and not for two.
const (
	sizedCPUs, sizedRAM, sizedDisk = 2, 768, 3
	hugeRAM                        = 700_000
)

// scaling checks what an autoscaler reads, and the refusals that it meets. Its project is empty, and its region is
// as for machines. The flavor has the sizes above, and the extra spec hw:cpu_sockets=1.
type scaling struct {
	building
	hugeFlavor string
	// limit sets the project's quotas until the end of a test. Zero means no limit.
	limit func(*testing.T, openstacktest.Quota)
}

func TestFakeScaling(t *testing.T) {
	r := openstacktest.NewWithOptions(t, openstacktest.Options{PageSize: pageSize}).Region("RegionOne")
	r.SetHosts(openstacktest.Host{Name: "a", Zone: "az1"}, openstacktest.Host{Name: "c", Zone: "az2", RAMMiB: 800_000})
	s := &scaling{hugeFlavor: r.AddFlavor(openstacktest.Flavor{Name: "huge", VCPUs: 1, RAMMiB: hugeRAM, DiskGiB: 1}).ID}
	s.region, s.projectID, s.image = r.Name(), r.ProjectID(), unknownID
	s.flavor = r.AddFlavor(openstacktest.Flavor{
		Name: "sized", VCPUs: sizedCPUs, RAMMiB: sizedRAM, DiskGiB: sizedDisk, ExtraSpecs: map[string]string{"hw:cpu_sockets": "1"},
	}).ID
	s.limit = func(t *testing.T, q openstacktest.Quota) {
		r.SetQuota(q)
		t.Cleanup(func() { r.SetQuota(openstacktest.Quota{}) })
	}
	s.run(t, r.Auth(openstacktest.AuthPassword), r.Auth(openstacktest.AuthOtherProject))
}

func (s *scaling) run(t *testing.T, auth, other config.Auth) {
	s.keystone = strings.TrimSuffix(strings.TrimSuffix(auth.URL, "/"), "/v3")
	login := s.login(t, auth).is(201)
	endpoint := func(service string) string { return strings.TrimSuffix(s.endpoint(login, service, "public"), "/") }
	s.token, s.otherToken = login.token(), s.login(t, other).is(201).token()
	s.nova, s.neutron, s.octaviaRoot = endpoint("compute"), endpoint("network"), endpoint("load-balancer")

	t.Run("regions", s.testRegions)
	t.Run("flavor sizes", s.testFlavorSizes)
	t.Run("compute quotas", s.testComputeQuotas)
	t.Run("full hosts", s.testFullHosts)
	t.Run("port quota", s.testPortQuota)
	t.Run("full subnet", s.testFullSubnet)
	t.Run("balancer quota", s.testBalancerQuota)
	t.Run("server tags", s.testServerTags)
	t.Run("server metadata", s.testServerMetadata)
	t.Run("key pairs", s.testKeyPairs)
	t.Run("own hints", s.testOwnHints)
	t.Run("uplink status", s.testUplinkStatus)
}

// equals checks the status and the whole body, for refusals whose text clients match.
func (r *response) equals(status int, body string) {
	r.t.Helper()
	assert.JSONEq(r.t, body, string(r.is(status).raw), r.about)
}

func (r *response) isForbidden(message string) {
	r.t.Helper()
	r.equals(http.StatusForbidden, `{"forbidden": {"code": 403, "message": "`+message+`"}}`)
}

// running boots a server, and returns its ID once it is ACTIVE.
func (m *machines) running(t *testing.T, group string, fields object) string {
	t.Helper()
	return m.settled(t, m.boot(t, group, fields).is(202).text("server/id")).has("server/status", "ACTIVE").text("server/id")
}

func (s *scaling) testRegions(t *testing.T) {
	regions := s.keystone + "/v3/regions"
	want := object{"id": s.region, "description": "", "parent_region_id": nil, "links": object{"self": regions + "/" + s.region}}
	assert.Contains(t, s.get(t, regions).is(200).has("links/next", nil).list("regions"), want)
	s.get(t, regions+"?parent_region_id="+s.region).is(200).has("regions", []any{})
	s.get(t, regions+"/"+s.region).is(200).has("region", want)
	s.get(t, regions+"/nowhere").is(404).has("error/message", "Could not find region: nowhere.")
	send(t, "GET", regions, nil).is(401)
	send(t, "GET", regions+"/"+s.region, nil).is(401)
}

func (s *scaling) testFlavorSizes(t *testing.T) {
	path, specs := "/flavors/"+s.flavor, object{"hw:cpu_sockets": "1"}
	s.compute(t, "2.61", path).is(200).has("flavor/vcpus", sizedCPUs).has("flavor/ram", sizedRAM).has("flavor/disk", sizedDisk).has("flavor/extra_specs", specs)
	s.compute(t, "2.1", path+"/os-extra_specs").is(200).has("extra_specs", specs)
	s.compute(t, "2.1", path+"/os-extra_specs/hw:cpu_sockets").is(200).has("hw:cpu_sockets", "1")
	s.compute(t, "2.1", path+"/os-extra_specs/none").is(404).has("itemNotFound/message", "Flavor "+s.flavor+" has no extra specs with key none.")
	s.compute(t, "2.1", "/flavors/"+unknownID+"/os-extra_specs").is(404)

	assert.Equal(t, []any{float64(hugeRAM)}, s.all(t, s.nova+"/flavors/detail?minRam=700000", "flavors", "ram"))
	withDisk := s.all(t, s.nova+"/flavors?minDisk=3", "flavors", "id")
	assert.Contains(t, withDisk, s.flavor)
	assert.NotContains(t, withDisk, s.hugeFlavor)
	s.compute(t, "2.1", "/flavors?minRam=much").is(400)
}

func (s *scaling) testComputeQuotas(t *testing.T) {
	group := s.group(t, "anti-affinity", object{})
	s.settled(t, s.running(t, group, nil)).has("server/flavor/vcpus", sizedCPUs).has("server/flavor/extra_specs/hw:cpu_sockets", "1")
	for _, tt := range []struct {
		quota openstacktest.Quota
		want  string
	}{
		{openstacktest.Quota{Servers: 1}, "Quota exceeded for instances: Requested 1, but already used 1 of 1 instances"},
		{openstacktest.Quota{Cores: 3}, "Quota exceeded for cores: Requested 2, but already used 2 of 3 cores"},
		{openstacktest.Quota{RAMMiB: 1535}, "Quota exceeded for ram: Requested 768, but already used 768 of 1535 ram"},
		{openstacktest.Quota{ServerGroupMembers: 1}, "Quota exceeded, too many servers in group"},
		{
			openstacktest.Quota{Servers: 1, Cores: 3, RAMMiB: 1000, ServerGroupMembers: 1},
			"Quota exceeded for cores, instances, ram: Requested 2, 1, 768, but already used 2, 1, 768 of 3, 1, 1000 cores, instances, ram",
		},
	} {
		s.limit(t, tt.quota)
		s.boot(t, group, nil).isForbidden(tt.want)
	}

	s.limit(t, openstacktest.Quota{Cores: 4, RAMMiB: 1536, ServerGroupMembers: 5})
	s.running(t, "", nil) // It fills the quota exactly.
	s.compute(t, "2.1", "/limits").has("limits/absolute/maxTotalCores", 4).has("limits/absolute/totalCoresUsed", 4).
		has("limits/absolute/maxTotalRAMSize", 1536).has("limits/absolute/totalRAMUsed", 1536).has("limits/absolute/maxTotalInstances", -1)
	path := "/os-quota-sets/" + s.projectID
	s.compute(t, "2.57", path).is(200).has("quota_set/id", s.projectID).has("quota_set/cores", 4).has("quota_set/instances", -1).has("quota_set/key_pairs", 100)
	s.compute(t, "2.57", path+"/detail").is(200).has("quota_set/ram", object{"limit": 1536, "in_use": 1536, "reserved": 0}).
		has("quota_set/instances/in_use", 2).has("quota_set/server_groups/in_use", 1).
		has("quota_set/server_group_members", object{"limit": 5, "in_use": 0, "reserved": 0})
	send(t, "GET", s.nova+path, nil, "X-Auth-Token", s.otherToken).isForbidden("Policy doesn't allow os_compute_api:os-quota-sets:show to be performed.")
}

func (s *scaling) testFullHosts(t *testing.T) {
	assertFails := func(group string, fields object, want string) {
		id := s.boot(t, group, fields).is(202).text("server/id")
		r := s.settled(t, id)
		for tries := 0; r.text("server/fault/message") == "" && tries < 10; tries++ { // The fault can come after the status.
			pause(tries)
			r = s.settled(t, id)
		}
		r.has("server/status", "ERROR").has("server/hostId", "").has("server/fault/code", 500).has("server/fault/message", want)
	}
	huge := object{"flavorRef": s.hugeFlavor, "availability_zone": "az2"}
	group := s.group(t, "anti-affinity", object{})
	first := s.running(t, group, huge)
	assertFails("", huge, "No valid host was found. ")
	s.compute(t, "2.1", "/limits").has("limits/absolute/totalRAMUsed", 2*hugeRAM) // A server without a host counts too.
	assertFails(group, object{"availability_zone": "az2"}, "No valid host was found. There are not enough hosts available.")

	s.call(t, "2.1", "DELETE", "/servers/"+first, nil).is(204)
	s.settled(t, first).is(404)
	s.running(t, "", huge)
}

func (s *scaling) testPortQuota(t *testing.T) {
	network, _ := s.makeSubnet(t, "10.81.0.0/24")
	s.make(t, "port", object{"network_id": network})
	path := s.neutron + "/v2.0/quotas/" + s.projectID
	used := len(s.all(t, s.neutron+"/v2.0/ports", "ports", "id")) // A real network has a port for metadata.
	s.limit(t, openstacktest.Quota{Ports: used})

	s.networkPost(t, "port", object{"network_id": network}).
		equals(409, `{"NeutronError": {"type": "OverQuota", "message": "Quota exceeded for resources: ['port'].", "detail": ""}}`)
	s.boot(t, "", object{"networks": []object{{"uuid": network}}}).isForbidden("Maximum number of ports exceeded")
	s.get(t, path).is(200).has("quota/port", used)
	for _, details := range []string{"/details", "/details.json"} {
		s.get(t, path+details).is(200).has("quota/port", object{"limit": used, "used": used, "reserved": 0}).has("quota/router/used", 0)
	}
	send(t, "GET", path, nil, "X-Auth-Token", s.otherToken).neutronError(403, "PolicyNotAuthorized")
	send(t, "GET", path+"/details", nil, "X-Auth-Token", s.otherToken).neutronError(403, "AdminRequired")
}

func (s *scaling) testFullSubnet(t *testing.T) {
	network := s.make(t, "network", object{"name": "full"})
	subnet := s.make(t, "subnet", object{"network_id": network, "ip_version": 4, "cidr": "10.82.0.0/30", "enable_dhcp": false})
	s.make(t, "port", object{"network_id": network})
	want := `{"NeutronError": {"type": "IpAddressGenerationFailure", "message": "No more IP addresses available on network ` + network + `.", "detail": ""}}`
	s.networkPost(t, "port", object{"network_id": network}).equals(409, want)
	s.networkPost(t, "port", object{"network_id": network, "fixed_ips": []object{{"subnet_id": subnet}}}).equals(409, want)
}

func (s *scaling) testBalancerQuota(t *testing.T) {
	_, subnet := s.makeSubnet(t, "10.83.0.0/24")
	s.limit(t, openstacktest.Quota{LoadBalancers: 1})
	o, fields := &octavia{cloud: &s.cloud, t: t, root: s.octaviaRoot}, object{"vip_subnet_id": subnet, "provider": "ovn"}
	o.create(fields)
	defer o.destroy(o.balancer)
	o.post("loadbalancers", fields).
		equals(403, `{"faultcode": "Client", "faultstring": "Quota has been met for resources: Load Balancer", "debuginfo": null}`)
	for _, url := range []string{o.url("quotas/" + s.projectID), o.root + "/v2.0/quotas/" + s.projectID} {
		s.get(t, url).is(200).has("quota", object{
			"load_balancer": 1, "listener": -1, "pool": -1, "member": -1, "health_monitor": -1, "l7policy": -1, "l7rule": -1,
		})
		send(t, "GET", url, nil, "X-Auth-Token", s.otherToken).faults(403, "Policy does not allow")
	}
}
