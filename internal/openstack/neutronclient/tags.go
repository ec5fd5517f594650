package neutronclient

import (
	"context"

	"github.com/regionstack/regionstack/internal/openstack/neutron"
	"github.com/regionstack/regionstack/internal/openstack/rest"
)

// AddTag gives a resource one more tag.
func (c Client) AddTag(ctx context.Context, in neutron.Collection, id, tag string) error {
	return rest.PutEmpty(ctx, c.ServiceClient, string(in), id, "tags", tag)
}

// RemoveTag takes one off.
func (c Client) RemoveTag(ctx context.Context, in neutron.Collection, id, tag string) error {
	return rest.Delete(ctx, c.ServiceClient, nil, string(in), id, "tags", tag)
}
