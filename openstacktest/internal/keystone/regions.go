package keystone

import (
	"net/http"
	"slices"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

func regionView(c *api.Call, id string) api.Object {
	return api.Object{"id": id, "description": "", "parent_region_id": nil, "links": api.Object{"self": c.Base + "/regions/" + id}}
}

func (k *Service) listRegions(c *api.Call) api.Reply {
	if k.callersToken(c) == nil {
		return k.Unauthorized(c)
	}
	regions := []api.Object{}
	if !c.Query.Has("parent_region_id") { // No region has a parent.
		regions = api.Map(k.opts.Regions(), func(id string) api.Object { return regionView(c, id) })
	}
	return api.OK(api.Object{"regions": regions, "links": api.Object{"self": c.Base + c.Path, "next": nil, "previous": nil}})
}

func (k *Service) getRegion(c *api.Call) api.Reply {
	switch {
	case k.callersToken(c) == nil:
		return k.Unauthorized(c)
	case !slices.Contains(k.opts.Regions(), c.Args[0]):
		return Error(http.StatusNotFound, "Could not find region: "+c.Args[0]+".")
	}
	return api.OK(api.Object{"region": regionView(c, c.Args[0])})
}
