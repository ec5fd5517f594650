package neutronclient

import (
	"context"
	"net/http"

	"github.com/regionstack/regionstack/internal/openstack/neutron"
	"github.com/regionstack/regionstack/internal/openstack/rest"
)

// EditPort replaces the lists that edit returns, unless someone else changed
// the port since it was read; then it reads and edits again. A nil list stays.
func (c Client) EditPort(ctx context.Context, id string, edit func(neutron.Port) neutron.PortLists) error {
	return c.untilCurrent(ctx, id, func() error {
		p, err := c.Port(ctx, id)
		if err != nil {
			return err
		}
		return rest.PutIf(ctx, c.ServiceClient, p.Revision, "port", edit(p), "ports", id)
	})
}

// EditRoutes replaces all routes with what edit returns, unless someone else
// changed the router since it was read; then it reads and edits again.
func (c Client) EditRoutes(ctx context.Context, routerID string, edit func([]neutron.Route) []neutron.Route) error {
	return c.untilCurrent(ctx, routerID, func() error {
		r, err := c.Router(ctx, routerID)
		if err != nil {
			return err
		}
		return rest.PutIf(ctx, c.ServiceClient, r.Revision, "router", routeList{append([]neutron.Route{}, edit(r.Routes)...)}, "routers", routerID)
	})
}

// untilCurrent repeats a read and a conditional write while the revision is
// stale. It takes a lock too: not every Neutron has revisions, and one that has
// can accept two simultaneous writes that name the same.
func (c Client) untilCurrent(ctx context.Context, id string, update func() error) error {
	unlock, err := c.Locks.Lock(ctx, id)
	if err != nil {
		return err
	}
	defer unlock()
	const attempts = 5
	for range attempts {
		if err = update(); rest.Status(err) != http.StatusPreconditionFailed {
			break
		}
	}
	return err
}
