package instances

import (
	"context"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	cloudprovider "k8s.io/cloud-provider"
)

func (in *Instances) describe(ctx context.Context, node *corev1.Node, found sighting) (*cloudprovider.InstanceMetadata, error) {
	v, s, settings := found.view, found.server, found.view.region.Config()

	id := found.claim.id
	if id.IsZero() {
		var err error
		if id, err = v.region.ProviderID(s.ID); err != nil {
			return nil, err
		}
	}
	project, err := v.region.ProjectID(ctx)
	if err != nil {
		return nil, err
	}
	instanceType, err := v.instanceType(ctx, s)
	if err != nil {
		return nil, err
	}
	ports, err := v.portsOf(ctx, s, func() int { return in.demand(v, purposeOfMetadata(node)) })
	if err != nil {
		return nil, err
	}
	filtered := len(settings.Networking.InternalNetworkNames)+len(settings.Networking.PublicNetworkNames) > 0
	networks, err := v.networksOf(ctx, s, ports, filtered)
	if err != nil {
		return nil, err
	}

	metadata := &cloudprovider.InstanceMetadata{
		ProviderID:       id.String(),
		InstanceType:     instanceType,
		NodeAddresses:    nodeAddresses(s, ports, networks, settings.Networking),
		Region:           labelValue(v.region.Name()),
		AdditionalLabels: map[string]string{LabelProjectID: labelValue(project)},
	}
	if labelFits(found.claim.label, v.region) {
		metadata.Region = found.claim.label // Volumes are bound to it.
	}
	if s.Zone != "" {
		metadata.Zone = labelValue(settings.Instances.ZonePrefix + s.Zone)
	}
	return metadata, nil
}

var notInLabel = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// labelValue returns the nearest thing to text that is a label value.
func labelValue(text string) string {
	const ends = "._-"
	value := strings.Trim(notInLabel.ReplaceAllString(text, "-"), ends)
	return strings.TrimRight(value[:min(len(value), validation.LabelValueMaxLength)], ends)
}

func isLabelValue(text string) bool { return text != "" && labelValue(text) == text }
