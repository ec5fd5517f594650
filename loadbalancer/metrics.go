package loadbalancer

import (
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/multierr"

	"github.com/regionstack/regionstack/internal/metrics"
)

// Metrics returns the metrics of its reconciles, for the caller to register.
func (lb *LoadBalancer) Metrics() prometheus.Collector { return lb.reconciles }

func (c *call) count(operation string, err error) {
	byRegion := map[string]metrics.Outcome{}
	// Only the config's names become labels: placed-in may hold any text.
	for _, s := range filter(c.sites, func(s *site) bool { return s.region != nil }) {
		byRegion[s.region.Name()] = outcome(s.err)
	}
	c.reconciles.Observe(operation, time.Since(c.started), outcome(err), byRegion)
}

func outcome(err error) metrics.Outcome {
	result := metrics.Success
	for _, one := range multierr.Errors(err) {
		result = metrics.Waiting
		if !errors.Is(one, errPending) && !errors.Is(one, errNeedsEnsure) {
			return metrics.Failure
		}
	}
	return result
}
