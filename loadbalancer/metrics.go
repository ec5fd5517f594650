package loadbalancer

import (
	"errors"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/multierr"

	"github.com/regionstack/regionstack/internal/metrics"
	"github.com/regionstack/regionstack/loadbalancer/internal/regional"
)

// Metrics returns the metrics of its reconciles and Services, for the caller to register.
func (lb *LoadBalancer) Metrics() prometheus.Collector { return metrics.Set{lb.metrics, lb.services} }

// count counts a call of the framework, as a whole and for each region.
func (c *coordinator) count(operation string, outcome report) {
	r := c.current
	byRegion := map[string]metrics.Outcome{}
	for _, region := range r.activeRegions() {
		// Only the config's names become labels, since placed-in can hold any text.
		if r.regions[region].isConfigured {
			byRegion[region] = outcomeOf(multierr.Append(r.errorIn(region), r.findingsErr()), !r.hasEnded(region))
		}
	}
	c.lb.metrics.Observe(operation, time.Since(c.callStarted), outcomeOf(outcome.err, outcome.waiting), byRegion)
}

func outcomeOf(err error, waiting bool) metrics.Outcome {
	isFailure := func(one error) bool { return !errors.Is(one, regional.ErrNeedsEnsure) }
	switch {
	case slices.ContainsFunc(multierr.Errors(err), isFailure):
		return metrics.Failure
	case waiting || err != nil:
		return metrics.Waiting
	}
	return metrics.Success
}
