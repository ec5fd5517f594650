package transport

import (
	"context"
	"errors"
	"net/http"
	"path"
	"time"

	"github.com/google/uuid"
)

// probeService closes the service's breaker if req is answered. It outlives the
// caller who was refused, by read-timeout at most.
func (t *Transport) probeService(req *http.Request) {
	defer t.breaker.probed()
	ctx, cancel := t.withDeadline(req)
	defer cancel()
	got := t.sendProbe(ctx, req)
	if got.fault == nil {
		t.markUp(ctx, false)
	} else {
		t.markDown(ctx, got, false)
	}
}

// sendProbe sends a request whose only purpose is to see whether the service answers.
func (t *Transport) sendProbe(ctx context.Context, req *http.Request) result {
	got := t.send(ctx, req)
	// Some clouds hide the version document, so any 404 for it shows life.
	if t.isVersionRequest(req) && errors.Is(got.fault, errNotTheService) {
		got.fault = nil
		got.Down = false
	}
	t.observe(ctx, got)
	return got
}

// serviceProbeFor returns the probe to send in place of a request that was
// refused. The version document is the last choice, since a proxy may serve it
// for a service that is down.
func (t *Transport) serviceProbeFor(refused *http.Request) *http.Request {
	ctx := probeContext(refused)
	if !isSingleRead(refused) {
		return t.versionRequest(ctx, refused)
	}
	// The refused read may be of a server that hangs, which would keep the breaker open.
	if req, ok := nilIDRequest(ctx, refused); ok {
		return req
	}
	if t.hungBreaker(refused) != nil {
		return t.versionRequest(ctx, refused)
	}
	return refused.Clone(ctx)
}

// probeContext has the values of the refused request's context, and a read-timeout of its own.
func probeContext(refused *http.Request) context.Context {
	return AsRead(context.WithoutCancel(refused.Context()), time.Now())
}

// versionRequest returns a request for the version document, with the headers of another.
func (t *Transport) versionRequest(ctx context.Context, like *http.Request) *http.Request {
	return (&http.Request{Method: http.MethodGet, URL: t.opts.Root, Header: like.Header.Clone()}).WithContext(ctx)
}

func (t *Transport) isVersionRequest(req *http.Request) bool { return req.URL.Path == t.opts.Root.Path }

// nilIDRequest turns the read of one resource into a read of the nil UUID in the
// same collection. Only the service itself can answer that with its own 404, and
// the answer does not depend on any one resource or cell. ok is false if the URL
// does not end in a UUID.
func nilIDRequest(ctx context.Context, read *http.Request) (req *http.Request, ok bool) {
	collection, id := path.Split(read.URL.Path)
	if uuid.Validate(id) != nil {
		return nil, false
	}
	req = read.Clone(ctx)
	req.URL.Path = collection + uuid.Nil.String()
	return req, true
}
