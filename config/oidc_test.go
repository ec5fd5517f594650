package config_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gophercloud/utils/v2/openstack/clientconfig"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/config"
)

const federated = `clouds:
  a:
    auth_type: v3oidcpassword
    auth:
      auth_url: https://k.example/v3
      identity_provider: campus
      protocol: openid
      discovery_endpoint: https://sso.example/document
      access_token_type: id_token
      openid_scope: openid email
      client_id: cli
      client_secret: ` + hush + `
      username: robot
      password: ` + hush + `
      project_id: p
`

func TestOIDCLoadsFromEverySource(t *testing.T) {
	want := config.Auth{
		URL: "https://k.example/v3", Username: "robot", Password: hush, ProjectID: "p",
		OIDC: config.OIDC{
			AuthType: config.AuthOIDCPassword, IdentityProvider: "campus", Protocol: "openid", DiscoveryEndpoint: "https://sso.example/document",
			TokenType: "id_token", Scope: "openid email", ClientID: "cli", ClientSecret: hush,
		},
	}
	var environ []string
	for line := range strings.Lines(federated) {
		if key, value, ok := strings.Cut(strings.TrimSpace(line), ": "); ok {
			environ = append(environ, "OS_"+strings.ToUpper(key)+"="+value)
		}
	}
	path := filepath.Join(t.TempDir(), "clouds.yaml")
	require.NoError(t, os.WriteFile(path, []byte(federated), 0o600))
	parse := func(text string) func() (*config.Config, error) {
		return func() (*config.Config, error) { return config.Parse([]byte(text), config.Options{AllowFiles: true}) }
	}

	for name, load := range map[string]func() (*config.Config, error){
		"clouds.yaml": parse(federated),
		"cloud.conf":  parse(string(marshal(t, &config.Config{Regions: []config.Region{{Auth: want}}}))),
		"use-clouds":  parse(fmt.Sprintf("[Global]\nuse-clouds\nclouds-file = %q", path)),
		"variables":   func() (*config.Config, error) { return config.FromEnv(environ, config.Options{}) },
		"Secret": func() (*config.Config, error) {
			return config.FromSecret(map[string][]byte{"clouds.yaml": []byte(federated)}, config.Options{})
		},
	} {
		cfg, err := load()
		require.NoError(t, err, name)
		assert.True(t, want == cfg.Regions[0].Auth, "%s: %+v", name, cfg.Regions[0].Auth)
		assert.Empty(t, cfg.Warnings, name)
		asJSON, err := json.Marshal(cfg)
		require.NoError(t, err)
		assert.NotContains(t, fmt.Sprintf("%+v %#v %s", cfg, cfg, asJSON), hush, name)
	}

	cfg, err := parse(fmt.Sprintf("[Global]\nuse-clouds\nclouds-file = %q\ntoken = t", path))()
	require.NoError(t, err)
	assert.Equal(t, config.AuthToken, cfg.Regions[0].Auth.Method(), "the section's own login wins over the entry's")

	cfg, err = parse(fmt.Sprintf("[Global]\nuse-clouds\nclouds-file = %q\noidc-token-endpoint = https://new.example", path))()
	require.NoError(t, err)
	assert.Empty(t, cfg.Regions[0].Auth.OIDC.DiscoveryEndpoint, "the two endpoints come from one file")

	_, err = config.FromCloud(clientconfig.Cloud{AuthType: "v3oidcpassword"}, config.Options{})
	assert.ErrorContains(t, err, "pass the YAML itself")
}

func TestOIDCFaultsNameTheirKey(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{"identity_provider: campus", "", "auth.identity_provider: is missing"},
		{"protocol: openid", "", "auth.protocol: is missing"},
		{"client_id: cli", "", "auth.client_id: is missing"},
		{"username: robot", "", "auth.username: is missing"},
		{"project_id: p", "", "auth.project_id: is missing; v3oidcpassword needs a project, in project_id or project_name"},
		{"discovery_endpoint: https://sso.example/document", "", "here or in access_token_endpoint"},
		{"https://sso.example/document", "sso.example", ":8: clouds.a.auth.discovery_endpoint: is not a URL"},
		{"id_token", "refresh_token", `:9: clouds.a.auth.access_token_type: "refresh_token" is unknown`},
		{"v3oidcpassword", "v3oidcaccesstoken", "auth.access_token: is missing"},
		{"v3oidcpassword", "v3oidcauthcode", ":3: clouds.a.auth_type: is not supported"},
	} {
		_, err := config.Parse([]byte(strings.Replace(federated, c.old, c.new, 1)), config.Options{})
		require.ErrorContains(t, err, c.want)
		assert.NotContains(t, err.Error(), hush)
	}
	_, err := config.Parse([]byte("[Global]\nauth-url = https://k.example\noidc-client-id = cli"), config.Options{})
	assert.ErrorContains(t, err, "oidc-auth-type: is missing or unknown")
}

func TestOIDCKeysAloneDoNotChangeAPasswordLogin(t *testing.T) {
	text := strings.NewReplacer("v3oidcpassword", "password", "username:", "user_id:").Replace(federated)
	cfg, err := config.Parse([]byte(text), config.Options{})
	require.NoError(t, err)
	assert.Equal(t, config.AuthPassword, cfg.Regions[0].Auth.Method())
	require.Len(t, cfg.Warnings, 1)
	assert.Contains(t, cfg.Warnings[0], "identity_provider: is ignored")
}
