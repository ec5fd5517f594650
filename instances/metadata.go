package instances

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"
)

// describe returns the metadata of a server that was found.
func (in *Instances) describe(ctx context.Context, node *corev1.Node, found foundServer) (*cloudprovider.InstanceMetadata, error) {
	rc := found.cache
	s := found.server
	settings := rc.region.Config()

	id := found.ref.id
	if id.IsZero() {
		var err error
		if id, err = rc.region.ProviderID(s.ID); err != nil {
			return nil, err
		}
	}
	project, err := rc.region.ProjectID(ctx)
	if err != nil {
		return nil, err
	}
	instanceType, err := rc.instanceType(ctx, s)
	if err != nil {
		return nil, err
	}
	ports, err := rc.portsOf(ctx, s, func() int { return in.demand(rc, purposeOfMetadata(node)) })
	if err != nil {
		return nil, err
	}
	needNames := len(settings.Networking.InternalNetworkNames)+len(settings.Networking.PublicNetworkNames) > 0
	networks, err := rc.networksOf(ctx, s, ports, needNames)
	if err != nil {
		return nil, err
	}

	metadata := &cloudprovider.InstanceMetadata{
		ProviderID:       id.String(),
		InstanceType:     instanceType,
		NodeAddresses:    nodeAddresses(s, ports, networks, settings.Networking),
		Region:           labelValue(rc.region.Name()),
		AdditionalLabels: map[string]string{LabelProjectID: labelValue(project)},
	}
	if labelFits(found.ref.label, rc.region) {
		// Volumes are bound to the label that the Node has, so it must not change.
		metadata.Region = found.ref.label
	}
	if s.Zone != "" {
		metadata.Zone = labelValue(settings.Instances.ZonePrefix + s.Zone)
	}
	return metadata, nil
}
