//go:build e2e && linux

package e2e_test

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
)

func TestBadSettingsStopStartUp(t *testing.T) {
	c := newCluster(t)
	good := c.bothRegions(t)
	for name, tc := range map[string]struct {
		launch launch
		want   []string
	}{
		"every fault of the file": {
			launch{conf: good + "provider-id-format = short\n[Global]\nread-timeout = soon\n[Global \"edge\"]\nregion = RegionOne\n"},
			[]string{`Instances.*provider-id-format`, `Global.*read-timeout`, `edge.*auth-url`},
		},
		"missing file":     {launch{flags: []string{"--cloud-config=" + t.TempDir() + "/absent.conf"}}, []string{`absent\.conf`}},
		"no file":          {launch{flags: []string{"--cloud-config="}}, []string{`--cloud-config is missing`}},
		"another provider": {launch{conf: good, flags: []string{"--cloud-provider=aws"}}, []string{`--cloud-provider is .*aws`}},
	} {
		t.Run(name, func(t *testing.T) {
			ccm := c.spawn(t, tc.launch)
			assert.Equal(t, 1, ccm.awaitExit(t))
			for _, pattern := range tc.want {
				assert.Regexp(t, pattern, ccm.log(t))
			}
			assert.NotContains(t, ccm.log(t), "goroutine ")
		})
	}
}

func TestStartsWithNoRegionWorking(t *testing.T) {
	c := newCluster(t)
	var userAgent atomic.Value
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		userAgent.Store(r.UserAgent())
		http.NotFound(w, r)
	}))
	t.Cleanup(proxy.Close)
	east, west := c.Region(t, "east"), c.Region(t, "west")
	east.Auth.Password = "not-the-password"
	west.Auth.URL = proxy.URL + "/v3"

	c.create(t, notReady("orphan", "openstack:///"+uuid.NewString()))
	ccm := c.start(t, launch{
		conf: global("", east) + "no-such-key = 1\n" + global("west", west),
		flags: []string{
			"--user-agent=first/1 (a, b)", "--user-agent=second/2",
			"--leader-elect=true", "--leader-elect-resource-name=" + unique("lease"),
		},
	})

	reason := ccm.awaitExistenceError(t, "orphan")
	assert.Contains(t, reason, "east")
	assert.Contains(t, reason, "west")
	c.awaitLifecyclePass(t)
	assert.Equal(t, []string{"orphan"}, c.nodeNames(t))

	assert.Regexp(t, `^first/1 \(a, b\) second/2 `, userAgent.Load())
	assert.Regexp(t, `(?m)^W.*no-such-key`, ccm.log(t))
	assert.NotContains(t, ccm.log(t), string(east.Auth.Password))
}

func TestProviderIDWithOneRegion(t *testing.T) {
	c := newCluster(t)
	server := c.server(t, "west")
	for regional, want := range map[string]string{"": "openstack:///", "true": "openstack://west/"} {
		t.Run("OS_CCM_REGIONAL="+regional, func(t *testing.T) {
			c := newCluster(t)
			c.create(t, joining(server.Name, ""))
			// The alias tells the Keystone region from our name for it.
			c.start(t, launch{
				conf: global("", c.Region(t, "west")) + "region-alias = edge\n",
				env:  []string{"OS_CCM_REGIONAL=" + regional},
			})
			assert.Equal(t, want+server.ID, c.awaitInitialised(t, server.Name).Spec.ProviderID)
		})
	}
}
