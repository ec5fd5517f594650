package loadbalancer

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	discoveryinformers "k8s.io/client-go/informers/discovery/v1"
	"k8s.io/client-go/kubernetes"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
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
	// wanted is closed once a Service with Local traffic has been seen.
	wanted    chan struct{}
	closeOnce sync.Once
	// informer is nil until it has synced, and after it has stopped.
	informer    atomic.Pointer[toolscache.SharedIndexInformer]
	isForbidden atomic.Bool
}

func hasLocalTraffic(svc *corev1.Service) bool {
	return svc.Spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
}

// nodesWithEndpoints returns the names of those that have a ready one. It returns nil if that is not known.
func (w *endpointWatch) nodesWithEndpoints(svc *corev1.Service) map[string]bool {
	w.closeOnce.Do(func() { close(w.wanted) })
	informer := w.informer.Load()
	if informer == nil {
		return nil
	}
	names := map[string]bool{}
	objects, _ := (*informer).GetIndexer().ByIndex(serviceIndex, svc.Namespace+"/"+svc.Name) // The informer was made with the index.
	for _, object := range objects {
		for _, e := range object.(*discoveryv1.EndpointSlice).Endpoints {
			names[*e.NodeName] = true
		}
	}
	return names
}

// isLoading reports whether the endpoints are not known yet, and may soon be.
func (w *endpointWatch) isLoading() bool { return w.informer.Load() == nil && !w.isForbidden.Load() }

// watchEndpoints keeps an informer running for as long as the role allows.
func (q *queues) watchEndpoints(ctx context.Context) {
	select {
	case <-q.lb.evidence.endpoints.wanted:
	case <-ctx.Done():
		return
	}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if client, err := q.lb.kube.requireClient(); err == nil {
			q.runEndpointInformer(ctx, client)
		}
	}, forbiddenPause)
}

// runEndpointInformer returns when ctx ends, or the API server refuses.
func (q *queues) runEndpointInformer(ctx context.Context, client kubernetes.Interface) {
	w := &q.lb.evidence.endpoints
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
		AddFunc:    q.sliceChanged,
		UpdateFunc: func(_, now any) { q.sliceChanged(now) },
		DeleteFunc: q.sliceChanged,
	})

	var running sync.WaitGroup
	running.Go(func() { informer.RunWithContext(ctx) })
	if toolscache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
		w.informer.Store(&informer)
		w.isForbidden.Store(false)
		q.followUps.Add(followUp{"", checkHealth})
	}
	running.Wait()
	w.informer.Store(nil)
	q.followUps.Add(followUp{"", checkHealth})
}

func (q *queues) sliceChanged(object any) {
	if missed, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
		object = missed.Obj
	}
	slice, ok := object.(*discoveryv1.EndpointSlice)
	if !ok {
		return
	}
	if svc := q.lb.kube.cachedService(slice.Namespace, slice.Labels[discoveryv1.LabelServiceName]); svc != nil && hasLocalTraffic(svc) {
		q.followUps.AddAfter(followUp{svc.UID, checkHealth}, healthDelay)
	}
}

func indexByService(object any) ([]string, error) {
	slice := object.(*discoveryv1.EndpointSlice)
	return []string{slice.Namespace + "/" + slice.Labels[discoveryv1.LabelServiceName]}, nil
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
