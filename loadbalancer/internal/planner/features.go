package planner

import (
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// This file is the capability table. No other code asks which provider or which
// backend a balancer has. It asks Capabilities for one of these features.

// driver is a column of the table: the providers that behave alike.
type driver int

const (
	amphora driver = iota
	ovn
	// vendor is any other provider of Octavia. It is taken for a proxy that has all that the API offers.
	vendor
	// lbaasAmphora is Neutron-LBaaS with its provider "octavia", and lbaasOther with any other.
	lbaasAmphora
	lbaasOther
)

// versions gives, for each driver that has a feature, the N of the first Octavia
// 2.N with which it does. No API tells the version of the ovn provider, so
// Octavia's stands for it: 2.26 for providers 3 and 4, 2.27 for 5, 2.28 for 6 and 7, and 2.30 from 8.
type versions map[driver]int

func onOctavia(n int) versions { return versions{amphora: n, vendor: n, ovn: n} }
func onProxies(n int) versions { return versions{amphora: n, vendor: n} }
func onLBaaS() versions        { return versions{lbaasAmphora: 0, lbaasOther: 0} }
func allButOVN() versions      { return versions{amphora: 0, vendor: 0, lbaasAmphora: 0, lbaasOther: 0} }

func (v versions) andOVN(n int) versions {
	v[ovn] = n
	return v
}

// Feature is a row of the table: something that not every backend, version or provider has.
type Feature struct {
	// name and instead are for the user who asks for the feature where it is lacking.
	name, instead string
	since         versions
	// needsOctaviasGroup is true if the feature works through the security group that Octavia puts on the balancer.
	needsOctaviasGroup bool
}

// What a Service can ask for.
var (
	UDPPorts  = Feature{since: onOctavia(1), name: "UDP ports"}
	SCTPPorts = Feature{since: onOctavia(23), name: "SCTP ports"}
	Tags      = Feature{since: onOctavia(5), name: "sharing a balancer", instead: "remove " + settings.KeyID}
	Flavors   = Feature{since: onProxies(6), name: settings.KeyFlavor, instead: "remove it"}
	Zones     = Feature{since: onProxies(14), name: settings.KeyZone, instead: "remove it"}
	VIPPort   = Feature{since: onProxies(0), name: settings.KeyPort, instead: "choose the address with subnet-id and spec.loadBalancerIP"}

	// Before 2.28, ovn accepts a second address, and does not allocate it.
	DualStack = Feature{since: onProxies(26).andOVN(28), name: "dual-stack Services", instead: "set ipFamilyPolicy to PreferDualStack"}
	// MixedFamilies is for members in a family in which the balancer has no address.
	MixedFamilies = Feature{since: allButOVN(), name: "members in another address family than the balancer's", instead: "choose a subnet-id in the Service's family"}

	AllowedCIDRs = Feature{since: onProxies(12), name: "source ranges", needsOctaviasGroup: true}
	// Octavia 2.26 accepts these, and then sends the balancer to ERROR.
	DualStackRanges = Feature{since: onProxies(27), name: "source ranges on a dual-stack balancer", instead: "set ipFamilyPolicy to PreferDualStack"}

	HTTPListeners   = Feature{since: onProxies(0), name: settings.KeyForwardedFor, instead: seeClientsDirectly}
	ProxyV1         = Feature{since: onProxies(0), name: settings.KeyProxy, instead: seeClientsDirectly}
	ProxyV2         = Feature{since: onProxies(22), name: settings.KeyProxy + " v2"}
	TLSListeners    = Feature{since: onProxies(0), name: settings.KeyTLS, instead: "end TLS in the Pods"}
	Timeouts        = Feature{since: onProxies(1), name: "timeouts", instead: "remove the annotations timeout-*, and set them in the Pods"}
	MetricsListener = Feature{since: onProxies(25), name: settings.KeyMetrics, instead: "remove it"}
	ConnectionLimit = Feature{since: allButOVN(), name: settings.KeyConnectionLimit, instead: "limit connections in the Pods"}

	PortHashing     = Feature{since: versions{ovn: 0, vendor: 0}, name: "lb-method SOURCE_IP_PORT", instead: "use ROUND_ROBIN, LEAST_CONNECTIONS or SOURCE_IP"}
	OtherAlgorithms = Feature{since: allButOVN(), name: "this lb-method", instead: "use SOURCE_IP_PORT, or leave lb-method unset"}
	// ovn stores session persistence, and ignores it: it needs a timeout, which Octavia does not give it.
	Persistence = Feature{since: allButOVN(), name: "sessionAffinity: ClientIP", instead: "use the provider amphora, or set sessionAffinity to None"}

	// ovn accepts backup members, and gives them their full share.
	BackupMembers = Feature{since: onProxies(1), name: settings.KeyMemberRegions + ": fallback", instead: "set it to local, and rely on the region's withdrawal"}

	RetriesDown   = Feature{since: onOctavia(0), name: settings.KeyMonitorRetriesDown, instead: "remove it"}
	HTTPProbes    = Feature{since: onProxies(0), name: "probing healthCheckNodePort"}
	UDPHTTPProbes = Feature{since: onProxies(16), name: "probing healthCheckNodePort for UDP"}
	SCTPProbes    = Feature{since: onProxies(23), name: "health monitors for SCTP ports", instead: "set " + settings.KeyMonitor + " to false"}
	// With a monitor, OVN leaves out the members that have no port in its region.
	RemoteProbes = Feature{since: allButOVN(), name: "health monitors for members outside the region", instead: "give each region its own balancer, with member-regions: local"}
)

const seeClientsDirectly = "remove it; with ovn and externalTrafficPolicy: Local, Pods see the client's own address"

// How a backend must be spoken to. No user asks for these, so they have no name.
var (
	BatchMembers = Feature{since: onOctavia(0)}
	// MemberMerges is a batch that leaves the members which it does not list.
	MemberMerges  = Feature{since: onOctavia(11)}
	CascadeDelete = Feature{since: onOctavia(0)}
	// VIPNetwork picks the subnet of a new balancer, given only a network.
	VIPNetwork = Feature{since: onOctavia(0)}
	// OnePortForAllVIPs lets a floating IP on the balancer's port lead to an additional address.
	OnePortForAllVIPs = Feature{since: allButOVN()}

	// KeepsClientAddress is true if packets reach the members from the client's address, and not from the balancer's.
	KeepsClientAddress = Feature{since: versions{ovn: 0}}
	// KnownSource is true if we know from which addresses packets reach the members, so that the Nodes' security groups can be judged.
	KnownSource = Feature{since: versions{amphora: 0, ovn: 0}, needsOctaviasGroup: true}
	// GroupOnVIPPort is true if the security groups of the balancer's port are the project's to manage.
	GroupOnVIPPort = Feature{since: onLBaaS()}
	// TrafficPassesVIPPort is true if those groups filter the clients. An amphora takes traffic on a port of its own.
	TrafficPassesVIPPort = Feature{since: versions{lbaasOther: 0}}

	// AnyMemberSubnet is lacking if each write must give a member's subnet, and that must hold its address.
	AnyMemberSubnet = Feature{since: allButOVN()}
	// PlugsMemberSubnets is lacking if members outside the balancer's own subnet can be reached only through a router.
	PlugsMemberSubnets = Feature{since: versions{amphora: 0, vendor: 0, lbaasAmphora: 0}}
	// MemberWeights is lacking if a member must be removed so that it gets no new connections.
	MemberWeights = Feature{since: allButOVN()}

	// MonitorsBeforeMembers is lacking if a monitor must be made last. Made sooner, it stays pending, or hides that it cannot probe.
	MonitorsBeforeMembers = Feature{since: allButOVN()}
	// UpdateRepairsMonitor is lacking if an update makes a broken monitor ACTIVE without repairing it.
	UpdateRepairsMonitor = Feature{since: allButOVN()}
	// Without ListenersBesideMonitors and WritesToPendingMonitors, those requests leave the balancer pending for good.
	ListenersBesideMonitors = Feature{since: allButOVN().andOVN(27)}
	WritesToPendingMonitors = Feature{since: allButOVN().andOVN(27)}
	// MonitorWritesFinish is lacking if a write to a monitor leaves its listener or pool pending, until the pool is written.
	MonitorWritesFinish = Feature{since: allButOVN().andOVN(27)}
	// MonitorUpdatesFinish is the same for a monitor's update.
	MonitorUpdatesFinish = Feature{since: allButOVN()}
	// PoolDeleteTakesMonitor is lacking if the monitor must be deleted first.
	PoolDeleteTakesMonitor = Feature{since: onProxies(0).andOVN(27)}
	// Vendors' Neutron-LBaaS differ in these two, so neither is relied on there.
	PoolDeleteTakesMembers   = Feature{since: onOctavia(0)}
	DeleteDetachesFloatingIP = Feature{since: onOctavia(0)}
	// ProbesFromOwnPort is lacking if probes come from the metadata port of the members' network.
	ProbesFromOwnPort = Feature{since: allButOVN().andOVN(30)}

	// WritesInError is true if a balancer or pool in ERROR takes changes. One that succeeds ends the ERROR.
	WritesInError = Feature{since: onLBaaS()}
	Failover      = Feature{since: onProxies(0)}
)
