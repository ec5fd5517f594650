package config_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/config"
)

func TestTheCurrentKeyBeatsItsOlderName(t *testing.T) {
	blockStorage := func(r config.Region) config.Endpoint { return r.Endpoints["block-storage"] }
	for _, c := range []struct {
		current, older, right, wrong string
		got                          func(config.Region) string
	}{
		{"project_name", "tenant_name", "shop", hush, func(r config.Region) string { return r.Auth.ProjectName }},
		{"project_id", "tenant-id", "p", hush, func(r config.Region) string { return r.Auth.ProjectID }},
		{"user_id", "userid", "u", hush, func(r config.Region) string { return r.Auth.UserID }},
		{"token", "auth_token", "t", hush, func(r config.Region) string { return string(r.Auth.Token) }},
		{"auth_type", "auth_plugin", "password", "v3samlpassword", func(r config.Region) string { return string(r.Auth.Method()) }},
		{"block_storage_interface", "volume_interface", "admin", "public", func(r config.Region) string { return string(blockStorage(r).Interface) }},
		{"block_storage_region_name", "volume_region_name", "a", "b", func(r config.Region) string { return blockStorage(r).KeystoneRegion }},
		{"block_storage_endpoint_override", "volume_endpoint_override", "http://a", "http://b", func(r config.Region) string { return blockStorage(r).URL }},
		{"compute_endpoint_override", "compute_endpoint", "http://a", "http://b", func(r config.Region) string { return r.Endpoints["compute"].URL }},
	} {
		t.Run(c.current, func(t *testing.T) {
			const start = "clouds:\n  a:\n    auth: {auth_url: 'https://k.example', username: u, password: p, domain_id: d, trust_id: t}\n"
			line := func(key, value string) string { return fmt.Sprintf("    %s: %q\n", key, value) }
			current, older := line(c.current, c.right), line(c.older, c.wrong)
			for _, lines := range []string{current + older, older + current} {
				cfg := parse(t, start+lines)
				assert.Equal(t, c.right, c.got(cfg.Regions[0]))
				assertLines(t, []string{c.older + ": is ignored, since clouds.a." + c.current + " means the same"}, cfg.Warnings)
			}
			for _, other := range []string{"", current, line(c.current, "")} {
				cfg := parse(t, start+line(c.older, c.right)+other)
				assert.Equal(t, c.right, c.got(cfg.Regions[0]))
				assert.Empty(t, cfg.Warnings)
			}
		})
	}
}

func TestAnOlderNameLosesWhereverItIs(t *testing.T) {
	const shop = entry + "      domain_id: d\n      project_name: shop\n"
	check := func(cfg *config.Config, warning string) {
		t.Helper()
		assert.Equal(t, "shop", cfg.Regions[0].Auth.ProjectName)
		assertLines(t, []string{warning}, cfg.Warnings)
	}
	check(parse(t, shop+"    tenant_name: other"), ":9: clouds.a.tenant_name: is ignored, since clouds.a.auth.project_name")
	check(parse(t, shop+"    regions: [{name: x, values: {auth: {tenant_name: other}}}]"), "values.auth.tenant_name: is ignored")

	dir := t.TempDir()
	write(t, dir, "secure.yaml", "clouds: {a: {auth: {tenant_name: other}}}")
	cfg, err := config.Load(write(t, dir, "clouds.yaml", shop), quiet)
	require.NoError(t, err)
	check(cfg, "secure.yaml:1: clouds.a.auth.tenant_name: is ignored")

	cfg, err = config.FromEnv(strings.Fields("OS_AUTH_URL=https://k.example OS_TOKEN=t OS_DOMAIN_ID=d OS_PROJECT_NAME=shop OS_TENANT_NAME=other"), quiet)
	require.NoError(t, err)
	check(cfg, "OS_TENANT_NAME: is ignored, since OS_PROJECT_NAME")

	write(t, dir, "secure.yaml", "")
	write(t, dir, "clouds-public.yaml", "public-clouds: {right: {project_name: shop}, wrong: {project_name: other}}")
	cfg, err = config.Load(write(t, dir, "clouds.yaml", entry+"    domain_id: d\n    profile: right\n    cloud: wrong"), quiet)
	require.NoError(t, err)
	check(cfg, "clouds.a.cloud: is ignored, since clouds.a.profile")
}

