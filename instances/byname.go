package instances

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/multierr"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/regions"
)

// byName accepts a match only if it cannot be the wrong server, because the
// provider ID that follows from it can never be changed. byUUID holds the misses
// of the search for the system UUID.
func (in *Instances) byName(ctx context.Context, l lookup, byUUID []miss) (foundServer, error) {
	ref := l.ref
	if ref.inUnknownRegion() {
		return foundServer{}, unknownLabelError(ref)
	}
	if len(ref.labelled) == 1 {
		found, err := in.onlyMatch(ctx, l, byUUID, ref.labelled)
		if !errors.Is(err, regions.ErrNotFound) || len(ref.candidates) == 1 {
			return found, err
		}
	}
	if in.partialView {
		return foundServer{}, fmt.Errorf("with partial-view its name may belong to another controller's server: "+
			"give it a %s label or a provider ID", corev1.LabelTopologyRegion)
	}
	return in.onlyMatch(ctx, l, byUUID, ref.candidates)
}

// onlyMatch returns the one server among these regions that fits the Node's name.
func (in *Instances) onlyMatch(ctx context.Context, l lookup, byUUID []miss, among []*regions.Region) (foundServer, error) {
	// A region that failed to answer for the system UUID may hold the real
	// server. No match would count then, so no region is asked.
	var failures error
	for _, m := range byUUID {
		if slices.Contains(among, m.region) {
			failures = multierr.Append(failures, m.failure)
		}
	}
	if failures != nil {
		return foundServer{}, inconclusiveName(failures)
	}
	s, r, err := regions.Only(ctx, among, func(ctx context.Context, r *regions.Region) (*server, error) {
		return in.caches[r].serverNamed(ctx, l)
	})
	if err != nil && !errors.Is(err, regions.ErrNotFound) {
		err = inconclusiveName(err)
	}
	return foundServer{in.caches[r], s}, err
}

func inconclusiveName(cause error) error {
	return fmt.Errorf("its name does not settle which server it is (a system UUID that is the server's ID would, "+
		"or the kubelet's --provider-id, or a %s label that fits one region): %w", corev1.LabelTopologyRegion, cause)
}
