package controller

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/regionstack/regionstack/loadbalancer/internal/pass"
	"github.com/regionstack/regionstack/loadbalancer/internal/regional"
	"github.com/regionstack/regionstack/loadbalancer/internal/rollout"
)

// service is all that this process holds for one Service. What matters is stored
// in OpenStack or on the Service, so this can be lost at any time.
type service struct {
	uid  types.UID
	name types.NamespacedName

	// turn admits one sync at a time, so that patches cannot overtake each other. It guards the fields of this block.
	turn semaphore
	view view
	sent sentEvents
	// applied is the answer, with the informer's copy, that the view was last brought up to.
	applied *hookAnswer
	// announced is what an event has last reported.
	announced callEnd
	// idleSince is when we found that there is nothing to do for the Service. It is zero while there is.
	idleSince time.Time

	// hooks is the latest answer, or nil.
	hooks atomic.Pointer[hookAnswer]
	// toDelete is the copy of the last call to delete. That work must go on even if the Service has gone.
	toDelete atomic.Pointer[corev1.Service]

	// mu guards the rest, which only this file uses. It is never held during a request.
	mu sync.Mutex
	// call is the framework's latest. cleanedUpFor is the same once that call's deletion is done.
	call, cleanedUpFor *call
	// decision is the latest. Its State also has the passes that have started or finished since.
	decision rollout.Decision
	memories map[string]*regional.Memory
}

// call is what the framework has asked for. It never changes.
type call struct {
	cluster    string
	isDeletion bool
}

// callEnd is how the work for a call has ended.
type callEnd struct {
	call      *call
	hasFailed bool
}

// hookAnswer is what the program's functions have made of one version of a Service. It never changes.
type hookAnswer struct {
	goal rollout.Goal
	err  error
}

func (a *hookAnswer) hasFailed() bool { return a.err != nil }

func newService(svc *corev1.Service) *service {
	return &service{uid: svc.UID, name: nameOf(svc), turn: make(semaphore, 1), sent: sentEvents{}, memories: map[string]*regional.Memory{}}
}

// lastCall returns the framework's latest call, and whether that is a deletion which is done.
func (s *service) lastCall() (_ *call, isCleanedUp bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.call, s.call == s.cleanedUpFor
}

var errSuperseded = errors.New("the Service has changed since this work began")

// checkGoal returns an error if the work for a goal is no longer wanted. It needs the Service's turn.
func (s *service) checkGoal(goal *rollout.Goal) error {
	if last, _ := s.lastCall(); s.view.goal != goal || last.isDeletion != goal.IsDeletion || !s.idleSince.IsZero() {
		return errSuperseded
	}
	return nil
}

func (s *service) lastDecision() rollout.Decision {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.decision
}

// decide makes the next decision. It takes the snapshot under the lock, so whoever
// changes the evidence, and then looks at the last decision, misses none.
func (s *service) decide(snapshot func() rollout.Snapshot) rollout.Decision {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := rollout.Next(s.decision.State, snapshot())
	s.decision = next
	s.decision.Annotations, s.decision.Status = nil, nil // Only this sync has a use for them.
	return next
}

func (s *service) noteCleanedUp(c *call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleanedUpFor, s.decision = c, rollout.Decision{State: s.decision.State.Emptied()}
}

func (s *service) leaveGauges() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.decision.Standing, s.decision.Report.StuckIn = nil, nil
}

func (s *service) updateState(change func(rollout.State) rollout.State) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.decision.State = change(s.decision.State)
}

// startPass takes a region's pass out of the latest decision. It returns false if that has none.
func (s *service) startPass(region string) (_ rollout.Pass, _ *regional.Memory, isDue bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	d := &s.decision
	i := slices.IndexFunc(d.Passes, func(p rollout.Pass) bool { return p.Region == region })
	if i < 0 {
		return rollout.Pass{}, nil, false
	}
	p := d.Passes[i]
	d.Passes = slices.Concat(d.Passes[:i], d.Passes[i+1:])
	d.State = d.State.Started(p)
	if s.memories[region] == nil {
		s.memories[region] = &regional.Memory{}
	}
	return p, s.memories[region], true
}

// finishPass takes in a result. Before anyone can decide on it, whenAgain says when the next
// pass is due, or zero. It is given what was pending before the pass, and what is now.
func (s *service) finishPass(p rollout.Pass, result pass.Result, whenAgain func(before, now rollout.Pending) time.Time) {
	s.updateState(func(before rollout.State) rollout.State {
		after := before.Finished(p, result, time.Now())
		if !after.IsFor(p.Goal()) {
			return after
		}
		return after.RepeatAt(p.Region, whenAgain(before.Pending(p.Region), after.Pending(p.Region)))
	})
}

// pause starts no more passes, and has every region read again when the work goes on.
func (s *service) pause() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.decision.Passes = nil
	s.decision.State = s.decision.State.WithoutResults()
}

// registry holds the Services that the framework has called us for. The zero value is empty.
type registry struct {
	mu    sync.Mutex
	byUID map[types.UID]*service
}

func (r *registry) get(uid types.UID) *service {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byUID[uid]
}

func (r *registry) has(uid string) bool { return r.get(types.UID(uid)) != nil }

func (r *registry) all() []*service {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.byUID))
}

// enrol notes a call. The framework repeats a deletion until it is done, and those calls count as one.
func (r *registry) enrol(cluster string, svc *corev1.Service, isDeletion bool) *service {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byUID == nil {
		r.byUID = map[types.UID]*service{}
	}
	if r.byUID[svc.UID] == nil {
		r.byUID[svc.UID] = newService(svc)
	}
	s := r.byUID[svc.UID]
	if isDeletion {
		s.toDelete.Store(svc.DeepCopy())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case !isDeletion:
		s.call = &call{cluster: cluster}
	case s.call == nil || !s.call.isDeletion:
		s.call = &call{cluster: cluster, isDeletion: true}
	}
	return s
}

// forget drops a Service, unless there has been a call since this one.
func (r *registry) forget(s *service, last *call) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if latest, _ := s.lastCall(); latest == last && r.byUID[s.uid] == s {
		delete(r.byUID, s.uid)
	}
}
