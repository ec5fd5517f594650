// Package health decides whether a region can serve a Service, and which of its
// Nodes are drained. It does no I/O.
//
// Only what is known counts as evidence. An OpenStack API that does not answer is
// none, since balancers go on serving through outages of the APIs.
package health

import "slices"

// Fault says why a region cannot serve. It is empty if the region can. Each is
// the reason of a condition, so none can change.
type Fault string

// The faults.
const (
	None                 Fault = ""
	NoBalancer           Fault = "NoBalancer"
	NoMembers            Fault = "NoMembers"
	SecurityGroupPending Fault = "SecurityGroupPending"
	NodePortBlocked      Fault = "NodePortBlocked"
	BalancerInError      Fault = "BalancerInError"
	Deleting             Fault = "Deleting"
	NodesNotReady        Fault = "NodesNotReady"
	SiteSilent           Fault = "SiteSilent"
	ExternalCheckFailed  Fault = "ExternalCheckFailed"
	NoEndpoints          Fault = "NoEndpoints"
	MembersDown          Fault = "MembersDown"
)

// IsOutage reports whether the balancer is complete, and it or what is behind it has failed.
func (f Fault) IsOutage() bool {
	return slices.Contains([]Fault{NodesNotReady, SiteSilent, ExternalCheckFailed, NoEndpoints, MembersDown, BalancerInError}, f)
}

// HasAddress reports whether a region with this fault still has its balancer and its address.
func (f Fault) HasAddress() bool {
	return f == None || f == NoMembers || f == NodePortBlocked || f.IsOutage()
}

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

// Tally counts the Nodes behind one balancer.
type Tally struct {
	// Members counts those that are known to be members. Ready counts those of them
	// that are not down, and Working those that can also reach a Pod.
	Members, Ready, Working int
	// MayWork counts the Nodes that work, and may or may not be members.
	MayWork int
}

// Add counts one more Node.
func (t *Tally) Add(n Node) {
	if n.MayNotBeMember {
		if n.works() {
			t.MayWork++
		}
		return
	}
	t.Members++
	if !n.IsDown {
		t.Ready++
	}
	if n.works() {
		t.Working++
	}
}

// Evidence is what is known of a Service in one region.
type Evidence struct {
	LacksAddress bool
	// AwaitsGroup is true if that is for want of a security group.
	AwaitsGroup    bool
	PoolsAreEmpty  bool
	MembersAreDown bool
	IsBlocked      bool
	IsInError      bool
	IsSilent       bool
	// External is nil if the region has no external check.
	External *Verdict
	// Nodes is nil if Kubernetes cannot be watched.
	Nodes *Tally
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
	case e.IsBlocked:
		return NodePortBlocked
	}
	failsExternally := e.External != nil && (*e.External == Unreachable || (*e.External == NoVerdict && last == ExternalCheckFailed))
	switch fault := judgeNodes(e, last); {
	case fault == NodesNotReady:
		return fault
	case e.IsSilent:
		return SiteSilent
	case failsExternally:
		return ExternalCheckFailed
	case fault != None:
		return fault
	case e.IsInError:
		return BalancerInError
	case e.MembersAreDown:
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
	isInDoubt := e.Nodes.MayWork > 0 || (e.Nodes.Members == 0 && e.MayHaveOtherMembers)
	switch {
	case e.Nodes.Working > 0:
		return None
	case isInDoubt && (last == NodesNotReady || last == NoEndpoints):
		return last
	case isInDoubt:
		return None
	case e.Nodes.Ready > 0:
		return NoEndpoints
	}
	return NodesNotReady
}
