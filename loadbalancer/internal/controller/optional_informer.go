package controller

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

const (
	// forbiddenPause is how long after a refusal the right is tried again.
	forbiddenPause = 5 * time.Minute
	// noResync is a long period. With none at all, client-go v0.34 waits on a channel that stops the fake clock of a test.
	noResync = 365 * 24 * time.Hour
)

// optionalInformer watches a resource for which the role may lack the right. That must not keep the shared informers from syncing.
type optionalInformer struct {
	kube      *kubeAPI
	create    func(kubernetes.Interface) toolscache.SharedIndexInformer
	transform toolscache.TransformFunc
	handler   toolscache.ResourceEventHandler
	// lacksRight is logged once if the API server refuses.
	lacksRight string
	// changed is called when the objects become known, or unknown.
	changed func()

	// synced is nil until the informer has synced, and after it has stopped.
	synced      atomic.Pointer[toolscache.SharedIndexInformer]
	isForbidden atomic.Bool
}

// objects returns nil while they are not known.
func (o *optionalInformer) objects() toolscache.Indexer {
	if informer := o.synced.Load(); informer != nil {
		return (*informer).GetIndexer()
	}
	return nil
}

// run keeps an informer running for as long as the role allows.
func (o *optionalInformer) run(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if client, err := o.kube.requireClient(); err == nil {
			o.runUntilRefused(ctx, o.create(client))
		}
	}, forbiddenPause)
}

func (o *optionalInformer) runUntilRefused(ctx context.Context, informer toolscache.SharedIndexInformer) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	// These three calls fail only for an informer that has been started.
	_ = informer.SetTransform(o.transform)
	_ = informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, r *toolscache.Reflector, err error) {
		if !apierrors.IsForbidden(err) {
			toolscache.DefaultWatchErrorHandler(ctx, r, err)
			return
		}
		if wasKnown := o.isForbidden.Swap(true); !wasKnown {
			klog.FromContext(ctx).Info(o.lacksRight)
		}
		stop()
	})
	_, _ = informer.AddEventHandler(o.handler)

	var running sync.WaitGroup
	running.Go(func() { informer.RunWithContext(ctx) })
	if toolscache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
		o.synced.Store(&informer)
		o.isForbidden.Store(false)
		o.changed()
	}
	running.Wait()
	o.synced.Store(nil)
	o.changed()
}
