package openstacktest

import (
	"github.com/regionstack/regionstack/openstacktest/internal/api"
	"github.com/regionstack/regionstack/openstacktest/internal/nova"
)

// Host is a compute host.
type Host struct {
	Name string
	// Zone is the availability zone. Empty means "nova".
	Zone string
	// VCPUs and RAMMiB are what the flavors of its servers may add up to. Zero means no limit.
	// A server from AddServer takes room only if its Server.Host is set, and always fits.
	VCPUs, RAMMiB int
}

// SetHosts replaces the hosts that new servers are put on. At first they are
// host-1, host-2 and host-3, in the zone "nova". Servers stay where they are.
// It panics if a host lacks a Name of its own, or has a negative size.
//
// A server gets the first host with room that suits its zone and group best. So
// servers without a group share one, and a test notices a forgotten scheduler hint.
// A server that fits no host ends in ERROR, with the fault "No valid host was found."
func (r *Region) SetHosts(hosts ...Host) {
	defer r.lock()()
	r.nova.SetHosts(api.Map(hosts, func(h Host) nova.Host { return nova.Host(h) })...)
}
