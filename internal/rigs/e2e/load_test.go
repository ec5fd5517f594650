//go:build e2e && linux

package e2e_test

import (
	"context"
	"sync"
	"testing"
	"time"
)

// maxRounds bounds every loop of requests.
const maxRounds = 20_000

// tally is what became of a loop of requests.
type tally struct {
	sent, failed int
	// firstFailure and lastFailure are when the first and the last round with a failed request began.
	firstFailure, lastFailure time.Time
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
	running.Go(func() {
		ticker := time.NewTicker(period)
		defer ticker.Stop()
		for number := 0; number < maxRounds && ctx.Err() == nil; number++ {
			running.Go(func() {
				began := time.Now()
				sent, answered := round(number)
				l.add(began, sent, answered)
			})
			<-ticker.C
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

// requestPeriod gives 20 requests a second.
const requestPeriod = 50 * time.Millisecond

// startRequests asks port 80 of these addresses in turn, from the Internet.
func (c *realCluster) startRequests(t *testing.T, addresses ...string) *load {
	return startLoad(t, requestPeriod, func(number int) (sent, answered int) {
		return 1, len(c.client.Get(httpURL(addresses[number%len(addresses)], 80), 1))
	})
}

func (l *load) add(began time.Time, sent, answered int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tally.sent += sent
	l.tally.failed += sent - answered
	if answered < sent && began.After(l.tally.lastFailure) {
		l.tally.lastFailure = began
	}
	if isFirst := l.tally.firstFailure.IsZero() || began.Before(l.tally.firstFailure); answered < sent && isFirst {
		l.tally.firstFailure = began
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
