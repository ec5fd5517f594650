package routes

import (
	"context"
	"hash/crc32"
)

// gate is a semaphore whose wait ends with the context.
type gate chan struct{}

func (g gate) do(ctx context.Context, work func() error) error {
	select {
	case g <- struct{}{}:
		defer func() { <-g }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// locks keeps our own updates of one whole list apart. Revisions alone do not:
// Neutron can accept two simultaneous updates of a port that name the same one.
type locks [32]gate

func newLocks() *locks {
	var l locks
	for i := range l {
		l[i] = make(gate, 1)
	}
	return &l
}

// of returns the lock of a port or router, which some others share.
func (l *locks) of(id string) gate { return l[crc32.ChecksumIEEE([]byte(id))%uint32(len(l))] }
