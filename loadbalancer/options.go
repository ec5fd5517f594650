package loadbalancer

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"path"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/lbaas"
)

// options is what a Service asks of one region: the config, under its annotations.
type options struct {
	config config.LoadBalancer

	memberRegions config.MemberRegions
	selector      selector

	internal, keepFloatingIP bool
	sourceRanges             []netip.Prefix
	address                  netip.Addr
	hostname                 string

	class                  string
	annotated              config.Networks
	networks               networks
	portID, flavorID, zone string

	method, proxy, tlsRef string
	forwardedFor          bool
	connectionLimit       int

	timeoutClientData, timeoutMemberData, timeoutMemberConnect, timeoutTCPInspect int

	monitor *bool
	probe   lbaas.MonitorSettings

	// given and malformed hold keys of annotations.
	given, malformed map[string]bool
	// unbound holds, by annotation, the error for a config key that only the default region has.
	unbound map[string]error
}

// scope is a region as one Service sees it.
type scope struct {
	region string
	home   bool
	// own are the region's settings, and fallback the default region's.
	own, fallback config.LoadBalancer
}

// readOptions never fails: what it cannot read is in the findings.
func readOptions(svc *corev1.Service, in scope, found *findings) options {
	c := in.own
	o := options{
		config: c, memberRegions: c.MemberRegions, method: c.Method, monitor: c.CreateMonitor, connectionLimit: -1,
		flavorID: ptr.Deref(c.FlavorID, ""), zone: ptr.Deref(c.AvailabilityZone, ""), tlsRef: ptr.Deref(c.DefaultTLSContainerRef, ""),
		timeoutClientData: 50000, timeoutMemberData: 50000, timeoutMemberConnect: 5000,
		probe: lbaas.MonitorSettings{
			Enabled: true, Delay: cmp.Or(int(c.MonitorDelay/time.Second), 5), Timeout: cmp.Or(int(c.MonitorTimeout/time.Second), 3),
			MaxRetries: cmp.Or(c.MonitorMaxRetries, 1), MaxRetriesDown: cmp.Or(c.MonitorMaxRetriesDown, 3),
		},
		given: map[string]bool{}, malformed: map[string]bool{}, unbound: map[string]error{},
	}
	if v := labelSelector(&o.selector); !v.set(c.NodeSelector) {
		o.malformed[keySelector] = true
		found.fail("[LoadBalancer] node-selector is %q: it must be %s", c.NodeSelector, v.allowed)
	}
	asked := askedOf(svc)
	for _, a := range annotations(&o) {
		o.read(a, asked, in, found)
	}

	o.internal = o.internal || c.Internal
	o.malformed[keyInternal] = o.malformed[keyInternal] && !c.Internal
	if o.forwardedFor && o.proxy != "" {
		o.malformed[keyForwardedFor], o.malformed[keyProxy] = true, true
		found.fail("%s and %s exclude each other: remove one", keyForwardedFor, keyProxy)
	}
	o.bind(in, "[LoadBalancer %q]", keyFlavor, c.FlavorID, in.fallback.FlavorID)
	o.bind(in, "[LoadBalancer %q]", keyZone, c.AvailabilityZone, in.fallback.AvailabilityZone)
	o.bind(in, "[LoadBalancer %q]", keyTLS, c.DefaultTLSContainerRef, in.fallback.DefaultTLSContainerRef)
	if err := o.need(keyTLS); err != nil {
		o.malformed[keyTLS] = true
		found.add(err)
	}
	o.networks = o.chooseNetworks(in, found)
	return o
}

func (o *options) read(a annotation, asked map[string]string, in scope, found *findings) {
	key := a.key + "." + in.region
	text, ok := asked[key]
	if !ok || a.is(wholeService) || text == "" && a.value.inherits {
		key = a.key
		if text, ok = asked[key]; ok && a.is(regionBound) && !in.home {
			if text != "" {
				found.fail("%s holds only in the Service's home region: set %s.%s too, empty if need be", shown(key), key, in.region)
			}
			o.malformed[a.key] = text != ""
			return
		}
	}
	if !ok {
		return
	}
	if a.value.set(text) {
		o.given[a.key] = text != "" || a.key != keySubnet && a.key != keyNetwork && a.key != keyMemberSubnet
		return
	}
	o.malformed[a.key] = true
	reason := reasonAnnotation
	if a.key == keyMethod {
		reason = reasonMethod
	}
	found.warn(reason, "%s is %q, and is ignored: it must be %s", shown(key), text, a.value.allowed)
}

// bind notes a key that the default region has a value for, and this one has not.
func (o *options) bind(in scope, section, key string, own, fallback *string) {
	if own == nil && ptr.Deref(fallback, "") != "" && !o.given[key] {
		o.unbound[key] = fmt.Errorf("%s is set for the default region only: set it in %s too, empty if need be",
			path.Base(key), fmt.Sprintf(section, in.region))
	}
}

// need returns the error of the first of these settings that the region lacks.
func (o *options) need(keys ...string) error {
	for _, key := range keys {
		if err := o.unbound[key]; err != nil {
			return err
		}
	}
	return nil
}

// keeping returns the options for a port that exists: a malformed value leaves its setting as it is.
func (o options) keeping(p livePort) options {
	for _, a := range annotations(&o) {
		if o.malformed[a.key] && a.keep != nil {
			a.keep(p)
		}
	}
	return o
}

// refuseGuesses fails for each malformed value that a new balancer must not take the default of.
func (o options) refuseGuesses(found *findings) {
	for _, a := range annotations(&o) {
		if o.malformed[a.key] && a.is(guarding) {
			found.fail("%s decides how the balancer is reached, so none is made until it is %s", shown(a.key), a.value.allowed)
		}
	}
}

// askedOf returns a Service's annotations, with the spec fields that stand for two of them.
func askedOf(svc *corev1.Service) map[string]string {
	asked := map[string]string{}
	maps.Copy(asked, svc.Annotations)
	if svc.Spec.LoadBalancerIP != "" {
		asked[keyIP] = svc.Spec.LoadBalancerIP
	}
	if len(svc.Spec.LoadBalancerSourceRanges) > 0 {
		asked[keySourceRanges] = strings.Join(svc.Spec.LoadBalancerSourceRanges, ",")
	}
	return asked
}

// shown names a key as the user may have given it.
func shown(key string) string {
	switch key {
	case keyIP:
		return "spec.loadBalancerIP or " + key
	case keySourceRanges:
		return "spec.loadBalancerSourceRanges or " + key
	}
	return key
}

// homeValues returns the settings that tie a Service to its home region.
func homeValues(svc *corev1.Service) (keys []string) {
	asked := askedOf(svc)
	for _, a := range annotations(&options{}) {
		if a.is(regionBound) && asked[a.key] != "" {
			keys = append(keys, shown(a.key))
		}
	}
	return keys
}
