package keystone

import (
	"net/http"
	"strings"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

// The names under which Keystone knows the identity provider.
const (
	providerName = "sso"
	protocolName = "openid"
)

// IdentityProvider is what Keystone needs of an OpenID Connect provider.
type IdentityProvider interface {
	IsValid(token string) bool
}

// FederatedLogin returns a login to the project "demo" through the identity provider.
// It adds Keystone's names for the provider to the given settings.
func (k *Service) FederatedLogin(method config.AuthMethod, settings config.OIDC) config.Auth {
	settings.AuthType, settings.IdentityProvider, settings.Protocol = method, providerName, protocolName
	return config.Auth{URL: k.opts.URL(), ProjectName: k.demo.project.name, ProjectDomainName: domainName, OIDC: settings}
}

// federatedLogin trades a token of the identity provider for an unscoped one.
func (k *Service) federatedLogin(c *api.Call) api.Reply {
	provider, protocol := c.Args[0], c.Args[1]
	scheme, bearer, _ := strings.Cut(c.Header.Get("Authorization"), " ")
	switch {
	case !strings.EqualFold(scheme, "Bearer") || !k.opts.IdentityProvider.IsValid(bearer):
		return k.Unauthorized(c)
	case provider != providerName:
		return Error(http.StatusNotFound, "Could not find Identity Provider: "+provider+".")
	case protocol != protocolName:
		return Error(http.StatusNotFound, "Could not find federated protocol "+protocol+" for Identity Provider: "+provider+".")
	}
	return k.tokenReply(c, http.StatusCreated, k.issue(&token{user: k.federated, methods: []string{protocol}}))
}

func (k *Service) federatedUserView() api.Object {
	return api.Object{
		"id": k.federated.id, "name": k.federated.name, "domain": api.Object{"id": "Federated", "name": "Federated"},
		"OS-FEDERATION": api.Object{
			"identity_provider": api.Object{"id": providerName}, "protocol": api.Object{"id": protocolName}, "groups": []api.Object{},
		},
	}
}
