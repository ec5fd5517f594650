package conformance_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/openstacktest"
)

// login sends all that a holds, whether Keystone allows it or not.
func (c *cloud) login(t *testing.T, a config.Auth) *response {
	t.Helper()
	set := func(pairs ...string) object {
		o := object{}
		for i := 0; i < len(pairs); i += 2 {
			if pairs[i+1] != "" {
				o[pairs[i]] = pairs[i+1]
			}
		}
		return o
	}
	nest := func(parent object, key string, child object) object {
		if len(child) > 0 {
			parent[key] = child
		}
		return parent
	}
	proof := nest(set("id", a.UserID, "name", a.Username, "password", string(a.Password)), "domain", set("id", a.UserDomainID, "name", a.UserDomainName))
	switch a.Method() {
	case config.AuthPassword:
		proof = object{"user": proof}
	case config.AuthToken:
		proof = set("id", string(a.Token))
	case config.AuthApplicationCredential:
		proof = nest(set("id", a.ApplicationCredentialID, "name", a.ApplicationCredentialName, "secret", string(a.ApplicationCredentialSecret)), "user", proof)
	}
	project := nest(set("id", a.ProjectID, "name", a.ProjectName), "domain", set("id", a.ProjectDomainID, "name", a.ProjectDomainName))
	scope := nest(nest(object{}, "project", project), "OS-TRUST:trust", set("id", a.TrustID))
	identity := object{"methods": []config.AuthMethod{a.Method()}, string(a.Method()): proof}
	return send(t, http.MethodPost, c.keystone+"/v3/auth/tokens", object{"auth": nest(object{"identity": identity}, "scope", scope)})
}

func (c *cloud) aboutToken(t *testing.T, method, caller, subject string) *response {
	t.Helper()
	return send(t, method, c.keystone+"/v3/auth/tokens", nil, "X-Auth-Token", caller, "X-Subject-Token", subject)
}

func (c *cloud) endpoint(login *response, service, kind string) string {
	for _, s := range login.list("token/catalog") {
		for _, e := range at(s, "endpoints").([]any) {
			if at(s, "type") == service && at(e, "interface") == kind && at(e, "region") == c.region && at(e, "region_id") == c.region {
				return at(e, "url").(string)
			}
		}
	}
	return ""
}

func (c *cloud) testDiscovery(t *testing.T) {
	get := func(url string) *response { return send(t, http.MethodGet, url, nil) }
	get(c.keystone).is(300).has("versions/values/0/status", "stable").has("versions/values/0/links/0/href", c.keystone+"/v3/")
	get(c.keystone+"/v3").is(200).has("version/id", "v3.14")
	get(c.keystone + "/v2.0").is(404)
	get(strings.TrimSuffix(c.nova, "v2.1")).is(200).
		has("versions/0/id", "v2.0").has("versions/0/version", "").has("versions/0/min_version", "").
		has("versions/1/status", "CURRENT").has("versions/1/links/0/href", c.nova+"/")
	for _, url := range []string{c.nova, c.nova + "/"} {
		get(url).is(200).has("version/id", "v2.1").has("version/min_version", "2.1").has("version/version", "2.100")
	}
	get(c.neutron).is(200).has("versions", []object{{"id": "v2.0", "status": "CURRENT", "links": []object{{"rel": "self", "href": c.neutron + "/v2.0/"}}}})
	get(c.neutron + "/v2.0/").is(401)
	assert.NotEmpty(t, c.get(t, c.neutron+"/v2.0/").is(200).list("resources"))
}

func (c *cloud) testCatalog(t *testing.T) {
	login := c.login(t, c.logins[openstacktest.AuthPassword])
	for _, kind := range []string{"public", "internal"} {
		assert.Regexp(t, `/v2\.1$`, c.endpoint(login, "compute", kind))
		assert.NotContains(t, c.endpoint(login, "network", kind), "/v2")
		c.get(t, c.endpoint(login, "compute", kind)+"/servers/"+c.servers[plainName]).is(200)
		c.get(t, c.endpoint(login, "network", kind)+"/v2.0/ports/"+c.subportID).is(200)
		assert.NotEmpty(t, c.endpoint(login, "identity", kind))
	}
	assert.Len(t, c.get(t, c.keystone+"/v3/auth/catalog").is(200).list("catalog"), len(login.list("token/catalog")))
}

