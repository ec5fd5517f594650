// Package pass holds the input and the outcome of a pass, which is one run of a region's
// Reconciler for one Service. Package rollout asks for passes, and package regional makes them.
package pass

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
	"github.com/regionstack/regionstack/loadbalancer/internal/placement"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// Task is what a pass is for.
type Task int

// The tasks. All but Search also bring the Service's security group in the region in line.
const (
	// Search only looks for the Service's balancer.
	Search Task = iota
	// Converge makes the balancer match the Service, and creates it if there is none.
	Converge
	// Keep is Converge for a region that the Service does not want and cannot leave yet. It creates no balancer and no floating IP.
	Keep
	// Release takes the Service off its balancer, and deletes that if no other Service uses it.
	Release
)

// Request is the input of one pass. The pass changes nothing in it.
type Request struct {
	Task Task

	Service  *corev1.Service
	Identity ownership.Identity
	// MayHaveCustomName is true if the program names balancers itself, even if it has given no name this time.
	MayHaveCustomName bool
	Settings          settings.Settings
	// Findings holds what is wrong with the Service's annotations.
	Findings findings.Findings
	Entry    placement.Entry
	// Nodes are the candidates for members, sorted by name.
	Nodes []planner.Node
	// Drains holds, by name, those of them that are to get no new connections.
	Drains map[string]planner.Drain
	// Endpoints names those with a ready endpoint. It is nil unless the Service has Local traffic, and they are watched.
	Endpoints sets.Set[string]
	// GroupDemand is what the Service's balancers in other regions need of its security group here.
	GroupDemand planner.GroupDemand

	// SearchesForGroup is for Search. If there is no balancer, Result.Group.InPlace then says whether there is a security group.
	SearchesForGroup bool
	// CreateBlocked is for Converge. If it is not nil, a missing balancer is not created, and this is the error.
	CreateBlocked error
	// ReleaseIfAbsent is for Keep. It allows a floating IP to be given up if there is no balancer.
	ReleaseIfAbsent bool
	// LastSeenID is for Release. It is the balancer that an earlier pass found, which may have gone since.
	LastSeenID string
	// ReplacedBefore is true if a balancer in ERROR was replaced since the last success.
	ReplacedBefore bool

	// Resumes is true if the last pass ended in Waiting, and the request has not changed since. Its plan then goes on.
	Resumes bool
}
