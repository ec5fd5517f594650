package planner

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// portKey is a port number with its transport, such as "80/TCP". No two listeners of a balancer have the same.
func portKey(number int, protocol string) string {
	return fmt.Sprintf("%d/%s", number, lbaas.Transport(protocol))
}

func keyOf(l *lbaas.Listener) string { return portKey(l.Port, l.Protocol) }

func byPortKey(listeners []*lbaas.Listener) map[string]*lbaas.Listener {
	byKey := make(map[string]*lbaas.Listener, len(listeners))
	for _, l := range listeners {
		byKey[keyOf(l)] = l
	}
	return byKey
}

// servicePort is a port of the Service, with what the balancer has for it.
type servicePort struct {
	spec corev1.ServicePort
	// index is its place in the Service's list, which goes into the names of new children.
	index int
	// listener is the Service's own on this port, or nil.
	listener *lbaas.Listener
	// takenByOther is true if a listener that is not the Service's has the port.
	takenByOther bool
	// model is the listener whose values stand in for malformed settings: the
	// port's own, or else another of the Service's. It is nil if there is none.
	model *lbaas.Listener
	// settings are the Service's, with those values filled in.
	settings settings.Settings
}

func matchPorts(o *Observed) []servicePort {
	listeners := slices.DeleteFunc(slices.Clone(o.Listeners), servesMetrics)
	own := byPortKey(listeners)
	ofOthers := byPortKey(o.listenersOfOthers())
	// A TCP listener is the best model, since only that shows TLS, PROXY and X-Forwarded-For.
	var sibling *lbaas.Listener
	if len(listeners) > 0 {
		firstTCP := slices.IndexFunc(listeners, func(l *lbaas.Listener) bool { return lbaas.Transport(l.Protocol) == lbaas.TCP })
		sibling = listeners[max(0, firstTCP)]
	}

	ports := make([]servicePort, len(o.Service.Spec.Ports))
	for i, spec := range o.Service.Spec.Ports {
		key := portKey(int(spec.Port), string(spec.Protocol))
		port := servicePort{spec: spec, index: i, listener: own[key], model: cmp.Or(own[key], sibling)}
		port.takenByOther = ofOthers[key] != nil
		port.settings = settingsOfPort(o, port)
		ports[i] = port
	}
	return ports
}

func settingsOfPort(o *Observed, port servicePort) settings.Settings {
	s := o.Settings
	if port.model != nil {
		s = s.KeepingMalformed(port.model)
	}
	s = s.ForPort(int(port.spec.Port), port.listener)
	if !o.Caps.Has(HTTPListeners) { // See warnOfLackingHeaders.
		s.ForwardedProto = nil
		s.ForwardedPort = nil
	}
	return s
}

func (o *Observed) listenersOfOthers() []*lbaas.Listener {
	if o.Balancer == nil {
		return nil
	}
	isOwn := setOf(o.Listeners)
	return slices.DeleteFunc(slices.Clone(o.Balancer.Listeners), func(l *lbaas.Listener) bool { return isOwn[l] })
}

// protocols returns those of the port's listener and pool, and the features that they need.
func (p servicePort) protocols() (listener, pool string, needs []Feature) {
	switch lbaas.Transport(p.spec.Protocol) {
	case lbaas.UDP:
		return lbaas.UDP, lbaas.UDP, []Feature{UDPPorts}
	case lbaas.SCTP:
		return lbaas.SCTP, lbaas.SCTP, []Feature{SCTPPorts}
	}
	listener = lbaas.TCP
	if len(p.settings.HeaderKeys()) > 0 {
		listener = lbaas.HTTP
		needs = append(needs, HTTPListeners)
	}
	if p.settings.TLSRef != "" {
		listener = lbaas.TLS
		needs = append(needs, TLSListeners)
	}
	switch {
	case p.settings.Proxy == lbaas.Proxy:
		return listener, lbaas.Proxy, append(needs, ProxyV1)
	case p.settings.Proxy == lbaas.ProxyV2:
		return listener, lbaas.ProxyV2, append(needs, ProxyV2)
	case listener != lbaas.TCP:
		return listener, lbaas.HTTP, needs
	}
	return listener, lbaas.TCP, needs
}

