// Package metrics declares every metric. Dashboards depend on their names and
// labels, so none can change. Nothing here is registered anywhere.
package metrics

import (
	"runtime"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/regionstack/regionstack/internal/version"
)

// Set is several collectors as one.
type Set []prometheus.Collector

// Describe implements prometheus.Collector.
func (s Set) Describe(out chan<- *prometheus.Desc) {
	for _, c := range s {
		c.Describe(out)
	}
}

// Collect implements prometheus.Collector.
func (s Set) Collect(out chan<- prometheus.Metric) {
	for _, c := range s {
		c.Collect(out)
	}
}

func (s *Set) counter(name, help string, labels ...string) *prometheus.CounterVec {
	return add(s, prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels))
}

func (s *Set) gauge(name, help string, labels ...string) *prometheus.GaugeVec {
	return add(s, prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels))
}

func (s *Set) histogram(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
	return add(s, prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels))
}

func add[C prometheus.Collector](s *Set, c C) C {
	*s = append(*s, c)
	return c
}

// legacy is one of OCCM's two families of metrics.
type legacy struct {
	total, errors *prometheus.CounterVec
	duration      *prometheus.HistogramVec
}

func (l legacy) observe(label string, took time.Duration, failed bool) {
	l.total.WithLabelValues(label).Inc()
	l.duration.WithLabelValues(label).Observe(took.Seconds())
	l.errors.WithLabelValues(label).Add(oneIf(failed))
}

// BuildInfo is always 1. Its labels hold the versions of the library and of Go.
func BuildInfo() Set {
	var m Set
	m.gauge("regionstack_build_info", "Always 1. The labels hold the versions of regionstack and of Go.", "version", "go_version").
		WithLabelValues(version.String(), runtime.Version()).Set(1)
	return m
}

// Lookups counts how Nodes' servers were found.
type Lookups struct {
	Set
	total *prometheus.CounterVec
}

// NewLookups returns counters at zero.
func NewLookups() *Lookups {
	m := &Lookups{}
	m.total = m.counter("regionstack_server_lookups_total",
		"Lookups of a server by ID, by whether they took a request of their own.", "region", "cache")
	return m
}

// Count counts one lookup.
func (m *Lookups) Count(region string, cached bool) {
	result := "miss"
	if cached {
		result = "hit"
	}
	m.total.WithLabelValues(region, result).Inc()
}

// Outcome is how a reconcile or a reload ended.
type Outcome string

// The outcomes.
const (
	Success Outcome = "success"
	Waiting Outcome = "waiting"
	Failure Outcome = "error"
)

// Operation is what a reconcile is for.
type Operation string

// The operations.
const (
	Ensure Operation = "ensure"
	Update Operation = "update"
	Delete Operation = "delete"
)

// Reconciles counts the work on load balancers.
type Reconciles struct {
	Set
	total *prometheus.CounterVec
	calls legacy
}

// NewReconciles returns counters at zero.
func NewReconciles() *Reconciles {
	m := &Reconciles{}
	m.total = m.counter("regionstack_loadbalancer_reconciles_total", "Reconciles of a Service in a region.", "region", "operation", "outcome")
	buckets := append(append([]float64{0.01, 0.05, 0.1, 0.5, 1}, prometheus.LinearBuckets(2.5, 2.5, 12)...), 50, 75, 100, 1000)
	m.calls = legacy{
		m.counter("cloudprovider_openstack_reconcile_total", "Reconciles of a Service, as OCCM counts them.", "operation"),
		m.counter("cloudprovider_openstack_reconcile_errors_total", "Those that failed. Waiting is no failure.", "operation"),
		m.histogram("cloudprovider_openstack_reconcile_duration_seconds", "How long they took.", buckets, "operation"),
	}
	return m
}

// Observe counts one pass. OCCM's metrics count only one that ends the work, since its calls wait for that.
func (m *Reconciles) Observe(region string, operation Operation, outcome Outcome, took time.Duration) {
	m.total.WithLabelValues(region, string(operation), string(outcome)).Inc()
	if outcome != Waiting {
		m.calls.observe("loadbalancer_"+string(operation), took, outcome == Failure)
	}
}

// Reloads follows the config file.
type Reloads struct {
	Set
	total   *prometheus.CounterVec
	pending *prometheus.GaugeVec
}

// NewReloads returns counters at zero.
func NewReloads() *Reloads {
	m := &Reloads{}
	m.total = m.counter("regionstack_config_reloads_total", "New settings or credentials that took effect, and new faults of the config.", "outcome")
	m.pending = m.gauge("regionstack_config_not_in_use", "1 while the config differs from the settings in use.", "reason")
	return m
}

// Count counts one change of the config.
func (m *Reloads) Count(outcome Outcome) { m.total.WithLabelValues(string(outcome)).Inc() }

// State notes why the config is not in use, if it is not.
func (m *Reloads) State(failing, needsRestart bool) {
	m.pending.WithLabelValues("error").Set(oneIf(failing))
	m.pending.WithLabelValues("restart").Set(oneIf(needsRestart))
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
