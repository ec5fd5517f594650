package controller

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	discoveryinformers "k8s.io/client-go/informers/discovery/v1"
	"k8s.io/client-go/kubernetes"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/regionstack/regionstack/loadbalancer/internal/rollout"
)

const (
	// serviceIndex holds EndpointSlices by the namespace and name of their Service.
	serviceIndex = "service"
	// forbiddenPause is how long after a refusal the permission for EndpointSlices is tried again.
	forbiddenPause = 5 * time.Minute
)

// endpointWatch knows which Nodes have ready endpoints. It has an informer of its own,
// for two reasons. Only clusters with Local traffic should pay for that. And the role
// may lack the permission, which must not keep the shared informers from syncing.
type endpointWatch struct {
	kube *kubeAPI
	// syncs is given each Service whose endpoints change. syncAll is called when all endpoints become known, or unknown.
	syncs   workqueue.TypedDelayingInterface[types.UID]
	syncAll func()

	// wanted is closed once a Service with Local traffic has been seen.
	wanted    chan struct{}
	closeOnce sync.Once
	// informer is nil until it has synced, and after it has stopped.
	informer    atomic.Pointer[toolscache.SharedIndexInformer]
	isForbidden atomic.Bool
}

func newEndpointWatch(kube *kubeAPI, syncs workqueue.TypedDelayingInterface[types.UID], syncAll func()) *endpointWatch {
	return &endpointWatch{kube: kube, syncs: syncs, syncAll: syncAll, wanted: make(chan struct{})}
}

// nodesOf returns the names of the Nodes that have a ready endpoint, or nil if that is not known. isLoading says that it may soon be.
func (w *endpointWatch) nodesOf(svc *corev1.Service) (names sets.Set[string], isLoading bool) {
	w.closeOnce.Do(func() { close(w.wanted) })
	informer := w.informer.Load()
	if informer == nil {
		return nil, !w.isForbidden.Load()
	}
	names = sets.New[string]()
	objects, _ := (*informer).GetIndexer().ByIndex(serviceIndex, nameOf(svc).String()) // The informer was made with the index.
	for _, object := range objects {
		for _, e := range object.(*discoveryv1.EndpointSlice).Endpoints {
			names.Insert(*e.NodeName)
		}
	}
	return names, false
}

// run keeps an informer running for as long as the role allows.
func (w *endpointWatch) run(ctx context.Context) {
	select {
	case <-w.wanted:
	case <-ctx.Done():
		return
	}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if client, err := w.kube.requireClient(); err == nil {
			w.runInformer(ctx, client)
		}
	}, forbiddenPause)
}

// runInformer returns when ctx ends, or the API server refuses.
func (w *endpointWatch) runInformer(ctx context.Context, client kubernetes.Interface) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	// No resync is needed. But without one, client-go v0.34 waits on a channel that stops the fake clock of a test.
	const resync = 365 * 24 * time.Hour
	informer := discoveryinformers.NewEndpointSliceInformer(client, metav1.NamespaceAll, resync, toolscache.Indexers{serviceIndex: indexByService})

	// These three calls fail only for an informer that has been started.
	_ = informer.SetTransform(slimSlice)
	_ = informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, r *toolscache.Reflector, err error) {
		if !apierrors.IsForbidden(err) {
			toolscache.DefaultWatchErrorHandler(ctx, r, err)
			return
		}
		if wasKnown := w.isForbidden.Swap(true); !wasKnown {
			klog.FromContext(ctx).Info("The role lacks list and watch on EndpointSlices, so publish and drain-nodes do not see where Services with Local traffic have their Pods")
		}
		stop()
	})
	_, _ = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    w.sliceChanged,
		UpdateFunc: func(_, now any) { w.sliceChanged(now) },
		DeleteFunc: w.sliceChanged,
	})

	var running sync.WaitGroup
	running.Go(func() { informer.RunWithContext(ctx) })
	if toolscache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
		w.informer.Store(&informer)
		w.isForbidden.Store(false)
		w.syncAll()
	}
	running.Wait()
	w.informer.Store(nil)
	w.syncAll()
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
		if e.NodeName != nil && ptr.Deref(e.Conditions.Ready, true) {
			slim.Endpoints = append(slim.Endpoints, discoveryv1.Endpoint{NodeName: e.NodeName})
		}
	}
	return slim, nil
}
