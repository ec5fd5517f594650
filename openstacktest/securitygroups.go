package openstacktest

import (
	"net/netip"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

// SecurityGroup is a Neutron security group of the project "demo". It is a copy.
type SecurityGroup struct {
	ID, Name, Description string
	// Rules are all its rules, in order of ID. AddSecurityGroup adds no others.
	Rules []SecurityGroupRule
	// Stateless is stateful set to false. No port can have groups of both kinds.
	Stateless bool
	Tags      []string
}

// SecurityGroupRule is a rule of a SecurityGroup. The zero value admits all IPv4 traffic.
type SecurityGroupRule struct {
	ID           string
	Egress, IPv6 bool
	// Protocol is a name in lower case, such as "tcp", or a number. Empty means any.
	Protocol string
	// PortMin and PortMax are a range of ports, or the type and code of ICMP. Zero means any.
	PortMin, PortMax int
	// RemotePrefix or RemoteGroupID, if set, limits the other end.
	RemotePrefix  netip.Prefix
	RemoteGroupID string
}

// AddSecurityGroup adds a group, and returns it with its IDs filled in. One
// named "default" takes the place of the project's own, on ports too.
func (r *Region) AddSecurityGroup(spec SecurityGroup) SecurityGroup {
	defer r.lock()()
	return exportSecurityGroup(r.neutron.AddSecurityGroup(spec.internal()))
}

// SecurityGroups returns the groups of the project "demo", with "default" among them, in order of ID.
func (r *Region) SecurityGroups() []SecurityGroup {
	defer r.lock()()
	return api.Map(r.neutron.SecurityGroups(), exportSecurityGroup)
}
