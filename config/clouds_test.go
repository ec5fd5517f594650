package config_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/utils/v2/openstack/clientconfig"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/regionstack/regionstack/config"
)

// entry ends on line 6, within auth.
const entry = "clouds:\n  a:\n    auth:\n      auth_url: https://k.example\n      user_id: u\n      password: " + hush + "\n"

// scoped is entry with a project, so that it gives no warning. It too ends on line 6.
var scoped = strings.Replace(entry, "user_id: u", "<<: {user_id: u, project_id: p}", 1)

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func names(cfg *config.Config) (out []string) {
	for _, r := range cfg.Regions {
		out = append(out, r.Alias+"/"+r.KeystoneRegion)
	}
	return out
}

func TestEveryYAMLKeyAsSaved(t *testing.T) {
	want := &config.Config{Regions: []config.Region{{
		KeystoneRegion: "RegionOne", Alias: "home", Interface: config.InterfaceInternal, RequestTimeout: 2500 * time.Millisecond,
		Auth: config.Auth{
			URL: "https://keystone.example/v3", Username: "alice", UserID: "007", Password: `p#w\d"`,
			ProjectName: "shop", ProjectID: "1.10", TrustID: "t1", Token: "tok",
			UserDomainName: "people", UserDomainID: "d1", ProjectDomainName: "projects", ProjectDomainID: "d2",
			ApplicationCredentialID: "ac1", ApplicationCredentialName: "yes", ApplicationCredentialSecret: "ac-secret",
		},
		TLS: config.TLS{CAFile: "/tls/ca.pem", CertFile: "/tls/cert.pem", KeyFile: "/tls/key.pem"},
		Endpoints: map[string]config.Endpoint{
			"load-balancer": {URL: "https://lb.RegionOne.example"},
			"network":       {Interface: config.InterfaceAdmin},
			"block-storage": {KeystoneRegion: "Storage"},
		},
		Instances: config.Instances{ProviderIDFormat: config.ProviderIDRegional},
	}}}
	clean := string(read(t, "testdata/every-key.yaml"))
	utf16, err := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"clean": clean, "BOM": "\ufeff" + clean, "UTF-16": utf16, "markers": "---\n" + clean + "---\n",
		"CRLF":       strings.ReplaceAll(clean, "\n", "\r\n"),
		"blanks":     strings.ReplaceAll(clean, "\n", " \t\n"),
		"tabs":       strings.ReplaceAll(clean, ": ", ":\t"),
		"spelling":   strings.NewReplacer("clouds:", "Clouds:", "auth_url", "Auth-URL", "project_id", "tenant_id", "true", `"True"`).Replace(clean),
		"key before": "cache: {expiration_time: 3}\n" + clean,
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, want, parse(t, text)) })
	}
}

func TestJSON(t *testing.T) {
	auth := parse(t, "\t{\"clouds\":{\"a\":{\"auth\":{\"auth_url\":\"https:\\/\\/k.example\",\n\t"+
		`"user_id":12345678901234567890123456789012,"password":"\ud83d\ude00\u0001\u2028\""}}}}`).Regions[0].Auth
	assert.Equal(t, config.Auth{URL: "https://k.example", UserID: "12345678901234567890123456789012", Password: "😀\x01\u2028\""}, auth)
}

func TestPrecedenceWithinAnEntry(t *testing.T) {
	r := parse(t, entry+"      project_id: lost\n      token: t\n    project_id: p\n    user_id: lost\n    default_domain: d\n"+
		"    auth_type: password\n    verify: false\n    insecure: false\n    cert: both.pem\n").Regions[0]
	assert.Equal(t, config.Auth{URL: "https://k.example", UserID: "u", Password: hush, ProjectID: "p", UserDomainID: "d", ProjectDomainID: "d"}, r.Auth)
	assert.Equal(t, config.TLS{CertFile: "both.pem", KeyFile: "both.pem"}, r.TLS)
}

