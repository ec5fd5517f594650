package loadbalancer

import (
	"context"
	"time"

	"github.com/regionstack/regionstack/loadbalancer/internal/regional"
)

// Without Run there are no queues, and each call does the work itself. It waits a
// little for a pending balancer, and otherwise leaves the rest to the next call.

// inlineTurn is how long one call may go on with changes, before other Services get the framework's worker.
const inlineTurn = 10 * time.Second

// inlinePauses are those between the polls for one change. They add up to maxCallWait.
var inlinePauses = []time.Duration{250 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond, 500 * time.Millisecond, 500 * time.Millisecond}

// workInline makes passes for the current reconcile until none is due. Regions
// run at the same time, so that one that is down delays no other.
func (c *coordinator) workInline(ctx context.Context) {
	r := c.current
	turnEnds := time.Now().Add(inlineTurn)
	// polls counts, for each region, the polls since its last write.
	polls := map[string]int{}

	// Each goroutine does its slow part without the lock, and sends what must then be done under it.
	finished := make(chan func())
	running := 0
	spawn := func(slowPart func() (underLock func())) {
		running++
		go func() { finished <- slowPart() }()
	}
	pollLater := func(region string, wait regional.Wait) {
		if wait.StartedChange {
			polls[region] = 0
		}
		canWait := r.access != regional.DryRun && wait.Status != "" && !wait.Long
		hasTime := polls[region] < len(inlinePauses) && time.Now().Before(turnEnds)
		if !canWait || !hasTime || r.hasEnded(region) {
			return
		}
		pause := inlinePauses[polls[region]]
		polls[region]++
		spawn(func() func() {
			sleep(ctx, pause)
			return func() { r.markDueIfWaiting(region) }
		})
	}

	for {
		for _, region := range r.dueRegions() {
			p := c.startPass(r, region, turnEnds)
			spawn(func() func() {
				result := c.lb.reconcilers[region].Reconcile(ctx, p.request)
				return func() {
					if c.finishPass(ctx, p, result) && result.State == regional.Waiting {
						pollLater(region, result.Wait)
					}
				}
			})
		}
		if running == 0 {
			return
		}
		c.mu.Unlock()
		underLock := <-finished
		c.mu.Lock()
		running--
		underLock()
	}
}

// sleep ends early if ctx does.
func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
