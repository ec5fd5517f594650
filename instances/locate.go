package instances

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/regions"
)

// Location is where a Node's server is.
type Location struct {
	// Region is the pool's region that holds the server.
	Region *regions.Region
	// ServerID is Nova's ID of the server.
	ServerID string
}

// Locate returns where a Node's server is, without proof that it still exists:
// it makes no request if the Node has a provider ID, and either that and the
// region label leave one region, or the server was found before.
//
// If ctx has already ended, Locate gives only those answers, and otherwise
// returns the context's error. Such a call returns at once, starts nothing and
// remembers nothing, so it is a cheap way to ask what is known.
//
// The error is [ErrUnmanaged] for a Node that is no server of ours, and
// regions.ErrUnknownRegion for one in a region that the pool lacks.
func (in *Instances) Locate(ctx context.Context, node *corev1.Node) (Location, error) {
	ref, err := readNodeRef(in.index, node)
	if err != nil {
		return Location{}, withNode(node, err)
	}
	if location, ok := in.knownLocation(ref); ok {
		return location, nil
	}
	if in.isAnotherControllers(ref) {
		return Location{}, withNode(node, unknownLabelError(ref))
	}
	if ctx.Err() != nil {
		return Location{}, withNode(node, context.Cause(ctx))
	}
	found, err := in.lookUp(ctx, node, "Locate", locate)
	if err != nil {
		return Location{}, err
	}
	return Location{found.cache.region, found.server.ID}, nil
}

// knownLocation returns the location of a Node with a provider ID, if only one region is left for it.
func (in *Instances) knownLocation(ref nodeRef) (Location, bool) {
	if ref.id.IsZero() {
		return Location{}, false
	}
	if known := in.knownRegion(ref); known != nil {
		return Location{known, ref.serverID}, true
	}
	if likely := ref.likelyRegions(); len(likely) == 1 && !ref.labelUnknown {
		return Location{likely[0], ref.serverID}, true
	}
	return Location{}, false
}
