package nova

import (
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

const (
	tagsSince = 26
	maxTags   = 50
)

var serverTag = regexp.MustCompile(`^[^,/]{1,60}$`)

func areValidTags(tags []string) bool {
	return len(tags) <= maxTags && !slices.ContainsFunc(tags, func(tag string) bool { return !serverTag.MatchString(tag) })
}

func (n *Service) tagRoutes() []api.Route {
	withServer := func(handle func(*api.Call, *server) api.Reply) api.Handler {
		return func(c *api.Call) api.Reply {
			if c.Microversion < tagsSince {
				return refuse(http.StatusNotFound, "The resource could not be found.")
			}
			return n.withServer(handle)(c)
		}
	}
	return []api.Route{
		api.Get("/servers/*/tags", withServer(listTags)),
		api.Put("/servers/*/tags", withServer(ifEditable("update tags", replaceTags))),
		api.Delete("/servers/*/tags", withServer(ifEditable("delete tags", deleteTags))),
		api.Get("/servers/*/tags/*", withServer(checkTag)),
		api.Put("/servers/*/tags/*", withServer(ifEditable("update tag", addTag))),
		api.Delete("/servers/*/tags/*", withServer(ifEditable("delete tag", deleteTag))),
	}
}

// tagFilter applies one of the four filters on tags. Its values are lists with commas.
func tagFilter(key string, values []string) func(*server) bool {
	wanted := strings.Split(strings.Join(values, ","), ",")
	return func(s *server) bool { return api.TagsMatch(key, wanted, s.Tags) }
}

func listTags(_ *api.Call, s *server) api.Reply {
	return api.OK(api.Object{"tags": append([]string{}, s.Tags...)})
}

func replaceTags(c *api.Call, s *server) api.Reply {
	var body struct{ Tags []string }
	if json.Unmarshal(c.Body, &body) != nil || body.Tags == nil || !areValidTags(body.Tags) {
		return badField("tags")
	}
	s.setTags(body.Tags)
	return listTags(c, s)
}

func deleteTags(_ *api.Call, s *server) api.Reply {
	s.setTags(nil)
	return api.Reply{Status: http.StatusNoContent}
}

func checkTag(c *api.Call, s *server) api.Reply {
	if !slices.Contains(s.Tags, c.Args[1]) {
		return refuse(http.StatusNotFound, "Server %s has no tag '%s'", s.ID, c.Args[1])
	}
	return api.Reply{Status: http.StatusNoContent}
}

func addTag(c *api.Call, s *server) api.Reply {
	tag := c.Args[1]
	switch {
	case !serverTag.MatchString(tag):
		return refuse(http.StatusBadRequest, "Tag '%s' is invalid. It must be a non empty string without characters '/' and ','.", tag)
	case len(s.Tags) >= maxTags:
		return refuse(http.StatusBadRequest, "The number of tags exceeded the per-server limit %d", maxTags)
	case slices.Contains(s.Tags, tag):
		return api.Reply{Status: http.StatusNoContent}
	}
	s.setTags(append([]string{tag}, s.Tags...))
	return api.Reply{Status: http.StatusCreated}
}

func deleteTag(c *api.Call, s *server) api.Reply {
	i := slices.Index(s.Tags, c.Args[1])
	if i < 0 {
		return refuse(http.StatusNotFound, "Instance %s has no tag '%s'", s.ID, c.Args[1])
	}
	s.setTags(slices.Concat(s.Tags[:i], s.Tags[i+1:]))
	return api.Reply{Status: http.StatusNoContent}
}

func (s *server) setTags(tags []string) { s.Tags = slices.Compact(slices.Sorted(slices.Values(tags))) }
