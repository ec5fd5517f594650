package keystone

import (
	"crypto/rand"
	"maps"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

// ProjectID returns the ID of the project "demo".
func (k *Service) ProjectID() string { return k.demo.project.id }

// OtherProjectID returns the ID of the project "other".
func (k *Service) OtherProjectID() string { return k.other.project.id }

// UserID returns the ID of the user "demo".
func (k *Service) UserID() string { return k.demo.id }

// User returns the name and the present password of the user "demo".
func (k *Service) User() (name, password string) { return k.demo.name, k.demo.password }

// PasswordLogin returns the login of the user "demo".
func (k *Service) PasswordLogin() config.Auth { return k.passwordLogin(k.demo) }

// OtherProjectLogin returns the login of the user "other".
func (k *Service) OtherProjectLogin() config.Auth { return k.passwordLogin(k.other) }

func (k *Service) passwordLogin(u *user) config.Auth {
	return config.Auth{
		URL: k.opts.URL(), Username: u.name, UserDomainName: domainName, Password: config.Secret(u.password),
		ProjectName: u.project.name, ProjectDomainName: domainName,
	}
}

// CredentialLogin returns the login by the ID of demo's application credential.
func (k *Service) CredentialLogin() config.Auth {
	return config.Auth{URL: k.opts.URL(), ApplicationCredentialID: k.credential.id, ApplicationCredentialSecret: config.Secret(k.credential.secret)}
}

// NamedCredentialLogin returns the login by the name of demo's application credential.
func (k *Service) NamedCredentialLogin() config.Auth {
	return config.Auth{
		URL: k.opts.URL(), Username: k.demo.name, UserDomainName: domainName,
		ApplicationCredentialName: k.credential.name, ApplicationCredentialSecret: config.Secret(k.credential.secret),
	}
}

// TrustLogin returns the login of the user "trustee", with demo's trust.
func (k *Service) TrustLogin() config.Auth {
	return config.Auth{URL: k.opts.URL(), UserID: k.trustee.id, Password: config.Secret(k.trustee.password), TrustID: k.trustID}
}

// TokenLogin issues a token to the user "demo", and returns the login with it.
func (k *Service) TokenLogin() config.Auth {
	id := k.issue(&token{user: k.demo, project: k.demo.project, methods: []string{"password"}})
	return config.Auth{URL: k.opts.URL(), Token: config.Secret(id), ProjectID: k.demo.project.id}
}

// RevokeTokens ends every token.
func (k *Service) RevokeTokens() { clear(k.tokens) }

// SetPassword changes the password of the user "demo", and revokes that user's tokens.
func (k *Service) SetPassword(password string) {
	k.demo.password = password
	maps.DeleteFunc(k.tokens, func(_ string, t *token) bool { return t.user == k.demo })
}

// ReplaceApplicationCredential deletes the application credential with its tokens, and makes a new one of the same name.
func (k *Service) ReplaceApplicationCredential() {
	k.credential = newCredential()
	maps.DeleteFunc(k.tokens, func(_ string, t *token) bool { return t.credential != nil })
}

func newCredential() *credential {
	return &credential{id: api.NewHexID(), name: "demo-credential", secret: rand.Text()}
}
