package openstacktest

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"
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
	s, n := r.balancers, r.neutron
	t := &tree{LoadBalancer: lb.clone()}
	t.ProjectID = cmp.Or(t.ProjectID, r.ProjectID())
	t.NeutronLBaaS = t.NeutronLBaaS || r.opts.NoOctavia
	if t.NeutronLBaaS && !r.opts.NeutronLBaaS {
		panic(fmt.Sprintf("openstacktest: region %q has no backend for this load balancer; see RegionOptions.NeutronLBaaS", r.opts.Name))
	}
	s.complete(t, nil)

	vipPort := n.portByID(t.PortID)
	if vipPort == nil {
		first := n.subnetFor(r.ProjectID(), t.SubnetID, n.networkNamed(defaultNetwork).id)
		if first == nil {
			panic(fmt.Sprintf("openstacktest: region %q has no subnet %q", r.opts.Name, t.SubnetID))
		}
		holding := func(a netip.Addr) *subnet {
			found := s.subnetHolding(first.networkID, a)
			if found == nil {
				panic(fmt.Sprintf("openstacktest: no subnet of the load balancer's network holds %s; add one with AddNetwork", a))
			}
			return found
		}
		if t.SubnetID == "" && t.VIP.IsValid() {
			first = holding(t.VIP)
		}
		ips := []vipRequest{{first, t.VIP}}
		for _, a := range t.AdditionalVIPs {
			ips = append(ips, vipRequest{holding(a), a})
		}
		var err error
		if vipPort, err = s.addPort(t, ips); err != nil {
			panic("openstacktest: " + err.Error())
		}
		t.SubnetID = first.id
	}
	if !t.bind(vipPort) {
		panic(fmt.Sprintf("openstacktest: port %q has no address that fits the load balancer's VIP and SubnetID", vipPort.id))
	}
	return s.add(t).clone()
}

// LoadBalancers returns the load balancers of all projects, in order of ID.
// Pending changes end first, unless they wait for Options.CreateTime or ChangeTime.
func (r *Region) LoadBalancers() []LoadBalancer {
	defer r.lock()()
	for _, b := range slices.Clone(r.balancers.pending) {
		r.balancers.seen(b)
	}
	all := make([]LoadBalancer, len(r.balancers.items))
	for i, b := range r.balancers.items {
		all[i] = b.clone()
	}
	return all
}

// UpdateLoadBalancer ends a pending change, edits the load balancer behind the
// API's back, and returns the result. A Status that it sets stays until it is
// edited again. It panics if there is no such load balancer, or if the edit
// changes its ID, backend, project, port or addresses.
func (r *Region) UpdateLoadBalancer(id string, edit func(*LoadBalancer)) LoadBalancer {
	lb := func() LoadBalancer {
		defer r.lock()()
		r.balancers.finish(r.balancers.mustFind(id))
		return r.balancers.mustFind(id).clone()
	}()
	edit(&lb) // without the lock, so that it may call the Region
	defer r.lock()()
	s := r.balancers
	b := s.mustFind(id)
	if lb.ID != id || lb.NeutronLBaaS != b.NeutronLBaaS || lb.ProjectID != b.ProjectID || lb.PortID != b.PortID || lb.SubnetID != b.SubnetID ||
		lb.VIP != b.VIP || !slices.Equal(lb.AdditionalVIPs, b.AdditionalVIPs) {
		panic("openstacktest: the ID, backend, project, port and addresses of a load balancer cannot change")
	}
	t := b.fork()
	t.LoadBalancer = lb.clone()
	s.complete(t, b)
	s.endChange(b)
	s.show(b, t)
	return b.clone()
}

// DeleteLoadBalancer removes a load balancer at once, with the port that was made
// for it. Its floating IP stays, unattached. It panics if there is no such load balancer.
func (r *Region) DeleteLoadBalancer(id string) {
	defer r.lock()()
	r.balancers.remove(r.balancers.mustFind(id))
}

// FailCreates makes the next n load balancers that the API creates end in ERROR.
func (r *Region) FailCreates(n int) {
	defer r.lock()()
	r.balancers.failures = n
}

// FailChanges makes the next n writes to a listener, pool, member or monitor fail
// after the API has accepted them. As in Octavia, reads then show the new values and
// an ACTIVE balancer, and the child is in ERROR. A later write below it makes it ACTIVE.
func (r *Region) FailChanges(n int) {
	defer r.lock()()
	r.balancers.failedChanges = n
}

