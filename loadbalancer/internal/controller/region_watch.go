package controller

import (
	"context"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
)

const (
	// monitorPollPeriod is how often a region is asked which pools are down, if a Service's status depends on that.
	monitorPollPeriod = 4 * time.Second
	// probePeriod is how often the same is asked of a region that has Services, while any of its APIs is
	// down. Balancers that need no change cause no request, so the metrics would not show that Octavia is down too.
	probePeriod = time.Minute
)

// regionWatch asks each region for its members' health, with one list for all Services.
type regionWatch struct {
	*shared
	// changed is called when a region gives another answer.
	changed func()

	mu sync.Mutex
	// down is rollout.Evidence.DownPools. It is replaced, and never changed.
	down map[string]map[string]bool
}

func (w *regionWatch) downPools() map[string]map[string]bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.down
}

// run watches one region until ctx ends.
func (w *regionWatch) run(ctx context.Context, region string) {
	askedAt := time.Now()
	wait.NonSlidingUntilWithContext(ctx, func(ctx context.Context) {
		hasAddresses, needsMonitors := w.demandOn(region)
		isProbeDue := hasAddresses && time.Since(askedAt) >= probePeriod && w.reconcilers[region].HasOutage()
		if !needsMonitors {
			w.store(region, nil)
		}
		if !needsMonitors && !isProbeDue {
			return
		}
		askedAt = time.Now()
		down, err := w.reconcilers[region].DownPools(ctx)
		if err != nil { // That is no evidence, so the last answer stands.
			klog.FromContext(ctx).V(2).Info("Cannot ask for the health of members", "region", region, "err", err)
		} else if needsMonitors && w.store(region, down) {
			w.changed()
		}
	}, monitorPollPeriod)
}

func (w *regionWatch) demandOn(region string) (hasAddresses, needsMonitors bool) {
	for _, s := range w.services.all() {
		for _, standing := range s.lastDecision().Standing {
			if standing.Region == region {
				hasAddresses = hasAddresses || standing.HasAddress
				needsMonitors = needsMonitors || standing.NeedsMonitors
			}
		}
	}
	return hasAddresses, needsMonitors
}

// store takes a region's answer. With nil, it forgets the last one.
func (w *regionWatch) store(region string, down map[string]bool) (differs bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if old, wasKnown := w.down[region]; wasKnown == (down != nil) && maps.Equal(old, down) {
		return false
	}
	next := map[string]map[string]bool{}
	maps.Copy(next, w.down)
	next[region] = down
	if down == nil {
		delete(next, region)
	}
	w.down = next
	return true
}
