package neutron

import (
	"context"
	"net/netip"
	"net/url"
	"slices"

	"github.com/regionstack/regionstack/internal/rest"
)

// Port is a Neutron port.
type Port struct {
	ID          string    `json:"id"`
	DeviceID    string    `json:"device_id"`
	DeviceOwner string    `json:"device_owner"`
	MAC         string    `json:"mac_address"`
	NetworkID   string    `json:"network_id"`
	FixedIPs    []FixedIP `json:"fixed_ips"`
	Tags        []string  `json:"tags"`
	// Revision is nil in a cloud that keeps none, and Security in one that always filters.
	Revision *int  `json:"revision_number"`
	Security *bool `json:"port_security_enabled"`
	PortLists
}

// PortLists are the fields of a port that can only be replaced as a whole.
type PortLists struct {
	SecurityGroups []string      `json:"security_groups,omitzero"`
	AddressPairs   []AddressPair `json:"allowed_address_pairs,omitzero"`
}

// AddressPair lets a port send from an address or a prefix that is not its own.
type AddressPair struct {
	Address string `json:"ip_address"`
	MAC     string `json:"mac_address,omitempty"`
}

// FixedIP is an address of a port.
type FixedIP struct {
	Address  netip.Addr `json:"ip_address"`
	SubnetID string     `json:"subnet_id"`
}

// SubnetOf returns the subnet of one of the port's addresses, or "".
func (p Port) SubnetOf(address netip.Addr) string {
	if i := slices.IndexFunc(p.FixedIPs, func(ip FixedIP) bool { return ip.Address == address }); i >= 0 {
		return p.FixedIPs[i].SubnetID
	}
	return ""
}

// Filtered reports whether security groups apply to the port.
func (p Port) Filtered() bool { return p.Security == nil || *p.Security }

// Port returns one port.
func (c Client) Port(ctx context.Context, id string) (Port, error) {
	return rest.Get[Port](ctx, c.ServiceClient, "port", "ports", id)
}

// PortsOf returns the ports of some servers.
func (c Client) PortsOf(ctx context.Context, serverIDs []string) ([]Port, error) {
	return inBatches(serverIDs, func(ids []string) ([]Port, error) {
		return c.ports(ctx, url.Values{"device_id": ids}, func(p Port) bool { return slices.Contains(ids, p.DeviceID) })
	})
}

// PortsAt returns the ports, on any network, that have one of some addresses. A port may come twice.
func (c Client) PortsAt(ctx context.Context, addresses []netip.Addr) ([]Port, error) {
	return inBatches(addresses, func(addresses []netip.Addr) ([]Port, error) {
		filters := url.Values{}
		for _, a := range addresses {
			filters.Add("fixed_ips", "ip_address="+a.String())
		}
		return c.ports(ctx, filters, func(p Port) bool {
			return slices.ContainsFunc(p.FixedIPs, func(ip FixedIP) bool { return slices.Contains(addresses, ip.Address) })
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
func (c Client) PortsIn(ctx context.Context, groupID string) ([]Port, error) {
	return c.ports(ctx, url.Values{"security_groups": {groupID}}, func(p Port) bool { return slices.Contains(p.SecurityGroups, groupID) })
}

func (c Client) ports(ctx context.Context, filters url.Values, fits func(Port) bool) ([]Port, error) {
	all, err := rest.List[Port](ctx, c.ServiceClient, "ports", filters, "ports")
	return keep(all, fits), err
}

// UntagPort removes one tag.
func (c Client) UntagPort(ctx context.Context, id, tag string) error {
	return rest.Delete(ctx, c.ServiceClient, nil, "ports", id, "tags", tag)
}
