package planner

import (
	"fmt"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/lbaas"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// Feature is something that not every backend, version or provider has.
// Neutron-LBaaS has none of them.
type Feature struct {
	name string
	// since is the N of the first Octavia 2.N that has it.
	since int
	// onOVN is true if the ovn provider has it too.
	onOVN bool
}

// The capability table.
var (
	WholeTree     = Feature{"creating a balancer with its children", 0, true}
	BatchMembers  = Feature{"changing members in one call", 0, true}
	CascadeDelete = Feature{"deleting a balancer with its children", 0, true}
	VIPPort       = Feature{settings.KeyPort, 0, true}
	RetriesDown   = Feature{settings.KeyMonitorRetriesDown, 0, true}
	PortHashing   = Feature{settings.KeyMethod + " SOURCE_IP_PORT", 0, true}
	HTTPListeners = Feature{settings.KeyForwardedFor, 0, false}
	TLSListeners  = Feature{settings.KeyTLS, 0, false}
	ProxyV1       = Feature{settings.KeyProxy, 0, false}
	HTTPProbes    = Feature{"probing healthCheckNodePort", 0, false}
	UDPPorts      = Feature{"UDP ports", 1, true}
	Timeouts      = Feature{"timeouts", 1, false}
	Tags          = Feature{"sharing a balancer", 5, true}
	Flavors       = Feature{settings.KeyFlavor, 6, false}
	AllowedCIDRs  = Feature{"source ranges", 12, false}
	Zones         = Feature{settings.KeyZone, 14, false}
	UDPHTTPProbes = Feature{"probing healthCheckNodePort for UDP", 16, false}
	ProxyV2       = Feature{settings.KeyProxy + " v2", 22, false}
	SCTPPorts     = Feature{"SCTP ports", 23, true}
	SCTPProbes    = Feature{"SCTP monitors", 23, false}
	DualStack     = Feature{"dual-stack Services", 26, true}
	// Octavia 2.26 accepts these, and then sends the balancer to ERROR.
	DualStackRanges = Feature{"source ranges on a dual-stack balancer", 27, false}
)

// Capabilities is a backend with one of its providers.
type Capabilities struct {
	API      lbaas.API
	Provider string
}

// CapabilitiesOf returns those of an existing balancer or, if b is nil, those that a new one gets.
func CapabilitiesOf(api lbaas.API, cfg config.LoadBalancer, b *lbaas.Balancer) Capabilities {
	switch {
	case b != nil:
		return Capabilities{api, b.Provider}
	case cfg.Provider != nil:
		return Capabilities{api, *cfg.Provider}
	case api.Neutron:
		return Capabilities{API: api}
	}
	return Capabilities{api, "amphora"}
}

// isOVN matters because ovn forwards packets with the client's address. The other providers are proxies.
func (c Capabilities) isOVN() bool { return c.Provider == "ovn" }

// Has reports whether the backend has a feature.
func (c Capabilities) Has(f Feature) bool {
	providerHasIt := f.onOVN || !c.isOVN()
	return !c.API.Neutron && c.API.Minor >= f.since && providerHasIt
}

// Require returns an error that names the feature and the backend, or nil if the backend has it.
func (c Capabilities) Require(f Feature) error {
	if c.Has(f) {
		return nil
	}
	needs := "Octavia"
	if f.since > 0 {
		needs += fmt.Sprintf(" 2.%d", f.since)
	}
	if !f.onOVN {
		needs += " with a provider other than ovn"
	}
	return fmt.Errorf("%s does not support %s: that takes %s", c, f.name, needs)
}

// checkOptional reports whether the backend has a feature that a Service can do
// without. If Octavia lacks it, that gives only a warning, as it does with OCCM.
// On Neutron-LBaaS it is an error.
func (c Capabilities) checkOptional(f Feature, reason string, found *findings.Findings) bool {
	err := c.Require(f)
	switch {
	case err == nil:
		return true
	case c.API.Neutron:
		found.Add(err)
	default:
		found.Warn(reason, "%v", err)
	}
	return false
}

func (c Capabilities) String() string {
	if c.Provider == "" {
		return c.API.String()
	}
	return fmt.Sprintf("%s (%s)", c.API, c.Provider)
}
