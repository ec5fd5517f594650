package keystone

import (
	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

// CatalogService is one service of the catalog.
type CatalogService struct {
	Type, Name string
	Endpoints  []CatalogEndpoint
}

// CatalogEndpoint is one URL of a service.
type CatalogEndpoint struct {
	Region    string
	Interface config.Interface
	URL       string
}

func (k *Service) catalog() []api.Object {
	return api.Map(k.opts.Catalog(), func(s CatalogService) api.Object {
		endpoints := []api.Object{}
		for _, e := range s.Endpoints {
			endpoints = append(endpoints, api.Object{
				"id": s.Name + "-" + e.Region + "-" + string(e.Interface), "interface": e.Interface,
				"region": e.Region, "region_id": e.Region, "url": e.URL,
			})
		}
		return api.Object{"id": s.Name, "name": s.Name, "type": s.Type, "endpoints": endpoints}
	})
}
