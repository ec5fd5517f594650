package main

import (
	"context"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/regionstack/regionstack/loadbalancer"
)

// ofClass returns the Services that a controller with this load-balancer-class would serve.
func ofClass(class string, all []corev1.Service) []corev1.Service {
	return slices.DeleteFunc(all, func(svc corev1.Service) bool {
		return svc.Spec.Type != corev1.ServiceTypeLoadBalancer || ptr.Deref(svc.Spec.LoadBalancerClass, "") != class
	})
}

// eligible returns the Nodes that the service controller would pass.
func eligible(all []corev1.Node) (nodes []*corev1.Node) {
	for i, node := range all {
		text, labelled := node.Labels[corev1.LabelNodeExcludeBalancers]
		excluded, err := strconv.ParseBool(text)
		leaving := slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == "ToBeDeletedByClusterAutoscaler" })
		if node.DeletionTimestamp == nil && !leaving && (!labelled || err == nil && !excluded) {
			nodes = append(nodes, &all[i])
		}
	}
	return nodes
}

func (c *checker) checkService(ctx context.Context, svc *corev1.Service, nodes []*corev1.Node) serviceReport {
	r := serviceReport{Name: svc.Namespace + "/" + svc.Name, finding: finding{Verdict: safe}}
	if svc.DeletionTimestamp != nil {
		r.note(harmful, "it is being deleted, so its load balancers are removed")
		return r
	}
	plan, err := c.balancers.Plan(ctx, c.clusterName, svc, nodes)
	r.Regions = plan.Regions
	if err != nil {
		r.note(unknown, "%v", err)
	}
	for _, warning := range plan.Warnings {
		r.note(safe, "%s", warning.Message)
	}
	found := false
	for _, region := range plan.Regions {
		found = found || region.BalancerID != ""
		if slices.ContainsFunc(region.Steps, func(s loadbalancer.Step) bool {
			return s.Action == loadbalancer.Delete || s.Action == loadbalancer.Detach
		}) {
			r.Verdict = harmful
		}
	}
	if err == nil && !found && len(svc.Status.LoadBalancer.Ingress) > 0 {
		r.note(harmful, "it has an address, and no balancer is found, so a new one is made: check --cluster-name and the project")
	}
	return r
}
