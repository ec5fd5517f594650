package main

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"slices"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/flavors"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"
	"github.com/gophercloud/gophercloud/v2/pagination"

	"github.com/regionstack/regionstack/regions"
)

// This file is plain gophercloud.

// ownerKey is the metadata that marks a server as a cluster's. A stranger's server of the same name lacks it.
const ownerKey = "machines-example-cluster"

func (c *cluster) serversIn(ctx context.Context, r *regions.Region) ([]servers.Server, error) {
	nova, err := r.Compute(ctx)
	if err != nil {
		return nil, err
	}
	return listWhere(ctx, servers.List(nova, nil), servers.ExtractServers, func(s servers.Server) bool { return s.Metadata[ownerKey] == c.name })
}

// serverOf returns nil if there is none. It prefers the ID, since Nova's lists leave out the servers of a cell that is down.
func (c *cluster) serverOf(ctx context.Context, r *regions.Region, name, id string) (*servers.Server, error) {
	if id == "" {
		all, err := c.serversIn(ctx, r)
		if i := slices.IndexFunc(all, func(s servers.Server) bool { return s.Name == name }); i >= 0 {
			return &all[i], nil
		}
		return nil, err
	}
	nova, err := r.Compute(ctx)
	if err != nil {
		return nil, err
	}
	server, err := servers.Get(ctx, nova, id).Extract()
	if gophercloud.ResponseCodeIs(err, http.StatusNotFound) {
		return nil, nil
	}
	return server, err
}

func deleteServer(ctx context.Context, r *regions.Region, id string) error {
	nova, err := r.Compute(ctx)
	if err != nil {
		return err
	}
	return servers.Delete(ctx, nova, id).Err
}

// firstAddress returns an invalid address if the server has no IPv4 address in the network yet.
func firstAddress(server *servers.Server, network string) netip.Addr {
	entries, _ := server.Addresses[network].([]any) // gophercloud leaves them untyped.
	for _, entry := range entries {
		fields, _ := entry.(map[string]any)
		if address, err := netip.ParseAddr(fmt.Sprint(fields["addr"])); err == nil && address.Is4() {
			return address
		}
	}
	return netip.Addr{}
}

// serverOptions looks up the names, since each region has other IDs.
func (c *cluster) serverOptions(ctx context.Context, r *regions.Region, name string) (*servers.CreateOpts, error) {
	nova, err := r.Compute(ctx)
	if err != nil {
		return nil, err
	}
	glance, err := r.Service(ctx, "image")
	if err != nil {
		return nil, err
	}
	flavor, err := findOne(ctx, "flavor "+c.flavor, flavors.ListDetail(nova, nil), flavors.ExtractFlavors, func(f flavors.Flavor) bool { return f.Name == c.flavor })
	if err != nil {
		return nil, err
	}
	named := images.List(glance, images.ListOpts{Name: c.image})
	image, err := findOne(ctx, "image "+c.image, named, images.ExtractImages, func(i images.Image) bool { return i.Name == c.image })
	if err != nil {
		return nil, err
	}
	subnet, err := c.findSubnet(ctx, r)
	return &servers.CreateOpts{
		Name: name, FlavorRef: flavor.ID, ImageRef: image.ID,
		Networks: []servers.Network{{UUID: subnet.NetworkID}}, Metadata: map[string]string{ownerKey: c.name},
	}, err
}

func (c *cluster) findSubnet(ctx context.Context, r *regions.Region) (subnets.Subnet, error) {
	neutron, err := r.Network(ctx)
	if err != nil {
		return subnets.Subnet{}, err
	}
	named := networks.List(neutron, networks.ListOpts{Name: c.network})
	network, err := findOne(ctx, "network "+c.network, named, networks.ExtractNetworks, func(n networks.Network) bool { return n.Name == c.network })
	if err != nil {
		return subnets.Subnet{}, err
	}
	ofNetwork := subnets.List(neutron, subnets.ListOpts{NetworkID: network.ID})
	return findOne(ctx, "IPv4 subnet of "+c.network, ofNetwork, subnets.ExtractSubnets, func(s subnets.Subnet) bool { return s.IPVersion == 4 })
}

func listWhere[T any](ctx context.Context, list pagination.Pager, extract func(pagination.Page) ([]T, error), fits func(T) bool) ([]T, error) {
	pages, err := list.AllPages(ctx)
	if err != nil {
		return nil, err
	}
	all, err := extract(pages)
	return slices.DeleteFunc(all, func(item T) bool { return !fits(item) }), err
}

func findOne[T any](ctx context.Context, what string, list pagination.Pager, extract func(pagination.Page) ([]T, error), fits func(T) bool) (one T, _ error) {
	all, err := listWhere(ctx, list, extract, fits)
	if err == nil && len(all) != 1 {
		err = fmt.Errorf("there are %d, and there must be exactly one", len(all))
	}
	if err != nil {
		return one, fmt.Errorf("%s: %w", what, err)
	}
	return all[0], nil
}
