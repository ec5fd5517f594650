package neutron

import (
	"encoding/json"
	"net/http"
	"slices"
	"unicode/utf8"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

// tagsHandler makes the handler of a call on the tags of a resource. Those calls have errors of their own.
func (s *collection[T]) tagsHandler(handle func(*api.Call, *resource) api.Reply) api.Handler {
	return func(c *api.Call) api.Reply {
		i, found := s.find(c, c.Args[0])
		if _, exists := s.search(c.Args[0]); exists && !found {
			return refuse(http.StatusForbidden, "PolicyNotAuthorized", "rule:update_%s:tags is disallowed by policy", s.singular)
		}
		if !found || (c.Method != http.MethodGet && s.checkRevision(c, s.items[i]).IsError()) {
			return refuse(http.StatusInternalServerError, "HTTPInternalServerError",
				"Request Failed: internal server error while processing your request.")
		}
		return handle(c, s.items[i].common())
	}
}

// oneTagRoutes returns the calls that add and remove one tag.
func (s *collection[T]) oneTagRoutes() []api.Route {
	path := s.path() + "/*/tags/*"
	return []api.Route{api.Put(path, s.tagsHandler(addTag)), api.Delete(path, s.tagsHandler(removeTag))}
}

// tagSetRoutes returns the calls that read tags, and those that change all at once.
func (s *collection[T]) tagSetRoutes() []api.Route {
	path := s.path() + "/*/tags"
	return []api.Route{
		api.Get(path, s.tagsHandler(listTags)), api.Get(path+"/*", s.tagsHandler(confirmTag)),
		api.Put(path, s.tagsHandler(replaceTags)), api.Delete(path, s.tagsHandler(removeAllTags)),
	}
}

func (r *resource) setTags(tags []string) {
	if tags = sortedSet(tags); !slices.Equal(tags, r.tags) {
		r.tags = tags
		r.bumpRevision()
	}
}

func checkTags(tags ...string) api.Reply {
	for i, tag := range tags {
		switch {
		case utf8.RuneCountInString(tag) > maxTextLength:
			return invalidInput("'%s' exceeds maximum length of %d", tag, maxTextLength)
		case slices.Contains(tags[:i], tag):
			return invalidInput("Duplicate items in the list: '%s'", tag)
		}
	}
	return api.Reply{}
}

func listTags(_ *api.Call, r *resource) api.Reply {
	return api.OK(api.Object{"tags": append([]string{}, r.tags...)})
}

func confirmTag(c *api.Call, r *resource) api.Reply {
	if !slices.Contains(r.tags, c.Args[1]) {
		return refuse(http.StatusNotFound, "TagNotFound", "Tag %s could not be found.", c.Args[1])
	}
	return noContent()
}

func addTag(c *api.Call, r *resource) api.Reply {
	if refusal := checkTags(c.Args[1]); refusal.IsError() {
		return refusal
	}
	r.setTags(append(slices.Clone(r.tags), c.Args[1]))
	return api.Reply{Status: http.StatusCreated}
}

func removeTag(c *api.Call, r *resource) api.Reply {
	reply := confirmTag(c, r)
	r.setTags(slices.DeleteFunc(slices.Clone(r.tags), func(tag string) bool { return tag == c.Args[1] }))
	return reply
}

func replaceTags(c *api.Call, r *resource) api.Reply {
	var body struct{ Tags []string }
	if json.Unmarshal(c.Body, &body) != nil || body.Tags == nil {
		return invalidInput("Invalid tags body")
	}
	if refusal := checkTags(body.Tags...); refusal.IsError() {
		return refusal
	}
	r.setTags(body.Tags)
	return listTags(c, r)
}

func removeAllTags(_ *api.Call, r *resource) api.Reply {
	r.setTags(nil)
	return noContent()
}
