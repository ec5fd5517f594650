package rollout

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/health"
	"github.com/regionstack/regionstack/loadbalancer/internal/nodes"
	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
)

// Snapshot is all that is known at one moment, apart from the results of passes.
type Snapshot struct {
	Now  time.Time
	Mode Mode
	Goal *Goal
	// Service is the goal's Service with the placement and the status that are stored now.
	Service *corev1.Service
	Config  *Config
	Evidence

	// AboutToWrite is set while a pass waits for its region to be put in placed-in.
	AboutToWrite *Backend
	// HookErr is why the newest version of the Service is not the goal.
	HookErr error
	// SaveErr is the error of the last attempt to store the placement.
	SaveErr error
}

// Mode says how the caller works.
type Mode int

// The modes.
const (
	// Watching is for a caller that calls Next after every change, and at Decision.RecheckAt.
	Watching Mode = iota
	// OneCall is for a caller that stops once the work has ended. It would not notice
	// that a Node recovers, so the Nodes' health does not count.
	OneCall
	// DryRun is OneCall for a caller that writes nothing.
	DryRun
)

// Goal is one version of what is asked for. It never changes: an edit makes a
// new Goal, and the results of passes for an earlier one are dropped.
type Goal struct {
	// Service has the user's annotations and spec.
	Service *corev1.Service
	Cluster ownership.Cluster
	// IsDeletion is true if all that the Service has in OpenStack is to go.
	IsDeletion bool
	Hooks      Hooks
}

// Hooks is what the program's functions have returned for a Service. The zero value is for a program without any.
type Hooks struct {
	Custom ownership.Custom
	// NamesBalancers is true if the program has a function for names, even if that has given none.
	NamesBalancers bool
	Defaults       map[string]string
	// Warnings is for a deletion, which goes on when a function fails.
	Warnings []findings.Warning
	Missing  Missing
}

// Missing says which results a Hooks lacks, because a function has failed or has yet to return.
// While any is missing, the Service gets no pass. It still fails over.
type Missing int

// The values of Hooks.Missing.
const (
	MissingNothing Missing = iota
	MissingNameOrTags
	// MissingDefaults may include publish and drain, so the status then changes only for a failover.
	MissingDefaults
)

// AreComplete reports whether every function has returned without an error.
func (h Hooks) AreComplete() bool { return h.Missing == MissingNothing }

// Config is what load balancers need of the config, between two changes. It never changes.
type Config struct {
	// Regions has the default region first.
	Regions  []string
	ByRegion map[string]config.LoadBalancer
	// DefaultRegions is the key default-regions.
	DefaultRegions []string
	// ResyncPeriod is zero if the check for drift is turned off.
	ResyncPeriod time.Duration
}

// Evidence is what is known of the Nodes and Pods behind the balancers.
type Evidence struct {
	Nodes *nodes.Index
	// AwaitsLocations is true while the Nodes' servers are looked up for the first time. No members can be chosen until then.
	AwaitsLocations bool
	// Endpoints names the Nodes with a ready endpoint. It is nil unless the Service has Local traffic, and they are known.
	Endpoints sets.Set[string]
	// AwaitsEndpoints is true if they are not known yet, and may soon be.
	AwaitsEndpoints bool
	// Polls holds each region's latest answers.
	Polls map[string]Poll
	// Silent names the regions that are silent. External has those that are checked from outside.
	Silent   sets.Set[string]
	External map[string]health.Verdict
}

// Poll is what a region has said of all the project's balancers. A map is nil until the region has answered.
type Poll struct {
	// DownPools holds the IDs of the pools whose members are all down.
	DownPools map[string]bool
	// InError has the IDs of the balancers in ERROR as its keys. A value is true if the answer before had that balancer too.
	InError map[string]bool
}

// Backend is the API that has a Service's balancer in a region.
type Backend struct {
	Region  string
	Neutron bool
}

// HasLocalTraffic reports whether a Service's traffic stays on the Node that gets it.
func HasLocalTraffic(svc *corev1.Service) bool {
	return svc.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
}
