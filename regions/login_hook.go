package regions

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"

	"github.com/regionstack/regionstack/config"
)

// LoginRequest is what [Options].Login gets.
type LoginRequest struct {
	// Region has the region's settings, with any credentials that the config holds.
	Region config.Region
	// Extra has the config's extra keys. When Reload brings new ones, a login is tried with them.
	Extra config.ExtraKeys
	// Client has the region's TLS settings, and Options.WrapTransport. It adds no token.
	Client *http.Client
}

// Token is what [Options].Login returns. If it has only an ID, Keystone is asked
// for the rest, and scopes the token to the config's project if that names one.
// For a cloud without Keystone, set all fields.
type Token struct {
	// ID is sent to each service as X-Auth-Token.
	ID config.Secret
	// ProjectID is the project that the token is for.
	ProjectID string
	// ExpiresAt is when the token ends, by this machine's clock.
	ExpiresAt time.Time
	// Catalog lists the services. It may lack those that have a URL in the region's Endpoints.
	Catalog []tokens.CatalogEntry
}

var errLoginHangs = errors.New("login: Options.Login did not return")

// hookLogin logs in through Options.Login.
type hookLogin struct {
	region *Region
	who    identity
	base   http.RoundTripper
	// withKeystone logs in with the given credentials, and fromConfig with the region's own.
	withKeystone func(context.Context, config.Auth) (*token, error)
	fromConfig   loginFunc
}

func (h *hookLogin) login(ctx context.Context) (*token, error) {
	got, err := h.call(ctx)
	hasOnlyID := got.ProjectID == "" && got.ExpiresAt.IsZero() && len(got.Catalog) == 0
	switch {
	case err != nil:
		return nil, err
	case hasOnlyID && got.ID != "":
		return h.withKeystone(ctx, withToken(h.who.auth, got.ID))
	case hasOnlyID && h.who.auth.External:
		return nil, fmt.Errorf("%w: Options.Login returned no token, and the config has no credentials", ErrLoginRefused)
	case hasOnlyID:
		return h.fromConfig(ctx)
	case got.ID == "" || got.ProjectID == "" || got.ExpiresAt.IsZero():
		return nil, errors.New("login: Options.Login must return a Token with only an ID, or with an ID, a ProjectID and ExpiresAt")
	}
	return got.token(), nil
}

// call gives up after read-timeout, even if the hook ignores its context.
func (h *hookLogin) call(ctx context.Context) (Token, error) {
	settings := *h.region.settings.Load()
	settings.Auth = h.who.auth
	settings.TLS = h.who.tls
	ctx, cancel := context.WithTimeout(ctx, settings.ReadTimeout)
	defer cancel()

	type outcome struct {
		token Token
		err   error
	}
	done := make(chan outcome, 1)
	go func() {
		got, err := h.region.opts.Login(ctx, LoginRequest{Region: settings, Extra: h.who.extra, Client: &http.Client{Transport: h.base}})
		done <- outcome{got, err}
	}()
	var got outcome
	select {
	case got = <-done:
	case <-ctx.Done():
	}

	// Only the text of the hook's error is kept. A 404 in it must not pass for that of a server.
	switch {
	case ctx.Err() != nil:
		return Token{}, fmt.Errorf("%w within %s (read-timeout)", errLoginHangs, settings.ReadTimeout)
	case errors.Is(got.err, ErrLoginRefused):
		return Token{}, refusal(got.err.Error())
	case got.err != nil:
		return Token{}, errors.New("login: " + got.err.Error())
	}
	return got.token, nil
}

// refusal is an ErrLoginRefused with a text of its own.
type refusal string

func (r refusal) Error() string { return string(r) }

func (refusal) Unwrap() error { return ErrLoginRefused }

func (t Token) token() *token {
	// Callers of GetAuthResult expect a reply of Keystone.
	type description struct {
		ExpiresAt time.Time             `json:"expires_at"`
		Project   tokens.Project        `json:"project"`
		Catalog   []tokens.CatalogEntry `json:"catalog"`
	}
	var result tokens.CreateResult
	result.Body = map[string]description{"token": {t.ExpiresAt, tokens.Project{ID: t.ProjectID}, t.Catalog}}
	return newToken(t.ID, t.ProjectID, slices.Clone(t.Catalog), result, time.Until(t.ExpiresAt))
}
