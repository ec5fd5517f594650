package config_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gopkg.in/gcfg.v1"

	"github.com/regionstack/regionstack/config"
)

// settings returns cfg without what a loader says about it.
func settings(cfg *config.Config) config.Config {
	c := *cfg
	c.Warnings, c.UnknownKeys = nil, nil
	return c
}

func marshal(t *testing.T, cfg *config.Config) []byte {
	t.Helper()
	data, err := cfg.MarshalCloudConf()
	require.NoError(t, err)
	return data
}

// generator makes valid Configs. It fills fields by reflection, so that a new
// one that the writer forgets fails the test.
type generator struct{ *rand.Rand }

func pick[T any](g generator, from ...T) T { return from[g.IntN(len(from))] }

func (g generator) text() (s string) {
	for range 1 + g.IntN(5) {
		s += pick(g, "a", "Z9", " ", "\t", "\n", `"`, `\`, `\n`, "#", ";", "=", "'", "`", "$x", "%s", "é", "😀", "\u00a0",
			"\ufeff", "\ufffd", "\x01", "[Global]", "\\\n", ",", "@", "\npassword = ")
	}
	return s
}

func (g generator) fill(v reflect.Value) {
	if v.Kind() != reflect.Struct && g.IntN(2) == 0 {
		return
	}
	switch v.Kind() {
	case reflect.Struct:
		for _, field := range v.Fields() {
			g.fill(field)
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		g.fill(v.Elem())
	case reflect.String:
		v.SetString(g.text())
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int, reflect.Int64:
		v.SetInt(g.Int64N(1 << (1 + g.IntN(50))))
	case reflect.Float64:
		v.SetFloat(g.ExpFloat64() * pick(g, 1e-9, 1, 1e30))
	default:
		switch field := v.Addr().Interface().(type) {
		case *[]string:
			*field = []string{g.text(), "", g.text()}[:1+g.IntN(3)]
		case *[]netip.Prefix:
			*field = []netip.Prefix{netip.MustParsePrefix("2001:db8::/32"), netip.MustParsePrefix("10.0.0.0/8")}[g.IntN(2):]
		}
	}
}

// oidc makes a filled value valid.
func (g generator) oidc(o config.OIDC) config.OIDC {
	o.AuthType = pick(g, config.AuthOIDCClientCredentials, config.AuthOIDCPassword, config.AuthOIDCAccessToken)
	o.IdentityProvider, o.Protocol, o.ClientID = g.text(), g.text(), g.text()
	o.ClientSecret, o.AccessToken = config.Secret(g.text()), config.Secret(g.text())
	o.DiscoveryEndpoint, o.TokenEndpoint = "https://sso.example/document?p=1", pick(g, "", "https://sso.example/token")
	o.TokenType = pick(g, "", "id_token")
	return o
}

func (g generator) config() *config.Config {
	cfg := &config.Config{}
	g.fill(reflect.ValueOf(cfg).Elem())
	cfg.Warnings, cfg.UnknownKeys = nil, nil
	cfg.DefaultRegions = pick(g, nil, []string{"*"})
	cfg.LoadBalancerClass = pick(g, "", "example.com/stretched")
	cfg.BlockStorage = pick(g, nil, map[string]string{"bs-version": g.text(), "rescan-on-resize": ""})
	classes := pick(g, nil, []string{"c" + strings.ReplaceAll(g.text(), "\n", "")}, []string{"a@r0", "b@x", "c"})
	count := 1 + g.IntN(3)
	for i := range count {
		var r config.Region
		g.fill(reflect.ValueOf(&r).Elem())
		if i > 0 && g.IntN(2) == 0 {
			r = cfg.Regions[0] // equal keys are written once
		}
		r.KeystoneRegion, r.Alias = fmt.Sprint("r", i), ""
		if g.IntN(2) == 0 {
			r.KeystoneRegion, r.Alias = g.text(), r.KeystoneRegion
		} else if count == 1 {
			r.KeystoneRegion = pick(g, "r0", "", g.text())
		}
		r.Auth.URL, r.Auth.UserID, r.Auth.ProjectID, r.Auth.Password = "https://k.example/v3", g.text(), g.text(), config.Secret(g.text())
		r.Auth.ApplicationCredentialID = g.text()
		r.Auth.Username, r.Auth.External = g.text(), false
		r.Auth.OIDC = pick(g, config.OIDC{}, g.oidc(r.Auth.OIDC))
		r.TLS.CAPEM, r.TLS.KeyFile = "", strings.ToUpper(r.TLS.CertFile)
		r.Interface = pick(g, "", config.InterfacePublic, config.InterfaceAdmin)
		r.Instances = config.Instances{ProviderIDFormat: pick(g, "", config.ProviderIDLegacy), ZonePrefix: pick(g, "", "z-")}
		if r.RateLimit.QPS == 0 {
			r.RateLimit.Burst = 0
		}
		if count > 1 {
			r.Route.RouterID = ""
		}
		lb := &r.LoadBalancer
		lb.NeverManageSecurityGroups = lb.NeverManageSecurityGroups && !lb.ManageSecurityGroups
		lb.NeverDrainNodes = lb.NeverDrainNodes && !lb.DrainNodes
		lb.HealthURL = pick[config.Secret](g, "", "https://user:pass@check.example/east?key=a;b#c")
		lb.AdoptCluster = pick(g, "", "7b0c7a52-6f0e-4c59-9d0b-1f4a5e2c8d11")
		lb.Publish = pick(g, "", config.PublishHealthy, config.PublishFailover)
		lb.Version, lb.MemberRegions, lb.ContainerStore = pick(g, "", "v2"), pick(g, "", config.MembersAll), pick(g, "", config.StoreExternal)
		if classes != nil {
			lb.Classes = map[string]config.Networks{}
		}
		for _, name := range classes {
			var class config.Networks
			g.fill(reflect.ValueOf(&class).Elem())
			lb.Classes[name] = pick(g, class, config.Networks{})
		}
		cfg.Regions = append(cfg.Regions, r)
	}
	return cfg
}

func TestWrittenFileReadsBackEqual(t *testing.T) {
	for seed := range uint64(200) {
		cfg := generator{rand.New(rand.NewPCG(seed, 0))}.config()
		data, err := cfg.MarshalCloudConf()
		require.NoError(t, err, "seed %d", seed)
		back, err := config.Parse(data, config.Options{AllowFiles: true})
		require.NoError(t, err, "seed %d", seed)
		require.Equal(t, *cfg, settings(back), "seed %d:\n%s", seed, data)
		require.Equal(t, data, marshal(t, back), "seed %d", seed)

		var csi struct{ Global map[string]*upstreamGlobal }
		require.NoError(t, gcfg.FatalOnly(gcfg.ReadInto(&csi, bytes.NewReader(data))), "seed %d", seed)
		require.Equal(t, string(cfg.Regions[0].Auth.Password), csi.Global[""].Password, "seed %d", seed)
	}
}

func severalRegions() *config.Config {
	auth := config.Auth{URL: "https://keystone.example/v3", ApplicationCredentialID: "ac", ApplicationCredentialSecret: `a"b\c#d`}
	balancer := func(octavia bool, network *string) config.LoadBalancer {
		return config.LoadBalancer{
			UseOctavia: &octavia, ManageSecurityGroups: true, Networks: config.Networks{FloatingNetworkID: network},
			Classes: map[string]config.Networks{"public": {FloatingNetworkID: network, FloatingSubnet: "pub-*"}, "empty": {}},
		}
	}
	return &config.Config{
		ResyncPeriod: new(time.Duration(0)),
		BlockStorage: map[string]string{"ignore-volume-az": "true", "node-volume-attach-limit": "25"},
		Regions: []config.Region{
			{KeystoneRegion: "east", Auth: auth, LoadBalancer: balancer(true, new("ext-east"))},
			{KeystoneRegion: "west", Auth: auth, LoadBalancer: balancer(false, new(""))},
			{
				KeystoneRegion: "RegionOne", Alias: "edge", LoadBalancer: balancer(true, nil), TLS: config.TLS{Insecure: true},
				Auth: config.Auth{URL: "https://edge.example/v3", UserID: "u", Password: "p;w", TrustID: "t"},
			},
		},
	}
}

// The golden files must never change: platforms restart pods when these bytes do.
func TestWrittenBytesAreStable(t *testing.T) {
	for golden, cfg := range map[string]*config.Config{
		"one-region.golden":      parse(t, string(read(t, "testdata/every-key.conf"))),
		"several-regions.golden": severalRegions(),
	} {
		assert.Equal(t, string(read(t, "testdata", golden)), string(marshal(t, cfg)))
	}
	assert.Equal(t, "[Global]\nauth-url = \"https://k.example\"\nregion = \"a\"\ntoken = \"t\"\n", string(marshal(t, &config.Config{
		Regions: []config.Region{{
			KeystoneRegion: "a", Alias: "a", Auth: config.Auth{URL: "https://k.example", Token: "t"},
			Networking: config.Networking{AddressSortOrder: []netip.Prefix{}, PublicNetworkNames: []string{}},
		}},
	})))
}

// upstreamGlobal has the types that OCCM and Cinder CSI give these keys.
type upstreamGlobal struct {
	AuthURL          string `gcfg:"auth-url"`
	Region, Password string
	Secret           string `gcfg:"application-credential-secret"`
	Insecure         string `gcfg:"tls-insecure"`
	EndpointType     string `gcfg:"os-endpoint-type"`
}

func TestOCCMReadsOneRegion(t *testing.T) {
	type class struct {
		SubnetID string `gcfg:"subnet-id"`
	}
	type balancer struct {
		Enabled  bool
		Provider string `gcfg:"lb-provider"`
		Version  string `gcfg:"lb-version"`
		Delay    span   `gcfg:"monitor-delay"`
		Retries  uint   `gcfg:"monitor-max-retries"`
		Cascade  bool   `gcfg:"cascade-delete"`
		SubnetID string `gcfg:"subnet-id"`
	}
	var occm struct {
		Global            upstreamGlobal
		LoadBalancer      balancer
		LoadBalancerClass map[string]*class
		Networking        struct {
			Internal []string `gcfg:"internal-network-name"`
			Order    string   `gcfg:"address-sort-order"`
		}
	}
	occm.LoadBalancer = balancer{Provider: "amphora", Cascade: true}
	data := marshal(t, parse(t, string(read(t, "testdata/every-key.conf"))))
	require.NoError(t, gcfg.FatalOnly(gcfg.ReadInto(&occm, bytes.NewReader(data))))
	assert.Equal(t, upstreamGlobal{"https://keystone.example/v3", "RegionOne", `p#w\d"`, "ac-secret", "true", "internal"}, occm.Global)
	assert.Equal(t, balancer{Enabled: true, Version: "v2", Delay: span{time.Minute}, Retries: 10, SubnetID: "sub"}, occm.LoadBalancer)
	assert.Equal(t, map[string]*class{"Office": {"office-sub"}}, occm.LoadBalancerClass)
	assert.Equal(t, []string{"nodes", "storage, rack 2"}, occm.Networking.Internal)
	assert.Equal(t, "192.0.2.0/24, 2001:db8::/32, 10.0.0.0/8", occm.Networking.Order)
}

func TestCinderCSIReadsSeveralRegions(t *testing.T) {
	var csi struct {
		Global       map[string]*upstreamGlobal
		BlockStorage struct {
			IgnoreZone bool  `gcfg:"ignore-volume-az"`
			Limit      int64 `gcfg:"node-volume-attach-limit"`
		}
	}
	require.NoError(t, gcfg.FatalOnly(gcfg.ReadInto(&csi, bytes.NewReader(marshal(t, severalRegions())))))
	assert.Equal(t, map[string]*upstreamGlobal{
		"":     {AuthURL: "https://keystone.example/v3", Region: "east", Secret: `a"b\c#d`},
		"west": {AuthURL: "https://keystone.example/v3", Region: "west", Secret: `a"b\c#d`},
		"edge": {AuthURL: "https://edge.example/v3", Region: "RegionOne", Password: "p;w", Insecure: "true"},
	}, csi.Global)
	assert.True(t, csi.BlockStorage.IgnoreZone)
	assert.EqualValues(t, 25, csi.BlockStorage.Limit)
}

func TestWhatCannotBeWritten(t *testing.T) {
	ca := string(read(t, "testdata/cases/secret/cacert"))
	for want, change := range map[string]func(*config.Config, *config.Region){
		`region "west": [Global] auth-url: is missing`: func(_ *config.Config, r *config.Region) { r.Auth.URL = "" },
		`region "west": [Global] password: holds a CR`: func(_ *config.Config, r *config.Region) { r.Auth.Password = hush + "\r" },
		"token: holds a CR, a NUL or bytes":            func(_ *config.Config, r *config.Region) { r.Auth.Token = hush + "\xff" },
		"TLS.CAPEM: has no key":                        func(_ *config.Config, r *config.Region) { r.TLS.CAPEM = ca },
		"Endpoints: has no key": func(_ *config.Config, r *config.Region) {
			r.Endpoints = map[string]config.Endpoint{"compute": {URL: "https://nova.example"}}
		},
		`[LoadBalancerClass "empty"]: is missing`: func(_ *config.Config, r *config.Region) { delete(r.LoadBalancer.Classes, "empty") },
		"cannot be the name of a section": func(c *config.Config, _ *config.Region) {
			for _, r := range c.Regions {
				r.LoadBalancer.Classes["a\nb"] = config.Networks{}
			}
		},
		"address-sort-order: would not read back": func(_ *config.Config, r *config.Region) {
			r.Networking.AddressSortOrder = []netip.Prefix{netip.MustParsePrefix("10.0.0.1/8")}
		},
		"[BlockStorage] a=b: cannot be a key": func(c *config.Config, _ *config.Region) { c.BlockStorage["a=b"] = "c" },
		"[BlockStorage] a: holds a CR":        func(c *config.Config, _ *config.Region) { c.BlockStorage["a"] = "\x00" },
		"larger than 1 MiB":                   func(_ *config.Config, r *config.Region) { r.Auth.Username = strings.Repeat("a", 1<<20) },
	} {
		t.Run(want, func(t *testing.T) {
			cfg := severalRegions()
			change(cfg, &cfg.Regions[1])
			data, err := cfg.MarshalCloudConf()
			require.Error(t, err)
			assert.Nil(t, data)
			assertLines(t, []string{want}, strings.Split(err.Error(), "\n"))
		})
	}
}
