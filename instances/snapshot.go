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

// snapshotTTL counts from a list's last page.
const snapshotTTL = 30 * time.Second

// snapshot is the result of listing a whole project. The list runs beside its
// callers, because it may rightly take longer than they should wait.
type snapshot[T any] struct {
	mu sync.Mutex
	// value is nil without a list. As a cache, it lets go of an old one even if no call comes.
	value   *cache.Map[T]
	expires time.Time
	// done is closed when the list that is under way ends. It is nil if none is.
	done    chan struct{}
	started time.Time
}

func (s *snapshot[T]) get() (value T, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.value == nil {
		return value, false
	}
	return s.value.Peek("")
}

// due reports whether refresh would list.
func (s *snapshot[T]) due() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.dueLocked()
}

func (s *snapshot[T]) dueLocked() bool { return s.done == nil && !time.Now().Before(s.expires) }

// refresh starts a list, unless one is under way or has ended lately, well or badly.
func (s *snapshot[T]) refresh(ctx context.Context, list func(context.Context) (T, error)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.dueLocked() {
		return
	}
	s.done, s.started = make(chan struct{}), time.Now()
	go func() {
		value, err := list(ctx)
		s.mu.Lock()
		defer s.mu.Unlock()
		if err == nil || ctx.Err() == nil && !errors.Is(err, transport.ErrPaused) {
			s.value, s.expires = cache.New[T](snapshotTTL), time.Now().Add(snapshotTTL)
		}
		if err == nil {
			s.value.Put("", value)
		} else {
			klog.FromContext(ctx).V(2).Info("Reading one by one, since the project could not be listed", "reason", err)
		}
		close(s.done)
		s.done = nil
	}()
}

// await waits a little for a list that is under way. The controllers are
// serial, so all waits for one list together stay within readTimeout. The
// context that it returns is for the single read that follows: if the list has
// not come, the wait is taken from that read's time.
func (s *snapshot[T]) await(ctx context.Context, readTimeout time.Duration) context.Context {
	s.mu.Lock()
	done, left := s.done, time.Until(s.started.Add(readTimeout))
	s.mu.Unlock()
	if done == nil || left <= 0 {
		return ctx
	}
	start := time.Now()
	select {
	case <-done:
	case <-ctx.Done():
	case <-time.After(min(left, readTimeout/3)):
		return transport.AsRead(ctx, start)
	}
	return ctx
}
