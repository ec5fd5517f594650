package loadbalancer

// The keys of a Service's annotations. Most also have a form for one region, with "." and the region's name after the key.
// The controller itself writes AnnotationID, AnnotationAddress and AnnotationPlacedIn.
const (
	AnnotationInternal = "service.beta.kubernetes.io/openstack-internal-load-balancer"

	AnnotationRegion        = "loadbalancer.openstack.org/region"
	AnnotationMemberRegions = "loadbalancer.openstack.org/member-regions"
	AnnotationNodeSelector  = "loadbalancer.openstack.org/node-selector"

	AnnotationPublish      = "loadbalancer.openstack.org/publish"
	AnnotationDrain        = "loadbalancer.openstack.org/drain"
	AnnotationDrainNodes   = "loadbalancer.openstack.org/drain-nodes"
	AnnotationReleaseDelay = "loadbalancer.openstack.org/release-delay"

	AnnotationIP              = "loadbalancer.openstack.org/load-balancer-ip"
	AnnotationKeepFloatingIP  = "loadbalancer.openstack.org/keep-floatingip"
	AnnotationHostname        = "loadbalancer.openstack.org/hostname"
	AnnotationIngressHostname = "loadbalancer.openstack.org/enable-ingress-hostname"

	AnnotationClass              = "loadbalancer.openstack.org/class"
	AnnotationSubnetID           = "loadbalancer.openstack.org/subnet-id"
	AnnotationNetworkID          = "loadbalancer.openstack.org/network-id"
	AnnotationPortID             = "loadbalancer.openstack.org/port-id"
	AnnotationMemberSubnetID     = "loadbalancer.openstack.org/member-subnet-id"
	AnnotationFloatingNetworkID  = "loadbalancer.openstack.org/floating-network-id"
	AnnotationFloatingSubnetID   = "loadbalancer.openstack.org/floating-subnet-id"
	AnnotationFloatingSubnet     = "loadbalancer.openstack.org/floating-subnet"
	AnnotationFloatingSubnetTags = "loadbalancer.openstack.org/floating-subnet-tags"
	AnnotationFlavorID           = "loadbalancer.openstack.org/flavor-id"
	AnnotationAvailabilityZone   = "loadbalancer.openstack.org/availability-zone"
	AnnotationProvider           = "loadbalancer.openstack.org/lb-provider"

	AnnotationMethod               = "loadbalancer.openstack.org/lb-method"
	AnnotationConnectionLimit      = "loadbalancer.openstack.org/connection-limit"
	AnnotationTimeoutClientData    = "loadbalancer.openstack.org/timeout-client-data"
	AnnotationTimeoutMemberData    = "loadbalancer.openstack.org/timeout-member-data"
	AnnotationTimeoutMemberConnect = "loadbalancer.openstack.org/timeout-member-connect"
	AnnotationTimeoutTCPInspect    = "loadbalancer.openstack.org/timeout-tcp-inspect"
	AnnotationProxyProtocol        = "loadbalancer.openstack.org/proxy-protocol"
	AnnotationProxyProtocolPorts   = "loadbalancer.openstack.org/proxy-protocol-ports"
	AnnotationForwardedFor         = "loadbalancer.openstack.org/x-forwarded-for"
	AnnotationForwardedProto       = "loadbalancer.openstack.org/x-forwarded-proto"
	AnnotationForwardedPort        = "loadbalancer.openstack.org/x-forwarded-port"
	AnnotationTLSContainerRef      = "loadbalancer.openstack.org/default-tls-container-ref"
	AnnotationTLSPorts             = "loadbalancer.openstack.org/tls-ports"

	AnnotationHealthMonitor               = "loadbalancer.openstack.org/enable-health-monitor"
	AnnotationHealthMonitorDelay          = "loadbalancer.openstack.org/health-monitor-delay"
	AnnotationHealthMonitorTimeout        = "loadbalancer.openstack.org/health-monitor-timeout"
	AnnotationHealthMonitorMaxRetries     = "loadbalancer.openstack.org/health-monitor-max-retries"
	AnnotationHealthMonitorMaxRetriesDown = "loadbalancer.openstack.org/health-monitor-max-retries-down"

	AnnotationTags         = "loadbalancer.openstack.org/load-balancer-tags"
	AnnotationListenerTags = "loadbalancer.openstack.org/listener-tags"
	AnnotationPoolTags     = "loadbalancer.openstack.org/pool-tags"

	AnnotationMetrics           = "loadbalancer.openstack.org/metrics-enable"
	AnnotationMetricsPort       = "loadbalancer.openstack.org/metrics-port"
	AnnotationMetricsAllowCIDRs = "loadbalancer.openstack.org/metrics-allow-cidrs"

	AnnotationAdopt    = "loadbalancer.openstack.org/adopt"
	AnnotationID       = "loadbalancer.openstack.org/load-balancer-id"
	AnnotationAddress  = "loadbalancer.openstack.org/load-balancer-address"
	AnnotationPlacedIn = "loadbalancer.openstack.org/placed-in"
	AnnotationResync   = "loadbalancer.openstack.org/resync"
)

// The types of the conditions in a Service's status.
const (
	// ConditionReady is True if the Service has an address that can serve. Each
	// of several regions has its own too, with "." and the region's name after the type.
	ConditionReady = "LoadBalancerReady"
	// ConditionSynced is True if OpenStack has all that the Service asks for.
	ConditionSynced = "LoadBalancerSynced"
)

// The reasons of the warning events on a Service, and of a [Warning].
const (
	ReasonAnnotationInvalid   = "LoadBalancerAnnotationInvalid"
	ReasonCannotChange        = "LoadBalancerCannotChange"
	ReasonSettingIgnored      = "LoadBalancerSettingIgnored"
	ReasonMonitorMissing      = "LoadBalancerMonitorMissing"
	ReasonMembersSkipped      = "LoadBalancerMembersSkipped"
	ReasonForcedInternal      = "LoadBalancerForcedInternal"
	ReasonNetworkSearchFailed = "LoadBalancerExternalNetworkSearchFailed"
	ReasonSourceRangesIgnored = "LoadBalancerSourceRangesIgnored"
	ReasonZonesIgnored        = "LoadBalancerAvailabilityZonesIgnored"
	ReasonFloatingIPSkipped   = "LoadBalancerFloatingIPSkipped"
	ReasonRename              = "LoadBalancerRename"
	ReasonMethodUnknown       = "LoadBalancerLbMethodUnknown"
	ReasonStuck               = "LoadBalancerStuck"
	ReasonRepair              = "LoadBalancerRepair"
	ReasonDuplicate           = "LoadBalancerDuplicate"
	ReasonLeftBehind          = "LoadBalancerLeftBehind"
	ReasonTagRefused          = "LoadBalancerTagRefused"
	ReasonNodePortBlocked     = "LoadBalancerNodePortBlocked"
	ReasonContested           = "LoadBalancerContested"
	ReasonSeveralHostnames    = "LoadBalancerSeveralHostnames"
	// ReasonTrafficCrossesRegions is advice, so its event is a normal one.
	ReasonTrafficCrossesRegions = "LoadBalancerTrafficCrossesRegions"
)

// The reasons of the events that follow the work on a Service.
const (
	ReasonEnsured         = "EnsuredLoadBalancer"
	ReasonUpdated         = "UpdatedLoadBalancer"
	ReasonSyncFailed      = "SyncLoadBalancerFailed"
	ReasonRegionWithdrawn = "RegionWithdrawn"
	ReasonRegionRestored  = "RegionRestored"
)
