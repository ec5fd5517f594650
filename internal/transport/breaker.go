package transport

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/regionstack/regionstack/internal/errkind"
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
// is down or has asked for a pause, or because the request's URL hangs.
var ErrPaused = errors.New("requests are paused")

// paused makes err look like the answer that has caused the pause. If that was
// no answer at all, it looks like a 503. So code for gophercloud tries again.
func paused(err, cause error) error {
	status := http.StatusServiceUnavailable
	if answered, ok := errors.AsType[statusFault](cause); ok {
		status = int(answered)
	}
	return errkind.With(err, errkind.Status(status))
}

// breaker remembers that a service or a URL is failing. Its zero value is closed.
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

// admit returns an error that names the subject while the breaker is open. If
// probe is true, the caller must start a probe, which calls probed when it ends.
func (b *breaker) admit(subject string) (probe bool, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	forgotten := !b.probing && now.Sub(b.failedAt) > memory
	if !b.open || forgotten {
		return false, nil
	}
	if !b.probing && !now.Before(b.nextProbe) && !now.Before(b.heldUntil) {
		b.probing = true
		probe = true
	}
	// The old fault is not wrapped, or this request would seem to have timed out itself.
	return probe, paused(fmt.Errorf("%w until %s answers again; the last one ended with: %s", ErrPaused, subject, b.fault.Error()), b.fault)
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
	wasOpen = b.open
	b.open = false
	b.failures = 0
	if proven {
		b.pause = 0
	}
	return wasOpen
}

// failed counts a failure. It reports whether the breaker is open, and whether this failure opened it.
func (b *breaker) failed(fault error, openAtOnce bool) (open, opened bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	b.failures++
	b.fault = fault
	b.failedAt = now
	opened = !b.open && (openAtOnce || b.failures >= failuresToOpen)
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

func (b *breaker) lastFault() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.fault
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
