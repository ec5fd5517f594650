package loadbalancer

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	toolscache "k8s.io/client-go/tools/cache"
)

const (
	// informerDelay lets the informers catch up, and lets the address changes of many Nodes cause one check.
	informerDelay = 5 * time.Second
	// healthDelay does the same for changes that can take an address out of a status.
	healthDelay = time.Second
)

// SetInformers lets Run see the changes that the framework does not report: a Node
// gets other addresses, is cordoned or stops being Ready, or a Service goes without
// its finalizer. Call it before the factory is started.
func (lb *LoadBalancer) SetInformers(factory informers.SharedInformerFactory) {
	nodes := factory.Core().V1().Nodes()
	services := factory.Core().V1().Services()
	// These calls fail only for an informer that has stopped, or that has our index already.
	_ = nodes.Informer().AddIndexers(toolscache.Indexers{leavingIndex: indexLeaving})
	_, _ = nodes.Informer().AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		UpdateFunc: func(old, now any) { lb.nodeChanged(old.(*corev1.Node), now.(*corev1.Node)) },
		DeleteFunc: func(any) { lb.followUpAfter(followUp{"", checkHealth}, healthDelay) },
	})
	_, _ = services.Informer().AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		UpdateFunc: func(old, now any) { lb.serviceChanged(old.(*corev1.Service), now.(*corev1.Service)) },
		DeleteFunc: lb.serviceDeleted,
	})
	lb.kube.nodeLister.Store(new(nodes.Lister()))
	lb.kube.serviceLister.Store(new(services.Lister()))
	lb.evidence.nodes.Store(new(nodes.Informer()))
}

func (lb *LoadBalancer) followUpAfter(f followUp, delay time.Duration) {
	if q := lb.queues.Load(); q != nil {
		q.followUps.AddAfter(f, delay)
	}
}

func (lb *LoadBalancer) nodeChanged(old, now *corev1.Node) {
	if !slices.Equal(old.Status.Addresses, now.Status.Addresses) {
		lb.followUpAfter(followUp{"", checkInformers}, informerDelay)
	}
	if healthOf(old) != healthOf(now) {
		lb.followUpAfter(followUp{"", checkHealth}, healthDelay)
	}
}

func (lb *LoadBalancer) serviceChanged(old, now *corev1.Service) {
	if !hasSameStatus(old, now) {
		lb.followUpAfter(followUp{now.UID, checkStatus}, healthDelay)
	}
}

func (lb *LoadBalancer) serviceDeleted(deleted any) {
	var uid types.UID // If the informer has missed the deletion itself, all Services are checked.
	if svc, ok := deleted.(*corev1.Service); ok {
		uid = svc.UID
	}
	lb.followUpAfter(followUp{uid, checkInformers}, informerDelay)
}
