// Package octavia is the fake's load-balancing service, with the providers amphora and ovn.
// It also speaks Neutron-LBaaS v2, from which Octavia's API grew.
package octavia

import (
	"net/netip"
	"slices"
	"time"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
	"github.com/regionstack/regionstack/openstacktest/internal/neutron"
)

// Options describes the load-balancing service of one region.
type Options struct {
	IDs      *api.IDs
	PageSize int
	// Region is the region's name.
	Region string
	// ProjectID owns what a test adds.
	ProjectID string
	// MinorVersion is the minor part of the newest version of Octavia's API.
	MinorVersion int
	// Providers are those that are enabled, the default one first. Empty means the usual four.
	Providers []string
	// CreateTime and ChangeTime are as in openstacktest.Options.
	CreateTime, ChangeTime time.Duration

	Network      Network
	Certificates Certificates
}

// Network is what Octavia needs of Neutron.
type Network interface {
	DefaultNetworkID() string
	FindSubnet(projectID, subnetID, networkID string) *neutron.SubnetInfo
	SubnetHolding(networkID string, a netip.Addr) *neutron.SubnetInfo
	IsAllocated(subnetID string, a netip.Addr) bool
	HasMetadataPort(subnetID string) bool
	FindPort(id string) *neutron.PortInfo
	AddVIPPort(neutron.VIPPort) (*neutron.PortInfo, error)
	DeletePort(id string)
}

// Certificates is what Octavia needs of Barbican.
type Certificates interface {
	Resolves(ref string) bool
}

// Service holds a region's load balancers and their pending changes.
type Service struct {
	opts    Options
	quota   Quota
	items   []*balancer          // in order of ID
	owners  map[string]*balancer // by the ID of each part
	pending []*balancer
	flavors []flavor
	removed map[string]bool // the IDs of deleted balancers
	// failedCreates and failedChanges say how many more creates, and writes to children, end in ERROR.
	failedCreates, failedChanges int
}

// New returns a service without load balancers.
func New(opts Options) *Service {
	opts.Providers = slices.Clone(opts.Providers)
	if len(opts.Providers) == 0 {
		opts.Providers = []string{"amphora", "amphorav2", "octavia", ovnProvider}
	}
	return &Service{opts: opts, owners: map[string]*balancer{}, removed: map[string]bool{}}
}
