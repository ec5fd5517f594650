package loadbalancer

import (
	"context"
	"fmt"
	"time"

	"k8s.io/utils/ptr"

	"github.com/regionstack/regionstack/config"
)

// configVersion is what load balancers need of the config, between two changes. It never changes.
type configVersion struct {
	byRegion map[string]config.LoadBalancer
	// resyncPeriod is zero if the check for drift is turned off.
	resyncPeriod time.Duration
	// replaced is closed when the pool has newer settings.
	replaced <-chan struct{}
}

// config returns the newest version.
func (lb *LoadBalancer) config() *configVersion {
	replaced := lb.pool.SettingsChanged()
	if version := lb.lastConfig.Load(); version != nil && version.replaced == replaced {
		return version
	}
	cfg := lb.pool.Config()
	version := &configVersion{byRegion: map[string]config.LoadBalancer{}, resyncPeriod: ptr.Deref(cfg.ResyncPeriod, time.Hour), replaced: replaced}
	for _, region := range cfg.Regions {
		version.byRegion[region.Name()] = region.LoadBalancer
	}
	lb.lastConfig.Store(version)
	return version
}

// followConfig has every Service looked at when the settings change.
func (q *queues) followConfig(ctx context.Context, version *configVersion) {
	for {
		select {
		case <-version.replaced:
			version = q.lb.config()
			q.followUps.Add(followUp{"", checkHealth})
			q.followUps.Add(followUp{"", planDriftCheck})
		case <-ctx.Done():
			return
		}
	}
}

// takeConfig switches to another version, if that leads to the same balancers. Otherwise it returns false, and a new reconcile is needed.
func (r *reconcile) takeConfig(version *configVersion) bool {
	if version == r.config {
		return true
	}
	for _, region := range r.activeRegions() {
		old, oldFindings := r.settingsIn(region)
		now, newFindings := r.settingsFrom(version, region)
		sameErrors := fmt.Sprint(oldFindings.Err) == fmt.Sprint(newFindings.Err)
		if !old.SameForOpenStack(now) || !sameErrors {
			return false
		}
	}
	r.config = version
	for region, state := range r.regions {
		s, _ := r.settingsIn(region)
		state.policy = policyOf(s)
	}
	return true
}
