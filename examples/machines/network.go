package main

import (
	"context"
	"fmt"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/external"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/subnets"
)

func (s scope) network(ctx context.Context, c *cluster) (*networks.Network, error) {
	return findOne(ctx, networks.List(s.neutron, networks.ListOpts{Name: c.name, Description: c.description()}), networks.ExtractNetworks)
}

func (s scope) router(ctx context.Context, c *cluster) (*routers.Router, error) {
	return findOne(ctx, routers.List(s.neutron, routers.ListOpts{Name: c.name, Description: c.description()}), routers.ExtractRouters)
}

// ensureNetwork returns the ID of the cluster's own network, which has one subnet and a router.
func (s scope) ensureNetwork(ctx context.Context, c *cluster) (string, error) {
	network, err := s.network(ctx, c)
	if err == nil && network == nil {
		network, err = networks.Create(ctx, s.neutron, networks.CreateOpts{Name: c.name, Description: c.description()}).Extract()
	}
	if err != nil {
		return "", err
	}
	subnet, err := findOne(ctx, subnets.List(s.neutron, subnets.ListOpts{NetworkID: network.ID, Name: c.name}), subnets.ExtractSubnets)
	if err == nil && subnet == nil {
		subnet, err = subnets.Create(ctx, s.neutron, subnets.CreateOpts{NetworkID: network.ID, Name: c.name, IPVersion: 4, CIDR: c.cidr}).Extract()
	}
	if err != nil {
		return "", fmt.Errorf("its subnet: %w", err)
	}
	if err := s.ensureRouter(ctx, c, subnet); err != nil {
		return "", fmt.Errorf("its router: %w", err)
	}
	return network.ID, nil
}

func (s scope) ensureRouter(ctx context.Context, c *cluster, subnet *subnets.Subnet) error {
	router, err := s.router(ctx, c)
	if err == nil && router == nil {
		router, err = s.createRouter(ctx, c)
	}
	if err != nil {
		return err
	}
	port, err := findOne(ctx, ports.List(s.neutron, ports.ListOpts{DeviceID: router.ID, NetworkID: subnet.NetworkID}), ports.ExtractPorts)
	if err != nil || port != nil {
		return err
	}
	return routers.AddInterface(ctx, s.neutron, router.ID, routers.AddInterfaceOpts{SubnetID: subnet.ID}).Err
}

// createRouter puts the gateway on the region's external network, if it has one.
func (s scope) createRouter(ctx context.Context, c *cluster) (*routers.Router, error) {
	isExternal := external.ListOptsExt{ListOptsBuilder: networks.ListOpts{}, External: new(true)}
	public, err := findOne(ctx, networks.List(s.neutron, isExternal), networks.ExtractNetworks)
	if err != nil {
		return nil, fmt.Errorf("find the external network (--network needs none): %w", err)
	}
	opts := routers.CreateOpts{Name: c.name, Description: c.description()}
	if public != nil {
		opts.GatewayInfo = &routers.GatewayInfo{NetworkID: public.ID}
	}
	return routers.Create(ctx, s.neutron, opts).Extract()
}

// deleteNetwork removes the cluster's own router and network. The subnet goes with the network.
func (s scope) deleteNetwork(ctx context.Context, c *cluster) error {
	network, err := s.network(ctx, c)
	if err != nil || network == nil {
		return err
	}
	if err := s.deleteRouter(ctx, c, network.Subnets); err != nil {
		return fmt.Errorf("its router: %w", err)
	}
	return ignoreNotFound(networks.Delete(ctx, s.neutron, network.ID).Err)
}

func (s scope) deleteRouter(ctx context.Context, c *cluster, subnetIDs []string) error {
	router, err := s.router(ctx, c)
	if err != nil || router == nil {
		return err
	}
	for _, id := range subnetIDs {
		if err := routers.RemoveInterface(ctx, s.neutron, router.ID, routers.RemoveInterfaceOpts{SubnetID: id}).Err; ignoreNotFound(err) != nil {
			return err
		}
	}
	return ignoreNotFound(routers.Delete(ctx, s.neutron, router.ID).Err)
}
