package openstacktest

import (
	"crypto/rand"
	"net/http"
	"time"

	"github.com/regionstack/regionstack/config"
)

const (
	domainID   = "default"
	domainName = "Default"
)

// keystone is the identity service of one installation.
type keystone struct {
	cloud        *Cloud
	installation string
	endpoint     *endpoint
	regions      []*Region

	demo, other, trustee *user
	credential           *credential // demo's
	trustID              string      // from demo to trustee
	tokens               map[string]*token
	dropped              map[catalogEntry]bool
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

type catalogEntry struct {
	region   *Region
	endpoint *endpoint
}

func newKeystone(c *Cloud, installation string) *keystone {
	newUser := func(name string, p *project) *user { return &user{newHexID(), name, rand.Text(), p} }
	k := &keystone{
		cloud: c, installation: installation,
		demo:       newUser("demo", &project{newHexID(), "demo"}),
		other:      newUser("other", &project{newHexID(), "other"}),
		trustee:    newUser("trustee", nil),
		credential: newCredential(), trustID: newHexID(),
		tokens: map[string]*token{}, dropped: map[catalogEntry]bool{},
	}
	notFound := reply{http.StatusNotFound, html("<!doctype html>\n<title>404 Not Found</title>\n<h1>Not Found</h1>\n")}
	k.endpoint = &endpoint{
		service: Identity, name: "keystone", version: "/v3", versionInCatalog: true, keystone: k,
		unversioned: func(c *call) reply {
			if c.Path != "/" {
				return notFound
			}
			return reply{http.StatusMultipleChoices, object{"versions": object{"values": []object{identityVersion(c)}}}}
		},
		versionDocument: func(c *call) reply { return ok(object{"version": identityVersion(c)}) },
		malformed:       notFound,
		routes: []route{
			{http.MethodPost, "/auth/tokens", k.login},
			{http.MethodGet, "/auth/tokens", k.aboutToken},
			{http.MethodHead, "/auth/tokens", k.aboutToken},
			{http.MethodDelete, "/auth/tokens", k.aboutToken},
			{http.MethodGet, "/auth/catalog", k.getCatalog},
		},
	}
	return k
}

func identityVersion(c *call) object {
	return object{
		"id": "v3.14", "status": "stable", "updated": "2020-04-07T00:00:00Z",
		"links":       []object{link("self", c.base+"/")},
		"media-types": []object{{"base": "application/json", "type": "application/vnd.openstack.identity-v3+json"}},
	}
}

func identityError(status int, message string) reply {
	return reply{status, object{"error": object{"code": status, "title": http.StatusText(status), "message": message}}}
}

// unauthorized is the answer of every service to a bad token or login. It gives no reason.
func (k *keystone) unauthorized(c *call) reply {
	c.replyHeader.Set("WWW-Authenticate", `Keystone uri="`+k.endpoint.catalogURL(config.InterfacePublic)+`"`)
	return identityError(http.StatusUnauthorized, "The request you have made requires authentication.")
}

func (k *keystone) issue(t *token) string {
	t.issued = time.Now()
	if t.expires.IsZero() {
		t.expires = t.issued.Add(k.cloud.opts.TokenTTL)
	}
	id := "gAAAAA" + rand.Text()
	k.tokens[id] = t
	return id
}

func (k *keystone) validToken(id string) *token {
	if t := k.tokens[id]; t != nil && time.Now().Before(t.expires) {
		return t
	}
	return nil
}

// projectID is empty for an unscoped token, which therefore owns nothing.
func (t *token) projectID() string {
	if t.project == nil {
		return ""
	}
	return t.project.id
}

// aboutToken validates or revokes the token in X-Subject-Token.
func (k *keystone) aboutToken(c *call) reply {
	id := c.header.Get("X-Subject-Token")
	subject := k.validToken(id)
	switch {
	case c.token == nil:
		return k.unauthorized(c)
	case subject == nil:
		return identityError(http.StatusNotFound, "Failed to validate token")
	case subject.user != c.token.user:
		return identityError(http.StatusForbidden, "You are not authorized to perform the requested action.")
	case c.Method == http.MethodDelete:
		delete(k.tokens, id)
		return reply{status: http.StatusNoContent}
	}
	return k.tokenReply(c, http.StatusOK, id)
}

func (k *keystone) getCatalog(c *call) reply {
	switch {
	case c.token == nil:
		return k.unauthorized(c)
	case c.token.project == nil:
		return identityError(http.StatusForbidden, "A project-scoped token is required to produce a service catalog.")
	}
	return ok(object{"catalog": k.catalog(), "links": object{"self": c.base + c.Path}})
}

func (k *keystone) tokenReply(c *call, status int, id string) reply {
	const layout = "2006-01-02T15:04:05.000000Z"
	t := k.tokens[id]
	domain := object{"id": domainID, "name": domainName}
	view := object{
		"methods":    t.methods,
		"user":       object{"id": t.user.id, "name": t.user.name, "domain": domain, "password_expires_at": nil},
		"audit_ids":  []string{newHexID()[:22]},
		"issued_at":  t.issued.UTC().Format(layout),
		"expires_at": t.expires.UTC().Format(layout),
	}
	if t.project != nil {
		view["project"] = object{"id": t.project.id, "name": t.project.name, "domain": domain}
		view["is_domain"] = false
		view["roles"] = []object{{"id": "member", "name": "member"}, {"id": "reader", "name": "reader"}}
		if !c.Query.Has("nocatalog") {
			view["catalog"] = k.catalog()
		}
	}
	if t.credential != nil {
		view["application_credential"] = object{"id": t.credential.id, "name": t.credential.name, "restricted": true}
	}
	if t.trust {
		view["OS-TRUST:trust"] = object{
			"id": k.trustID, "impersonation": false,
			"trustor_user": object{"id": k.demo.id}, "trustee_user": object{"id": k.trustee.id},
		}
	}
	c.replyHeader.Set("X-Subject-Token", id)
	return reply{status, object{"token": view}}
}

func (k *keystone) catalog() []object {
	var services []object
	urls := map[Service][]object{}
	for _, r := range k.regions {
		for _, e := range append([]*endpoint{k.endpoint}, r.endpoints...) {
			if urls[e.service] == nil {
				urls[e.service] = []object{}
				services = append(services, object{"id": e.name, "name": e.name, "type": e.service})
			}
			if k.dropped[catalogEntry{r, e}] {
				continue
			}
			for _, kind := range []config.Interface{config.InterfacePublic, config.InterfaceInternal} {
				region := r.opts.KeystoneRegion
				urls[e.service] = append(urls[e.service], object{
					"id": e.name + "-" + region + "-" + string(kind), "interface": kind,
					"region": region, "region_id": region, "url": e.catalogURL(kind),
				})
			}
		}
	}
	for _, s := range services {
		s["endpoints"] = urls[s["type"].(Service)]
	}
	return services
}
