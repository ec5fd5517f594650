package settings

import corev1 "k8s.io/api/core/v1"

// Prefix starts nearly all of our annotations.
const Prefix = "loadbalancer.openstack.org/"

// The keys of the annotations. Users store them, so none can ever change.
const (
	KeyInternal     = "service.beta.kubernetes.io/openstack-internal-load-balancer"
	KeySourceRanges = corev1.AnnotationLoadBalancerSourceRangesKey

	KeyRegion        = Prefix + "region"
	KeyMemberRegions = Prefix + "member-regions"
	KeyNodeSelector  = Prefix + "node-selector"

	KeyPublish      = Prefix + "publish"
	KeyDrain        = Prefix + "drain"
	KeyDrainNodes   = Prefix + "drain-nodes"
	KeyReleaseDelay = Prefix + "release-delay"

	KeyIP              = Prefix + "load-balancer-ip"
	KeyKeepFloatingIP  = Prefix + "keep-floatingip"
	KeyHostname        = Prefix + "hostname"
	KeyIngressHostname = Prefix + "enable-ingress-hostname"

	KeyClass              = Prefix + "class"
	KeySubnet             = Prefix + "subnet-id"
	KeyNetwork            = Prefix + "network-id"
	KeyPort               = Prefix + "port-id"
	KeyMemberSubnet       = Prefix + "member-subnet-id"
	KeyFloatingNetwork    = Prefix + "floating-network-id"
	KeyFloatingSubnet     = Prefix + "floating-subnet-id"
	KeyFloatingSubnetName = Prefix + "floating-subnet"
	KeyFloatingSubnetTags = Prefix + "floating-subnet-tags"
	KeyFlavor             = Prefix + "flavor-id"
	KeyZone               = Prefix + "availability-zone"
	KeyProvider           = Prefix + "lb-provider"

	KeyMethod               = Prefix + "lb-method"
	KeyConnectionLimit      = Prefix + "connection-limit"
	KeyTimeoutClientData    = Prefix + "timeout-client-data"
	KeyTimeoutMemberData    = Prefix + "timeout-member-data"
	KeyTimeoutMemberConnect = Prefix + "timeout-member-connect"
	KeyTimeoutTCPInspect    = Prefix + "timeout-tcp-inspect"
	KeyProxy                = Prefix + "proxy-protocol"
	KeyProxyPorts           = Prefix + "proxy-protocol-ports"
	KeyForwardedFor         = Prefix + "x-forwarded-for"
	KeyForwardedProto       = Prefix + "x-forwarded-proto"
	KeyForwardedPort        = Prefix + "x-forwarded-port"
	KeyTLS                  = Prefix + "default-tls-container-ref"
	KeyTLSPorts             = Prefix + "tls-ports"

	KeyMonitor            = Prefix + "enable-health-monitor"
	KeyMonitorDelay       = Prefix + "health-monitor-delay"
	KeyMonitorTimeout     = Prefix + "health-monitor-timeout"
	KeyMonitorRetries     = Prefix + "health-monitor-max-retries"
	KeyMonitorRetriesDown = Prefix + "health-monitor-max-retries-down"

	KeyBalancerTags = Prefix + "load-balancer-tags"
	KeyListenerTags = Prefix + "listener-tags"
	KeyPoolTags     = Prefix + "pool-tags"

	KeyMetrics       = Prefix + "metrics-enable"
	KeyMetricsPort   = Prefix + "metrics-port"
	KeyMetricsRanges = Prefix + "metrics-allow-cidrs"

	KeyAdopt    = Prefix + "adopt"
	KeyID       = Prefix + "load-balancer-id"
	KeyAddress  = Prefix + "load-balancer-address"
	KeyPlacedIn = Prefix + "placed-in"
	KeyResync   = Prefix + "resync"
)

// Display names a key for an error message. Two keys have a field in the
// Service's spec that means the same, and the user may have set either.
func Display(key string) string {
	switch key {
	case KeyIP:
		return "spec.loadBalancerIP or " + key
	case KeySourceRanges:
		return "spec.loadBalancerSourceRanges or " + key
	}
	return key
}
