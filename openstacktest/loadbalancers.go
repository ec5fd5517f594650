package openstacktest

import (
	"fmt"
	"net/netip"
	"time"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

// LoadBalancer is a load balancer with all that belongs to it. It is a copy: use
// Region.UpdateLoadBalancer to change the original.
type LoadBalancer struct {
	ID, ProjectID, Name, Description string
	// NeutronLBaaS says that Neutron-LBaaS holds it, and not Octavia. It is
	// filled in where a region has no Octavia.
	NeutronLBaaS bool
	// Provider is one of RegionOptions.Providers or, with NeutronLBaaS, "haproxy"
	// or "octavia". Empty means the first of those.
	Provider                   string
	FlavorID, AvailabilityZone string
	Tags                       []string
	// Status is the provisioning status. Empty means "ACTIVE".
	Status string
	// SubnetID is the subnet of VIP. Empty means the first of the network "private".
	SubnetID string
	// PortID is the Neutron port that holds VIP and, except with ovn, AdditionalVIPs.
	PortID string
	VIP    netip.Addr
	// AdditionalVIPs lie in other subnets of the same network.
	AdditionalVIPs []netip.Addr
	// VIPGroupIDs is vip_sg_ids, which Octavia has from 2.29. With any, it refuses allowed_cidrs.
	VIPGroupIDs []string
	Listeners   []Listener
	// LoosePools are the pools of no listener.
	LoosePools []Pool
	Created    time.Time
}

// Listener is one port of a LoadBalancer. When it is added, an empty Protocol
// means "TCP", and a zero limit or timeout means Octavia's default.
type Listener struct {
	ID, Name, Protocol string
	Port               int
	Tags               []string
	ConnectionLimit    int
	InsertHeaders      map[string]string
	// TLSRef is the default_tls_container_ref.
	TLSRef string
	// The timeouts are in milliseconds.
	TimeoutClientData, TimeoutMemberData, TimeoutMemberConnect, TimeoutTCPInspect int

	AllowedCIDRs []netip.Prefix
	// Pool is the default pool, if there is one.
	Pool *Pool
	// Status is the provisioning status, such as "ERROR". It is empty for ACTIVE.
	Status string
}

// Pool is a set of back ends. When it is added, an empty Protocol follows its
// listener, and an empty Algorithm is "ROUND_ROBIN", or "SOURCE_IP_PORT" with ovn.
type Pool struct {
	ID, Name, Description, Protocol, Algorithm string
	// Persistence is the type of session persistence, such as "SOURCE_IP", or empty.
	Persistence string
	// Status is the provisioning status. Empty means "ACTIVE".
	Status  string
	Tags    []string
	Members []Member
	Monitor *Monitor
}

// Member is one back end of a Pool. When it is added, a zero Weight means 1.
type Member struct {
	ID, Name, SubnetID        string
	Address                   netip.Addr
	Port, MonitorPort, Weight int
	// Down makes the pool's monitor, if it has one, report the member in ERROR. A
	// pool with such a member is DEGRADED, and in ERROR if it has no other.
	Down bool
	// Disabled is admin_state_up set to false.
	Disabled bool
	// Backup members get connections only while no other can.
	Backup bool
	// Status is the provisioning status, such as "ERROR". It is empty for ACTIVE.
	Status string
}

// Monitor is the health monitor of a Pool.
type Monitor struct {
	ID, Name, Type, URLPath string
	// Delay and Timeout are in seconds.
	Delay, Timeout, MaxRetries, MaxRetriesDown int
	// Disabled is admin_state_up set to false.
	Disabled bool
	// Status is the provisioning status, such as "ERROR". It is empty for ACTIVE.
	Status string
}

// AddLoadBalancer adds a load balancer as it is given, with empty fields filled
// in. It makes the VIP port, unless there is a port with PortID. It panics if the
// region lacks the backend.
func (r *Region) AddLoadBalancer(lb LoadBalancer) LoadBalancer {
	defer r.lock()()
	lb.NeutronLBaaS = lb.NeutronLBaaS || r.opts.NoOctavia
	if lb.NeutronLBaaS && !r.opts.NeutronLBaaS {
		panic(fmt.Sprintf("openstacktest: region %q has no backend for this load balancer; see RegionOptions.NeutronLBaaS", r.opts.Name))
	}
	return exportLoadBalancer(r.octavia.AddLoadBalancer(lb.internal()))
}

// LoadBalancers returns the load balancers of all projects, in order of ID.
// Pending changes end first, unless they wait for Options.CreateTime or ChangeTime.
func (r *Region) LoadBalancers() []LoadBalancer {
	defer r.lock()()
	return append([]LoadBalancer{}, api.Map(r.octavia.LoadBalancers(), exportLoadBalancer)...)
}

// UpdateLoadBalancer ends a pending change, edits the load balancer behind the
// API's back, and returns the result. A Status that it sets stays until it is
// edited again. It panics if there is no such load balancer, or if the edit
// changes its ID, backend, project, port or addresses.
func (r *Region) UpdateLoadBalancer(id string, edit func(*LoadBalancer)) LoadBalancer {
	lb := exportLoadBalancer(locked(r, r.octavia.FinishedLoadBalancer, id))
	edit(&lb) // without the lock, so that it may call the Region
	defer r.lock()()
	return exportLoadBalancer(r.octavia.UpdateLoadBalancer(id, lb.internal()))
}

// DeleteLoadBalancer removes a load balancer at once, with the port that was made
// for it. Its floating IP stays, unattached. It panics if there is no such load balancer.
func (r *Region) DeleteLoadBalancer(id string) {
	defer r.lock()()
	r.octavia.DeleteLoadBalancer(id)
}

// FailCreates makes the next n load balancers that the API creates end in ERROR.
func (r *Region) FailCreates(n int) {
	defer r.lock()()
	r.octavia.FailCreates(n)
}

// FailChanges makes the next n writes to a listener, pool, member or monitor fail
// after the API has accepted them. As in Octavia, reads then show the new values and
// an ACTIVE balancer, and the child is in ERROR. A later write below it makes it ACTIVE.
func (r *Region) FailChanges(n int) {
	defer r.lock()()
	r.octavia.FailChanges(n)
}

// LoadBalancerFlavorID returns the ID of one of Octavia's flavors, which is made if the region
// lacks it. Clients can then find it by name. A create takes any other ID too.
func (r *Region) LoadBalancerFlavorID(name string) string {
	defer r.lock()()
	return r.octavia.FlavorID(name)
}