func (c *cloud) testLogins(t *testing.T) {
	for mode, auth := range c.logins {
		t.Run(string(mode), func(t *testing.T) {
			login := c.login(t, auth).is(201)
			server := c.get(t, c.nova+"/servers/"+c.servers[plainName], "X-Auth-Token", login.token())
			if mode == openstacktest.AuthOtherProject {
				assert.NotEqual(t, c.projectID, login.text("token/project/id"))
				server.is(404)
				return
			}
			login.has("token/project/id", c.projectID).has("token/project/name", "demo").has("token/project/domain/id", "default")
			assert.Contains(t, login.list("token/methods"), string(auth.Method()))
			expires, err := time.Parse(time.RFC3339, login.text("token/expires_at"))
			require.NoError(t, err)
			assert.True(t, expires.After(time.Now()))
			server.is(200)
		})
	}
	t.Run("by IDs", func(t *testing.T) {
		auth := c.logins[openstacktest.AuthPassword]
		userID := c.login(t, auth).text("token/user/id")
		c.login(t, config.Auth{UserID: userID, Password: auth.Password, ProjectID: c.projectID}).is(201)
		c.login(t, config.Auth{Username: strings.ToUpper(auth.Username), UserDomainID: "default", Password: auth.Password, ProjectName: "DEMO", ProjectDomainName: "default"}).is(201)
	})
	t.Run("unscoped", func(t *testing.T) {
		auth := c.logins[openstacktest.AuthPassword]
		login := c.login(t, config.Auth{Username: auth.Username, UserDomainID: "default", Password: auth.Password})
		login.is(201).has("token/project", absent).has("token/catalog", absent)
		c.get(t, c.keystone+"/v3/auth/catalog", "X-Auth-Token", login.token()).is(403)
		c.get(t, c.nova+"/servers", "X-Auth-Token", login.token()).is(403)
		c.get(t, c.nova+"/servers/"+unknownID, "X-Auth-Token", login.token()).is(404).has("itemNotFound/code", 404)
		c.get(t, c.nova+"/servers/"+c.servers[plainName], "X-Auth-Token", login.token()).is(500)
		c.get(t, c.neutron+"/v2.0/ports/"+c.subportID, "X-Auth-Token", login.token()).is(404)
	})
}

