package instances

import (
	"context"
	"errors"
	"slices"

	"github.com/regionstack/regionstack/internal/openstack/rest"
	"github.com/regionstack/regionstack/regions"
)

// networksOf returns a server's addresses by the name of their network. These are
// the addresses that Nova reports, and those of trunk subports. If the config
// selects networks by name, needNames is set, and the addresses of ports that
// Nova does not report yet are added too.
func (rc *regionCache) networksOf(ctx context.Context, s *server, ports []port, needNames bool) (map[string][]novaAddress, error) {
	more, err := rc.subportsOf(ctx, ports)
	if err != nil {
		return nil, err
	}
	networks := map[string][]novaAddress{}
	known := map[string]bool{}
	for name, addresses := range s.Addresses {
		networks[name] = slices.Clone(addresses) // The server is shared, and these are appended to.
		for _, a := range addresses {
			known[a.Addr] = true
		}
	}
	isNew := func(address string) bool { return !known[address] }
	for _, p := range ports {
		if needNames && p.Status == active && slices.ContainsFunc(p.addresses(), isNew) {
			more = append(more, p)
		}
	}

	for _, p := range more {
		name, err := rc.networkName(ctx, p.NetworkID)
		if err != nil {
			return nil, err
		}
		for _, address := range p.addresses() {
			networks[name] = append(networks[name], novaAddress{Addr: address})
		}
	}
	return networks, nil
}

// networkName is empty for a network that the project may not see.
func (rc *regionCache) networkName(ctx context.Context, id string) (string, error) {
	return rc.names.Get(ctx, "network/"+id, func(ctx context.Context) (string, error) {
		neutron, err := rc.region.Network(ctx)
		if err != nil {
			return "", err
		}
		network, err := rest.Get[struct{ Name string }](ctx, neutron, "network", "networks", id)
		if errors.Is(err, regions.ErrNotFound) {
			err = nil
		}
		return network.Name, err
	})
}
