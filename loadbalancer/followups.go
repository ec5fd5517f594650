package loadbalancer

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	toolscache "k8s.io/client-go/tools/cache"
	servicehelpers "k8s.io/cloud-provider/service/helpers"
	"k8s.io/klog/v2"

	"github.com/regionstack/regionstack/loadbalancer/internal/placement"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

const (
	followUpWorkers = 4
	// informerDelay lets the informers catch up, and lets the address changes of many Nodes cause one check.
	informerDelay = 5 * time.Second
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
)

// SetInformers lets Run see two changes that the framework does not report: a Node
// gets other addresses, or a Service goes without its finalizer. Call it before
// the factory is started.
func (lb *LoadBalancer) SetInformers(factory informers.SharedInformerFactory) {
	nodes := factory.Core().V1().Nodes()
	services := factory.Core().V1().Services()
	lb.kube.nodeLister.Store(new(nodes.Lister()))
	lb.kube.serviceLister.Store(new(services.Lister()))
	checkSoon := func(uid types.UID) {
		if q := lb.queues.Load(); q != nil {
			q.followUps.AddAfter(followUp{uid, checkInformers}, informerDelay)
		}
	}
	// Adding a handler fails only for an informer that has stopped.
	_, _ = nodes.Informer().AddEventHandler(toolscache.ResourceEventHandlerFuncs{UpdateFunc: func(old, now any) {
		if !slices.Equal(old.(*corev1.Node).Status.Addresses, now.(*corev1.Node).Status.Addresses) {
			checkSoon("")
		}
	}})
	_, _ = services.Informer().AddEventHandler(toolscache.ResourceEventHandlerFuncs{DeleteFunc: func(deleted any) {
		if svc, ok := deleted.(*corev1.Service); ok {
			checkSoon(svc.UID)
		} else {
			checkSoon("") // The informer has missed the deletion itself.
		}
	}})
}

// followUpOnCall schedules what must follow any call. The call's Service and Nodes may have been out of date already.
func (q *queues) followUpOnCall(uid types.UID) {
	q.followUps.Add(followUp{uid, tellFramework})
	q.followUps.AddAfter(followUp{uid, checkInformers}, informerDelay)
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
	if c.isInCall() {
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
	}
	if err == nil || isGone(err) || ctx.Err() != nil {
		q.followUps.Forget(f)
		return
	}
	klog.FromContext(ctx).Error(err, "Cannot queue a Service whose load balancer needs work", "service", klog.KObj(svc))
	q.followUps.AddRateLimited(f)
}

// hasNews reports whether the framework must call again: to learn that the work
// has ended or has failed, to publish other addresses, or to repair drift.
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
	hasOtherAddresses := !r.deleting && len(outcome.status.Ingress) > 0 &&
		!servicehelpers.LoadBalancerStatusEqual(&outcome.status, &r.svc.Status.LoadBalancer)
	return hasSucceededSince || hasFailedSince || hasOtherAddresses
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
