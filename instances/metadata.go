package instances

import (
	"context"
	"slices"

	cloudprovider "k8s.io/cloud-provider"
)

// describe returns the metadata of a server that was found.
func describe(ctx context.Context, l lookup, found foundServer) (*cloudprovider.InstanceMetadata, error) {
	rc := found.cache
	s := found.server
	settings := rc.region.Config()

	release, err := rc.takeSlot(ctx, l)
	if err != nil {
		return nil, err
	}
	defer release()

	id := l.ref.id
	if id.IsZero() {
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
	ports, err := rc.portsOf(ctx, l, s)
	if err != nil {
		return nil, err
	}
	n := settings.Networking
	needNames := len(n.InternalNetworkNames)+len(n.PublicNetworkNames)+len(n.ExcludedNetworkNames) > 0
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
	if slices.Contains(l.ref.labelled, rc.region) {
		// Volumes are bound to the label that the Node has, so it must not change.
		metadata.Region = l.ref.label
	}
	if s.Zone != "" {
		metadata.Zone = labelValue(settings.Instances.ZonePrefix + s.Zone)
	}
	return metadata, nil
}
