package openstacktest

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

const (
	defaultProvider = "amphora"
	vipOwner        = "Octavia"
	terminatedHTTPS = "TERMINATED_HTTPS"

	dataTimeout, connectTimeout = 50000, 5000
)

// poolProtocols gives the pools that a listener can have, the natural one first.
var poolProtocols = map[string][]string{
	"TCP":           {"TCP", "HTTP", "HTTPS", "PROXY", "PROXYV2"},
	"HTTP":          {"HTTP", "PROXY", "PROXYV2"},
	"HTTPS":         {"HTTPS", "TCP", "PROXY", "PROXYV2"},
	terminatedHTTPS: {"HTTP", "PROXY", "PROXYV2"},
	"UDP":           {"UDP"},
	"SCTP":          {"SCTP"},
}

// denial is a refusal that no API has put into its own shape yet.
type denial struct {
	status  int
	message string
	kind    string // for Neutron-LBaaS, if the status does not tell
}

func deny(status int, format string, args ...any) *denial {
	return &denial{status: status, message: fmt.Sprintf(format, args...)}
}

func denyInvalid(format string, args ...any) *denial {
	return deny(http.StatusBadRequest, "Validation failure: "+format, args...)
}

func denyOption(value, option string) *denial {
	return deny(http.StatusBadRequest, "%s is not a valid option for %s", value, option)
}

func transport(protocol string) string {
	if protocol == "UDP" || protocol == "SCTP" {
		return protocol
	}
	return "TCP"
}

func among(value string, values ...string) bool { return slices.Contains(values, value) }

// check judges a part that was just made or changed, without its children.
func (s *balancers) check(p part) *denial {
	var d *denial
	switch p.kind {
	case listenerKind:
		d = s.checkListener(p)
	case poolKind:
		d = checkPool(p)
	case memberKind:
		d = checkMember(p)
	case monitorKind:
		d = checkMonitor(p)
	default:
		enabled := []string{"amphora", "amphorav2", "octavia", "ovn"}
		if p.NeutronLBaaS {
			enabled = []string{lbaasProvider}
		}
		if !slices.Contains(enabled, p.Provider) {
			d = deny(http.StatusBadRequest, "Provider '%s' is not enabled.", p.Provider)
		}
	}
	if what := unsupported(p); d == nil && what != "" {
		d = deny(http.StatusNotImplemented, "Provider '%s' does not support a requested option: %s is not supported", p.Provider, what)
	}
	return d
}

func (s *balancers) checkListener(p part) *denial {
	l := p.listener
	for header, value := range l.InsertHeaders {
		switch {
		case !among(l.Protocol, "HTTP", terminatedHTTPS):
			return denyOption("insert-headers", "a "+l.Protocol+" protocol listener.")
		case !among(header, "X-Forwarded-For", "X-Forwarded-Port", "X-Forwarded-Proto") &&
			(l.Protocol == "HTTP" || !strings.HasPrefix(header, "X-SSL-")):
			return denyOption(header, "insert_headers")
		case !among(strings.ToLower(value), "true", "false"):
			return denyOption(value, header)
		}
	}
	switch {
	case l.Protocol == terminatedHTTPS && l.TLSRef == "":
		return denyInvalid("An SNI or default certificate container reference must be provided for %s protocol listeners.", l.Protocol)
	case l.Protocol != terminatedHTTPS && l.TLSRef != "":
		return denyInvalid("Certificate container references are not allowed on %s protocol listeners.", l.Protocol)
	case l.TLSRef != "" && !s.region.barbican.resolves(l.TLSRef):
		return deny(http.StatusBadRequest, "Could not retrieve certificate: ['%s']", l.TLSRef)
	}
	vips := append([]netip.Addr{p.VIP}, p.AdditionalVIPs...)
	for _, cidr := range l.AllowedCIDRs {
		if !slices.ContainsFunc(vips, func(a netip.Addr) bool { return a.Is4() == cidr.Addr().Is4() }) {
			return denyInvalid("CIDR %s IP version incompatible with all VIPs %s IP version.", cidr, vips)
		}
	}
	for _, other := range p.Listeners {
		if other.ID != l.ID && other.Port == l.Port && transport(other.Protocol) == transport(l.Protocol) {
			return deny(http.StatusConflict,
				"Another Listener on this Load Balancer is already using protocol %s and protocol_port %d", l.Protocol, l.Port)
		}
	}
	return nil
}

