// Package settings turns a Service's annotations and the config into typed
// settings for one region. It does no I/O.
//
// Reading never fails. A value that cannot be used is reported as a finding and
// marked as malformed, and the planner then leaves that setting as it is.
package settings

import (
	"cmp"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
)

// Settings is what a Service asks of one region: the config, overridden by the
// Service's annotations. The table in table.go describes each field.
type Settings struct {
	// Config is the region's [LoadBalancer] section, for the keys that have no field here.
	// Annotations override its Provider and EnableIngressHostname.
	Config config.LoadBalancer

	MemberRegions config.MemberRegions
	NodeSelector  Selector

	Publish      config.Publish
	Drain        bool
	DrainNodes   bool
	ReleaseDelay time.Duration

	Internal       bool
	SourceRanges   []netip.Prefix
	Address        netip.Addr
	KeepFloatingIP bool
	Hostname       string

	Networks Networks
	PortID   string
	FlavorID string
	Zone     string

	Method               string
	ConnectionLimit      int
	TimeoutClientData    int
	TimeoutMemberData    int
	TimeoutMemberConnect int
	TimeoutTCPInspect    int
	// Proxy is the protocol of a pool that speaks PROXY, or empty.
	Proxy        string
	ForwardedFor bool
	// ForwardedProto and ForwardedPort are nil if they are unset. A header that someone else has added then stays.
	ForwardedProto, ForwardedPort *bool
	TLSRef                        string
	// TLSPorts and ProxyPorts limit TLSRef and Proxy. ForPort applies them.
	TLSPorts, ProxyPorts PortList

	// Monitor is nil if neither an annotation nor the config says whether pools get one.
	Monitor *bool
	Probe   lbaas.MonitorSettings

	BalancerTags, ListenerTags, PoolTags []string

	Metrics       bool
	MetricsPort   int
	MetricsRanges []netip.Prefix

	// class and annotatedNetworks are what the annotations say. Networks is made from them.
	class             string
	annotatedNetworks config.Networks
	// TLSPorts and ProxyPorts are made from these.
	tlsPortsText, proxyPortsText string

	// set and malformed hold keys of annotations. So does fromManifest, which lacks the program's defaults.
	set, malformed, fromManifest map[string]bool
	// missing holds an error for each setting that the config gives to the default
	// region and not to this one. The map's keys are those of the annotations.
	missing map[string]error
}

// IsSet reports whether an annotation gives the setting a value.
func (s Settings) IsSet(key string) bool { return s.set[key] }

// IsInManifest reports whether the setting's value comes from the Service itself, and not from the config or the program's defaults.
func (s Settings) IsInManifest(key string) bool { return s.fromManifest[key] }

// AsksToDrainNodes reports whether drain-nodes is true, and not only on by default.
func (s Settings) AsksToDrainNodes() bool {
	return s.DrainNodes && (s.set[KeyDrainNodes] || s.Config.DrainNodes)
}

// AsksForRemoteMembers reports whether member-regions takes the Nodes of other regions.
func (s Settings) AsksForRemoteMembers() bool {
	return s.MemberRegions == config.MembersAll || s.MemberRegions == config.MembersFallback
}

// HasDefaultProbePace reports whether nothing says how quickly a monitor takes a member down.
func (s Settings) HasDefaultProbePace() bool {
	isAnnotated := slices.ContainsFunc([]string{KeyMonitorDelay, KeyMonitorTimeout, KeyMonitorRetriesDown}, func(key string) bool { return s.set[key] || s.malformed[key] })
	return !isAnnotated && s.Config.MonitorDelay == 0 && s.Config.MonitorTimeout == 0 && s.Config.MonitorMaxRetriesDown == 0
}

// KeepsFloatingIP reports whether an address must never be released. One that the Service asks for by name may be in DNS, or in a firewall.
func (s Settings) KeepsFloatingIP(address netip.Addr) bool {
	isNamed := s.Address.IsValid() && s.Address == address
	return s.KeepFloatingIP || (isNamed && !s.set[KeyKeepFloatingIP])
}

// IsMalformed reports whether the user gave the setting a value that cannot be used.
func (s Settings) IsMalformed(key string) bool { return s.malformed[key] }

// Malformed returns the keys of all such settings, sorted.
func (s Settings) Malformed() []string { return slices.Sorted(maps.Keys(s.malformed)) }

// SameForOpenStack reports whether two settings lead to the same balancer.
func (s Settings) SameForOpenStack(other Settings) bool {
	return reflect.DeepEqual(s.forOpenStack(), other.forOpenStack())
}

func (s Settings) forOpenStack() Settings {
	s.Publish = ""
	s.Drain = false
	s.Config.Publish = ""
	s.Config.Drain = false
	s.Config.HealthURL = ""
	s.ReleaseDelay, s.Config.ReleaseDelay = 0, nil
	s.Config.Workers = 0
	// Networks holds as much of these as counts for the Service.
	s.Config.Networks = config.Networks{}
	s.Config.Classes = nil
	return s
}

// WithMalformed returns a copy in which a setting is malformed. It is for values that the cloud refutes.
func (s Settings) WithMalformed(key string) Settings {
	s.malformed = maps.Clone(s.malformed)
	s.malformed[key] = true
	return s
}

// Require returns an error if the config gives one of these settings to the
// default region only. Such a value names something that exists only there, so
// this region can neither inherit it nor do without it.
func (s Settings) Require(keys ...string) error {
	for _, key := range keys {
		if err := s.missing[key]; err != nil {
			return err
		}
	}
	return nil
}

// KeepingMalformed returns a copy in which each malformed setting has the value that the listener has now.
func (s Settings) KeepingMalformed(l *lbaas.Listener) Settings {
	if len(s.malformed) == 0 {
		return s
	}
	for _, a := range table(&s) {
		if s.malformed[a.key] && a.copyFrom != nil {
			a.copyFrom(l)
		}
	}
	return s
}

// CheckAccessSettings adds an error for each malformed setting that decides who
// can reach a balancer, or at which address. Call it before anything new is exposed.
func (s Settings) CheckAccessSettings(found *findings.Findings) {
	for _, a := range table(&s) {
		if s.malformed[a.key] && a.is(guardsAccess) {
			found.Fail("%s decides how the balancer is reached, so none is made until it is %s", Display(a.key), a.value.allowed)
		}
	}
}

// HeaderKeys returns the keys of the annotations that ask for an HTTP header.
func (s Settings) HeaderKeys() (keys []string) {
	if s.ForwardedFor {
		keys = append(keys, KeyForwardedFor)
	}
	if ptr.Deref(s.ForwardedProto, false) {
		keys = append(keys, KeyForwardedProto)
	}
	if ptr.Deref(s.ForwardedPort, false) {
		keys = append(keys, KeyForwardedPort)
	}
	return keys
}

// HostnameSuffix returns the domain under which an address is published as a name.
func (s Settings) HostnameSuffix() string { return cmp.Or(s.Config.IngressHostnameSuffix, "nip.io") }

// AddressIsVIP reports whether Address asks for the balancer's own address, and not for a floating IP.
func (s Settings) AddressIsVIP() bool { return s.Address.IsValid() && (s.Internal || s.Address.Is6()) }
