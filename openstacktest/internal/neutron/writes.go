package neutron

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

// maxTextLength is the length limit of a name, a description or a tag.
const maxTextLength = 255

func refuse(status int, kind, format string, args ...any) api.Reply {
	return Error(status, kind, fmt.Sprintf(format, args...))
}

// badBody is the refusal of a body that does not fit the API's schema.
func badBody(format string, args ...any) api.Reply {
	return refuse(http.StatusBadRequest, "HTTPBadRequest", format, args...)
}

func badRequest(kind, format string, args ...any) api.Reply {
	return refuse(http.StatusBadRequest, "BadRequest", "Bad %s request: %s.", kind, fmt.Sprintf(format, args...))
}

func invalidInput(format string, args ...any) api.Reply {
	return refuse(http.StatusBadRequest, "InvalidInput", "Invalid input for operation: "+format+".", args...)
}

// forbidden is the refusal by a rule of the stock policy.
func forbidden(rule string) api.Reply {
	return refuse(http.StatusForbidden, "PolicyNotAuthorized", "rule:%s is disallowed by policy", rule)
}

// notOnThisNetwork refuses a subnet or a port on a network that the project sees, and does not own.
func notOnThisNetwork(projectID, kind string) api.Reply {
	return refuse(http.StatusForbidden, "HTTPForbidden", "Tenant %s not allowed to create %s on this network", projectID, kind)
}

func noContent() api.Reply { return api.Reply{Status: http.StatusNoContent} }

func mustAccept(refusal api.Reply) {
	if refusal.IsError() {
		panic(fmt.Sprintf("openstacktest: Neutron would refuse this: %v", refusal.Body))
	}
}

// policyRule names the rule for a write to a kind of resource, such as "create_port".
func (s *collection[T]) policyRule(c *api.Call) string {
	verbs := map[string]string{http.MethodPost: "create_", http.MethodPut: "update_", http.MethodDelete: "delete_"}
	return verbs[c.Method] + s.singular
}

// adminOnly is the target of a field that only an administrator may give.
type adminOnly struct{}

// readBody decodes the fields of a request's body into their targets, and reports
// which were given. A nil target is a field that only the real Neutron takes.
func (s *collection[T]) readBody(c *api.Call, targets api.Object, required ...string) (given map[string]bool, refusal api.Reply) {
	var body map[string]json.RawMessage
	var fields map[string]json.RawMessage
	if json.Unmarshal(c.Body, &body) == nil && body[s.plural] != nil {
		return nil, c.NotImplemented("a bulk request")
	}
	if json.Unmarshal(body[s.singular], &fields) != nil || fields == nil {
		return nil, badBody("Unable to find '%s' in request body", s.singular)
	}
	given = map[string]bool{}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		target, known := targets[key]
		switch {
		case c.Method == http.MethodPost && (key == "project_id" || key == "tenant_id"):
			if string(fields[key]) != strconv.Quote(c.ProjectID) {
				return nil, badBody("Specifying 'project_id' or 'tenant_id' other than authenticated project in request requires admin privileges")
			}
		case !known:
			return nil, badBody("Unrecognized attribute(s) '%s'", key)
		case target == nil:
			return nil, c.NotImplemented("the field " + key)
		case target == adminOnly{}:
			return nil, forbidden(s.policyRule(c) + ":" + key)
		case json.Unmarshal(fields[key], target) != nil:
			return nil, badBody("Invalid input for %s. Reason: %s is not valid.", key, fields[key])
		}
		if text, isText := target.(*string); isText && utf8.RuneCountInString(*text) > maxTextLength {
			return nil, badBody("Invalid input for %s. Reason: '%s' exceeds maximum length of %d.", key, *text, maxTextLength)
		}
		given[key] = true
	}
	for _, key := range required {
		if !given[key] {
			return nil, badBody("Failed to parse request. Required attribute '%s' not specified", key)
		}
	}
	return given, api.Reply{}
}

// findByField returns the resource that a field of a body names.
func (s *collection[T]) findByField(c *api.Call, field, id string) (t T, refusal api.Reply) {
	i, found := s.find(c, id)
	switch {
	case found:
		return s.items[i], api.Reply{}
	case uuid.Validate(id) != nil:
		return t, badBody("Invalid input for %s. Reason: '%s' is not a valid UUID.", field, id)
	}
	return t, s.notFound(id)
}

// changeHandler makes the handler of a call that changes the resource in its path. It honours If-Match.
func (s *collection[T]) changeHandler(change func(*api.Call, T) api.Reply) api.Handler {
	return func(c *api.Call) api.Reply {
		i, found := s.find(c, c.Args[0])
		if !found {
			return s.notFound(c.Args[0])
		}
		if s.items[i].common().projectID != c.ProjectID {
			return forbidden(s.policyRule(c))
		}
		if refusal := s.checkRevision(c, s.items[i]); refusal.IsError() {
			return refusal
		}
		return change(c, s.items[i])
	}
}

// checkRevision refuses a call whose If-Match names another revision.
func (s *collection[T]) checkRevision(c *api.Call, t T) api.Reply {
	_, text, conditional := strings.Cut(c.Header.Get("If-Match"), "revision_number=")
	wanted, err := strconv.Atoi(strings.Trim(text, `" `))
	switch current := t.common().revision; {
	case !conditional:
	case err != nil:
		return refuse(http.StatusBadRequest, "BadRequest",
			"Bad if-match request: Revision number etag must be in the format of revision_number=<int>.")
	case current != wanted:
		return refuse(http.StatusPreconditionFailed, "RevisionNumberConstraintFailed",
			"Constrained to %d, but current revision is %d", wanted, current)
	}
	return api.Reply{}
}

func (s *collection[T]) show(c *api.Call, status int, t T) api.Reply {
	return api.Reply{Status: status, Body: api.Object{s.singular: s.view(c, t, nil)}}
}
