package openstacktest

import (
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"
)

// FloatingIPTags returns the tags of a floating IP. It panics if there is none of that ID.
func (r *Region) FloatingIPTags(id string) []string {
	defer r.lock()()
	return slices.Clone(r.neutron.floatingIPs.mustFind(id).tags)
}

type taggable interface {
	member
	std() *standard
}

// tagRoutes returns the calls on one tag of a resource, whose errors are their own.
func tagRoutes[T taggable](s *collection[T]) []route {
	handle := func(change func(tag string, on *standard) reply) handler {
		return func(c *call) reply {
			i, found := s.find(c, c.args[0])
			if !found {
				return neutronRefusal(http.StatusNotFound, "TagResourceNotFound", "Resource %s %s could not be found.", s.plural, c.args[0])
			}
			if s.checkRevision(c, s.items[i]).status != 0 {
				return neutronRefusal(http.StatusInternalServerError, "HTTPInternalServerError",
					"Request Failed: internal server error while processing your request.")
			}
			return change(c.args[1], s.items[i].std())
		}
	}
	path := "/" + strings.ReplaceAll(s.plural, "_", "-") + "/*/tags/*"
	return []route{{http.MethodPut, path, handle(addTag)}, {http.MethodDelete, path, handle(removeTag)}}
}

func addTag(tag string, on *standard) reply {
	if utf8.RuneCountInString(tag) > maxNeutronText {
		return neutronRefusal(http.StatusBadRequest, "InvalidInput",
			"Invalid input for operation: '%s' exceeds maximum length of %d.", tag, maxNeutronText)
	}
	if !slices.Contains(on.tags, tag) {
		on.tags = sortedSet(append(on.tags, tag))
		on.touch()
	}
	return reply{status: http.StatusCreated}
}

func removeTag(tag string, on *standard) reply {
	i := slices.Index(on.tags, tag)
	if i < 0 {
		return neutronRefusal(http.StatusNotFound, "TagNotFound", "Tag %s could not be found.", tag)
	}
	on.tags = slices.Delete(on.tags, i, i+1)
	on.touch()
	return reply{status: http.StatusNoContent}
}
