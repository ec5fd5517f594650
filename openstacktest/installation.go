package openstacktest

import (
	"errors"
	"slices"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/openstacktest/internal/api"
	"github.com/regionstack/regionstack/openstacktest/internal/keystone"
	"github.com/regionstack/regionstack/openstacktest/internal/oidc"
)

// installation is a Keystone, its identity provider, and the regions that share them.
type installation struct {
	name      string
	keystone  *keystone.Service
	provider  *oidc.Service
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
	in.provider = oidc.New(oidc.Options{
		TokenTTL: c.opts.TokenTTL,
		URL:      func() string { return in.endpoints[IdentityProvider].origin },
		User:     func() (name, password string) { return in.keystone.User() },
	})
	in.keystone = keystone.New(keystone.Options{
		TokenTTL: c.opts.TokenTTL, Catalog: in.catalog, Regions: in.keystoneRegions, IdentityProvider: in.provider,
		URL: func() string { return in.endpoints[Identity].catalogURL(config.InterfacePublic) },
	})
	listen := func(service Service, definition api.Definition) error {
		in.endpoints[service] = &endpoint{Definition: definition, service: service, cloud: c, installation: in}
		return c.wire.listen(in.endpoints[service])
	}
	return in, errors.Join(listen(Identity, in.keystone.API()), listen(IdentityProvider, in.provider.API()))
}

func (in *installation) keystoneRegions() []string {
	return api.Map(in.regions, func(r *Region) string { return r.opts.KeystoneRegion })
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