func TestChoiceOfEntriesAndRegions(t *testing.T) {
	text := []byte(strings.Replace(entry, "auth:", "auth: &login", 1) + "    regions: [x, {name: y, values: {region_alias: why}}, z]\n" +
		"  b: {auth: *login, region_name: x}\n")
	for want, opts := range map[string]config.Options{
		"[/x why/y /z]":         {Clouds: []string{"a"}},
		"[b/x a/x why/y a-z/z]": {Clouds: []string{"b", "a"}},
		"[/x]":                  {Environ: []string{"OS_CLOUD=b", "OS_REGION_NAME=stray"}},
		"[why/y]":               {Clouds: []string{"a"}, Region: "y"},
		"[/other]":              {Clouds: []string{"b"}, Region: "other"},
		`clouds.yaml:7: clouds.a.regions: has no region "X"; add it, or use one of ["x" "y" "z"]`: {Clouds: []string{"a"}, Region: "X"},
		`there are several entries; choose among ["a" "b"]`:                                       {},
	} {
		t.Run(want, func(t *testing.T) {
			t.Setenv("OS_CLOUD", "a") // only what is passed in counts
			if cfg, err := config.Parse(text, opts); strings.HasPrefix(want, "[") {
				require.NoError(t, err)
				assert.Equal(t, want, fmt.Sprint(names(cfg)))
			} else {
				assert.ErrorContains(t, err, want)
			}
		})
	}
	_, err := config.Parse([]byte(one), config.Options{Region: "west"})
	assert.ErrorContains(t, err, "leave Options.Clouds and Options.Region empty")
}

func TestYAMLFaults(t *testing.T) {
	password := func(value string) string { return strings.Replace(scoped, hush, value, 1) }
	for text, want := range map[string][]string{
		"clouds:\n  a:\n    auth:\n      username: u\n      password: " + hush + "\n    verify: /ca.pem\n    interface: private\n" +
			"    api_timeout: 1m\n    compute_endpoint: nova\n    auth_type: v3samlpassword\n    project_id: p\n": {
			"clouds.yaml:2: clouds.a.auth.auth_url: is missing", ":4: clouds.a.auth.username: needs the user's domain; set domain_name,",
			":6: clouds.a.verify: is not a boolean", `:7: clouds.a.interface: "private" is unknown`, ":8: clouds.a.api_timeout: is not a number",
			":9: clouds.a.compute_endpoint: is not a URL", ":10: clouds.a.auth_type: is not supported"},
		password("!" + hush):         {`:6: clouds.a.auth.password: starts with "!" or "&"`},
		password("&" + hush):         {`:6: clouds.a.auth.password: starts with "!" or "&"`},
		password("*" + hush):         {":6: not YAML"},
		password("#" + hush):         {":6: clouds.a.auth.password: is missing", `is cut at a "#"`},
		password("{" + hush + "}"):   {":6: clouds.a.auth.password: is a list or a mapping"},
		password("@" + hush):         {":6: not YAML"},
		password("\xe9" + hush):      {":6: not YAML"},
		scoped + "\tregion_name: x":  {":7: not YAML"},
		scoped + "---\n" + entry:     {":8: a second document"},
		"```yaml\n" + scoped + "```": {":1: not YAML"},
		scoped + "      token:\u00a0" + hush + "\n      username: u":                 {":7: not YAML"},
		password("*"+hush) + "\n# Next.\n    region_name: x\n    interface: admin\n": {"clouds.yaml:6: not YAML"},
		password(`"`+hush) + "    region_name: x\n":                                  {"clouds.yaml:6: not YAML"},
		scoped + "    region_name: x\n   interface: admin\n    verify: true\n":       {"clouds.yaml:8: not YAML"},
		"clouds:\n": {"there is no entry"},
		scoped + "    region_name: x\n      token:" + hush:        {":7: clouds.a.region_name: runs on into the line of a secret"},
		scoped + "    regions: [{name: x, interface: admin}, {}]": {"regions.0: has a key other than name and values", "regions.1: has no name", "region_name: is missing"},
		scoped + "    regions: [x, far west]":                     {`:7: region "far west": clouds.a.region_alias: the name does not fit`},
		scoped + "    token: " + hush + "\n    cacert: /{token}":  {":8: clouds.a.cacert: a name in braces"},
		scoped + "    cert: c\n    key: -----BEGIN " + hush:       {":8: clouds.a.key: holds PEM text"},
		scoped + "    region_name: " + strings.Repeat("r,", 300):  {"more than 256 regions"},
	} {
		t.Run(want[0], func(t *testing.T) {
			_, err := config.Parse([]byte(text), quiet)
			require.Error(t, err)
			assertLines(t, want, strings.Split(err.Error(), "\n"))
		})
	}
}

