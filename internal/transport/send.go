package transport

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/regionstack/regionstack/internal/errkind"
)

// errNotTheService looks like a 502, which is what a proxy without a back end should have answered.
var errNotTheService = errkind.With(errors.New("a 404 that is not JSON, so from a proxy or a wrong URL"), errkind.Status(http.StatusBadGateway))

// statusFault is an HTTP status that shows a whole service to be down or overloaded.
type statusFault int

func (s statusFault) Error() string { return fmt.Sprintf("%d %s", int(s), http.StatusText(int(s))) }

// result is what came of sending a request once.
type result struct {
	Attempt
	// number is the request's place in the order of sending.
	number uint64
	resp   *http.Response
	// fault is nil if the service itself answered, even with an error.
	fault error
}

// send sends a request once and reads the whole reply. It changes no breaker.
func (t *Transport) send(ctx context.Context, req *http.Request) result {
	got := result{Attempt: Attempt{Request: req}, number: t.sent.Add(1)}
	start := time.Now()
	resp, err := t.opts.Base.RoundTrip(req.WithContext(ctx)) //nolint:bodyclose // buffer closes it.
	if err == nil {
		err = buffer(resp)
	}
	got.Duration = time.Since(start)
	if err == nil {
		got.resp = resp
		got.Status = resp.StatusCode
	} else {
		got.Err = cmp.Or(context.Cause(ctx), err)
	}
	got.fault = t.faultOf(got.resp, got.Err)
	got.Down = got.fault != nil && req.Context().Err() == nil
	if got.fault == nil && !t.isVersionRequest(req) {
		t.recordAnswer(got.number)
	}
	return got
}

func (t *Transport) observe(ctx context.Context, got result) {
	if t.opts.Observe != nil {
		t.opts.Observe(ctx, got.Attempt)
	}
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
		return ErrTooLarge
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return nil
}

// faultOf returns what an attempt shows to be wrong with the service as a whole.
// A 500 is not that: Nova gives it for single servers in a cell that is down.
// Nor is a reply that is too large, since other requests get smaller ones.
func (t *Transport) faultOf(resp *http.Response, err error) error {
	if errors.Is(err, ErrTooLarge) {
		return nil
	}
	if err != nil {
		return err
	}
	switch resp.StatusCode {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return statusFault(resp.StatusCode)
	case http.StatusNotFound:
		// Callers of gophercloud take any 404 for "deleted", so a proxy's 404 must not reach them.
		if speaksJSON(t.opts.Service) && !strings.Contains(resp.Header.Get("Content-Type"), "json") {
			return errNotTheService
		}
	}
	return nil
}

// speaksJSON is false for the likes of Swift and Glance, whose own 404s are HTML.
func speaksJSON(service string) bool {
	return slices.Contains([]string{"compute", "network", "load-balancer", "identity"}, service)
}