func checkPort(o *Observed, port servicePort, found *findings.Findings) {
	_, _, needs := port.protocols()
	for _, feature := range needs {
		found.Add(o.Caps.Require(feature))
	}
	if port.takenByOther {
		found.Fail("port %s of load balancer %s is taken by a listener that is not this Service's: choose another port or balancer",
			portKey(int(port.spec.Port), string(port.spec.Protocol)), o.Balancer.ID)
	}
	if other := monitoredPortOfOthers(o, port); other != nil && !o.Caps.Has(ListenersBesideMonitors) {
		found.Fail("on %s a new port can leave load balancer %s pending for good, since another user's port %s has a health monitor: "+
			"turn that monitor off while the port is added, or use another balancer", o.Caps, o.Balancer.ID, keyOf(other))
	}
	if isNewTCPPort := port.listener == nil && lbaas.Transport(port.spec.Protocol) == lbaas.TCP; isNewTCPPort {
		if key := port.settings.KeyInDoubtFor(int(port.spec.Port), port.model != nil); key != "" {
			found.Fail("%s decides what a port speaks, so none is added until it is correct", key)
		}
	}
	// While the ranges are malformed, a new port copies those of another listener. Without one, it would be open to all.
	canCopyRanges := port.model != nil && o.Caps.Has(AllowedCIDRs)
	if port.listener == nil && o.Settings.IsMalformed(settings.KeySourceRanges) && !canCopyRanges {
		o.Settings.CheckAccessSettings(found)
	}
}

// monitoredPortOfOthers returns, for a port that is yet to be added, another user's listener of the same transport that has a monitor.
func monitoredPortOfOthers(o *Observed, port servicePort) *lbaas.Listener {
	if port.listener != nil || o.Balancer == nil {
		return nil
	}
	for _, l := range o.Balancer.Listeners {
		sameTransport := lbaas.Transport(l.Protocol) == lbaas.Transport(port.spec.Protocol)
		if sameTransport && l.PoolOrZero().MonitorID != "" && !slices.Contains(o.Listeners, l) {
			return l
		}
	}
	return nil
}

func desiredListeners(o *Observed, d *Desired, ports []servicePort) (all []*lbaas.Listener) {
	if d.Findings.Err != nil {
		return frozenListeners(o, d, ports)
	}
	for _, port := range ports {
		protocol, poolProtocol, _ := port.protocols()
		if port.listener != nil && port.listener.Protocol != protocol {
			port.listener = nil // A protocol cannot change, so the listener is replaced.
		}
		all = append(all, desiredListener(o, d, port, protocol, poolProtocol))
	}
	if !o.Caps.Has(ListenersBesideMonitors) {
		replaceMonitorsBesideNewListeners(all)
	}
	if metrics := desiredMetricsListener(o, d, all); metrics != nil {
		all = append(all, metrics)
	}
	return all
}

// replaceMonitorsBesideNewListeners has the monitors deleted before a listener is
// added, and made again afterwards. Listeners of another transport do not disturb them.
func replaceMonitorsBesideNewListeners(all []*lbaas.Listener) {
	gainsListener := map[string]bool{}
	for _, l := range all {
		if l.ID == "" {
			gainsListener[lbaas.Transport(l.Protocol)] = true
		}
	}
	for _, l := range all {
		if old := l.PoolOrZero().Monitor; old != nil && gainsListener[lbaas.Transport(l.Protocol)] {
			l.Pool.Monitor = &lbaas.Monitor{Name: old.Name, Type: old.Type, MonitorSettings: old.MonitorSettings}
		}
	}
}

// frozenListeners adds no listener, and changes no protocol. The listener of a port that the Service has given up still goes.
func frozenListeners(o *Observed, d *Desired, ports []servicePort) (all []*lbaas.Listener) {
	for _, port := range slices.Concat(ports, renumberedPorts(o, ports)) {
		have := port.listener
		if have == nil {
			continue
		}
		if protocol, _, _ := port.protocols(); protocol != have.Protocol {
			port.settings.TLSRef = have.TLSRef
			port.settings.ForwardedFor = have.AddsHeader(lbaas.ForwardedFor)
			port.settings.ForwardedProto = new(have.AddsHeader(lbaas.ForwardedProto))
			port.settings.ForwardedPort = new(have.AddsHeader(lbaas.ForwardedPort))
		}
		all = append(all, desiredListener(o, d, port, have.Protocol, have.PoolOrZero().Protocol))
	}
	for _, have := range o.Listeners {
		if servesMetrics(have) {
			all = append(all, have)
		}
	}
	return all
}

// renumberedPorts returns, under their old numbers, the ports that have got a new number and kept their node port.
// Such a port's old listener still serves, so it stays until the new one can be added.
func renumberedPorts(o *Observed, ports []servicePort) (renumbered []servicePort) {
	for _, old := range o.Listeners {
		if slices.ContainsFunc(ports, func(p servicePort) bool { return p.listener == old }) {
			continue
		}
		members := old.PoolOrZero().Members
		isSuccessor := func(p servicePort) bool {
			return p.listener == nil && len(members) > 0 && portKey(members[0].Port, old.Protocol) == portKey(int(p.spec.NodePort), string(p.spec.Protocol))
		}
		if i := slices.IndexFunc(ports, isSuccessor); i >= 0 {
			port := ports[i]
			port.spec.Port, port.listener, port.model = int32(old.Port), old, old
			port.settings = settingsOfPort(o, port)
			renumbered = append(renumbered, port)
		}
	}
	return renumbered
}

