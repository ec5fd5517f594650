package controller

import (
	"context"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
)

const (
	hookWorkers = 4
	// editDelay lets the index take in the Nodes' changes that came before an edit. Otherwise a
	// Service could move to a region whose Nodes have just failed.
	editDelay = 2 * gatherTime
)

// hookQueue calls the program's functions outside the sync, so that a failover never waits for one.
type hookQueue struct {
	*shared
	due workqueue.TypedRateLimitingInterface[types.UID]
	// requestSync has a Service's next steps decided.
	requestSync func(types.UID)
}

func newHookQueue(sh *shared, requestSync func(types.UID)) *hookQueue {
	return &hookQueue{shared: sh, due: newQueue[types.UID](firstRetry, longestRetry), requestSync: requestSync}
}

func (q *hookQueue) run(ctx context.Context) { serve(ctx, q.due, atMost(hookWorkers), q.work) }

// answerFor returns the answer for a call and the informer's copy of its Service. If there is none yet, it asks for one and
// returns nil. Each copy gets an answer of its own, so the same answer as last time means that the Service has not changed.
func (q *hookQueue) answerFor(s *service, c *call, svc *corev1.Service) *hookAnswer {
	if last := s.hooks.Load(); last != nil {
		asked := last.goal
		sameCall := asked.Cluster.Name == c.cluster && asked.IsDeletion == c.isDeletion
		switch {
		case sameCall && asked.Service == svc:
			return last
		case sameCall && sameUsersPart(asked.Service, svc) && maps.Equal(asked.Service.Labels, svc.Labels):
			asked.Service = svc
			reused := &hookAnswer{asked, last.err}
			s.hooks.CompareAndSwap(last, reused) // A newer answer brings a sync of its own.
			return reused
		}
	}
	q.due.AddAfter(s.uid, editDelay)
	return nil
}

func (q *hookQueue) work(_ context.Context, uid types.UID) {
	s := q.services.get(uid)
	if s == nil {
		q.due.Forget(uid)
		return
	}
	c, _ := s.lastCall()
	svc, _ := q.newest(s)
	if svc == nil {
		return
	}
	answer := q.askHooks(c, svc)
	s.hooks.Store(answer)
	q.requestSync(uid)

	if answer.err != nil {
		q.due.AddRateLimited(uid)
		return
	}
	q.due.Forget(uid)
	if cfg, _ := q.config(); cfg.ResyncPeriod > 0 {
		q.due.AddAfter(uid, cfg.ResyncPeriod) // A function may depend on more than the Service.
	}
}
