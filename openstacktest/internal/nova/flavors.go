package nova

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

// Every flavor has this size.
const (
	flavorCPUs = 1
	flavorRAM  = 2048
	flavorDisk = 20
)

type flavor struct{ id, name string }

// FlavorID returns the ID of a flavor, which is made if the region lacks it.
func (n *Service) FlavorID(name string) string {
	return n.ensureFlavor(name).id
}

// DeleteFlavor removes a flavor from the flavor API. Its servers keep its ID and name.
func (n *Service) DeleteFlavor(name string) {
	i := slices.IndexFunc(n.flavors, func(f *flavor) bool { return f.name == name })
	if i < 0 {
		panic(fmt.Sprintf("openstacktest: region %q has no flavor %q", n.opts.Region, name))
	}
	n.flavors = slices.Delete(n.flavors, i, i+1)
}

func (n *Service) ensureFlavor(name string) *flavor {
	if i := slices.IndexFunc(n.flavors, func(f *flavor) bool { return f.name == name }); i >= 0 {
		return n.flavors[i]
	}
	f := &flavor{n.opts.IDs.New(), name}
	n.flavors = append(n.flavors, f)
	return f
}

func (n *Service) flavorIndex(id string) int {
	return slices.IndexFunc(n.flavors, func(f *flavor) bool { return f.id == id })
}

func (n *Service) getFlavor(c *api.Call) api.Reply {
	i := n.flavorIndex(c.Args[0])
	if i < 0 {
		return refuse(http.StatusNotFound, "Flavor %s could not be found.", c.Args[0])
	}
	return api.OK(api.Object{"flavor": n.flavors[i].view(c, true)})
}

func (n *Service) listFlavors(c *api.Call) api.Reply {
	for key := range c.Query {
		switch key {
		case "limit", "marker", "is_public": // Only an admin's is_public counts.
		case "minRam", "minDisk", "sort_key", "sort_dir":
			return c.NotImplemented("the parameter " + key)
		default:
			if c.Microversion >= 75 {
				return badParameter(key, c.LastValue(key))
			}
		}
	}
	limit, valid := n.pageLimit(c)
	if !valid {
		return badParameter("limit", c.LastValue("limit"))
	}
	rest := n.flavors
	if c.Query.Has("marker") {
		i := n.flavorIndex(c.LastValue("marker"))
		if i < 0 {
			return refuse(http.StatusBadRequest, "marker [%s] not found", c.LastValue("marker"))
		}
		rest = rest[i+1:]
	}
	page := []api.Object{}
	for _, f := range rest[:min(limit, len(rest))] {
		page = append(page, f.view(c, strings.HasSuffix(c.Path, "/detail")))
	}
	return pageReply(c, "flavors", page, limit)
}

func (f *flavor) view(c *api.Call, detail bool) api.Object {
	v := api.Object{"id": f.id, "name": f.name, "links": links(c, "/flavors/"+f.id)}
	if c.Microversion >= 55 {
		v["description"] = nil
	}
	if !detail {
		return v
	}
	v["vcpus"], v["ram"], v["disk"], v["swap"], v["rxtx_factor"] = flavorCPUs, flavorRAM, flavorDisk, "", 1.0
	v["OS-FLV-EXT-DATA:ephemeral"], v["OS-FLV-DISABLED:disabled"], v["os-flavor-access:is_public"] = 0, false, true
	if c.Microversion >= 61 {
		v["extra_specs"] = api.Object{}
	}
	if c.Microversion >= 75 {
		v["swap"] = 0
	}
	return v
}

// embedded is the flavor as a server shows it: by ID, or from 2.47 by name.
func (f *flavor) embedded(c *api.Call) api.Object {
	if c.Microversion < 47 {
		return api.Object{"id": f.id, "links": []api.Object{api.Link("bookmark", c.Root+"/flavors/"+f.id)}}
	}
	return api.Object{"original_name": f.name, "vcpus": flavorCPUs, "ram": flavorRAM,
		"disk": flavorDisk, "ephemeral": 0, "swap": 0, "extra_specs": api.Object{}}
}
