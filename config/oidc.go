package config

import (
	"slices"
	"strings"
)

// OIDC is a login through an OpenID Connect provider. Keystone takes that
// provider's token in place of a password.
type OIDC struct {
	// AuthType is one of the three AuthOIDC methods. Empty means that OpenID Connect is not used.
	AuthType AuthMethod
	// IdentityProvider and Protocol are the names under which Keystone knows the provider.
	IdentityProvider, Protocol string

	// TokenEndpoint is the provider's URL for tokens. Without it, the URL is
	// read from the document at DiscoveryEndpoint.
	TokenEndpoint, DiscoveryEndpoint string
	// ClientID names the client at the provider. A public client has no ClientSecret.
	ClientID     string
	ClientSecret Secret
	// Scope lists the scopes to ask for, separated by blanks. Empty means "openid profile".
	Scope string
	// TokenType says which of the provider's tokens Keystone gets: "access_token",
	// which empty means too, or "id_token".
	TokenType string

	// AccessToken is a token that the provider has issued already, for AuthOIDCAccessToken.
	AccessToken Secret
}

func isOIDC(method AuthMethod) bool {
	return slices.Contains([]AuthMethod{AuthOIDCClientCredentials, AuthOIDCPassword, AuthOIDCAccessToken}, method)
}

// oidcKeys are keys of [Global].
func oidcKeys(o *OIDC) []key {
	return []key{
		{"oidc-auth-type", text(&o.AuthType), 0, "",
			"Log in through OpenID Connect: v3oidcclientcredentials, v3oidcpassword or v3oidcaccesstoken. It wins over other logins."},
		{"oidc-identity-provider", text(&o.IdentityProvider), 0, "", "Keystone's name for the OpenID Connect provider."},
		{"oidc-protocol", text(&o.Protocol), 0, "", "Keystone's name for the protocol, often openid."},
		{"oidc-discovery-endpoint", text(&o.DiscoveryEndpoint), 0, "", "The URL of the provider's discovery document."},
		{"oidc-token-endpoint", text(&o.TokenEndpoint), 0, "", "The provider's URL for tokens. It wins over the discovery document."},
		{"oidc-client-id", text(&o.ClientID), 0, "", "The client's ID at the provider."},
		{"oidc-client-secret", text(&o.ClientSecret), secret, "", "The client's secret. A public client has none."},
		{"oidc-scope", text(&o.Scope), 0, "openid profile", "The scopes to ask the provider for, separated by blanks."},
		{"oidc-token-type", text(&o.TokenType), 0, "access_token", "Which of the provider's tokens Keystone gets: access_token or id_token."},
		{"oidc-access-token", text(&o.AccessToken), secret, "", "A token that the provider has issued already, for v3oidcaccesstoken."},
	}
}

// oidc reads the keys of an entry whose auth_type is one of OpenID Connect.
func (v *view) oidc() OIDC {
	return OIDC{
		AuthType:          AuthMethod(strings.ToLower(v.get("auth_type"))),
		IdentityProvider:  v.get("identity_provider"),
		Protocol:          v.get("protocol"),
		DiscoveryEndpoint: v.filled("discovery_endpoint"),
		TokenEndpoint:     v.filled("access_token_endpoint"),
		ClientID:          v.get("client_id"),
		ClientSecret:      Secret(v.get("client_secret")),
		Scope:             v.get("openid_scope"),
		TokenType:         v.get("access_token_type"),
		AccessToken:       Secret(v.get("access_token")),
	}
}

func (c checker) oidc(a Auth) {
	o := a.OIDC
	if !isOIDC(o.AuthType) {
		c.fail("oidc-auth-type", "is missing or unknown; use %s, %s or %s, or remove the keys of OpenID Connect",
			AuthOIDCClientCredentials, AuthOIDCPassword, AuthOIDCAccessToken)
		return
	}
	require := func(key, value, what string) {
		if value == "" {
			c.fail(key, "is missing; %s needs %s", o.AuthType, what)
		}
	}
	require("oidc-identity-provider", o.IdentityProvider, "Keystone's name for the provider")
	require("oidc-protocol", o.Protocol, "Keystone's name for the protocol, often openid")
	require("tenant-id", a.ProjectID+a.ProjectName+a.TrustID, "a project, in tenant-id or tenant-name")
	c.project(a)
	if o.AuthType == AuthOIDCAccessToken {
		require("oidc-access-token", string(o.AccessToken), "a token of the provider")
		return
	}

	require("oidc-client-id", o.ClientID, "the client's ID at the provider")
	require("oidc-discovery-endpoint", o.DiscoveryEndpoint+o.TokenEndpoint, "the provider's URL, here or in oidc-token-endpoint")
	if o.AuthType == AuthOIDCPassword {
		require("username", a.Username, "the user's name at the provider")
		require("password", string(a.Password), "the user's password at the provider")
	} else {
		require("oidc-client-secret", string(o.ClientSecret), "the client's secret")
	}
	oneOf(c, "oidc-token-type", o.TokenType, "access_token", "id_token")
	c.providerURL("oidc-discovery-endpoint", o.DiscoveryEndpoint)
	c.providerURL("oidc-token-endpoint", o.TokenEndpoint)
}

// providerURL allows a query, in which some providers name a policy.
func (c checker) providerURL(key, value string) {
	if value != "" {
		withoutQuery, _, _ := strings.Cut(value, "?")
		c.url(key, withoutQuery)
	}
}
