package openstacktest

import (
	"net/netip"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
	"github.com/regionstack/regionstack/openstacktest/internal/neutron"
)

// Network is a Neutron network. It is a copy. A region starts with
// "private", and with the external network "public", which has one subnet.
type Network struct {
	ID, Name string
	// External makes it a source of floating IPs, which all projects see and none of them owns.
	External bool
	// NoRouter cuts it off, so that attaching a floating IP to it or from it
	// fails with 404. Otherwise a network that a test adds reaches each external one,
	// and one that a client creates needs a router, as in a real cloud.
	NoRouter bool
	// NoMetadataPort stands for a network without a port owned by network:distributed.
	// A health monitor of the ovn provider for members in it ends in ERROR.
	NoMetadataPort bool
	Subnets        []Subnet
}

// Subnet is a subnet of a Network.
type Subnet struct {
	ID, Name string
	// Prefix is required. The gateway is the network's own address in IPv6, and the next one in IPv4.
	Prefix netip.Prefix
	Tags   []string
	// Hidden keeps projects from reading it, though its network lists its ID.
	Hidden bool
}

// AddNetwork adds a network, and returns it with its empty IDs and subnet names
// filled in. It panics if the name is taken: to replace one, delete it first.
func (r *Region) AddNetwork(spec Network) Network {
	defer r.lock()()
	return exportNetwork(r.neutron.AddNetwork(spec.internal()))
}

// AddSubnet adds a subnet to the network of that name, which is made if the region
// lacks it. An IPv6 subnet on "private" makes new servers dual-stack.
func (r *Region) AddSubnet(network string, spec Subnet) Subnet {
	defer r.lock()()
	return Subnet(r.neutron.AddSubnet(network, neutron.Subnet(spec)))
}

// Network returns the first network of that name. It panics if there is none.
func (r *Region) Network(name string) Network {
	defer r.lock()()
	return exportNetwork(r.neutron.Network(name))
}

// Networks returns the networks of all projects, with those that clients have created, in order of ID.
func (r *Region) Networks() []Network {
	defer r.lock()()
	return api.Map(r.neutron.Networks(), exportNetwork)
}

// DeleteNetwork removes a network and its subnets. It panics if there is none
// of that name, or if a port or floating IP is on it.
func (r *Region) DeleteNetwork(name string) {
	defer r.lock()()
	r.neutron.DeleteNetwork(name)
}

// DisableExtensions takes aliases out of Neutron's list of extensions. With
// "allowed-address-pairs", "extraroute", "extraroute-atomic", "quotas", "quota_details"
// and "uplink-status-propagation" go their calls and fields; those of the others
// stay. It panics if an alias is not in the list.
func (r *Region) DisableExtensions(aliases ...string) {
	defer r.lock()()
	r.neutron.DisableExtensions(aliases...)
}
