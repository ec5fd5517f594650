// Package keystone is the fake's identity service: users, logins, tokens and the catalog.
package keystone

import (
	"crypto/rand"
	"net/http"
	"time"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

const (
	domainID   = "default"
	domainName = "Default"
)

// Options describes the Keystone of one installation.
type Options struct {
	TokenTTL time.Duration
	// URL returns Keystone's own public URL.
	URL func() string
	// Catalog returns the services as they are now.
	Catalog func() []CatalogService
	// Regions returns the names that the regions have in the catalog.
	Regions          func() []string
	IdentityProvider IdentityProvider
}

// Service is the identity service of one installation.
type Service struct {
	opts Options

	demo, other, trustee *user
	federated            *user       // stands for all who log in through the identity provider
	credential           *credential // demo's
	trustID              string      // from demo to trustee
	tokens               map[string]*token
}

type project struct{ id, name string }

type user struct {
	id, name, password string
	project            *project // the one in which the user has a role, if any
}

type credential struct{ id, name, secret string }

type token struct {
	user            *user
	project         *project // nil if the token is unscoped
	credential      *credential
	trust           bool
	methods         []string
	issued, expires time.Time
}

// New returns a Keystone with the users "demo", "other" and "trustee".
func New(opts Options) *Service {
	newUser := func(name string, p *project) *user { return &user{api.NewHexID(), name, rand.Text(), p} }
	demoProject := &project{api.NewHexID(), "demo"}
	return &Service{
		opts:       opts,
		demo:       newUser("demo", demoProject),
		federated:  newUser("federated", demoProject),
		other:      newUser("other", &project{api.NewHexID(), "other"}),
		trustee:    newUser("trustee", nil),
		credential: newCredential(), trustID: api.NewHexID(),
		tokens: map[string]*token{},
	}
}

// API returns Keystone's API.
func (k *Service) API() api.Definition {
	notFound := api.Reply{Status: http.StatusNotFound, Body: api.HTML("<!doctype html>\n<title>404 Not Found</title>\n<h1>Not Found</h1>\n")}
	return api.Definition{
		Name: "keystone", Version: "/v3", VersionInCatalog: true, NeedsNoToken: true,
		Unversioned: func(c *api.Call) api.Reply {
			if c.Path != "/" {
				return notFound
			}
			return api.Reply{Status: http.StatusMultipleChoices, Body: api.Object{"versions": api.Object{"values": []api.Object{identityVersion(c)}}}}
		},
		VersionDocument: func(c *api.Call) api.Reply { return api.OK(api.Object{"version": identityVersion(c)}) },
		NoSuchPath:      notFound,
		Routes: []api.Route{
			api.Post("/auth/tokens", k.login),
			api.Get("/auth/tokens", k.validateOrRevoke),
			{Method: http.MethodHead, Path: "/auth/tokens", Handle: k.validateOrRevoke},
			api.Delete("/auth/tokens", k.validateOrRevoke),
			api.Get("/auth/catalog", k.getCatalog),
			api.Get("/regions", k.listRegions),
			api.Get("/regions/*", k.getRegion),
			api.Post("/OS-FEDERATION/identity_providers/*/protocols/*/auth", k.federatedLogin),
		},
	}
}

func identityVersion(c *api.Call) api.Object {
	return api.Object{
		"id": "v3.14", "status": "stable", "updated": "2020-04-07T00:00:00Z",
		"links":       []api.Object{api.Link("self", c.Base+"/")},
		"media-types": []api.Object{{"base": "application/json", "type": "application/vnd.openstack.identity-v3+json"}},
	}
}

// Error returns an error in Keystone's shape.
func Error(status int, message string) api.Reply {
	return api.Reply{Status: status, Body: api.Object{"error": api.Object{"code": status, "title": http.StatusText(status), "message": message}}}
}

// Unauthorized is the answer of every service to a bad token or login. It gives no reason.
func (k *Service) Unauthorized(c *api.Call) api.Reply {
	c.ReplyHeader.Set("WWW-Authenticate", `Keystone uri="`+k.opts.URL()+`"`)
	return Error(http.StatusUnauthorized, "The request you have made requires authentication.")
}

func (k *Service) issue(t *token) string {
	t.issued = time.Now()
	if t.expires.IsZero() {
		t.expires = t.issued.Add(k.opts.TokenTTL)
	}
	id := "gAAAAA" + rand.Text()
	k.tokens[id] = t
	return id
}

func (k *Service) validToken(id string) *token {
	if t := k.tokens[id]; t != nil && time.Now().Before(t.expires) {
		return t
	}
	return nil
}

func (k *Service) callersToken(c *api.Call) *token { return k.validToken(c.Header.Get("X-Auth-Token")) }

// Authenticate reports whether a call has a valid token, and sets the call's UserID and ProjectID.
func (k *Service) Authenticate(c *api.Call) bool {
	t := k.callersToken(c)
	if t == nil {
		return false
	}
	c.UserID = t.user.id
	if t.project != nil {
		c.ProjectID = t.project.id
	}
	return true
}

// validateOrRevoke validates or revokes the token in X-Subject-Token.
func (k *Service) validateOrRevoke(c *api.Call) api.Reply {
	id := c.Header.Get("X-Subject-Token")
	caller, subject := k.callersToken(c), k.validToken(id)
	switch {
	case caller == nil:
		return k.Unauthorized(c)
	case subject == nil:
		return Error(http.StatusNotFound, "Failed to validate token")
	case subject.user != caller.user:
		return Error(http.StatusForbidden, "You are not authorized to perform the requested action.")
	case c.Method == http.MethodDelete:
		delete(k.tokens, id)
		return api.Reply{Status: http.StatusNoContent}
	}
	return k.tokenReply(c, http.StatusOK, id)
}

func (k *Service) getCatalog(c *api.Call) api.Reply {
	switch caller := k.callersToken(c); {
	case caller == nil:
		return k.Unauthorized(c)
	case caller.project == nil:
		return Error(http.StatusForbidden, "A project-scoped token is required to produce a service catalog.")
	}
	return api.OK(api.Object{"catalog": k.catalog(), "links": api.Object{"self": c.Base + c.Path}})
}

func (k *Service) tokenReply(c *api.Call, status int, id string) api.Reply {
	const layout = "2006-01-02T15:04:05.000000Z"
	t := k.tokens[id]
	domain := api.Object{"id": domainID, "name": domainName}
	view := api.Object{
		"methods":    t.methods,
		"user":       api.Object{"id": t.user.id, "name": t.user.name, "domain": domain, "password_expires_at": nil},
		"audit_ids":  []string{api.NewHexID()[:22]},
		"issued_at":  t.issued.UTC().Format(layout),
		"expires_at": t.expires.UTC().Format(layout),
	}
	if t.project != nil {
		view["project"] = api.Object{"id": t.project.id, "name": t.project.name, "domain": domain}
		view["is_domain"] = false
		view["roles"] = []api.Object{{"id": "member", "name": "member"}, {"id": "reader", "name": "reader"}}
		if !c.Query.Has("nocatalog") {
			view["catalog"] = k.catalog()
		}
	}
	if t.user == k.federated {
		view["user"] = k.federatedUserView()
	}
	if t.credential != nil {
		view["application_credential"] = api.Object{"id": t.credential.id, "name": t.credential.name, "restricted": true}
	}
	if t.trust {
		view["OS-TRUST:trust"] = api.Object{
			"id": k.trustID, "impersonation": false,
			"trustor_user": api.Object{"id": k.demo.id}, "trustee_user": api.Object{"id": k.trustee.id},
		}
	}
	c.ReplyHeader.Set("X-Subject-Token", id)
	return api.Reply{Status: status, Body: api.Object{"token": view}}
}
