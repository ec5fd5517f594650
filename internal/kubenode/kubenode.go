// Package kubenode reads what several packages need of a Node.
package kubenode

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/cloud-provider/api"
)

// Uninitialized reports whether the node controller has yet to initialise a
// Node. Like that controller, it ignores the taint's effect.
func Uninitialized(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == api.TaintExternalCloudProvider })
}

// IPs returns a Node's addresses of these types, in the order of the types.
func IPs(node *corev1.Node, types ...corev1.NodeAddressType) (all []netip.Addr) {
	for _, kind := range types {
		for _, a := range node.Status.Addresses {
			if a.Type != kind {
				continue
			}
			if ip, err := netip.ParseAddr(a.Address); err == nil {
				all = append(all, ip)
			}
		}
	}
	return all
}
