package planner

import (
	"net/netip"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/internal/openstack/neutron"
)

// Op is the request that a Step makes, as plain data. It is one of the types in
// this file. Any ID in it may be the placeholder of an earlier step's Creates.
type Op interface {
	Resource() Resource
}

// Each kind of write to a load balancer.
type (
	// CreateBalancer creates a balancer with the children that it has.
	CreateBalancer struct{ Balancer lbaas.Balancer }
	// RelabelBalancer replaces a balancer's name, description and tags.
	RelabelBalancer struct {
		ID     string
		Labels lbaas.Labels
	}
	// DeleteBalancer deletes a balancer, and with Cascade its children.
	DeleteBalancer struct {
		ID      string
		Cascade bool
	}
)

// Each kind of write to a listener.
type (
	// CreateListener creates a listener without its pool.
	CreateListener struct {
		BalancerID string
		Listener   lbaas.Listener
	}
	// UpdateListener changes those settings of a listener that are not zero.
	UpdateListener struct {
		ID       string
		Settings lbaas.ListenerSettings
	}
	// DeleteListener deletes a listener.
	DeleteListener struct{ ID string }
)

// Each kind of write to a pool.
type (
	// CreatePool creates a pool without its members and monitor.
	CreatePool struct {
		ListenerID string
		Pool       lbaas.Pool
	}
	// SetPersistence changes a pool's session persistence. Nil turns it off.
	SetPersistence struct {
		PoolID      string
		Persistence *lbaas.Persistence
	}
	// SetAlgorithm changes a pool's algorithm.
	SetAlgorithm struct{ PoolID, Algorithm string }
	// DescribePool changes a pool's description.
	DescribePool struct{ PoolID, Description string }
	// RetagPool replaces a pool's tags.
	RetagPool struct {
		PoolID string
		Tags   []string
	}
	// ReapplyPool has the provider apply a pool again, as it is.
	ReapplyPool struct{ PoolID string }
	// DeletePool deletes a pool with its members.
	DeletePool struct{ ID string }
)

// Each kind of write to a member.
type (
	// SetMembers replaces all members of a pool.
	SetMembers struct {
		PoolID  string
		Members []lbaas.Member
	}
	// MergeMembers adds or updates some members, and leaves the others.
	MergeMembers struct {
		PoolID  string
		Members []lbaas.Member
	}
	// CreateMember adds one member.
	CreateMember struct {
		PoolID string
		Member lbaas.Member
	}
	// SetMonitorPort changes the port at which a member is probed.
	SetMonitorPort struct {
		PoolID, ID string
		Port       int
	}
	// ReweighMember gives an existing member its name and weight.
	ReweighMember struct {
		PoolID string
		Member lbaas.Member
	}
	// DeleteMember removes one member.
	DeleteMember struct{ PoolID, ID string }
)

// Each kind of write to a health monitor.
type (
	// CreateMonitor gives a pool a health monitor.
	CreateMonitor struct {
		PoolID  string
		Monitor lbaas.Monitor
	}
	// UpdateMonitor changes a health monitor.
	UpdateMonitor struct {
		ID       string
		Settings lbaas.MonitorSettings
	}
	// DeleteMonitor deletes a health monitor.
	DeleteMonitor struct{ ID string }
)

// Each kind of write to a floating IP.
type (
	// AllocateFloatingIP allocates an address from the first of the sources that gives one.
	AllocateFloatingIP struct {
		IP      neutron.FloatingIP
		Sources []FloatingSource
	}
	// AttachFloatingIP puts an address on a port. If that is refused, FallbackID is put back there, if it is set.
	AttachFloatingIP struct {
		ID, FallbackID string
		PortID         string
		FixedIP        netip.Addr
	}
	// DetachFloatingIP takes an address off its port.
	DetachFloatingIP struct{ ID string }
	// DescribeFloatingIP changes an address's description.
	DescribeFloatingIP struct{ ID, Description string }
	// ReleaseFloatingIP gives an address back to the cloud.
	ReleaseFloatingIP struct{ ID string }
)

// Each kind of write to a security group.
type (
	// CreateGroup creates a security group.
	CreateGroup struct{ Group neutron.Group }
	// DeleteDefaultRules deletes the rules that Neutron put in a group that an earlier step created.
	DeleteDefaultRules struct{ GroupID string }
	// DeleteGroup deletes a security group.
	DeleteGroup struct{ ID string }
)

