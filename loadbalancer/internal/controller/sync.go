package controller

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"sync"
	"time"

	"go.uber.org/multierr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/metrics"
	"github.com/regionstack/regionstack/loadbalancer/internal/conditions"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/locator"
	"github.com/regionstack/regionstack/loadbalancer/internal/pass"
	"github.com/regionstack/regionstack/loadbalancer/internal/placement"
	"github.com/regionstack/regionstack/loadbalancer/internal/regional"
	"github.com/regionstack/regionstack/loadbalancer/internal/rollout"
	"github.com/regionstack/regionstack/regions"
)

// passTurn is how long a pass goes on with very many steps, such as one for each Node's port, before other Services get its worker.
const passTurn = time.Minute

var (
	errWaiting    = errors.New("waiting for OpenStack to finish a change of the load balancer")
	errSuperseded = errors.New("the Service has changed since this work began")
)

// Hooks calls the program's functions for a Service. After an error, the results say what they lack.
type Hooks func(cluster string, svc *corev1.Service, isDeletion bool) (rollout.Hooks, error)

// shared is what lasts as long as the Controller.
type shared struct {
	pool        *regions.Pool
	reconcilers map[string]*regional.Reconciler
	locator     *locator.Locator
	callHooks   Hooks
	kube        kubeAPI
	services    registry
	reconciles  *metrics.Reconciles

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
		next := &rollout.Config{ByRegion: map[string]config.LoadBalancer{}, ResyncPeriod: ptr.Deref(cfg.ResyncPeriod, time.Hour)}
		for _, region := range cfg.Regions {
			next.Regions = append(next.Regions, region.Name())
			next.ByRegion[region.Name()] = region.LoadBalancer
		}
		sh.lastConfig, sh.configChanged = next, changed
	}
	return sh.lastConfig, sh.configChanged
}

// askHooks returns the goal that a call and a version of its Service lead to. It lacks the cluster's ID.
func (sh *shared) askHooks(c *call, svc *corev1.Service) *hookAnswer {
	answer := &hookAnswer{goal: rollout.Goal{Service: svc, IsDeletion: c.isDeletion}}
	answer.goal.Cluster.Name = c.cluster
	answer.goal.Hooks, answer.err = sh.callHooks(c.cluster, svc, c.isDeletion)
	return answer
}

// syncer has the steps of a sync. The loop has one, and so has each direct call. All
// its methods need the Service's turn, apart from makePass and recordRegion.
type syncer struct {
	*shared
	mode     rollout.Mode
	evidence func(*corev1.Service) rollout.Evidence
	send     sender
	// givenNodes are those of a direct call.
	givenNodes []*corev1.Node
}

// decide asks package rollout what to do now. aboutToWrite is usually nil.
func (sy *syncer) decide(s *service, aboutToWrite *rollout.Backend) rollout.Decision {
	// The evidence is read under the lock. So whoever changes it, and then looks at the last decision, misses none.
	s.mu.Lock()
	defer s.mu.Unlock()
	cfg, _ := sy.config()
	snapshot := rollout.Snapshot{
		Now: time.Now(), Mode: sy.mode, Goal: s.view.goal, Service: s.view.svc, Config: cfg, Evidence: sy.evidence(s.view.svc),
		AboutToWrite: aboutToWrite, HookErr: s.view.hookErr, SaveErr: s.view.saveErr,
	}
	s.decision = rollout.Next(s.decision.State, snapshot)
	next := s.decision
	s.decision.Annotations, s.decision.Status = nil, nil // Only this sync has a use for them.

	isDeleted := s.view.goal.IsDeletion && next.Report.HasSucceeded()
	if s.view.hasGone || isDeleted || sy.mode == rollout.DryRun {
		next.Annotations, next.Status = nil, nil
	}
	return next
}

// write stores the placement, and then the status. An address should be on record before anyone sees it.
func (sy *syncer) write(ctx context.Context, s *service, next rollout.Decision) error {
	s.view.saveErr = nil
	if len(next.Annotations) > 0 {
		s.view.saveErr = sy.annotate(ctx, s, next.Annotations)
	}
	if s.view.saveErr != nil {
		next = sy.decide(s, nil) // So the conditions show the error.
	}
	return multierr.Append(s.view.saveErr, sy.writeStatus(ctx, s, next.Status))
}

func (sy *syncer) annotate(ctx context.Context, s *service, changes placement.Changes) error {
	err := sy.kube.annotate(ctx, s.view.svc, changes, false)
	if err == nil {
		s.view.noteAnnotations(changes)
	}
	return err
}

