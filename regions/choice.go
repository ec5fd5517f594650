package regions

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/regionstack/regionstack/config"
)

// Chooser picks one of the Keystone regions that have a Nova, for a config that names none.
// It may be called concurrently. Clients that it makes must name their Keystone region,
// as those from [Region.Provider] can.
type Chooser func(ctx context.Context, offered []string) (string, error)

// SetChooser sets how the region picks its Keystone region, if the config names none and
// the catalog has several. The first answer holds for every service. Until there is one,
// [Region.Service] fails. Without a Chooser, the catalog's first is taken.
//
// Package instances sets one that picks the region of the cluster's Nodes.
func (r *Region) SetChooser(choose Chooser) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.chooser, r.chosen = choose, ""
}

// KeystoneRegion returns the region of the catalog that is in use: the config's, or else
// the chosen one. It is empty until a choice has been made.
func (r *Region) KeystoneRegion() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return cmp.Or(r.settings.Load().KeystoneRegion, r.chosen)
}

// chooseRegion returns the Keystone region for a config that names none. The choice is
// kept: a later catalog may have another order, and to another region every server looks deleted.
func (r *Region) chooseRegion(ctx context.Context, offered []string) (string, error) {
	r.mu.Lock()
	chosen, choose := r.chosen, r.chooser
	r.mu.Unlock()

	nova := r.settings.Load().Endpoints["compute"]
	chosen = cmp.Or(chosen, nova.KeystoneRegion)
	// Where the config gives Nova's URL, all regions seem to have the same servers.
	canAsk := choose != nil && nova.URL == ""
	switch {
	case chosen != "", len(offered) == 0:
	case len(offered) > 1 && canAsk:
		var err error
		if chosen, err = choose(ctx, offered); err != nil {
			// The cause is not wrapped, so that no caller takes it for an answer about what it has asked for.
			return "", fmt.Errorf("the config names no region, and the catalog has %q: set [Global] region: %s", offered, err.Error())
		}
	default:
		chosen = offered[0]
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	r.chosen = cmp.Or(r.chosen, chosen)
	return r.chosen, nil
}

// novaRegions returns the Keystone regions that have a Nova, in the catalog's order.
func novaRegions(tok *token, settings *config.Region) (names []string) {
	endpoints, _ := endpointsOf(tok, settings, gophercloud.EndpointOpts{Type: "compute"})
	for _, e := range endpoints {
		if !slices.Contains(names, regionOf(e)) {
			names = append(names, regionOf(e))
		}
	}
	return names
}
