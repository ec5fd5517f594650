package controller

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	"go.uber.org/multierr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/regionstack/regionstack/internal/metrics"
	"github.com/regionstack/regionstack/loadbalancer/internal/conditions"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/pass"
	"github.com/regionstack/regionstack/loadbalancer/internal/placement"
	"github.com/regionstack/regionstack/loadbalancer/internal/regional"
	"github.com/regionstack/regionstack/loadbalancer/internal/rollout"
)

// passTurn is how long a pass goes on with very many steps, such as one for each Node's port, before other Services get its worker.
const passTurn = time.Minute

var errWaiting = errors.New("waiting for OpenStack to finish a change of the load balancer")

// syncer has the steps of a sync. The loop has one, and so has each direct call. All
// its methods need the Service's turn, apart from makePass and recordRegion.
type syncer struct {
	*shared
	mode  rollout.Mode
	store serviceStore
	// fixedConfig is usually nil. Otherwise it takes the place of the pool's.
	fixedConfig *rollout.Config
	evidence    func(*corev1.Service) rollout.Evidence
	send        sender
	// givenNodes are those of a direct call.
	givenNodes []*corev1.Node
}

// serviceStore keeps our part of a Service.
type serviceStore interface {
	annotate(ctx context.Context, svc *corev1.Service, changes placement.Changes, removedFinalizers ...string) error
	setStatus(ctx context.Context, svc *corev1.Service, addresses *corev1.LoadBalancerStatus, ours []metav1.Condition) error
}

// decide asks package rollout what to do now. aboutToWrite is usually nil.
func (sy *syncer) decide(s *service, aboutToWrite *rollout.Backend) rollout.Decision {
	next := s.decide(func() rollout.Snapshot {
		cfg, _ := sy.config()
		return rollout.Snapshot{
			Now: time.Now(), Mode: sy.mode, Goal: s.view.goal, Service: s.view.svc, Config: cmp.Or(sy.fixedConfig, cfg), Evidence: sy.evidence(s.view.svc),
			AboutToWrite: aboutToWrite, HookErr: s.view.hookErr, SaveErr: s.view.saveErr,
		}
	})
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
	err := sy.store.annotate(ctx, s.view.svc, changes)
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
	if err := sy.store.setStatus(ctx, s.view.svc, change.Addresses, change.Conditions); err != nil {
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
		e := event{corev1.EventTypeWarning, w.Reason, w.Message}
		if w.Reason == findings.TrafficCrossesRegions {
			e.kind = corev1.EventTypeNormal
		}
		if s.sent.note(e) {
			sy.send(s.view.svc, e)
		}
	}
}

// removeTraces ends a deletion. A Service that stays, with another type, loses our conditions and annotations.
func (sy *syncer) removeTraces(ctx context.Context, s *service, finalizers ...string) error {
	if s.view.hasGone {
		return nil
	}
	var changes placement.Changes
	if s.view.svc.DeletionTimestamp == nil {
		changes = placement.Removal(s.view.svc.Annotations)
		if err := sy.clearStatus(ctx, s); err != nil {
			return err
		}
	}
	if len(changes) == 0 && len(finalizers) == 0 {
		return nil
	}
	err := sy.store.annotate(ctx, s.view.svc, changes, finalizers...)
	if err == nil {
		s.view.noteAnnotations(changes)
	}
	return unlessGone(err)
}

func (sy *syncer) clearStatus(ctx context.Context, s *service) error {
	return unlessGone(sy.writeStatus(ctx, s, s.emptyStatus()))
}

// emptyStatus returns the change that takes our addresses and conditions off, or nil if there are none.
func (s *service) emptyStatus() *rollout.StatusChange {
	if svc := s.view.svc; s.view.hasGone || len(conditions.Ours(svc))+len(svc.Status.LoadBalancer.Ingress) == 0 {
		return nil
	}
	return &rollout.StatusChange{Addresses: &corev1.LoadBalancerStatus{}}
}

// makePass runs a pass that has been started, and counts it.
func (sy *syncer) makePass(ctx context.Context, s *service, p rollout.Pass, memory *regional.Memory) pass.Result {
	started := time.Now()
	result := sy.reconcilers[p.Region].Reconcile(ctx, regional.Request{
		Request: p.Request, MayWrite: sy.mode != rollout.DryRun, YieldAt: started.Add(passTurn), Memory: memory,
		ClusterAddresses: func() []netip.Addr { return sy.kube.clusterAddresses(sy.givenNodes) },
		IsInCluster:      sy.services.has,
		CheckGoal: func() error {
			s.turn.acquire()
			defer s.turn.release()
			return s.checkGoal(p.Goal())
		},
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
	if err := s.checkGoal(p.Goal()); err != nil || p.Goal().IsDeletion {
		return err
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
