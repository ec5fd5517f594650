package oidc

import (
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

// grant serves the token endpoint of RFC 6749.
func (p *Service) grant(c *api.Call) api.Reply {
	c.ReplyHeader.Set("Cache-Control", "no-store")
	form, err := url.ParseQuery(string(c.Body))
	if err != nil || !strings.HasPrefix(c.Header.Get("Content-Type"), "application/x-www-form-urlencoded") {
		return badRequest("invalid_request", "The body must be a form.")
	}
	client, refusal := p.authenticateClient(c, form)
	if refusal.IsError() {
		return refusal
	}
	if refusal := p.checkGrant(client, form); refusal.IsError() {
		return refusal
	}
	return api.OK(api.Object{
		"access_token": p.IssueToken(), "id_token": p.IssueToken(), "token_type": "Bearer",
		"expires_in": int(p.opts.TokenTTL / time.Second),
	})
}

// authenticateClient returns the ID of the client, which names itself by HTTP Basic or in the form.
func (p *Service) authenticateClient(c *api.Call, form url.Values) (id string, refusal api.Reply) {
	id, secret, isBasic := (&http.Request{Header: c.Header}).BasicAuth()
	switch {
	case isBasic && form.Has("client_secret"):
		return "", badRequest("invalid_request", "The client must authenticate in one way only.")
	case isBasic:
		// Both are form-encoded within the header. One that is malformed comes back empty, and fails below.
		id, _ = url.QueryUnescape(id)
		secret, _ = url.QueryUnescape(secret)
	default:
		id, secret = form.Get("client_id"), form.Get("client_secret")
	}
	isConfidential := id == confidentialClient && secret != "" && secret == p.clientSecret
	isPublic := id == publicClient && secret == ""
	if isConfidential || isPublic {
		return id, api.Reply{}
	}
	c.ReplyHeader.Set("WWW-Authenticate", `Basic realm="openstacktest"`)
	return "", refuse(http.StatusUnauthorized, "invalid_client", "The client is unknown, or its secret is wrong.")
}

func (p *Service) checkGrant(client string, form url.Values) api.Reply {
	switch form.Get("grant_type") {
	case "":
		return badRequest("invalid_request", "The grant_type is missing.")
	case clientCredentialsGrant:
		if client == publicClient {
			return badRequest("unauthorized_client", "A public client cannot use this grant.")
		}
	case passwordGrant:
		if form.Get("username") == "" || form.Get("password") == "" {
			return badRequest("invalid_request", "The username or the password is missing.")
		}
		if name, password := p.opts.User(); form.Get("username") != name || form.Get("password") != password {
			return badRequest("invalid_grant", "The username or the password is wrong.")
		}
	default:
		return badRequest("unsupported_grant_type", "Only client_credentials and password are supported.")
	}
	return api.Reply{}
}

func badRequest(code, description string) api.Reply {
	return refuse(http.StatusBadRequest, code, description)
}

func refuse(status int, code, description string) api.Reply {
	return api.Reply{Status: status, Body: api.Object{"error": code, "error_description": description}}
}
