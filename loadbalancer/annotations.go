package loadbalancer

import (
	"cmp"
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/regionstack/regionstack/config"
)

// Users store these keys, so none can ever change.
const (
	prefix = "loadbalancer.openstack.org/"

	keyInternal        = "service.beta.kubernetes.io/openstack-internal-load-balancer"
	keySourceRanges    = corev1.AnnotationLoadBalancerSourceRangesKey
	keyRegion          = prefix + "region"
	keyAdopt           = prefix + "adopt"
	keyPlacedIn        = prefix + "placed-in"
	keyResync          = prefix + "resync"
	keyID              = prefix + "load-balancer-id"
	keyAddress         = prefix + "load-balancer-address"
	keyIP              = prefix + "load-balancer-ip"
	keyHostname        = prefix + "hostname"
	keyClass           = prefix + "class"
	keySubnet          = prefix + "subnet-id"
	keyNetwork         = prefix + "network-id"
	keyPort            = prefix + "port-id"
	keyMemberSubnet    = prefix + "member-subnet-id"
	keyFloatingNetwork = prefix + "floating-network-id"
	keyFloatingSubnet  = prefix + "floating-subnet-id"
	keyKeepFloatingIP  = prefix + "keep-floatingip"
	keyFlavor          = prefix + "flavor-id"
	keyZone            = prefix + "availability-zone"
	keyMethod          = prefix + "lb-method"
	keyProxy           = prefix + "proxy-protocol"
	keyForwardedFor    = prefix + "x-forwarded-for"
	keyTLS             = prefix + "default-tls-container-ref"
	keyMonitor         = prefix + "enable-health-monitor"
	keySelector        = prefix + "node-selector"
	keyMemberRegions   = prefix + "member-regions"
)

// annotation declares one annotation. Parsing, validation and the reference
// page all come from these.
type annotation struct {
	key    string
	traits trait
	value  value
	doc    string
	// keep takes the setting from a live port, for when the value is malformed.
	keep func(livePort)
}

type trait uint8

const (
	// regionBound values name something that exists in one region only.
	regionBound trait = 1 << iota
	// guarding values decide who can reach a balancer, or at which address, so none is guessed.
	guarding
	// wholeService annotations have no form for one region.
	wholeService
	// written annotations are ours.
	written
	// needsTimeouts marks the four timeouts, which not every backend has.
	needsTimeouts
)

func (a annotation) is(t trait) bool { return a.traits&t != 0 }

