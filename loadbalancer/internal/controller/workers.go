package controller

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/workqueue"
)

// newQueue returns a queue whose pause after a failure doubles from first to longest.
func newQueue[T comparable](first, longest time.Duration) workqueue.TypedRateLimitingInterface[T] {
	return workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[T](first, longest))
}

// workerLimit returns how many workers may run at once, and a channel that is closed when that number changes.
type workerLimit func() (workers int, changed <-chan struct{})

func atMost(workers int) workerLimit {
	return func() (int, <-chan struct{}) { return workers, nil }
}

// serve calls work for each item of a queue, each time in a goroutine of its own. The queue never
// gives one item to two workers at once. When ctx ends, serve shuts the queue down, and waits for the workers.
func serve[T comparable](ctx context.Context, queue workqueue.TypedInterface[T], limit workerLimit, work func(context.Context, T)) {
	context.AfterFunc(ctx, queue.ShutDown)
	var running sync.WaitGroup
	defer running.Wait()
	var busy atomic.Int64
	oneHasEnded := make(chan struct{}, 1)
	for {
		if workers, changed := limit(); busy.Load() >= int64(workers) {
			select {
			case <-oneHasEnded:
			case <-changed:
			}
			continue
		}
		item, isShutDown := queue.Get()
		if isShutDown || ctx.Err() != nil {
			return
		}
		busy.Add(1)
		running.Go(func() {
			work(ctx, item)
			queue.Done(item)
			busy.Add(-1)
			signal(oneHasEnded)
		})
	}
}

// signal wakes the reader of a channel that has room for one value. It never waits.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// semaphore admits as many holders as its capacity. Unlike a sync.Mutex, it lets a fake clock advance while someone waits.
type semaphore chan struct{}

func (s semaphore) acquire() { s <- struct{}{} }
func (s semaphore) release() { <-s }
