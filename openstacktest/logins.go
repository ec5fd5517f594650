package openstacktest

import (
	"fmt"

	"github.com/regionstack/regionstack/config"
)

// AuthMode is a way to log in.
type AuthMode string

// The ways to log in. All but AuthOtherProject lead to the project "demo".
const (
	AuthPassword                    AuthMode = "password"
	AuthApplicationCredential       AuthMode = "application-credential"
	AuthApplicationCredentialByName AuthMode = "application-credential-by-name"
	AuthTrust                       AuthMode = "trust"
	AuthToken                       AuthMode = "token"
	// AuthOtherProject is the password of another user, in the project "other".
	AuthOtherProject AuthMode = "other-project"

	// AuthOIDCClientCredentials is the secret of a client at the IdentityProvider.
	AuthOIDCClientCredentials AuthMode = "oidc-client-credentials"
	// AuthOIDCPassword is a user's password at the IdentityProvider, with the same
	// client. It also works with the ClientID "public-client" and no ClientSecret.
	AuthOIDCPassword AuthMode = "oidc-password"
	// AuthOIDCAccessToken is a token of the IdentityProvider, which lasts for Options.TokenTTL.
	AuthOIDCAccessToken AuthMode = "oidc-access-token"
)

// Auth returns a login that works now at the region's Keystone. For AuthToken and
// AuthOIDCAccessToken it issues a new token.
func (r *Region) Auth(mode AuthMode) config.Auth {
	defer r.lock()()
	switch k, provider := r.installation.keystone, r.installation.provider; mode {
	case AuthPassword:
		return k.PasswordLogin()
	case AuthOtherProject:
		return k.OtherProjectLogin()
	case AuthApplicationCredential:
		return k.CredentialLogin()
	case AuthApplicationCredentialByName:
		return k.NamedCredentialLogin()
	case AuthTrust:
		return k.TrustLogin()
	case AuthToken:
		return k.TokenLogin()
	case AuthOIDCClientCredentials:
		return k.FederatedLogin(config.AuthOIDCClientCredentials, provider.Client())
	case AuthOIDCPassword:
		auth := k.FederatedLogin(config.AuthOIDCPassword, provider.Client())
		name, password := k.User()
		auth.Username, auth.Password = name, config.Secret(password)
		return auth
	case AuthOIDCAccessToken:
		return k.FederatedLogin(config.AuthOIDCAccessToken, config.OIDC{AccessToken: config.Secret(provider.IssueToken())})
	}
	panic(fmt.Sprintf("openstacktest: unknown AuthMode %q", mode))
}

// ProjectID returns the ID of the project "demo", which holds what a test adds.
func (r *Region) ProjectID() string { return r.installation.keystone.ProjectID() }

// OtherProjectID returns the ID of the project that AuthOtherProject logs in to.
func (r *Region) OtherProjectID() string { return r.installation.keystone.OtherProjectID() }

// RevokeTokens ends, at once, every token of the region's Keystone. Those of the IdentityProvider stay valid.
func (r *Region) RevokeTokens() {
	defer r.lock()()
	r.installation.keystone.RevokeTokens()
}

// SetPassword changes the password of the AuthPassword and AuthOIDCPassword logins. Like
// Keystone, it revokes the tokens of the first. Those of the second stay valid until RevokeTokens.
func (r *Region) SetPassword(password string) {
	defer r.lock()()
	r.installation.keystone.SetPassword(password)
}

// RevokeApplicationCredential deletes the application credential, which ends
// its tokens. Auth then returns a new one of the same name.
func (r *Region) RevokeApplicationCredential() {
	defer r.lock()()
	r.installation.keystone.ReplaceApplicationCredential()
}

// SetClientSecret changes the client's secret at the IdentityProvider, which then refuses
// the old one. An empty secret locks the client out. Tokens that were issued stay valid.
func (r *Region) SetClientSecret(secret string) {
	defer r.lock()()
	r.installation.provider.SetClientSecret(secret)
}
