// Package lbaasclient reads and writes the load balancers of Octavia and of
// Neutron-LBaaS v2, which have the same resources under the same paths.
package lbaasclient

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/utils"

	"github.com/regionstack/regionstack/internal/cache"
	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/internal/openstack/neutronclient"
	"github.com/regionstack/regionstack/internal/openstack/rest"
	"github.com/regionstack/regionstack/regions"
)

// Backend is one load-balancing service of one region.
type Backend struct {
	lbaas.API

	client  *gophercloud.ServiceClient
	project string
}

// Directory finds backends, and remembers for a while what they can do.
type Directory struct {
	minors   *cache.Map[int]
	hasLBaaS *cache.Map[bool]
}

// NewDirectory returns an empty Directory.
func NewDirectory() *Directory {
	const ttl = 10 * time.Minute
	return &Directory{minors: cache.New[int](ttl), hasLBaaS: cache.New[bool](ttl)}
}

// Open returns a region's Neutron-LBaaS or its Octavia, or regions.ErrNoEndpoint.
func (d *Directory) Open(ctx context.Context, r *regions.Region, useNeutron bool) (*Backend, error) {
	b, service := &Backend{API: lbaas.API{Neutron: useNeutron}}, "load-balancer"
	if useNeutron {
		service = "network"
	}
	var err error
	if b.client, err = r.Service(ctx, service); err != nil {
		return nil, err
	}
	if b.project, err = r.ProjectID(ctx); err != nil {
		return nil, err
	}
	if !useNeutron {
		b.Minor, err = d.minors.Get(ctx, r.Name(), b.newestMinor)
		return b, err
	}
	has, err := d.hasLBaaS.Get(ctx, r.Name(), func(ctx context.Context) (bool, error) {
		extensions, err := neutronclient.Client{ServiceClient: b.client}.Extensions(ctx)
		return extensions["lbaasv2"], err
	})
	if err == nil && !has {
		err = fmt.Errorf("%w: Neutron lacks the extension lbaasv2", regions.ErrNoEndpoint)
	}
	return b, err
}

// newestMinor never guesses: too low a version would drop tags and source ranges.
func (b *Backend) newestMinor(ctx context.Context) (int, error) {
	root, err := utils.BaseEndpoint(b.client.Endpoint)
	if err != nil {
		return 0, err
	}
	var document struct{ Versions []lbaas.Ref }
	if _, err := b.client.Get(ctx, root, &document, &gophercloud.RequestOpts{OkCodes: []int{200, 300}}); err != nil {
		return 0, fmt.Errorf("reading Octavia's versions: %s", rest.Explain(err).Error()) // Its 404 is no answer.
	}
	newest := -1
	for _, version := range document.Versions {
		if minor, err := strconv.Atoi(strings.TrimPrefix(version.ID, "v2.")); err == nil {
			newest = max(newest, minor)
		}
	}
	if newest < 0 {
		return 0, errors.New("the load-balancer endpoint lists no version 2.x: check that it is Octavia's")
	}
	return newest, nil
}