// desiredListener returns a listener without a pool if poolProtocol is empty.
func desiredListener(o *Observed, d *Desired, port servicePort, protocol, poolProtocol string) *lbaas.Listener {
	l := &lbaas.Listener{Protocol: protocol, Port: int(port.spec.Port)}
	var have lbaas.ListenerSettings
	if port.listener != nil {
		l.ID = port.listener.ID
		have = port.listener.ListenerSettings
	}
	ranges := d.Ranges
	if d.KeepsRanges && port.model != nil {
		ranges = port.model.AllowedCIDRs
	}
	l.ListenerSettings = desiredListenerSettings(o, port.settings, protocol, have)
	l.AllowedCIDRs = desiredAllowedCIDRs(o, ranges, have.AllowedCIDRs)
	if l.ID == "" {
		l.Name = o.Identity.ChildName("listener", port.index)
	}
	if poolProtocol != "" {
		l.Pool = desiredPool(o, d, port, poolProtocol)
	}
	return l
}

// desiredListenerSettings leaves a field zero if the backend lacks it, or if it is to stay as it is.
func desiredListenerSettings(o *Observed, s settings.Settings, protocol string, have lbaas.ListenerSettings) lbaas.ListenerSettings {
	var want lbaas.ListenerSettings
	if o.Caps.Has(ConnectionLimit) {
		want.ConnectionLimit = new(s.ConnectionLimit)
	}
	want.Tags = desiredListenerTags(o, have.Tags)
	if o.Caps.Has(Timeouts) {
		want.TimeoutClientData = new(s.TimeoutClientData)
		want.TimeoutMemberData = new(s.TimeoutMemberData)
		want.TimeoutMemberConnect = new(s.TimeoutMemberConnect)
		want.TimeoutTCPInspect = new(s.TimeoutTCPInspect)
	}
	if protocol == lbaas.TLS {
		want.TLSRef = s.TLSRef
	}
	speaksHTTP := protocol == lbaas.TLS || protocol == lbaas.HTTP
	if speaksHTTP && o.Caps.Has(HTTPListeners) {
		want.Headers = map[string]string{}
		maps.Copy(want.Headers, have.Headers)
		delete(want.Headers, lbaas.ForwardedFor)
		if s.ForwardedFor {
			want.Headers[lbaas.ForwardedFor] = "true"
		}
		setHeader(&want, lbaas.ForwardedProto, s.ForwardedProto)
		setHeader(&want, lbaas.ForwardedPort, s.ForwardedPort)
	}
	return want
}

// desiredListenerTags returns nil if the backend has no tags.
func desiredListenerTags(o *Observed, have []string) []string {
	if !o.Caps.Has(Tags) {
		return nil
	}
	withOurs := ownership.ReplaceTags(have, o.Identity.IsNameOfNamesake, o.Identity.Name())
	return ownership.ChildTags(withOurs, wantedTags(o.Settings, settings.KeyListenerTags, o.Settings.ListenerTags))
}

// setHeader adds or removes a header. If asked is nil, the header is removed only if an annotation has added it, which a tag records.
func setHeader(l *lbaas.ListenerSettings, name string, asked *bool) {
	tag := ownership.HeaderTagPrefix + name
	isRecorded := slices.Contains(l.Tags, tag)
	switch {
	case ptr.Deref(asked, false):
		backendHasTags := l.Tags != nil
		if l.Headers[name] != "true" && !isRecorded && backendHasTags {
			l.Tags = append(l.Tags, tag)
		}
		l.Headers[name] = "true"
	case asked != nil || isRecorded:
		delete(l.Headers, name)
		l.Tags = slices.DeleteFunc(l.Tags, func(other string) bool { return other == tag })
	}
}

// warnOfLackingHeaders gives no error for two of the headers, since a Service works without them.
func warnOfLackingHeaders(o *Observed, found *findings.Findings) {
	for _, key := range o.Settings.HeaderKeys() {
		if key != settings.KeyForwardedFor && !o.Caps.Has(HTTPListeners) {
			found.Warn(findings.SettingIgnored, "%v", o.Caps.Require(HTTPListeners.askedAs(key, "remove it")))
		}
	}
}

// desiredAllowedCIDRs returns nil if the listener's ranges cannot be set, or need
// not be. It never spells out "everyone", since several releases of Octavia refuse that.
func desiredAllowedCIDRs(o *Observed, ranges, have []netip.Prefix) []netip.Prefix {
	hasForeignFamily := slices.ContainsFunc(ranges, func(p netip.Prefix) bool { return !o.hasVIPIn(FamilyOf(p.Addr())) })
	switch {
	case !o.Caps.Has(AllowedCIDRs), hasForeignFamily:
		return nil
	case o.admitEveryone(ranges) && o.admitEveryone(have):
		return nil
	case o.admitEveryone(ranges):
		return []netip.Prefix{}
	case o.isDualStack() && !o.Caps.Has(DualStackRanges):
		return nil
	}
	return o.rangesOrEveryone(ranges)
}
