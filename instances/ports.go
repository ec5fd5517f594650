package instances

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/regionstack/regionstack/internal/rest"
	"github.com/regionstack/regionstack/regions"
)

// port is leaner than that of internal/neutron, since a snapshot holds thousands.
type port struct {
	ID        string `json:"id"`
	DeviceID  string `json:"device_id"`
	NetworkID string `json:"network_id"`
	Status    string `json:"status"`
	FixedIPs  []struct {
		Address  string `json:"ip_address"`
		SubnetID string `json:"subnet_id"`
	} `json:"fixed_ips"`
	Trunk struct {
		SubPorts []struct {
			PortID string `json:"port_id"`
		} `json:"sub_ports"`
	} `json:"trunk_details"`
}

func portQuery(filter string, values ...string) url.Values {
	return url.Values{filter: values, "fields": {"id", "device_id", "network_id", "status", "fixed_ips", "trunk_details"}}
}

func (p port) addresses() []string {
	addresses := make([]string, len(p.FixedIPs))
	for i, ip := range p.FixedIPs {
		addresses[i] = ip.Address
	}
	return addresses
}

// portIndex holds a project's ports by their server's ID, and each under its own ID too.
type portIndex map[string][]port

func (v *view) listPorts(ctx context.Context) (portIndex, error) {
	neutron, err := v.region.Network(ctx)
	if err != nil {
		return nil, err
	}
	// Without the filter, an admin would get the ports of the whole cloud.
	project, err := v.region.ProjectID(ctx)
	if err != nil {
		return nil, err
	}
	ports, err := rest.List[port](ctx, neutron, "ports", portQuery("project_id", project), "ports")
	if err != nil {
		return nil, fmt.Errorf("listing ports: %w", named(v.region, err))
	}
	index := portIndex{}
	for i, p := range ports {
		index[p.ID] = ports[i : i+1 : i+1]
		index[p.DeviceID] = append(index[p.DeviceID], p)
	}
	return index, nil
}

// portsOf returns a server's ports. The slice is shared.
func (v *view) portsOf(ctx context.Context, s *server, demand func() int) ([]port, error) {
	// The lifecycle controller may have had the servers listed, and needs no ports.
	if listed, ok := v.listedServers.get(); ok && v.listedPorts.due() && worthListing(demand(), len(listed)) {
		v.listedPorts.refresh(ctx, v.listPorts)
	}
	ctx = v.listedPorts.await(ctx, v.region.Config().ReadTimeout)
	if index, ok := v.listedPorts.get(); ok && accountFor(index[s.ID], s) {
		return index[s.ID], nil
	}
	return v.findPorts(ctx, "device_id", s.ID)
}

// accountFor reports whether the ports have every fixed address that Nova knows
// of. If not, the list is older than a port, or the port is another project's.
func accountFor(ports []port, s *server) bool {
	for _, addresses := range s.Addresses {
		for _, a := range addresses {
			if a.Type != floating && !slices.ContainsFunc(ports, func(p port) bool { return slices.Contains(p.addresses(), a.Addr) }) {
				return false
			}
		}
	}
	return len(ports) > 0
}

func (v *view) findPorts(ctx context.Context, filter string, values ...string) ([]port, error) {
	return v.ports.Get(ctx, strings.Join(values, ","), func(ctx context.Context) ([]port, error) {
		neutron, err := v.region.Network(ctx)
		if err != nil {
			return nil, err
		}
		ports, err := rest.Find[port](ctx, neutron, "ports", portQuery(filter, values...), "ports")
		return slices.DeleteFunc(ports, func(p port) bool {
			return !slices.Contains(values, p.ID) && !slices.Contains(values, p.DeviceID)
		}), err
	})
}

// subportsOf returns the subports of the trunks among ports.
func (v *view) subportsOf(ctx context.Context, ports []port) ([]port, error) {
	index, _ := v.listedPorts.get()
	var subports []port
	var unlisted []string
	for _, p := range ports {
		for _, sub := range p.Trunk.SubPorts {
			if listed := index[sub.PortID]; listed != nil {
				subports = append(subports, listed...)
			} else {
				unlisted = append(unlisted, sub.PortID)
			}
		}
	}
	const idsPerRequest = 50 // Servers and proxies limit the length of a URL.
	for ids := range slices.Chunk(unlisted, idsPerRequest) {
		found, err := v.findPorts(ctx, "id", ids...)
		if err != nil {
			return nil, err
		}
		subports = append(subports, found...)
	}
	return subports, nil
}

// networksOf returns a server's addresses by the name of their network: Nova's,
// those of subports, and with byName those of ports that Nova has yet to learn of.
func (v *view) networksOf(ctx context.Context, s *server, ports []port, byName bool) (map[string][]novaAddress, error) {
	more, err := v.subportsOf(ctx, ports)
	if err != nil {
		return nil, err
	}
	known := slices.Concat(slices.Collect(maps.Values(s.Addresses))...)
	isNew := func(address string) bool {
		return !slices.ContainsFunc(known, func(a novaAddress) bool { return a.Addr == address })
	}
	for _, p := range ports {
		if byName && p.Status == active && slices.ContainsFunc(p.addresses(), isNew) {
			more = append(more, p)
		}
	}

	networks := map[string][]novaAddress{}
	maps.Copy(networks, s.Addresses)
	for _, p := range more {
		name, err := v.networkName(ctx, p.NetworkID)
		if err != nil {
			return nil, err
		}
		for _, address := range p.addresses() {
			networks[name] = append(slices.Clip(networks[name]), novaAddress{Addr: address})
		}
	}
	return networks, nil
}

// networkName is empty for a network that the project may not see.
func (v *view) networkName(ctx context.Context, id string) (string, error) {
	return v.names.Get(ctx, "network/"+id, func(ctx context.Context) (string, error) {
		neutron, err := v.region.Network(ctx)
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
