// Package lbaas holds the resources of Octavia and of Neutron-LBaaS v2, which are
// the same. It makes no request; package lbaasclient does.
//
// Its types serve both directions. A zero field is not sent.
package lbaas

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/regionstack/regionstack/internal/openstack/timestamp"
)

// Status is a provisioning status.
type Status string

// The statuses that are told apart.
const (
	Active        Status = "ACTIVE"
	Failed        Status = "ERROR"
	PendingCreate Status = "PENDING_CREATE"
	PendingUpdate Status = "PENDING_UPDATE"
	PendingDelete Status = "PENDING_DELETE"
	Deleted       Status = "DELETED"
)

// Pending reports whether a change is under way.
func (s Status) Pending() bool { return strings.HasPrefix(string(s), "PENDING_") }

// Unready reports whether a change is under way, or has failed.
func (s Status) Unready() bool { return s == Failed || s.Pending() }

// Balancer is a load balancer. Its children are read separately.
type Balancer struct {
	ID string `json:"id,omitzero"`
	Labels
	Status  Status        `json:"provisioning_status,omitzero"`
	Created timestamp.UTC `json:"created_at,omitzero"`

	Provider string `json:"provider,omitzero"`
	FlavorID string `json:"flavor_id,omitzero"`
	Zone     string `json:"availability_zone,omitzero"`

	Address        netip.Addr `json:"vip_address,omitzero"`
	PortID         string     `json:"vip_port_id,omitzero"`
	SubnetID       string     `json:"vip_subnet_id,omitzero"`
	NetworkID      string     `json:"vip_network_id,omitzero"`
	AdditionalVIPs []VIP      `json:"additional_vips,omitempty"`
	VIPGroupIDs    []string   `json:"vip_sg_ids,omitempty"`

	Listeners []*Listener `json:"listeners,omitempty"`
	// LoosePools are those of no listener.
	LoosePools []*Pool `json:"-"`
}

// Labels are what can be changed of a balancer itself.
type Labels struct {
	Name        string   `json:"name,omitzero"`
	Description string   `json:"description,omitzero"`
	Tags        []string `json:"tags,omitzero"`
}

// VIP is an address of a balancer.
type VIP struct {
	Address  netip.Addr `json:"ip_address,omitzero"`
	SubnetID string     `json:"subnet_id"`
}

// VIPs returns all addresses, the main one first. It leaves out an additional one
// that the provider has accepted and never allocated.
func (b *Balancer) VIPs() []VIP {
	all := []VIP{{b.Address, b.SubnetID}}
	for _, vip := range b.AdditionalVIPs {
		if vip.Address.IsValid() {
			all = append(all, vip)
		}
	}
	return all
}

// Ref is how one resource names another in a reply.
type Ref struct {
	ID string `json:"id"`
}

// Listener is a port of a balancer.
type Listener struct {
	ID       string `json:"id,omitzero"`
	Status   Status `json:"provisioning_status,omitzero"`
	Protocol string `json:"protocol"`
	Port     int    `json:"protocol_port"`
	ListenerSettings
	Pool *Pool `json:"default_pool,omitzero"`

	BalancerID string `json:"loadbalancer_id,omitzero"`
	Balancers  []Ref  `json:"loadbalancers,omitzero"`
	PoolID     string `json:"default_pool_id,omitzero"`
}

// ListenerSettings are what can be changed of a listener.
type ListenerSettings struct {
	Name                 string            `json:"name,omitzero"`
	Description          *string           `json:"description,omitzero"`
	Tags                 []string          `json:"tags,omitzero"`
	ConnectionLimit      *int              `json:"connection_limit,omitzero"`
	Headers              map[string]string `json:"insert_headers,omitzero"`
	TLSRef               string            `json:"default_tls_container_ref,omitzero"`
	TimeoutClientData    *int              `json:"timeout_client_data,omitzero"`
	TimeoutMemberData    *int              `json:"timeout_member_data,omitzero"`
	TimeoutMemberConnect *int              `json:"timeout_member_connect,omitzero"`
	TimeoutTCPInspect    *int              `json:"timeout_tcp_inspect,omitzero"`
	AllowedCIDRs         []netip.Prefix    `json:"allowed_cidrs,omitzero"`
}

