package regionstack

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/metrics"
	"github.com/regionstack/regionstack/regions"
)

// followPeriod is short beside the minute that the kubelet takes to update a mounted Secret.
const followPeriod = 5 * time.Second

// Follow calls load every five seconds until ctx ends, and takes new settings, credentials
// and certificates as [regions.Pool.Reload] does. It logs, once each, what took
// effect, what needs a restart, new warnings, and why the last good settings stay in use.
// load must not be nil.
func (c *Cloud) Follow(ctx context.Context, load func() (*config.Config, error)) {
	log := klog.FromContext(ctx)
	ctx = klog.NewContext(ctx, log)
	var lastFault, lastRestart string
	warned := c.pool.Config().Warnings
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		var changes regions.Changes
		cfg, err := load()
		if err == nil {
			changes, err = c.pool.Reload(ctx, cfg)
		}
		if ctx.Err() != nil {
			return
		}
		if cfg != nil {
			for _, warning := range cfg.Warnings {
				if !slices.Contains(warned, warning) {
					log.Info("The cloud config has a new warning", "warning", warning)
				}
			}
			warned = cfg.Warnings
		}
		c.reloads.State(err != nil, len(changes.NeedRestart) > 0)
		if len(changes.Applied)+len(changes.Settings) > 0 {
			c.reloads.Count(metrics.Success)
		}
		if len(changes.Settings) > 0 {
			log.Info("New settings took effect", "changes", changes.Settings)
		}
		if len(changes.Applied) > 0 {
			log.Info("New credentials or certificates took effect", "regions", changes.Applied)
		}
		if changed(&lastRestart, fmt.Sprint(changes.NeedRestart)) && len(changes.NeedRestart) > 0 {
			log.Info("Changes of the cloud config need a restart", "changes", changes.NeedRestart)
		}
		if changed(&lastFault, fmt.Sprint(err)) && err != nil {
			c.reloads.Count(metrics.Failure)
			log.Error(err, "The new cloud config is not in use; the last good settings are")
		}
	}, followPeriod)
}

func changed(last *string, now string) bool {
	differs := *last != now
	*last = now
	return differs
}
