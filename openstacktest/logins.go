package openstacktest

import (
	"crypto/rand"
	"fmt"
	"maps"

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
	k := r.keystone
	auth := config.Auth{URL: r.URL(Identity)}
	switch mode {
	case AuthPassword, AuthOtherProject:
		u := k.demo
		if mode == AuthOtherProject {
			u = k.other
		}
		auth.Username, auth.UserDomainName, auth.Password = u.name, domainName, config.Secret(u.password)
		auth.ProjectName, auth.ProjectDomainName = u.project.name, domainName
	case AuthApplicationCredential:
		auth.ApplicationCredentialID, auth.ApplicationCredentialSecret = k.credential.id, config.Secret(k.credential.secret)
	case AuthApplicationCredentialByName:
		auth.Username, auth.UserDomainName = k.demo.name, domainName
		auth.ApplicationCredentialName, auth.ApplicationCredentialSecret = k.credential.name, config.Secret(k.credential.secret)
	case AuthTrust:
		auth.UserID, auth.Password, auth.TrustID = k.trustee.id, config.Secret(k.trustee.password), k.trustID
	case AuthToken:
		auth.Token = config.Secret(k.issue(&token{user: k.demo, project: k.demo.project, methods: []string{"password"}}))
		auth.ProjectID = k.demo.project.id
	default:
		panic(fmt.Sprintf("openstacktest: unknown AuthMode %q", mode))
	}
	return auth
}

// ProjectID returns the ID of the project "demo", which holds what a test adds.
func (r *Region) ProjectID() string { return r.keystone.demo.project.id }

// OtherProjectID returns the ID of the project that AuthOtherProject logs in to.
func (r *Region) OtherProjectID() string { return r.keystone.other.project.id }

// RevokeTokens ends, at once, every token of the region's Keystone.
func (r *Region) RevokeTokens() {
	defer r.lock()()
	clear(r.keystone.tokens)
}

// SetPassword changes the password of the AuthPassword login. Like Keystone, it
// revokes that user's tokens.
func (r *Region) SetPassword(password string) {
	defer r.lock()()
	k := r.keystone
	k.demo.password = password
	maps.DeleteFunc(k.tokens, func(_ string, t *token) bool { return t.user == k.demo })
}

// RevokeApplicationCredential deletes the application credential, which ends
// its tokens. Auth then returns a new one of the same name.
func (r *Region) RevokeApplicationCredential() {
	defer r.lock()()
	k := r.keystone
	k.credential = newCredential()
	maps.DeleteFunc(k.tokens, func(_ string, t *token) bool { return t.credential != nil })
}

func newCredential() *credential {
	return &credential{id: newHexID(), name: "demo-credential", secret: rand.Text()}
}

// DropFromCatalog leaves the region's endpoints of a service out of the catalog
// until restore is called. The service itself keeps running.
func (r *Region) DropFromCatalog(service Service) (restore func()) {
	entry := catalogEntry{r, r.endpoint(service)}
	set := func(dropped bool) {
		defer r.lock()()
		r.keystone.dropped[entry] = dropped
	}
	set(true)
	return func() { set(false) }
}
