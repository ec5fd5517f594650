package loadbalancer

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/regionstack/regionstack/loadbalancer/internal/placement"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

const (
	followUpWorkers = 4
	// abandonedAfter is longer than the framework's longest back-off.
	abandonedAfter = 10 * time.Minute
)

// followUp is work for a Service between the framework's calls.
type followUp struct {
	// uid is empty for all Services.
	uid  types.UID
	kind followUpKind
}

type followUpKind int

const (
	// tellFramework sends new warnings, and wakes the Service if the framework must hear of a result.
	tellFramework followUpKind = iota
	// checkInformers looks for changes that the framework does not report to us.
	checkInformers
	// checkDrift starts a dry run.
	checkDrift
	// planDriftCheck schedules the next one, in case resync-period has become shorter.
	planDriftCheck
	// checkHealth decides again what is published, and which Nodes are drained.
	checkHealth
	// checkStatus compares the status with what we have written.
	checkStatus
)

// followUpOnCall schedules what must follow any call. The call's Service and Nodes may have been out of date already.
func (q *queues) followUpOnCall(uid types.UID) {
	q.followUps.Add(followUp{uid, tellFramework})
	q.followUps.AddAfter(followUp{uid, checkInformers}, informerDelay)
	q.followUps.AddAfter(followUp{uid, checkStatus}, healthDelay)
	q.scheduleDriftCheck(uid)
}

func (q *queues) followUp(ctx context.Context, f followUp) {
	if f.uid == "" {
		for _, uid := range q.lb.coordinators.uids() {
			q.followUps.Add(followUp{uid, f.kind})
		}
		return
	}
	c := q.lb.lockCoordinator(f.uid)
	if c == nil {
		q.followUps.Forget(f)
		return
	}
	defer c.mu.Unlock()
	if c.isInCall() && f.kind != checkHealth {
		return // The end of the call schedules all follow-ups again.
	}

	svc := c.current.svc
	var err error
	switch f.kind {
	case tellFramework:
		c.sendWarnings(ctx)
		if c.hasNews(q) {
			err = c.wake(ctx)
		}
	case checkInformers:
		err = q.checkInformers(ctx, c)
	case checkDrift:
		q.startDriftCheck(c)
	case planDriftCheck:
		q.scheduleDriftCheck(c.uid)
	case checkHealth:
		err = q.checkHealth(ctx, c)
	case checkStatus:
		err = q.checkStatus(ctx, c)
	}
	if err == nil || isGone(err) || ctx.Err() != nil {
		q.followUps.Forget(f)
		return
	}
	klog.FromContext(ctx).Error(err, "Cannot patch a Service", "service", klog.KObj(svc))
	q.followUps.AddRateLimited(f)
}

// hasNews reports whether the framework must call again: to learn that the work
// has ended or has failed, to record another address, or to repair drift.
func (c *coordinator) hasNews(running *queues) bool {
	if c.hasDrifted {
		return true
	}
	if c.queues == nil {
		return false // Nothing has happened since the last call.
	}
	r := c.current
	outcome := r.report()
	if outcome.waiting && c.queues != running {
		return true // An earlier Run has left the work unfinished. The next call begins it again.
	}
	hasSucceededSince := outcome.succeeded() && (c.told.waiting || c.told.failed)
	// After a failure the framework retries by itself, and so learns of further ones.
	hasFailedSince := outcome.err != nil && !c.told.failed
	return hasSucceededSince || hasFailedSince || slices.ContainsFunc(r.activeRegions(), r.hasUnrecordedAddress)
}

// wake makes the framework call again. It does so for any change of an annotation.
func (c *coordinator) wake(ctx context.Context) error {
	if c.wakeIsPending {
		return nil
	}
	changes := placement.Changes{settings.KeyResync: new(time.Now().UTC().Format(time.RFC3339Nano))}
	if *changes[settings.KeyResync] == c.current.svc.Annotations[settings.KeyResync] {
		changes[settings.KeyResync] = nil // The clock has not moved since the last time.
	}
	if err := c.lb.kube.annotate(ctx, c.current.svc, changes); err != nil {
		return err
	}
	c.current.noteAnnotations(changes)
	c.wakeIsPending = true
	c.hasSetResync = true
	return nil
}

// checkInformers forgets a Service that has gone, and wakes one whose members must follow a Node's new address.
func (q *queues) checkInformers(ctx context.Context, c *coordinator) error {
	r := c.current
	if q.lb.kube.hasGone(r.svc) {
		// A deletion goes on for as long as the framework asks for its result.
		if r.deleting && time.Since(c.callStarted) < abandonedAfter {
			q.followUps.AddAfter(followUp{c.uid, checkInformers}, abandonedAfter)
		} else {
			c.forget()
		}
		return nil
	}
	if r.deleting {
		return nil
	}
	changes := r.nodeChanges(r.nodes, q.lb.nodeSets.intern(q.lb.kube.refreshNodes(r.nodes)))
	needsNewNodes := func(region string) bool {
		hasNoResultYet := len(changes) > 0 && r.regions[region].result == nil
		return hasNoResultYet || r.isAffected(region, changes)
	}
	if slices.ContainsFunc(r.activeRegions(), needsNewNodes) {
		return c.wake(ctx)
	}
	return nil
}
