package regions

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/regionstack/regionstack/internal/errkind"
)

// Result is one region's part of [Collect].
type Result[T any] struct {
	Region *Region
	// Value is zero if Err is not nil.
	Value T
	// Err is an [*Error], or nil. With an error, what the region has is unknown.
	Err error
}

// Collect calls fn for all regions at once, and returns a Result for each, in their order.
// A region that has not answered within limit gets an error that matches context.DeadlineExceeded.
// A limit of zero means that only ctx and the region's own timeouts apply.
//
// Collect cancels a call that is late and does not wait for it, so fn must guard whatever it shares.
func Collect[T any](ctx context.Context, regions []*Region, limit time.Duration, fn func(context.Context, *Region) (T, error)) []Result[T] {
	if limit != 0 {
		late := errkind.With(fmt.Errorf("no answer within %s", limit), context.DeadlineExceeded, errkind.Status(http.StatusGatewayTimeout))
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, late)
		defer cancel()
	}
	pending := make([]chan Result[T], len(regions))
	for i, r := range regions {
		pending[i] = make(chan Result[T], 1)
		go func() {
			if value, err := fn(ctx, r); err != nil {
				pending[i] <- Result[T]{Region: r, Err: r.wrap(err)}
			} else {
				pending[i] <- Result[T]{Region: r, Value: value}
			}
		}()
	}
	results := make([]Result[T], len(regions))
	for i, r := range regions {
		results[i] = awaitResult(ctx, r, pending[i])
	}
	return results
}

// awaitResult takes a result that has come, even if ctx has ended since.
func awaitResult[T any](ctx context.Context, r *Region, pending <-chan Result[T]) Result[T] {
	select {
	case result := <-pending:
		return result
	case <-ctx.Done():
	}
	select {
	case result := <-pending:
		return result
	default:
		return Result[T]{Region: r, Err: r.wrap(context.Cause(ctx))}
	}
}
