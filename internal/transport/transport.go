// Package transport carries the requests for one service of one region. It
// bounds their time, size and rate, repeats those that are safe to repeat, and
// fails fast while the service is down, or while one of its URLs hangs.
package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"

	"github.com/regionstack/regionstack/internal/cache"
	"github.com/regionstack/regionstack/internal/errkind"
)

const (
	maxAttempts = 3
	firstRetry  = 100 * time.Millisecond
	// A page of 1,000 servers is about 3 MiB.
	maxBody = 32 << 20
)

var (
	// ErrTimeout is in the error of a request that was not answered in time.
	ErrTimeout = errors.New("no answer")
	// ErrTooLarge is the error of a request whose reply exceeds the limit.
	ErrTooLarge = fmt.Errorf("the reply is larger than %d MiB", maxBody>>20)
)

// Attempt describes one request that was sent.
type Attempt struct {
	Request *http.Request
	// Retry is true for every attempt of a request but its first.
	Retry bool
	// Status is zero if no whole reply came, and Err then says why.
	Status   int
	Err      error
	Duration time.Duration
	// Down says that the service as a whole failed. It is false if the caller
	// left, if the reply was too large, or if only this URL hangs.
	Down bool
}

// Limits are those of a Transport's requests.
type Limits struct {
	ReadTimeout, RequestTimeout time.Duration
	// QPS is zero for no limit.
	QPS   float64
	Burst int
}

// Options configures a Transport. Observe may be nil.
type Options struct {
	Region, Service string
	// Root is the service's version document. Requests may go to its origin only.
	Root *url.URL
	Base http.RoundTripper

	// Limits is asked for each request, since the config can change.
	Limits  func() Limits
	Observe func(context.Context, Attempt)
}

// Transport is an http.RoundTripper. Replies are read whole before they are returned.
type Transport struct {
	opts    Options
	breaker breaker
	limiter atomic.Pointer[rate.Limiter]
	// hungURLs holds a breaker for each URL whose read timed out while the service was alive.
	hungURLs *cache.Map[*breaker]
	// checking admits one check for life at a time.
	checking chan struct{}

	// sent numbers the requests. lastAnswered is the highest number that the
	// service has answered, apart from requests for its version document.
	sent, lastAnswered atomic.Uint64
}

// New returns a Transport.
func New(opts Options) *Transport {
	return &Transport{opts: opts, hungURLs: cache.New[*breaker](memory + opts.Limits().ReadTimeout), checking: make(chan struct{}, 1)}
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := t.admit(req); err != nil {
		return nil, NotSent(req, err)
	}

	ctx, cancel := t.withDeadline(req)
	defer cancel()
	for n := 1; ; n++ {
		if err := t.awaitTurn(ctx); err != nil {
			return nil, NotSent(req, err)
		}
		got, mayRetry := t.attempt(ctx, req, n > 1)
		if mayRetry && safe(req) && t.awaitRetry(ctx, n) {
			continue
		}
		if errors.Is(got.fault, errNotTheService) {
			return nil, got.fault
		}
		return got.resp, got.Err
	}
}

// attempt sends a caller's request once, and tells the breakers how it went.
func (t *Transport) attempt(ctx context.Context, req *http.Request, retry bool) (got result, mayRetry bool) {
	check := t.scheduleLifeCheck(ctx, req)
	got = t.send(ctx, req)
	check.stop()
	got.Retry = retry

	readTimedOut := isSingleRead(req) && errors.Is(got.fault, ErrTimeout)
	switch {
	case req.Context().Err() != nil: // The caller left, which says nothing about the service.
	case got.fault == nil:
		t.markUp(ctx, true)
		t.resumeURL(req)
	case readTimedOut && t.answeredAfter(got.number):
		t.pauseURL(ctx, req, got.fault)
		got.Down = false
	case readTimedOut && check.versionAnswered.Load():
		// A proxy may serve the version document of a dead service, so this
		// timeout still counts towards the failures in a row.
		t.pauseURL(ctx, req, got.fault)
		got.Down = t.markDown(ctx, got, false)
	default:
		open := t.markDown(ctx, got, errors.Is(got.fault, ErrTimeout))
		mayRetry = !open
	}
	t.observe(ctx, got)
	return got, mayRetry
}

