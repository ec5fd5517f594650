package glance

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

func (g *Service) list(c *api.Call) api.Reply {
	found, refusal := g.search(c)
	if refusal.IsError() {
		return refusal
	}
	limit := g.opts.PageSize
	if c.Query.Has("limit") {
		asked, err := strconv.Atoi(c.LastValue("limit"))
		if err != nil || asked < 0 {
			return refuse(http.StatusBadRequest, "limit param must be a positive integer")
		}
		limit = min(limit, asked)
	}
	page := found[:min(limit, len(found))]
	body := api.Object{
		"images": append([]api.Object{}, api.Map(page, image.view)...),
		"first":  pagePath(c, ""), "schema": "/v2/schemas/images",
	}
	if len(page) == limit && limit > 0 {
		body["next"] = pagePath(c, page[limit-1].ID)
	}
	return api.OK(body)
}

// search returns the images after the marker that pass the filters.
func (g *Service) search(c *api.Call) ([]image, api.Reply) {
	found := slices.Clone(g.images)
	if marker := c.LastValue("marker"); marker != "" {
		i := g.index(marker)
		if i < 0 {
			return nil, refuse(http.StatusBadRequest, "No image found with ID "+marker)
		}
		found = found[i+1:]
	}
	for key, values := range c.Query {
		var keep func(image) bool
		switch value := c.LastValue(key); {
		case key == "limit", key == "marker":
			continue
		case key == "tag":
			keep = func(im image) bool { return api.TagsMatch("tags", values, im.Tags) }
		case slices.Contains([]string{"id", "name", "status", "visibility"}, key) && !strings.HasPrefix(value, "in:"):
			keep = api.EqualsFilter(func(im image) any { return im.view()[key] }, []string{value})
		default:
			return nil, c.NotImplemented("the parameter " + key)
		}
		found = slices.DeleteFunc(found, func(im image) bool { return !keep(im) })
	}
	return found, api.Reply{}
}

// pagePath links to the page after a marker, or to the first. Unlike other services, Glance gives no host.
func pagePath(c *api.Call, marker string) string {
	query := api.CloneQuery(c.Query)
	query.Del("marker")
	if marker != "" {
		query.Set("marker", marker)
	}
	return (&url.URL{Path: "/v2/images", RawQuery: query.Encode()}).String()
}
