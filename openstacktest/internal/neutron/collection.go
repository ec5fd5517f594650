package neutron

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

// resource is what everything in a collection has.
type resource struct {
	id, name, projectID string
	description         string
	tags                []string
	revision            int
	created, updated    time.Time
}

// newResource fills in an empty id. Neutron starts some kinds at revision 0, and others at 1.
func (n *Service) newResource(id, name, projectID string, revision int) resource {
	now := time.Now()
	return resource{id: n.opts.IDs.OrNew(id), name: name, projectID: projectID, revision: revision, created: now, updated: now}
}

func (r *resource) bumpRevision() {
	r.revision++
	r.updated = time.Now()
}

func (r *resource) common() *resource { return r }

type item interface{ common() *resource }

// collection stores one kind of resource, and serves it by Neutron's rules for
// projects, filters, fields and pages.
type collection[T item] struct {
	singular, plural string // as in bodies
	title            string // as in errors
	missing          string // the message of a 404, with a verb for the ID
	pageSize         int
	// visible says whether a project can see a resource.
	visible func(t T, projectID string) bool
	// attributes gives the fields of a resource. One that is nil is left out.
	// Those that are a string, a number or a bool can be filtered by.
	attributes map[string]func(T) any
	// inLists holds the attributes that differ in a list.
	inLists map[string]func(T) any
	// filters holds the filters that do more than compare an attribute.
	filters map[string]func(values []string) func(T) bool

	items []T // in order of ID
}

func newCollection[T item](singular, title string, pageSize int, attributes map[string]func(T) any) *collection[T] {
	attributes["id"] = func(t T) any { return t.common().id }
	attributes["name"] = func(t T) any { return t.common().name }
	attributes["project_id"] = func(t T) any { return t.common().projectID }
	attributes["tenant_id"] = attributes["project_id"]
	attributes["description"] = func(t T) any { return t.common().description }
	attributes["tags"] = func(t T) any { return append([]string{}, t.common().tags...) }
	attributes["revision_number"] = func(t T) any { return t.common().revision }
	attributes["created_at"] = func(t T) any { return t.common().created.UTC().Format(time.RFC3339) }
	attributes["updated_at"] = func(t T) any { return t.common().updated.UTC().Format(time.RFC3339) }
	return &collection[T]{
		singular: singular, plural: singular + "s", title: title, missing: title + " %s could not be found.", pageSize: pageSize, attributes: attributes,
		visible: func(t T, projectID string) bool { return t.common().projectID == projectID },
	}
}

// null is an attribute that is present and has no value.
func null[T any](T) any { return json.RawMessage("null") }

// nullIf returns null in place of the value that stands for none.
func nullIf[T comparable](none, value T) any {
	if value == none {
		return null(value)
	}
	return value
}

func constant[T any](value any) func(T) any { return func(T) any { return value } }

func (s *collection[T]) search(id string) (int, bool) {
	return slices.BinarySearchFunc(s.items, id, func(t T, id string) int { return strings.Compare(t.common().id, id) })
}

// byID returns a resource of any project, or nil.
func (s *collection[T]) byID(id string) (t T) {
	if i, found := s.search(id); found {
		t = s.items[i]
	}
	return t
}

func (s *collection[T]) mustFind(id string) T {
	i, found := s.search(id)
	if !found {
		panic(fmt.Sprintf("openstacktest: there is no %s %q", s.singular, id))
	}
	return s.items[i]
}

func (s *collection[T]) add(t T) {
	i, taken := s.search(t.common().id)
	if taken {
		panic(fmt.Sprintf("openstacktest: there is a %s %q already", s.singular, t.common().id))
	}
	s.items = slices.Insert(s.items, i, t)
}

func (s *collection[T]) remove(id string) {
	if i, found := s.search(id); found {
		s.items = slices.Delete(s.items, i, i+1)
	}
}

func (s *collection[T]) routes() []api.Route {
	return []api.Route{api.Get(s.path(), s.list), api.Get(s.path()+"/*", s.get)}
}

func (s *collection[T]) path() string { return "/" + strings.ReplaceAll(s.plural, "_", "-") }

// find returns the position of a resource that the caller may see.
func (s *collection[T]) find(c *api.Call, id string) (int, bool) {
	i, found := s.search(id)
	return i, found && s.visible(s.items[i], c.ProjectID)
}

func (s *collection[T]) notFound(id string) api.Reply {
	return Error(http.StatusNotFound, s.title+"NotFound", fmt.Sprintf(s.missing, id))
}

