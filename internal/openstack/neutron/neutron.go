// Package neutron holds the resources of Neutron that load balancers and routes
// use. It makes no request; package neutronclient does.
package neutron

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/regionstack/regionstack/internal/openstack/timestamp"
)

// Collection is the path of one kind of resource.
type Collection string

// The collections whose resources we tag or untag.
const (
	FloatingIPs Collection = "floatingips"
	Groups      Collection = "security-groups"
	Ports       Collection = "ports"
)

// Network is a Neutron network.
type Network struct {
	ID       string   `json:"id"`
	Name     string   `json:"name"`
	External bool     `json:"router:external"`
	Subnets  []string `json:"subnets"`
}

// Subnet is a Neutron subnet.
type Subnet struct {
	ID        string       `json:"id"`
	Name      string       `json:"name"`
	NetworkID string       `json:"network_id"`
	CIDR      netip.Prefix `json:"cidr"`
	Tags      []string     `json:"tags"`
}

// Port is a Neutron port.
type Port struct {
	ID          string    `json:"id"`
	Name        string    `json:"name"`
	DeviceID    string    `json:"device_id"`
	DeviceOwner string    `json:"device_owner"`
	MAC         string    `json:"mac_address"`
	NetworkID   string    `json:"network_id"`
	FixedIPs    []FixedIP `json:"fixed_ips"`
	Tags        []string  `json:"tags"`
	// Revision is nil in a cloud that keeps none, and Security in one that always filters.
	Revision *int  `json:"revision_number"`
	Security *bool `json:"port_security_enabled"`
	PortLists
}

// PortLists are the fields of a port that can only be replaced as a whole.
type PortLists struct {
	SecurityGroups []string      `json:"security_groups,omitzero"`
	AddressPairs   []AddressPair `json:"allowed_address_pairs,omitzero"`
}

// AddressPair lets a port send from an address or a prefix that is not its own.
type AddressPair struct {
	Address string `json:"ip_address"`
	MAC     string `json:"mac_address,omitempty"`
}

// FixedIP is an address of a port.
type FixedIP struct {
	Address  netip.Addr `json:"ip_address"`
	SubnetID string     `json:"subnet_id"`
}

// SubnetOf returns the subnet of one of the port's addresses, or "".
func (p Port) SubnetOf(address netip.Addr) string {
	if i := slices.IndexFunc(p.FixedIPs, func(ip FixedIP) bool { return ip.Address == address }); i >= 0 {
		return p.FixedIPs[i].SubnetID
	}
	return ""
}

// Filtered reports whether security groups apply to the port.
func (p Port) Filtered() bool { return p.Security == nil || *p.Security }

// FloatingIP is a public address. A zero field is not sent.
type FloatingIP struct {
	ID          string        `json:"id,omitzero"`
	Address     netip.Addr    `json:"floating_ip_address,omitzero"`
	NetworkID   string        `json:"floating_network_id,omitzero"`
	SubnetID    string        `json:"subnet_id,omitzero"`
	PortID      string        `json:"port_id,omitzero"`
	FixedIP     netip.Addr    `json:"fixed_ip_address,omitzero"`
	Description string        `json:"description,omitzero"`
	Created     timestamp.UTC `json:"created_at,omitzero"`
	// Tags is nil in a cloud that has none.
	Tags []string `json:"tags,omitzero"`
}

// Group is a security group.
type Group struct {
	ID          string `json:"id,omitzero"`
	Name        string `json:"name"`
	Description string `json:"description"`
	Rules       []Rule `json:"security_group_rules,omitzero"`
	// Tags is nil in a cloud that has none.
	Tags []string `json:"tags,omitzero"`
	// Stateful is nil in a cloud whose groups are all stateful.
	Stateful *bool `json:"stateful,omitzero"`
}

// Stateless reports whether the group filters each packet by itself, without tracking connections.
func (g Group) Stateless() bool { return g.Stateful != nil && !*g.Stateful }

// Rule is a rule of a security group. A zero field is not sent.
type Rule struct {
	ID            string       `json:"id,omitzero"`
	GroupID       string       `json:"security_group_id"`
	Direction     string       `json:"direction"`
	EtherType     string       `json:"ethertype"`
	Protocol      string       `json:"protocol,omitzero"`
	PortMin       int          `json:"port_range_min,omitzero"`
	PortMax       int          `json:"port_range_max,omitzero"`
	Source        netip.Prefix `json:"remote_ip_prefix,omitzero"`
	SourceGroupID string       `json:"remote_group_id,omitzero"`
	// SourceAddressesID names a list of addresses, which we never read.
	SourceAddressesID string `json:"remote_address_group_id,omitzero"`
}

// Opens reports whether the rule lets some source reach a port. protocol is tcp, udp or sctp, and etherType is IPv4 or IPv6.
func (r Rule) Opens(etherType, protocol string, port int) bool {
	numbers := map[string]string{"tcp": "6", "udp": "17", "sctp": "132"}
	fitsProtocol := slices.Contains([]string{"", "any", "0", protocol, numbers[protocol]}, strings.ToLower(r.Protocol))
	fitsPort := r.PortMin <= port && (port <= r.PortMax || r.PortMax == 0)
	return r.Direction == "ingress" && r.EtherType == etherType && fitsProtocol && fitsPort
}

func (r Rule) String() string {
	peer := "anywhere"
	if r.SourceGroupID != "" {
		peer = "group " + r.SourceGroupID
	} else if r.Source.IsValid() {
		peer = r.Source.String()
	}
	if r.Protocol == "" {
		return fmt.Sprintf("%s %s, %s", r.Direction, r.EtherType, peer)
	}
	return fmt.Sprintf("%s %s %s/%d, %s", r.Direction, r.EtherType, r.Protocol, r.PortMin, peer)
}

// Router is a Neutron router.
type Router struct {
	ID string `json:"id"`
	// Gateway is zero for a router that leads to no external network.
	Gateway struct {
		NetworkID string `json:"network_id"`
	} `json:"external_gateway_info"`
	Routes []Route `json:"routes"`
	// Revision is nil in a cloud that keeps none.
	Revision *int `json:"revision_number"`
}

// Route is an extra route. It is text, so that those of others are written back as they were read.
type Route struct {
	Destination string `json:"destination"`
	NextHop     string `json:"nexthop"`
}