func TestAnEmptyKeyClearsTheOlderNameThatItOverrides(t *testing.T) {
	cfg := parse(t, entry+"      tenant_id: stale\n      domain_id: d\n"+
		"    regions: [east, {name: west, values: {auth: {project_id: '', project_name: shop}}}]")
	assert.Equal(t, []string{"stale", ""}, []string{cfg.Regions[0].Auth.ProjectID, cfg.Regions[1].Auth.ProjectID})

	dir := t.TempDir()
	write(t, dir, "secure.yaml", "clouds: {a: {auth: {token: null}}}")
	cfg, err := config.Load(write(t, dir, "clouds.yaml", entry+"      auth_token: stale\n"), quiet)
	require.NoError(t, err)
	assert.Empty(t, cfg.Regions[0].Auth.Token)
}

func TestEndpointTypeWinsAsInOtherClients(t *testing.T) {
	cfg := parse(t, scoped+"    endpoint_type: internalURL\n    interface: public")
	assert.Equal(t, config.InterfaceInternal, cfg.Regions[0].Interface)
	assertLines(t, []string{"interface: is ignored, since clouds.a.endpoint_type"}, cfg.Warnings)
	assert.Empty(t, parse(t, scoped+"    endpoint_type: internalURL\n    interface: internal").Warnings)
	assert.Equal(t, config.InterfaceAdmin, parse(t, scoped+"    endpoint_type: admin\n    interface: [ignored]").Regions[0].Interface)
}

func TestAProjectNameWithoutADomainTakesTheUsers(t *testing.T) {
	const conf = "[Global]\nauth-url = https://k.example\nusername = u\npassword = p\nuser-domain-name = people\ntenant-name = shop\n"
	const yaml = entry + "      user_domain_name: people\n      project_name: shop\n"
	clouds := write(t, t.TempDir(), "clouds.yaml", yaml)
	useClouds := fmt.Sprintf("[Global]\nuse-clouds\nclouds-file = %q\n", filepath.ToSlash(clouds))
	for text, want := range map[string]struct{ domain, warning string }{
		conf:      {"people", "cloud.conf:6: [Global] tenant-name: has no domain, so the user's domain is taken; set tenant-domain-name"},
		yaml:      {"people", "clouds.yaml:8: clouds.a.auth.project_name: has no domain, so the user's domain is taken; set project_domain_name"},
		useClouds: {"people", clouds + ":8: clouds.a.auth.project_name: has no domain"},

		useClouds + "user-domain-name = staff":   {"staff", "has no domain"},
		useClouds + "tenant-domain-name = shops": {"shops", ""},
		conf + "tenant-domain-name = shops":      {"shops", ""},
		conf + "tenant-id = p":                   {"", ""},
		conf + "trust-id = t":                    {"", ""},
		conf + strings.SplitN(login, "\n", 2)[1]: {"", ""}, // An application credential brings its own project.
	} {
		cfg := parse(t, text)
		assert.Equal(t, want.domain, cfg.Regions[0].Auth.ProjectDomainName, text)
		if want.warning == "" {
			assert.Empty(t, cfg.Warnings, text)
		} else {
			assertLines(t, []string{want.warning}, cfg.Warnings)
		}
	}

	cfg, err := config.FromEnv(strings.Fields("OS_AUTH_URL=https://k.example OS_TOKEN=t OS_USER_DOMAIN_ID=d OS_PROJECT_NAME=shop"), quiet)
	require.NoError(t, err)
	assert.Equal(t, "d", cfg.Regions[0].Auth.ProjectDomainID)
	assertLines(t, []string{"OS_PROJECT_NAME: has no domain, so the user's domain is taken; set OS_PROJECT_DOMAIN_NAME"}, cfg.Warnings)

	_, err = config.Parse([]byte(entry+"      project_name: shop"), quiet)
	assert.ErrorContains(t, err, "project_name: needs the project's domain")
}
