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

// claim is what a Node says about its server.
type claim struct {
	// id is zero until the Node is initialised.
	id providerid.ID
	// server is the server's ID: certain with id, and else a guess from the system UUID.
	server string
	// candidates could hold the server.
	candidates []*regions.Region
	// label is the region label, and labelled are the candidates that it fits.
	label    string
	labelled []*regions.Region
	// unserved is set if the label fits no region of the pool.
	unserved bool
	project  string
}

func readClaim(pool *regions.Pool, node *corev1.Node) (claim, error) {
	id, err := providerid.Parse(node.Spec.ProviderID)
	switch {
	case strings.EqualFold(node.Labels[LabelUnmanaged], "true"), errors.Is(err, providerid.ErrForeign):
		return claim{}, ErrUnmanaged
	case err != nil && !errors.Is(err, providerid.ErrEmpty):
		return claim{}, err
	}
	c := claim{id: id, server: id.Server(), label: regionLabel(node), project: node.Labels[LabelProjectID]}
	if id.IsZero() {
		if system, err := uuid.Parse(node.Status.NodeInfo.SystemUUID); err == nil && system != uuid.Nil {
			c.server = system.String()
		}
	}
	c.server = strings.ToLower(c.server)
	if c.candidates, err = pool.Matching(id.Region()); err != nil {
		return claim{}, fmt.Errorf("provider ID %s: %w", id, err)
	}
	for _, r := range c.candidates {
		if labelFits(c.label, r) {
			c.labelled = append(c.labelled, r)
		}
	}
	// A region without a name cannot tell that a label means another.
	c.unserved = c.label != "" && pool.Default().Name() != "" &&
		!slices.ContainsFunc(pool.All(), func(r *regions.Region) bool { return labelFits(c.label, r) })
	return c, nil
}

// elsewhere reports whether only the label names a region, and that is none of ours.
func (c claim) elsewhere() bool { return c.id.Region() == "" && c.unserved }

// rounds returns the regions to ask first, and those to ask if that finds nothing.
func (c claim) rounds() (first, rest []*regions.Region) {
	if len(c.labelled) == 0 {
		return c.candidates, nil
	}
	return c.labelled, slices.DeleteFunc(slices.Clone(c.candidates), func(r *regions.Region) bool {
		return slices.Contains(c.labelled, r)
	})
}

// names reports whether the Node gives our own name for r, which no other
// installation shares, as it may share a Keystone region.
func (c claim) names(r *regions.Region) bool {
	return r.Name() != "" && (c.id.Region() == r.Name() || c.label == labelValue(r.Name()))
}

func regionLabel(node *corev1.Node) string {
	if label := node.Labels[corev1.LabelTopologyRegion]; label != "" {
		return label
	}
	return node.Labels[corev1.LabelFailureDomainBetaRegion]
}

func labelFits(label string, r *regions.Region) bool {
	return label != "" && (label == labelValue(r.Name()) || label == labelValue(r.Config().KeystoneRegion))
}

// readiness returns whether the Node is Ready, and since when it has been or not.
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
