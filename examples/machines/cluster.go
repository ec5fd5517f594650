package main

import (
	"context"
	"fmt"
	"net/http"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/pagination"
)

// cluster stands for an OpenStackCluster: what its machines share in Neutron.
type cluster struct {
	name     string
	identity identityRef
	// network is the ID of a network that exists. Without it, the cluster gets one of its own, with the range cidr.
	network, cidr string

	status struct{ networkID, securityGroupID string }
}

// description marks what the cluster owns in Neutron. Unlike a tag it is part of the
// create, so a resource is found again even if the reply was lost.
func (c *cluster) description() string { return "Made by the machines example for " + c.name }

// reconcileCluster makes whatever the cluster lacks.
func (r reconciler) reconcileCluster(ctx context.Context, c *cluster) error {
	s, err := r.connect(ctx, c.identity)
	if err != nil {
		return err
	}
	c.status.networkID = c.network
	if c.network == "" {
		if c.status.networkID, err = s.ensureNetwork(ctx, c); err != nil {
			return fmt.Errorf("network %s: %w", c.name, err)
		}
	}
	if c.status.securityGroupID, err = s.ensureSecurityGroup(ctx, c); err != nil {
		return fmt.Errorf("security group %s: %w", c.name, err)
	}
	return nil
}

// deleteCluster removes what reconcileCluster made, unless a machine still uses it.
func (r reconciler) deleteCluster(ctx context.Context, c *cluster) (isGone bool, err error) {
	s, err := r.connect(ctx, c.identity)
	if err != nil {
		return false, err
	}
	// Each machine's port has the group, so Neutron refuses this while a machine is left.
	switch err := s.deleteSecurityGroup(ctx, c); {
	case gophercloud.ResponseCodeIs(err, http.StatusConflict):
		return false, nil
	case err != nil:
		return false, fmt.Errorf("security group %s: %w", c.name, err)
	}
	if err := s.deleteNetwork(ctx, c); err != nil {
		return false, fmt.Errorf("network %s: %w", c.name, err)
	}
	return true, nil
}

// findOne returns the one resource in a list, or nil if the list is empty.
func findOne[T any](ctx context.Context, list pagination.Pager, extract func(pagination.Page) ([]T, error)) (*T, error) {
	pages, err := list.AllPages(ctx)
	if err != nil {
		return nil, err
	}
	all, err := extract(pages)
	switch {
	case err != nil, len(all) == 0:
		return nil, err
	case len(all) > 1:
		return nil, fmt.Errorf("found %d where one was expected", len(all))
	}
	return &all[0], nil
}

func ignoreNotFound(err error) error {
	if gophercloud.ResponseCodeIs(err, http.StatusNotFound) {
		return nil
	}
	return err
}
