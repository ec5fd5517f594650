package instances

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/regionstack/regionstack/internal/openstack/rest"
)

// port has fewer fields than the port of internal/openstack/neutron, since a list holds thousands.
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

// portIndex holds a project's ports under two keys: the ID of their server, and their own ID.
type portIndex map[string][]port

func (rc *regionCache) listPorts(ctx context.Context) (portIndex, error) {
	neutron, err := rc.region.Network(ctx)
	if err != nil {
		return nil, err
	}
	// Without the filter, an admin would get the ports of the whole cloud.
	project, err := rc.region.ProjectID(ctx)
	if err != nil {
		return nil, err
	}
	ports, err := rest.List[port](ctx, neutron, "ports", portQuery("project_id", project), "ports")
	if err != nil {
		return nil, fmt.Errorf("listing ports: %w", withRegion(rc.region, err))
	}
	index := portIndex{}
	for i, p := range ports {
		index[p.ID] = ports[i : i+1 : i+1]
		index[p.DeviceID] = append(index[p.DeviceID], p)
	}
	return index, nil
}

// portsOf returns a server's ports. The slice is shared.
func (rc *regionCache) portsOf(ctx context.Context, l lookup, s *server) ([]port, error) {
	rc.considerListingPorts(ctx, l.purpose)
	ctx = rc.listedPorts.await(ctx, rc.region.Config().ReadTimeout, l.detached)
	if index, ok := rc.listedPorts.get(); ok && haveAllAddresses(index[s.ID], s) {
		return index[s.ID], nil
	}
	return rc.findPorts(ctx, "device_id", s.ID)
}

// haveAllAddresses reports whether the ports have every fixed address that Nova knows
// of. If not, the list is older than a port, or the port is another project's.
func haveAllAddresses(ports []port, s *server) bool {
	onPorts := map[string]bool{}
	for _, p := range ports {
		for _, ip := range p.FixedIPs {
			onPorts[ip.Address] = true
		}
	}
	for _, addresses := range s.Addresses {
		for _, a := range addresses {
			if a.Type != floating && !onPorts[a.Addr] {
				return false
			}
		}
	}
	return len(ports) > 0
}

func (rc *regionCache) findPorts(ctx context.Context, filter string, values ...string) ([]port, error) {
	return rc.ports.Get(ctx, strings.Join(values, ","), func(ctx context.Context) ([]port, error) {
		neutron, err := rc.region.Network(ctx)
		if err != nil {
			return nil, err
		}
		start := time.Now()
		ports, err := rest.Find[port](ctx, neutron, "ports", portQuery(filter, values...), "ports")
		if err == nil {
			rc.listedPorts.timing.recordRead(time.Since(start))
		}
		return slices.DeleteFunc(ports, func(p port) bool {
			return !slices.Contains(values, p.ID) && !slices.Contains(values, p.DeviceID)
		}), err
	})
}

// subportsOf returns the subports of the trunks among ports.
func (rc *regionCache) subportsOf(ctx context.Context, ports []port) ([]port, error) {
	index, _ := rc.listedPorts.get()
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
		found, err := rc.findPorts(ctx, "id", ids...)
		if err != nil {
			return nil, err
		}
		subports = append(subports, found...)
	}
	return subports, nil
}
