package openstacktest_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/openstacktest"
)

// neutron makes a request, and checks its status and a part of its answer.
func (c *client) neutron(status int, part, method, path, format string, args ...any) {
	c.t.Helper()
	a, err := c.do(c.t.Context(), method, c.region.URL(network)+"/v2.0/"+path, fmt.Sprintf(format, args...))
	require.NoError(c.t, err)
	assert.Equal(c.t, status, a.status, a.body)
	assert.Contains(c.t, a.body, part)
}

func TestAddNetwork(t *testing.T) {
	_, c := inMemory(t, openstacktest.Options{})
	r, prefix := c.region, netip.MustParsePrefix
	old := r.Network("public")
	assert.Panics(t, func() { r.AddNetwork(old) }, "the name is taken")
	r.DeleteNetwork("public")
	public := r.AddNetwork(openstacktest.Network{ID: "net", Name: "public", External: true, Subnets: []openstacktest.Subnet{
		{ID: "gold", Prefix: prefix("192.0.2.0/30"), Tags: []string{"gold"}}, {Prefix: prefix("192.0.2.4/30")}, {Prefix: prefix("fd00::/64"), Hidden: true},
	}})
	assert.Equal(t, public, r.Network("public"))
	assert.Equal(t, 404, c.status(network, "/v2.0/networks/"+old.ID))
	for query, want := range map[string]int{"network_id=net": 2, "tags=gold": 1} {
		var got struct{ Subnets []subnets.Subnet }
		c.read(network, "/v2.0/subnets?"+query, &got)
		assert.Len(t, got.Subnets, want, query)
	}

	const create = `{"floatingip":{"floating_network_id":"net"%s}}`
	c.neutron(201, `"192.0.2.2"`, http.MethodPost, "floatingips", create, `,"subnet_id":"gold"`)
	c.neutron(409, "IpAddressGenerationFailure", http.MethodPost, "floatingips", create, `,"subnet_id":"gold"`)
	c.neutron(201, `"192.0.2.6"`, http.MethodPost, "floatingips", create, "")
	c.neutron(409, "IpAddressGenerationFailure", http.MethodPost, "floatingips", create, "")
	r.DeleteFloatingIP(r.FloatingIPs()[0].ID)
	c.neutron(201, `"192.0.2.2"`, http.MethodPost, "floatingips", create, "")

	assert.Panics(t, func() { r.DeleteNetwork("public") }, "it is in use")
	for _, f := range r.FloatingIPs() {
		r.DeleteFloatingIP(f.ID)
	}
	r.DeleteNetwork("public")
	assert.Panics(t, func() { r.Network("public") })
	assert.Equal(t, 404, c.status(network, "/v2.0/subnets/gold"))
}

func TestChosenFloatingIPs(t *testing.T) {
	_, c := inMemory(t, openstacktest.Options{Regions: []openstacktest.RegionOptions{{Name: "east", ChosenFloatingIPs: true}}})
	const create = `{"floatingip":{"floating_network_id":%q,"floating_ip_address":%q}}`
	id := c.region.Network("public").ID
	c.neutron(201, `"198.18.0.77"`, http.MethodPost, "floatingips", create, id, "198.18.0.77")
	c.neutron(409, "IpAddressAlreadyAllocated", http.MethodPost, "floatingips", create, id, "198.18.0.77")
	c.neutron(400, "InvalidIpForNetwork", http.MethodPost, "floatingips", create, id, "192.0.2.1")
}

func TestNeutronQuota(t *testing.T) {
	_, c := inMemory(t, openstacktest.Options{})
	c.region.AddFloatingIP(openstacktest.FloatingIP{ProjectID: c.region.OtherProjectID()})
	c.region.SetQuota(openstacktest.Quota{FloatingIPs: 1, SecurityGroups: 2})
	for path, body := range map[string]string{
		"floatingips":     fmt.Sprintf(`{"floatingip":{"floating_network_id":%q}}`, c.region.Network("public").ID),
		"security-groups": `{"security_group":{}}`,
	} {
		c.neutron(201, "", http.MethodPost, path, "%s", body)
		c.neutron(409, "OverQuota", http.MethodPost, path, "%s", body)
	}
}

