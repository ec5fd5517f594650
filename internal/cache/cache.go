// Package cache holds values for a bounded time, and merges concurrent loads.
package cache

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"
	"weak"

	"golang.org/x/sync/singleflight"
)

var errAbandoned = errors.New("the caller who started the load has left")

// Map is safe for concurrent use. While it holds values, a timer drops those
// that have expired. The timer does not keep the Map alive, so nothing needs closing.
type Map[V any] struct {
	ttl   time.Duration
	loads singleflight.Group

	mu sync.Mutex
	// entries is nil unless a sweep is due.
	entries map[string]entry[V]
	// loading holds the number of the running load that may store each key.
	loading map[string]uint64
	started uint64
}

type entry[V any] struct {
	value   V
	expires time.Time
}

// New returns a Map that keeps each value for ttl.
func New[V any](ttl time.Duration) *Map[V] {
	return &Map[V]{ttl: ttl, loading: map[string]uint64{}}
}

// Peek returns the value for key, if there is one.
func (m *Map[V]) Peek(key string) (value V, ok bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if e, ok := m.entries[key]; ok && time.Now().Before(e.expires) {
		return e.value, true
	}
	return value, false
}

// Put stores a value. A load that is running does not replace it.
func (m *Map[V]) Put(key string, value V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.put(key, value)
}

func (m *Map[V]) put(key string, value V) {
	delete(m.loading, key)
	if m.entries == nil {
		m.entries = map[string]entry[V]{}
		m.sweepLater()
	}
	m.entries[key] = entry[V]{value, time.Now().Add(m.ttl)}
}

// Delete forgets a value. A load that is running serves only those who already wait for it.
func (m *Map[V]) Delete(key string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.entries, key)
	delete(m.loading, key)
	m.loads.Forget(key)
}

// Len returns the number of values, of which some may have expired lately.
func (m *Map[V]) Len() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.entries)
}

func (m *Map[V]) sweepLater() {
	self := weak.Make(m)
	time.AfterFunc(m.ttl/4, func() {
		if m := self.Value(); m != nil {
			m.sweep()
		}
	})
}

func (m *Map[V]) sweep() {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(m.entries, func(_ string, e entry[V]) bool { return !now.Before(e.expires) })
	if len(m.entries) == 0 {
		m.entries = nil // A map never shrinks.
		return
	}
	m.sweepLater()
}

// Get returns the value for key, and loads it if there is none. Errors are not kept.
// If ctx has ended, it still returns a value that is there, but loads none.
func (m *Map[V]) Get(ctx context.Context, key string, load func(context.Context) (V, error)) (V, error) {
	var zero V
	for {
		if value, ok := m.Peek(key); ok {
			return value, nil
		}
		if ctx.Err() != nil {
			return zero, context.Cause(ctx)
		}
		loaded := m.loads.DoChan(key, func() (any, error) {
			value, err := m.fill(ctx, key, load)
			if err != nil && ctx.Err() != nil {
				err = errAbandoned // Those who still wait try again.
			}
			return value, err
		})
		select {
		case result := <-loaded:
			if !errors.Is(result.Err, errAbandoned) {
				value, _ := result.Val.(V)
				return value, result.Err
			}
		case <-ctx.Done():
		}
	}
}

// fill loads a value, and stores it unless Put or Delete came meanwhile.
func (m *Map[V]) fill(ctx context.Context, key string, load func(context.Context) (V, error)) (V, error) {
	m.mu.Lock()
	m.started++
	number := m.started
	m.loading[key] = number
	m.mu.Unlock()

	value, err := load(ctx)

	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.loading[key] != number:
	case err == nil:
		m.put(key, value)
	default:
		delete(m.loading, key)
	}
	return value, err
}
