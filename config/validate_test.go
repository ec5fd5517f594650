package config_test

import (
	"encoding/json"
	"fmt"
	"math"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/config"
)

func assertFault(t *testing.T, want string, cfg *config.Config) {
	t.Helper()
	err := cfg.Validate()
	if want == "" {
		assert.NoError(t, err)
		return
	}
	require.Error(t, err)
	assertLines(t, []string{want}, strings.Split(err.Error(), "\n"))
}

func TestValidateLogin(t *testing.T) {
	for i, c := range []struct {
		auth config.Auth
		want string
	}{
		{config.Auth{UserID: "u", Password: hush}, ""},
		{config.Auth{UserID: "u", Password: hush, TrustID: "t", ProjectName: "p"}, ""},
		{config.Auth{Username: "u", UserDomainID: "d", UserDomainName: "D", Password: hush, ProjectID: "p", ProjectName: "p"}, ""},
		{config.Auth{ApplicationCredentialID: "a", ApplicationCredentialSecret: hush, Username: "u", ProjectName: "p"}, ""},
		{config.Auth{ApplicationCredentialName: "a", ApplicationCredentialSecret: hush, UserID: "u"}, ""},
		{config.Auth{Token: hush, Username: "u"}, ""},
		{config.Auth{}, "password: there is no login"},
		{config.Auth{UserID: "u"}, "password: is missing"},
		{config.Auth{Password: hush}, "username: is missing"},
		{config.Auth{Username: "u", Password: hush, ProjectDomainID: "d"}, "username: needs the user's domain"},
		{config.Auth{UserID: "u", UserDomainID: "d", Password: hush, ProjectName: "p"}, "tenant-name: needs the project's domain"},
		{config.Auth{Token: hush, ProjectName: "p"}, "tenant-name: needs the project's domain"},
		{config.Auth{ApplicationCredentialID: "a"}, "application-credential-secret: is missing"},
		{config.Auth{ApplicationCredentialSecret: hush}, "application-credential-id: is missing"},
		{config.Auth{ApplicationCredentialName: "a", ApplicationCredentialSecret: hush}, "username: is missing"},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			c.auth.URL = "https://keystone.example"
			assertFault(t, c.want, &config.Config{Regions: []config.Region{{Auth: c.auth}}})
		})
	}
}

func TestValidateRegion(t *testing.T) {
	type region = config.Region
	for want, change := range map[string]func(*region){
		"": func(r *region) {
			r.Alias, r.TLS.CAFile = strings.Repeat("w", 31), "/no/such/file"
			r.Endpoints = map[string]config.Endpoint{"compute": {URL: "http://[::1]:8774/v2.1/%(project_id)s"}}
		},
		`region "west": [Global] auth-url: is not a URL`: func(r *region) { r.Auth.URL = "keystone.example:5000" },
		"region: is missing":                             func(r *region) { r.KeystoneRegion = "" },
		"two regions have this name":                     func(r *region) { r.Alias = "east" },
		"at most 31":                                     func(r *region) { r.Alias = strings.Repeat("w", 32) },
		"cert-file: needs key-file":                      func(r *region) { r.TLS.CertFile = "c" },
		"key-file: needs cert-file":                      func(r *region) { r.TLS.KeyFile = "k" },
		"TLS.CAPEM: holds no certificate":                func(r *region) { r.TLS.CAPEM = hush },
		`Endpoints["compute"].URL`:                       func(r *region) { r.Endpoints = map[string]config.Endpoint{"compute": {URL: "nova"}} },
		`Endpoints["network"].Interface`:                 func(r *region) { r.Endpoints = map[string]config.Endpoint{"network": {Interface: "x"}} },
		"read-timeout":                                   func(r *region) { r.ReadTimeout = -1 },
		"[Metadata] request-timeout":                     func(r *region) { r.RequestTimeout = -1 },
		"rate-limit-qps: is NaN":                         func(r *region) { r.RateLimit.QPS = math.NaN() },
		"rate-limit-burst: limits nothing":               func(r *region) { r.RateLimit.Burst = 3 },
		"zone-prefix":                                    func(r *region) { r.Instances.ZonePrefix = "-w" },
		"address-sort-order: item 1":                     func(r *region) { r.Networking.AddressSortOrder = []netip.Prefix{{}} },
		"max-shared-lb":                                  func(r *region) { r.LoadBalancer.MaxShared = -1 },
		"workers":                                        func(r *region) { r.LoadBalancer.Workers = -1 },
		"container-store":                                func(r *region) { r.LoadBalancer.ContainerStore = "vault" },
		"have the CNI route pods":                        func(r *region) { r.Route.RouterID = "r" },
		"a region with a slash": func(r *region) {
			r.KeystoneRegion, r.Alias, r.Instances.ProviderIDFormat = "a/b", "west", config.ProviderIDKeystone
		},
	} {
		t.Run(want, func(t *testing.T) {
			auth := config.Auth{URL: "https://keystone.example", Token: hush}
			cfg := &config.Config{Regions: []region{{KeystoneRegion: "east", Auth: auth}, {KeystoneRegion: "west", Auth: auth}}}
			change(&cfg.Regions[1])
			assertFault(t, want, cfg)
		})
	}
	assertFault(t, "there is no region", &config.Config{})
	assertFault(t, "there is no region", nil)
}

func TestASecretThatWasLostInJSONIsRefused(t *testing.T) {
	for key, auth := range map[string]config.Auth{
		"password":                      {UserID: "u", Password: "s"},
		"application-credential-secret": {ApplicationCredentialID: "a", ApplicationCredentialSecret: "s"},
		"token":                         {Token: "s"},
	} {
		auth.URL = "https://keystone.example"
		cfg := config.Config{Regions: []config.Region{{Auth: auth}}}
		require.NoError(t, cfg.Validate())
		data, err := json.Marshal(cfg)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(data, &cfg))
		assert.ErrorContains(t, cfg.Validate(), key+": is what a secret prints as")
	}
}

func TestHealthURL(t *testing.T) {
	for _, value := range []string{"check.example/hunter2", "ftp://check.example/hunter2", "https://u:hunter2@", "http://[::1/hunter2"} {
		_, err := config.Parse([]byte(two+"[LoadBalancer \"west\"]\nhealth-url = "+value), config.Options{})
		require.ErrorContains(t, err, "health-url: is not a URL")
		assert.NotContains(t, err.Error(), "hunter2")
	}
	cfg, err := config.Parse([]byte(two+"[LoadBalancer]\nhealth-url = https://check.example/?key=hunter2"), config.Options{})
	require.NoError(t, err)
	assert.NotEmpty(t, cfg.Regions[0].LoadBalancer.HealthURL)
	assert.Empty(t, cfg.Regions[1].LoadBalancer.HealthURL, "it is about one region")
	assert.NotContains(t, fmt.Sprintf("%+v", cfg), "hunter2")
}

func TestDefaultRegionsMustExist(t *testing.T) {
	_, err := config.Parse([]byte(two+"[LoadBalancer]\ndefault-regions = west, north"), config.Options{})
	assert.ErrorContains(t, err, `default-regions: names the unknown region "north"`)
}
