package loadbalancer

import (
	"context"
	"maps"
	"time"

	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
)

// repeatWarningAfter is the least time between two events for the same warning.
const repeatWarningAfter = 30 * time.Minute

// sendWarnings creates an event for each warning of the current reconcile that has had none of late.
func (c *coordinator) sendWarnings(ctx context.Context) {
	maps.DeleteFunc(c.warnedAt, func(_ findings.Warning, at time.Time) bool { return time.Since(at) >= repeatWarningAfter })
	for _, w := range c.current.warnings() {
		if _, isRecent := c.warnedAt[w]; isRecent {
			continue
		}
		if c.warnedAt == nil {
			c.warnedAt = map[findings.Warning]time.Time{}
		}
		c.warnedAt[w] = time.Now()
		c.lb.kube.sendEvent(ctx, c.current.svc, w)
	}
}
