package main

import (
	"context"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"
)

// controlPlanePorts are those of etcd, the API server and the kubelet.
var controlPlanePorts = []int{2379, 2380, 6443, 10250}

func (s scope) securityGroup(ctx context.Context, c *cluster) (*groups.SecGroup, error) {
	return findOne(ctx, groups.List(s.neutron, groups.ListOpts{Name: c.name, Description: c.description()}), groups.ExtractGroups)
}

// ensureSecurityGroup returns the ID of a group that lets the machines reach each other's controlPlanePorts.
func (s scope) ensureSecurityGroup(ctx context.Context, c *cluster) (string, error) {
	group, err := s.securityGroup(ctx, c)
	if err == nil && group == nil {
		group, err = groups.Create(ctx, s.neutron, groups.CreateOpts{Name: c.name, Description: c.description()}).Extract()
	}
	if err != nil {
		return "", err
	}
	var missing []rules.CreateOpts
	for _, port := range controlPlanePorts {
		admitsPort := func(r rules.SecGroupRule) bool { return r.RemoteGroupID == group.ID && r.PortRangeMin == port }
		if !slices.ContainsFunc(group.Rules, admitsPort) {
			missing = append(missing, rules.CreateOpts{
				SecGroupID: group.ID, RemoteGroupID: group.ID, Direction: rules.DirIngress, EtherType: rules.EtherType4,
				Protocol: rules.ProtocolTCP, PortRangeMin: port, PortRangeMax: port,
			})
		}
	}
	if len(missing) > 0 {
		err = rules.CreateBulk(ctx, s.neutron, missing).Err
	}
	return group.ID, err
}

func (s scope) deleteSecurityGroup(ctx context.Context, c *cluster) error {
	group, err := s.securityGroup(ctx, c)
	if err != nil || group == nil {
		return err
	}
	return ignoreNotFound(groups.Delete(ctx, s.neutron, group.ID).Err)
}
