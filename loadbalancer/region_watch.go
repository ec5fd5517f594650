package loadbalancer

import (
	"context"
	"maps"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
)

const (
	// memberPollPeriod is how often a region is asked which pools are down, if a Service's status depends on that.
	memberPollPeriod = 4 * time.Second
	// probePeriod is how often the same is asked of a region that has Services, while any of its APIs is
	// down. Balancers that need no change cause no request, so the metrics would not show that Octavia is down too.
	probePeriod = time.Minute
)

// regionWatch asks one region for its members' health, with one list for all Services.
type regionWatch struct {
	// services counts those that have an address here, and polling those of them that need downPools.
	services, polling atomic.Int32
	// lastRequest is when the region was last sent a pass or a list.
	lastRequest atomic.Pointer[time.Time]
	// downPools holds the IDs of the pools whose members are all down. It is nil while that is not known.
	downPools atomic.Pointer[map[string]bool]
}

func (w *regionWatch) noteRequest() { w.lastRequest.Store(new(time.Now())) }

func (w *regionWatch) isDueAProbe() bool {
	last := w.lastRequest.Load()
	return w.services.Load() > 0 && (last == nil || time.Since(*last) >= probePeriod)
}

// watchRegion runs until ctx ends.
func (q *queues) watchRegion(ctx context.Context, region *regionQueue) {
	w := q.lb.evidence.regions[region.name]
	defer w.downPools.Store(nil)
	wait.NonSlidingUntilWithContext(ctx, func(ctx context.Context) {
		isPolled := w.polling.Load() > 0
		isProbed := w.isDueAProbe() && region.reconciler.HasOutage()
		if !isPolled {
			w.downPools.Store(nil)
		}
		if !isPolled && !isProbed {
			return
		}
		w.noteRequest()
		down, err := region.reconciler.DownPools(ctx)
		if err != nil { // That is no evidence, so the last answer stands.
			klog.FromContext(ctx).V(2).Info("Cannot ask for the health of members", "region", region.name, "err", err)
			return
		}
		if !isPolled {
			return
		}
		if old := w.downPools.Swap(&down); old == nil || !maps.Equal(*old, down) {
			q.followUps.Add(followUp{"", checkHealth})
		}
	}, memberPollPeriod)
}
