// Package cache holds values for a bounded time, and merges concurrent loads.
package cache

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
)

var errAbandoned = errors.New("the caller who started the load has left")

// Map is safe for concurrent use. It runs nothing in the background: expired
// values are dropped by later calls.
type Map[V any] struct {
	ttl   time.Duration
	loads singleflight.Group

	mu      sync.Mutex
	entries map[string]entry[V]
	sweepAt time.Time
}

type entry[V any] struct {
	value   V
	expires time.Time
}

// New returns a Map that keeps each value for ttl.
func New[V any](ttl time.Duration) *Map[V] {
	return &Map[V]{ttl: ttl, entries: map[string]entry[V]{}}
}

// Peek returns the value for key, if there is one.
func (m *Map[V]) Peek(key string) (value V, ok bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if e, ok := m.entries[key]; m.sweep().Before(e.expires) && ok {
		return e.value, true
	}
	return value, false
}

// Put stores a value.
func (m *Map[V]) Put(key string, value V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.entries[key] = entry[V]{value, m.sweep().Add(m.ttl)}
}

// Delete forgets a value.
func (m *Map[V]) Delete(key string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.entries, key)
}

// Len returns the number of values, of which some may have expired lately.
func (m *Map[V]) Len() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sweep()
	return len(m.entries)
}

func (m *Map[V]) sweep() (now time.Time) {
	if now = time.Now(); now.After(m.sweepAt) {
		maps.DeleteFunc(m.entries, func(_ string, e entry[V]) bool { return !now.Before(e.expires) })
		m.sweepAt = now.Add(m.ttl / 4)
	}
	return now
}

// Get returns the value for key, and loads it if there is none. Errors are not kept.
func (m *Map[V]) Get(ctx context.Context, key string, load func(context.Context) (V, error)) (V, error) {
	var zero V
	for ctx.Err() == nil {
		if value, ok := m.Peek(key); ok {
			return value, nil
		}
		loaded := m.loads.DoChan(key, func() (any, error) {
			value, err := load(ctx)
			if err == nil {
				m.Put(key, value)
			} else if ctx.Err() != nil {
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
	return zero, context.Cause(ctx)
}
