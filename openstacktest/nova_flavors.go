package openstacktest

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// Every flavor has this size.
const (
	flavorCPUs = 1
	flavorRAM  = 2048
	flavorDisk = 20
)

type flavor struct{ id, name string }

// FlavorID returns the ID of a flavor, which is made if the region lacks it.
func (r *Region) FlavorID(name string) string {
	defer r.lock()()
	return r.nova.flavorNamed(name).id
}

// DeleteFlavor removes a flavor from Nova's flavor API; to a user, one that was
// made private looks the same. Its servers keep its ID and name. It panics if
// there is no such flavor.
func (r *Region) DeleteFlavor(name string) {
	defer r.lock()()
	i := slices.IndexFunc(r.nova.flavors, func(f *flavor) bool { return f.name == name })
	if i < 0 {
		panic(fmt.Sprintf("openstacktest: region %q has no flavor %q", r.opts.Name, name))
	}
	r.nova.flavors = slices.Delete(r.nova.flavors, i, i+1)
}

func (n *nova) flavorNamed(name string) *flavor {
	if i := slices.IndexFunc(n.flavors, func(f *flavor) bool { return f.name == name }); i >= 0 {
		return n.flavors[i]
	}
	f := &flavor{n.region.cloud.newID(), name}
	n.flavors = append(n.flavors, f)
	return f
}

func (n *nova) flavorIndex(id string) int {
	return slices.IndexFunc(n.flavors, func(f *flavor) bool { return f.id == id })
}

func (n *nova) getFlavor(c *call) reply {
	i := n.flavorIndex(c.args[0])
	if i < 0 {
		return computeError(http.StatusNotFound, "Flavor %s could not be found.", c.args[0])
	}
	return ok(object{"flavor": n.flavors[i].view(c, true)})
}

func (n *nova) listFlavors(c *call) reply {
	for key := range c.Query {
		switch key {
		case "limit", "marker", "is_public": // Only an admin's is_public counts.
		case "minRam", "minDisk", "sort_key", "sort_dir":
			return c.unknown("the parameter " + key)
		default:
			if c.microversion >= 75 {
				return badParameter(key, c.last(key))
			}
		}
	}
	limit, valid := n.pageLimit(c)
	if !valid {
		return badParameter("limit", c.last("limit"))
	}
	rest := n.flavors
	if c.Query.Has("marker") {
		i := n.flavorIndex(c.last("marker"))
		if i < 0 {
			return computeError(http.StatusBadRequest, "marker [%s] not found", c.last("marker"))
		}
		rest = rest[i+1:]
	}
	page := []object{}
	for _, f := range rest[:min(limit, len(rest))] {
		page = append(page, f.view(c, strings.HasSuffix(c.Path, "/detail")))
	}
	return computePage(c, "flavors", page, limit)
}

func (f *flavor) view(c *call, detail bool) object {
	v := object{"id": f.id, "name": f.name, "links": computeLinks(c, "/flavors/"+f.id)}
	if c.microversion >= 55 {
		v["description"] = nil
	}
	if !detail {
		return v
	}
	v["vcpus"], v["ram"], v["disk"], v["swap"], v["rxtx_factor"] = flavorCPUs, flavorRAM, flavorDisk, "", 1.0
	v["OS-FLV-EXT-DATA:ephemeral"], v["OS-FLV-DISABLED:disabled"], v["os-flavor-access:is_public"] = 0, false, true
	if c.microversion >= 61 {
		v["extra_specs"] = object{}
	}
	if c.microversion >= 75 {
		v["swap"] = 0
	}
	return v
}

// embedded is the flavor as a server shows it: by ID, or from 2.47 by name.
func (f *flavor) embedded(c *call) object {
	if c.microversion < 47 {
		return object{"id": f.id, "links": []object{link("bookmark", c.root+"/flavors/"+f.id)}}
	}
	return object{"original_name": f.name, "vcpus": flavorCPUs, "ram": flavorRAM,
		"disk": flavorDisk, "ephemeral": 0, "swap": 0, "extra_specs": object{}}
}
