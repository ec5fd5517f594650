package openstacktest

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"
)

// maxNeutronText is the length limit of a name, a description or a tag.
const maxNeutronText = 255

// standard holds the attributes that Neutron keeps for all that can be changed.
type standard struct {
	description      string
	tags             []string
	revision         int
	created, updated time.Time
}

func newStandard(revision int) standard {
	now := time.Now()
	return standard{revision: revision, created: now, updated: now}
}

func (s *standard) std() *standard { return s }

func (s *standard) touch() { s.revision, s.updated = s.revision+1, time.Now() }

func withStandard[T interface{ std() *standard }](attributes map[string]func(T) any) map[string]func(T) any {
	attributes["description"] = func(t T) any { return t.std().description }
	attributes["tags"] = func(t T) any { return append([]string{}, t.std().tags...) }
	attributes["revision_number"] = func(t T) any { return t.std().revision }
	attributes["created_at"] = func(t T) any { return t.std().created.UTC().Format(time.RFC3339) }
	attributes["updated_at"] = func(t T) any { return t.std().updated.UTC().Format(time.RFC3339) }
	return attributes
}

func neutronRefusal(status int, kind, format string, args ...any) reply {
	return networkError(status, kind, fmt.Sprintf(format, args...))
}

// badNeutronBody is the refusal of a body that does not fit the API's schema.
func badNeutronBody(format string, args ...any) reply {
	return neutronRefusal(http.StatusBadRequest, "HTTPBadRequest", format, args...)
}

// read decodes the fields of a request's body into their targets, and reports
// which were given. A nil target is a field that only the real Neutron takes.
func (s *collection[T]) read(c *call, targets object, required ...string) (given map[string]bool, refusal reply) {
	var body map[string]json.RawMessage
	var fields map[string]json.RawMessage
	if json.Unmarshal(c.body, &body) == nil && body[s.plural] != nil {
		return nil, c.unknown("a bulk request")
	}
	if json.Unmarshal(body[s.singular], &fields) != nil || fields == nil {
		return nil, badNeutronBody("Unable to find '%s' in request body", s.singular)
	}
	given = map[string]bool{}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		target, known := targets[key]
		switch {
		case c.Method == http.MethodPost && (key == "project_id" || key == "tenant_id"):
			if string(fields[key]) != strconv.Quote(c.token.projectID()) {
				return nil, badNeutronBody("Specifying 'project_id' or 'tenant_id' other than authenticated project in request requires admin privileges")
			}
		case !known:
			return nil, badNeutronBody("Unrecognized attribute(s) '%s'", key)
		case target == nil:
			return nil, c.unknown("the field " + key)
		case json.Unmarshal(fields[key], target) != nil:
			return nil, badNeutronBody("Invalid input for %s. Reason: %s is not valid.", key, fields[key])
		}
		if text, isText := target.(*string); isText && utf8.RuneCountInString(*text) > maxNeutronText {
			return nil, badNeutronBody("Invalid input for %s. Reason: '%s' exceeds maximum length of %d.", key, *text, maxNeutronText)
		}
		given[key] = true
	}
	for _, key := range required {
		if !given[key] {
			return nil, badNeutronBody("Failed to parse request. Required attribute '%s' not specified", key)
		}
	}
	return given, reply{}
}

// referred returns the resource that a field of a body names.
func (s *collection[T]) referred(c *call, field, id string) (t T, refusal reply) {
	i, found := s.find(c, id)
	switch {
	case found:
		return s.items[i], reply{}
	case uuid.Validate(id) != nil:
		return t, badNeutronBody("Invalid input for %s. Reason: '%s' is not a valid UUID.", field, id)
	}
	return t, s.notFound(id)
}

// write makes the handler of a call that changes the resource in its path. It honours If-Match.
func (s *collection[T]) write(change func(*call, T) reply) handler {
	return func(c *call) reply {
		i, found := s.find(c, c.args[0])
		if !found {
			return s.notFound(c.args[0])
		}
		if refusal := s.checkRevision(c, s.items[i]); refusal.status != 0 {
			return refusal
		}
		return change(c, s.items[i])
	}
}

// checkRevision refuses a call whose If-Match names another revision.
func (s *collection[T]) checkRevision(c *call, t T) reply {
	_, text, conditional := strings.Cut(c.header.Get("If-Match"), "revision_number=")
	wanted, err := strconv.Atoi(strings.Trim(text, `" `))
	switch current := s.attributes["revision_number"](t); {
	case !conditional:
	case err != nil:
		return neutronRefusal(http.StatusBadRequest, "BadRequest",
			"Bad if-match request: Revision number etag must be in the format of revision_number=<int>.")
	case current != wanted:
		return neutronRefusal(http.StatusPreconditionFailed, "RevisionNumberConstraintFailed",
			"Constrained to %d, but current revision is %d", wanted, current)
	}
	return reply{}
}

func (s *collection[T]) show(c *call, status int, t T) reply {
	return reply{status, object{s.singular: s.view(c, t, nil)}}
}

// checkQuota refuses a project that may not have one more.
func (s *collection[T]) checkQuota(c *call, r *Region, limit func(Quota) int) reply {
	used := 0
	for _, t := range s.items {
		if t.common().projectID == c.token.projectID() {
			used++
		}
	}
	if r.overQuota(limit, used) {
		return neutronRefusal(http.StatusConflict, "OverQuota", "Quota exceeded for resources: ['%s'].", s.singular)
	}
	return reply{}
}
