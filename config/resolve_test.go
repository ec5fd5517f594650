package config_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/config"
)

func global(label, keys string) string {
	if label != "" {
		label = ` "` + label + `"`
	}
	return "[Global" + label + "]\n" + login + keys + "\n"
}

func TestRegionNames(t *testing.T) {
	// Each region is given as ALIAS/KEYSTONE-REGION.
	for name, c := range map[string]struct {
		text string
		want []string
	}{
		"no name":              {global("", ""), []string{"/"}},
		"any name when alone":  {global("", "region = Far West"), []string{"/Far West"}},
		"repeated and commas":  {global("", "regions = b, a,\nregions = c\nregions = b\nregion = a"), []string{"/a", "/b", "/c"}},
		"only regions":         {global("", "regions = b,a"), []string{"/b", "/a"}},
		"alias":                {global("", "region = a\nregions = b\nregion-alias = x"), []string{"x/a", "/b"}},
		"label":                {global("e", "region = a\nregions = b"), []string{"e/a", "e-b/b"}},
		"alias beats label":    {global("e", "region = a\nregions = b\nregion-alias = x"), []string{"x/a", "e-b/b"}},
		"label is the region":  {global("a", "region = a"), []string{"/a"}},
		"alias is the region":  {global("my edge", "region = a\nregion-alias = a"), []string{"/a"}},
		"plain is the default": {global("z", "region = R") + global("y", "region = R") + global("", "region = R"), []string{"/R", "z/R", "y/R"}},
		"blank plain section":  {"[Global]\nusername =\n" + global("z", "region = R") + global("y", "region = R"), []string{"z/R", "y/R"}},
		"reopened":             {global("z", "") + global("y", "region = R") + "[global \"z\"]\nregion = S", []string{"z/S", "y/R"}},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for _, r := range parse(t, c.text).Regions {
				got = append(got, r.Alias+"/"+r.KeystoneRegion)
			}
			assert.Equal(t, c.want, got)
		})
	}
}

func TestLoginStaysInItsSection(t *testing.T) {
	r := parse(t, two+"ca-file = ca\ndomain-id = d\n[Global \"edge\"]\nauth-url = https://edge.example\ntoken = t\nregion = R").Regions
	assert.Equal(t, r[0].Auth, r[1].Auth)
	assert.Equal(t, "ca", r[1].TLS.CAFile)
	assert.Equal(t, config.Auth{URL: "https://edge.example", Token: "t"}, r[2].Auth)
	assert.Zero(t, r[2].TLS)
}

func TestOverridesGoKeyByKey(t *testing.T) {
	cfg := parse(t, two+`
[LoadBalancer "west"]
internal-lb = false
lb-provider =
[LoadBalancer]
internal-lb = true
lb-provider = ovn
lb-method = SOURCE_IP_PORT
[Networking]
public-network-name = a
internal-network-name = b
[Networking "west"]
public-network-name = c
internal-network-name
[Instances "west"]
zone-prefix = w-
`)
	east, west := cfg.Regions[0], cfg.Regions[1]
	assert.Equal(t, config.LoadBalancer{Internal: true, Provider: new("ovn"), Method: "SOURCE_IP_PORT"}, east.LoadBalancer)
	assert.Equal(t, config.LoadBalancer{Provider: new(""), Method: "SOURCE_IP_PORT"}, west.LoadBalancer)
	assert.Equal(t, config.Networking{PublicNetworkNames: []string{"a"}, InternalNetworkNames: []string{"b"}}, east.Networking)
	assert.Equal(t, config.Networking{PublicNetworkNames: []string{"c"}}, west.Networking)
	assert.Equal(t, []string{"", "w-"}, []string{east.Instances.ZonePrefix, west.Instances.ZonePrefix})
	assert.Empty(t, cfg.Warnings)
}

func TestRegionBoundKeys(t *testing.T) {
	for _, key := range []string{"subnet-id", "network-id", "member-subnet-id", "floating-network-id",
		"floating-subnet-id", "flavor-id", "availability-zone", "default-tls-container-ref"} {
		t.Run(key, func(t *testing.T) {
			text := two + "[LoadBalancer]\n" + key + " = x\n"
			cfg := parse(t, text)
			assert.NotZero(t, cfg.Regions[0].LoadBalancer)
			assert.Zero(t, cfg.Regions[1].LoadBalancer)
			assertLines(t, []string{`:7: region "west": [LoadBalancer] ` + key + ": holds only in the default region"}, cfg.Warnings)

			cfg = parse(t, text+"[LoadBalancer \"west\"]\n"+key+" =")
			assert.NotZero(t, cfg.Regions[1].LoadBalancer)
			assert.Empty(t, cfg.Warnings)
			assert.Empty(t, parse(t, text+"[LoadBalancer \"west\"]\nenabled = false").Warnings)
			assert.Empty(t, parse(t, text+key+" =").Warnings)
		})
	}
}

func TestClasses(t *testing.T) {
	cfg := parse(t, two+`
[LoadBalancerClass "a"]
subnet-id = east-sub
network-id = east-net
floating-subnet = pub-*
[LoadBalancerClass "a@west"]
subnet-id = west-sub
[LoadBalancerClass "b@west"]
network-id = west-net
`)
	assert.Equal(t, map[string]config.Networks{
		"a": {SubnetID: new("east-sub"), NetworkID: new("east-net"), FloatingSubnet: "pub-*"},
		"b": {},
	}, cfg.Regions[0].LoadBalancer.Classes)
	assert.Equal(t, map[string]config.Networks{
		"a": {SubnetID: new("west-sub"), FloatingSubnet: "pub-*"},
		"b": {NetworkID: new("west-net")},
	}, cfg.Regions[1].LoadBalancer.Classes)
	assertLines(t, []string{`set it in [LoadBalancerClass "a@west"]`}, cfg.Warnings)

	alone := parse(t, one+"[LoadBalancerClass \"a@b\"]\nsubnet-id = 1\n[LoadBalancerClass \"c@east\"]\nsubnet-id = 2")
	assert.Equal(t, map[string]config.Networks{"a@b": {SubnetID: new("1")}, "c": {SubnetID: new("2")}},
		alone.Regions[0].LoadBalancer.Classes)
}

func TestProviderIDFormat(t *testing.T) {
	text := []byte(two + "[Instances \"east\"]\nprovider-id-format = legacy")
	cfg, err := config.Parse(text, config.Options{})
	require.NoError(t, err)
	assert.Empty(t, cfg.Regions[1].Instances.ProviderIDFormat)
	assert.Empty(t, cfg.Warnings)

	cfg, err = config.Parse(text, config.Options{ProviderIDFormat: config.ProviderIDKeystone})
	require.NoError(t, err)
	assert.Equal(t, config.ProviderIDLegacy, cfg.Regions[0].Instances.ProviderIDFormat)
	assert.Equal(t, config.ProviderIDKeystone, cfg.Regions[1].Instances.ProviderIDFormat)
	assert.Empty(t, cfg.Warnings)

	_, err = config.Parse(text, config.Options{ProviderIDFormat: "new"})
	assert.ErrorContains(t, err, `"new" is unknown`)
}
