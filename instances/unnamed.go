package instances

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/regions"
)

// checkOtherNovas returns an error if a 404 from r's Nova does not prove that
// the server is gone.
//
// A config that names no region uses one Nova of the catalog, and a Node may be
// in another. So with such a config, every other Nova must answer 404 too.
func checkOtherNovas(ctx context.Context, r *regions.Region, ref nodeRef) error {
	settings := r.Config()
	if override := settings.Endpoints["compute"]; cmp.Or(settings.KeystoneRegion, override.KeystoneRegion, override.URL) != "" {
		return nil
	}
	others, err := otherNovas(ctx, r)
	if err != nil {
		return err
	}
	if ref.id.IsZero() && len(others) > 0 {
		return errors.New("the config names no region, and the catalog has several that may know its name: set [Global] region")
	}
	for region, nova := range others {
		switch _, err := getServer(ctx, nova, ref.serverID); {
		case err == nil:
			return fmt.Errorf("the config names no region, and the server is not in %q, which is in use: "+
				"set [Global] region = %s, or list both in regions", r.KeystoneRegion(), region)
		case !errors.Is(err, regions.ErrNotFound):
			return fmt.Errorf("the config names no region, and the server may be in %q: set [Global] region: %w", region, err)
		}
	}
	return nil
}

// otherNovas returns clients for the catalog's Novas that r does not use, by Keystone region.
func otherNovas(ctx context.Context, r *regions.Region) (map[string]*gophercloud.ServiceClient, error) {
	own, err := r.Compute(ctx)
	if err != nil {
		return nil, err
	}
	provider, err := r.Provider(ctx)
	if err != nil {
		return nil, err
	}
	login, ok := provider.GetAuthResult().(interface {
		ExtractServiceCatalog() (*tokens.ServiceCatalog, error)
	})
	if !ok {
		return nil, errors.New("the login has no catalog")
	}
	catalog, err := login.ExtractServiceCatalog()
	if err != nil {
		return nil, err
	}
	others := map[string]*gophercloud.ServiceClient{}
	for _, entry := range catalog.Entries {
		for _, e := range entry.Endpoints {
			region := cmp.Or(e.RegionID, e.Region)
			isNova := entry.Type == own.Type && e.Interface == string(interfaceOf(r))
			if !isNova || gophercloud.NormalizeURL(e.URL) == own.Endpoint {
				continue
			}
			if others[region], err = openstack.NewComputeV2(provider, gophercloud.EndpointOpts{Region: region}); err != nil {
				return nil, err
			}
		}
	}
	return others, nil
}

func interfaceOf(r *regions.Region) config.Interface {
	settings := r.Config()
	return cmp.Or(settings.Endpoints["compute"].Interface, settings.Interface, config.InterfacePublic)
}
