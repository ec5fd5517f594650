package instances

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	cloudprovider "k8s.io/cloud-provider"

	"github.com/regionstack/regionstack/internal/cache"
	"github.com/regionstack/regionstack/internal/patience"
	"github.com/regionstack/regionstack/regions"
)

// The Node controllers ask about one Node after another. If each call waited
// for a slow region, the Nodes of healthy regions would queue up behind them.
//
// So a lookup runs in a goroutine, and its caller waits only while the region's
// budget lasts. After that the caller gets an error, the lookup goes on, and
// its answer is kept until the controller asks again.

const (
	// longWait is the unit of a budget. Shorter waits are free.
	longWait = time.Second
	// budgetRefill is the time in which a budget regains one long wait.
	budgetRefill = 10 * time.Second

	// lateLifecycleTTL is several passes of the lifecycle controller. It is
	// short because Nodes are deleted and tainted on these answers.
	lateLifecycleTTL = 30 * time.Second
	// lateTTL is longer than the 5 minutes between status passes, and than the
	// node controller's longest back-off of 1,000 seconds.
	lateTTL = 20 * time.Minute
)

// longWaitsInARow is the size of each loop's budget. Loops that cover all Nodes
// get enough to wait for the list of a large project in a healthy region.
var longWaitsInARow = [purposeCount]int{checkLifecycle: 3, initialise: 3, updateStatus: 15, locate: 15}

var errStillRunning = errors.New("OpenStack is slow to answer, so the lookup goes on in the background; a later call gets its result")

// background runs the lookups that their callers may stop waiting for.
type background struct {
	// budgets has the key nil for Nodes that may be in several regions.
	budgets [purposeCount]map[*regions.Region]*patience.Budget

	mu      sync.Mutex
	running map[string]*job
	// late holds the jobs that ended while no caller was waiting.
	late [purposeCount]*cache.Map[*job]
}

// job is one run of a lookup. Equal calls share it.
type job struct {
	// done is closed when answer and err are set.
	done   chan struct{}
	answer answer
	err    error
	// waiters is guarded by background.mu.
	waiters int
}

func newBackground(all []*regions.Region) *background {
	b := &background{running: map[string]*job{}}
	for why := range purposeCount {
		b.budgets[why] = map[*regions.Region]*patience.Budget{nil: patience.New(longWaitsInARow[why], budgetRefill)}
		for _, r := range all {
			b.budgets[why][r] = patience.New(longWaitsInARow[why], budgetRefill)
		}
		b.late[why] = cache.New[*job](lateTTL)
	}
	b.late[checkLifecycle] = cache.New[*job](lateLifecycleTTL)
	return b
}

// key holds everything that the answer depends on. So a Node that registers
// again, or gets another label, never receives an answer meant for its former self.
func (l lookup) key() string {
	return strings.Join([]string{
		l.method, strconv.Itoa(int(l.purpose)), l.nodeName, l.nodeUID, l.bootID,
		l.ref.id.String(), l.ref.serverID, l.ref.label, l.ref.project, strconv.FormatBool(l.abandoned),
	}, "\x00")
}

type resolveFunc func(context.Context, lookup) (answer, error)

// run returns the result of a lookup if it comes in time, or else the result of
// the last equal lookup that came too late, or else an error. expected are the
// regions in which the server is likely to be.
func (b *background) run(ctx context.Context, l lookup, expected []*regions.Region, resolve resolveFunc) (answer, error) {
	key := l.key()
	b.mu.Lock()
	late, hasLate := b.late[l.purpose].Peek(key)
	b.late[l.purpose].Delete(key)
	// The status pass always starts a new lookup. Its late answers are minutes
	// old, and the next pass needs one too.
	if hasLate && late.isConclusive() && l.purpose != updateStatus {
		b.mu.Unlock()
		return late.answer, late.err
	}
	current := b.running[key]
	if current == nil {
		current = b.start(context.WithoutCancel(ctx), key, l, resolve)
	}
	current.waiters++
	b.mu.Unlock()

	var region *regions.Region
	if len(expected) == 1 {
		region = expected[0]
	}
	switch {
	case b.wait(ctx, current, b.budgets[l.purpose][region]):
		return current.answer, current.err
	case hasLate:
		return late.answer, late.err
	case ctx.Err() != nil:
		return answer{}, context.Cause(ctx)
	case region != nil:
		return answer{}, withRegion(region, errStillRunning)
	}
	return answer{}, &regions.Error{Err: fmt.Errorf("one of the regions %q: %w", expected, errStillRunning)}
}

// isConclusive reports whether the job found the server, or proved that it is gone.
func (j *job) isConclusive() bool {
	return j.err == nil || errors.Is(j.err, cloudprovider.InstanceNotFound)
}

// start runs a lookup in a goroutine. The caller holds b.mu.
func (b *background) start(ctx context.Context, key string, l lookup, resolve resolveFunc) *job {
	j := &job{done: make(chan struct{})}
	b.running[key] = j
	go func() {
		j.answer, j.err = resolve(ctx, l)
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.running, key)
		if j.waiters == 0 {
			b.late[l.purpose].Put(key, j)
		}
		close(j.done)
	}()
	return j
}

// wait waits for a job while the budget lasts, and reports whether the job has ended.
func (b *background) wait(ctx context.Context, j *job, budget *patience.Budget) bool {
	for !j.hasEnded() && ctx.Err() == nil && budget.MayWait() {
		select {
		case <-j.done:
		case <-ctx.Done():
		case <-time.After(longWait):
			budget.CountLongWait()
		}
	}
	// Under the lock, the job has either ended or will see that this caller has left.
	b.mu.Lock()
	defer b.mu.Unlock()
	j.waiters--
	return j.hasEnded()
}

func (j *job) hasEnded() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

// discard drops the late answer to a call that the caches have answered.
func (b *background) discard(l lookup) {
	if late := b.late[l.purpose]; late.Len() > 0 {
		late.Delete(l.key())
	}
}
