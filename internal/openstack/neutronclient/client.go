// Package neutronclient makes the Neutron calls that load balancers and routes need.
// Every filtered list is checked against its filter, which a cloud may ignore.
package neutronclient

import (
	"context"
	"net/http"
	"net/url"
	"slices"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/regionstack/regionstack/internal/keylock"
	"github.com/regionstack/regionstack/internal/openstack/neutron"
	"github.com/regionstack/regionstack/internal/openstack/rest"
)

// Client is Neutron in one region.
type Client struct {
	*gophercloud.ServiceClient
	// Locks keeps our own edits of one port or router apart. Only edits need it.
	Locks *keylock.Set
}

// Extensions returns the aliases of the extensions that are enabled.
func (c Client) Extensions(ctx context.Context) (map[string]bool, error) {
	all, err := rest.Find[struct{ Alias string }](ctx, c.ServiceClient, "extensions", nil, "extensions")
	enabled := map[string]bool{}
	for _, e := range all {
		enabled[e.Alias] = true
	}
	return enabled, err
}

// ExternalNetworks returns the networks that floating IPs can come from.
func (c Client) ExternalNetworks(ctx context.Context) ([]neutron.Network, error) {
	return where(ctx, c, "networks", url.Values{"router:external": {"true"}}, func(n neutron.Network) bool { return n.External })
}

// Subnet returns one subnet.
func (c Client) Subnet(ctx context.Context, id string) (neutron.Subnet, error) {
	return rest.Get[neutron.Subnet](ctx, c.ServiceClient, "subnet", "subnets", id)
}

// SubnetsOf returns those subnets of a network that the project may see.
func (c Client) SubnetsOf(ctx context.Context, networkID string) ([]neutron.Subnet, error) {
	return where(ctx, c, "subnets", url.Values{"network_id": {networkID}}, func(s neutron.Subnet) bool { return s.NetworkID == networkID })
}

// Subnets returns all subnets that the project may see.
func (c Client) Subnets(ctx context.Context) ([]neutron.Subnet, error) {
	return rest.List[neutron.Subnet](ctx, c.ServiceClient, "subnets", nil, "subnets")
}

// unlessLacking returns nil for the 404 of a list that belongs to an extension which Neutron lacks.
func (c Client) unlessLacking(ctx context.Context, extension string, err error) error {
	if rest.Status(err) != http.StatusNotFound {
		return err
	}
	if enabled, listErr := c.Extensions(ctx); listErr == nil && !enabled[extension] {
		return nil
	}
	return err
}

// inProject keeps an admin's list from covering the whole cloud.
func inProject(projectID string) url.Values { return url.Values{"project_id": {projectID}} }

// where returns a short list whose path is its key.
func where[T any](ctx context.Context, c Client, key string, filters url.Values, fits func(T) bool) ([]T, error) {
	all, err := rest.Find[T](ctx, c.ServiceClient, key, filters, key)
	return keep(all, fits), err
}

func keep[T any](all []T, fits func(T) bool) []T {
	return slices.DeleteFunc(all, func(t T) bool { return !fits(t) })
}