func (s *collection[T]) get(c *api.Call) api.Reply {
	i, found := s.find(c, c.Args[0])
	if !found {
		return s.notFound(c.Args[0])
	}
	return s.show(c, http.StatusOK, s.items[i])
}

func (s *collection[T]) view(c *api.Call, t T, instead map[string]func(T) any) api.Object {
	return s.fields(t, api.NonEmpty(c.Query["fields"]), instead)
}

// fields returns the named attributes, or all if none is named.
func (s *collection[T]) fields(t T, fields []string, instead map[string]func(T) any) api.Object {
	v := api.Object{}
	for name, attribute := range s.attributes {
		if instead[name] != nil {
			attribute = instead[name]
		}
		if len(fields) == 0 || slices.Contains(fields, name) {
			if value := attribute(t); value != nil {
				v[name] = value
			}
		}
	}
	return v
}

func (s *collection[T]) list(c *api.Call) api.Reply {
	filters, refusal := s.parseFilters(c)
	if refusal.IsError() {
		return refusal
	}
	limit := s.pageSize
	if text := c.LastValue("limit"); text != "" {
		asked, err := strconv.Atoi(text)
		if err != nil || asked < 0 {
			return Error(http.StatusBadRequest, "BadRequest",
				fmt.Sprintf("Bad limit request: Limit must be an integer 0 or greater and not '%s'.", text))
		}
		if asked > 0 {
			limit = min(limit, asked)
		}
	}
	reverse := strings.EqualFold(c.LastValue("page_reverse"), "true")
	rest, walk := s.items, slices.All[[]T]
	if reverse {
		walk = slices.Backward[[]T]
	}
	if marker := c.LastValue("marker"); marker != "" {
		i, found := s.find(c, marker)
		if !found {
			return s.notFound(marker)
		}
		rest = s.items[i+1:]
		if reverse {
			rest = s.items[:i]
		}
	}

	var page []T
	for _, t := range walk(rest) {
		if s.visible(t, c.ProjectID) && !slices.ContainsFunc(filters, func(keep func(T) bool) bool { return !keep(t) }) {
			if page = append(page, t); len(page) == limit {
				break
			}
		}
	}
	if reverse {
		slices.Reverse(page)
	}
	views := make([]api.Object, len(page))
	for i, t := range page {
		views[i] = s.view(c, t, s.inLists)
	}
	return api.OK(api.Object{s.plural: views, s.plural + "_links": pageLinks(c, page, len(page) == limit, reverse)})
}

// pageLinks leads onwards from a full page, even the last, and back from any.
func pageLinks[T item](c *api.Call, page []T, full, reverse bool) []api.Object {
	to := func(rel string, item int) api.Object {
		return api.Link(rel, c.PageURL(func(q url.Values) {
			q.Del("marker")
			q.Del("page_reverse")
			if len(page) > 0 {
				q.Set("marker", page[item].common().id)
			}
			if rel == "previous" {
				q.Set("page_reverse", "True")
			}
		}))
	}
	var links []api.Object
	if full || reverse {
		links = append(links, to("next", len(page)-1))
	}
	if full || !reverse {
		links = append(links, to("previous", 0))
	}
	return links
}

func (s *collection[T]) parseFilters(c *api.Call) ([]func(T) bool, api.Reply) {
	var filters []func(T) bool
	for key, values := range c.Query {
		switch key {
		case "fields", "limit", "marker", "page_reverse":
			continue
		case "tags", "tags-any", "not-tags", "not-tags-any":
			filters = append(filters, s.tagFilter(key, values))
			continue
		case "sort_key", "sort_dir", "changed_since":
			return nil, c.NotImplemented("the parameter " + key)
		}
		switch {
		case s.filters[key] != nil:
			filters = append(filters, s.filters[key](values))
		case s.attributes[key] != nil:
			filters = append(filters, api.EqualsFilter(s.attributes[key], values))
		default:
			return nil, Error(http.StatusBadRequest, "HTTPBadRequest", fmt.Sprintf("['%s'] is invalid attribute for filtering", key))
		}
	}
	return filters, api.Reply{}
}

func (s *collection[T]) tagFilter(key string, values []string) func(T) bool {
	wanted := strings.Split(strings.Join(values, ","), ",")
	return func(t T) bool { return api.TagsMatch(key, wanted, t.common().tags) }
}
