//go:build e2e && linux

package e2e_test

import (
	"context"
	"sync"
	"testing"
	"time"
)

// maxRounds bounds every loop of requests.
const maxRounds = 5000

// tally is what became of a loop of requests.
type tally struct {
	sent, failed int
	// lastFailure is when the last round with a failed request began.
	lastFailure time.Time
}

// load is a loop of requests that runs beside the test.
type load struct {
	mu    sync.Mutex
	tally tally
	// stop ends the loop, and returns once every request has ended.
	stop func() tally
}

// startLoad begins a round of requests in every period, whether or not the last has ended. round returns how many it sent, and how many were answered.
func startLoad(t *testing.T, period time.Duration, round func(number int) (sent, answered int)) *load {
	l := &load{}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	// Requests to a dead site take seconds to fail. This limits how many can pile up.
	slots := make(chan struct{}, 12)
	running.Go(func() {
		for number := 0; number < maxRounds && ctx.Err() == nil; number++ {
			slots <- struct{}{}
			running.Go(func() {
				began := time.Now()
				sent, answered := round(number)
				l.add(began, sent, answered)
				<-slots
			})
			time.Sleep(period)
		}
	})
	l.stop = func() tally {
		cancel()
		running.Wait()
		return l.now()
	}
	t.Cleanup(func() { l.stop() })
	return l
}

func (l *load) add(began time.Time, sent, answered int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tally.sent += sent
	l.tally.failed += sent - answered
	if answered < sent && began.After(l.tally.lastFailure) {
		l.tally.lastFailure = began
	}
}

func (l *load) now() tally {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.tally
}

// awaitMore returns once so many more requests have ended.
func (l *load) awaitMore(t *testing.T, requests int) {
	t.Helper()
	goal := l.now().sent + requests
	await(t, "more requests", func() bool { return l.now().sent >= goal })
}
