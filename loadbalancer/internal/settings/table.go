package settings

import (
	"cmp"
	"math"

	"k8s.io/utils/ptr"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/openstack/lbaas"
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
		{KeyRegion, wholeService, readElsewhere("region names, with commas, or `*`"),
			"The Service gets one balancer in each of these [regions](loadbalancers.md#regions). `*` stands for every region that has balancers. " +
				"Default: an existing Service stays where it is, and a new one goes to the config's `default-regions`, or else the default region.", nil},
		{KeyMemberRegions, 0, oneOf(&s.MemberRegions, config.MembersLocal, config.MembersAll, config.MembersFallback),
			"Which Nodes become [members](loadbalancers.md#members). `local` leaves out Nodes that are known to be in another region. " +
				"`all` includes them, and `fallback` makes them backup members. Both need routes between the regions. " +
				"Default: the config key. If that is not set either, `local`, unless the balancer has members in other regions already.", nil},
		{KeyNodeSelector, 0, labelSelector(&s.NodeSelector),
			"Only Nodes that have all these labels become members. The annotation replaces the config key, and does not add to it.", nil},

		{KeyPublish, wholeService, oneOf(&s.Publish, config.PublishAll, config.PublishHealthy, config.PublishFailover),
			"[Which regions' addresses](region-down.md#what-is-published) the status lists. Default: the config key, else `healthy`.", nil},
		{KeyDrain, 0, boolean(&s.Drain),
			"[Keep a region's address out of the status](region-down.md#draining-a-region). Use it with a suffix, as in `drain.west`. Default: false.", nil},
		{KeyDrainNodes, 0, boolean(&s.DrainNodes),
			"Send [no new connections](region-down.md#replacing-nodes) to Nodes that are cordoned, not Ready or tainted for removal. " +
				"Default: the config key, else true, except for cordoned Nodes on ovn.", nil},
		{KeyReleaseDelay, 0, duration(&s.ReleaseDelay),
			"How long the balancer serves on in a region that the Service [has left](loadbalancers.md#moving-to-another-region). Default: the config key.", nil},

		{KeyInternal, guardsAccess, boolean(&s.Internal),
			"Make the Service internal: its balancer gets no floating IP. Default: false.", nil},
		{KeySourceRanges, guardsAccess, prefixes(&s.SourceRanges),
			"The client addresses that may connect. If `spec.loadBalancerSourceRanges` is set, it replaces the annotation without a suffix. " +
				"Default: everyone.", nil},
		{KeyIP, regionBound | guardsAccess, address(&s.Address),
			"The floating IP to use. For an internal or IPv6 balancer, this is the balancer's own address (the VIP) instead. " +
				"If `spec.loadBalancerIP` is set, it replaces the annotation without a suffix.", nil},
		{KeyKeepFloatingIP, 0, boolean(&s.KeepFloatingIP),
			"Never release the [floating IP](loadbalancers.md#floating-ips), so that it outlives the Service. " +
				"Default: true for the address that the Service names, else false.", nil},
		{KeyHostname, 0, hostname(&s.Hostname), "Put this name in the Service's status instead of the address.", nil},
		{KeyIngressHostname, 0, boolean(&s.Config.EnableIngressHostname),
			"If the PROXY protocol is on, put the name `ADDRESS.SUFFIX` in the status instead of the address. " +
				"SUFFIX is the config key `ingress-hostname-suffix`. Default: the config key.", nil},

		{KeyClass, guardsAccess, text(&s.class, "a name"), "Take the networks and subnets from this `[LoadBalancerClass]` section of the config.", nil},
		{KeySubnet, regionBound | guardsAccess, nonEmptyID(&networks.SubnetID),
			"The subnet in which a new balancer gets its VIP. Default: the class, else the config key, else the Nodes' subnet.", nil},
		{KeyNetwork, regionBound | guardsAccess, nonEmptyID(&networks.NetworkID),
			"The network in which a new balancer gets its VIP. Default: the class, else the config key.", nil},
		{KeyPort, regionBound | guardsAccess, text(&s.PortID, anID), "An existing Neutron port that a new balancer uses for its VIP.", nil},
		{KeyMemberSubnet, regionBound | guardsAccess, nonEmptyID(&networks.MemberSubnetID),
			"The subnet through which the balancer reaches its [members](loadbalancers.md#members). " +
				"Default: the class, else the config key, else the config key `subnet-id`, else each Node's own subnet.", nil},
		{KeyFloatingNetwork, regionBound | guardsAccess, id(&networks.FloatingNetworkID),
			"The external network from which a new floating IP is allocated. If the class names one, the class wins. " +
				"Default: the config key, else the controller [finds a network](loadbalancers.md#floating-ips).", nil},
		{KeyFloatingSubnet, regionBound | guardsAccess, id(&networks.FloatingSubnetID),
			"The subnet from which a new floating IP is allocated. " +
				"If the class chooses such a subnet, it wins over this annotation, `floating-subnet` and `floating-subnet-tags`.", nil},
		{KeyFloatingSubnetName, guardsAccess, namePattern(&networks.FloatingSubnet),
			"Choose the subnet of a new floating IP by its name. If several subnets match, the controller tries them in turn.", nil},
		{KeyFloatingSubnetTags, guardsAccess, text(&networks.FloatingSubnetTags, "tags, with commas"),
			"Choose the subnet of a new floating IP by its tags. With `a,b` the subnet must have at least one of the tags, and with `&a,b` all of them. " +
				"With `!a,b` it must lack at least one, and with `!&a,b` all of them.", nil},
		{KeyFlavor, regionBound, text(&s.FlavorID, anID), "The Octavia flavor of a new balancer. Default: the config key.", nil},
		{KeyZone, regionBound, text(&s.Zone, "a name"), "The Octavia availability zone of a new balancer. Default: the config key.", nil},
		{KeyProvider, 0, nonEmptyName(&s.Config.Provider),
			"The Octavia [provider](loadbalancers.md#backends) of a new balancer, such as `amphora` or `ovn`. Default: the config key.", nil},

		{KeyMethod, 0, oneOf(&s.Method, "ROUND_ROBIN", "LEAST_CONNECTIONS", "SOURCE_IP", "SOURCE_IP_PORT"),
			"The algorithm by which a pool chooses a member for a connection. Default: the config key.",
			func(l *lbaas.Listener) { s.Method = cmp.Or(l.PoolOrZero().Algorithm, s.Method) }},
		{KeyConnectionLimit, 0, integer(&s.ConnectionLimit, -1, math.MaxInt32),
			"The most connections that each port accepts at a time. Default: -1, which means no limit.",
			func(l *lbaas.Listener) { s.ConnectionLimit = ptr.Deref(l.ConnectionLimit, -1) }},
		timeout(KeyTimeoutClientData, &s.TimeoutClientData, "How long a client may be idle, in milliseconds. Default: 50000.",
			func(l *lbaas.Listener) *int { return l.TimeoutClientData }),
		timeout(KeyTimeoutMemberData, &s.TimeoutMemberData, "How long a member may be idle, in milliseconds. Default: 50000.",
			func(l *lbaas.Listener) *int { return l.TimeoutMemberData }),
		timeout(KeyTimeoutMemberConnect, &s.TimeoutMemberConnect, "How long connecting to a member may take, in milliseconds. Default: 5000.",
			func(l *lbaas.Listener) *int { return l.TimeoutMemberConnect }),
		timeout(KeyTimeoutTCPInspect, &s.TimeoutTCPInspect, "How long to wait for more TCP packets to inspect, in milliseconds. Default: 0.",
			func(l *lbaas.Listener) *int { return l.TimeoutTCPInspect }),
		{KeyProxy, 0, proxyVersion(&s.Proxy),
			"On TCP ports, pass the client's address to the members with the PROXY protocol. Changing this replaces the pools. Default: false.",
			func(l *lbaas.Listener) { s.Proxy = l.PoolOrZero().ProxyProtocol() }},
		{KeyProxyPorts, 0, text(&s.proxyPortsText, portNumbers), "Limit `proxy-protocol` to these ports. Default: all TCP ports.", nil},
		{KeyForwardedFor, 0, boolean(&s.ForwardedFor),
			"Treat TCP ports as HTTP, and add the header X-Forwarded-For to each request. It cannot be combined with `proxy-protocol` on the same port. " +
				"Changing this replaces the listeners. Default: false.",
			func(l *lbaas.Listener) { s.ForwardedFor = l.AddsHeader(lbaas.ForwardedFor) }},
		{KeyForwardedProto, 0, optionalBoolean(&s.ForwardedProto), "Like `x-forwarded-for`, for the header X-Forwarded-Proto.",
			func(l *lbaas.Listener) { s.ForwardedProto = new(l.AddsHeader(lbaas.ForwardedProto)) }},
		{KeyForwardedPort, 0, optionalBoolean(&s.ForwardedPort), "Like `x-forwarded-for`, for the header X-Forwarded-Port.",
			func(l *lbaas.Listener) { s.ForwardedPort = new(l.AddsHeader(lbaas.ForwardedPort)) }},
		{KeyTLS, regionBound, text(&s.TLSRef, "a URL"),
			"Terminate TLS on TCP ports, with the certificate in this Barbican container or secret. Default: the config key.",
			func(l *lbaas.Listener) { s.TLSRef = l.TLSRef }},
		{KeyTLSPorts, 0, text(&s.tlsPortsText, portNumbers), "Terminate TLS only on these ports. Default: all TCP ports.", nil},

		{KeyMonitor, 0, optionalBoolean(&s.Monitor),
			"Give each pool a health monitor. Default: the config key `create-monitor`. " +
				"If that is not set either, only new ports of a Service with `externalTrafficPolicy: Local` get one.",
			func(l *lbaas.Listener) { s.Monitor = new(l.PoolOrZero().Monitor != nil) }},
		probe(KeyMonitorDelay, &s.Probe.Delay, math.MaxInt32, "Seconds between a monitor's probes, and at least 3 for UDP. Default: the config key `monitor-delay`.",
			func(m lbaas.MonitorSettings) int { return m.Delay }),
		probe(KeyMonitorTimeout, &s.Probe.Timeout, math.MaxInt32, "Seconds that a probe may take. Default: the config key `monitor-timeout`.",
			func(m lbaas.MonitorSettings) int { return m.Timeout }),
		probe(KeyMonitorRetries, &s.Probe.MaxRetries, 10,
			"How many probes must succeed before a member counts as up. Default: the config key `monitor-max-retries`.",
			func(m lbaas.MonitorSettings) int { return m.MaxRetries }),
		probe(KeyMonitorRetriesDown, &s.Probe.MaxRetriesDown, 10,
			"How many probes must fail before a member counts as down. Default: the config key `monitor-max-retries-down`.",
			func(m lbaas.MonitorSettings) int { return m.MaxRetriesDown }),

		{KeyBalancerTags, 0, tags(&s.BalancerTags), "[Tags](loadbalancers.md#tags) to add to the balancer, beside the controller's own.", nil},
		{KeyListenerTags, 0, tags(&s.ListenerTags), "Tags to add to the Service's listeners.", nil},
		{KeyPoolTags, 0, tags(&s.PoolTags), "Tags to add to the Service's pools.", nil},

		{KeyMetrics, 0, boolean(&s.Metrics), "Add a listener with [the balancer's metrics](loadbalancers.md#a-balancers-metrics) for Prometheus. Default: false.", nil},
		{KeyMetricsPort, 0, integer(&s.MetricsPort, 1, math.MaxUint16), "The port of the listener for metrics. Default: 9100.", nil},
		{KeyMetricsRanges, 0, prefixes(&s.MetricsRanges),
			"The client addresses that may read the metrics. On a public balancer you must set it. " +
				"Default on an internal balancer: the Service's source ranges.", nil},

		{KeyAdopt, wholeService, readElsewhere("a UID"),
			"After [restoring a backup](lifecycle.md#restoring-a-backup), take over the balancer of an earlier Service " +
				"with the same namespace and name. The value is that Service's UID.", nil},
		{KeyID, writtenByUs, readElsewhere(anID),
			"The balancer's ID. If you set it on a new Service, the Service [shares](loadbalancers.md#sharing) or takes over that balancer.", nil},
		{KeyAddress, writtenByUs, readElsewhere("an IP address"), "The balancer's floating IP or, if it has none, its VIP.", nil},
		{KeyPlacedIn, wholeService | writtenByUs, readElsewhere("`region[/neutron][=ID]`, with commas"),
			"The regions in which the controller may have created something for this Service. The first is the home region. " +
				"`/neutron` means that the balancer is on Neutron-LBaaS, and ID is the balancer's ID. An empty name stands for the default region.", nil},
		{KeyResync, wholeService | writtenByUs, readElsewhere("any text"),
			"Set it to any value to have the controller read OpenStack again, as after a change of any annotation. The controller then removes it.", nil},
	}
}
