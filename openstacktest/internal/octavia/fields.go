package octavia

import (
	"encoding/json"
	"math"
	"net/netip"
	"reflect"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

// field is one field of a part in Octavia's API, for both reading and writing.
type field struct {
	name string
	// target points into the tree. If it is nil, the value is kept in tree.extra.
	target any
	valid  validator
	// initial is the value after a create without the field, and after a null.
	initial any
	since   int // the minor version that brought the field
	flags   fieldFlags
}

type fieldFlags int

const (
	createOnly   fieldFlags = 1 << iota // only a create takes it
	required                            // a create needs it
	nullable                            // its zero value reads as null
	resetByBatch                        // a batch that omits it resets it
)

// A validator judges a decoded JSON value other than null.
type validator func(any) bool

func validText(v any) bool {
	s, ok := v.(string)
	return ok && utf8.RuneCountInString(s) <= 255
}

func validBool(v any) bool {
	_, ok := v.(bool)
	return ok
}

func validHeaders(v any) bool {
	headers, ok := v.(api.Object)
	for _, value := range headers {
		ok = ok && validText(value)
	}
	return ok
}

func validAddress(v any) bool {
	s, _ := v.(string)
	_, err := netip.ParseAddr(s)
	return err == nil
}

func validPrefix(v any) bool {
	s, _ := v.(string)
	_, err := netip.ParsePrefix(s)
	return err == nil
}

func validInt(least, most float64) validator {
	return func(v any) bool {
		n, ok := v.(float64)
		return ok && n == math.Trunc(n) && least <= n && n <= most
	}
}

func validList(each validator) validator {
	return func(v any) bool {
		list, ok := v.([]any)
		return ok && !slices.ContainsFunc(list, func(item any) bool { return !each(item) })
	}
}

func validMatch(pattern *regexp.Regexp) validator {
	return func(v any) bool {
		s, ok := v.(string)
		return ok && pattern.MatchString(s)
	}
}

var (
	validPort    = validInt(1, 65535)
	validSeconds = validInt(0, math.MaxInt32)
	validTimeout = validInt(0, longestTimeout)
	validTexts   = validList(validText)
	validPath    = validMatch(regexp.MustCompile(`^/\S*$`))
	validCodes   = validMatch(regexp.MustCompile(`^(\d{3}(\s*,\s*\d{3})*|\d{3}-\d{3})$`))

	// valueSince gives the minor version that brought a value.
	valueSince = map[string]int{"SOURCE_IP_PORT": 13, "PROXYV2": 22, "SCTP": 23, prometheus: 25}
)

func (o *dialect) validChoice(values ...string) validator {
	return func(v any) bool {
		s, _ := v.(string)
		return slices.Contains(values, s) && valueSince[s] <= o.minor && (!o.lbaas || !slices.Contains(lbaasLacks, s))
	}
}

// fields returns the plain fields that a part has in this version.
func (o *dialect) fields(p part) []field {
	var (
		own      []field
		name     *string
		tags, up any
	)
	switch p.kind {
	case listenerKind:
		name, tags, own = &p.listener.Name, &p.listener.Tags, o.listenerFields(p.listener)
	case poolKind:
		name, tags, own = &p.pool.Name, &p.pool.Tags, o.poolFields(p.pool)
	case memberKind:
		name, up, own = &p.member.Name, (*negated)(&p.member.Disabled), memberFields(p.member)
	case monitorKind:
		name, up, own = &p.monitor.Name, (*negated)(&p.monitor.Disabled), o.monitorFields(p.monitor)
	default:
		name, tags, own = &p.Name, &p.Tags, o.balancerFields(p.tree)
	}
	if o.lbaas {
		own = lbaasFields(own)
	}
	return slices.DeleteFunc(append(own,
		field{name: "name", target: name, valid: validText},
		field{name: "admin_state_up", target: up, valid: validBool, initial: true, flags: resetByBatch},
		field{name: "tags", target: tags, valid: validTexts, initial: []any{}, since: 5},
	), func(f field) bool { return f.since > o.minor })
}

func (o *dialect) balancerFields(t *tree) []field {
	return []field{
		{name: "description", target: &t.Description, valid: validText},
		{name: "provider", target: &t.Provider, valid: validText, initial: o.providers()[0], flags: createOnly},
		{name: "flavor_id", target: &t.FlavorID, valid: validText, since: 6, flags: createOnly | nullable},
		{name: "availability_zone", target: &t.AvailabilityZone, valid: validText, since: 14, flags: createOnly | nullable},
		{name: "vip_address", target: &t.VIP, valid: validAddress, flags: createOnly},
		{name: "vip_port_id", target: &t.PortID, valid: validText, flags: createOnly},
		{name: "vip_subnet_id", target: &t.SubnetID, valid: validText, flags: createOnly},
		{name: "vip_network_id", target: &t.networkID, valid: validText, flags: createOnly},
		{name: "vip_qos_policy_id", valid: validText},
		{name: "vip_sg_ids", target: &t.VIPGroupIDs, valid: validTexts, initial: []any{}, since: 29},
	}
}

func (o *dialect) listenerFields(l *Listener) []field {
	return []field{
		{name: "description", valid: validText, initial: ""},
		{name: "protocol", target: &l.Protocol, valid: o.validChoice("TCP", "UDP", "SCTP", "HTTP", "HTTPS", terminatedHTTPS, prometheus), flags: createOnly | required},
		{name: "protocol_port", target: &l.Port, valid: validPort, flags: createOnly | required},
		{name: "connection_limit", target: &l.ConnectionLimit, valid: validInt(-1, math.MaxInt32), initial: -1},
		{name: "insert_headers", target: &l.InsertHeaders, valid: validHeaders, initial: api.Object{}},
		{name: "default_tls_container_ref", target: &l.TLSRef, valid: validText, flags: nullable},
		{name: "sni_container_refs", valid: validTexts, initial: []any{}},
		{name: "timeout_client_data", target: &l.TimeoutClientData, valid: validTimeout, initial: dataTimeout, since: 1},
		{name: "timeout_member_data", target: &l.TimeoutMemberData, valid: validTimeout, initial: dataTimeout, since: 1},
		{name: "timeout_member_connect", target: &l.TimeoutMemberConnect, valid: validTimeout, initial: connectTimeout, since: 1},
		{name: "timeout_tcp_inspect", target: &l.TimeoutTCPInspect, valid: validTimeout, since: 1},
		{name: "client_authentication", valid: o.validChoice("NONE", "OPTIONAL", "MANDATORY"), initial: "NONE", since: 8},
		{name: "client_ca_tls_container_ref", valid: validText, since: 8},
		{name: "client_crl_container_ref", valid: validText, since: 8},
		{name: "allowed_cidrs", target: (*cidrList)(&l.AllowedCIDRs), valid: validList(validPrefix), since: 12},
		{name: "tls_ciphers", valid: validText, since: 15},
		{name: "tls_versions", valid: validTexts, since: 17},
		{name: "alpn_protocols", valid: validTexts, since: 20},
	}
}

func (o *dialect) poolFields(p *Pool) []field {
	validType := o.validChoice("SOURCE_IP", "HTTP_COOKIE", "APP_COOKIE")
	validPersistence := func(v any) bool {
		fields, _ := v.(api.Object)
		return validType(fields["type"]) && (fields["type"] == "APP_COOKIE") == (fields["cookie_name"] != nil)
	}
	return []field{
		{name: "description", target: &p.Description, valid: validText},
		{name: "protocol", target: &p.Protocol, valid: o.validChoice("TCP", "UDP", "SCTP", "HTTP", "HTTPS", "PROXY", "PROXYV2"), flags: createOnly | required},
		{name: "lb_algorithm", target: &p.Algorithm, valid: o.validChoice("ROUND_ROBIN", "LEAST_CONNECTIONS", "SOURCE_IP", "SOURCE_IP_PORT"), flags: required},
		{name: "session_persistence", target: (*persistence)(&p.Persistence), valid: validPersistence, flags: nullable},
		{name: "tls_enabled", valid: validBool, initial: false, since: 8},
		{name: "tls_container_ref", valid: validText, since: 8},
		{name: "ca_tls_container_ref", valid: validText, since: 8},
		{name: "crl_container_ref", valid: validText, since: 8},
		{name: "tls_ciphers", valid: validText, since: 15},
		{name: "tls_versions", valid: validTexts, since: 18},
		{name: "alpn_protocols", valid: validTexts, since: 24},
	}
}

func memberFields(m *Member) []field {
	return []field{
		{name: "address", target: &m.Address, valid: validAddress, flags: createOnly | required},
		{name: "protocol_port", target: &m.Port, valid: validPort, flags: createOnly | required},
		{name: "subnet_id", target: &m.SubnetID, valid: validText, flags: createOnly | nullable},
		{name: "weight", target: &m.Weight, valid: validInt(0, 256), initial: 1, flags: resetByBatch},
		{name: "backup", target: &m.Backup, valid: validBool, initial: false, since: 1, flags: resetByBatch},
		{name: "monitor_port", target: &m.MonitorPort, valid: validPort, flags: nullable | resetByBatch},
		{name: "monitor_address", valid: validAddress, flags: resetByBatch},
	}
}

// monitorFields depend on the monitor's Type.
func (o *dialect) monitorFields(m *Monitor) []field {
	forHTTP := func(f field) field {
		if !m.speaksHTTP() {
			f.initial, f.valid = nil, func(any) bool { return false }
		}
		return f
	}
	return []field{
		{name: "type", target: &m.Type, valid: o.validChoice("PING", "TCP", "HTTP", "HTTPS", "TLS-HELLO", "UDP-CONNECT", "SCTP"), flags: createOnly | required},
		{name: "delay", target: &m.Delay, valid: validSeconds, flags: required},
		{name: "timeout", target: &m.Timeout, valid: validSeconds, flags: required},
		{name: "max_retries", target: &m.MaxRetries, valid: validInt(1, 10), flags: required},
		{name: "max_retries_down", target: &m.MaxRetriesDown, valid: validInt(1, 10), initial: 3},
		forHTTP(field{name: "url_path", target: &m.URLPath, valid: validPath, initial: "/", flags: nullable}),
		forHTTP(field{name: "http_method", valid: o.validChoice("GET", "HEAD", "POST", "PUT", "DELETE", "TRACE", "OPTIONS", "PATCH", "CONNECT"), initial: "GET"}),
		forHTTP(field{name: "expected_codes", valid: validCodes, initial: "200"}),
		{name: "http_version", valid: func(v any) bool { return v == 1.0 || v == 1.1 }, since: 10},
		{name: "domain_name", valid: validText, since: 10},
	}
}

func (f field) get(p part) any {
	if f.target == nil {
		if v, set := p.extra[extraKey{p.id(), f.name}]; set {
			return v
		}
		return f.initial
	}
	switch v := reflect.ValueOf(f.target).Elem(); {
	case v.IsZero() && f.flags&nullable != 0:
		return nil
	case v.IsZero() && (v.Kind() == reflect.Slice || v.Kind() == reflect.Map):
		return f.initial
	default:
		return v.Interface()
	}
}

// set takes a decoded JSON value, and reports whether it is valid.
func (f field) set(p part, v any) bool {
	switch {
	case v == nil && f.flags&required != 0, v != nil && !f.valid(v):
		return false
	case f.target == nil && v == nil:
		delete(p.extra, extraKey{p.id(), f.name})
		return true
	case f.target == nil:
		p.extra[extraKey{p.id(), f.name}] = v
		return true
	case v == nil:
		v = f.initial
	}
	reflect.ValueOf(f.target).Elem().SetZero()
	data, err := json.Marshal(v)
	return v == nil || err == nil && json.Unmarshal(data, f.target) == nil
}

// negated is a bool whose JSON says the opposite.
type negated bool

func (n negated) MarshalJSON() ([]byte, error) { return json.Marshal(!bool(n)) }

func (n *negated) UnmarshalJSON(data []byte) error {
	*n = string(data) == "false"
	return nil
}

// cidrList drops host bits and repeats.
type cidrList []netip.Prefix

func (l *cidrList) UnmarshalJSON(data []byte) error {
	var given []netip.Prefix
	err := json.Unmarshal(data, &given)
	for _, p := range given {
		if !slices.Contains(*l, p.Masked()) {
			*l = append(*l, p.Masked())
		}
	}
	return err
}

// persistence is the type of a session_persistence object.
type persistence string

func (p persistence) MarshalJSON() ([]byte, error) {
	return json.Marshal(api.Object{"type": string(p), "cookie_name": nil, "persistence_timeout": nil, "persistence_granularity": nil})
}

func (p *persistence) UnmarshalJSON(data []byte) error {
	var v struct{ Type string }
	err := json.Unmarshal(data, &v)
	*p = persistence(v.Type)
	return err
}
