package transport

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/regionstack/regionstack/internal/errkind"
)

type readKey struct{}

// AsRead gives requests under the returned context the short timeout, whatever
// they look like. It counts from since, or from each request if since is zero.
func AsRead(ctx context.Context, since time.Time) context.Context {
	if since.IsZero() && ctx.Value(readKey{}) != nil {
		return ctx
	}
	return context.WithValue(ctx, readKey{}, since)
}

// AsOneRead makes all requests under the returned context share one short
// timeout. It counts from now, unless the count has begun already.
func AsOneRead(ctx context.Context) context.Context {
	if since, _ := ctx.Value(readKey{}).(time.Time); !since.IsZero() {
		return ctx
	}
	return AsRead(ctx, time.Now())
}

// isRead tells a single read from a write or a page of a list. OpenStack's
// collections are plurals, or end in "detail".
func isRead(req *http.Request) bool {
	if req.Context().Value(readKey{}) != nil {
		return true
	}
	last := path.Base(req.URL.Path)
	return safe(req) && last != "detail" && !strings.HasSuffix(last, "s")
}

// isSingleRead is isRead without logins, which have the short timeout but cannot be repeated.
func isSingleRead(req *http.Request) bool { return safe(req) && isRead(req) }

// withDeadline bounds all attempts of a request together.
func (t *Transport) withDeadline(req *http.Request) (context.Context, context.CancelFunc) {
	limit := t.opts.Limits().RequestTimeout
	key := "request-timeout"
	if isRead(req) {
		limit = t.opts.Limits().ReadTimeout
		key = "read-timeout"
	}
	since, _ := req.Context().Value(readKey{}).(time.Time)
	if since.IsZero() {
		since = time.Now()
	}
	// gophercloud's own client has no timeout, so code for it knows a slow service only by a gateway's 504.
	late := fmt.Errorf("%w within %s (%s): %w", ErrTimeout, limit, key, context.DeadlineExceeded)
	return context.WithDeadlineCause(req.Context(), since.Add(limit), errkind.With(late, errkind.Status(http.StatusGatewayTimeout)))
}

// fits reports whether a wait leaves the request as much time again. One that
// started just before its deadline would time out and blame the service.
func fits(ctx context.Context, wait time.Duration) bool {
	deadline, _ := ctx.Deadline()
	return 2*wait < time.Until(deadline)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
