package config_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gophercloud/utils/v2/openstack/clientconfig"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/config"
)

const (
	tokenConf  = "[Global]\nauth-url = https://k.example\ntoken = t\n"
	tokenEntry = "clouds:\n  a:\n    auth: {auth_url: 'https://k.example', token: t}\n"
)

func TestNoFilesRefusesEveryKeyThatLeadsToAFile(t *testing.T) {
	// Each file is broken, so reading one would add a fault with its path.
	dir := t.TempDir()
	for _, name := range []string{"clouds.yaml", "secure.yaml", "clouds-public.yaml"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("{"), 0o600))
	}
	path := filepath.Join(dir, "clouds.yaml")
	opts := config.Options{NoFiles: true, Environ: []string{"OS_CLIENT_CONFIG_FILE=" + path, "OS_CLIENT_SECURE_FILE=" + path}}
	refuses := func(key string) func(*config.Config, error) {
		return func(_ *config.Config, err error) {
			t.Helper()
			require.ErrorContains(t, err, key+": would have a file read")
			assert.NotContains(t, err.Error(), dir)
		}
	}

	for _, key := range []string{"ca-file", "cert-file", "key-file", "clouds-file", "cloud"} {
		refuses(key)(config.Parse(fmt.Appendf(nil, "%s%s = %q", tokenConf, key, path), opts))
	}
	refuses("use-clouds")(config.Parse([]byte(tokenConf+"use-clouds = true"), opts))
	for _, key := range []string{"cacert", "cert", "key"} {
		text := fmt.Appendf(nil, "%s    %s: %s\n", tokenEntry, key, path)
		refuses(key)(config.Parse(text, opts))
		refuses(key)(config.FromSecret(map[string][]byte{"clouds.yaml": text}, opts))
		refuses(key)(config.Parse(fmt.Appendf(nil, "%s    regions: [{name: r, values: {%s: %s}}]\n", tokenEntry, key, path), opts))
	}
	refuses("cacert")(config.FromCloud(clientconfig.Cloud{CACertFile: path}, opts))
	refuses("OS_CACERT")(config.FromEnv([]string{"OS_CACERT=" + path}, opts))
	refuses("OS_CLOUD")(config.FromEnv(append([]string{"OS_CLOUD=a"}, opts.Environ...), opts))

	own := filepath.Join(dir, "own.yaml")
	require.NoError(t, os.WriteFile(own, []byte(tokenEntry+"    profile: p\n"), 0o600))
	_, err := config.Load(own, opts)
	require.NoError(t, err, "the files beside it are not read")
	_, err = config.Load(own, config.Options{})
	assert.ErrorContains(t, err, "secure.yaml")
}

func TestExternalLoginIsOnlyForRegionsWithoutCredentials(t *testing.T) {
	text := []byte(tokenConf + "region = a\n[Global \"b\"]\nauth-url = https://b.example\nregion = b\n")
	_, err := config.Parse(text, config.Options{})
	require.ErrorContains(t, err, "there is no login")

	opts := config.Options{ExternalLogin: true}
	cfg, err := config.Parse(text, opts)
	require.NoError(t, err)
	assert.Equal(t, config.AuthToken, cfg.Regions[0].Auth.Method())
	assert.Equal(t, config.AuthExternal, cfg.Regions[1].Auth.Method())
	back, err := config.Parse(marshal(t, cfg), opts)
	require.NoError(t, err)
	assert.Equal(t, cfg.Regions, back.Regions)

	_, err = config.Parse([]byte("[Global]\nregion = a"), opts)
	require.ErrorContains(t, err, "auth-url: is missing")
	_, err = config.Parse([]byte("[Global]\nauth-url = https://k.example\npassword = p"), opts)
	assert.ErrorContains(t, err, "username: is missing")
}