func checkPool(p part) *denial {
	switch {
	case p.listener != nil && !slices.Contains(poolProtocols[p.listener.Protocol], p.pool.Protocol):
		return denyInvalid("The pool protocol '%s' is invalid while the listener protocol is '%s'.", p.pool.Protocol, p.listener.Protocol)
	case transport(p.pool.Protocol) != "TCP" && !among(p.pool.Persistence, "", "SOURCE_IP"):
		return denyInvalid("Session persistence of type %s is not supported for %s protocol pools.", p.pool.Persistence, p.pool.Protocol)
	}
	return nil
}

func checkMember(p part) *denial {
	m := p.member
	for i := range p.pool.Members {
		if other := &p.pool.Members[i]; other.Address == m.Address && other.Port == m.Port && other.ID != m.ID {
			return deny(http.StatusConflict, "Another member on this pool is already using ip %s on protocol_port %d", m.Address, m.Port)
		}
	}
	return nil
}

func checkMonitor(p part) *denial {
	switch m, stream := p.monitor, transport(p.pool.Protocol) == "TCP"; {
	case stream && among(m.Type, "UDP-CONNECT", "SCTP"):
		return denyInvalid("The %s type is only supported for pools of type UDP or SCTP.", m.Type)
	case !stream && !among(m.Type, "UDP-CONNECT", "SCTP", "TCP", "HTTP"):
		return denyInvalid("The associated pool protocol is %s, so only a UDP-CONNECT/SCTP/TCP/HTTP health monitor is supported.", p.pool.Protocol)
	case m.Type == "UDP-CONNECT" && m.Delay < 3:
		return denyInvalid("The request delay value %d should be larger than 3 for UDP-CONNECT health monitor type.", m.Delay)
	}
	return nil
}

// unsupported names what the provider lacks for a part, if anything.
func unsupported(p part) string {
	if p.Provider != "ovn" {
		if p.kind == poolKind && p.pool.Algorithm == "SOURCE_IP_PORT" {
			return "the algorithm SOURCE_IP_PORT"
		}
		return ""
	}
	switch {
	case p.kind == balancerKind && p.FlavorID != "":
		return "a flavor"
	case p.kind == listenerKind && p.listener.Protocol != transport(p.listener.Protocol):
		return "the protocol " + p.listener.Protocol
	case p.kind == listenerKind && len(p.listener.AllowedCIDRs) > 0:
		return "allowed_cidrs"
	case p.kind == poolKind && p.pool.Protocol != transport(p.pool.Protocol):
		return "the protocol " + p.pool.Protocol
	case p.kind == poolKind && p.pool.Algorithm != "SOURCE_IP_PORT":
		return "the algorithm " + p.pool.Algorithm
	case p.kind == poolKind && !among(p.pool.Persistence, "", "SOURCE_IP"):
		return "session persistence by " + p.pool.Persistence
	case p.kind == memberKind && p.member.MonitorPort != 0:
		return "a member's monitor_port"
	case p.kind == memberKind &&
		!slices.ContainsFunc(append([]netip.Addr{p.VIP}, p.AdditionalVIPs...), func(a netip.Addr) bool { return a.Is4() == p.member.Address.Is4() }):
		return "mixing IPv4 and IPv6"
	case p.kind == monitorKind && !among(p.monitor.Type, "TCP", "UDP-CONNECT"):
		return "the monitor type " + p.monitor.Type
	}
	return ""
}
