package inventory

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/regionstack/regionstack/loadbalancer/internal/conditions"
	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// liveCluster is what the Services of a running cluster lay claim to. The zero value claims nothing.
type liveCluster struct {
	id string
	// names holds NAMESPACE/NAME of each Service that has balancers, or is cleaning them up.
	names map[string]bool
	// mentions holds their UIDs, and every ID, UID and address in their annotations, specs and statuses.
	mentions map[string]bool
}

func readCluster(ctx context.Context, kube kubernetes.Interface) (liveCluster, error) {
	if kube == nil {
		return liveCluster{}, nil
	}
	list, err := kube.CoreV1().Services(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return liveCluster{}, fmt.Errorf("listing Services: %w", err)
	}
	c := liveCluster{names: map[string]bool{}, mentions: map[string]bool{}}
	for i := range list.Items {
		svc := &list.Items[i]
		if svc.Namespace == metav1.NamespaceDefault && svc.Name == "kubernetes" {
			c.id = string(svc.UID)
		}
		if svc.Spec.Type == corev1.ServiceTypeLoadBalancer || len(ownership.Finalizers(svc)) > 0 {
			c.add(svc)
		}
	}
	return c, nil
}

func (c liveCluster) add(svc *corev1.Service) {
	c.names[svc.Namespace+"/"+svc.Name] = true
	texts := []string{string(svc.UID), svc.Spec.LoadBalancerIP}
	for key, text := range svc.Annotations {
		if strings.HasPrefix(key, settings.Prefix) {
			texts = append(texts, text)
		}
	}
	for _, ingress := range svc.Status.LoadBalancer.Ingress {
		texts = append(texts, ingress.IP)
	}
	for _, condition := range conditions.Ours(svc) {
		texts = append(texts, condition.Message)
	}
	isSeparator := func(r rune) bool { return strings.ContainsRune(" ,=", r) }
	for _, word := range strings.FieldsFunc(strings.Join(texts, " "), isSeparator) {
		c.mentions[strings.ToLower(word)] = true
	}
}

func (c liveCluster) mentionsAny(words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return c.mentions[word] })
}

func (c liveCluster) hasNamesake(services []string) bool {
	return slices.ContainsFunc(services, func(name string) bool { return c.names[name] })
}
