package neutronclient

import (
	"context"
	"net/http"
	"net/netip"
	"net/url"

	"github.com/regionstack/regionstack/internal/openstack/neutron"
	"github.com/regionstack/regionstack/internal/openstack/rest"
)

const floatingIPs = "floatingips"

// FloatingIPsOn returns the floating IPs of a port.
func (c Client) FloatingIPsOn(ctx context.Context, portID string) ([]neutron.FloatingIP, error) {
	found, err := where(ctx, c, floatingIPs, url.Values{"port_id": {portID}}, func(ip neutron.FloatingIP) bool { return ip.PortID == portID })
	return found, c.unlessLacking(ctx, "router", err)
}

// FloatingIPsDescribed returns the floating IPs with a description.
func (c Client) FloatingIPsDescribed(ctx context.Context, text string) ([]neutron.FloatingIP, error) {
	found, err := where(ctx, c, floatingIPs, url.Values{"description": {text}}, func(ip neutron.FloatingIP) bool { return ip.Description == text })
	if rest.Status(err) == http.StatusBadRequest { // This Neutron has no descriptions.
		return nil, nil
	}
	return found, c.unlessLacking(ctx, "router", err)
}

// ProjectFloatingIPs returns all of a project's.
func (c Client) ProjectFloatingIPs(ctx context.Context, projectID string) ([]neutron.FloatingIP, error) {
	all, err := rest.List[neutron.FloatingIP](ctx, c.ServiceClient, floatingIPs, inProject(projectID), floatingIPs)
	return all, c.unlessLacking(ctx, "router", err)
}

// FloatingIPAt returns the floating IP with an address, or nil.
func (c Client) FloatingIPAt(ctx context.Context, address netip.Addr) (*neutron.FloatingIP, error) {
	found, err := where(ctx, c, floatingIPs, url.Values{"floating_ip_address": {address.String()}},
		func(ip neutron.FloatingIP) bool { return ip.Address == address })
	if len(found) == 0 {
		return nil, c.unlessLacking(ctx, "router", err)
	}
	return &found[0], nil
}

// CreateFloatingIP allocates an address.
func (c Client) CreateFloatingIP(ctx context.Context, ip neutron.FloatingIP) (neutron.FloatingIP, error) {
	return rest.Post[neutron.FloatingIP](ctx, c.ServiceClient, "floatingip", ip, floatingIPs)
}

// UpdateFloatingIP changes the fields that are not zero.
func (c Client) UpdateFloatingIP(ctx context.Context, id string, fields neutron.FloatingIP) error {
	return rest.Put(ctx, c.ServiceClient, "floatingip", fields, floatingIPs, id)
}

// DetachFloatingIP takes an address off its port, and keeps it.
func (c Client) DetachFloatingIP(ctx context.Context, id string) error {
	return rest.Put(ctx, c.ServiceClient, "floatingip", map[string]*string{"port_id": nil}, floatingIPs, id)
}

// DeleteFloatingIP gives an address back to the cloud.
func (c Client) DeleteFloatingIP(ctx context.Context, id string) error {
	return rest.Delete(ctx, c.ServiceClient, nil, floatingIPs, id)
}
