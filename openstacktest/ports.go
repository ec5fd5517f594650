package openstacktest

import (
	"net/netip"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

// Port is a Neutron port. Empty fields are filled in when its server is stored,
// so Port{Network: "storage"} is a complete second interface.
type Port struct {
	ID string
	// Network is the name of the network, which is made if the region lacks it.
	// Empty means "private".
	Network string
	// Status is Neutron's, such as "DOWN". Empty means "ACTIVE".
	Status string
	MAC    string
	// FixedIPs are the addresses; nil means a fresh one from each of the
	// network's subnets. An address in none of them gets a new subnet.
	FixedIPs []netip.Addr
	// FloatingIP, if valid, is attached to the port; it is made if the region
	// lacks it. One that is taken off, or whose port goes, stays unattached.
	FloatingIP netip.Addr
	// SecurityGroups are IDs, which come back sorted. Nil means the project's group "default".
	SecurityGroups []string
	// NoPortSecurity turns port security off, which leaves the port without groups.
	NoPortSecurity bool
	// AddressPairs are the other addresses that the port may send from. A single one has all its bits.
	AddressPairs []netip.Prefix
	Tags         []string
	// Subports make the port the parent of a trunk. Nova does not know them.
	Subports []Port
}

// AddPort adds a port that belongs to no server, and returns it with its empty fields filled in.
func (r *Region) AddPort(p Port) Port {
	defer r.lock()()
	return exportPort(r.neutron.AddPort(p.internal()))
}

// Ports returns the ports of all projects as they are now, in order of ID:
// those of servers, trunks and load balancers, and free ones.
func (r *Region) Ports() []Port {
	defer r.lock()()
	return api.Map(r.neutron.Ports(), exportPort)
}

// UpdatePort changes the SecurityGroups, NoPortSecurity, AddressPairs and Tags of
// a port, raises its revision, and returns the result. It panics if there is no
// such port, or if Neutron would refuse the pairs.
func (r *Region) UpdatePort(id string, edit func(*Port)) Port {
	p := exportPort(locked(r, r.neutron.Port, id))
	edit(&p) // without the lock, so that it may call the Region
	defer r.lock()()
	return exportPort(r.neutron.UpdatePort(id, p.internal()))
}