func (s *balancers) mustFind(id string) *balancer {
	b := s.owners[id]
	if b == nil || b.ID != id {
		panic(fmt.Sprintf("openstacktest: region %q has no load balancer %q", s.region.opts.Name, id))
	}
	return b
}

func (s *balancers) subnetHolding(networkID string, a netip.Addr) *subnet {
	for _, candidate := range s.region.neutron.subnets.items {
		if candidate.networkID == networkID && candidate.prefix.Contains(a) {
			return candidate
		}
	}
	return nil
}

// complete fills in a tree that a test gave. The parts that old has keep their zeros.
func (s *balancers) complete(t *tree, old *balancer) {
	if t.NeutronLBaaS {
		t.Provider = cmp.Or(t.Provider, lbaasProvider)
	}
	t.Status, t.Provider = cmp.Or(t.Status, statusActive), cmp.Or(t.Provider, s.region.opts.Providers[0])
	if t.Created.IsZero() {
		t.Created = time.Now()
	}
	used := map[string]bool{}
	for p := range t.parts {
		id, _ := p.identity()
		if *id == "" {
			*id = s.region.cloud.newID()
		}
		owner := s.owners[*id]
		if used[*id] || owner != nil && owner != old {
			panic(fmt.Sprintf("openstacktest: the ID %q of a %s is taken", *id, p.kind))
		}
		used[*id] = true
		if p.kind == poolKind {
			p.pool.Status = cmp.Or(p.pool.Status, statusActive)
		}
		if owner == nil {
			p.fillDefaults()
		}
	}
}

func (p part) fillDefaults() {
	switch l, pool, m := p.listener, p.pool, p.monitor; p.kind {
	case listenerKind:
		l.Protocol, l.ConnectionLimit = cmp.Or(l.Protocol, "TCP"), cmp.Or(l.ConnectionLimit, -1)
		l.TimeoutClientData, l.TimeoutMemberData = cmp.Or(l.TimeoutClientData, dataTimeout), cmp.Or(l.TimeoutMemberData, dataTimeout)
		l.TimeoutMemberConnect = cmp.Or(l.TimeoutMemberConnect, connectTimeout)
	case poolKind:
		if l != nil && pool.Protocol == "" && len(poolProtocols[l.Protocol]) > 0 {
			pool.Protocol = poolProtocols[l.Protocol][0]
		}
		if p.Provider == ovnProvider {
			pool.Algorithm = cmp.Or(pool.Algorithm, "SOURCE_IP_PORT")
		}
		pool.Protocol, pool.Algorithm = cmp.Or(pool.Protocol, "TCP"), cmp.Or(pool.Algorithm, "ROUND_ROBIN")
	case memberKind:
		p.member.Weight = cmp.Or(p.member.Weight, 1)
	case monitorKind:
		if transport(pool.Protocol) != "TCP" {
			m.Type = cmp.Or(m.Type, "UDP-CONNECT")
		}
		m.Type, m.MaxRetriesDown = cmp.Or(m.Type, "TCP"), cmp.Or(m.MaxRetriesDown, 3)
		if m.speaksHTTP() {
			m.URLPath = cmp.Or(m.URLPath, "/")
		}
	default:
	}
}

func (m *Monitor) speaksHTTP() bool { return m.Type == "HTTP" || m.Type == "HTTPS" }

func (lb LoadBalancer) clone() LoadBalancer {
	lb.Tags, lb.AdditionalVIPs = copyOrNil(lb.Tags), copyOrNil(lb.AdditionalVIPs)
	lb.VIPGroupIDs = copyOrNil(lb.VIPGroupIDs)
	lb.Listeners, lb.LoosePools = copyOrNil(lb.Listeners), copyOrNil(lb.LoosePools)
	for i := range lb.Listeners {
		l := &lb.Listeners[i]
		l.Tags, l.AllowedCIDRs, l.InsertHeaders = copyOrNil(l.Tags), copyOrNil(l.AllowedCIDRs), maps.Clone(l.InsertHeaders)
		if len(l.InsertHeaders) == 0 {
			l.InsertHeaders = nil
		}
		if l.Pool != nil {
			l.Pool = new(l.Pool.clone())
		}
	}
	for i, p := range lb.LoosePools {
		lb.LoosePools[i] = p.clone()
	}
	return lb
}

func (p Pool) clone() Pool {
	p.Members = copyOrNil(p.Members)
	if p.Monitor != nil {
		p.Monitor = new(*p.Monitor)
	}
	return p
}

// copyOrNil gives emptiness one form, so that tests can compare values.
func copyOrNil[T any](s []T) []T { return append([]T(nil), s...) }
