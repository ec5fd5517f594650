package config

import "time"

// LoadBalancer holds a region's defaults for Services of type LoadBalancer.
//
// The *string fields other than Provider name things that exist in one region
// only. If the default region gives one a value, every other region needs a
// value of its own or an empty one; while it is nil, that region's balancers
// fail with an error that names the key.
type LoadBalancer struct {
	// Enabled false keeps balancers out of the region. Nil means true.
	Enabled *bool
	// UseOctavia false prefers Neutron-LBaaS where the region has it. Nil means true.
	UseOctavia *bool
	// Version is the version of the API: "v2", which empty means too.
	Version string
	// Provider is the provider of new balancers. Nil means "amphora" if the cloud
	// has that, and else the one that it has. Empty means the cloud's default.
	Provider *string
	// Method is the algorithm of pools. Empty means ROUND_ROBIN, or
	// SOURCE_IP_PORT with the ovn provider.
	Method string
	// FlavorID and AvailabilityZone are Octavia's, for new balancers.
	FlavorID, AvailabilityZone *string

	// Networks applies where neither an annotation nor a class says otherwise.
	Networks Networks
	// Classes are named alternatives to Networks, which a Service picks by annotation.
	Classes map[string]Networks
	// Internal makes every balancer internal: none gets a floating IP.
	Internal bool

	// CreateMonitor gives each pool a health monitor. Nil means only for new
	// ports of Services with externalTrafficPolicy Local.
	CreateMonitor *bool
	// MonitorDelay and MonitorTimeout are cut to whole seconds. Zero means 5 and 3. If these two
	// and MonitorMaxRetriesDown are all zero, a new monitor of kube-proxy's health check is quicker.
	MonitorDelay, MonitorTimeout time.Duration
	// MonitorMaxRetries and MonitorMaxRetriesDown are the numbers of probes that
	// bring a member up and down. Zero means 1 and 3.
	MonitorMaxRetries, MonitorMaxRetriesDown int

	// MemberRegions says whether Nodes of other regions become members.
	MemberRegions MemberRegions
	// NodeSelector limits members to Nodes with these labels: "key=value,key".
	NodeSelector string
	// ManageSecurityGroups opens each Service's node ports to its balancer, and NeverManageSecurityGroups
	// opens none. With neither, they are opened for a new balancer that the Nodes' own groups would block.
	ManageSecurityGroups, NeverManageSecurityGroups bool

	// Publish says which regions' addresses a Service's status lists. A Service
	// takes it from its home region.
	Publish Publish
	// Drain keeps the region's addresses out of every Service's status. Its balancers are kept current.
	Drain bool
	// HealthURL is asked whether clients outside the sites reach the region: 2xx means yes, and 503 no.
	// It may hold a secret. No other region inherits it.
	HealthURL Secret
	// Nodes that are cordoned, not Ready or tainted for removal get no new connections, unless NeverDrainNodes
	// is set. On ovn a drain ends open connections, so there a Node that is only cordoned needs DrainNodes.
	DrainNodes, NeverDrainNodes bool
	// ReleaseDelay is how long a balancer serves on in a region that its Service
	// has left, once its address is out of the status. Nil means 10 minutes.
	ReleaseDelay *time.Duration

	// EnableIngressHostname publishes ADDRESS.SUFFIX instead of the address for
	// Services that use the PROXY protocol.
	EnableIngressHostname bool
	// IngressHostnameSuffix is that suffix. Empty means "nip.io".
	IngressHostnameSuffix string

	// DefaultTLSContainerRef makes every listener terminate TLS with this certificate.
	DefaultTLSContainerRef *string
	// ContainerStore says where certificates are kept.
	ContainerStore ContainerStore

	// AdoptCluster is the ID of an earlier cluster: the UID of its Service default/kubernetes.
	// Each Service takes over what a Service of the same namespace and name had there.
	AdoptCluster string

	// MaxShared is the number of Services that may use one balancer. Zero means 2.
	MaxShared int
	// CascadeDelete false deletes a balancer's parts one by one. Nil means true.
	CascadeDelete *bool
	// SerialAPICalls changes a pool's members one by one.
	SerialAPICalls bool
	// Workers is the number of Services whose balancers in the region are worked
	// on at the same time. Zero means 10.
	Workers int
}

// Networks says where a balancer's address, members and floating IP are.
type Networks struct {
	// SubnetID and NetworkID place the balancer's own address. Without them it
	// goes in the subnet of the Nodes.
	SubnetID, NetworkID *string
	// MemberSubnetID is the subnet through which members are reached.
	MemberSubnetID *string
	// FloatingNetworkID is the external network. Without it, one is detected.
	FloatingNetworkID *string
	// FloatingSubnetID is the subnet of that network to allocate from.
	FloatingSubnetID *string
	// FloatingSubnet picks such subnets by name: a glob, or a regular expression
	// after "~". A leading "!" negates either.
	FloatingSubnet string
	// FloatingSubnetTags picks them by tag: "a,b" has any, "&a,b" has all,
	// "!a,b" lacks one, and "!&a,b" has none.
	FloatingSubnetTags string
}

// MemberRegions says which Nodes a region's balancers may have as members.
// Empty means local, unless the balancer has members in other regions already.
type MemberRegions string

// The choices of members.
const (
	// MembersLocal leaves out Nodes that are known to be in another region.
	MembersLocal MemberRegions = "local"
	// MembersAll takes Nodes of every region, and needs routes between them.
	MembersAll MemberRegions = "all"
	// MembersFallback is MembersAll, but Nodes of other regions get connections only while none of the region's own can.
	MembersFallback MemberRegions = "fallback"
)

// Publish says which regions' addresses a Service's status lists. Empty means healthy.
type Publish string

// The choices of regions.
const (
	// PublishAll lists every region that has served, through any outage.
	PublishAll Publish = "all"
	// PublishHealthy lists the regions that can serve now.
	PublishHealthy Publish = "healthy"
	// PublishFailover lists the first of the Service's regions that can serve now.
	PublishFailover Publish = "failover"
)

// ContainerStore is where TLS certificates are kept. Empty means Barbican.
type ContainerStore string

// The stores of certificates.
const (
	// StoreBarbican has each reference checked before it is used.
	StoreBarbican ContainerStore = "barbican"
	// StoreExternal passes references on unchecked.
	StoreExternal ContainerStore = "external"
)