func TestYAMLWarnings(t *testing.T) {
	for tail, want := range map[string]string{
		"      projekt_name: p":                    ":7: clouds.a.auth.projekt_name: unknown key, which is ignored; did you mean project_name?",
		"      cacert: c":                          "move it out of auth",
		"      password: " + hush:                  "password: is repeated",
		"      token: " + hush + " #" + hush:       `token: the value is cut at a "#"`,
		"      token: |\n        " + hush:          "ends with a line break",
		"      " + hush + ": b":                    ":7: clouds.a.auth: holds an unknown key",
		"    profile: vendor":                      "profile: is not in a clouds-public.yaml",
		"    identity_api_version: 2.0":            "only version 3",
		"    cacert: ~/ca.pem":                     "HOME is not known",
		"    regions: [x]\n    region_name: y":     "region_name: is ignored",
		"    token: t\n    auth_type: v3password":  "token: is ignored, since auth_type",
		"    image_format: raw\n    networks: [a]": "",
	} {
		t.Run(tail, func(t *testing.T) {
			if got := parse(t, scoped+tail+"\n").Warnings; want == "" {
				assert.Empty(t, got)
			} else {
				assertLines(t, []string{want}, got)
			}
		})
	}
}

func TestFilesBesideCloudsYAML(t *testing.T) {
	dir := t.TempDir()
	path := write(t, dir, "clouds.yaml", entry+"    regions: [x, y]")
	cfg, err := config.Load(path, quiet)
	require.NoError(t, err)
	assert.Equal(t, []string{"/x", "/y"}, names(cfg))

	secure := write(t, dir, "secure.yaml", "clouds: {a: {regions: [z]}}")
	cfg, err = config.Load(path, quiet)
	require.NoError(t, err)
	assert.Equal(t, []string{"/z"}, names(cfg), "a list is replaced")

	write(t, dir, "secure.yaml", "clouds:\n  a:\n    verify: maybe")
	_, err = config.Load(path, quiet)
	require.ErrorContains(t, err, secure+":3: clouds.a.verify")
}

func TestUseClouds(t *testing.T) {
	dir := t.TempDir()
	path := write(t, dir, "clouds.yaml", entry+"      project_id: p\n    verify: false\n    cacert: ca\n    region_name: x\n"+
		"    regions: [x, {name: y, values: {auth: {auth_url: 'https://{region_name}.example'}, network_interface: admin}}]")
	conf := fmt.Sprintf("[Global]\nuse-clouds = true\nclouds-file = %q\n", path)

	cfg := parse(t, conf)
	assert.Equal(t, []string{"/x"}, names(cfg))
	assert.Equal(t, config.TLS{CAFile: "ca"}, cfg.Regions[0].TLS)
	assertLines(t, []string{"regions of clouds.yaml are not taken", "servers are verified"}, cfg.Warnings)

	cfg = parse(t, conf+"regions = x, y\ncloud = a\ntenant-id = q\npassword = own\ntls-insecure = true")
	assert.Equal(t, config.Auth{URL: "https://y.example", UserID: "u", Password: "own", ProjectID: "q"}, cfg.Regions[1].Auth)
	assert.Equal(t, config.InterfaceAdmin, cfg.Regions[1].Endpoints["network"].Interface)
	assert.Equal(t, "https://k.example", cfg.Regions[0].Auth.URL)
	assertLines(t, []string{"tenant-id: differs from clouds.yaml"}, cfg.Warnings)

	write(t, dir, "clouds.yaml", "clouds:\n  a:\n    token: t")
	_, err := config.Parse([]byte(conf), quiet)
	require.ErrorContains(t, err, path+":2: clouds.a.auth.auth_url: is missing")
}

