package transport

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"
)

// A read can time out while its service is well: Nova never answers for a server
// whose cell hangs. This file tells that from a service that is frozen, and
// pauses only the URL that hangs.

// lifeCheck finds out whether the service answers while a read is waiting.
type lifeCheck struct {
	// stop cancels the check, or keeps it from starting.
	stop            func()
	versionAnswered atomic.Bool
}

// scheduleLifeCheck starts a check when a read has waited for half of
// read-timeout. For other requests it does nothing.
func (t *Transport) scheduleLifeCheck(ctx context.Context, req *http.Request) *lifeCheck {
	check := &lifeCheck{stop: func() {}}
	if !isSingleRead(req) || t.isVersionRequest(req) {
		return check
	}
	lastSent := t.sent.Load()
	// The check must end as cancelled when the read times out, so it does not inherit the deadline.
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	timer := time.AfterFunc(t.opts.Limits().ReadTimeout/2, func() { t.checkForLife(ctx, req, lastSent, check) })
	check.stop = func() {
		timer.Stop()
		cancel()
	}
	return check
}

// checkForLife asks for the version document, which costs the service next to
// nothing. If that is answered, it asks for something that a proxy cannot serve.
// It sends neither if a request that was sent after lastSent has been answered.
func (t *Transport) checkForLife(ctx context.Context, read *http.Request, lastSent uint64, check *lifeCheck) {
	select {
	case t.checking <- struct{}{}:
		defer func() { <-t.checking }()
	case <-ctx.Done():
	}
	if ctx.Err() != nil || t.answeredAfter(lastSent) || t.breaker.held() > 0 {
		return
	}
	if t.sendProbe(ctx, t.versionRequest(ctx, read)).fault != nil {
		return
	}
	check.versionAnswered.Store(true)
	if req, ok := nilIDRequest(ctx, read); ok && t.sendProbe(ctx, req).fault == nil {
		t.markUp(ctx, false)
	}
}

func (t *Transport) recordAnswer(number uint64) {
	for {
		last := t.lastAnswered.Load()
		if last >= number || t.lastAnswered.CompareAndSwap(last, number) {
			return
		}
	}
}

// answeredAfter reports whether the service has answered a request that was sent
// after the one with this number. Answers to earlier requests prove nothing,
// since the service may have frozen in between.
func (t *Transport) answeredAfter(number uint64) bool { return t.lastAnswered.Load() > number }

// hungBreaker returns the breaker of a read whose URL is paused, or nil.
func (t *Transport) hungBreaker(req *http.Request) *breaker {
	if t.hungURLs.Len() == 0 || !isSingleRead(req) {
		return nil
	}
	b, _ := t.hungURLs.Peek(req.URL.RequestURI())
	return b
}

func (t *Transport) pauseURL(ctx context.Context, req *http.Request, fault error) {
	b := cmp.Or(t.hungBreaker(req), &breaker{})
	if _, opened := b.failed(fault, true); opened {
		t.logger(ctx).Error(fault, "One OpenStack resource does not answer, though its service does", "path", req.URL.Path)
	}
	t.hungURLs.Put(req.URL.RequestURI(), b)
}

func (t *Transport) resumeURL(req *http.Request) {
	if t.hungBreaker(req) != nil {
		t.hungURLs.Delete(req.URL.RequestURI())
	}
}

// admitURL returns an error while the request's URL is paused, and starts a probe of it if one is due.
func (t *Transport) admitURL(req *http.Request) error {
	b := t.hungBreaker(req)
	if b == nil {
		return nil
	}
	b.hold(t.breaker.held()) // The probe must obey the service's Retry-After.
	probe, err := b.admit("this URL")
	if probe {
		go t.probeURL(b, req.Clone(probeContext(req)))
	}
	return err
}

// probeURL repeats a read that hung, and resumes its URL if it is answered.
func (t *Transport) probeURL(b *breaker, req *http.Request) {
	defer b.probed()
	ctx, cancel := t.withDeadline(req)
	defer cancel()
	got := t.send(ctx, req)
	switch {
	case got.fault == nil:
		t.resumeURL(req)
	case errors.Is(got.fault, ErrTimeout):
		t.pauseURL(ctx, req, got.fault)
		got.Down = false
	default:
		t.pauseURL(ctx, req, got.fault)
		t.markDown(ctx, got, false)
	}
	t.observe(ctx, got)
}
