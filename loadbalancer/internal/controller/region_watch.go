package controller

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/regionstack/regionstack/loadbalancer/internal/rollout"
)

const (
	// idlePollPeriod is how often a region with Services is asked for balancers in ERROR and for pools that are down.
	idlePollPeriod = 2 * time.Minute
	// troubledPollPeriod replaces it while a balancer is in ERROR, or one of the region's APIs is down.
	troubledPollPeriod = time.Minute
	// failoverPollPeriod replaces it for the pools, if their health can take an address out of a status.
	failoverPollPeriod = 4 * time.Second
)

// regionWatch asks each region for its balancers' health, with the same lists for all Services.
type regionWatch struct {
	*shared
	// changed is called when a region gives another answer.
	changed func()

	mu sync.Mutex
	// polls is replaced, and never changed.
	polls map[string]rollout.Poll
}

func (w *regionWatch) latest() map[string]rollout.Poll {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.polls
}

// run watches one region until ctx ends. A list that fails is no evidence, so the last answer then stands.
func (w *regionWatch) run(ctx context.Context, region string) {
	reconciler := w.reconcilers[region]
	logger := klog.FromContext(ctx).V(2).WithValues("region", region)
	askedAt := time.Now()
	hasHadOutage := false // since askedAt
	backups := backupWatch{ask: reconciler.HasOnlyBackupsLeft, inUse: map[string]bool{}}
	wait.NonSlidingUntilWithContext(ctx, func(ctx context.Context) {
		poll, demand := w.latest()[region], w.demandOn(region)
		period := idlePollPeriod
		hasHadOutage = hasHadOutage || reconciler.HasOutage()
		if len(poll.InError) > 0 || hasHadOutage {
			period = troubledPollPeriod
		}
		isDue := demand.HasAddress && time.Since(askedAt) >= period
		if isDue {
			askedAt, hasHadOutage = time.Now(), false
			if ids, err := reconciler.BalancersInError(ctx); err != nil {
				logger.Info("Cannot ask for the balancers in ERROR", "err", err)
			} else {
				for id := range ids {
					_, ids[id] = poll.InError[id]
				}
				poll.InError = ids
			}
		}
		if !demand.HasMonitors {
			poll.DownPools = nil
		} else if isDue || demand.MayFailOver {
			if ids, err := reconciler.DownPools(ctx); err != nil {
				logger.Info("Cannot ask for the health of members", "err", err)
			} else {
				if err := backups.askNext(ctx, demand.PoolsWithBackups); err != nil {
					logger.Info("Cannot ask for the health of members", "err", err)
				}
				maps.Copy(ids, backups.inUse)
				poll.DownPools = ids
			}
		}
		before := w.store(region, poll)
		hasNews := !maps.Equal(before.DownPools, poll.DownPools) || !maps.Equal(before.InError, poll.InError)
		// A first answer that is empty matters only to a Service whose condition still shows a failure, from before a restart.
		if isFirstAnswer := !reflect.DeepEqual(before, poll); hasNews || (isFirstAnswer && demand.HasOutage) {
			w.changed()
		}
	}, failoverPollPeriod)
}

// demandOn sums up how the Services stand in a region. MayFailOver counts only those with monitors.
func (w *regionWatch) demandOn(region string) (sum rollout.Standing) {
	for _, s := range w.services.all() {
		for _, standing := range s.lastDecision().Standing {
			if standing.Region == region {
				sum.HasAddress = sum.HasAddress || standing.HasAddress
				sum.HasOutage = sum.HasOutage || standing.HasOutage
				sum.HasMonitors = sum.HasMonitors || standing.HasMonitors
				sum.MayFailOver = sum.MayFailOver || (standing.HasMonitors && standing.MayFailOver)
				sum.PoolsWithBackups = append(sum.PoolsWithBackups, standing.PoolsWithBackups...)
			}
		}
	}
	return sum
}

func (w *regionWatch) store(region string, poll rollout.Poll) (before rollout.Poll) {
	w.mu.Lock()
	defer w.mu.Unlock()
	before = w.polls[region]
	next := map[string]rollout.Poll{}
	maps.Copy(next, w.polls)
	next[region] = poll
	w.polls = next
	return before
}

// backupWatch finds the pools whose backup members are in use. No list shows that, so it asks for one pool at each poll, in turn.
type backupWatch struct {
	ask    func(ctx context.Context, poolID string) (bool, error)
	lastID string
	inUse  map[string]bool
}

func (w *backupWatch) askNext(ctx context.Context, poolIDs []string) error {
	maps.DeleteFunc(w.inUse, func(id string, _ bool) bool { return !slices.Contains(poolIDs, id) })
	if len(poolIDs) == 0 {
		return nil
	}
	slices.Sort(poolIDs)
	w.lastID = poolIDs[(slices.Index(poolIDs, w.lastID)+1)%len(poolIDs)]
	isInUse, err := w.ask(ctx, w.lastID)
	if err != nil {
		return err
	}
	delete(w.inUse, w.lastID)
	if isInUse {
		w.inUse[w.lastID] = true
	}
	return nil
}
