package loadbalancer

import (
	"context"
	"slices"
	"time"

	"github.com/regionstack/regionstack/loadbalancer/internal/regional"
)

// The framework has one worker by default. While a call waits for one Service, all others wait too.
const (
	maxCallWait = 2 * time.Second
	// A region may cause three long waits in a row, and then one in each period.
	// Beyond that it is known to be slow, and calls do not wait for it at all.
	longWaitsInARow = 3
	longWaitPeriod  = 30 * time.Second
)

// waitPolicy says how a call waits for the queues.
type waitPolicy struct {
	// forRepeatedPasses also waits for a region whose work has ended, and whose pass is only being repeated.
	forRepeatedPasses bool
	// longWait is the time from which a wait counts against a region.
	longWait time.Duration
}

// awaitQueues queues the regions that are due, and waits for as long as their results can be expected soon.
func (c *coordinator) awaitQueues(ctx context.Context, policy waitPolicy) {
	q := c.queues
	r := c.current
	q.enqueue(r)

	started := time.Now()
	ctx, cancel := context.WithDeadline(ctx, started.Add(maxCallWait))
	defer cancel()
	waitedLongFor := map[string]bool{}
	for hasTime := true; hasTime; {
		awaited := slices.DeleteFunc(slices.Clone(r.activeRegions()), func(region string) bool {
			return !r.mayEndSoon(region, started, policy) || !q.byRegion[region].patience.MayWait()
		})
		if len(awaited) == 0 {
			break
		}
		c.mu.Unlock()
		select {
		case <-c.resultArrived:
		case <-ctx.Done():
			hasTime = false
		case <-q.stopped:
			hasTime = false
		}
		c.mu.Lock()
		if time.Since(started) >= policy.longWait {
			for _, region := range awaited {
				waitedLongFor[region] = true
			}
		}
	}
	for region := range waitedLongFor {
		q.byRegion[region].patience.CountLongWait()
	}
}

// mayEndSoon reports whether a call that began at callStarted has reason to wait for a region.
func (r *reconcile) mayEndSoon(region string, callStarted time.Time, policy waitPolicy) bool {
	state := r.regions[region]
	if r.hasEnded(region) && !policy.forRepeatedPasses {
		return false
	}
	if state.result != nil && state.result.State == regional.Waiting {
		// A change that this call has made may be quick. A balancer that was pending before is known to be busy.
		return !state.changedAt.Before(callStarted) && !state.result.Wait.Long
	}
	return state.isRunning || r.isDue(region)
}

// dryRunBriefly is LoadBalancer.dryRun within the limits of a call's waiting. It returns false if it gave up.
func (q *queues) dryRunBriefly(ctx context.Context, r *reconcile) (finishedInTime bool) {
	for _, name := range r.activeRegions() {
		if region := q.byRegion[name]; region != nil && !region.patience.MayWait() {
			return false
		}
	}
	ctx, cancel := context.WithTimeout(ctx, maxCallWait)
	defer cancel()
	q.lb.dryRun(ctx, r)
	if ctx.Err() == nil {
		return true
	}
	for _, name := range r.activeRegions() {
		if region := q.byRegion[name]; region != nil && r.errorIn(name) != nil {
			region.patience.CountLongWait()
		}
	}
	return false
}
