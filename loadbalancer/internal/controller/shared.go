package controller

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/metrics"
	"github.com/regionstack/regionstack/loadbalancer/internal/locator"
	"github.com/regionstack/regionstack/loadbalancer/internal/regional"
	"github.com/regionstack/regionstack/loadbalancer/internal/rollout"
	"github.com/regionstack/regionstack/regions"
)

// Hooks calls the program's functions for a Service. After an error, the results say what they lack.
type Hooks func(cluster string, svc *corev1.Service, isDeletion bool) (rollout.Hooks, error)

// shared is what lasts as long as the Controller.
type shared struct {
	pool        *regions.Pool
	class       Class
	reconcilers map[string]*regional.Reconciler
	locator     *locator.Locator
	callHooks   Hooks
	dial        Dial
	// checkExternally is nil if the program has no such check.
	checkExternally ExternalCheck
	kube            kubeAPI
	services        registry
	reconciles      *metrics.Reconciles

	configMu sync.Mutex
	// lastConfig is out of date once configChanged is closed.
	lastConfig    *rollout.Config
	configChanged <-chan struct{}
}

// config returns the newest version, and a channel that is closed when there is a newer one.
func (sh *shared) config() (*rollout.Config, <-chan struct{}) {
	sh.configMu.Lock()
	defer sh.configMu.Unlock()
	if changed := sh.pool.SettingsChanged(); changed != sh.configChanged {
		cfg := sh.pool.Config()
		next := &rollout.Config{ByRegion: map[string]config.LoadBalancer{}, DefaultRegions: cfg.DefaultRegions, ResyncPeriod: ptr.Deref(cfg.ResyncPeriod, time.Hour)}
		for _, region := range cfg.Regions {
			next.Regions = append(next.Regions, region.Name())
			next.ByRegion[region.Name()] = region.LoadBalancer
		}
		sh.lastConfig, sh.configChanged = next, changed
	}
	return sh.lastConfig, sh.configChanged
}

// whileConfigured runs work for as long as the config asks for it, and again when it does so again, until ctx ends.
// turnedOff is called when the config has ended the work.
func (sh *shared) whileConfigured(ctx context.Context, isOn func() bool, work func(context.Context), turnedOff func()) {
	awaitConfig := func(wanted bool) {
		for _, changed := sh.config(); isOn() != wanted && ctx.Err() == nil; _, changed = sh.config() {
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
	}
	for awaitConfig(true); ctx.Err() == nil; awaitConfig(true) {
		workCtx, stop := context.WithCancel(ctx)
		var running sync.WaitGroup
		running.Go(func() { work(workCtx) })
		awaitConfig(false)
		stop()
		running.Wait()
		if ctx.Err() == nil {
			turnedOff()
		}
	}
}

// askHooks returns the goal that a call and a version of its Service lead to. It lacks the cluster's ID.
func (sh *shared) askHooks(c *call, svc *corev1.Service) *hookAnswer {
	answer := &hookAnswer{goal: rollout.Goal{Service: svc, IsDeletion: c.isDeletion}}
	answer.goal.Cluster.Name = c.cluster
	answer.goal.Hooks, answer.err = sh.callHooks(c.cluster, svc, c.isDeletion)
	return answer
}

// newest returns the informer's copy of a Service. For one that has gone it returns the copy of the last call to delete it, or nil.
func (sh *shared) newest(s *service) (_ *corev1.Service, hasGone bool) {
	if svc := sh.kube.cachedService(s.name); hasUID(svc, s.uid) {
		return svc, false
	}
	return s.toDelete.Load(), true
}
