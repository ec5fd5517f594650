package openstacktest_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/limits"
	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/quotasets"
	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/openstacktest"
)

func TestBadFlavorsAndHostsPanic(t *testing.T) {
	_, c := inMemory(t, openstacktest.Options{})
	for _, tt := range []struct {
		flavor openstacktest.Flavor
		want   string
	}{
		{openstacktest.Flavor{VCPUs: 1, RAMMiB: 1}, "needs a Name"},
		{openstacktest.Flavor{Name: "a", RAMMiB: 1}, "above zero"},
		{openstacktest.Flavor{Name: "a", VCPUs: 1}, "above zero"},
		{openstacktest.Flavor{Name: "a", VCPUs: 1, RAMMiB: 1, DiskGiB: -1}, "not negative"},
		{openstacktest.Flavor{Name: "m1.small", VCPUs: 1, RAMMiB: 1}, "call DeleteFlavor first"},
		{openstacktest.Flavor{Name: "a", ID: c.region.FlavorID("m1.small"), VCPUs: 1, RAMMiB: 1}, "already"},
	} {
		assert.Contains(t, panicOf(func() { c.region.AddFlavor(tt.flavor) }), tt.want)
	}
	host := openstacktest.Host{Name: "a"}
	assert.Contains(t, panicOf(func() { c.region.SetHosts(host, host) }), "a Name of its own")
	assert.Contains(t, panicOf(func() { c.region.SetHosts(openstacktest.Host{Name: "a", VCPUs: -1}) }), "must not be negative")
}

func TestAddFlavorKeepsItsIDAndCopiesItsSpecs(t *testing.T) {
	_, c := inMemory(t, openstacktest.Options{})
	specs := map[string]string{"a": "b"}
	c.region.AddFlavor(openstacktest.Flavor{ID: "42", Name: "chosen", VCPUs: 1, RAMMiB: 1, ExtraSpecs: specs})
	specs["a"] = "changed"
	assert.JSONEq(t, `{"extra_specs": {"a": "b"}}`, c.nova("GET", "/flavors/42/os-extra_specs", "").body)
}

func TestServersSpillOverToTheNextHost(t *testing.T) {
	_, c := inMemory(t, openstacktest.Options{})
	c.region.SetHosts(openstacktest.Host{Name: "a", VCPUs: 2}, openstacktest.Host{Name: "b", RAMMiB: 2048})
	c.region.AddServer("placed", func(s *openstacktest.Server) { s.Host = "a" })
	c.region.AddServer("unplaced")
	for range 3 {
		c.nova("POST", "/servers", fmt.Sprintf(`{"server":{"name":"a","flavorRef":%q,"imageRef":%q}}`, c.region.FlavorID("m1.small"), anyImage))
	}
	var hosts []string
	for _, s := range c.region.Servers() {
		hosts = append(hosts, s.Host)
	}
	assert.Equal(t, []string{"a", "", "a", "b", ""}, hosts)
}

func TestCinderShowsItsUsage(t *testing.T) {
	cloud := openstacktest.New(t, "east")
	cinder, err := openstack.NewBlockStorageV3(logIn(cloud.CloudsYAML(), "east"))
	require.NoError(t, err)
	require.NoError(t, volumes.Create(t.Context(), cinder, volumes.CreateOpts{Size: 7}, nil).Err)

	project := cloud.Region("east").ProjectID()
	usage, err := quotasets.GetUsage(t.Context(), cinder, project).Extract()
	require.NoError(t, err)
	assert.Equal(t, quotasets.QuotaUsage{InUse: 7, Limit: -1}, usage.Gigabytes)
	quota, err := quotasets.Get(t.Context(), cinder, project).Extract()
	require.NoError(t, err)
	assert.Equal(t, -1, quota.Volumes)
	got, err := limits.Get(t.Context(), cinder).Extract()
	require.NoError(t, err)
	assert.Equal(t, 1, got.Absolute.TotalVolumesUsed)
	assert.ErrorContains(t, quotasets.Get(t.Context(), cinder, cloud.Region("east").OtherProjectID()).Err, "Policy doesn't allow")
}

func TestQuotaCallsAndUplinkStatusGoWithTheirExtensions(t *testing.T) {
	_, c := inMemory(t, openstacktest.Options{})
	quota := "quotas/" + c.region.ProjectID()
	c.region.DisableExtensions("quota_details", "uplink-status-propagation")
	c.neutron(400, "Unrecognized attribute", http.MethodPost, "ports", `{"port":{"propagate_uplink_status":true}}`)
	c.neutron(404, "HTTPNotFound", http.MethodGet, quota+"/details", "")
	c.neutron(200, `"port":-1`, http.MethodGet, quota, "")
	c.region.DisableExtensions("quotas")
	c.neutron(404, "HTTPNotFound", http.MethodGet, quota, "")
}