func (c *cloud) testRefusedLogins(t *testing.T) {
	const (
		password, trust, token = openstacktest.AuthPassword, openstacktest.AuthTrust, openstacktest.AuthToken
		byID, byName           = openstacktest.AuthApplicationCredential, openstacktest.AuthApplicationCredentialByName
	)
	noID := strings.ReplaceAll(unknownID, "-", "")
	tokenOf := func(mode openstacktest.AuthMode) config.Secret {
		return config.Secret(c.login(t, c.logins[mode]).token())
	}
	for _, tt := range []struct {
		name   string
		mode   openstacktest.AuthMode
		edit   func(*config.Auth)
		status int
	}{
		{"wrong password", password, func(a *config.Auth) { a.Password = "wrong" }, 401},
		{"unknown user", password, func(a *config.Auth) { a.Username = "nobody" }, 401},
		{"unknown domain", password, func(a *config.Auth) { a.UserDomainID, a.UserDomainName = "", "nowhere" }, 401},
		{"unknown domain ID", password, func(a *config.Auth) { a.UserDomainID, a.UserDomainName = "nowhere", "" }, 401},
		{"user without domain", password, func(a *config.Auth) { a.UserDomainID, a.UserDomainName = "", "" }, 400},
		{"unknown project", password, func(a *config.Auth) { a.ProjectName = "nothing" }, 401},
		{"project without a role", password, func(a *config.Auth) { a.ProjectName = "other" }, 401},
		{"project without domain", password, func(a *config.Auth) { a.ProjectDomainID, a.ProjectDomainName = "", "" }, 400},
		{"credential with scope", byID, func(a *config.Auth) { a.ProjectID = c.projectID }, 401},
		{"wrong secret", byID, func(a *config.Auth) { a.ApplicationCredentialSecret = "wrong" }, 401},
		{"unknown credential ID", byID, func(a *config.Auth) { a.ApplicationCredentialID = noID }, 404},
		{"unknown credential name", byName, func(a *config.Auth) { a.ApplicationCredentialName = "nothing" }, 401},
		{"credential name without user", byName, func(a *config.Auth) { a.Username, a.UserDomainName = "", "" }, 400},
		{"trust and project", trust, func(a *config.Auth) { a.ProjectID = c.projectID }, 400},
		{"unknown trust", trust, func(a *config.Auth) { a.TrustID = noID }, 401},
		{"trustee without trust", trust, func(a *config.Auth) { a.TrustID, a.ProjectID = "", c.projectID }, 401},
		{"trust of another", password, func(a *config.Auth) {
			a.ProjectName, a.ProjectDomainID, a.ProjectDomainName, a.TrustID = "", "", "", c.logins[trust].TrustID
		}, 403},
		{"junk token", token, func(a *config.Auth) { a.Token = "junk" }, 404},
		{"token of a trust", token, func(a *config.Auth) { a.Token = tokenOf(trust) }, 403},
		{"token of a credential", token, func(a *config.Auth) { a.Token = tokenOf(byID) }, 403},
	} {
		t.Run(tt.name, func(t *testing.T) {
			auth := c.logins[tt.mode]
			tt.edit(&auth)
			c.login(t, auth).is(tt.status).has("error/code", tt.status)
		})
	}
	send(t, http.MethodPost, c.keystone+"/v3/auth/tokens", object{"auth": object{}}).is(400)
}

func (c *cloud) testTokens(t *testing.T) {
	parent := c.aboutToken(t, http.MethodGet, c.token, c.token).is(200).has("token/project/id", c.projectID)
	assert.Equal(t, c.token, parent.token())
	assert.Equal(t, c.nova, c.endpoint(parent, "compute", "public"))
	c.login(t, config.Auth{Token: config.Secret(c.token), ProjectID: c.projectID}).has("token/expires_at", parent.text("token/expires_at"))

	revoked := c.login(t, c.logins[openstacktest.AuthPassword]).token()
	c.aboutToken(t, http.MethodHead, c.token, revoked).is(200)
	c.aboutToken(t, http.MethodGet, c.login(t, c.logins[openstacktest.AuthOtherProject]).token(), revoked).is(403)
	c.aboutToken(t, http.MethodDelete, c.token, revoked).is(204)
	c.aboutToken(t, http.MethodGet, c.token, revoked).is(404)
	c.aboutToken(t, http.MethodGet, revoked, revoked).is(401)
	for _, token := range []string{"", "junk", revoked} {
		for _, url := range []string{c.nova + "/servers", c.neutron + "/v2.0/ports"} {
			r := c.get(t, url, "X-Auth-Token", token).is(401).has("error/code", 401).has("error/title", "Unauthorized")
			assert.Contains(t, r.header.Get("WWW-Authenticate"), "Keystone uri=")
		}
	}
}

func (c *cloud) testChangedCredentials(t *testing.T) {
	credential := c.logins[openstacktest.AuthApplicationCredential]
	token := c.login(t, credential).is(201).token()
	c.revokeApplicationCredential()
	c.login(t, credential).is(404)
	c.login(t, c.logins[openstacktest.AuthApplicationCredentialByName]).is(401)
	c.get(t, c.nova+"/servers", "X-Auth-Token", token).is(401)

	auth := c.logins[openstacktest.AuthPassword]
	token = c.login(t, auth).is(201).token()
	c.setPassword("changed")
	c.login(t, auth).is(401)
	c.get(t, c.nova+"/servers", "X-Auth-Token", token).is(401)
	auth.Password = "changed"
	c.login(t, auth).is(201)
}
