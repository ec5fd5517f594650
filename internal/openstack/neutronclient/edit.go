package neutronclient

import (
	"context"
	"net/http"

	"github.com/regionstack/regionstack/internal/openstack/neutron"
	"github.com/regionstack/regionstack/internal/openstack/rest"
)

// EditPort replaces the lists that edit returns, unless someone else changed
// the port since it was read; then it reads and edits again. A nil list stays.
// edit may be called again for a port that already has its result.
func (c Client) EditPort(ctx context.Context, id string, edit func(neutron.Port) neutron.PortLists) error {
	var metOtherWrite bool
	update := func() error {
		p, err := c.Port(ctx, id)
		if err != nil {
			return err
		}
		written, err := rest.PutIf[neutron.Port](ctx, c.ServiceClient, p.Revision, "port", edit(p), "ports", id)
		metOtherWrite = p.Revision != nil && written.Revision != nil && *written.Revision > *p.Revision+1
		return err
	}
	if err := c.untilCurrent(ctx, id, update); err != nil || !metOtherWrite {
		return err
	}
	// Neutron has accepted another program's write of the same revision. It then stores the security groups
	// of both writes, but applies only those of the later one. One more write applies all that it has stored.
	return c.untilCurrent(ctx, id, update)
}

// EditRoutes replaces all routes with what edit returns, unless someone else
// changed the router since it was read; then it reads and edits again.
func (c Client) EditRoutes(ctx context.Context, routerID string, edit func([]neutron.Route) []neutron.Route) error {
	return c.untilCurrent(ctx, routerID, func() error {
		r, err := c.Router(ctx, routerID)
		if err != nil {
			return err
		}
		_, err = rest.PutIf[neutron.Router](ctx, c.ServiceClient, r.Revision, "router", routeList{append([]neutron.Route{}, edit(r.Routes)...)}, "routers", routerID)
		return err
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
