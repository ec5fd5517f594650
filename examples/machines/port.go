package main

import (
	"context"
	"fmt"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
)

func (s scope) port(ctx context.Context, m *machine) (*ports.Port, error) {
	return findOne(ctx, ports.List(s.neutron, ports.ListOpts{Name: m.name, Description: m.cluster.description()}), ports.ExtractPorts)
}

// ensurePort returns the ID of the machine's port. It is made before the server, and outlasts it.
func (s scope) ensurePort(ctx context.Context, m *machine) (string, error) {
	port, err := s.port(ctx, m)
	if err == nil && port == nil {
		port, err = ports.Create(ctx, s.neutron, ports.CreateOpts{
			Name: m.name, Description: m.cluster.description(),
			NetworkID: m.cluster.status.networkID, SecurityGroups: &[]string{m.cluster.status.securityGroupID},
		}).Extract()
	}
	if err != nil {
		return "", fmt.Errorf("its port: %w", err)
	}
	return port.ID, nil
}

func (s scope) deletePort(ctx context.Context, m *machine) error {
	port, err := s.port(ctx, m)
	if err != nil || port == nil {
		return err
	}
	return ignoreNotFound(ports.Delete(ctx, s.neutron, port.ID).Err)
}
