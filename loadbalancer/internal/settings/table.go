package settings

import (
	"cmp"
	"math"

	"k8s.io/utils/ptr"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/lbaas"
)

// annotation declares one annotation. Parsing, validation and the reference
// page all come from these declarations.
type annotation struct {
	key    string
	traits trait
	value  value
	// doc is the annotation's text on the reference page.
	doc string
	// copyFrom sets the field to what an existing listener has. It is called when
	// the value is malformed, so that a typo does not change a port that works.
	copyFrom func(*lbaas.Listener)
}

type trait uint8

const (
	// regionBound marks a value that names something which exists in one region only.
	regionBound trait = 1 << iota
	// guardsAccess marks a value that decides who can reach a balancer, or at which
	// address. If it is malformed, no balancer is made with the default instead.
	guardsAccess
	// wholeService marks an annotation that takes no region as a suffix.
	wholeService
	// writtenByUs marks an annotation that the controller maintains.
	writtenByUs
	// addedLater marks an annotation that the first release lacked. Services may have other
	// keys that resemble it, so such a key gives only a warning, and changes nothing.
	addedLater
)

func (a annotation) is(t trait) bool { return a.traits&t != 0 }

// table returns all annotations. Their values set the fields of s.
func table(s *Settings) []annotation {
	timeout := func(key string, field *int, doc string, of func(*lbaas.Listener) *int) annotation {
		const longest = 24 * 24 * 3600 * 1000 // Octavia takes 24 days at most.
		return annotation{key, 0, integer(field, 0, longest), doc,
			func(l *lbaas.Listener) { *field = ptr.Deref(of(l), *field) }}
	}
	probe := func(key string, field *int, most int, doc string, of func(lbaas.MonitorSettings) int) annotation {
		return annotation{key, 0, integer(field, 1, most), doc,
			func(l *lbaas.Listener) { *field = cmp.Or(of(l.PoolOrZero().MonitorSettings()), *field) }}
	}
	networks := &s.annotatedNetworks
	return []annotation{
		{KeyRegion, wholeService, readElsewhere("region names, with commas"),
			"One balancer in each of these regions. Unset: wherever the Service is already, else the default region.", nil},
		{KeyMemberRegions, 0, oneOf(&s.MemberRegions, config.MembersLocal, config.MembersAll),
			"`local` leaves out Nodes known to be in another region; `all` is for routed networks. " +
				"Default: the config key, else `local`, unless the balancer has remote members already.", nil},
		{KeyNodeSelector, 0, labelSelector(&s.NodeSelector),
			"Only Nodes with all these labels are members. It replaces the config key.", nil},

		{KeyPublish, wholeService | addedLater, oneOf(&s.Publish, config.PublishAll, config.PublishHealthy, config.PublishFailover),
			"[Which regions' addresses](region-down.md#what-is-published) the status lists. Default: the config key, else `all`.", nil},
		{KeyDrain, addedLater, boolean(&s.Drain), "Keep the address out of the status. Use it with a region's suffix. Default: false.", nil},
		{KeyDrainNodes, addedLater, boolean(&s.DrainNodes),
			"Send [no new connections](region-down.md#replacing-nodes) to Nodes that are cordoned, not Ready or tainted for removal. Default: the config key.", nil},

		{KeyInternal, guardsAccess, boolean(&s.Internal), "No floating IP. Default: false.", nil},
		{KeySourceRanges, guardsAccess, prefixes(&s.SourceRanges),
			"Who may connect. `spec.loadBalancerSourceRanges` replaces the form without a region. Default: everyone.", nil},
		{KeyIP, regionBound | guardsAccess, address(&s.Address),
			"The floating IP to use or, for an internal or IPv6 balancer, its own address. `spec.loadBalancerIP` replaces the form without a region.", nil},
		{KeyKeepFloatingIP, 0, boolean(&s.KeepFloatingIP), "Never release the floating IP. Default: false.", nil},
		{KeyHostname, 0, hostname(&s.Hostname), "Publish this name instead of the address.", nil},
		{KeyIngressHostname, addedLater, boolean(&s.Config.EnableIngressHostname),
			"With the PROXY protocol, publish `ADDRESS.SUFFIX` instead of the address. Default: the config key.", nil},

		{KeyClass, 0, text(&s.class, "a name"), "Take networks from this `[LoadBalancerClass]`.", nil},
		{KeySubnet, regionBound, nonEmptyID(&networks.SubnetID),
			"The subnet of a new balancer's address. Default: the class, the config key, the Nodes' subnet.", nil},
		{KeyNetwork, regionBound, nonEmptyID(&networks.NetworkID), "The network of a new balancer's address. Default: the class, the config key.", nil},
		{KeyPort, regionBound, text(&s.PortID, anID), "An existing port that a new balancer takes its address from.", nil},
		{KeyMemberSubnet, regionBound, nonEmptyID(&networks.MemberSubnetID),
			"The subnet through which [members](loadbalancers.md#members) are reached. Default: the class, the config key, the config's `subnet-id`, each Node's own.", nil},
		{KeyFloatingNetwork, regionBound, id(&networks.FloatingNetworkID),
			"The external network of a new floating IP. A class wins over it. Default: the config key, else detected.", nil},
		{KeyFloatingSubnet, regionBound, id(&networks.FloatingSubnetID), "The subnet of a new floating IP. A class wins over this and the next two.", nil},
		{KeyFloatingSubnetName, guardsAccess, namePattern(&networks.FloatingSubnet), "Such subnets by name, tried in turn.", nil},
		{KeyFloatingSubnetTags, 0, text(&networks.FloatingSubnetTags, "tags, with commas"),
			"Such subnets by tag: `a,b` has any, `&a,b` has all, `!a,b` lacks one, `!&a,b` has none.", nil},
		{KeyFlavor, regionBound, text(&s.FlavorID, anID), "Octavia's flavor, for a new balancer. Default: the config key.", nil},
		{KeyZone, regionBound, text(&s.Zone, "a name"), "Octavia's availability zone, for a new balancer. Default: the config key.", nil},
		{KeyProvider, addedLater, nonEmptyName(&s.Config.Provider), "Octavia's provider, for a new balancer. Default: the config key.", nil},

		{KeyMethod, 0, oneOf(&s.Method, "ROUND_ROBIN", "LEAST_CONNECTIONS", "SOURCE_IP", "SOURCE_IP_PORT"),
			"The pools' algorithm. Default: the config key.",
			func(l *lbaas.Listener) { s.Method = cmp.Or(l.PoolOrZero().Algorithm, s.Method) }},
		{KeyConnectionLimit, 0, integer(&s.ConnectionLimit, -1, math.MaxInt32), "Connections for each port. Default: -1, no limit.",
			func(l *lbaas.Listener) { s.ConnectionLimit = ptr.Deref(l.ConnectionLimit, -1) }},
		timeout(KeyTimeoutClientData, &s.TimeoutClientData, "Milliseconds that a client may be idle. Default: 50000.",
			func(l *lbaas.Listener) *int { return l.TimeoutClientData }),
		timeout(KeyTimeoutMemberData, &s.TimeoutMemberData, "Milliseconds that a member may be idle. Default: 50000.",
			func(l *lbaas.Listener) *int { return l.TimeoutMemberData }),
		timeout(KeyTimeoutMemberConnect, &s.TimeoutMemberConnect, "Milliseconds to connect to a member. Default: 5000.",
			func(l *lbaas.Listener) *int { return l.TimeoutMemberConnect }),
		timeout(KeyTimeoutTCPInspect, &s.TimeoutTCPInspect, "Milliseconds to wait for more packets to inspect. Default: 0.",
			func(l *lbaas.Listener) *int { return l.TimeoutTCPInspect }),
		{KeyProxy, 0, proxyVersion(&s.Proxy), "Speak the PROXY protocol to members, on TCP ports. A change replaces the pools. Default: false.",
			func(l *lbaas.Listener) { s.Proxy = l.PoolOrZero().ProxyProtocol() }},
		{KeyForwardedFor, 0, boolean(&s.ForwardedFor),
			"Treat TCP ports as HTTP, and add X-Forwarded-For. Not with PROXY. A change replaces the listeners. Default: false.",
			func(l *lbaas.Listener) { s.ForwardedFor = l.AddsHeader(lbaas.ForwardedFor) }},
		{KeyForwardedProto, addedLater, optionalBoolean(&s.ForwardedProto), "Like `x-forwarded-for`, for the header X-Forwarded-Proto.",
			func(l *lbaas.Listener) { s.ForwardedProto = new(l.AddsHeader(lbaas.ForwardedProto)) }},
		{KeyForwardedPort, addedLater, optionalBoolean(&s.ForwardedPort), "Like `x-forwarded-for`, for the header X-Forwarded-Port.",
			func(l *lbaas.Listener) { s.ForwardedPort = new(l.AddsHeader(lbaas.ForwardedPort)) }},
		{KeyTLS, regionBound, text(&s.TLSRef, "a URL"), "End TLS on TCP ports, with this Barbican container or secret. Default: the config key.",
			func(l *lbaas.Listener) { s.TLSRef = l.TLSRef }},

		{KeyMonitor, 0, optionalBoolean(&s.Monitor),
			"Give each pool a health monitor. Default: `create-monitor`, else only for new ports with Local traffic.",
			func(l *lbaas.Listener) { s.Monitor = new(l.PoolOrZero().Monitor != nil) }},
		probe(KeyMonitorDelay, &s.Probe.Delay, math.MaxInt32, "Seconds between probes. Default: the config key.",
			func(m lbaas.MonitorSettings) int { return m.Delay }),
		probe(KeyMonitorTimeout, &s.Probe.Timeout, math.MaxInt32, "Seconds that a probe may take. Default: the config key.",
			func(m lbaas.MonitorSettings) int { return m.Timeout }),
		probe(KeyMonitorRetries, &s.Probe.MaxRetries, 10, "Probes that bring a member up. Default: the config key.",
			func(m lbaas.MonitorSettings) int { return m.MaxRetries }),
		probe(KeyMonitorRetriesDown, &s.Probe.MaxRetriesDown, 10, "Probes that take a member down. Default: the config key.",
			func(m lbaas.MonitorSettings) int { return m.MaxRetriesDown }),

		{KeyBalancerTags, addedLater, tags(&s.BalancerTags), "[Tags](loadbalancers.md#tags) for the balancer, beside ours.", nil},
		{KeyListenerTags, addedLater, tags(&s.ListenerTags), "Tags for the Service's listeners.", nil},
		{KeyPoolTags, addedLater, tags(&s.PoolTags), "Tags for the Service's pools.", nil},

		{KeyMetrics, addedLater, boolean(&s.Metrics), "Add a listener with [the balancer's metrics](loadbalancers.md#a-balancers-metrics) for Prometheus. Default: false.", nil},
		{KeyMetricsPort, addedLater, integer(&s.MetricsPort, 1, math.MaxUint16), "That listener's port. Default: 9100.", nil},
		{KeyMetricsRanges, addedLater, prefixes(&s.MetricsRanges),
			"Who may read the metrics. A public balancer needs it. Default for an internal one: the Service's source ranges.", nil},

		{KeyAdopt, wholeService, readElsewhere("a UID"),
			"Take over the balancer of the Service, of the same name, that had this UID: for a restored backup.", nil},
		{KeyID, writtenByUs, readElsewhere(anID), "The balancer's ID. Set on a new Service, it asks to share or adopt that balancer.", nil},
		{KeyAddress, writtenByUs, readElsewhere("an IP address"), "The balancer's floating IP, else its own address.", nil},
		{KeyPlacedIn, wholeService | writtenByUs, readElsewhere("`region[/neutron][=ID]`, with commas"),
			"Where something of this Service may be. The first is its home, and an empty name is the default region.", nil},
		{KeyResync, wholeService | writtenByUs, readElsewhere("any text"), "Changed to have the Service reconciled.", nil},
	}
}
