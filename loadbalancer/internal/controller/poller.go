package controller

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/loadbalancer/internal/rollout"
)

const (
	// The pause between two polls is a quarter of the time that a balancer has been pending, within these limits.
	minPollPause   = 500 * time.Millisecond
	maxPollPause   = 30 * time.Second
	stuckPollPause = 2 * time.Minute
	// maxFirstPollPause limits the pause after a change of ours, which follows how long changes take in the region.
	maxFirstPollPause = 3 * time.Second
	// If more balancers than this are in the same status, one list serves them all.
	maxPolledSingly = 2
	minListPause    = time.Second
)

// poller decides when the Services that wait for a pending balancer in one region
// get their next pass. That pass reads the balancer, so a few need no other
// polling. If many wait, the poller lists the balancers that are still pending,
// and only the others get a pass.
type poller struct {
	// list returns the IDs of the balancers that have a status.
	list func(ctx context.Context, neutron bool, status lbaas.Status) (map[string]bool, error)
	// requeue makes a Service's next pass due.
	requeue func(types.UID)
	// added wakes run, since a new poll may be due before the one that it sleeps for.
	added chan struct{}

	mu      sync.Mutex
	batches map[pollKey]*pollBatch
	// firstPause is a little less than the last change of ours took.
	firstPause time.Duration
}

// pollKey is the same for the balancers that one list can serve.
type pollKey struct {
	neutron bool
	status  lbaas.Status
}

type pollBatch struct {
	waiters map[types.UID]*waiter
	// due is the earliest time at which a waiter is due.
	due      time.Time
	listedAt time.Time
}

type waiter struct {
	balancer rollout.Pending
	due      time.Time
}

func newPoller(list func(context.Context, bool, lbaas.Status) (map[string]bool, error), requeue func(types.UID)) *poller {
	return &poller{list: list, requeue: requeue, added: make(chan struct{}, 1), batches: map[pollKey]*pollBatch{}, firstPause: minPollPause}
}

// watch has a Service requeued once, when its balancer may have stopped being pending.
func (p *poller) watch(uid types.UID, balancer rollout.Pending) {
	p.mu.Lock()
	defer p.mu.Unlock()
	key := pollKey{balancer.Neutron, balancer.Status}
	w := &waiter{balancer, nextPoll(balancer, p.firstPause, time.Now())}
	batch := p.batches[key]
	if batch == nil {
		batch = &pollBatch{waiters: map[types.UID]*waiter{}, due: w.due}
		p.batches[key] = batch
	}
	batch.waiters[uid] = w
	batch.due = earlier(batch.due, w.due)
	signal(p.added)
}

// learnChangeTime notes that a change was over after this time. It may have ended
// sooner, so the next first poll comes a little earlier.
func (p *poller) learnChangeTime(took time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.firstPause = min(max(took*9/10, minPollPause), maxFirstPollPause)
}

// nextPoll returns when a balancer that is pending now is to be polled.
func nextPoll(b rollout.Pending, firstPause time.Duration, now time.Time) time.Time {
	age := now.Sub(b.Since)
	if b.IsStuck() {
		return now.Add(stuckPollPause)
	}
	pause := min(max(age/4, minPollPause), maxPollPause)
	if b.IsOurChange {
		pause = max(pause, firstPause-age)
	}
	return now.Add(pause)
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func (p *poller) run(ctx context.Context) {
	for ctx.Err() == nil {
		key, due, isAnyWaiting := p.nextBatch()
		var timer <-chan time.Time
		if isAnyWaiting {
			timer = time.After(time.Until(due))
		}
		select {
		case <-timer:
			for _, uid := range p.poll(ctx, key) {
				p.requeue(uid)
			}
		case <-p.added:
		case <-ctx.Done():
		}
	}
}

// nextBatch returns the batch that is due first.
func (p *poller) nextBatch() (key pollKey, due time.Time, isAnyWaiting bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for k, batch := range p.batches {
		at := batch.due
		if notBefore := batch.listedAt.Add(minListPause); at.Before(notBefore) {
			at = notBefore
		}
		if !isAnyWaiting || at.Before(due) {
			key = k
			due = at
			isAnyWaiting = true
		}
	}
	return key, due, isAnyWaiting
}

// poll returns the Services of a batch that need a pass now.
func (p *poller) poll(ctx context.Context, key pollKey) (due []types.UID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	batch := p.batches[key]
	asked := time.Now()
	var stillPending map[string]bool
	isListed := false
	if len(batch.waiters) > maxPolledSingly {
		p.mu.Unlock()
		var err error
		stillPending, err = p.list(ctx, key.neutron, key.status)
		p.mu.Lock()
		isListed = err == nil // If the list fails, the passes read the balancers singly, and report what is wrong.
		batch.listedAt = time.Now()
	}

	now := time.Now()
	batch.due = now.Add(stuckPollPause)
	for uid, w := range batch.waiters {
		// The list says nothing about a balancer that became pending after it was asked for.
		isCovered := isListed && !w.balancer.Since.After(asked)
		hasJustGotStuck := !w.balancer.IsStuck() && now.Sub(w.balancer.Since) >= rollout.StuckAfter // It takes a pass to report that.
		needsPass := !w.due.After(now)
		if isCovered {
			needsPass = !stillPending[w.balancer.ID] || hasJustGotStuck
			w.due = nextPoll(w.balancer, p.firstPause, now)
		}
		if needsPass {
			delete(batch.waiters, uid)
			due = append(due, uid)
		} else {
			batch.due = earlier(batch.due, w.due)
		}
	}
	if len(batch.waiters) == 0 {
		delete(p.batches, key)
	}
	return due
}
