package regional

import (
	"context"
	"maps"
	"net/netip"
	"slices"

	"github.com/regionstack/regionstack/internal/openstack/neutron"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
)

// portsOf returns the ports that have some servers' addresses, by address. It asks
// Neutron by server, since several networks can have the same address. Ports that
// were read with the Service's group, or a short time ago, are not read again.
func (p *planning) portsOf(ctx context.Context, servers []planner.ServerAddress, group planner.ObservedGroup) (map[netip.Addr]neutron.Port, error) {
	found := map[netip.Addr]neutron.Port{}
	lookIn := func(ports []neutron.Port, address netip.Addr) bool {
		i := slices.IndexFunc(ports, func(port neutron.Port) bool { return port.SubnetOf(address) != "" })
		if i >= 0 {
			found[address] = ports[i]
		}
		return i >= 0
	}

	var inGroup map[string][]neutron.Port
	if len(group.Groups) > 0 {
		inGroup = byServer(group.Ports[group.Groups[0].ID])
	}
	missing := map[string][]netip.Addr{}
	for _, server := range servers {
		cached, _ := p.reconciler.portsByServer.Peek(server.ServerID)
		if !lookIn(inGroup[server.ServerID], server.Address) && !lookIn(cached, server.Address) {
			missing[server.ServerID] = append(missing[server.ServerID], server.Address)
		}
	}

	listed, err := p.network.PortsOf(ctx, slices.Sorted(maps.Keys(missing)))
	for serverID, ports := range byServer(listed) {
		p.reconciler.portsByServer.Put(serverID, ports)
		for _, address := range missing[serverID] {
			lookIn(ports, address)
		}
	}
	return found, err
}

func byServer(ports []neutron.Port) map[string][]neutron.Port {
	index := map[string][]neutron.Port{}
	for _, port := range ports {
		index[port.DeviceID] = append(index[port.DeviceID], port)
	}
	return index
}
