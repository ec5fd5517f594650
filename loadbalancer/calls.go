package loadbalancer

import (
	"cmp"
	"context"
	"errors"
	"time"

	"go.uber.org/multierr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/cloud-provider/api"
	"k8s.io/klog/v2"

	"github.com/regionstack/regionstack/loadbalancer/internal/conditions"
	"github.com/regionstack/regionstack/loadbalancer/internal/placement"
	"github.com/regionstack/regionstack/loadbalancer/internal/regional"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// This file holds the framework's calls that change something. For each of them, nil means that the work is done.

// errWaiting always has the same text, so that Kubernetes counts its events as one.
var errWaiting = errors.New("waiting for OpenStack to finish a change of the load balancer")

// EnsureLoadBalancer creates or changes the Service's balancers, and returns
// their addresses. While one is busy, the error is an [*api.RetryError]. It writes
// the addresses that are known to the Service's status itself, also on an error, with our conditions.
func (lb *LoadBalancer) EnsureLoadBalancer(ctx context.Context, clusterName string, svc *corev1.Service, nodes []*corev1.Node) (*corev1.LoadBalancerStatus, error) {
	ctx, c, err := lb.beginCall(ctx, svc)
	if err != nil {
		return nil, err
	}
	defer c.endCall()
	if svc, err = c.withOwnWrites(ctx, svc); err != nil {
		return nil, err
	}
	hooks, err := lb.callHooks(clusterName, svc)
	if err != nil {
		c.reportHookError(ctx, err)
		return nil, err
	}
	r := c.reconcileFor(goal{cluster: clusterName, access: regional.Live, hooks: hooks}, svc, lb.nodeSets.intern(nodes))
	r.hookErr = nil
	c.work(ctx, waitPolicy{forRepeatedPasses: true, longWait: maxCallWait})

	outcome := r.report()
	c.count("ensure", outcome)
	c.sendWarnings(ctx)
	c.told = outcome.summary()
	if !outcome.waiting {
		c.waitingCalls = 0
	}
	if outcome.succeeded() {
		c.hasReplacedBalancer = false
		return &outcome.status, nil
	}
	return nil, c.ensureError(outcome)
}

// ensureError tells the framework when to call again. It backs off after any error but a RetryError.
func (c *coordinator) ensureError(outcome report) error {
	err := outcome.err
	switch {
	case !outcome.waiting:
		return err
	case c.queues == nil: // Nothing happens between calls, so the next one must come soon.
		c.waitingCalls++
		return multierr.Append(err, api.NewRetryError(errWaiting.Error(), time.Duration(min(1+c.waitingCalls, 8))*time.Second))
	case err != nil:
		return err
	}
	// The Service is woken when the work has ended, so the framework's own retry is only
	// a safety net. That retry reads every region, so it waits for resync-period, and at least an hour.
	safetyNet := max(cmp.Or(c.lb.config().resyncPeriod, 24*time.Hour), time.Hour)
	return api.NewRetryError(errWaiting.Error(), safetyNet)
}

// UpdateLoadBalancer makes the members follow the Nodes. It creates nothing
// else: if more is needed, it returns an error, for which the framework calls
// EnsureLoadBalancer. It does not wait for the last change to take effect.
func (lb *LoadBalancer) UpdateLoadBalancer(ctx context.Context, clusterName string, svc *corev1.Service, nodes []*corev1.Node) error {
	ctx, c, err := lb.beginCall(ctx, svc)
	if err != nil {
		return err
	}
	defer c.endCall()
	membersOnly := goal{cluster: clusterName, access: regional.MembersOnly}
	switch r := c.current; {
	case r == nil:
		// The Service was never ensured here, or has been cleaned up. Nothing of it is to stay
		// in memory, so this call does the work itself, without the queues.
		if membersOnly.hooks, err = lb.callHooks(clusterName, svc); err != nil {
			return err
		}
		c.begin(membersOnly, slimService(svc), lb.nodeSets.intern(nodes), nil)
		c.current.isUntracked = true
		defer c.forget()
	case r.deleting:
		return nil
	case c.worksInQueues():
		// An Ensure that has not succeeded yet goes on with the new Nodes, and keeps its access.
		if r.report().succeeded() {
			r.access = regional.MembersOnly
		}
		r.setNodes(lb.nodeSets.intern(lb.kube.awaitAddresses(ctx, r.nodes, nodes)))
	default:
		// The framework passes the Service of its last Ensure, which lacks our annotations. Ours has them.
		membersOnly.hooks = r.hooks
		c.begin(membersOnly, r.svc, lb.nodeSets.intern(nodes), c.callQueues)
		c.current.hookErr = r.hookErr
	}
	// A change of Nodes brings one call for each Service, so even a wait of one second adds up.
	c.work(ctx, waitPolicy{longWait: maxCallWait / 2})

	outcome := c.current.report()
	c.count("update", outcome)
	c.sendWarnings(ctx)
	c.updateHasFailed = !outcome.succeeded()
	if outcome.err != nil {
		c.told.failed = true
	}
	return outcome.plainError()
}

// EnsureLoadBalancerDeleted removes what the Service has in every region, and
// then our annotations. It returns an error until all of it has gone, unless
// someone has removed the finalizer and made a new Service of the name.
func (lb *LoadBalancer) EnsureLoadBalancerDeleted(ctx context.Context, clusterName string, svc *corev1.Service) error {
	ctx, c, err := lb.beginCall(ctx, svc)
	if err != nil {
		return err
	}
	defer c.endCall()
	if svc, err = c.withOwnWrites(ctx, svc); err != nil {
		return err
	}
	deletion := goal{cluster: clusterName, access: regional.Live, deleting: true, hooks: lb.callHooksForDeletion(clusterName, svc)}
	r := c.reconcileFor(deletion, svc, c.lastNodes())
	c.work(ctx, waitPolicy{longWait: maxCallWait})

	outcome := r.report()
	c.count("delete", outcome)
	c.sendWarnings(ctx)
	c.told = outcome.summary()
	mayEndByItself := outcome.waiting && !c.isStuck()
	switch {
	case outcome.succeeded():
		if err := c.removeTraces(ctx); err != nil {
			return err
		}
	case !mayEndByItself && lb.kube.wasRecreated(svc):
		// The framework would not ensure the new Service until this one is cleaned up.
		klog.FromContext(ctx).Error(outcome.plainError(), "Abandoning what is left of a Service that lost its finalizer and was made again", "service", klog.KObj(svc))
	default:
		return outcome.plainError()
	}
	c.forget()
	return nil
}

// removeTraces takes our conditions and annotations off a Service that stays, with another type.
func (c *coordinator) removeTraces(ctx context.Context) error {
	svc := c.current.svc
	if svc.DeletionTimestamp != nil {
		return nil
	}
	var err error
	if len(conditions.Ours(svc)) > 0 {
		err = c.lb.kube.setStatus(ctx, svc, statusChange{})
	}
	if isAnnotated := hasOurAnnotations(svc) || c.hasSetResync; isAnnotated && err == nil {
		changes := placement.Removal(svc.Annotations)
		changes[settings.KeyResync] = nil
		err = c.lb.kube.annotate(ctx, svc, changes)
	}
	if isGone(err) {
		return nil
	}
	return err
}

func hasOurAnnotations(svc *corev1.Service) bool {
	_, hasResync := svc.Annotations[settings.KeyResync]
	return hasResync || len(placement.Stored(svc.Annotations)) > 0
}

// work has the current reconcile worked on, for as long as a call may take.
func (c *coordinator) work(ctx context.Context, policy waitPolicy) {
	c.advance(ctx, c.current)
	if c.queues == nil {
		c.workInline(ctx)
	} else {
		c.awaitQueues(ctx, policy)
	}
	c.writeStatusOrRetry(ctx, true)
}
