package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
)

// Service is how one Service of type LoadBalancer stands.
type Service struct {
	// States holds them by region.
	States map[string]string
	// IsUnhealthy is true if it has addresses, none of which can serve.
	IsUnhealthy bool
	// StuckIn has the regions in which its balancer has been pending for too long.
	StuckIn []string
}

// Services counts the Services whenever it is collected.
type Services struct {
	regions, states []string
	list            func() []Service
}

// NewServices returns the gauges of the Services that list returns.
func NewServices(regions, states []string, list func() []Service) *Services {
	return &Services{regions, states, list}
}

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
		for _, state := range m.states {
			byState.WithLabelValues(region, state).Set(0)
		}
	}
	for _, s := range services {
		for region, state := range s.States {
			byState.WithLabelValues(region, state).Inc()
		}
		for _, region := range s.StuckIn {
			stuck.WithLabelValues(region).Inc()
		}
		unhealthy.Add(oneIf(s.IsUnhealthy))
	}
	return gauges
}