func TestFromEnv(t *testing.T) {
	_, err := config.FromEnv([]string{"OS_USERNAME=u\r", "OS_PASWORD=" + hush, "OS_AUTH_URL=https://k.example\r"}, quiet)
	require.Error(t, err)
	assertLines(t, []string{"environment: OS_PASSWORD: is missing", "OS_USERNAME: needs the user's domain; set OS_DOMAIN_NAME,",
		"OS_PASWORD: unknown key, which is ignored; did you mean OS_PASSWORD?"}, strings.Split(err.Error(), "\n"))

	home := t.TempDir()
	t.Chdir(home)
	write(t, home, ".config/openstack/clouds.yml", scoped+"    cacert: ~/ca.pem")
	secure := write(t, home, "elsewhere", "clouds: {a: {auth: {password: safe}}}")
	cfg, err := config.FromEnv([]string{"HOME=" + home, "OS_CLOUD=a", "OS_TOKEN=" + hush, "OS_CLIENT_SECURE_FILE=" + secure}, quiet)
	require.NoError(t, err)
	assert.Equal(t, config.Auth{URL: "https://k.example", UserID: "u", Password: "safe", ProjectID: "p"}, cfg.Regions[0].Auth)
	assert.Equal(t, filepath.Join(home, "ca.pem"), cfg.Regions[0].TLS.CAFile)
	assertLines(t, []string{"OS_TOKEN: is ignored"}, cfg.Warnings)

	_, err = config.FromEnv([]string{"HOME=" + home, "OS_CLOUD=a", "OS_CLIENT_CONFIG_FILE=gone.yaml"}, quiet)
	require.ErrorContains(t, err, "open gone.yaml", "another file must not stand in")
}

func TestFromSecret(t *testing.T) {
	ca := string(read(t, "testdata/cases/secret/cacert"))
	load := func(cacert, fallback string) (*config.Config, error) {
		return config.FromSecret(map[string][]byte{
			"clouds.yaml": []byte(entry + "    cacert: /ca\n    cert: /c\n    key: /k"), "cacert": []byte(cacert),
		}, config.Options{CAPEM: fallback})
	}
	for _, c := range [][3]string{{"\n", "", ""}, {"\n", ca, ca}, {ca, "\n" + ca, ca}} {
		cfg, err := load(c[0], c[1])
		require.NoError(t, err)
		assert.Equal(t, config.TLS{CAPEM: c[2]}, cfg.Regions[0].TLS)
	}
	_, err := load("not PEM", "")
	require.ErrorContains(t, err, "cacert: holds no certificate")
	_, err = config.FromSecret(nil, quiet)
	require.ErrorContains(t, err, "no key clouds.yaml")
}

func TestFromCloud(t *testing.T) {
	cloud := clientconfig.Cloud{
		AuthInfo:     &clientconfig.AuthInfo{AuthURL: "https://{region_name}.example", UserID: "007", ProjectID: "p", Password: "<\n#\\", AllowReauth: true},
		EndpointType: "internal", Verify: new(true),
		Regions: []clientconfig.Region{{Name: "x"}, {Name: "y", Values: clientconfig.Cloud{Verify: new(false)}}},
	}
	for region, insecure := range map[string]bool{"x": false, "y": true, "unlisted": false} {
		cfg, err := config.FromCloud(cloud, config.Options{Region: region})
		require.NoError(t, err)
		assert.Equal(t, &config.Config{Regions: []config.Region{{
			KeystoneRegion: region, Interface: config.InterfaceInternal, TLS: config.TLS{Insecure: insecure},
			Auth: config.Auth{URL: "https://" + region + ".example", UserID: "007", ProjectID: "p", Password: "<\n#\\"},
		}}}, cfg)
	}
	_, err := config.FromCloud(clientconfig.Cloud{}, quiet)
	require.ErrorContains(t, err, "cloud: auth.auth_url: is missing")
}

func TestNoExportedTypeShowsASecret(t *testing.T) {
	cfg := parse(t, one+"password = "+hush+"\ntoken = "+hush+"\n[BlockStorage]\npassword = "+hush)
	r, opts := cfg.Regions[0], config.Options{Environ: []string{"OS_PASSWORD=" + hush}}
	for _, value := range []any{cfg, *cfg, r, &r, r.Auth, r.Auth.Password, opts, &opts, opts.Environ} {
		var out strings.Builder
		fmt.Fprintf(&out, "%v %+[1]v %#[1]v %[1]s %[1]q", value)
		require.NoError(t, json.NewEncoder(&out).Encode(value))
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "value", value)
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "value", value)
		assert.Contains(t, out.String(), "[redacted]")
		assert.NotContains(t, out.String(), hush)
	}
}
