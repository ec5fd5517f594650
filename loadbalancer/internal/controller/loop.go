package controller

import (
	"context"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/regionstack/regionstack/internal/keylock"
	"github.com/regionstack/regionstack/loadbalancer/internal/rollout"
)

// loop is all that runs during one call of Run. It turns every change into a sync.
type loop struct {
	*syncQueue
	nodes     *nodeWatch
	endpoints *endpointWatch
	monitors  *regionWatch
	leases    *leaseWatch
	external  *externalWatch
}

// newLoop returns a loop that must be run. ctx is that of Run.
func newLoop(ctx context.Context, sh *shared, directCalls *keylock.Set) *loop {
	l := &loop{}
	l.syncQueue = newSyncQueue(&syncer{shared: sh, mode: rollout.Watching, store: &sh.kube, evidence: l.gatherEvidence, send: startRecorder(ctx, &sh.kube)}, directCalls)
	l.nodes = newNodeWatch(sh.kube.caches.Load().nodes, sh.locator, l.syncForNodes)
	l.endpoints = newEndpointWatch(&sh.kube, l.syncs, l.syncAll)
	l.monitors = &regionWatch{shared: sh, changed: l.syncAll}
	l.leases = newLeaseWatch(sh, l.nodes, l.syncAll)
	l.external = &externalWatch{shared: sh, changed: l.syncAll}
	return l
}

// run returns when ctx has ended, and so has all work. The informers must have synced.
func (l *loop) run(ctx context.Context) {
	caches := l.kube.caches.Load()
	defer listen(caches.nodeInformer, l.nodes.handler())()
	defer listen(caches.serviceInformer, l.serviceHandler())()
	unlocated := l.nodes.start()
	l.external.start()

	var running sync.WaitGroup
	running.Go(func() { l.nodes.run(ctx, unlocated) })
	running.Go(func() { l.endpoints.run(ctx) })
	running.Go(func() { l.leases.run(ctx) })
	running.Go(func() { l.followConfig(ctx) })
	if l.class.isSet() {
		running.Go(func() { runClass(ctx, l.syncQueue) })
	}
	for name := range l.reconcilers {
		running.Go(func() { l.monitors.run(ctx, name) })
		running.Go(func() { l.external.run(ctx, name) })
	}
	l.syncQueue.run(ctx)
	running.Wait()
	for _, s := range l.services.all() {
		s.pause()
	}
}

func listen(informer toolscache.SharedIndexInformer, handler toolscache.ResourceEventHandler) (stop func()) {
	registration, err := informer.AddEventHandler(handler)
	if err != nil { // The informer has stopped, so the program is ending.
		return func() {}
	}
	return func() { _ = informer.RemoveEventHandler(registration) } // This fails only for another informer's registration.
}

// asService returns the Service in an informer's event, or nil.
func asService(object any) *corev1.Service {
	if missed, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
		object = missed.Obj
	}
	svc, _ := object.(*corev1.Service)
	return svc
}

func (l *loop) serviceHandler() toolscache.ResourceEventHandler {
	changed := func(object any) {
		if svc := asService(object); svc != nil && l.services.get(svc.UID) != nil {
			l.syncs.Add(svc.UID)
		}
	}
	return toolscache.ResourceEventHandlerFuncs{
		AddFunc: changed, DeleteFunc: changed,
		UpdateFunc: func(old, now any) {
			changed(old) // It has another UID if the informer has missed a deletion.
			changed(now)
		},
	}
}

// followConfig has every Service looked at now, and whenever the settings change.
func (l *loop) followConfig(ctx context.Context) {
	for ctx.Err() == nil {
		_, changed := l.config()
		for _, s := range l.services.all() {
			l.syncs.Add(s.uid)
			l.hooks.due.Add(s.uid) // resync-period may have changed.
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

func (l *loop) syncAll() {
	for _, s := range l.services.all() {
		l.syncs.Add(s.uid)
	}
}

// syncForNodes has those Services looked at whose members a change of Nodes can affect.
func (l *loop) syncForNodes(hasChangedIn func(region string) bool) {
	for _, s := range l.services.all() {
		if last := s.lastDecision(); last.UsesAllNodes || slices.ContainsFunc(last.Regions, hasChangedIn) {
			l.syncs.Add(s.uid)
		}
	}
}

func (l *loop) gatherEvidence(svc *corev1.Service) rollout.Evidence {
	current := l.nodes.current.Load()
	e := rollout.Evidence{
		Nodes: current.index, AwaitsLocations: current.awaitsLocations,
		Polls: l.monitors.latest(), Silent: l.leases.silentRegions(), External: l.external.latest(),
	}
	if rollout.HasLocalTraffic(svc) {
		e.Endpoints, e.AwaitsEndpoints = l.endpoints.nodesOf(svc)
	}
	return e
}