// admit returns why a request may not be sent, and starts a probe if one is due.
func (t *Transport) admit(req *http.Request) error {
	if err := t.checkOrigin(req.URL); err != nil {
		return err
	}
	probe, err := t.breaker.admit("the service")
	if probe {
		go t.probeService(t.serviceProbeFor(req))
	}
	if err != nil {
		return err
	}
	return t.admitURL(req)
}

// awaitRetry pauses after the nth attempt, and reports whether another may follow.
func (t *Transport) awaitRetry(ctx context.Context, n int) bool {
	delay := firstRetry<<(n-1) + rand.N(firstRetry/2)
	return n < maxAttempts && fits(ctx, max(delay, t.breaker.held())) && sleep(ctx, delay) == nil
}

// NotSent returns the error for a request that a RoundTripper does not send, and closes its body.
func NotSent(req *http.Request, cause error) error {
	if req.Body != nil {
		_ = req.Body.Close()
	}
	return errkind.With(cause, errkind.ErrNotSent)
}

// checkOrigin keeps tokens and passwords from following a redirect or a link.
func (t *Transport) checkOrigin(u *url.URL) error {
	if !SameOrigin(u, t.opts.Root) {
		return fmt.Errorf("refusing to send credentials to %s://%s: the %s endpoint is %s",
			u.Scheme, u.Host, t.opts.Service, t.opts.Root.Redacted())
	}
	return nil
}

// SameOrigin reports whether two URLs have one scheme, host and port.
func SameOrigin(a, b *url.URL) bool {
	port := func(u *url.URL) string {
		if u.Scheme == "https" {
			return cmp.Or(u.Port(), "443")
		}
		return cmp.Or(u.Port(), "80")
	}
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && port(a) == port(b)
}

// awaitTurn waits out Retry-After and the rate limit, unless that would take
// most of the time that the request has.
func (t *Transport) awaitTurn(ctx context.Context) error {
	if err := context.Cause(ctx); err != nil {
		return err // The time was spent elsewhere, as on a login, so the service is not to blame.
	}
	if wait := t.breaker.held(); wait > 0 {
		if !fits(ctx, wait) {
			return paused(fmt.Errorf("%w for %s: the %s service asked for that with Retry-After",
				ErrPaused, wait.Round(time.Second), t.opts.Service), t.breaker.lastFault())
		}
		if err := sleep(ctx, wait); err != nil {
			return err
		}
	}
	if limiter := t.currentLimiter(); limiter != nil {
		// As in fits, the wait may take half of the time that is left.
		deadline, _ := ctx.Deadline()
		ctx, cancel := context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
		if err := limiter.Wait(ctx); err != nil {
			return errkind.With(fmt.Errorf("waiting under rate-limit-qps: %w", err), errkind.Status(http.StatusServiceUnavailable))
		}
	}
	return nil
}

// currentLimiter returns nil if there is no limit.
func (t *Transport) currentLimiter() *rate.Limiter {
	limits := t.opts.Limits()
	if limits.QPS == 0 {
		return nil
	}
	old := t.limiter.Load()
	if old == nil || old.Limit() != rate.Limit(limits.QPS) || old.Burst() != limits.Burst {
		t.limiter.CompareAndSwap(old, rate.NewLimiter(rate.Limit(limits.QPS), limits.Burst))
	}
	return t.limiter.Load()
}

func (t *Transport) markUp(ctx context.Context, proven bool) {
	if t.breaker.succeeded(proven) {
		t.logger(ctx).Info("OpenStack service answers again")
	}
}

// markDown counts a failure of the service, and reports whether its breaker is open now.
func (t *Transport) markDown(ctx context.Context, got result, openAtOnce bool) (open bool) {
	if got.resp != nil {
		t.breaker.hold(retryAfter(got.resp.Header))
	}
	open, opened := t.breaker.failed(got.fault, openAtOnce)
	if opened {
		t.logger(ctx).Error(got.fault, "OpenStack service is unreachable")
	}
	return open
}

func (t *Transport) logger(ctx context.Context) logr.Logger {
	return logr.FromContextOrDiscard(ctx).WithValues("region", t.opts.Region, "service", t.opts.Service)
}

func safe(req *http.Request) bool {
	return req.Method == http.MethodGet || req.Method == http.MethodHead
}
