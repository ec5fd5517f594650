// Package transport carries the requests for one service of one region. It
// bounds their time, size and rate, repeats those that are safe to repeat, and
// fails fast while the service is down.
package transport

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"
)

const (
	maxAttempts = 3
	firstRetry  = 100 * time.Millisecond
	// A page of 1,000 servers is about 3 MiB.
	maxBody = 32 << 20
)

var (
	errTimeout  = errors.New("no answer")
	errTooLarge = fmt.Errorf("the reply is larger than %d MiB", maxBody>>20)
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
	// Down says that the attempt counts against the service.
	Down bool
}

// Options configures a Transport. Limiter and Observe may be nil.
type Options struct {
	Region, Service string
	// Root is the service's version document. Requests may go to its origin only.
	Root *url.URL
	Base http.RoundTripper

	ReadTimeout, RequestTimeout time.Duration
	Limiter                     *rate.Limiter
	Observe                     func(context.Context, Attempt)
}

// Transport is an http.RoundTripper. Replies are read whole before they are returned.
type Transport struct {
	opts    Options
	breaker breaker
}

// New returns a Transport.
func New(opts Options) *Transport { return &Transport{opts: opts} }

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := t.admit(req); err != nil {
		CloseBody(req)
		return nil, err
	}

	ctx, cancel := t.withDeadline(req)
	defer cancel()
	for n := 1; ; n++ {
		if err := t.awaitTurn(ctx); err != nil {
			CloseBody(req)
			return nil, err
		}
		resp, err := t.send(ctx, req, n > 1)
		fault, again := t.faultOf(resp, err), false
		switch {
		case req.Context().Err() != nil: // The caller left, which says nothing about the service.
		case fault == nil:
			t.markUp(ctx, true)
		default:
			open := t.markDown(ctx, resp, fault)
			again = !open && safe(req) && t.awaitRetry(ctx, n)
		}
		if again {
			continue
		}
		if errors.Is(fault, errNotTheService) {
			return nil, fault
		}
		return resp, err
	}
}

// admit returns why a request may not be sent, and starts a probe if one is due.
func (t *Transport) admit(req *http.Request) error {
	if err := t.checkOrigin(req.URL); err != nil {
		return err
	}
	probe, err := t.breaker.admit()
	if probe {
		go t.probe(t.probeRequest(req))
	}
	return err
}

// awaitRetry pauses after the nth attempt, and reports whether another may follow.
func (t *Transport) awaitRetry(ctx context.Context, n int) bool {
	delay := firstRetry<<(n-1) + rand.N(firstRetry/2)
	return n < maxAttempts && fits(ctx, max(delay, t.breaker.held())) && sleep(ctx, delay) == nil
}

// CloseBody does what a RoundTripper owes a request that it does not send.
func CloseBody(req *http.Request) {
	if req.Body != nil {
		_ = req.Body.Close()
	}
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
			return fmt.Errorf("%w for %s: the %s service asked for that with Retry-After",
				ErrPaused, wait.Round(time.Second), t.opts.Service)
		}
		if err := sleep(ctx, wait); err != nil {
			return err
		}
	}
	if t.opts.Limiter != nil {
		// As in fits, the wait may take half of the time that is left.
		deadline, _ := ctx.Deadline()
		ctx, cancel := context.WithTimeout(ctx, time.Until(deadline)/2)
		defer cancel()
		if err := t.opts.Limiter.Wait(ctx); err != nil {
			return fmt.Errorf("waiting under rate-limit-qps: %w", err)
		}
	}
	return nil
}

func (t *Transport) send(ctx context.Context, req *http.Request, retry bool) (*http.Response, error) {
	start := time.Now()
	resp, err := t.opts.Base.RoundTrip(req.WithContext(ctx))
	if err == nil {
		err = buffer(resp)
	}
	attempt := Attempt{Request: req, Retry: retry, Duration: time.Since(start)}
	if err != nil {
		resp, err = nil, cmp.Or(context.Cause(ctx), err)
		attempt.Err = err
	} else {
		attempt.Status = resp.StatusCode
	}
	attempt.Down = req.Context().Err() == nil && t.faultOf(resp, err) != nil
	if t.opts.Observe != nil {
		t.opts.Observe(ctx, attempt)
	}
	return resp, err
}

// buffer reads the body now, so that the timeout and the retries cover it too.
func buffer(resp *http.Response) error {
	wire := resp.Body
	defer func() { _ = wire.Close() }()
	body, err := io.ReadAll(io.LimitReader(wire, maxBody+1))
	if err != nil {
		return fmt.Errorf("the reply was cut off: %w", err)
	}
	if len(body) > maxBody {
		return errTooLarge
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return nil
}

var errNotTheService = errors.New("a 404 that is not JSON, so from a proxy or a wrong URL")

// faultOf returns what an attempt shows to be wrong with the service as a whole.
// A 500 is not that: Nova gives it for single servers in a cell that is down.
func (t *Transport) faultOf(resp *http.Response, err error) error {
	if err != nil {
		return err
	}
	switch resp.StatusCode {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return fmt.Errorf("%d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	case http.StatusNotFound:
		// Callers of gophercloud take any 404 for "deleted", so such a one must not reach them.
		if speaksJSON(t.opts.Service) && !strings.Contains(resp.Header.Get("Content-Type"), "json") {
			return errNotTheService
		}
	}
	return nil
}

// speaksJSON is false for the likes of Swift and Glance, whose own 404s are HTML.
func speaksJSON(service string) bool {
	return service == "compute" || service == "network" || service == "load-balancer" || service == "identity"
}

func (t *Transport) markUp(ctx context.Context, proven bool) {
	if t.breaker.succeeded(proven) {
		t.logger(ctx).Info("OpenStack service answers again")
	}
}

func (t *Transport) markDown(ctx context.Context, resp *http.Response, fault error) (open bool) {
	if resp != nil {
		t.breaker.hold(retryAfter(resp.Header))
	}
	open, opened := t.breaker.failed(fault, errors.Is(fault, errTimeout) || errors.Is(fault, errTooLarge))
	if opened {
		t.logger(ctx).Error(fault, "OpenStack service is unreachable")
	}
	return open
}

func (t *Transport) logger(ctx context.Context) logr.Logger {
	return logr.FromContextOrDiscard(ctx).WithValues("region", t.opts.Region, "service", t.opts.Service)
}

// probeRequest prefers the refused read itself, since a proxy may well serve
// the version document of a service that is down.
func (t *Transport) probeRequest(refused *http.Request) *http.Request {
	req := refused.Clone(AsRead(context.WithoutCancel(refused.Context()), time.Now()))
	if !safe(refused) || !isRead(refused) {
		req.Method, req.URL = http.MethodGet, t.opts.Root
		req.Body, req.GetBody, req.ContentLength = nil, nil, 0
	}
	return req
}

// probe outlives the caller who was refused, by read-timeout at most.
func (t *Transport) probe(req *http.Request) {
	defer t.breaker.probed()
	ctx, cancel := t.withDeadline(req)
	defer cancel()
	resp, err := t.send(ctx, req, false) //nolint:bodyclose // send has closed the connection's body
	fault := t.faultOf(resp, err)
	// Some clouds hide the version document, so any 404 for it shows life.
	hidden := req.URL == t.opts.Root && errors.Is(fault, errNotTheService)
	if fault == nil || hidden {
		t.markUp(ctx, false)
	} else {
		t.markDown(ctx, resp, fault)
	}
}

func safe(req *http.Request) bool {
	return req.Method == http.MethodGet || req.Method == http.MethodHead
}
