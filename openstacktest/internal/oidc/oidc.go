// Package oidc is the fake's OpenID Connect identity provider. It has one user,
// a confidential client and a public one. Its tokens are opaque, and no JWTs.
package oidc

import (
	"crypto/rand"
	"time"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

// The paths of the provider's two calls.
const (
	DiscoveryPath = "/.well-known/openid-configuration"
	TokenPath     = "/token"
)

const (
	confidentialClient = "demo-client"
	publicClient       = "public-client"

	clientCredentialsGrant = "client_credentials"
	passwordGrant          = "password"
)

// Options describes the provider of one installation.
type Options struct {
	TokenTTL time.Duration
	// URL returns the provider's own URL.
	URL func() string
	// User returns the name and the present password of the one user.
	User func() (name, password string)
}

// Service is the identity provider of one installation.
type Service struct {
	opts         Options
	clientSecret string
	expiries     map[string]time.Time // by token
}

// New returns a provider that has issued no token.
func New(opts Options) *Service {
	return &Service{opts: opts, clientSecret: rand.Text(), expiries: map[string]time.Time{}}
}

// Client returns the settings of the confidential client.
func (p *Service) Client() config.OIDC {
	return config.OIDC{DiscoveryEndpoint: p.opts.URL() + DiscoveryPath, ClientID: confidentialClient, ClientSecret: config.Secret(p.clientSecret)}
}

// SetClientSecret changes the secret of the confidential client. Its tokens stay valid.
func (p *Service) SetClientSecret(secret string) { p.clientSecret = secret }

// IssueToken returns a new token.
func (p *Service) IssueToken() string {
	token := rand.Text()
	p.expiries[token] = time.Now().Add(p.opts.TokenTTL)
	return token
}

// IsValid reports whether the provider has issued a token, and it has not expired.
func (p *Service) IsValid(token string) bool { return time.Now().Before(p.expiries[token]) }

// API returns the provider's API.
func (p *Service) API() api.Definition {
	return api.Definition{
		Name: "oidc", NeedsNoToken: true,
		Routes: []api.Route{api.Get(DiscoveryPath, p.discover), api.Post(TokenPath, p.grant)},
	}
}

func (p *Service) discover(*api.Call) api.Reply {
	return api.OK(api.Object{
		"issuer":                                p.opts.URL(),
		"token_endpoint":                        p.opts.URL() + TokenPath,
		"grant_types_supported":                 []string{clientCredentialsGrant, passwordGrant},
		"token_endpoint_auth_methods_supported": []string{"client_secret_basic", "client_secret_post", "none"},
	})
}
