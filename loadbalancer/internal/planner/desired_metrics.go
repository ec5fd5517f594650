package planner

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

func servesMetrics(l *lbaas.Listener) bool { return l.Protocol == lbaas.Prometheus }

// desiredMetricsListener returns the listener for the balancer's own metrics, or nil. ports are the Service's other listeners.
// A Service can do without it, so whatever prevents it gives only a warning.
func desiredMetricsListener(o *Observed, d *Desired, ports []*lbaas.Listener) *lbaas.Listener {
	s := o.Settings
	var have *lbaas.Listener
	if i := slices.IndexFunc(o.Listeners, servesMetrics); i >= 0 {
		have = o.Listeners[i]
	}
	want := &lbaas.Listener{Protocol: lbaas.Prometheus, Port: s.MetricsPort}
	ranges := s.MetricsRanges
	usesSourceRanges := len(ranges) == 0 && !mayBeReachedFromOutside(o, d)
	if usesSourceRanges {
		ranges = s.SourceRanges
	}

	// While a setting is malformed, the listener stays as it is. It must still not become public without ranges.
	isMalformed := s.IsMalformed(settings.KeyMetricsPort) || s.IsMalformed(settings.KeyMetricsRanges) ||
		(usesSourceRanges && s.IsMalformed(settings.KeySourceRanges))
	staysAsItIs := s.IsMalformed(settings.KeyMetrics) || (s.Metrics && isMalformed)
	switch {
	case staysAsItIs && have != nil:
		want.Port = have.Port
		ranges = have.AllowedCIDRs
	case staysAsItIs, !s.Metrics:
		return nil
	}

	inFamilies := slices.DeleteFunc(slices.Clone(ranges), func(p netip.Prefix) bool { return !o.hasVIPIn(FamilyOf(p.Addr())) })
	err := checkMetricsListener(o, d, want, ports, inFamilies)
	if err == nil && len(inFamilies) == 0 && len(ranges) > 0 {
		err = fmt.Errorf("none of %v is in the address family of the balancer: correct %s", ranges, settings.KeyMetricsRanges)
	}
	if err != nil {
		d.Findings.Warn(findings.SettingIgnored, "the balancer gets no listener for metrics: %v", err)
		return nil
	}

	var old lbaas.ListenerSettings
	if have != nil && have.Port == want.Port {
		want.ID = have.ID
		old = have.ListenerSettings
	} else {
		want.Name = ownership.Truncate("listener_metrics_"+o.Identity.Name(), ownership.MaxText)
	}
	want.Tags = desiredListenerTags(o, old.Tags)
	want.AllowedCIDRs = desiredAllowedCIDRs(o, inFamilies, old.AllowedCIDRs)
	return want
}

func checkMetricsListener(o *Observed, d *Desired, want *lbaas.Listener, ports []*lbaas.Listener, ranges []netip.Prefix) error {
	isRestricted := !o.admitEveryone(ranges)
	switch {
	case !o.Caps.Has(MetricsListener):
		return o.Caps.Require(MetricsListener)
	case byPortKey(slices.Concat(ports, o.listenersOfOthers()))[keyOf(want)] != nil:
		return fmt.Errorf("port %d is taken: choose another with %s", want.Port, settings.KeyMetricsPort)
	case len(ranges) == 0 && mayBeReachedFromOutside(o, d):
		return errors.New("it is public, so say who may read them in " + settings.KeyMetricsRanges + ", in the balancer's address family")
	case isRestricted && !o.Caps.Has(AllowedCIDRs):
		return o.Caps.Require(AllowedCIDRs)
	case isRestricted && o.isDualStack():
		return o.Caps.Require(DualStackRanges)
	}
	return nil
}

// mayBeReachedFromOutside counts any IPv6 address of a Service that is not internal, since that needs no floating IP.
func mayBeReachedFromOutside(o *Observed, d *Desired) bool {
	keepsFloatingIP := d.Floating.Use != nil || (len(o.Floating.Attached) > 0 && !o.isSoleUser())
	hasPublicIPv6 := o.hasVIPIn(corev1.IPv6Protocol) && !o.Settings.Internal
	return o.IsPublic() || keepsFloatingIP || hasPublicIPv6
}
