package regions

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/regionstack/regionstack/internal/openstack/rest"
	"github.com/regionstack/regionstack/providerid"
)

// FindServer returns the server that a provider ID names, and its region. It
// asks every region that the ID may stand for, at once; see [Pool.Matching] and
// [First]. To Nova, a server of another project does not exist.
func (p *Pool) FindServer(ctx context.Context, id providerid.ID) (*servers.Server, *Region, error) {
	if id.IsZero() {
		return nil, nil, providerid.ErrEmpty
	}
	candidates, err := p.Matching(id.Region())
	if err != nil {
		return nil, nil, fmt.Errorf("server %s: %w", id.Server(), err)
	}
	server, region, err := First(ctx, candidates, func(ctx context.Context, r *Region) (*servers.Server, error) {
		nova, err := r.Compute(ctx)
		if err != nil {
			return nil, err
		}
		return rest.GetServer(ctx, nova, id.Server(), func(s *servers.Server) string { return s.ID })
	})
	if err != nil {
		return nil, nil, fmt.Errorf("server %s: %w", id.Server(), err)
	}
	return server, region, nil
}

var notPlain = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// FindServerByName returns the one server with exactly this name, and its
// region; see [Only]. Nova's lists leave out the servers of a cell that is
// down, so its ErrNotFound is weaker evidence than that of FindServer.
func (p *Pool) FindServerByName(ctx context.Context, name string) (*servers.Server, *Region, error) {
	if name == "" {
		return nil, nil, errors.New("the server name is empty")
	}
	// The filter is a regular expression in the dialect of Nova's database, and
	// no way of quoting holds in all of them. Ask for more, and compare here.
	filter := url.Values{"name": {"^" + notPlain.ReplaceAllString(name, ".+") + "$"}}
	server, region, err := Only(ctx, p.regions, func(ctx context.Context, r *Region) (*servers.Server, error) {
		nova, err := r.Compute(ctx)
		if err != nil {
			return nil, err
		}
		list, err := rest.Find[servers.Server](ctx, nova, "servers", filter, "servers", "detail")
		if err != nil {
			return nil, err
		}
		list = slices.DeleteFunc(list, func(s servers.Server) bool { return s.Name != name })
		switch len(list) {
		case 0:
			return nil, ErrNotFound
		case 1:
			return &list[0], nil
		}
		return nil, fmt.Errorf("%w: %d servers have the name", ErrAmbiguous, len(list))
	})
	if err != nil {
		return nil, nil, fmt.Errorf("server %q: %w", name, err)
	}
	return server, region, nil
}
