package keystone

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

type loginRequest struct {
	Identity struct {
		Methods  []string
		Password *struct {
			User struct {
				nameOrID
				Password string
			}
		}
		Token      *struct{ ID string }
		Credential *struct {
			ID, Name, Secret string
			User             *nameOrID
		} `json:"application_credential"`
	}
	Scope *struct {
		Project, Domain *nameOrID
		System          *struct{}
		Trust           *nameOrID `json:"OS-TRUST:trust"`
	}
}

// nameOrID names a user or a project: by ID, or by name within a domain.
type nameOrID struct {
	ID, Name string
	Domain   *nameOrID
}

func (r *nameOrID) complete() bool {
	return r != nil && (r.ID != "" || r.Name != "" && r.Domain != nil && r.Domain.ID+r.Domain.Name != "")
}

// is needs a complete reference. Keystone's database ignores case.
func (r *nameOrID) is(id, name string) bool {
	if r.ID != "" {
		return r.ID == id
	}
	inDomain := r.Domain.ID == domainID || r.Domain.ID == "" && strings.EqualFold(r.Domain.Name, domainName)
	return inDomain && strings.EqualFold(r.Name, name)
}

func (k *Service) login(c *api.Call) api.Reply {
	var body struct{ Auth loginRequest }
	if err := json.Unmarshal(c.Body, &body); err != nil || len(body.Auth.Identity.Methods) == 0 {
		return badLogin("identity")
	}
	if len(body.Auth.Identity.Methods) > 1 {
		return c.NotImplemented("a login by several methods")
	}
	t, refusal := k.identify(c, &body.Auth)
	if t == nil {
		return refusal
	}
	if refusal, ok := k.scope(c, &body.Auth, t); !ok {
		return refusal
	}
	return k.tokenReply(c, http.StatusCreated, k.issue(t))
}

func badLogin(field string) api.Reply {
	return Error(http.StatusBadRequest, "Invalid input for field "+field+".")
}

// identify returns a token that is yet to be scoped and issued, or else a refusal.
func (k *Service) identify(c *api.Call, login *loginRequest) (*token, api.Reply) {
	identity := &login.Identity
	switch method := identity.Methods[0]; method {
	case "password":
		if identity.Password == nil || !identity.Password.User.complete() {
			return nil, badLogin("identity/password/user")
		}
		for _, u := range []*user{k.demo, k.other, k.trustee} {
			if given := identity.Password.User; given.is(u.id, u.name) && given.Password == u.password {
				return &token{user: u, methods: identity.Methods}, api.Reply{}
			}
		}
	case "token":
		if identity.Token == nil || identity.Token.ID == "" {
			return nil, badLogin("identity/token")
		}
		parent := k.validToken(identity.Token.ID)
		switch {
		case parent == nil:
			return nil, Error(http.StatusNotFound, "Failed to validate token")
		case parent.trust, parent.credential != nil:
			return nil, Error(http.StatusForbidden,
				"A token from a trust or an application credential cannot be used to create another token.")
		}
		methods := slices.Compact(append([]string{method}, parent.methods...))
		return &token{user: parent.user, methods: methods, expires: parent.expires}, api.Reply{}
	case "application_credential":
		given := identity.Credential
		if given == nil || given.Secret == "" || given.ID == "" && (given.Name == "" || !given.User.complete()) {
			return nil, badLogin("identity/application_credential")
		}
		if given.ID != "" && given.ID != k.credential.id {
			return nil, Error(http.StatusNotFound, "Could not find Application Credential: "+given.ID+".")
		}
		named := given.ID != "" || given.Name == k.credential.name && given.User.is(k.demo.id, k.demo.name)
		if named && given.Secret == k.credential.secret {
			return &token{user: k.demo, project: k.demo.project, credential: k.credential, methods: identity.Methods}, api.Reply{}
		}
	}
	return nil, k.Unauthorized(c)
}

func (k *Service) scope(c *api.Call, login *loginRequest, t *token) (refusal api.Reply, ok bool) {
	scope := login.Scope
	if scope == nil {
		return api.Reply{}, true
	}
	asked := 0
	for _, set := range []bool{scope.Project != nil, scope.Domain != nil, scope.System != nil, scope.Trust != nil} {
		if set {
			asked++
		}
	}
	switch {
	case t.credential != nil:
		return Error(http.StatusUnauthorized,
			"Error authenticating with application credential: Application credentials cannot request a scope."), false
	case asked != 1, scope.Project != nil && !scope.Project.complete():
		return badLogin("scope"), false
	case scope.Trust != nil && scope.Trust.ID != k.trustID:
		return k.Unauthorized(c), false
	case scope.Trust != nil && t.user != k.trustee:
		return Error(http.StatusForbidden, "User is not a trustee."), false
	case scope.Trust != nil:
		t.project, t.trust = k.demo.project, true
	case scope.Project != nil && t.user.project != nil && scope.Project.is(t.user.project.id, t.user.project.name):
		t.project = t.user.project
	default:
		return k.Unauthorized(c), false
	}
	return api.Reply{}, true
}
