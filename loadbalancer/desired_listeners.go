package loadbalancer

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/internal/lbaas"
)

const (
	protoTCP     = "TCP"
	protoUDP     = "UDP"
	protoSCTP    = "SCTP"
	protoHTTP    = "HTTP"
	protoTLS     = "TERMINATED_HTTPS"
	protoProxy   = "PROXY"
	protoProxyV2 = "PROXYV2"

	forwardedFor = "X-Forwarded-For"
	bySourceIP   = "SOURCE_IP"
)

// livePort is a listener that exists, with zero values for what it lacks.
type livePort struct {
	listener lbaas.Listener
	pool     lbaas.Pool
	probe    lbaas.MonitorSettings
}

func live(l *lbaas.Listener) (p livePort) {
	if l != nil {
		p.listener = *l
		if l.Pool != nil {
			p.pool = *l.Pool
			if l.Pool.Monitor != nil {
				p.probe = l.Pool.Monitor.MonitorSettings
			}
		}
	}
	return p
}

func (p livePort) proxy() string {
	if p.pool.Protocol == protoProxy || p.pool.Protocol == protoProxyV2 {
		return p.pool.Protocol
	}
	return ""
}

// transport returns the layer-4 protocol of a listener or port, which is what collides.
func transport[T ~string](protocol T) string {
	if protocol == protoUDP || protocol == protoSCTP {
		return string(protocol)
	}
	return protoTCP
}

func listenerOn(all []*lbaas.Listener, port corev1.ServicePort) *lbaas.Listener {
	for _, l := range all {
		if l.Port == int(port.Port) && transport(l.Protocol) == transport(port.Protocol) {
			return l
		}
	}
	return nil
}

// precedent returns the listener whose settings a port keeps: its own, else a sibling, else nil.
func (f *facts) precedent(port corev1.ServicePort) *lbaas.Listener {
	if len(f.listeners) == 0 {
		return nil
	}
	// Only a TCP listener shows TLS, PROXY and X-Forwarded-For.
	sibling := max(0, slices.IndexFunc(f.listeners, func(l *lbaas.Listener) bool { return transport(l.Protocol) == protoTCP }))
	return cmp.Or(listenerOn(f.listeners, port), f.listeners[sibling])
}

func (f *facts) optionsFor(port corev1.ServicePort) options {
	if l := f.precedent(port); l != nil {
		return f.opts.keeping(live(l))
	}
	return f.opts
}

// proxy returns the version of PROXY that the pools speak, if any.
func (m *model) proxy() (protocol string) {
	for _, l := range m.balancer.Listeners {
		protocol = cmp.Or(protocol, live(l).proxy())
	}
	return protocol
}

// protocols returns those of a port's listener and pool, and the features that they take.
func protocols(port corev1.ServicePort, o options) (listener, pool string, needs []feature) {
	switch listener = transport(port.Protocol); listener {
	case protoUDP:
		return listener, listener, []feature{udpPorts}
	case protoSCTP:
		return listener, listener, []feature{sctpPorts}
	}
	pool = protoTCP
	if o.forwardedFor {
		listener, pool, needs = protoHTTP, protoHTTP, append(needs, httpListeners)
	}
	if o.tlsRef != "" {
		listener, pool, needs = protoTLS, protoHTTP, append(needs, tlsListeners)
	}
	switch o.proxy {
	case protoProxy:
		needs = append(needs, proxyV1)
	case protoProxyV2:
		needs = append(needs, proxyV2)
	}
	return listener, cmp.Or(o.proxy, pool), needs
}

func checkPort(f *facts, port corev1.ServicePort, found *findings) {
	_, _, needs := protocols(port, f.optionsFor(port))
	for _, need := range needs {
		found.add(f.caps.require(need))
	}
	if listenerOn(f.listeners, port) != nil {
		return
	}
	if f.have != nil && listenerOn(f.have.Listeners, port) != nil {
		found.fail("port %d/%s of load balancer %s is taken by a listener that is not this Service's: choose another port or balancer",
			port.Port, transport(port.Protocol), f.have.ID)
	}
	// Without a sibling that shows the ranges, a new port would be open to all.
	if f.opts.malformed[keySourceRanges] && (len(f.listeners) == 0 || !f.caps.has(allowedCIDRs)) {
		f.opts.refuseGuesses(found)
	}
}

// desiredListeners keeps, under a fault, just the listeners and pools that exist.
func desiredListeners(f *facts, m *model) (all []*lbaas.Listener) {
	frozen := m.fault != nil
	for i, port := range f.svc.Spec.Ports {
		have := listenerOn(f.listeners, port)
		if frozen && have == nil {
			continue
		}
		o := f.optionsFor(port)
		protocol, poolProtocol, _ := protocols(port, o)
		if frozen && have.Protocol != protocol {
			protocol, o.tlsRef, o.forwardedFor = have.Protocol, have.TLSRef, have.Headers[forwardedFor] == "true"
		}
		if have != nil && have.Protocol != protocol {
			have = nil
		}
		old := live(have)
		l := &lbaas.Listener{
			ID: old.listener.ID, Protocol: protocol, Port: int(port.Port),
			ListenerSettings: desiredSettings(f, o, protocol, m.rangesOf(f, port), old.listener.ListenerSettings),
		}
		if have == nil {
			l.Name = f.id.childName("listener", i)
		}
		if frozen {
			poolProtocol = old.pool.Protocol
		}
		if poolProtocol != "" {
			l.Pool = desiredPool(f, m, o, i, poolProtocol, old)
		}
		all = append(all, l)
	}
	for _, have := range f.listeners {
		if frozen && !slices.ContainsFunc(all, func(l *lbaas.Listener) bool { return l.ID == have.ID }) {
			all = append(all, have)
		}
	}
	return all
}

// desiredSettings leaves zero what the backend lacks, or what is to stay as it is.
func desiredSettings(f *facts, o options, protocol string, ranges []netip.Prefix, have lbaas.ListenerSettings) lbaas.ListenerSettings {
	s := lbaas.ListenerSettings{ConnectionLimit: &o.connectionLimit}
	if f.caps.has(tags) {
		s.Tags = retag(have.Tags, f.id.means, f.id.name())
	}
	if f.caps.has(timeouts) {
		s.TimeoutClientData, s.TimeoutMemberData = &o.timeoutClientData, &o.timeoutMemberData
		s.TimeoutMemberConnect, s.TimeoutTCPInspect = &o.timeoutMemberConnect, &o.timeoutTCPInspect
	}
	ofVIPs := !slices.ContainsFunc(ranges, func(p netip.Prefix) bool { _, ok := f.vipSubnets[familyOf(p.Addr())]; return !ok })
	switch {
	case !f.caps.has(allowedCIDRs) || !ofVIPs:
	case len(ranges) > 0 && len(f.vipSubnets) > 1 && !f.caps.has(dualStackRanges):
	case len(ranges) > 0 || len(f.vipSubnets) == 1:
		s.AllowedCIDRs = f.orEveryone(ranges)
	case len(have.AllowedCIDRs) > 0:
		// For the same reason, everyone is an empty list there.
		s.AllowedCIDRs = []netip.Prefix{}
	}
	if protocol == protoTLS {
		s.TLSRef = o.tlsRef
	}
	if (protocol == protoTLS || protocol == protoHTTP) && f.caps.has(httpListeners) {
		s.Headers = map[string]string{}
		maps.Copy(s.Headers, have.Headers)
		delete(s.Headers, forwardedFor)
		if o.forwardedFor {
			s.Headers[forwardedFor] = "true"
		}
	}
	return s
}
