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

// answerFor returns the answer for a call and the newest version of its Service. If there is none yet, it asks for one and returns nil.
func (q *hookQueue) answerFor(s *service, c *call, svc *corev1.Service) *hookAnswer {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hooks != nil {
		asked := s.hooks.goal
		sameCall := asked.Cluster.Name == c.cluster && asked.IsDeletion == c.isDeletion
		if sameCall && sameUsersPart(asked.Service, svc) && maps.Equal(asked.Service.Labels, svc.Labels) {
			if asked.Service != svc {
				asked.Service = svc
				s.hooks = &hookAnswer{asked, s.hooks.err}
			}
			return s.hooks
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
	svc, _ := q.newest(s, c)
	if svc == nil {
		return
	}
	answer := q.askHooks(c, svc)
	s.mu.Lock()
	s.hooks = answer
	s.mu.Unlock()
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

// newest returns the informer's copy of a Service. For one that has gone it returns the call's copy, which only a deletion has.
func (sh *shared) newest(s *service, c *call) (_ *corev1.Service, hasGone bool) {
	if svc := sh.kube.cachedService(s.name); hasUID(svc, s.uid) {
		return svc, false
	}
	return c.svc, true
}
