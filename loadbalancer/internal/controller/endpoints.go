package controller

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	discoveryinformers "k8s.io/client-go/informers/discovery/v1"
	"k8s.io/client-go/kubernetes"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"

	"github.com/regionstack/regionstack/loadbalancer/internal/rollout"
)

// serviceIndex holds EndpointSlices by the namespace and name of their Service.
const serviceIndex = "service"

// endpointWatch knows which Nodes have ready endpoints. It starts only once a Service has Local traffic, so that other clusters pay nothing.
type endpointWatch struct {
	optionalInformer
	// syncs is given each Service whose endpoints change.
	syncs workqueue.TypedDelayingInterface[types.UID]

	// wanted is closed once a Service with Local traffic has been seen.
	wanted    chan struct{}
	closeOnce sync.Once
}

// newEndpointWatch calls syncAll when all endpoints become known, or unknown.
func newEndpointWatch(kube *kubeAPI, syncs workqueue.TypedDelayingInterface[types.UID], syncAll func()) *endpointWatch {
	w := &endpointWatch{syncs: syncs, wanted: make(chan struct{})}
	w.optionalInformer = optionalInformer{
		kube: kube, transform: slimSlice, changed: syncAll,
		create: func(client kubernetes.Interface) toolscache.SharedIndexInformer {
			return discoveryinformers.NewEndpointSliceInformer(client, metav1.NamespaceAll, noResync, toolscache.Indexers{serviceIndex: indexByService})
		},
		handler:    toolscache.ResourceEventHandlerFuncs{AddFunc: w.sliceChanged, UpdateFunc: func(_, now any) { w.sliceChanged(now) }, DeleteFunc: w.sliceChanged},
		lacksRight: "The role lacks list and watch on EndpointSlices, so publish and drain-nodes do not see where Services with Local traffic have their Pods",
	}
	return w
}

// nodesOf returns the names of the Nodes that have a ready endpoint, or nil if that is not known. isLoading says that it may soon be.
func (w *endpointWatch) nodesOf(svc *corev1.Service) (names sets.Set[string], isLoading bool) {
	w.closeOnce.Do(func() { close(w.wanted) })
	known := w.objects()
	if known == nil {
		return nil, !w.isForbidden.Load()
	}
	names = sets.New[string]()
	objects, _ := known.ByIndex(serviceIndex, nameOf(svc).String()) // The informer was made with the index.
	for _, object := range objects {
		for _, e := range object.(*discoveryv1.EndpointSlice).Endpoints {
			names.Insert(*e.NodeName)
		}
	}
	return names, false
}

func (w *endpointWatch) run(ctx context.Context) {
	select {
	case <-w.wanted:
		w.optionalInformer.run(ctx)
	case <-ctx.Done():
	}
}

func (w *endpointWatch) sliceChanged(object any) {
	if missed, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
		object = missed.Obj
	}
	slice, ok := object.(*discoveryv1.EndpointSlice)
	if !ok {
		return
	}
	if svc := w.kube.cachedService(serviceOf(slice)); svc != nil && rollout.HasLocalTraffic(svc) {
		w.syncs.AddAfter(svc.UID, gatherTime)
	}
}

func indexByService(object any) ([]string, error) {
	return []string{serviceOf(object.(*discoveryv1.EndpointSlice)).String()}, nil
}

func serviceOf(slice *discoveryv1.EndpointSlice) types.NamespacedName {
	return types.NamespacedName{Namespace: slice.Namespace, Name: slice.Labels[discoveryv1.LabelServiceName]}
}

// slimSlice keeps only the Nodes of the ready endpoints. The informer holds the slices of every Service in the cluster.
func slimSlice(object any) (any, error) {
	slice, ok := object.(*discoveryv1.EndpointSlice)
	if !ok {
		return object, nil
	}
	slim := &discoveryv1.EndpointSlice{ObjectMeta: metav1.ObjectMeta{
		Namespace: slice.Namespace, Name: slice.Name, ResourceVersion: slice.ResourceVersion,
		Labels: map[string]string{discoveryv1.LabelServiceName: slice.Labels[discoveryv1.LabelServiceName]},
	}}
	for _, e := range slice.Endpoints {
		if e.NodeName != nil && ptr.Deref(e.Conditions.Ready, true) && !ptr.Deref(e.Conditions.Terminating, false) {
			slim.Endpoints = append(slim.Endpoints, discoveryv1.Endpoint{NodeName: e.NodeName})
		}
	}
	return slim, nil
}
