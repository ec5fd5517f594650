package neutronclient

import (
	"context"
	"net/netip"
	"net/url"
	"slices"

	"github.com/regionstack/regionstack/internal/openstack/neutron"
	"github.com/regionstack/regionstack/internal/openstack/rest"
)

// Port returns one port.
func (c Client) Port(ctx context.Context, id string) (neutron.Port, error) {
	return rest.Get[neutron.Port](ctx, c.ServiceClient, "port", "ports", id)
}

// PortsOf returns the ports of some servers.
func (c Client) PortsOf(ctx context.Context, serverIDs []string) ([]neutron.Port, error) {
	return inBatches(serverIDs, func(ids []string) ([]neutron.Port, error) {
		return c.ports(ctx, url.Values{"device_id": ids}, func(p neutron.Port) bool { return slices.Contains(ids, p.DeviceID) })
	})
}

// PortsAt returns the ports, on any network, that have one of some addresses. A port may come twice.
func (c Client) PortsAt(ctx context.Context, addresses []netip.Addr) ([]neutron.Port, error) {
	return inBatches(addresses, func(addresses []netip.Addr) ([]neutron.Port, error) {
		filters := url.Values{}
		for _, a := range addresses {
			filters.Add("fixed_ips", "ip_address="+a.String())
		}
		return c.ports(ctx, filters, func(p neutron.Port) bool {
			return slices.ContainsFunc(p.FixedIPs, func(ip neutron.FixedIP) bool { return slices.Contains(addresses, ip.Address) })
		})
	})
}

// inBatches splits the values of a filter over several lists.
func inBatches[K, T any](keys []K, list func([]K) ([]T, error)) ([]T, error) {
	const keysPerRequest = 80 // Of a request line's 8 KiB, IDs take under 4 and IPv6 addresses about 6.
	var all []T
	for batch := range slices.Chunk(keys, keysPerRequest) {
		found, err := list(batch)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

// PortsIn returns the ports that have a security group.
func (c Client) PortsIn(ctx context.Context, groupID string) ([]neutron.Port, error) {
	return c.ports(ctx, url.Values{"security_groups": {groupID}}, func(p neutron.Port) bool { return slices.Contains(p.SecurityGroups, groupID) })
}

func (c Client) ports(ctx context.Context, filters url.Values, fits func(neutron.Port) bool) ([]neutron.Port, error) {
	all, err := rest.List[neutron.Port](ctx, c.ServiceClient, "ports", filters, "ports")
	return keep(all, fits), err
}

// ProjectPorts returns a project's ports, with only their IDs, names and addresses.
func (c Client) ProjectPorts(ctx context.Context, projectID string) ([]neutron.Port, error) {
	query := inProject(projectID)
	query["fields"] = []string{"id", "name", "fixed_ips"}
	return rest.List[neutron.Port](ctx, c.ServiceClient, "ports", query, "ports")
}