// annotations returns the table, with values that set the fields of o.
func annotations(o *options) []annotation {
	const year = 365 * 24 * 3600 * 1000
	timeout := func(name string, field *int, doc string, live func(livePort) *int) annotation {
		return annotation{prefix + name, needsTimeouts, integer(field, 0, min(year, math.MaxInt)), doc,
			func(p livePort) { *field = ptr.Deref(live(p), *field) }}
	}
	probe := func(name string, field *int, most int, doc string, live func(livePort) int) annotation {
		return annotation{prefix + "health-monitor-" + name, 0, integer(field, 1, most), doc,
			func(p livePort) { *field = cmp.Or(live(p), *field) }}
	}
	n := &o.annotated
	return []annotation{
		{keyRegion, wholeService, unparsed("region names, with commas"),
			"One balancer in each of these regions. Unset: wherever the Service is already, else the default region.", nil},
		{keyMemberRegions, 0, oneOf(&o.memberRegions, config.MembersLocal, config.MembersAll),
			"`local` leaves out Nodes known to be in another region; `all` is for routed networks. Default: the config key, else `local`, unless the balancer has remote members already.", nil},
		{keySelector, 0, labelSelector(&o.selector),
			"Only Nodes with all these labels are members. It replaces the config key.", nil},

		{keyInternal, guarding, boolean(&o.internal), "No floating IP. Default: false.", nil},
		{keySourceRanges, guarding, prefixes(&o.sourceRanges),
			"Who may connect. `spec.loadBalancerSourceRanges` replaces the form without a region. Default: everyone.", nil},
		{keyIP, regionBound | guarding, address(&o.address),
			"The floating IP to use or, for an internal or IPv6 balancer, its own address. `spec.loadBalancerIP` replaces the form without a region.", nil},
		{keyKeepFloatingIP, 0, boolean(&o.keepFloatingIP), "Never release the floating IP. Default: false.", nil},
		{keyHostname, 0, hostname(&o.hostname), "Publish this name instead of the address.", nil},

		{keyClass, 0, text(&o.class, "a name"), "Take networks from this `[LoadBalancerClass]`.", nil},
		{keySubnet, regionBound, nonEmptyID(&n.SubnetID),
			"The subnet of a new balancer's address. Default: the class, the config key, the Nodes' subnet.", nil},
		{keyNetwork, regionBound, nonEmptyID(&n.NetworkID), "The network of a new balancer's address. Default: the class, the config key.", nil},
		{keyPort, regionBound, text(&o.portID, anID), "An existing port that a new balancer takes its address from.", nil},
		{keyMemberSubnet, regionBound, nonEmptyID(&n.MemberSubnetID),
			"The subnet through which new members are reached. Default: the class, the config key, the config's `subnet-id`, each Node's own.", nil},
		{keyFloatingNetwork, regionBound, id(&n.FloatingNetworkID),
			"The external network of a new floating IP. A class wins over it. Default: the config key, else detected.", nil},
		{keyFloatingSubnet, regionBound, id(&n.FloatingSubnetID), "The subnet of a new floating IP. A class wins over this and the next two.", nil},
		{prefix + "floating-subnet", guarding, namePattern(&n.FloatingSubnet), "Such subnets by name, tried in turn.", nil},
		{prefix + "floating-subnet-tags", 0, text(&n.FloatingSubnetTags, "tags, with commas"),
			"Such subnets by tag: `a,b` has any, `&a,b` has all, `!a,b` lacks one, `!&a,b` has none.", nil},
		{keyFlavor, regionBound, text(&o.flavorID, anID), "Octavia's flavor, for a new balancer. Default: the config key.", nil},
		{keyZone, regionBound, text(&o.zone, "a name"), "Octavia's availability zone, for a new balancer. Default: the config key.", nil},

		{keyMethod, 0, oneOf(&o.method, "ROUND_ROBIN", "LEAST_CONNECTIONS", "SOURCE_IP", "SOURCE_IP_PORT"),
			"The pools' algorithm. Default: the config key.", func(p livePort) { o.method = cmp.Or(p.pool.Algorithm, o.method) }},
		{prefix + "connection-limit", 0, integer(&o.connectionLimit, -1, math.MaxInt32), "Connections for each port. Default: -1, no limit.",
			func(p livePort) { o.connectionLimit = ptr.Deref(p.listener.ConnectionLimit, -1) }},
		timeout("timeout-client-data", &o.timeoutClientData, "Milliseconds that a client may be idle. Default: 50000.",
			func(p livePort) *int { return p.listener.TimeoutClientData }),
		timeout("timeout-member-data", &o.timeoutMemberData, "Milliseconds that a member may be idle. Default: 50000.",
			func(p livePort) *int { return p.listener.TimeoutMemberData }),
		timeout("timeout-member-connect", &o.timeoutMemberConnect, "Milliseconds to connect to a member. Default: 5000.",
			func(p livePort) *int { return p.listener.TimeoutMemberConnect }),
		timeout("timeout-tcp-inspect", &o.timeoutTCPInspect, "Milliseconds to wait for more packets to inspect. Default: 0.",
			func(p livePort) *int { return p.listener.TimeoutTCPInspect }),
		{keyProxy, 0, proxyVersion(&o.proxy), "Speak the PROXY protocol to members, on TCP ports. A change replaces the pools. Default: false.",
			func(p livePort) { o.proxy = p.proxy() }},
		{keyForwardedFor, 0, boolean(&o.forwardedFor),
			"Treat TCP ports as HTTP, and add X-Forwarded-For. Not with PROXY. A change replaces the listeners. Default: false.",
			func(p livePort) { o.forwardedFor = p.listener.Headers[forwardedFor] == "true" }},
		{keyTLS, regionBound, text(&o.tlsRef, "a URL"), "End TLS on TCP ports, with this Barbican container or secret. Default: the config key.",
			func(p livePort) { o.tlsRef = p.listener.TLSRef }},

		{keyMonitor, 0, optionalBoolean(&o.monitor),
			"Give each pool a health monitor. Default: `create-monitor`, else only for new ports with Local traffic.",
			func(p livePort) { o.monitor = new(p.pool.Monitor != nil) }},
		probe("delay", &o.probe.Delay, math.MaxInt32, "Seconds between probes. Default: the config key.",
			func(p livePort) int { return p.probe.Delay }),
		probe("timeout", &o.probe.Timeout, math.MaxInt32, "Seconds that a probe may take. Default: the config key.",
			func(p livePort) int { return p.probe.Timeout }),
		probe("max-retries", &o.probe.MaxRetries, 10, "Probes that bring a member up. Default: the config key.",
			func(p livePort) int { return p.probe.MaxRetries }),
		probe("max-retries-down", &o.probe.MaxRetriesDown, 10, "Probes that take a member down. Default: the config key.",
			func(p livePort) int { return p.probe.MaxRetriesDown }),

		{keyAdopt, wholeService, unparsed("a UID"),
			"Take over the balancer of the Service, of the same name, that had this UID: for a restored backup.", nil},
		{keyID, written, unparsed(anID), "The balancer's ID. Set on a new Service, it asks to share or adopt that balancer.", nil},
		{keyAddress, written, unparsed("an IP address"), "The balancer's floating IP, else its own address.", nil},
		{keyPlacedIn, wholeService | written, unparsed("`region[/neutron][=ID]`, with commas"),
			"Where something of this Service may be. The first is its home, and an empty name is the default region.", nil},
		{keyResync, wholeService | written, unparsed("any text"), "Changed to have the Service reconciled.", nil},
	}
}
