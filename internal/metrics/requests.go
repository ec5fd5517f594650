package metrics

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/regionstack/regionstack/internal/transport"
	"github.com/regionstack/regionstack/regions"
)

// Requests measures the requests to OpenStack.
type Requests struct {
	Set
	total, retries *prometheus.CounterVec
	duration       *prometheus.HistogramVec
	reachable      *prometheus.GaugeVec
	calls          legacy
}

// NewRequests returns counters at zero.
func NewRequests() *Requests {
	m := &Requests{}
	m.total = m.counter("regionstack_requests_total", "Requests sent to OpenStack.", "region", "service", "outcome")
	m.retries = m.counter("regionstack_request_retries_total", "Requests that repeated one that failed.", "region", "service")
	m.duration = m.histogram("regionstack_request_duration_seconds", "How long requests took.",
		[]float64{0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60}, "region", "service")
	m.reachable = m.gauge("regionstack_service_reachable", "1 if the service itself answered the latest request.", "region", "service")
	m.calls = legacy{
		m.counter("openstack_api_requests_total", "Requests, under OCCM's names.", "request"),
		m.counter("openstack_api_request_errors_total", "Those that failed.", "request"),
		m.histogram("openstack_api_request_duration_seconds", "How long they took.", prometheus.DefBuckets, "request"),
	}
	return m
}

// Observe counts one request.
func (m *Requests) Observe(r regions.Request) {
	result := outcome(r)
	m.total.WithLabelValues(r.Region, r.Service, result).Inc()
	m.retries.WithLabelValues(r.Region, r.Service).Add(oneIf(r.Retry))
	if result == "cancelled" {
		return // The caller left, or another region answered first.
	}
	m.duration.WithLabelValues(r.Region, r.Service).Observe(r.Duration.Seconds())
	// The timeout of one URL that hangs says nothing about its service.
	if oneURLHangs := result == "timeout" && !r.Down; !oneURLHangs {
		m.reachable.WithLabelValues(r.Region, r.Service).Set(oneIf(!r.Down || result == "throttled"))
	}
	if name := legacyName(r.Method, r.Path); name != "" {
		m.calls.observe(name, r.Duration, result != string(Success))
	}
}

func outcome(r regions.Request) string {
	switch {
	case errors.Is(r.Err, transport.ErrTooLarge):
		return string(Failure)
	case errors.Is(r.Err, transport.ErrTimeout):
		return "timeout"
	case r.Err != nil && !r.Down:
		return "cancelled"
	case errors.Is(r.Err, context.DeadlineExceeded):
		return "timeout"
	case r.Status == http.StatusTooManyRequests:
		return "throttled"
	case r.Down:
		return "unreachable"
	case r.Status == http.StatusUnauthorized:
		return "unauthorized"
	case r.Status == http.StatusNotFound:
		return "not_found"
	case r.Status >= http.StatusInternalServerError:
		return string(Failure)
	case r.Status >= http.StatusBadRequest:
		return "refused"
	}
	return string(Success)
}

// legacyNouns gives OCCM's word for the last collection in a path.
var legacyNouns = map[string]string{
	"servers": "server", "flavors": "flavor", "loadbalancers": "loadbalancer", "listeners": "loadbalancer_listener",
	"pools": "loadbalancer_pool", "members": "loadbalancer_member", "healthmonitors": "loadbalancer_healthmonitor",
	"floatingips": "floating_ip", "networks": "network", "extensions": "network_extension", "subnets": "subnet", "ports": "port",
	"tags": "port_tag", "routers": "router", "security-groups": "security_group", "security-group-rules": "security_group_rule",
}

// legacyName is empty for a request that OCCM has no word for.
func legacyName(method, path string) string {
	segments := strings.Split(strings.TrimSuffix(path, "/detail"), "/")
	for i, segment := range slices.Backward(segments) {
		noun, whole := legacyNouns[segment], i == len(segments)-1
		switch {
		case noun == "":
		case method == http.MethodPost:
			return noun + "_create"
		case method == http.MethodDelete:
			return noun + "_delete"
		case method == http.MethodPut && whole:
			return noun + "s_update"
		case method == http.MethodPut:
			return noun + "_update"
		case whole:
			return noun + "_list"
		default:
			return noun + "_get"
		}
	}
	if path == "/" {
		return "version_list"
	}
	return ""
}
