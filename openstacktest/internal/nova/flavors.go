package nova

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

// Flavor has the fields of openstacktest.Flavor, which documents them. A stored one never changes.
type Flavor struct {
	ID, Name      string
	VCPUs, RAMMiB int
	DiskGiB       int
	ExtraSpecs    map[string]string
}

// AddFlavor adds a flavor, and returns it with its ID filled in.
func (n *Service) AddFlavor(f Flavor) Flavor {
	switch {
	case f.Name == "" || f.VCPUs < 1 || f.RAMMiB < 1 || f.DiskGiB < 0:
		panic(fmt.Sprintf("openstacktest: flavor %q needs a Name, VCPUs and RAMMiB above zero, and a DiskGiB that is not negative", f.Name))
	case slices.ContainsFunc(n.flavors, func(other *Flavor) bool { return other.Name == f.Name || other.ID == f.ID }):
		panic(fmt.Sprintf("openstacktest: region %q has a flavor with the Name or ID of %q already; call DeleteFlavor first", n.opts.Region, f.Name))
	}
	f.ID = n.storeFlavor(f).ID
	return f
}

func (n *Service) storeFlavor(f Flavor) *Flavor {
	specs := map[string]string{}
	maps.Copy(specs, f.ExtraSpecs)
	f.ID, f.ExtraSpecs = n.opts.IDs.OrNew(f.ID), specs
	n.flavors = append(n.flavors, &f)
	slices.SortFunc(n.flavors, func(a, b *Flavor) int { return strings.Compare(a.ID, b.ID) })
	return &f
}

// FlavorID returns the ID of a flavor, which is made if the region lacks it.
func (n *Service) FlavorID(name string) string {
	return n.ensureFlavor(name).ID
}

// DeleteFlavor removes a flavor from the flavor API. Its servers keep its ID and name.
func (n *Service) DeleteFlavor(name string) {
	i := slices.IndexFunc(n.flavors, func(f *Flavor) bool { return f.Name == name })
	if i < 0 {
		panic(fmt.Sprintf("openstacktest: region %q has no flavor %q", n.opts.Region, name))
	}
	n.flavors = slices.Delete(n.flavors, i, i+1)
}

func (n *Service) ensureFlavor(name string) *Flavor {
	if i := slices.IndexFunc(n.flavors, func(f *Flavor) bool { return f.Name == name }); i >= 0 {
		return n.flavors[i]
	}
	return n.storeFlavor(Flavor{Name: name, VCPUs: 1, RAMMiB: 2048, DiskGiB: 20})
}

func (n *Service) flavorIndex(id string) int {
	return slices.IndexFunc(n.flavors, func(f *Flavor) bool { return f.ID == id })
}

// withFlavor makes a handler for the flavor in the path.
func (n *Service) withFlavor(handle func(*api.Call, *Flavor) api.Reply) api.Handler {
	return func(c *api.Call) api.Reply {
		i := n.flavorIndex(c.Args[0])
		if i < 0 {
			return refuse(http.StatusNotFound, "Flavor %s could not be found.", c.Args[0])
		}
		return handle(c, n.flavors[i])
	}
}

func getFlavor(c *api.Call, f *Flavor) api.Reply {
	return api.OK(api.Object{"flavor": f.view(c, true)})
}

func listExtraSpecs(_ *api.Call, f *Flavor) api.Reply {
	return api.OK(api.Object{"extra_specs": f.ExtraSpecs})
}

func getExtraSpec(c *api.Call, f *Flavor) api.Reply {
	key := c.Args[1]
	value, found := f.ExtraSpecs[key]
	if !found {
		return refuse(http.StatusNotFound, "Flavor %s has no extra specs with key %s.", f.ID, key)
	}
	return api.OK(api.Object{key: value})
}

func (n *Service) listFlavors(c *api.Call) api.Reply {
	for key := range c.Query {
		switch key {
		case "limit", "marker", "minRam", "minDisk", "is_public": // Only an admin's is_public counts.
		case "sort_key", "sort_dir":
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
	minRAM, badRAM := strconv.Atoi(cmp.Or(c.LastValue("minRam"), "0"))
	minDisk, badDisk := strconv.Atoi(cmp.Or(c.LastValue("minDisk"), "0"))
	if badRAM != nil || badDisk != nil {
		return refuse(http.StatusBadRequest, "Invalid minRam or minDisk filter")
	}
	rest := n.flavors
	if c.Query.Has("marker") {
		i := n.flavorIndex(c.LastValue("marker"))
		if i < 0 {
			return refuse(http.StatusBadRequest, "marker [%s] not found", c.LastValue("marker"))
		}
		rest = rest[i+1:]
	}
	rest = slices.DeleteFunc(slices.Clone(rest), func(f *Flavor) bool { return f.RAMMiB < minRAM || f.DiskGiB < minDisk })
	page := []api.Object{}
	for _, f := range rest[:min(limit, len(rest))] {
		page = append(page, f.view(c, strings.HasSuffix(c.Path, "/detail")))
	}
	return pageReply(c, "flavors", page, limit)
}

func (f *Flavor) view(c *api.Call, detail bool) api.Object {
	v := api.Object{"id": f.ID, "name": f.Name, "links": links(c, "/flavors/"+f.ID)}
	if c.Microversion >= 55 {
		v["description"] = nil
	}
	if !detail {
		return v
	}
	v["vcpus"], v["ram"], v["disk"], v["swap"], v["rxtx_factor"] = f.VCPUs, f.RAMMiB, f.DiskGiB, "", 1.0
	v["OS-FLV-EXT-DATA:ephemeral"], v["OS-FLV-DISABLED:disabled"], v["os-flavor-access:is_public"] = 0, false, true
	if c.Microversion >= 61 {
		v["extra_specs"] = f.ExtraSpecs
	}
	if c.Microversion >= 75 {
		v["swap"] = 0
	}
	return v
}

// embedded is the flavor as a server shows it: by ID, or from 2.47 by name.
func (f *Flavor) embedded(c *api.Call) api.Object {
	if c.Microversion < 47 {
		return api.Object{"id": f.ID, "links": []api.Object{api.Link("bookmark", c.Root+"/flavors/"+f.ID)}}
	}
	return api.Object{"original_name": f.Name, "vcpus": f.VCPUs, "ram": f.RAMMiB,
		"disk": f.DiskGiB, "ephemeral": 0, "swap": 0, "extra_specs": f.ExtraSpecs}
}
