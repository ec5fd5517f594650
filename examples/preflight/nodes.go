package main

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/cloud-provider/api"
	nodehelpers "k8s.io/cloud-provider/node/helpers"

	"github.com/regionstack/regionstack/instances"
)

func (c *checker) checkNode(ctx context.Context, node *corev1.Node) nodeReport {
	r := nodeReport{Name: node.Name, finding: finding{Verdict: safe}, Fate: "kept", zone: node.Labels[corev1.LabelTopologyZone]}
	metadata, err := c.instances.InstanceMetadata(ctx, node)
	var at instances.Location
	if err == nil {
		at, err = c.instances.Locate(ctx, node)
	}
	switch {
	case errors.Is(err, instances.ErrUnmanaged):
		r.isForeign = true
		r.note(safe, "it is no OpenStack server of ours, and is left alone")
	case errors.Is(err, cloudprovider.InstanceNotFound):
		r.Fate = "removed"
		r.note(harmful, "no region has its server, so it is removed once it is not Ready: if it runs, check the project and the regions")
	case err != nil:
		r.Fate = "unknown"
		r.note(unknown, "%v", err)
	default:
		r.Region, r.Server = at.Region.Name(), at.ServerID
		r.compareAddresses(node, metadata.NodeAddresses)
		c.compareReplacement(ctx, &r, node, at)
	}
	return r
}

func (r *nodeReport) compareAddresses(node *corev1.Node, next []corev1.NodeAddress) {
	if provided := node.Annotations[api.AnnotationAlphaProvidedIPAddr]; provided != "" {
		var err error
		if next, err = nodehelpers.GetNodeAddressesFromNodeIP(provided, next); err != nil {
			r.note(unknown, "its --node-ip is not among its addresses, so they would not be updated: %v", err)
			return
		}
	}
	was, will := ips(node.Status.Addresses), ips(next)
	if len(will) == 0 || slices.Equal(was, will) {
		return
	}
	v := safe
	if slices.ContainsFunc(was, func(ip string) bool { return !slices.Contains(will, ip) }) || len(was) > 0 && was[0] != will[0] {
		v = harmful
	}
	r.note(v, "its addresses change from %q to %q", was, will)
}

func ips(addresses []corev1.NodeAddress) (all []string) {
	for _, a := range addresses {
		if a.Type == corev1.NodeInternalIP || a.Type == corev1.NodeExternalIP {
			all = append(all, string(a.Type)+" "+a.Address)
		}
	}
	return all
}

// compareReplacement asks what a new Node on the same server would get.
func (c *checker) compareReplacement(ctx context.Context, r *nodeReport, node *corev1.Node, at instances.Location) {
	fresh := &corev1.Node{}
	fresh.Name, fresh.Status.NodeInfo.SystemUUID = node.Name, at.ServerID
	// Only a Node with this taint gets the forms that its region's Nodes have.
	fresh.Spec.Taints = []corev1.Taint{{Key: api.TaintExternalCloudProvider, Effect: corev1.TaintEffectNoSchedule}}
	metadata, err := c.instances.InstanceMetadata(ctx, fresh)
	if err != nil {
		r.note(unknown, "what a replacement would get: %v", err)
		return
	}
	for _, d := range []struct{ what, was, will, why string }{
		{"provider ID", node.Spec.ProviderID, metadata.ProviderID, "Cluster API needs the form that its Machines have; see provider-id-format"},
		{"region label", node.Labels[corev1.LabelTopologyRegion], metadata.Region, "volumes are bound to it; see region-alias"},
		{"zone label", node.Labels[corev1.LabelTopologyZone], metadata.Zone, "volumes are bound to it; see zone-prefix"},
	} {
		if d.was != "" && d.was != d.will {
			r.note(safe, "it keeps its %s %q, but a replacement would get %q: %s", d.what, d.was, d.will, d.why)
		}
	}
}
