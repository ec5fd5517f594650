package transport

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"
)

const (
	failuresToOpen = 3
	firstPause     = time.Second
	maxPause       = 30 * time.Second
	// Failures this old are forgotten, so that a rare caller is not refused
	// for an outage that ended long ago.
	memory = 2 * maxPause
	// A longer Retry-After is more likely a mistake than a wish.
	maxHold = 5 * time.Minute
)

// ErrPaused is in the error of a request that was not sent, because the service
// is down or has asked for a pause.
var ErrPaused = errors.New("requests are paused")

// breaker remembers that a service is failing. Its zero value is closed.
type breaker struct {
	mu        sync.Mutex
	open      bool
	probing   bool
	failures  int
	fault     error
	failedAt  time.Time
	pause     time.Duration
	nextProbe time.Time
	heldUntil time.Time
}

// admit returns an error while the breaker is open. If probe is true, the
// caller must start a probe, which calls probed when it ends.
func (b *breaker) admit() (probe bool, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	if !b.open || !b.probing && now.Sub(b.failedAt) > memory {
		return false, nil
	}
	if !b.probing && !now.Before(b.nextProbe) && !now.Before(b.heldUntil) {
		b.probing, probe = true, true
	}
	// The old fault is text only: it is not this request's timeout.
	return probe, fmt.Errorf("%w until the service answers again; the last one ended with: %s", ErrPaused, b.fault.Error())
}

func (b *breaker) probed() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.probing = false
}

// succeeded closes the breaker and reports whether it was open. Only a
// caller's own request is proof enough to make the next pause short again.
func (b *breaker) succeeded(proven bool) (wasOpen bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	wasOpen, b.open, b.failures = b.open, false, 0
	if proven {
		b.pause = 0
	}
	return wasOpen
}

// failed counts a failure. A costly one opens the breaker at once.
func (b *breaker) failed(fault error, costly bool) (open, opened bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	b.failures++
	b.fault, b.failedAt = fault, now
	opened = !b.open && (costly || b.failures >= failuresToOpen)
	b.open = b.open || opened
	// Requests that fail together lengthen the pause once.
	if b.open && !now.Before(b.nextProbe) {
		b.pause = min(max(2*b.pause, firstPause), maxPause)
		b.nextProbe = now.Add(b.pause)
	}
	return b.open, opened
}

// hold keeps every request back for d.
func (b *breaker) hold(d time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if until := time.Now().Add(min(d, maxHold)); until.After(b.heldUntil) {
		b.heldUntil = until
	}
}

// held returns what is left of a hold.
func (b *breaker) held() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	return max(time.Until(b.heldUntil), 0)
}

func retryAfter(h http.Header) time.Duration {
	value := h.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(value); err == nil {
		return time.Until(at)
	}
	return 0
}
