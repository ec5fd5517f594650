package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
)

// State is how a Service stands in one region.
type State string

// The states.
const (
	// Serving is published, and can serve. Failing is published, and cannot.
	Serving State = "serving"
	Failing State = "failing"
	// Withdrawn, Drained and Standby have an address that is not published.
	Withdrawn State = "withdrawn"
	Drained   State = "drained"
	Standby   State = "standby"
	// Pending has no address yet, or no member.
	Pending State = "pending"
)

// Service is how one Service of type LoadBalancer stands.
type Service struct {
	// States holds them by region.
	States map[string]State
	// StuckIn has the regions in which its balancer has been pending for too long.
	StuckIn []string
}

// Services counts the Services whenever it is collected.
type Services struct {
	regions []string
	list    func() []Service
}

// NewServices returns the gauges of the Services that list returns.
func NewServices(regions []string, list func() []Service) *Services { return &Services{regions, list} }

// Describe implements prometheus.Collector.
func (m *Services) Describe(out chan<- *prometheus.Desc) { m.count(nil).Describe(out) }

// Collect implements prometheus.Collector.
func (m *Services) Collect(out chan<- prometheus.Metric) { m.count(m.list()).Collect(out) }

func (m *Services) count(services []Service) (gauges Set) {
	byState := gauges.gauge("regionstack_loadbalancer_services", "Services by their state in a region.", "region", "state")
	stuck := gauges.gauge("regionstack_loadbalancer_stuck_services", "Services whose balancer in a region has been pending for over 15 minutes.", "region")
	unhealthy := gauges.gauge("regionstack_loadbalancer_unhealthy_services", "Services that have addresses, none of which can serve.").WithLabelValues()
	for _, region := range m.regions {
		stuck.WithLabelValues(region).Set(0)
		for _, state := range []State{Serving, Failing, Withdrawn, Drained, Standby, Pending} {
			byState.WithLabelValues(region, string(state)).Set(0)
		}
	}
	for _, s := range services {
		has := map[State]bool{}
		for region, state := range s.States {
			byState.WithLabelValues(region, string(state)).Inc()
			has[state] = true
		}
		for _, region := range s.StuckIn {
			stuck.WithLabelValues(region).Inc()
		}
		unhealthy.Add(oneIf(has[Failing] && !has[Serving]))
	}
	return gauges
}
