package regions

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/errkind"
	"github.com/regionstack/regionstack/internal/openstack/rest"
)

// token is the result of a login. Only rejected changes, under the session's lock.
type token struct {
	id      config.Secret
	project string
	catalog []tokens.CatalogEntry
	// result describes the token, and does not hold it.
	result gophercloud.AuthResult

	obtained, renewAt, expires time.Time
	rejected                   bool
}

// isValid is false for nil. The caller holds the session's lock.
func (t *token) isValid() bool { return t != nil && !t.rejected && time.Now().Before(t.expires) }

// loginResult is a token that was created or validated.
type loginResult interface {
	gophercloud.AuthResult
	ExtractInto(any) error
}

func login(ctx context.Context, provider *gophercloud.ProviderClient, endpoint string, auth config.Auth) (*token, error) {
	keystone := &gophercloud.ServiceClient{ProviderClient: provider, Endpoint: endpoint}
	opts := authOptions(auth)

	var result loginResult
	var reply gophercloud.Result
	if auth.Method() == config.AuthToken && opts.Scope == nil {
		// Without the second header, Keystone answers 404 for a token that has access rules.
		keystone.MoreHeaders = map[string]string{"X-Auth-Token": opts.TokenID, "OpenStack-Identity-Access-Rules": "1.0"}
		validated := tokens.Get(ctx, keystone, opts.TokenID)
		result, reply = validated, validated.Result
	} else {
		created := tokens.Create(ctx, keystone, opts)
		result, reply = created, created.Result
	}
	if reply.Err != nil {
		return nil, explainLogin(reply.Err, endpoint, fmt.Sprintf("auth-url, the %s and its project", auth.Method()))
	}
	return readToken(result, reply.Header)
}

// explainLogin leaves Keystone's message out, since one about a malformed
// request quotes the request. A 404 is text only, lest it pass for that of a server.
func explainLogin(err error, endpoint, toCheck string) error {
	switch status := rest.Status(rest.Explain(err)); {
	case status == 0:
		return fmt.Errorf("login: %w", err)
	case status < http.StatusBadRequest:
		return fmt.Errorf("login at %s: %d %s, which Keystone does not answer: check auth-url and its proxy",
			endpoint, status, http.StatusText(status))
	case isTemporary(status):
		return errkind.With(fmt.Errorf("login at %s: %d %s", endpoint, status, http.StatusText(status)), errkind.Status(status))
	default:
		return fmt.Errorf("%w by %s with %d %s: check %s", ErrLoginRefused, endpoint, status, http.StatusText(status), toCheck)
	}
}

// isTemporary reports whether a status says nothing about the credentials.
func isTemporary(status int) bool {
	return status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
}

func readToken(result loginResult, header http.Header) (*token, error) {
	var body struct {
		ExpiresAt time.Time             `json:"expires_at"`
		Project   tokens.Project        `json:"project"`
		Catalog   []tokens.CatalogEntry `json:"catalog"`
	}
	id, err := result.ExtractTokenID()
	if err != nil || id == "" || result.ExtractInto(&body) != nil {
		return nil, errors.New("login: the reply holds no token: check that auth-url is Keystone's")
	}
	if body.Project.ID == "" {
		return nil, fmt.Errorf("%w: it has no project: set tenant-id or tenant-name", ErrLoginRefused)
	}

	// Keystone's clock may differ from ours, so only the length of life is taken.
	theirs, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		theirs = time.Now()
	}
	return newToken(config.Secret(id), body.Project.ID, body.Catalog, withoutToken(result), body.ExpiresAt.Sub(theirs)), nil
}

func newToken(id config.Secret, project string, catalog []tokens.CatalogEntry, result gophercloud.AuthResult, life time.Duration) *token {
	now := time.Now()
	life = max(life, catalogRefresh)
	return &token{
		id: id, project: project, catalog: catalog, result: result,
		obtained: now, renewAt: now.Add(life / 5 * 4), expires: now.Add(life),
	}
}

// withToken returns a login by token, with the scope of another login.
func withToken(a config.Auth, id config.Secret) config.Auth {
	a.External = false
	a.OIDC = config.OIDC{}
	a.Token = id
	return a
}

// withoutToken drops the reply's headers, among which is the token. It keeps
// the result's type, on which callers of GetAuthResult switch.
func withoutToken(result loginResult) gophercloud.AuthResult {
	switch r := result.(type) {
	case tokens.CreateResult:
		r.Header = nil
		return r
	case tokens.GetResult:
		r.Header = nil
		return r
	}
	return nil
}

// authOptions holds the fields of one method only. Given more, gophercloud
// refuses, or sends a password with no scope.
func authOptions(a config.Auth) *gophercloud.AuthOptions {
	opts := &gophercloud.AuthOptions{}
	setUser := func() {
		opts.UserID = a.UserID
		if a.UserID == "" {
			opts.Username = a.Username
			opts.DomainID, opts.DomainName = idOrName(a.UserDomainID, a.UserDomainName)
		}
	}
	switch a.Method() {
	case config.AuthApplicationCredential:
		opts.ApplicationCredentialSecret = string(a.ApplicationCredentialSecret)
		opts.ApplicationCredentialID, opts.ApplicationCredentialName = idOrName(a.ApplicationCredentialID, a.ApplicationCredentialName)
		if opts.ApplicationCredentialID == "" {
			setUser()
		}
		return opts
	case config.AuthToken:
		opts.TokenID = string(a.Token)
	case config.AuthPassword:
		opts.Password = string(a.Password)
		setUser()
	}

	switch {
	case a.TrustID != "":
		opts.Scope = &gophercloud.AuthScope{TrustID: a.TrustID}
	case a.ProjectID != "":
		opts.Scope = &gophercloud.AuthScope{ProjectID: a.ProjectID}
	case a.ProjectName != "":
		opts.Scope = &gophercloud.AuthScope{ProjectName: a.ProjectName}
		opts.Scope.DomainID, opts.Scope.DomainName = idOrName(a.ProjectDomainID, a.ProjectDomainName)
	}
	return opts
}

func idOrName(id, name string) (string, string) {
	if id != "" {
		return id, ""
	}
	return "", name
}
