package openstacktest

import (
	"net/netip"
	"time"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
	"github.com/regionstack/regionstack/openstacktest/internal/neutron"
)

// FloatingIP is a Neutron floating IP. It is a copy.
type FloatingIP struct {
	ID string
	// ProjectID is the owner. Empty means the project "demo".
	ProjectID string
	// Network is the name of an external network. Empty means "public".
	Network string
	// PortID is the port that it is attached to, if any.
	PortID      string
	Description string
	// Address is the public address; the zero value means a fresh one. An
	// address in none of the network's subnets gets a new, hidden subnet.
	Address netip.Addr
	// Created is the time of creation. The zero value means now.
	Created time.Time
	Tags    []string
}

// AddFloatingIP adds a floating IP, and returns it with its empty fields filled
// in. It panics if the address is taken, or the network or port is unknown.
func (r *Region) AddFloatingIP(f FloatingIP) FloatingIP {
	defer r.lock()()
	return FloatingIP(r.neutron.AddFloatingIP(neutron.FloatingIP(f)))
}

// FloatingIPs returns the floating IPs of all projects, in order of ID.
func (r *Region) FloatingIPs() []FloatingIP {
	defer r.lock()()
	return api.Map(r.neutron.FloatingIPs(), func(f neutron.FloatingIP) FloatingIP { return FloatingIP(f) })
}

// DeleteFloatingIP releases a floating IP. It panics if there is none of that ID.
func (r *Region) DeleteFloatingIP(id string) {
	defer r.lock()()
	r.neutron.DeleteFloatingIP(id)
}
