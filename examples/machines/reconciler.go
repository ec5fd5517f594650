package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/instances/servergroups"
	"github.com/regionstack/regionstack/regions"
)

// ownerKey is the metadata key that marks a server as its group's machine. A
// stranger's server of the same name lacks it, and is left alone.
const ownerKey = "machines-example-group"

// identityRef is CAPO's, with the Secret's data in place of its name.
type identityRef struct {
	secret            map[string][]byte
	cloudName, region string
}

// machine stands for an OpenStackMachine.
type machine struct {
	name          string
	cluster       *cluster
	group         servergroups.Spec
	image, flavor string // IDs

	status struct{ groupID, hostID, providerID string }
}

// reconciler keeps nothing but logins, so any call can be repeated after a crash.
type reconciler struct{ pools *regions.Cache }

// scope is what one reconcile works with.
type scope struct {
	pool          *regions.Pool
	nova, neutron *gophercloud.ServiceClient
}

// connect reads the Secret each time, so that a new password or CA is used at once.
func (r reconciler) connect(ctx context.Context, ref identityRef) (scope, error) {
	// CAPO names a region in the provider ID only if identityRef does.
	format := config.ProviderIDLegacy
	if ref.region != "" {
		format = config.ProviderIDKeystone
	}
	cfg, err := config.FromSecret(ref.secret, config.Options{Clouds: []string{ref.cloudName}, Region: ref.region, ProviderIDFormat: format})
	if err != nil {
		return scope{}, err
	}
	if len(cfg.Regions) > 1 {
		return scope{}, fmt.Errorf("cloud %q has %d regions: name one in identityRef.region", ref.cloudName, len(cfg.Regions))
	}
	pool, err := r.pools.Pool(cfg)
	if err != nil {
		return scope{}, err
	}
	nova, err := pool.Default().Compute(ctx)
	if err != nil {
		return scope{}, err
	}
	neutron, err := pool.Default().Network(ctx)
	return scope{pool, nova, neutron}, err
}

// server returns a machine's server, or nil. Looking by name finds one whose
// create got no reply.
func (s scope) server(ctx context.Context, m *machine) (*servers.Server, error) {
	server, _, err := s.pool.FindServerByName(ctx, m.name)
	switch {
	case errors.Is(err, regions.ErrNotFound):
		return nil, nil
	case err == nil && server.Metadata[ownerKey] != m.group.Name:
		return nil, fmt.Errorf("server %s has the name and is not ours: use another name", server.ID)
	}
	return server, err
}

// reconcileGroup may run for many machines at once: they get one group.
func (r reconciler) reconcileGroup(ctx context.Context, m *machine) error {
	s, err := r.connect(ctx, m.cluster.identity)
	if err != nil {
		return err
	}
	group, _, err := servergroups.Ensure(ctx, s.nova, m.group)
	m.status.groupID = group.ID
	return err
}

// reconcileServer takes one step towards a running server in the machine's group.
func (r reconciler) reconcileServer(ctx context.Context, m *machine) (done bool, err error) {
	s, err := r.connect(ctx, m.cluster.identity)
	if err != nil {
		return false, err
	}
	server, err := s.server(ctx, m)
	switch {
	case err != nil:
		return false, err
	case server == nil:
		return false, s.createServer(ctx, m)
	case server.Status == "ERROR":
		// A list may lack the reason, and Nova records it a moment after the status.
		server, err = servers.Get(ctx, s.nova, server.ID).Extract()
		if err != nil || server.Fault.Message == "" && time.Since(server.Updated) < time.Minute {
			return false, err
		}
		return false, fmt.Errorf("server %s failed in the %s group %q: %s", server.ID, m.group.Policy, m.group.Name, server.Fault.Message)
	case server.Status == "BUILD", server.Status == "DELETED", server.TaskState == "deleting":
		return false, nil
	}
	id, err := s.pool.Default().ProviderID(server.ID)
	m.status.hostID, m.status.providerID = server.HostID, id.String()
	return err == nil, err
}

func (s scope) createServer(ctx context.Context, m *machine) error {
	portID, err := s.ensurePort(ctx, m)
	if err != nil {
		return err
	}
	return servers.Create(ctx, s.nova, servers.CreateOpts{
		Name: m.name, ImageRef: m.image, FlavorRef: m.flavor, Networks: []servers.Network{{Port: portID}},
		Metadata: map[string]string{ownerKey: m.group.Name},
	}, servergroups.Group{ID: m.status.groupID}.Hint()).Err
}

// reconcileDelete takes one step towards removing the machine. The last one out removes the group.
func (r reconciler) reconcileDelete(ctx context.Context, m *machine) (done bool, err error) {
	s, err := r.connect(ctx, m.cluster.identity)
	if err != nil {
		return false, err
	}
	server, err := s.server(ctx, m)
	if err != nil {
		return false, err
	}
	if server != nil {
		return false, ignoreNotFound(servers.Delete(ctx, s.nova, server.ID).Err)
	}
	if err := s.deletePort(ctx, m); err != nil {
		return false, err
	}
	group, err := servergroups.Find(ctx, s.nova, m.group.Name)
	if err == nil {
		err = servergroups.Delete(ctx, s.nova, group.ID)
	}
	if errors.Is(err, servergroups.ErrNotFound) || errors.Is(err, servergroups.ErrInUse) {
		err = nil
	}
	return err == nil, err
}
