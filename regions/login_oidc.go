package regions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/openstack/rest"
	"github.com/regionstack/regionstack/internal/transport"
)

// oidcLogin logs in through an OpenID Connect provider. A session makes one login at a time, so it needs no lock.
type oidcLogin struct {
	region   *Region
	auth     config.Auth
	base     http.RoundTripper
	keystone *gophercloud.ProviderClient
	// transports holds one for each of the provider's hosts, so that a breaker outlasts a login.
	transports map[string]*transport.Transport
}

// login gets a token of the provider, trades that for an unscoped token of Keystone, and that for one of the project.
func (o *oidcLogin) login(ctx context.Context) (*token, error) {
	bearer, err := o.providerToken(ctx)
	if err != nil {
		return nil, err
	}
	oidc := o.auth.OIDC
	endpoint := identityURL(o.auth.URL).String()
	federation := endpoint + "OS-FEDERATION/identity_providers/" + url.PathEscape(oidc.IdentityProvider) +
		"/protocols/" + url.PathEscape(oidc.Protocol) + "/auth"
	reply, err := o.keystone.Request(ctx, http.MethodPost, federation, &gophercloud.RequestOpts{ //nolint:bodyclose // gophercloud closes it.
		MoreHeaders: map[string]string{"Authorization": "Bearer " + string(bearer)},
		OkCodes:     []int{http.StatusOK, http.StatusCreated},
	})
	if err != nil {
		return nil, explainLogin(err, endpoint, "auth-url, the names of the identity provider and protocol, and that the provider's token is valid")
	}
	unscoped := reply.Header.Get("X-Subject-Token")
	if unscoped == "" {
		return nil, errors.New("login: the reply holds no token: check that auth-url is Keystone's, and that it knows the identity provider")
	}
	return login(ctx, o.keystone, endpoint, withToken(o.auth, config.Secret(unscoped)))
}

func (o *oidcLogin) providerToken(ctx context.Context) (config.Secret, error) {
	oidc := o.auth.OIDC
	if oidc.AuthType == config.AuthOIDCAccessToken {
		return oidc.AccessToken, nil
	}
	endpoint, err := o.tokenEndpoint(ctx)
	if err != nil {
		return "", err
	}

	// Left to itself, oauth2 tries both styles, and a wrong password would count twice towards a lockout.
	style := oauth2.AuthStyleInHeader
	if oidc.ClientSecret == "" {
		style = oauth2.AuthStyleInParams
	}
	scopes := strings.Fields(cmp.Or(oidc.Scope, "openid profile"))
	ctx = context.WithValue(ctx, oauth2.HTTPClient, &o.clientFor(endpoint).HTTPClient)
	var issued *oauth2.Token
	if oidc.AuthType == config.AuthOIDCPassword {
		client := oauth2.Config{
			ClientID: oidc.ClientID, ClientSecret: string(oidc.ClientSecret), Scopes: scopes,
			Endpoint: oauth2.Endpoint{TokenURL: endpoint.String(), AuthStyle: style},
		}
		issued, err = client.PasswordCredentialsToken(ctx, o.auth.Username, string(o.auth.Password))
	} else {
		client := clientcredentials.Config{
			ClientID: oidc.ClientID, ClientSecret: string(oidc.ClientSecret), Scopes: scopes, TokenURL: endpoint.String(), AuthStyle: style,
		}
		issued, err = client.Token(ctx)
	}
	if err != nil {
		return "", explainGrant(err, endpoint)
	}

	tokenType := cmp.Or(oidc.TokenType, "access_token")
	bearer, _ := issued.Extra(tokenType).(string)
	if bearer == "" {
		return "", fmt.Errorf("%w: the identity provider at %s gave no %s: check the type of token and the scope", ErrLoginRefused, endpoint, tokenType)
	}
	return config.Secret(bearer), nil
}

func (o *oidcLogin) tokenEndpoint(ctx context.Context) (*url.URL, error) {
	if o.auth.OIDC.TokenEndpoint != "" {
		return parseEndpoint("token", o.auth.OIDC.TokenEndpoint)
	}
	discovery, err := parseEndpoint("discovery", o.auth.OIDC.DiscoveryEndpoint)
	if err != nil {
		return nil, err
	}
	var document struct {
		TokenEndpoint string `json:"token_endpoint"`
	}
	opts := &gophercloud.RequestOpts{JSONResponse: &document}
	_, err = o.clientFor(discovery).Request(ctx, http.MethodGet, discovery.String(), opts) //nolint:bodyclose // gophercloud closes it.
	if status := rest.Status(rest.Explain(err)); status != 0 {
		return nil, fmt.Errorf("login: the discovery endpoint %s answers %d %s", discovery, status, http.StatusText(status))
	}
	if err != nil {
		return nil, fmt.Errorf("login: reading the discovery document: %w", err)
	}

	endpoint, err := url.Parse(document.TokenEndpoint)
	switch {
	case err != nil || endpoint.Host == "":
		return nil, fmt.Errorf("login: the document at %s names no token endpoint: check the discovery endpoint", discovery)
	case discovery.Scheme == "https" && endpoint.Scheme != "https":
		return nil, fmt.Errorf("login: the document at %s names a token endpoint without TLS: if that is meant, set it in the config", discovery)
	}
	return endpoint, nil
}

// clientFor returns a client that reaches only the host of address.
func (o *oidcLogin) clientFor(address *url.URL) *gophercloud.ProviderClient {
	root := &url.URL{Scheme: address.Scheme, Host: address.Host, Path: "/"}
	if o.transports[root.String()] == nil {
		o.transports[root.String()] = o.region.newTransport("oidc", root, o.base)
	}
	return o.region.newProvider(o.transports[root.String()])
}

var oauthErrorCode = regexp.MustCompile(`^(invalid|unauthorized|unsupported|access)_[a-z_]{1,20}$`)

// explainGrant leaves the provider's message out, since that may quote the request.
func explainGrant(err error, endpoint *url.URL) error {
	refused, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return fmt.Errorf("login at the identity provider: %w", err)
	}
	status := refused.Response.StatusCode
	answer := fmt.Sprintf("%d %s", status, http.StatusText(status))
	if oauthErrorCode.MatchString(refused.ErrorCode) {
		answer += " (" + refused.ErrorCode + ")"
	}
	if isTemporary(status) {
		return fmt.Errorf("login at %s: %s", endpoint, answer)
	}
	return fmt.Errorf("%w by the identity provider at %s with %s: check the client, its secret, the scope and any user", ErrLoginRefused, endpoint, answer)
}