func TestFloatingIPsOfServers(t *testing.T) {
	_, c := inMemory(t, openstacktest.Options{})
	r := c.region
	s := r.AddServer("a", func(s *server) { s.Ports[0].FloatingIP = netip.MustParseAddr("203.0.113.5") })
	require.Len(t, r.FloatingIPs(), 1)
	first := r.FloatingIPs()[0]
	assert.Equal(t, s.Ports[0].ID, first.PortID)
	assert.Panics(t, func() { r.AddFloatingIP(openstacktest.FloatingIP{Address: first.Address}) })

	second := r.AddFloatingIP(openstacktest.FloatingIP{ID: "second", Created: time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC)})
	c.neutron(200, `"created_at":"2020-01-02T03:04:05Z"`, http.MethodGet, "floatingips/second", "")
	r.UpdateServer(s.ID, func(s *server) { s.Ports[0].FloatingIP = second.Address })
	attachedTo := func() []string { return []string{r.FloatingIPs()[0].PortID, r.FloatingIPs()[1].PortID} }
	assert.Equal(t, []string{"", s.Ports[0].ID}, attachedTo())
	r.DeleteServer(s.ID)
	assert.Equal(t, []string{"", ""}, attachedTo())
	assert.Empty(t, r.Ports())
}

func TestUpdateServerKeepsWhatClientsDidToPorts(t *testing.T) {
	_, c := inMemory(t, openstacktest.Options{})
	r := c.region
	s := r.AddServer("a")
	id, group := s.Ports[0].ID, r.AddSecurityGroup(openstacktest.SecurityGroup{Name: "web"}).ID
	s = r.UpdateServer(s.ID, func(s *server) {
		s.Status = "SHUTOFF"
		c.neutron(200, "", http.MethodPut, "ports/"+id, `{"port":{"security_groups":[%q]}}`, group)
	})
	assert.Equal(t, []string{group}, s.Ports[0].SecurityGroups)
	assert.Equal(t, s.Ports, r.Ports())

	r.UpdatePort(id, func(p *openstacktest.Port) { p.NoPortSecurity, p.Tags = true, []string{"t"} })
	var got struct{ Port ports.Port }
	c.read(network, "/v2.0/ports/"+id, &got)
	assert.Equal(t, 3, got.Port.RevisionNumber, "made, given a group, updated")
	assert.Empty(t, got.Port.SecurityGroups)
	assert.Equal(t, []string{"t"}, got.Port.Tags)
}

func TestAddSecurityGroup(t *testing.T) {
	_, c := inMemory(t, openstacktest.Options{})
	r := c.region
	r.AddPort(openstacktest.Port{})
	spec := openstacktest.SecurityGroup{ID: "recorded", Name: "default", Rules: []openstacktest.SecurityGroupRule{
		{ID: "rule", Protocol: "tcp", PortMin: 22, PortMax: 22, RemotePrefix: netip.MustParsePrefix("10.0.0.0/8")},
	}}
	assert.Equal(t, spec, r.AddSecurityGroup(spec))
	assert.Equal(t, []openstacktest.SecurityGroup{spec}, r.SecurityGroups())
	assert.Equal(t, []string{"recorded"}, r.Ports()[0].SecurityGroups)
	c.neutron(200, `"port_range_min":22`, http.MethodGet, "security-group-rules/rule", "")
	assert.Empty(t, r.AddPort(openstacktest.Port{SecurityGroups: []string{}}).SecurityGroups)
	assert.Panics(t, func() { r.AddPort(openstacktest.Port{SecurityGroups: []string{"unknown"}}) })
}

func BenchmarkNeutronOf5000(b *testing.B) {
	_, c := inMemory(b, openstacktest.Options{})
	var f openstacktest.FloatingIP
	for i := range 5000 {
		if p := c.region.AddPort(openstacktest.Port{}); i < 1000 {
			f = c.region.AddFloatingIP(openstacktest.FloatingIP{PortID: p.ID})
		}
	}
	for name, path := range map[string]string{
		"floating IP by port":    "floatingips?port_id=" + f.PortID,
		"floating IP by address": "floatingips?floating_ip_address=" + f.Address.String(),
		"ports by group":         "ports?security_groups=none",
		"ports by address":       "ports?fixed_ips=ip_address%3D10.1.0.9",
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				require.Equal(b, 200, c.status(network, "/v2.0/"+path))
			}
		})
	}
}