func TestExtraKeysAreKeptAndWrittenBack(t *testing.T) {
	opts := config.Options{KeepExtraKeys: true, ProviderIDFormat: config.ProviderIDLegacy}
	cfg, err := config.Parse([]byte(`
[global "edge"]
auth-url = https://k.example
region = one
regions = two
token = t
vendor-key = "`+hush+`"
[LoadBalancer]
shield = basic
create-moniter = true
[LoadBalancer "edge-two"]
Shield = full
[Empty "x"]
[Vendor]
zone = a
zone = b
audit
`), opts)
	require.NoError(t, err)
	assert.Equal(t, config.ExtraKeys{
		{Section: "Global", Label: "edge", Name: "vendor-key", Value: hush},
		{Section: "Global", Label: "edge-two", Name: "vendor-key", Value: hush},
		{Section: "LoadBalancer", Name: "shield", Value: "basic"},
		{Section: "LoadBalancer", Name: "create-moniter", Value: "true"},
		{Section: "LoadBalancer", Label: "edge-two", Name: "Shield", Value: "full"},
		{Section: "Empty", Label: "x"},
		{Section: "Vendor", Name: "zone", Value: "a"},
		{Section: "Vendor", Name: "zone", Value: "b"},
		{Section: "Vendor", Name: "audit", Value: "true"},
	}, cfg.Extra)
	assert.Equal(t, []string{"cloud.conf:10: [LoadBalancer] create-moniter: is kept as an extra key; did you mean create-monitor?"}, cfg.Warnings)

	get := func(section, label, name string) string {
		value, ok := cfg.Extra.Get(section, label, name)
		return fmt.Sprint(string(value), " ", ok)
	}
	assert.Equal(t, "basic true", get("loadbalancer", "edge", "shield"))
	assert.Equal(t, "full true", get("LoadBalancer", "edge-two", "shield"))
	assert.Equal(t, "b true", get("Vendor", "", "zone"))
	assert.Equal(t, " false", get("Vendor", "", "shield"))

	back, err := config.Parse(marshal(t, cfg), opts)
	require.NoError(t, err)
	assert.Equal(t, cfg.Extra, back.Extra)
	assert.Equal(t, cfg.Regions, back.Regions)
	asJSON, err := json.Marshal(cfg)
	require.NoError(t, err)
	assert.NotContains(t, fmt.Sprintf("%+v %#v %s", cfg, cfg, asJSON), hush)
}

func TestExtraKeysOfCloudsYAMLBecomeKeysOfGlobal(t *testing.T) {
	text := tokenEntry + "    region_name: r\n    vendor_key: 007\n    vendor_list: [a]\n    read-timeout: 1s\n"
	cfg, err := config.Parse([]byte(text), config.Options{KeepExtraKeys: true})
	require.NoError(t, err)
	assert.Equal(t, config.ExtraKeys{{Section: "Global", Label: "r", Name: "vendor-key", Value: "007"}}, cfg.Extra)
	require.Len(t, cfg.Warnings, 2, "a list cannot be kept, and nor can a key that cloud.conf knows")

	cfg, err = config.Parse([]byte(text), config.Options{})
	require.NoError(t, err)
	assert.Empty(t, cfg.Extra)
}

func TestAnyExtraValueReadsBackEqual(t *testing.T) {
	for seed := range uint64(50) {
		g := generator{rand.New(rand.NewPCG(seed, 1))}
		cfg := g.config()
		last := cfg.Regions[len(cfg.Regions)-1].Name()
		if strings.Contains(last, "\n") {
			continue // No header can name that region.
		}
		label := strings.ReplaceAll(g.text(), "\n", "")
		cfg.Extra = config.ExtraKeys{
			{Section: "Global", Label: last, Name: "own", Value: config.Secret(g.text())},
			{Section: "Global", Name: "shared", Value: config.Secret(g.text())},
			{Section: "Vendor", Label: label, Name: "text", Value: config.Secret(g.text())},
		}
		back, err := config.Parse(marshal(t, cfg), config.Options{KeepExtraKeys: true, AllowFiles: true})
		require.NoError(t, err)
		for i, label := range []string{last, last, label} {
			k := cfg.Extra[i]
			got, _ := back.Extra.Get(k.Section, label, k.Name)
			assert.Equal(t, string(k.Value), string(got), "seed %d: %s", seed, k.Name)
		}
	}
}

func TestAnExtraKeyCannotChangeASetting(t *testing.T) {
	for want, key := range map[string]config.ExtraKey{
		"is no extra key":       {Section: "global", Name: "TLS-Insecure", Value: "true"},
		"cannot be written":     {Section: "Global", Name: "a = b\ntls-insecure", Value: "true"},
		"no region is named":    {Section: "Global", Label: "new", Name: "a"},
		"lost in JSON":          {Section: "Vendor", Name: "a", Value: "[redacted]"},
		"holds a CR, a NUL or ": {Section: "Vendor", Name: "a", Value: "\r"},
	} {
		cfg := severalRegions()
		cfg.Extra = config.ExtraKeys{key}
		_, err := cfg.MarshalCloudConf()
		assert.ErrorContains(t, err, want)
	}
	_, err := config.Parse([]byte(tokenConf+"[Vendor]\n"+strings.Repeat("a = b\n", 3001)), config.Options{KeepExtraKeys: true})
	assert.ErrorContains(t, err, "more than 3,000 unknown keys")
}
