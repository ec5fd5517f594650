package openstacktest

import (
	"slices"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/openstacktest/internal/keystone"
)

// installation is a Keystone and the regions that share it.
type installation struct {
	name      string
	keystone  *keystone.Service
	endpoints map[Service]*endpoint // those that belong to no one region
	regions   []*Region
	dropped   map[catalogEntry]bool
}

type catalogEntry struct {
	region   *Region
	endpoint *endpoint
}

func (c *Cloud) newInstallation(name string) (*installation, error) {
	in := &installation{name: name, endpoints: map[Service]*endpoint{}, dropped: map[catalogEntry]bool{}}
	in.keystone = keystone.New(keystone.Options{
		TokenTTL: c.opts.TokenTTL, Catalog: in.catalog,
		URL: func() string { return in.endpoints[Identity].catalogURL(config.InterfacePublic) },
	})
	in.endpoints[Identity] = &endpoint{Definition: in.keystone.API(), service: Identity, cloud: c, installation: in}
	return in, c.wire.listen(in.endpoints[Identity])
}

// catalog lists each service once, with its URLs in all regions.
func (in *installation) catalog() (services []keystone.CatalogService) {
	for _, r := range in.regions {
		for _, e := range append([]*endpoint{in.endpoints[Identity]}, r.endpoints...) {
			i := slices.IndexFunc(services, func(s keystone.CatalogService) bool { return s.Type == string(e.service) })
			if i < 0 {
				i = len(services)
				services = append(services, keystone.CatalogService{Type: string(e.service), Name: e.Name})
			}
			if in.dropped[catalogEntry{r, e}] {
				continue
			}
			for _, kind := range []config.Interface{config.InterfacePublic, config.InterfaceInternal} {
				services[i].Endpoints = append(services[i].Endpoints,
					keystone.CatalogEndpoint{Region: r.opts.KeystoneRegion, Interface: kind, URL: e.catalogURL(kind)})
			}
		}
	}
	return services
}

// DropFromCatalog leaves the region's endpoints of a service out of the catalog
// until restore is called. The service itself keeps running.
func (r *Region) DropFromCatalog(service Service) (restore func()) {
	set := func(dropped bool) {
		defer r.lock()()
		r.installation.dropped[catalogEntry{r, r.mustFindEndpoint(service)}] = dropped
	}
	set(true)
	return func() { set(false) }
}