// Each kind of write to a security group rule.
type (
	// CreateRule adds a rule to a security group.
	CreateRule struct{ Rule neutron.Rule }
	// DeleteRule deletes a rule.
	DeleteRule struct{ ID string }
)

// Each kind of write to a port.
type (
	// JoinGroup adds a security group to a port. With Exclusive, the port's other groups are removed.
	JoinGroup struct {
		PortID, GroupID string
		Exclusive       bool
	}
	// LeaveGroup removes a security group from a port.
	LeaveGroup struct{ PortID, GroupID string }
	// UntagPort removes a tag from a port.
	UntagPort struct{ PortID, Tag string }
)

// Each kind of write to a tag in Neutron.
type (
	// AddTag gives a floating IP or a security group a tag.
	AddTag struct {
		Collection neutron.Collection
		ID, Tag    string
	}
	// RemoveTag takes one off.
	RemoveTag struct {
		Collection neutron.Collection
		ID, Tag    string
	}
)

// OnTwin is a write to a twin of the Service's balancer. It does not make that balancer pending.
type OnTwin struct{ Op }

// Resource implements Op.
func (AddTag) Resource() Resource { return Tag }

// Resource implements Op.
func (RemoveTag) Resource() Resource { return Tag }

// Resource implements Op.
func (CreateBalancer) Resource() Resource { return Balancer }

// Resource implements Op.
func (RelabelBalancer) Resource() Resource { return Balancer }

// Resource implements Op.
func (DeleteBalancer) Resource() Resource { return Balancer }

// Resource implements Op.
func (CreateListener) Resource() Resource { return Listener }

// Resource implements Op.
func (UpdateListener) Resource() Resource { return Listener }

// Resource implements Op.
func (DeleteListener) Resource() Resource { return Listener }

// Resource implements Op.
func (CreatePool) Resource() Resource { return Pool }

// Resource implements Op.
func (SetPersistence) Resource() Resource { return Pool }

// Resource implements Op.
func (SetAlgorithm) Resource() Resource { return Pool }

// Resource implements Op.
func (DescribePool) Resource() Resource { return Pool }

// Resource implements Op.
func (RetagPool) Resource() Resource { return Pool }

// Resource implements Op.
func (ReapplyPool) Resource() Resource { return Pool }

// Resource implements Op.
func (DeletePool) Resource() Resource { return Pool }

// Resource implements Op.
func (SetMembers) Resource() Resource { return Member }

// Resource implements Op.
func (MergeMembers) Resource() Resource { return Member }

// Resource implements Op.
func (CreateMember) Resource() Resource { return Member }

// Resource implements Op.
func (SetMonitorPort) Resource() Resource { return Member }

// Resource implements Op.
func (ReweighMember) Resource() Resource { return Member }

// Resource implements Op.
func (DeleteMember) Resource() Resource { return Member }

// Resource implements Op.
func (CreateMonitor) Resource() Resource { return Monitor }

// Resource implements Op.
func (UpdateMonitor) Resource() Resource { return Monitor }

// Resource implements Op.
func (DeleteMonitor) Resource() Resource { return Monitor }

// Resource implements Op.
func (AllocateFloatingIP) Resource() Resource { return FloatingIP }

// Resource implements Op.
func (AttachFloatingIP) Resource() Resource { return FloatingIP }

// Resource implements Op.
func (DetachFloatingIP) Resource() Resource { return FloatingIP }

// Resource implements Op.
func (DescribeFloatingIP) Resource() Resource { return FloatingIP }

// Resource implements Op.
func (ReleaseFloatingIP) Resource() Resource { return FloatingIP }

// Resource implements Op.
func (CreateGroup) Resource() Resource { return Group }

// Resource implements Op.
func (DeleteDefaultRules) Resource() Resource { return Group }

// Resource implements Op.
func (DeleteGroup) Resource() Resource { return Group }

// Resource implements Op.
func (CreateRule) Resource() Resource { return Rule }

// Resource implements Op.
func (DeleteRule) Resource() Resource { return Rule }

// Resource implements Op.
func (JoinGroup) Resource() Resource { return Port }

// Resource implements Op.
func (LeaveGroup) Resource() Resource { return Port }

// Resource implements Op.
func (UntagPort) Resource() Resource { return Port }
