package openstacktest_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/openstacktest"
)

// providerReply is the answer of the token endpoint.
type providerReply struct {
	status      int
	AccessToken string `json:"access_token"`
	IDToken     string `json:"id_token"`
	ExpiresIn   int    `json:"expires_in"`
	Error       string
}

// askProvider posts a form to the token endpoint that the discovery document names.
func (c *client) askProvider(form string, headers ...string) (reply providerReply) {
	c.t.Helper()
	var document struct {
		TokenEndpoint string   `json:"token_endpoint"`
		Grants        []string `json:"grant_types_supported"`
	}
	a, err := c.do(c.t.Context(), http.MethodGet, c.region.Auth(openstacktest.AuthOIDCPassword).OIDC.DiscoveryEndpoint, "")
	require.NoError(c.t, err)
	require.NoError(c.t, json.Unmarshal([]byte(a.body), &document))
	require.Equal(c.t, []string{"client_credentials", "password"}, document.Grants)

	a, err = c.do(c.t.Context(), http.MethodPost, document.TokenEndpoint, form, append(headers, "Content-Type", "application/x-www-form-urlencoded")...)
	require.NoError(c.t, err)
	if reply.status = a.status; a.status < 500 {
		require.NoError(c.t, json.Unmarshal([]byte(a.body), &reply))
	}
	return reply
}

func (c *client) federatedLogin(provider, protocol, bearer string) answer {
	c.t.Helper()
	url := c.region.URL(identity) + "/OS-FEDERATION/identity_providers/" + provider + "/protocols/" + protocol + "/auth"
	a, err := c.do(c.t.Context(), http.MethodPost, url, "", "Authorization", "Bearer "+bearer)
	require.NoError(c.t, err)
	return a
}

func basic(id, secret string) []string {
	req := http.Request{Header: http.Header{}}
	req.SetBasicAuth(url.QueryEscape(id), url.QueryEscape(secret))
	return []string{"Authorization", req.Header.Get("Authorization")}
}

func TestProviderGrants(t *testing.T) {
	_, c := inMemory(t, openstacktest.Options{TLS: true})
	old := c.region.Auth(openstacktest.AuthOIDCPassword)
	c.region.SetClientSecret("a:b c")
	c.region.SetPassword("new")
	const (
		asClient = "grant_type=client_credentials"
		asUser   = "grant_type=password&username=demo&password=new"
		inForm   = "&client_id=demo-client&client_secret=a%3Ab+c"
	)
	inHeader := basic(old.OIDC.ClientID, "a:b c")
	for name, test := range map[string]struct {
		form    string
		headers []string
		status  int
		code    string
	}{
		"client by Basic":        {asClient, inHeader, 200, ""},
		"client in the form":     {asClient + inForm, nil, 200, ""},
		"user":                   {asUser, inHeader, 200, ""},
		"user of public client":  {asUser + "&client_id=public-client", nil, 200, ""},
		"public client by Basic": {asUser, basic("public-client", ""), 200, ""},
		"public client alone":    {asClient + "&client_id=public-client", nil, 400, "unauthorized_client"},
		"old secret":             {asClient, basic(old.OIDC.ClientID, string(old.OIDC.ClientSecret)), 401, "invalid_client"},
		"no secret":              {asUser + "&client_id=demo-client", nil, 401, "invalid_client"},
		"two secrets":            {asClient + inForm, inHeader, 400, "invalid_request"},
		"old password":           {"grant_type=password&username=demo&password=" + string(old.Password), inHeader, 400, "invalid_grant"},
		"no password":            {"grant_type=password&username=demo", inHeader, 400, "invalid_request"},
		"no grant":               {"", inHeader, 400, "invalid_request"},
		"another grant":          {"grant_type=refresh_token", inHeader, 400, "unsupported_grant_type"},
	} {
		reply := c.askProvider(test.form, test.headers...)
		assert.Equal(t, test.status, reply.status, name)
		assert.Equal(t, test.code, reply.Error, name)
		assert.Equal(t, test.status == 200, reply.AccessToken != "", name)
	}
	c.region.SetClientSecret("")
	assert.Equal(t, "invalid_client", c.askProvider(asClient, basic(old.OIDC.ClientID, "")...).Error)
}

