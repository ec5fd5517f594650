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
)

// Auth returns a login that works now at the region's Keystone. For AuthToken it
// issues a new token.
func (r *Region) Auth(mode AuthMode) config.Auth {
	defer r.lock()()
	switch k := r.installation.keystone; mode {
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
	}
	panic(fmt.Sprintf("openstacktest: unknown AuthMode %q", mode))
}

// ProjectID returns the ID of the project "demo", which holds what a test adds.
func (r *Region) ProjectID() string { return r.installation.keystone.ProjectID() }

// OtherProjectID returns the ID of the project that AuthOtherProject logs in to.
func (r *Region) OtherProjectID() string { return r.installation.keystone.OtherProjectID() }

// RevokeTokens ends, at once, every token of the region's Keystone.
func (r *Region) RevokeTokens() {
	defer r.lock()()
	r.installation.keystone.RevokeTokens()
}

// SetPassword changes the password of the AuthPassword login. Like Keystone, it
// revokes that user's tokens.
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
