package loadbalancer

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	toolscache "k8s.io/client-go/tools/cache"
	servicehelpers "k8s.io/cloud-provider/service/helpers"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
)

// settleNodes lets the address changes of many Nodes cause one check.
const settleNodes = 5 * time.Second

// SetInformers lets Run see what the framework tells no load balancer of: that a
// Node changes its addresses, or that a Service goes without its finalizer. Call
// it before the factory is started.
func (lb *LoadBalancer) SetInformers(factory informers.SharedInformerFactory) {
	nodes, services := factory.Core().V1().Nodes(), factory.Core().V1().Services()
	lb.nodeLister.Store(new(nodes.Lister()))
	lb.serviceLister.Store(new(services.Lister()))
	// These fail only for an informer that has stopped.
	_, _ = nodes.Informer().AddEventHandler(toolscache.ResourceEventHandlerFuncs{UpdateFunc: func(old, now any) {
		if !slices.Equal(old.(*corev1.Node).Status.Addresses, now.(*corev1.Node).Status.Addresses) {
			lb.wake()
		}
	}})
	_, _ = services.Informer().AddEventHandler(toolscache.ResourceEventHandlerFuncs{DeleteFunc: func(any) { lb.wake() }})
}

func (lb *LoadBalancer) wake() {
	select {
	case lb.changed <- struct{}{}:
	default:
	}
}

// remember stores a memo. It may be out of date already: a call can take long,
// and the framework gives one list of Nodes to a whole round of Updates.
func (lb *LoadBalancer) remember(note memo) {
	lb.memory.remember(note)
	if _, moved := lb.nodesOf(note.nodes); moved || lb.gone(note.svc) {
		lb.wake()
	}
}

// liveUID returns the UID of the Service that has svc's name now, or "". Without informers, it is svc's.
func (lb *LoadBalancer) liveUID(svc *corev1.Service) types.UID {
	lister := lb.serviceLister.Load()
	if lister == nil {
		return svc.UID
	}
	now, err := (*lister).Services(svc.Namespace).Get(svc.Name)
	if err != nil {
		return ""
	}
	return now.UID
}

func (lb *LoadBalancer) gone(svc *corev1.Service) bool { return lb.liveUID(svc) != svc.UID }

func (lb *LoadBalancer) succeeded(svc *corev1.Service) bool {
	uid := lb.liveUID(svc)
	return uid != "" && uid != svc.UID
}

// Run looks for drift until ctx ends: every resync-period, and when a Node's
// address changes. It writes nothing to OpenStack. Where a Service that this
// process has ensured differs from its balancers, it changes the Service's
// resync annotation, and the framework calls EnsureLoadBalancer. In the same
// way it keeps a deletion going that has met a busy balancer.
func (lb *LoadBalancer) Run(ctx context.Context) {
	ctx = klog.NewContext(ctx, klog.FromContext(ctx))
	period := ptr.Deref(lb.pool.Config().ResyncPeriod, time.Hour)
	next := func() <-chan time.Time {
		if period == 0 {
			return nil
		}
		return time.After(wait.Jitter(period, 0.1))
	}
	var settled <-chan time.Time
	for due := next(); ; {
		select {
		case <-ctx.Done():
			return
		case <-lb.changed:
			if settled == nil {
				settled = time.After(settleNodes)
			}
		case <-settled:
			settled = nil
			if !lb.checkAll(ctx, false) {
				settled = time.After(settleNodes)
			}
		case <-due:
			lb.checkAll(ctx, true)
			due = next()
		}
	}
}

// checkAll checks every Service, or those with a Node whose addresses have
// changed. It returns false if one could not be queued.
func (lb *LoadBalancer) checkAll(ctx context.Context, every bool) (ok bool) {
	ok = true
	for _, uid := range lb.memory.uids() {
		_, unlock, err := lb.lock(ctx, uid) // A call that is under way may be about to mend it.
		if err != nil {
			return ok
		}
		note := lb.memory.recall(uid)
		idle := note.svc != nil && !note.failing
		if idle && lb.gone(note.svc) {
			lb.memory.forget(uid)
			idle = false
		}
		unlock()
		nodes, moved := lb.nodesOf(note.nodes)
		if !note.leaving && (!idle || !every && !moved || !lb.drifted(ctx, note, nodes)) {
			continue
		}
		err = lb.annotate(ctx, note.svc, map[string]*string{keyResync: new(time.Now().UTC().Format(time.RFC3339Nano))})
		if err != nil && !isGone(err) && ctx.Err() == nil {
			ok = false
			klog.FromContext(ctx).Error(err, "Cannot queue a Service whose load balancer needs work", "service", klog.KObj(note.svc))
		}
	}
	return ok
}

// drifted is true on an error too: Ensure reports it, and is retried.
func (lb *LoadBalancer) drifted(ctx context.Context, note memo, nodes []*corev1.Node) bool {
	c := lb.newCall(planning, note.cluster, note.svc, nodes)
	return c.reconcile(ctx) != nil || c.unsaved || slices.ContainsFunc(c.sites, func(s *site) bool { return len(s.planned) > 0 }) ||
		!servicehelpers.LoadBalancerStatusEqual(c.status(), &note.svc.Status.LoadBalancer)
}
