package loadbalancer

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/loadbalancer/internal/conditions"
	"github.com/regionstack/regionstack/loadbalancer/internal/regional"
)

// GetLoadBalancer reports whether anything of the Service is left to delete: a
// balancer, a floating IP, a security group or, once its type has changed, our
// annotations and conditions. It fails if a region that may hold something cannot be asked.
//
// The framework calls it before each deletion, and after each UpdateLoadBalancer
// that fails. While Run is running, it does not wait for a slow region then, and answers true.
func (lb *LoadBalancer) GetLoadBalancer(ctx context.Context, clusterName string, svc *corev1.Service) (*corev1.LoadBalancerStatus, bool, error) {
	ctx, c, err := lb.beginCall(ctx, svc)
	if err != nil {
		return nil, false, err
	}
	defer c.endCall()
	if svc, err = c.withOwnWrites(ctx, svc); err != nil {
		return nil, false, err
	}
	isRetyped := svc.Spec.Type != corev1.ServiceTypeLoadBalancer && svc.DeletionTimestamp == nil
	isLeaving := isRetyped || svc.DeletionTimestamp != nil
	if c.worksInQueues() && (isLeaving || c.updateHasFailed) {
		return &svc.Status.LoadBalancer, true, nil
	}

	g := goal{cluster: clusterName, access: regional.DryRun, deleting: true, hooks: lb.callHooksForDeletion(clusterName, svc)}
	deletion := lb.newReconcile(g, svc, c.lastNodes(), nil)
	if c.callQueues == nil || !isLeaving {
		lb.dryRun(ctx, deletion)
	} else if finishedInTime := c.callQueues.dryRunBriefly(ctx, deletion); !finishedInTime {
		return &svc.Status.LoadBalancer, true, nil
	}

	outcome := deletion.report()
	if outcome.err != nil {
		return nil, false, outcome.err
	}
	hasOurTraces := hasOurAnnotations(svc) || len(conditions.Ours(svc)) > 0
	if deletion.foundAnything() || (isRetyped && hasOurTraces) {
		return &outcome.status, true, nil
	}
	if isLeaving {
		c.forget()
	}
	return nil, false, nil
}

// foundAnything reports whether a dry run has seen a balancer, or has planned a step.
func (r *reconcile) foundAnything() bool {
	for _, state := range r.regions {
		if state.result != nil && (state.result.BalancerID != "" || len(state.result.Planned) > 0) {
			return true
		}
	}
	return false
}