// Pool is the members behind a listener.
type Pool struct {
	ID          string       `json:"id,omitzero"`
	Name        string       `json:"name"`
	Description string       `json:"description,omitzero"`
	Tags        []string     `json:"tags,omitzero"`
	Status      Status       `json:"provisioning_status,omitzero"`
	Protocol    string       `json:"protocol"`
	Algorithm   string       `json:"lb_algorithm"`
	Persistence *Persistence `json:"session_persistence,omitzero"`
	Members     []Member     `json:"members,omitempty"`
	Monitor     *Monitor     `json:"healthmonitor,omitzero"`

	ListenerID string `json:"listener_id,omitzero"`
	Listeners  []Ref  `json:"listeners,omitzero"`
	Balancers  []Ref  `json:"loadbalancers,omitzero"`
	MonitorID  string `json:"healthmonitor_id,omitzero"`
	// Operating is ERROR if the monitor finds every member down.
	Operating Status `json:"operating_status,omitzero"`
}

// Persistence ties a client to a member.
type Persistence struct {
	Type string `json:"type"`
}

// Member is where a pool sends traffic.
type Member struct {
	ID          string     `json:"id,omitzero"`
	Name        string     `json:"name,omitzero"`
	Status      Status     `json:"provisioning_status,omitzero"`
	Address     netip.Addr `json:"address"`
	Port        int        `json:"protocol_port"`
	SubnetID    string     `json:"subnet_id,omitzero"`
	MonitorPort int        `json:"monitor_port,omitzero"`
	// Weight is nil for the default, 1. With 0 a member gets no new connections.
	Weight *int `json:"weight,omitzero"`
	// Enabled is nil for the default, true.
	Enabled *bool `json:"admin_state_up,omitzero"`
	// Backup is nil for the default, false. A backup member gets connections only while no other can.
	Backup *bool `json:"backup,omitzero"`
}

// Key is what no two members of a pool share.
func (m Member) Key() netip.AddrPort { return netip.AddrPortFrom(m.Address, uint16(m.Port)) }

// Monitor probes the members of a pool.
type Monitor struct {
	ID     string `json:"id,omitzero"`
	Name   string `json:"name,omitzero"`
	Status Status `json:"provisioning_status,omitzero"`
	Type   string `json:"type"`
	MonitorSettings
	Method string `json:"http_method,omitzero"`
	Path   string `json:"url_path,omitzero"`
	Codes  string `json:"expected_codes,omitzero"`
	PoolID string `json:"pool_id,omitzero"`
}

// MonitorSettings are what can be changed of a monitor.
type MonitorSettings struct {
	Enabled        bool `json:"admin_state_up"`
	Delay          int  `json:"delay"`
	Timeout        int  `json:"timeout"`
	MaxRetries     int  `json:"max_retries"`
	MaxRetriesDown int  `json:"max_retries_down,omitzero"`
}

// API says which load-balancing service a region has, and in which version.
type API struct {
	// Neutron is true for Neutron-LBaaS, and false for Octavia.
	Neutron bool
	// Minor is the N of Octavia's newest API version, 2.N.
	Minor int
}

func (a API) String() string {
	if a.Neutron {
		return "Neutron-LBaaS"
	}
	return fmt.Sprintf("Octavia 2.%d", a.Minor)
}

// The protocols of listeners, pools and monitors.
const (
	TCP     = "TCP"
	UDP     = "UDP"
	SCTP    = "SCTP"
	HTTP    = "HTTP"
	TLS     = "TERMINATED_HTTPS"
	Proxy   = "PROXY"
	ProxyV2 = "PROXYV2"
	// Prometheus is for a listener that serves the balancer's own metrics. It has no pool.
	Prometheus = "PROMETHEUS"
)

// The headers in which an HTTP listener can pass on the client's address, its protocol and the port that it used.
const (
	ForwardedFor   = "X-Forwarded-For"
	ForwardedProto = "X-Forwarded-Proto"
	ForwardedPort  = "X-Forwarded-Port"
)

// Transport returns TCP, UDP or SCTP for the protocol of a listener or a Service
// port. Two listeners collide if they have the same port and the same transport.
func Transport[T ~string](protocol T) string {
	if protocol == UDP || protocol == SCTP {
		return string(protocol)
	}
	return TCP
}

// PoolOrZero returns the listener's pool. It is zero if there is none, or if l is nil.
func (l *Listener) PoolOrZero() Pool {
	if l == nil || l.Pool == nil {
		return Pool{}
	}
	return *l.Pool
}

// AddsHeader reports whether the listener sets a header.
func (l *Listener) AddsHeader(name string) bool { return l.Headers[name] == "true" }

// ProxyProtocol returns the version of PROXY that the pool speaks to its members, or "".
func (p Pool) ProxyProtocol() string {
	if p.Protocol == Proxy || p.Protocol == ProxyV2 {
		return p.Protocol
	}
	return ""
}

// MonitorSettings returns those of the pool's monitor. They are zero if it has none.
func (p Pool) MonitorSettings() MonitorSettings {
	if p.Monitor == nil {
		return MonitorSettings{}
	}
	return p.Monitor.MonitorSettings
}
