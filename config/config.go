package config

import (
	"cmp"
	"net/netip"
	"time"
)

// Config is what every source of settings ends in. It is plain data, and can
// be written as a literal. A zero field means the default; a field is a pointer
// where unset differs from empty, zero or false.
//
// JSON and YAML leave the secrets out. To store one, use [Config.MarshalCloudConf].
type Config struct {
	// Regions are the regions of the cluster. The first is the default region.
	Regions []Region

	// PartialView says that other controllers serve other regions of the same
	// cluster, so a Node that names no region is never reported absent.
	PartialView bool
	// UnregisteredGrace is how long a Node that never got a provider ID must be
	// not Ready before it may be reported absent. Nil means 15 minutes, and
	// zero never.
	UnregisteredGrace *time.Duration
	// ResyncPeriod is how often load balancers are checked for drift. Nil means
	// one hour, and zero never.
	ResyncPeriod *time.Duration
	// EarlyFailover false withdraws a dead site only once its Nodes are NotReady. Nil means true.
	EarlyFailover *bool
	// DefaultRegions names the regions of a new Service that names none. "*" stands for
	// every region that has balancers. Empty means the default region.
	DefaultRegions []string
	// LoadBalancerClass has the controller serve only the Services with this spec.loadBalancerClass, and leave
	// Nodes and routes to another controller. Empty means the Services without a class.
	LoadBalancerClass string

	// BlockStorage holds the keys of [BlockStorage], in lower case. They are
	// Cinder CSI's, which often shares the file, and are only carried along.
	BlockStorage map[string]string

	// Extra holds the keys that this package does not know, if Options.KeepExtraKeys was set.
	Extra ExtraKeys

	// Warnings holds what a loader found doubtful. Log them.
	Warnings []string
	// UnknownKeys names the keys and sections that a loader did not know, apart from extra
	// keys that resemble no known one. A running pool refuses a config that adds to them.
	UnknownKeys []string
}

// Region holds all that is needed to work in one region. It inherits nothing.
type Region struct {
	// KeystoneRegion selects endpoints in the catalog. It may be empty only in
	// a Config of one region, and then one region of the catalog is chosen for all services.
	KeystoneRegion string
	// Alias is our name for the region, where that is not KeystoneRegion.
	Alias string

	Auth Auth
	TLS  TLS
	// Interface is the kind of endpoint to take from the catalog.
	Interface Interface
	// Endpoints changes how single services are found, by service type
	// ("compute", "network", "load-balancer", "key-manager").
	Endpoints map[string]Endpoint

	// ReadTimeout bounds a login or the read of one resource. Zero means 10 seconds.
	ReadTimeout time.Duration
	// RequestTimeout bounds a write or one page of a list. Zero means 60 seconds.
	RequestTimeout time.Duration
	// RateLimit applies to each service of the region by itself.
	RateLimit RateLimit
	// MetadataSearchOrder is [Metadata] search-order. It has no effect here, and
	// is carried along for Cinder CSI.
	MetadataSearchOrder string

	Instances    Instances
	Networking   Networking
	LoadBalancer LoadBalancer
	Route        Route
}

// Name returns the one name by which provider IDs, labels, annotations and
// override sections know the region.
func (r Region) Name() string { return cmp.Or(r.Alias, r.KeystoneRegion) }

// TLS says whom to trust, and who we are, on connections to a region.
type TLS struct {
	// CAFile is the path of a PEM bundle that replaces the system's roots.
	CAFile string
	// CAPEM is such a bundle itself. It is used instead of CAFile.
	CAPEM string
	// CertFile and KeyFile are the paths of a client certificate and its key.
	CertFile, KeyFile string
	// Insecure turns the verification of servers off.
	Insecure bool
}

// Interface is a kind of endpoint in Keystone's catalog. Empty means public.
type Interface string

// The kinds of endpoint.
const (
	InterfacePublic   Interface = "public"
	InterfaceInternal Interface = "internal"
	InterfaceAdmin    Interface = "admin"
)

// Endpoint changes how one service is found.
type Endpoint struct {
	// URL is used instead of the catalog. "%(project_id)s" in it stands for the project.
	URL string
	// Interface and KeystoneRegion replace the region's own for this service.
	Interface      Interface
	KeystoneRegion string
}

// RateLimit is a token bucket for requests. The zero value sets no limit.
type RateLimit struct {
	// QPS is the number of requests a second.
	QPS float64
	// Burst is the size of the bucket. Zero means QPS, rounded up.
	Burst int
}

// Instances says how the Nodes of a region are identified and labelled.
type Instances struct {
	// ProviderIDFormat is the form of ID that new Nodes get. Empty means the form
	// that the region's Nodes have. Without Nodes it means legacy in a Config of
	// one region, and regional with several.
	ProviderIDFormat ProviderIDFormat
	// ZonePrefix goes before the availability zone in a Node's zone label. Empty
	// means as the region's Nodes have it. Without Nodes it means none in the
	// default region, and the region's name and a dash in the others.
	ZonePrefix string
}

// ProviderIDFormat says which region, if any, a new provider ID names.
type ProviderIDFormat string

// The forms of provider ID.
const (
	// ProviderIDLegacy is openstack:///SERVER.
	ProviderIDLegacy ProviderIDFormat = "legacy"
	// ProviderIDRegional is openstack://NAME/SERVER, with our name for the region.
	ProviderIDRegional ProviderIDFormat = "regional"
	// ProviderIDKeystone is openstack://REGION/SERVER, with the Keystone region,
	// as Cluster API writes it.
	ProviderIDKeystone ProviderIDFormat = "keystone"
)

// Networking says which of a server's addresses its Node gets, and in what order.
type Networking struct {
	// IPv6Disabled leaves IPv6 addresses out.
	IPv6Disabled bool
	// PublicNetworkNames are networks whose fixed addresses are ExternalIPs.
	PublicNetworkNames []string
	// InternalNetworkNames, if any, are the only networks that give InternalIPs.
	InternalNetworkNames []string
	// ExcludedNetworkNames are networks that give no address at all, fixed or floating.
	ExcludedNetworkNames []string
	// AddressSortOrder puts the addresses within these prefixes first, in this order.
	AddressSortOrder []netip.Prefix
}

// Route configures pod routes, which only a cluster in one region can have.
type Route struct {
	// RouterID is the Neutron router that gets the routes. Empty turns them off.
	RouterID string
}
