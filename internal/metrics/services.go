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

// Services counts the Services of type LoadBalancer.
type Services struct {
	Set
	byState   *prometheus.GaugeVec
	unhealthy prometheus.Gauge
}

// NewServices returns gauges at zero.
func NewServices(regions []string) *Services {
	m := &Services{}
	m.byState = m.gauge("regionstack_loadbalancer_services", "Services by their state in a region.", "region", "state")
	for _, region := range regions {
		for _, state := range []State{Serving, Failing, Withdrawn, Drained, Standby, Pending} {
			m.byState.WithLabelValues(region, string(state)).Set(0)
		}
	}
	m.unhealthy = m.gauge("regionstack_loadbalancer_unhealthy_services", "Services that have addresses, none of which can serve.").WithLabelValues()
	return m
}

// Add changes the number of Services that have a state in a region.
func (m *Services) Add(region string, state State, delta int) {
	m.byState.WithLabelValues(region, string(state)).Add(float64(delta))
}

// AddUnhealthy changes the number of Services that have no healthy region in their status.
func (m *Services) AddUnhealthy(delta int) { m.unhealthy.Add(float64(delta)) }
