package controller

import (
	"cmp"
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/pass"
	"github.com/regionstack/regionstack/loadbalancer/internal/rollout"
)

const (
	defaultWorkers = 10
	// A region that fails is retried after firstRetry, and then after twice as long each time.
	firstRetry   = 5 * time.Second
	longestRetry = 5 * time.Minute
)

// regionQueue makes the passes in one region. Each region has its own workers, so a slow one delays no other.
type regionQueue struct {
	*syncer
	region string
	// due holds the Services whose latest decision has a pass here.
	due     workqueue.TypedInterface[types.UID]
	backOff workqueue.TypedRateLimiter[types.UID]
	poller  *poller
	// requestSync has a Service's next steps decided.
	requestSync func(types.UID)
}

func newRegionQueue(sy *syncer, region string, requestSync func(types.UID)) *regionQueue {
	q := &regionQueue{
		syncer: sy, region: region, requestSync: requestSync,
		due:     workqueue.NewTyped[types.UID](),
		backOff: workqueue.NewTypedItemExponentialFailureRateLimiter[types.UID](firstRetry, longestRetry),
	}
	q.poller = newPoller(sy.reconcilers[region].BalancersInStatus, q.repeatNow)
	return q
}

func (q *regionQueue) run(ctx context.Context) {
	var polling sync.WaitGroup
	defer polling.Wait()
	polling.Go(func() { q.poller.run(ctx) })
	serve(ctx, q.due, func() (int, <-chan struct{}) {
		cfg, changed := q.config()
		return cmp.Or(cfg.ByRegion[q.region].Workers, defaultWorkers), changed
	}, q.work)
}

// work makes one pass for a Service, if one is still due.
func (q *regionQueue) work(ctx context.Context, uid types.UID) {
	s := q.services.get(uid)
	if s == nil {
		return
	}
	p, memory, isDue := s.startPass(q.region)
	if !isDue {
		return
	}
	if p.IsFirst {
		q.backOff.Forget(uid)
	}
	started := time.Now()
	result := q.makePass(ctx, s, p, memory)
	s.finishPass(p, result, func(before, now rollout.Pending) time.Time {
		if ourChangeHasEnded := before.IsOurChange && now.Since != before.Since; ourChangeHasEnded {
			q.poller.learnChangeTime(started.Sub(before.Since))
		}
		return q.whenAgain(uid, result, now)
	})
	if p.IsUpdate && result.ChangedMembers && result.State != pass.Waiting && result.Err == nil {
		q.send(p.Request.Service, event{corev1.EventTypeNormal, findings.Updated, "Updated the members of load balancer " + result.BalancerID})
	}
	q.requestSync(uid)
}

// whenAgain returns when the next pass is due after a result. It returns zero if there is no need, or if the poller will say.
func (q *regionQueue) whenAgain(uid types.UID, result pass.Result, pending rollout.Pending) time.Time {
	switch {
	case result.State == pass.Waiting && result.Wait.Status == "":
		return time.Now()
	case result.State == pass.Waiting:
		q.poller.watch(uid, pending)
	case result.Err != nil:
		return time.Now().Add(q.backOff.When(uid))
	default:
		q.backOff.Forget(uid)
	}
	return time.Time{}
}

func (q *regionQueue) forget(uid types.UID) { q.backOff.Forget(uid) }

// repeatNow is for the poller.
func (q *regionQueue) repeatNow(uid types.UID) {
	s := q.services.get(uid)
	if s == nil {
		return
	}
	s.updateState(func(state rollout.State) rollout.State {
		if result, _ := state.Result(q.region); result.State != pass.Waiting {
			return state // Another pass has come first.
		}
		return state.RepeatAt(q.region, time.Now())
	})
	q.requestSync(uid)
}
