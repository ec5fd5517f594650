package octavia

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

const (
	vipOwner        = "Octavia"
	terminatedHTTPS = "TERMINATED_HTTPS"
	prometheus      = "PROMETHEUS"

	// The timeouts are in milliseconds.
	dataTimeout, connectTimeout = 50000, 5000
	longestTimeout              = 24 * 24 * 60 * 60 * 1000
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

func denyPoolOfPrometheus() *denial {
	return deny(http.StatusBadRequest, "Protocol %s listeners cannot have child objects.", prometheus)
}

func transportOf(protocol string) string {
	if protocol == "UDP" || protocol == "SCTP" {
		return protocol
	}
	return "TCP"
}

func isOneOf(value string, values ...string) bool { return slices.Contains(values, value) }

// check judges a part that was just made or changed, without its children.
func (d *draft) check(p part) (why *denial) {
	switch p.kind {
	case listenerKind:
		why = cmp.Or(d.checkListener(p), d.checkAllowedCIDRs(p))
	case poolKind:
		why = checkPool(p)
	case memberKind:
		why = checkMember(p)
	case monitorKind:
		why = checkMonitor(p)
	default:
		if d.inOneCall && !slices.Contains(d.providers(), p.Provider) {
			why = deny(http.StatusBadRequest, "Provider '%s' is not enabled.", p.Provider)
		}
	}
	if what := d.unsupported(p); why == nil && what != "" {
		why = deny(http.StatusNotImplemented, "Provider '%s' does not support a requested option: %s is not supported", p.Provider, what)
	}
	return why
}

func (d *draft) checkAllowedCIDRs(p part) *denial {
	// Octavia 13.0.0 and 14.0.0 compare the ranges with an address that they have not yet stored.
	hasNoVIPYet := d.inOneCall && (d.minor == 27 || d.minor == 28)
	switch {
	case len(p.listener.AllowedCIDRs) == 0:
	case hasNoVIPYet:
		return denyInvalid("CIDR %s IP version incompatible with all VIPs [] IP version.", p.listener.AllowedCIDRs[0])
	case len(p.VIPGroupIDs) > 0:
		return denyInvalid("Allowed CIDRs are not allowed when using custom VIP Security Groups")
	}
	return nil
}

func (s *Service) checkListener(p part) *denial {
	l := p.listener
	// Octavia checks the names of headers, and not their values.
	for header := range l.InsertHeaders {
		switch {
		case !isOneOf(l.Protocol, "HTTP", terminatedHTTPS):
			return denyOption("insert-headers", "a "+l.Protocol+" protocol listener.")
		case !isOneOf(header, "X-Forwarded-For", "X-Forwarded-Port", "X-Forwarded-Proto") &&
			(l.Protocol == "HTTP" || !strings.HasPrefix(header, "X-SSL-")):
			return denyOption(header, "insert_headers")
		}
	}
	switch {
	case l.Protocol == terminatedHTTPS && l.TLSRef == "":
		return denyInvalid("An SNI or default certificate container reference must be provided for %s protocol listeners.", l.Protocol)
	case !isOneOf(l.Protocol, terminatedHTTPS, prometheus) && l.TLSRef != "":
		return denyInvalid("Certificate container references are not allowed on %s protocol listeners.", l.Protocol)
	case l.TLSRef != "" && !s.opts.Certificates.Resolves(l.TLSRef):
		return deny(http.StatusBadRequest, "Could not retrieve certificate: ['%s']", l.TLSRef)
	}
	vips := append([]netip.Addr{p.VIP}, p.AdditionalVIPs...)
	for _, cidr := range l.AllowedCIDRs {
		if !slices.ContainsFunc(vips, func(a netip.Addr) bool { return a.Is4() == cidr.Addr().Is4() }) {
			return denyInvalid("CIDR %s IP version incompatible with all VIPs %s IP version.", cidr, vips)
		}
	}
	for _, other := range p.Listeners {
		if other.ID != l.ID && other.Port == l.Port && transportOf(other.Protocol) == transportOf(l.Protocol) {
			return deny(http.StatusConflict,
				"Another Listener on this Load Balancer is already using protocol %s and protocol_port %d", l.Protocol, l.Port)
		}
	}
	return nil
}

func checkPool(p part) *denial {
	switch {
	case p.listener != nil && p.listener.Protocol == prometheus:
		return denyPoolOfPrometheus()
	case p.listener != nil && !slices.Contains(poolProtocols[p.listener.Protocol], p.pool.Protocol):
		return denyInvalid("The pool protocol '%s' is invalid while the listener protocol is '%s'.", p.pool.Protocol, p.listener.Protocol)
	case transportOf(p.pool.Protocol) != "TCP" && !isOneOf(p.pool.Persistence, "", "SOURCE_IP"):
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
	switch m, stream := p.monitor, transportOf(p.pool.Protocol) == "TCP"; {
	case stream && isOneOf(m.Type, "UDP-CONNECT", "SCTP"):
		return denyInvalid("The %s type is only supported for pools of type UDP or SCTP.", m.Type)
	case !stream && !isOneOf(m.Type, "UDP-CONNECT", "SCTP", "TCP", "HTTP"):
		return denyInvalid("The associated pool protocol is %s, so only a UDP-CONNECT/SCTP/TCP/HTTP health monitor is supported.", p.pool.Protocol)
	case m.Type == "UDP-CONNECT" && m.Delay < 3:
		return denyInvalid("The request delay value %d should be larger than 3 for UDP-CONNECT health monitor type.", m.Delay)
	}
	return nil
}

// unsupported names what the provider lacks for a part, if anything.
func (d *draft) unsupported(p part) string {
	if p.Provider == ovnProvider {
		return d.unsupportedByOVN(p)
	}
	// amphora does not look at the algorithms in a one-call create.
	isPoolsOwnWrite := p.kind == poolKind && !d.inOneCall
	if isPoolsOwnWrite && p.pool.Algorithm == "SOURCE_IP_PORT" {
		return "the algorithm SOURCE_IP_PORT"
	}
	return ""
}
