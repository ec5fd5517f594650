package regions

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/regionstack/regionstack/config"
)

// FromProvider returns a pool that uses the token, catalog and HTTP transport
// of a client that has logged in to Keystone v3 already. The regions are those
// of its catalog that the caller wants; their Auth and TLS are ignored, and so is opts.Login.
//
// The client is only read, so the pool never logs in. When its token is refused
// or near its end, it takes the one that the client has by then.
func FromProvider(provider *gophercloud.ProviderClient, regions []config.Region, opts Options) (*Pool, error) {
	if provider == nil {
		return nil, errors.New("regions: the provider client is nil")
	}
	borrow := func(context.Context) (*token, error) {
		result, ok := provider.GetAuthResult().(loginResult)
		if !ok {
			return nil, errors.New("regions: the provider client has not logged in to Keystone v3: pass the result of openstack.AuthenticatedClient")
		}
		return readToken(result, nil)
	}
	tok, err := borrow(context.Background())
	if err != nil {
		return nil, err
	}
	cfg := &config.Config{Regions: slices.Clone(regions)}
	for i := range cfg.Regions {
		cfg.Regions[i].TLS = config.TLS{}
		cfg.Regions[i].Auth = config.Auth{URL: cmp.Or(provider.IdentityEndpoint, provider.IdentityBase), Token: tok.id, ProjectID: tok.project}
	}
	opts.Login = nil
	if opts.Transport == nil {
		opts.Transport = provider.HTTPClient.Transport
	}
	pool, err := New(cfg, opts)
	if err != nil {
		return nil, err
	}
	shared := pool.Default().session.Load()
	shared.current, shared.login = tok, borrow
	return pool, nil
}
