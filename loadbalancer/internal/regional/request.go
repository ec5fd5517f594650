package regional

import (
	"context"
	"net/netip"
	"time"

	"github.com/regionstack/regionstack/loadbalancer/internal/pass"
)

// Request is what a pass is asked to do, together with what it needs from its caller.
type Request struct {
	pass.Request

	// MayWrite is false for a dry run, which only lists its steps.
	MayWrite bool
	// RecordRegion is called before the first write, and no write is made if it fails.
	// creates says that a step creates something.
	RecordRegion func(ctx context.Context, neutron, creates bool) error
	// CheckGoal returns an error if the Service has changed since the pass began. It then gets no floating IP from this pass.
	CheckGoal func() error
	// YieldAt is when a long list of steps is interrupted, so that other Services get their turn.
	YieldAt time.Time
	// Memory is the same for all passes of the Service in this region. Nil means that there were none before.
	Memory *Memory

	// ClusterAddresses returns those of all Nodes of the cluster. They can prove that an unmarked balancer is ours.
	ClusterAddresses func() []netip.Addr
	// IsInCluster reports whether a UID is that of a Service which this controller works for.
	IsInCluster func(uid string) bool
}
