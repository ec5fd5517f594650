package instances

import (
	"context"
	"slices"

	cloudprovider "k8s.io/cloud-provider"

	"github.com/regionstack/regionstack/regions"
)

// describe returns the metadata of a server that was found.
func (in *Instances) describe(ctx context.Context, l lookup, found foundServer) (*cloudprovider.InstanceMetadata, error) {
	rc := found.cache
	s := found.server
	settings := rc.region.Config()

	release, err := rc.takeSlot(ctx, l)
	if err != nil {
		return nil, err
	}
	defer release()

	id, zone, err := in.idAndZone(l, rc.region, s)
	if err != nil {
		return nil, err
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

	return &cloudprovider.InstanceMetadata{
		ProviderID:       id.String(),
		InstanceType:     instanceType,
		NodeAddresses:    nodeAddresses(s, ports, networks, settings.Networking),
		Region:           regionLabelFor(l.ref, rc.region),
		Zone:             zone,
		AdditionalLabels: map[string]string{LabelProjectID: labelValue(project)},
	}, nil
}

// regionLabelFor returns the region label for a Node whose server is in r.
func regionLabelFor(ref nodeRef, r *regions.Region) string {
	switch {
	case slices.Contains(ref.labelled, r):
		return ref.label // Volumes are bound to the label that the Node has, so it must not change.
	case r.Name() == "" && ref.label == "" && r.Config().Endpoints["compute"].URL == "":
		return labelValue(r.KeystoneRegion()) // This records which region of the catalog was chosen.
	}
	return labelValue(r.Name())
}
