package cli

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/regionstack/regionstack/instances"
)

// ReadNodes lists the cluster's Nodes once, and shows them to in until the context ends. It then decides
// as the controller does, for example which region of the catalog a config without a region means.
func ReadNodes(ctx context.Context, kube kubernetes.Interface, in *instances.Instances) ([]corev1.Node, error) {
	nodes, err := kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing Nodes: %w", err)
	}
	factory := informers.NewSharedInformerFactory(kube, 0)
	factory.InformerFor(&corev1.Node{}, func(kubernetes.Interface, time.Duration) cache.SharedIndexInformer {
		return cache.NewSharedIndexInformer(fixedNodes{nodes}, &corev1.Node{}, 0, nil)
	})
	in.SetInformers(factory)
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	return nodes.Items, ctx.Err()
}

// fixedNodes gives an informer a list that never changes.
type fixedNodes struct{ list *corev1.NodeList }

func (f fixedNodes) List(metav1.ListOptions) (runtime.Object, error) { return f.list, nil }
func (fixedNodes) Watch(metav1.ListOptions) (watch.Interface, error) { return watch.NewFake(), nil }

// IsWatchListSemanticsUnSupported makes newer versions of client-go call List.
func (fixedNodes) IsWatchListSemanticsUnSupported() bool { return true }
