package octavia

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/regionstack/regionstack/openstacktest/internal/neutron"
)

// LoadBalancer has the fields of openstacktest.LoadBalancer, which documents them.
type LoadBalancer struct {
	ID, ProjectID, Name, Description string
	NeutronLBaaS                     bool
	Provider                         string
	FlavorID, AvailabilityZone       string
	Tags                             []string
	Status                           string
	SubnetID                         string
	PortID                           string
	VIP                              netip.Addr
	AdditionalVIPs                   []netip.Addr
	VIPGroupIDs                      []string
	Listeners                        []Listener
	LoosePools                       []Pool
	Created                          time.Time
}

// Listener has the fields of openstacktest.Listener, which documents them.
type Listener struct {
	ID, Name, Protocol                                                            string
	Port                                                                          int
	Tags                                                                          []string
	ConnectionLimit                                                               int
	InsertHeaders                                                                 map[string]string
	TLSRef                                                                        string
	TimeoutClientData, TimeoutMemberData, TimeoutMemberConnect, TimeoutTCPInspect int

	AllowedCIDRs []netip.Prefix
	Pool         *Pool
	Status       string
}

// Pool has the fields of openstacktest.Pool, which documents them.
type Pool struct {
	ID, Name, Description, Protocol, Algorithm string
	Persistence                                string
	Status                                     string
	Tags                                       []string
	Members                                    []Member
	Monitor                                    *Monitor
}

// Member has the fields of openstacktest.Member, which documents them.
type Member struct {
	ID, Name, SubnetID        string
	Address                   netip.Addr
	Port, MonitorPort, Weight int
	Down                      bool
	Disabled                  bool
	Backup                    bool
	Status                    string
}

// Monitor has the fields of openstacktest.Monitor, which documents them.
type Monitor struct {
	ID, Name, Type, URLPath                    string
	Delay, Timeout, MaxRetries, MaxRetriesDown int
	Disabled                                   bool
	Status                                     string
}

// AddLoadBalancer adds a load balancer as it is given, with empty fields filled in.
func (s *Service) AddLoadBalancer(lb LoadBalancer) LoadBalancer {
	n := s.opts.Network
	t := &tree{LoadBalancer: lb.clone()}
	t.ProjectID = cmp.Or(t.ProjectID, s.opts.ProjectID)
	s.fillIn(t, nil)

	vipPort := n.FindPort(t.PortID)
	if vipPort == nil {
		first := n.FindSubnet(s.opts.ProjectID, t.SubnetID, n.DefaultNetworkID())
		if first == nil {
			panic(fmt.Sprintf("openstacktest: region %q has no subnet %q", s.opts.Region, t.SubnetID))
		}
		holding := func(a netip.Addr) *neutron.SubnetInfo {
			found := s.opts.Network.SubnetHolding(first.NetworkID, a)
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
		if vipPort, err = s.addPort(t, vipPortOf(t, ips)); err != nil {
			panic("openstacktest: " + err.Error())
		}
		t.SubnetID = first.ID
	}
	if !t.useAddressOf(vipPort) {
		panic(fmt.Sprintf("openstacktest: port %q has no address that fits the load balancer's VIP and SubnetID", vipPort.ID))
	}
	return s.add(t).clone()
}

// LoadBalancers ends the changes that only wait to be seen, and returns the load balancers of all projects.
func (s *Service) LoadBalancers() []LoadBalancer {
	for _, b := range slices.Clone(s.pending) {
		s.markSeen(b)
	}
	all := make([]LoadBalancer, len(s.items))
	for i, b := range s.items {
		all[i] = b.clone()
	}
	return all
}

// FinishedLoadBalancer ends the pending change of a load balancer, and returns the result.
func (s *Service) FinishedLoadBalancer(id string) LoadBalancer {
	s.finish(s.mustFind(id))
	return s.mustFind(id).clone()
}

// UpdateLoadBalancer stores lb in place of a load balancer, without the checks of the API.
func (s *Service) UpdateLoadBalancer(id string, lb LoadBalancer) LoadBalancer {
	b := s.mustFind(id)
	keepsIdentity := lb.ID == id && lb.NeutronLBaaS == b.NeutronLBaaS && lb.ProjectID == b.ProjectID
	keepsPort := lb.PortID == b.PortID && lb.SubnetID == b.SubnetID
	keepsAddresses := lb.VIP == b.VIP && slices.Equal(lb.AdditionalVIPs, b.AdditionalVIPs)
	if !keepsIdentity || !keepsPort || !keepsAddresses {
		panic("openstacktest: the ID, backend, project, port and addresses of a load balancer cannot change")
	}
	t := b.editableCopy()
	t.LoadBalancer = lb.clone()
	s.fillIn(t, b)
	s.endChange(b)
	s.setTree(b, t)
	return b.clone()
}

// DeleteLoadBalancer removes a load balancer at once, with the ports that were made for it.
func (s *Service) DeleteLoadBalancer(id string) {
	s.remove(s.mustFind(id))
}

// FailCreates makes the next n creates end in ERROR.
func (s *Service) FailCreates(n int) {
	s.failedCreates = n
}

// FailChanges makes the next n writes to children end in ERROR.
func (s *Service) FailChanges(n int) {
	s.failedChanges = n
}

func (s *Service) mustFind(id string) *balancer {
	b := s.owners[id]
	if b == nil || b.ID != id {
		panic(fmt.Sprintf("openstacktest: region %q has no load balancer %q", s.opts.Region, id))
	}
	return b
}

// fillIn fills in a tree that a test gave. The parts that old has keep their zeros.
func (s *Service) fillIn(t *tree, old *balancer) {
	if t.NeutronLBaaS {
		t.Provider = cmp.Or(t.Provider, lbaasProvider)
	}
	t.Status, t.Provider = cmp.Or(t.Status, statusActive), cmp.Or(t.Provider, s.opts.Providers[0])
	if t.Created.IsZero() {
		t.Created = time.Now()
	}
	used := map[string]bool{}
	for p := range t.parts {
		id, _ := p.identity()
		if *id == "" {
			*id = s.opts.IDs.New()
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
		if transportOf(pool.Protocol) != "TCP" {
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
	p.Tags, p.Members = copyOrNil(p.Tags), copyOrNil(p.Members)
	if p.Monitor != nil {
		p.Monitor = new(*p.Monitor)
	}
	return p
}

// copyOrNil gives emptiness one form, so that tests can compare values.
func copyOrNil[T any](s []T) []T { return append([]T(nil), s...) }
