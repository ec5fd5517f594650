package servergroups

import (
	"context"
	"sync"
	"time"
)

// turn is the right to create a group. It leaves out the project, which a
// client need not know. That is safe because callers share no result: each
// waits, and then looks with its own client.
type turn struct{ endpoint, name string }

// taken holds the turns of the calls that are creating a group now, and is
// empty otherwise. It is the process's, since callers may share nothing else.
var taken sync.Map

// takeTurn polls, because a channel that all of the process can reach would
// crash parallel tests that each run in a testing/synctest bubble.
func takeTurn(ctx context.Context, t turn) (release func(), err error) {
	for {
		if _, busy := taken.LoadOrStore(t, struct{}{}); !busy {
			return func() { taken.Delete(t) }, nil
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(10 * time.Millisecond):
		}
	}
}
