package instances

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"github.com/regionstack/regionstack/internal/cache"
	"github.com/regionstack/regionstack/internal/transport"
)

// listTTL is how long a list is used, counted from its last page.
const listTTL = 30 * time.Second

// projectList holds the latest list of a project's servers or ports. Lists run
// in the background, because a large one takes longer than a caller should wait.
type projectList[T any] struct {
	timing listTiming

	mu sync.Mutex
	// value is nil before the first list. It is a cache with one key, so that an
	// old list is freed even if no further call comes.
	value *cache.Map[T]
	// nextList is the earliest time for another list.
	nextList time.Time
	// done is closed when the list that is under way ends. It is nil if none is.
	done    chan struct{}
	started time.Time
}

func (l *projectList[T]) get() (value T, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.value == nil {
		return value, false
	}
	return l.value.Peek("")
}

// needsRefresh reports whether refresh would start a list.
func (l *projectList[T]) needsRefresh() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.needsRefreshLocked()
}

func (l *projectList[T]) needsRefreshLocked() bool {
	return l.done == nil && !time.Now().Before(l.nextList)
}

// refresh starts a list, unless one is under way or has ended within listTTL.
// A list that failed is not repeated any sooner.
func (l *projectList[T]) refresh(ctx context.Context, list func(context.Context) (T, error)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.needsRefreshLocked() {
		return
	}
	l.done = make(chan struct{})
	l.started = time.Now()
	go func() {
		value, err := list(ctx)
		l.mu.Lock()
		defer l.mu.Unlock()
		// A list that was cancelled or never sent may be tried again at once.
		interrupted := err != nil && (ctx.Err() != nil || errors.Is(err, transport.ErrPaused))
		if !interrupted {
			l.value = cache.New[T](listTTL)
			l.nextList = time.Now().Add(listTTL)
		}
		if err == nil {
			l.value.Put("", value)
			l.timing.recordList(time.Since(l.started))
		} else {
			klog.FromContext(ctx).V(2).Info("Reading one by one, since the project could not be listed", "reason", err)
		}
		close(l.done)
		l.done = nil
	}()
}

// await waits a little for a list that is under way. The controllers are
// serial, so all waits for one list together stay within readTimeout.
//
// The context that it returns is for the single read that follows. If the list
// has not come, the wait is taken from that read's time, so that the caller is
// held up for one readTimeout at most. A detached lookup holds up no caller, and
// its read keeps the full time, which a slow region needs.
func (l *projectList[T]) await(ctx context.Context, readTimeout time.Duration, detached bool) context.Context {
	l.mu.Lock()
	done := l.done
	left := time.Until(l.started.Add(readTimeout))
	l.mu.Unlock()
	if done == nil || left <= 0 {
		return ctx
	}
	start := time.Now()
	select {
	case <-done:
	case <-ctx.Done():
	case <-time.After(min(left, readTimeout/3)):
		if !detached {
			return transport.AsRead(ctx, start)
		}
	}
	return ctx
}
