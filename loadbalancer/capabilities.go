package loadbalancer

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/utils/ptr"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/lbaasclient"
	"github.com/regionstack/regionstack/regions"
)

// feature is something that not every backend, version or provider has.
// Neutron-LBaaS has none of them.
type feature struct {
	name string
	// since is the N of the first Octavia 2.N that has it.
	since int
	ovn   bool
}

// The capability table.
var (
	wholeTree     = feature{"creating a balancer with its children", 0, true}
	batchMembers  = feature{"changing members in one call", 0, true}
	cascadeDelete = feature{"deleting a balancer with its children", 0, true}
	vipPort       = feature{keyPort, 0, true}
	retriesDown   = feature{prefix + "health-monitor-max-retries-down", 0, true}
	portHashing   = feature{keyMethod + " SOURCE_IP_PORT", 0, true}
	httpListeners = feature{keyForwardedFor, 0, false}
	tlsListeners  = feature{keyTLS, 0, false}
	proxyV1       = feature{keyProxy, 0, false}
	httpProbes    = feature{"probing healthCheckNodePort", 0, false}
	udpPorts      = feature{"UDP ports", 1, true}
	timeouts      = feature{"timeouts", 1, false}
	tags          = feature{"sharing a balancer", 5, true}
	flavors       = feature{keyFlavor, 6, false}
	allowedCIDRs  = feature{"source ranges", 12, false}
	zones         = feature{keyZone, 14, false}
	udpHTTPProbes = feature{"probing healthCheckNodePort for UDP", 16, false}
	proxyV2       = feature{keyProxy + " v2", 22, false}
	sctpPorts     = feature{"SCTP ports", 23, true}
	sctpProbes    = feature{"SCTP monitors", 23, false}
	dualStack     = feature{"dual-stack Services", 26, true}
	// Octavia 11, which is 2.26, takes them and then sends the balancer to ERROR.
	dualStackRanges = feature{"source ranges on a dual-stack balancer", 27, false}
)

// capabilities is a backend with one of its providers.
type capabilities struct {
	*lbaasclient.Backend
	provider string
}

// offered returns what a new balancer gets.
func offered(backend *lbaasclient.Backend, settings config.LoadBalancer) capabilities {
	c := capabilities{Backend: backend}
	if settings.Provider != nil {
		c.provider = *settings.Provider
	} else if backend != nil && !backend.Neutron {
		c.provider = "amphora"
	}
	return c
}

// ovn forwards packets with the client's address, where the others are proxies.
func (c capabilities) ovn() bool { return c.provider == "ovn" }

func (c capabilities) has(f feature) bool {
	return !c.Neutron && c.Minor >= f.since && (f.ovn || !c.ovn())
}

// require returns an error that names the feature and the backend, or nil.
func (c capabilities) require(f feature) error {
	if c.has(f) {
		return nil
	}
	needs := "Octavia"
	if f.since > 0 {
		needs += fmt.Sprintf(" 2.%d", f.since)
	}
	if !f.ovn {
		needs += " with a provider other than ovn"
	}
	return fmt.Errorf("%s does not support %s: that takes %s", c, f.name, needs)
}

func (c capabilities) String() string {
	if c.provider == "" {
		return c.Backend.String()
	}
	return fmt.Sprintf("%s (%s)", c.Backend, c.provider)
}

// Backend describes for people what a region's new balancers are made with, such
// as "Octavia 2.26 (amphora)". It is empty if the region has load balancers turned off.
func (lb *LoadBalancer) Backend(ctx context.Context, region string) (string, error) {
	r, err := lb.pool.Region(region)
	if err != nil {
		return "", err
	}
	settings := r.Config().LoadBalancer
	if settings.Enabled != nil && !*settings.Enabled {
		return "", nil
	}
	useNeutron, err := lb.prefersNeutron(ctx, r)
	if err != nil {
		return "", err
	}
	backend, err := lb.backendsOf.Open(ctx, r, useNeutron)
	if err != nil {
		return "", err
	}
	return offered(backend, settings).String(), nil
}

// prefersNeutron reports whether a region's new balancers go to Neutron-LBaaS.
func (lb *LoadBalancer) prefersNeutron(ctx context.Context, r *regions.Region) (bool, error) {
	if ptr.Deref(r.Config().LoadBalancer.UseOctavia, true) {
		return false, nil
	}
	_, err := lb.backendsOf.Open(ctx, r, true)
	if errors.Is(err, regions.ErrNoEndpoint) {
		return false, nil
	}
	return err == nil, err
}
