package pass

import (
	"errors"
	"net/netip"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
)

// ErrReplaced is in the error of a pass that has deleted a new balancer in ERROR.
var ErrReplaced = errors.New("went to ERROR before it ever served, and is replaced")

// State is how a pass has left a region.
type State int

// The states. Result.Err can go with any of them.
const (
	// Failed means that the pass could not tell, or could not get started.
	Failed State = iota
	// Absent means that the region has no balancer of the Service, and that none is being made.
	Absent
	// Waiting means that another pass must follow. Result.Wait says when.
	Waiting
	// NotServing means that the balancer lacks members or a part, or could not be made, or that the Service has an error.
	NotServing
	// Serving means that the balancer is complete, has members, and has its security group in this region.
	Serving
)

// Result is the outcome of one pass.
type Result struct {
	State    State
	Err      error
	Warnings []findings.Warning
	// IsInvalid is true if Err holds an error in what the Service asks for.
	IsInvalid bool
	// IsUnreachable is true if the pass has failed because an API gave no answer, or asked for a pause.
	IsUnreachable bool

	// BalancerID is the Service's balancer, if the pass saw one. Neutron is true if that is on Neutron-LBaaS.
	BalancerID string
	Neutron    bool
	// Addresses are to be published, and Ingress is their form in the status. If
	// they are nil, the status keeps what it has for the region.
	Addresses []netip.Addr
	Ingress   []corev1.LoadBalancerIngress
	// HasLostAddress is true if the pass has seen that the region's recorded address leads to no balancer.
	HasLostAddress bool
	// AddressIsGone is true if the project no longer has that address at all, so that anyone can get it.
	AddressIsGone bool
	// WasPublished is true if the balancer's address had been published before this pass.
	WasPublished bool
	// Released is true if the region has no balancer and no floating IP of the Service, and is to have none.
	Released bool

	// UsesAllNodes is planner.MemberChoice.UsesAllNodes.
	UsesAllNodes bool
	// FollowsEndpoints is true if the Service's endpoints decide which members of a pool get connections.
	FollowsEndpoints bool
	// HasLocalMembers is true if a member is in the balancer's own region.
	HasLocalMembers bool
	// ChangedMembers is true if the plan has written to the members of a pool.
	ChangedMembers bool
	// Pools is nil if the pass has not read them.
	Pools *Pools
	// AwaitsGroup is true if the balancer lacks its security group in this region.
	AwaitsGroup bool
	// GroupNeeds is what the balancer needs of the security groups in other regions.
	GroupNeeds planner.GroupNeeds
	Group      GroupResult

	// Planned holds the steps of a dry run.
	Planned []planner.Step

	// Wait is set if State is Waiting.
	Wait Wait
}

// Pools describes the Service's pools.
type Pools struct {
	AreEmpty bool
	// FollowNodes is true if their members are those of the request's Nodes. AreComplete is true if no pool is missing either.
	FollowNodes, AreComplete bool
	// These three are from planner.MemberChoice.
	TakeRemote, HaveBackups, HaveUndecided bool
	// MonitoredIDs are those of the pools that have a health monitor.
	MonitoredIDs []string
	Reach        Reach
	// HaveBrokenPort is true if a listener or pool is still in ERROR after a repair.
	HaveBrokenPort bool
}

// Reach says whether the Nodes' security groups keep the balancer from all members of a port.
type Reach int

// The values of Reach.
const (
	NotBlocked Reach = iota
	Blocked
	// ReachUnknown is for a pass that could not read the groups just now.
	ReachUnknown
)

// GroupResult says what has become of the Service's security group on the region's Nodes.
type GroupResult struct {
	// InPlace is true if the group has all the rules and ports that were asked for.
	InPlace bool
	// RemovalsHeld is true if something was left in it, because the needs of a balancer were not known.
	RemovalsHeld bool
	// Gone is true if there is no group, and none is needed.
	Gone bool
}

// Wait says what the next pass has to wait for.
type Wait struct {
	// Status is that of the pending balancer. It is empty if the pass has only
	// yielded to other Services, and the next one can start at once.
	Status lbaas.Status
	// StartedChange is true if a write of this pass has made the balancer pending. Otherwise the pass has found it so.
	StartedChange bool
}
