package neutron

import (
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

// FloatingIPTags returns the tags of a floating IP.
func (n *Service) FloatingIPTags(id string) []string {
	return slices.Clone(n.floatingIPs.mustFind(id).tags)
}

type taggable interface {
	item
	standard() *standardAttributes
}

// tagRoutes returns the calls on one tag of a resource, whose errors are their own.
func tagRoutes[T taggable](s *collection[T]) []api.Route {
	handle := func(change func(tag string, on *standardAttributes) api.Reply) api.Handler {
		return func(c *api.Call) api.Reply {
			i, found := s.find(c, c.Args[0])
			if !found {
				return refuse(http.StatusNotFound, "TagResourceNotFound", "Resource %s %s could not be found.", s.plural, c.Args[0])
			}
			if s.checkRevision(c, s.items[i]).IsError() {
				return refuse(http.StatusInternalServerError, "HTTPInternalServerError",
					"Request Failed: internal server error while processing your request.")
			}
			return change(c.Args[1], s.items[i].standard())
		}
	}
	path := "/" + strings.ReplaceAll(s.plural, "_", "-") + "/*/tags/*"
	return []api.Route{api.Put(path, handle(addTag)), api.Delete(path, handle(removeTag))}
}

func addTag(tag string, on *standardAttributes) api.Reply {
	if utf8.RuneCountInString(tag) > maxTextLength {
		return refuse(http.StatusBadRequest, "InvalidInput",
			"Invalid input for operation: '%s' exceeds maximum length of %d.", tag, maxTextLength)
	}
	if !slices.Contains(on.tags, tag) {
		on.tags = sortedSet(append(on.tags, tag))
		on.bumpRevision()
	}
	return api.Reply{Status: http.StatusCreated}
}

func removeTag(tag string, on *standardAttributes) api.Reply {
	i := slices.Index(on.tags, tag)
	if i < 0 {
		return refuse(http.StatusNotFound, "TagNotFound", "Tag %s could not be found.", tag)
	}
	on.tags = slices.Delete(on.tags, i, i+1)
	on.bumpRevision()
	return api.Reply{Status: http.StatusNoContent}
}
