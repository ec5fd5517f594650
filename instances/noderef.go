package instances

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/providerid"
	"github.com/regionstack/regionstack/regions"
)

// nodeRef is what a Node says about its server.
type nodeRef struct {
	// id is zero until the Node is initialised.
	id providerid.ID
	// serverID comes from id. Without id it is a guess from the system UUID, or empty.
	serverID string
	// candidates are the regions that could hold the server.
	candidates []*regions.Region
	// label is the region label, and labelled are the candidates that it fits.
	label    string
	labelled []*regions.Region
	// labelUnknown is set if the label fits no region of the pool.
	labelUnknown bool
	// project is the value of LabelProjectID.
	project string
}

func readNodeRef(index regionIndex, node *corev1.Node) (nodeRef, error) {
	id, err := providerid.Parse(node.Spec.ProviderID)
	switch {
	case strings.EqualFold(node.Labels[LabelUnmanaged], "true"), errors.Is(err, providerid.ErrForeign):
		return nodeRef{}, ErrUnmanaged
	case err != nil && !errors.Is(err, providerid.ErrEmpty):
		return nodeRef{}, err
	}
	ref := nodeRef{id: id, serverID: strings.ToLower(id.Server()), label: regionLabel(node), project: node.Labels[LabelProjectID]}
	if id.IsZero() {
		if system, err := uuid.Parse(node.Status.NodeInfo.SystemUUID); err == nil && system != uuid.Nil {
			ref.serverID = system.String()
		}
	}
	if ref.candidates, err = index.matching(id.Region()); err != nil {
		return nodeRef{}, fmt.Errorf("provider ID %s: %w", id, err)
	}
	fitting := index.byLabel[ref.label]
	for _, r := range fitting {
		if slices.Contains(ref.candidates, r) {
			ref.labelled = append(ref.labelled, r)
		}
	}
	// If the config gives its only region no name, any label may mean that region.
	ref.labelUnknown = ref.label != "" && index.pool.Default().Name() != "" && len(fitting) == 0
	return ref, nil
}

// inUnknownRegion reports whether the label names a region that the pool lacks,
// and the provider ID names none.
func (ref nodeRef) inUnknownRegion() bool { return ref.id.Region() == "" && ref.labelUnknown }

// likelyRegions returns the regions to ask first.
func (ref nodeRef) likelyRegions() []*regions.Region {
	if len(ref.labelled) > 0 {
		return ref.labelled
	}
	return ref.candidates
}

// otherRegions returns the candidates that are not among the likely regions.
func (ref nodeRef) otherRegions() []*regions.Region {
	return slices.DeleteFunc(slices.Clone(ref.candidates), func(r *regions.Region) bool {
		return slices.Contains(ref.likelyRegions(), r)
	})
}

// usesConfigName reports whether the Node's provider ID or label has the name
// that the config gives r. That name is unique, whereas several installations
// may have the same Keystone region.
func (ref nodeRef) usesConfigName(r *regions.Region) bool {
	return r.Name() != "" && (ref.id.Region() == r.Name() || ref.label == labelValue(r.Name()))
}

// readiness returns whether the Node is Ready, and when that last changed.
func readiness(node *corev1.Node) (ready bool, since time.Time) {
	since = node.CreationTimestamp.Time
	for _, c := range node.Status.Conditions {
		if c.Type == corev1.NodeReady {
			ready = c.Status == corev1.ConditionTrue
			if c.LastTransitionTime.After(since) {
				since = c.LastTransitionTime.Time
			}
		}
	}
	return ready, since
}