// writeStatus does nothing for a nil change.
func (sy *syncer) writeStatus(ctx context.Context, s *service, change *rollout.StatusChange) error {
	if change == nil {
		return nil
	}
	if err := sy.kube.setStatus(ctx, s.view.svc, change.Addresses, change.Conditions); err != nil {
		return err
	}
	s.view.noteStatus(change.Addresses, change.Conditions)
	for _, f := range change.Failovers {
		e := event{corev1.EventTypeNormal, findings.RegionRestored, f.Message}
		if f.IsWithdrawal {
			e.reason = findings.RegionWithdrawn
		}
		if f.IsOutage {
			e.kind = corev1.EventTypeWarning
		}
		sy.send(s.view.svc, e)
	}
	return nil
}

// warn sends the warnings that have had no event of late.
func (sy *syncer) warn(s *service, warnings ...findings.Warning) {
	for _, w := range warnings {
		if e := (event{corev1.EventTypeWarning, w.Reason, w.Message}); s.sent.note(e) {
			sy.send(s.view.svc, e)
		}
	}
}

// removeTraces ends a deletion. A Service that stays, with another type, loses our conditions and annotations.
func (sy *syncer) removeTraces(ctx context.Context, s *service, removesFinalizer bool) error {
	if s.view.hasGone {
		return nil
	}
	var changes placement.Changes
	if svc := s.view.svc; svc.DeletionTimestamp == nil {
		changes = placement.Removal(svc.Annotations)
		if len(conditions.Ours(svc))+len(svc.Status.LoadBalancer.Ingress) > 0 {
			if err := sy.writeStatus(ctx, s, &rollout.StatusChange{Addresses: &corev1.LoadBalancerStatus{}}); err != nil {
				return unlessGone(err)
			}
		}
	}
	if len(changes) == 0 && !removesFinalizer {
		return nil
	}
	err := sy.kube.annotate(ctx, s.view.svc, changes, removesFinalizer)
	if err == nil {
		s.view.noteAnnotations(changes)
	}
	return unlessGone(err)
}

// makePass runs a pass that has been started, and counts it.
func (sy *syncer) makePass(ctx context.Context, s *service, p rollout.Pass, memory *regional.Memory) pass.Result {
	started := time.Now()
	result := sy.reconcilers[p.Region].Reconcile(ctx, regional.Request{
		Request: p.Request, MayWrite: sy.mode != rollout.DryRun, YieldAt: started.Add(passTurn), Memory: memory,
		ClusterAddresses: func() []netip.Addr { return sy.kube.clusterAddresses(sy.givenNodes) },
		IsInCluster:      sy.services.has,
		RecordRegion: func(ctx context.Context, neutron, creates bool) error {
			return sy.recordRegion(ctx, s, p, neutron, creates)
		},
	})
	if wasCalledOff := errors.Is(result.Err, errSuperseded) || ctx.Err() != nil; !wasCalledOff && sy.mode != rollout.DryRun {
		sy.reconciles.Observe(p.Region, operationOf(p), outcomeOf(result), time.Since(started))
	}
	return result
}

// recordRegion puts a region in placed-in before a pass first writes there, so that a later deletion looks there.
func (sy *syncer) recordRegion(ctx context.Context, s *service, p rollout.Pass, neutron, creates bool) error {
	s.turn.acquire()
	defer s.turn.release()
	goal := p.Goal()
	last, _ := s.lastCall()
	if isStillWanted := s.view.goal == goal && last.isDeletion == goal.IsDeletion && s.idleSince.IsZero(); !isStillWanted {
		return errSuperseded
	}
	if goal.IsDeletion {
		return nil
	}
	next := sy.decide(s, &rollout.Backend{Region: p.Region, Neutron: neutron})
	if !slices.Contains(next.Regions, p.Region) {
		return errSuperseded
	}
	// Nothing must be created for a Service that has gone, so a patch is sent even if it changes nothing.
	if len(next.Annotations) > 0 || creates {
		if err := sy.annotate(ctx, s, next.Annotations); err != nil {
			return err
		}
	}
	if !creates || len(sy.reconcilers) == 1 {
		return nil
	}
	return sy.writeStatus(ctx, s, next.Status) // The region's condition is the record that outlasts a wipe of the annotations.
}

func operationOf(p rollout.Pass) metrics.Operation {
	switch {
	case p.Goal().IsDeletion:
		return metrics.Delete
	case p.IsUpdate:
		return metrics.Update
	}
	return metrics.Ensure
}

func outcomeOf(result pass.Result) metrics.Outcome {
	switch {
	case result.Err != nil:
		return metrics.Failure
	case result.State == pass.Waiting:
		return metrics.Waiting
	}
	return metrics.Success
}
