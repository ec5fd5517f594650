package instances

import (
	"context"
	"fmt"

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
// if the Node's provider ID and region label leave one region, or the server
// was found before, it makes no request.
//
// The error is [ErrUnmanaged] for a Node that is no server of ours, and
// regions.ErrUnknownRegion for one in a region that the pool lacks.
func (in *Instances) Locate(ctx context.Context, node *corev1.Node) (Location, error) {
	ref, err := readNodeRef(in.pool, node)
	if err != nil {
		return Location{}, fmt.Errorf("node %q: %w", node.Name, err)
	}
	if !ref.id.IsZero() {
		if known := in.knownRegion(ref); known != nil {
			return Location{known, ref.serverID}, nil
		}
		if likely, _ := ref.searchOrder(); len(likely) == 1 && !ref.labelUnknown {
			return Location{likely[0], ref.serverID}, nil
		}
	}
	found, err := in.find(withLogger(ctx), node, updateStatus)
	if err != nil {
		return Location{}, err
	}
	return Location{found.cache.region, found.server.ID}, nil
}
