package loadbalancer

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// repeatWarningAfter is the least time between two events for the same warning.
const repeatWarningAfter = 30 * time.Minute

// sendWarnings creates an event for each warning of the current reconcile that has had none of late.
func (c *coordinator) sendWarnings(ctx context.Context) {
	maps.DeleteFunc(c.warnedAt, func(_ findings.Warning, at time.Time) bool { return time.Since(at) >= repeatWarningAfter })
	for _, w := range slices.Concat(c.current.warnings(), c.unwatchedWarnings()) {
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

// unwatchedWarnings tells the user of settings that need Run and SetInformers, in a program that lacks them.
func (c *coordinator) unwatchedWarnings() []findings.Warning {
	r := c.current
	isWatched := c.lb.queues.Load() != nil && c.lb.evidence.nodes.Load() != nil
	if isWatched || r.deleting || !r.place.HasHome() {
		return nil
	}
	var found findings.Findings
	const text = "%s does not follow the Nodes' health, since the controller manager does not call both Run and SetInformers of its load balancers"
	if r.dependsOnHealth() {
		found.Warn(findings.SettingIgnored, text, settings.KeyPublish)
	}
	if slices.ContainsFunc(r.place.Regions(), func(region string) bool { return r.regions[region].policy.drainNodes }) {
		found.Warn(findings.SettingIgnored, text, settings.KeyDrainNodes)
	}
	return found.Warnings
}
