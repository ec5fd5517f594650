package loadbalancer

import (
	"context"
	"maps"
	"net/netip"
	"slices"

	"github.com/regionstack/regionstack/internal/neutron"
)

// portsOf returns the ports that have the addresses of this region's targets.
// It goes by server, since an address may be in several networks.
func (s *site) portsOf(ctx context.Context, targets []target) (map[netip.Addr]neutron.Port, error) {
	found, missing := map[netip.Addr]neutron.Port{}, map[string][]netip.Addr{}
	take := func(ports []neutron.Port, server string, address netip.Addr) bool {
		i := slices.IndexFunc(ports, func(p neutron.Port) bool { return p.DeviceID == server && p.SubnetOf(address) != "" })
		if i >= 0 {
			found[address] = ports[i]
		}
		return i >= 0
	}
	var grouped []neutron.Port
	if len(s.group.groups) > 0 {
		grouped = s.group.ports[s.group.groups[0].ID]
	}
	byServer := groupByServer(grouped)
	for _, t := range targets {
		if !t.in(s.entry.region) {
			continue
		}
		cached, _ := s.ports.Peek(t.ServerID)
		if !take(byServer[t.ServerID], t.ServerID, t.address) && !take(cached, t.ServerID, t.address) {
			missing[t.ServerID] = append(missing[t.ServerID], t.address)
		}
	}
	ports, err := s.network.PortsOf(ctx, slices.Sorted(maps.Keys(missing)))
	for server, own := range groupByServer(ports) {
		s.ports.Put(server, own)
		for _, address := range missing[server] {
			take(own, server, address)
		}
	}
	return found, err
}

func groupByServer(ports []neutron.Port) map[string][]neutron.Port {
	byServer := map[string][]neutron.Port{}
	for _, p := range ports {
		byServer[p.DeviceID] = append(byServer[p.DeviceID], p)
	}
	return byServer
}
