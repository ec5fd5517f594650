// Package keylock has locks that can be held across requests: a waiter obeys its context.
package keylock

import (
	"context"
	"sync"
)

// Set has a lock for every key, and takes memory only for those that are held.
// The zero value is ready to use.
type Set struct {
	// held has a channel for each key, which is closed on release.
	held sync.Map
}

// Lock waits until key is free, or ctx ends.
func (s *Set) Lock(ctx context.Context, key string) (unlock func(), err error) {
	mine := make(chan struct{})
	for {
		theirs, taken := s.held.LoadOrStore(key, mine)
		if !taken {
			return func() {
				s.held.Delete(key)
				close(mine)
			}, nil
		}
		select {
		case <-theirs.(chan struct{}):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}
