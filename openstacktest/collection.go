package openstacktest

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// resource is what everything in a collection has.
type resource struct{ id, name, projectID string }

func (r *resource) common() *resource { return r }

type member interface{ common() *resource }

// collection stores one kind of resource, and serves it by Neutron's rules for
// projects, filters, fields and pages.
type collection[T member] struct {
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

func newCollection[T member](singular, title string, pageSize int, attributes map[string]func(T) any) *collection[T] {
	attributes["id"] = func(t T) any { return t.common().id }
	attributes["name"] = func(t T) any { return t.common().name }
	attributes["project_id"] = func(t T) any { return t.common().projectID }
	attributes["tenant_id"] = attributes["project_id"]
	for name, value := range (object{"description": "", "tags": []string{}, "revision_number": 1}) {
		if attributes[name] == nil {
			attributes[name] = constant[T](value)
		}
	}
	return &collection[T]{
		singular: singular, plural: singular + "s", title: title, missing: title + " %s could not be found.", pageSize: pageSize, attributes: attributes,
		visible: func(t T, projectID string) bool { return t.common().projectID == projectID },
	}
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

func exportAll[T, E any](items []T, export func(T) E) (all []E) {
	for _, t := range items {
		all = append(all, export(t))
	}
	return all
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

func (s *collection[T]) routes() []route {
	path := "/" + strings.ReplaceAll(s.plural, "_", "-")
	return []route{{http.MethodGet, path, s.list}, {http.MethodGet, path + "/*", s.get}}
}

// find returns the position of a resource that the caller may see.
func (s *collection[T]) find(c *call, id string) (int, bool) {
	i, found := s.search(id)
	return i, found && s.visible(s.items[i], c.token.projectID())
}

func (s *collection[T]) notFound(id string) reply {
	return networkError(http.StatusNotFound, s.title+"NotFound", fmt.Sprintf(s.missing, id))
}

func (s *collection[T]) get(c *call) reply {
	i, found := s.find(c, c.args[0])
	if !found {
		return s.notFound(c.args[0])
	}
	return s.show(c, http.StatusOK, s.items[i])
}

func (s *collection[T]) view(c *call, t T, instead map[string]func(T) any) object {
	return s.fields(t, nonEmpty(c.Query["fields"]), instead)
}

// fields returns the named attributes, or all if none is named.
func (s *collection[T]) fields(t T, fields []string, instead map[string]func(T) any) object {
	v := object{}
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

func (s *collection[T]) list(c *call) reply {
	filters, refusal := s.parseFilters(c)
	if refusal.status != 0 {
		return refusal
	}
	limit := s.pageSize
	if text := c.last("limit"); text != "" {
		asked, err := strconv.Atoi(text)
		if err != nil || asked < 0 {
			return networkError(http.StatusBadRequest, "BadRequest",
				fmt.Sprintf("Bad limit request: Limit must be an integer 0 or greater and not '%s'.", text))
		}
		if asked > 0 {
			limit = min(limit, asked)
		}
	}
	reverse := strings.EqualFold(c.last("page_reverse"), "true")
	rest, walk := s.items, slices.All[[]T]
	if reverse {
		walk = slices.Backward[[]T]
	}
	if marker := c.last("marker"); marker != "" {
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
		if s.visible(t, c.token.projectID()) && !slices.ContainsFunc(filters, func(keep func(T) bool) bool { return !keep(t) }) {
			if page = append(page, t); len(page) == limit {
				break
			}
		}
	}
	if reverse {
		slices.Reverse(page)
	}
	views := make([]object, len(page))
	for i, t := range page {
		views[i] = s.view(c, t, s.inLists)
	}
	return ok(object{s.plural: views, s.plural + "_links": pageLinks(c, page, len(page) == limit, reverse)})
}

// pageLinks leads onwards from a full page, even the last, and back from any.
func pageLinks[T member](c *call, page []T, full, reverse bool) []object {
	to := func(rel string, item int) object {
		return link(rel, c.pageURL(func(q url.Values) {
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
	var links []object
	if full || reverse {
		links = append(links, to("next", len(page)-1))
	}
	if full || !reverse {
		links = append(links, to("previous", 0))
	}
	return links
}

func (s *collection[T]) parseFilters(c *call) ([]func(T) bool, reply) {
	var filters []func(T) bool
	for key, values := range c.Query {
		switch key {
		case "fields", "limit", "marker", "page_reverse":
			continue
		case "tags", "tags-any", "not-tags", "not-tags-any":
			filters = append(filters, s.tagFilter(key, values))
			continue
		case "sort_key", "sort_dir", "changed_since":
			return nil, c.unknown("the parameter " + key)
		}
		switch {
		case s.filters[key] != nil:
			filters = append(filters, s.filters[key](values))
		case s.attributes[key] != nil:
			filters = append(filters, oneOf(s.attributes[key], values))
		default:
			return nil, networkError(http.StatusBadRequest, "HTTPBadRequest", fmt.Sprintf("['%s'] is invalid attribute for filtering", key))
		}
	}
	return filters, reply{}
}

// tagFilter wants all of the tags or, for "-any", one. "not-" turns that round.
func (s *collection[T]) tagFilter(key string, values []string) func(T) bool {
	wanted := strings.Split(strings.Join(values, ","), ",")
	one, negated := strings.HasSuffix(key, "-any"), strings.HasPrefix(key, "not-")
	return func(t T) bool {
		tags, _ := s.attributes["tags"](t).([]string)
		found := 0
		for _, w := range wanted {
			if slices.ContainsFunc(tags, func(tag string) bool { return strings.EqualFold(tag, w) }) {
				found++
			}
		}
		return (found == len(wanted) || one && found > 0) != negated
	}
}

// oneOf compares as MySQL does: blind to case and to trailing spaces.
func oneOf[T any](attribute func(T) any, values []string) func(T) bool {
	fold := func(s string) string { return strings.ToLower(strings.TrimRight(s, " ")) }
	wanted := make(map[string]bool, len(values))
	for _, v := range values {
		wanted[fold(v)] = true
	}
	return func(t T) bool {
		value := attribute(t)
		if text, isText := value.(string); isText {
			return wanted[fold(text)]
		}
		return wanted[fold(fmt.Sprint(value))]
	}
}

func nonEmpty(values []string) []string {
	return slices.DeleteFunc(slices.Clone(values), func(v string) bool { return v == "" })
}
