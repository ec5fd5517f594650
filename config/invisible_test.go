package config_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/config"
)

// loadLogin gives the same login, with no project, to each kind of source.
func loadLogin(authURL, password string) map[string]func() (*config.Config, error) {
	parse := func(text string) func() (*config.Config, error) {
		return func() (*config.Config, error) { return config.Parse([]byte(text), config.Options{}) }
	}
	return map[string]func() (*config.Config, error){
		"tenant-id":  parse("[Global]\nauth-url = " + authURL + "\nuser-id = u\npassword = " + password + "\n"),
		"project_id": parse("clouds:\n  c:\n    auth:\n      auth_url: " + authURL + "\n      user_id: u\n      password: " + password + "\n"),
		"OS_PROJECT_ID": func() (*config.Config, error) {
			return config.FromEnv([]string{"OS_AUTH_URL=" + authURL, "OS_USER_ID=u", "OS_PASSWORD=" + password}, config.Options{})
		},
	}
}

func TestEverySourceWarnsOfAMissingProject(t *testing.T) {
	for key, load := range loadLogin("https://k.example", "p") {
		cfg, err := load()
		require.NoError(t, err)
		require.Len(t, cfg.Warnings, 1, key)
		assert.Contains(t, cfg.Warnings[0], key+": is unset, so the login works only if the user has a default project; set "+key)
	}
}

func TestAnErrorShowsAnInvisibleCharacterUnlessInASecret(t *testing.T) {
	for source, load := range loadLogin("\u200bhttps://k.example", "p") {
		_, err := load()
		assert.ErrorContains(t, err, "is not a URL", source)
		assert.ErrorContains(t, err, `character 1 of the value is the invisible U+200B ('\u200b')`, source)
	}
	for source, load := range loadLogin("https://k.example", "a\u00a0b") {
		cfg, err := load()
		require.NoError(t, err)
		assert.NotContains(t, strings.Join(cfg.Warnings, "\n"), "invisible", source)
	}
	_, err := config.Parse([]byte("[Global]\nauth-url = https://k.example\ntoken = t\n[LoadBalancer]\ninternal-lb = tr\u00a0ue\n"), config.Options{})
	assert.ErrorContains(t, err, "internal-lb: character 3 of the value is the invisible U+00A0")
}