func TestFederatedLogin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, c := inMemory(t, openstacktest.Options{TokenTTL: time.Minute})
		server := "/servers/" + c.region.AddServer("a").ID
		auth := c.region.Auth(openstacktest.AuthOIDCClientCredentials)
		provider, protocol := auth.OIDC.IdentityProvider, auth.OIDC.Protocol
		issued := c.askProvider("grant_type=client_credentials", basic(auth.OIDC.ClientID, string(auth.OIDC.ClientSecret))...)
		assert.Equal(t, 60, issued.ExpiresIn)
		bearers := []string{issued.AccessToken, issued.IDToken, string(c.region.Auth(openstacktest.AuthOIDCAccessToken).OIDC.AccessToken)}

		time.Sleep(time.Minute - 1)
		for _, bearer := range bearers {
			unscoped := c.federatedLogin(provider, protocol, bearer)
			require.Equal(t, 201, unscoped.status)
			assert.NotContains(t, unscoped.body, `"project"`)
			assert.NotContains(t, unscoped.body, `"catalog"`)
			scoped, err := c.do(t.Context(), http.MethodPost, auth.URL+"/auth/tokens", fmt.Sprintf(
				`{"auth":{"identity":{"methods":["token"],"token":{"id":%q}},"scope":{"project":{"name":%q,"domain":{"name":%q}}}}}`,
				unscoped.header.Get("X-Subject-Token"), auth.ProjectName, auth.ProjectDomainName))
			require.NoError(t, err)
			assert.Contains(t, scoped.body, `"catalog"`)
			assert.NotContains(t, scoped.body, c.region.URL(openstacktest.IdentityProvider))
			c.token = scoped.header.Get("X-Subject-Token")
			assert.Equal(t, 200, c.status(compute, server))
		}
		assert.Equal(t, 404, c.federatedLogin("other", protocol, bearers[0]).status)
		assert.Equal(t, 404, c.federatedLogin(provider, "saml2", bearers[0]).status)

		time.Sleep(time.Nanosecond)
		for _, bearer := range append(bearers, "", c.token) {
			assert.Equal(t, 401, c.federatedLogin(provider, protocol, bearer).status)
		}
	})
}

func TestProviderHasFaultsAndALog(t *testing.T) {
	cloud, c := inMemory(t, openstacktest.Options{})
	cloud.ResetRequests()
	c.region.Fail(openstacktest.Fault{Service: openstacktest.IdentityProvider, Method: "POST", Status: 503})
	assert.Equal(t, 503, c.askProvider("grant_type=client_credentials").status)
	assert.Equal(t, 401, c.federatedLogin("sso", "openid", "junk").status)
	c.status(openstacktest.IdentityProvider, "/.well-known/openid-configuration?client_secret=careless")

	var log []string
	for _, request := range cloud.Requests() {
		log = append(log, string(request.Kind)+": "+request.String())
	}
	assert.Equal(t, []string{
		"discovery: RegionOne identity-provider GET /.well-known/openid-configuration",
		"login: RegionOne identity-provider POST /token",
		"login: RegionOne identity POST /OS-FEDERATION/identity_providers/sso/protocols/openid/auth",
		"discovery: RegionOne identity-provider GET /.well-known/openid-configuration",
	}, log)
}

func TestOIDCLoginsAreValidConfig(t *testing.T) {
	cloud, c := inMemory(t, openstacktest.Options{})
	for mode, method := range map[openstacktest.AuthMode]config.AuthMethod{
		openstacktest.AuthOIDCClientCredentials: config.AuthOIDCClientCredentials,
		openstacktest.AuthOIDCPassword:          config.AuthOIDCPassword,
		openstacktest.AuthOIDCAccessToken:       config.AuthOIDCAccessToken,
	} {
		cfg := cloud.Config()
		cfg.Regions[0].Auth = c.region.Auth(mode)
		assert.Equal(t, method, cfg.Regions[0].Auth.Method())
		assert.NoError(t, cfg.Validate(), mode)
	}
}
