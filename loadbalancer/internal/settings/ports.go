package settings

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
)

// PortList holds the numbers of the TCP ports that a setting is for. Empty means all.
type PortList []int

// Has reports whether the setting is for a port.
func (l PortList) Has(port int) bool { return len(l) == 0 || slices.Contains(l, port) }

// readPorts checks a list against the Service's own ports. It returns nil if the list is unset or malformed.
func (s *Settings) readPorts(key, text string, svc *corev1.Service, found *findings.Findings) (listed PortList) {
	var tcpPorts []int
	for _, port := range svc.Spec.Ports {
		if lbaas.Transport(port.Protocol) == lbaas.TCP {
			tcpPorts = append(tcpPorts, int(port.Port))
		}
	}
	isValid := true
	for _, item := range SplitList(text) {
		number, err := strconv.Atoi(item)
		isValid = isValid && err == nil && slices.Contains(tcpPorts, number)
		listed = append(listed, number)
	}
	if text != "" && (!isValid || len(listed) == 0) {
		s.malformed[key] = true
		found.Warn(findings.AnnotationInvalid, "%s is %q, and is ignored: it must be numbers, with commas, from among the Service's TCP ports %v", key, text, tcpPorts)
		return nil
	}
	return listed
}

// readPortLists comes after the annotations that the lists limit.
func (s *Settings) readPortLists(svc *corev1.Service, found *findings.Findings) {
	s.TLSPorts = s.readPorts(KeyTLSPorts, s.tlsPortsText, svc, found)
	s.ProxyPorts = s.readPorts(KeyProxyPorts, s.proxyPortsText, svc, found)
	if len(s.TLSPorts) > 0 && s.TLSRef == "" && !s.malformed[KeyTLS] {
		s.malformed[KeyTLSPorts] = true
		found.Warn(findings.AnnotationInvalid, "%s needs a certificate: set %s, or remove %[1]s", KeyTLSPorts, KeyTLS)
	}
	if len(s.ProxyPorts) > 0 && !s.set[KeyProxy] && !s.malformed[KeyProxy] {
		found.Warn(findings.SettingIgnored, "%s has no effect by itself: set %s to true", KeyProxyPorts, KeyProxy)
	}
}

// speaksProxyEverywhere reports whether every TCP port is asked to use the PROXY protocol.
func (s Settings) speaksProxyEverywhere() bool {
	return s.Proxy != "" && s.proxyPortsText == "" && !s.malformed[KeyProxyPorts]
}

// ForPort returns the settings of one TCP port. own is its listener, or nil. While a list of ports is malformed, a listener stays as it is.
func (s Settings) ForPort(port int, own *lbaas.Listener) Settings {
	switch {
	case s.malformed[KeyTLSPorts] && own != nil:
		if own.TLSRef == "" || s.TLSRef == "" {
			s.TLSRef = own.TLSRef
		}
	case !s.TLSPorts.Has(port):
		s.TLSRef = ""
	}
	switch {
	case s.malformed[KeyProxyPorts] && own != nil:
		s.Proxy = own.PoolOrZero().ProxyProtocol()
	case !s.ProxyPorts.Has(port):
		s.Proxy = ""
	}
	if s.Proxy != "" { // The headers are for the other ports.
		s.ForwardedFor, s.ForwardedProto, s.ForwardedPort = false, nil, nil
	}
	return s
}

// KeyInDoubtFor returns the malformed setting that leaves open what a new TCP port is to speak, or "". s is from ForPort.
func (s Settings) KeyInDoubtFor(port int, hasOtherListener bool) string {
	otherListenerTells := hasOtherListener && (len(s.TLSPorts) == 0 || s.TLSRef != "")
	switch {
	case s.malformed[KeyTLSPorts]:
		return KeyTLSPorts
	case s.malformed[KeyTLS] && s.TLSPorts.Has(port) && !otherListenerTells:
		return KeyTLS
	case s.malformed[KeyProxyPorts]:
		return KeyProxyPorts
	case s.malformed[KeyProxy] && slices.Contains(s.ProxyPorts, port) && s.Proxy == "":
		return KeyProxy
	}
	return ""
}

// Rewriting says how a balancer changes what clients send. A Pod that got its connections past such a balancer would not understand them.
type Rewriting struct {
	// AddsProxyHeader is true if a pool speaks the PROXY protocol.
	AddsProxyHeader bool
	// SpeaksHTTP is true if a listener ends TLS, or adds headers.
	SpeaksHTTP bool
}

// Rewriting returns what the settings ask for. The balancer can differ, while it is frozen or a setting is malformed.
func (s Settings) Rewriting() Rewriting {
	return Rewriting{AddsProxyHeader: s.Proxy != "", SpeaksHTTP: s.TLSRef != "" || len(s.HeaderKeys()) > 0}
}
