// Package health decides whether a region can serve a Service, and which of its
// Nodes are drained. It does no I/O.
//
// Only what is known counts as evidence. An OpenStack API that does not answer is
// none, since balancers go on serving through outages of the APIs.
package health

import (
	"iter"
)

// Fault says why a region cannot serve. It is empty if the region can. Each is
// the reason of a condition, so none can change.
type Fault string

// The faults.
const (
	None                 Fault = ""
	NoBalancer           Fault = "NoBalancer"
	NoMembers            Fault = "NoMembers"
	SecurityGroupPending Fault = "SecurityGroupPending"
	Deleting             Fault = "Deleting"
	NodesNotReady        Fault = "NodesNotReady"
	NoEndpoints          Fault = "NoEndpoints"
	MembersDown          Fault = "MembersDown"
)

// IsOutage reports whether the balancer is complete, and what is behind it has failed.
func (f Fault) IsOutage() bool { return f == NodesNotReady || f == NoEndpoints || f == MembersDown }

// Node is what Kubernetes says of a member's Node.
type Node struct {
	Name string
	// IsDown is true if its Ready condition is not True, or it is excluded from load balancers, or it has gone.
	IsDown     bool
	IsCordoned bool
	// IsLeaving is true if it is tainted for removal, or is being deleted.
	IsLeaving bool
	// LacksEndpoint is true if the Service has Local traffic, and is known to have no ready endpoint here.
	LacksEndpoint bool
	// MayNotBeMember is true if we cannot tell, as for a Node whose region is not known.
	MayNotBeMember bool
}

func (n Node) works() bool { return !n.IsDown && !n.LacksEndpoint }

// Evidence is what is known of a Service in one region.
type Evidence struct {
	LacksAddress bool
	// AwaitsGroup is true if that is for want of a security group.
	AwaitsGroup    bool
	PoolsAreEmpty  bool
	MembersAreDown bool
	// Nodes is nil if Kubernetes cannot be watched.
	Nodes iter.Seq[Node]
	// MayHaveOtherMembers is true if the balancer has not been read, so that it may have members in other regions.
	MayHaveOtherMembers bool
	// AwaitsEndpoints is true if the Service has Local traffic, and its endpoints are still being read, as after a restart.
	AwaitsEndpoints bool
}

// Judge returns why a region cannot serve. last is its previous result, which stands where the evidence leaves a doubt.
func Judge(e Evidence, last Fault) Fault {
	switch {
	case e.LacksAddress && e.AwaitsGroup:
		return SecurityGroupPending
	case e.LacksAddress:
		return NoBalancer
	case e.PoolsAreEmpty:
		return NoMembers
	}
	if fault := judgeNodes(e, last); fault != None {
		return fault
	}
	if e.MembersAreDown {
		return MembersDown
	}
	return None
}

func judgeNodes(e Evidence, last Fault) Fault {
	if e.Nodes == nil {
		return None
	}
	if e.AwaitsEndpoints && last == NoEndpoints {
		return last
	}
	var anyMember, anyReady, anyMayWork bool
	for n := range e.Nodes {
		switch {
		case n.MayNotBeMember:
			anyMayWork = anyMayWork || n.works()
		case n.works():
			return None
		default:
			anyMember = true
			anyReady = anyReady || !n.IsDown
		}
	}
	isInDoubt := anyMayWork || (!anyMember && e.MayHaveOtherMembers)
	switch {
	case isInDoubt && (last == NodesNotReady || last == NoEndpoints):
		return last
	case isInDoubt:
		return None
	case anyReady:
		return NoEndpoints
	}
	return NodesNotReady
}
