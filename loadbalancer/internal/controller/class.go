package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
)

// The framework ignores a Service that has a loadBalancerClass. With load-balancer-class set, this
// file does the framework's part for the Services of that class: it adds a finalizer, and enrols them.

var errHasClass = errors.New("loadbalancer: load-balancer-class is set, so Run finds its Services itself: turn the service controller off, or remove the key")

// Class says which Services a controller finds by itself.
type Class struct {
	// Name is empty if the framework's calls bring the Services.
	Name string
	// Cluster is the cluster's name, which those calls would give.
	Cluster string
}

func (c Class) isSet() bool { return c.Name != "" }

func (c Class) finalizer() string { return ownership.Finalizer(c.Name) }

// wants is false for a Service that is being deleted, has another type, or is not of the class. Without a class, the caller chooses.
func (c Class) wants(svc *corev1.Service) bool {
	isOfClass := !c.isSet() || ptr.Deref(svc.Spec.LoadBalancerClass, "") == c.Name
	return svc.Spec.Type == corev1.ServiceTypeLoadBalancer && svc.DeletionTimestamp == nil && isOfClass
}

func (c Class) holds(svc *corev1.Service) bool { return slices.Contains(svc.Finalizers, c.finalizer()) }

// A Service changes its class by way of another type. Its balancers have the same marks whichever
// controller has made them, so one controller must have finished before the next begins.

// checkNotHeld returns an error while the controller of another class, or of none, holds a Service.
func (c Class) checkNotHeld(svc *corev1.Service) error {
	for _, finalizer := range ownership.Finalizers(svc) {
		if finalizer != c.finalizer() {
			return fmt.Errorf("another controller holds the Service with the finalizer %s, and has to delete its balancers first: "+
				"if that controller no longer runs, remove the finalizer", finalizer)
		}
	}
	return nil
}

func (c Class) holdsAlone(svc *corev1.Service) bool {
	return c.holds(svc) && c.checkNotHeld(svc) == nil
}

// isServedByAClass is for the controller without a class, which the framework can still call to delete such a Service.
func isServedByAClass(svc *corev1.Service) bool {
	return svc.Spec.LoadBalancerClass != nil && slices.ContainsFunc(svc.Finalizers, ownership.IsClassFinalizer)
}

// classQueue enrols the Services of the class.
type classQueue struct {
	*syncQueue
	due workqueue.TypedRateLimitingInterface[types.NamespacedName]
}

// runClass returns when ctx has ended, and so has all its work.
func runClass(ctx context.Context, syncs *syncQueue) {
	q := &classQueue{syncs, newQueue[types.NamespacedName](time.Second, longestRoutineRetry)}
	defer listen(q.kube.caches.Load().serviceInformer, toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(now any) { q.noteChange(nil, asService(now)) },
		UpdateFunc: func(old, now any) { q.noteChange(asService(old), asService(now)) },
		DeleteFunc: func(old any) { q.noteChange(asService(old), nil) },
	})()
	serve(ctx, q.due, atMost(routineSyncsAtOnce), func(ctx context.Context, name types.NamespacedName) {
		if err := unlessGone(q.work(ctx, name)); err != nil && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "Cannot take a Service of the class", "service", name)
			q.due.AddRateLimited(name)
			return
		}
		q.due.Forget(name)
	})
}

// noteChange takes nil for a Service that did not exist, or no longer does.
func (q *classQueue) noteChange(old, now *corev1.Service) {
	if old != nil && !hasUID(now, old.UID) && q.services.get(old.UID) != nil {
		q.enrol(old, true) // Someone may have taken the finalizer off.
	}
	if now != nil && (q.class.wants(now) || q.class.holds(now) || q.services.get(now.UID) != nil) {
		q.due.Add(nameOf(now))
	}
}

func (q *classQueue) enrol(svc *corev1.Service, isDeletion bool) {
	q.syncs.Add(q.services.enrol(q.class.Cluster, svc, isDeletion).uid)
}

func (q *classQueue) work(ctx context.Context, name types.NamespacedName) error {
	svc := q.kube.cachedService(name)
	if svc == nil {
		return nil
	}
	var last *call
	var isCleanedUp bool
	if s := q.services.get(svc.UID); s != nil {
		last, isCleanedUp = s.lastCall()
	}
	switch isWanted, isHeld := q.class.wants(svc), q.class.holds(svc); {
	case isWanted && !isHeld:
		return q.hold(ctx, svc) // The informer then brings the Service again.
	case isWanted && (last == nil || last.isDeletion):
		q.enrol(svc, false)
	case !isWanted && isHeld && isCleanedUp:
		return q.kube.annotate(ctx, svc, nil, q.class.finalizer())
	case !isWanted && (isHeld || last != nil):
		q.enrol(svc, true)
	}
	return nil
}

// hold adds the finalizer, or says in an event why it cannot.
func (q *classQueue) hold(ctx context.Context, svc *corev1.Service) error {
	err := q.class.checkNotHeld(svc)
	if err == nil {
		err = q.kube.addFinalizer(ctx, svc, q.class.finalizer())
	}
	if unlessGone(err) != nil {
		q.send(svc, event{corev1.EventTypeWarning, findings.SyncFailed, "Error syncing load balancer: " + err.Error()})
	}
	return err
}
