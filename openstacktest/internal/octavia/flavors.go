package octavia

import (
	"net/http"
	"slices"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

const flavorsSince = 6

type flavor struct{ id, name string }

// FlavorID returns the ID of a flavor, which is made if the region lacks it.
func (s *Service) FlavorID(name string) string {
	i := slices.IndexFunc(s.flavors, func(f flavor) bool { return f.name == name })
	if i < 0 {
		i = len(s.flavors)
		s.flavors = append(s.flavors, flavor{s.opts.IDs.New(), name})
	}
	return s.flavors[i].id
}

func (f flavor) view() api.Object {
	return api.Object{"id": f.id, "name": f.name, "description": "", "enabled": true, "flavor_profile_id": f.id}
}

// listFlavors gives all flavors on one page.
func (o *dialect) listFlavors(c *api.Call) api.Reply {
	found := slices.Clone(o.flavors)
	for key, values := range c.Query {
		if !isOneOf(key, "id", "name", "enabled") {
			return c.NotImplemented("the parameter " + key)
		}
		keep := api.EqualsFilter(func(f flavor) any { return f.view()[key] }, values)
		found = slices.DeleteFunc(found, func(f flavor) bool { return !keep(f) })
	}
	return api.OK(api.Object{"flavors": append([]api.Object{}, api.Map(found, flavor.view)...), "flavors_links": []api.Object{}})
}

func (o *dialect) getFlavor(c *api.Call) api.Reply {
	i := slices.IndexFunc(o.flavors, func(f flavor) bool { return f.id == c.Args[0] })
	if i < 0 {
		return o.refuse(deny(http.StatusNotFound, "Flavor %s not found.", c.Args[0]))
	}
	return api.OK(api.Object{"flavor": o.flavors[i].view()})
}
