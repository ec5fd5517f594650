package controller

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/sets"
	coordinationinformers "k8s.io/client-go/informers/coordination/v1"
	"k8s.io/client-go/kubernetes"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/regionstack/regionstack/loadbalancer/internal/health"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
)

const (
	// probeTimeout lets TCP send a lost SYN once more.
	probeTimeout = 1500 * time.Millisecond
	// suspectPeriod is the pause between the probes of a region whose Leases are overdue. silentPeriod replaces it once the region is silent.
	suspectPeriod = time.Second
	silentPeriod  = 5 * time.Second

	defaultKubeletPort  = 10250
	defaultLeaseSeconds = 40
)

// Dial opens a connection, as net.Dialer.DialContext does.
type Dial func(ctx context.Context, network, address string) (net.Conn, error)

// leaseWatch finds the regions that are silent. It gathers the evidence for the rule in package health.
type leaseWatch struct {
	*shared
	nodes *nodeWatch
	// changed is called when other regions are silent than before.
	changed  func()
	informer optionalInformer
	// isOutdated is signalled when the time of the next look may have come closer.
	isOutdated chan struct{}
	silent     atomic.Pointer[sets.Set[string]]

	mu sync.Mutex
	// leases holds them by the names of their Nodes, without regions.
	leases map[string]health.Lease
}

func newLeaseWatch(sh *shared, nodes *nodeWatch, changed func()) *leaseWatch {
	w := &leaseWatch{shared: sh, nodes: nodes, changed: changed, isOutdated: make(chan struct{}, 1), leases: map[string]health.Lease{}}
	w.silent.Store(new(sets.Set[string]))
	w.informer = optionalInformer{
		kube: &sh.kube, transform: slimLease, changed: func() { signal(w.isOutdated) },
		create: func(client kubernetes.Interface) toolscache.SharedIndexInformer {
			w.forgetLeases()
			return coordinationinformers.NewLeaseInformer(client, corev1.NamespaceNodeLease, noResync, nil)
		},
		handler: toolscache.ResourceEventHandlerFuncs{
			AddFunc:    func(now any) { w.note(nil, now.(*coordinationv1.Lease)) },
			UpdateFunc: func(old, now any) { w.note(old.(*coordinationv1.Lease), now.(*coordinationv1.Lease)) },
			DeleteFunc: w.forget,
		},
		lacksRight: "The role lacks list and watch on the Leases in kube-node-lease, so a dead site is withdrawn only once its Nodes are NotReady",
	}
	return w
}

func slimLease(object any) (any, error) {
	lease, ok := object.(*coordinationv1.Lease)
	if !ok {
		return object, nil
	}
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: lease.Name, ResourceVersion: lease.ResourceVersion},
		Spec:       coordinationv1.LeaseSpec{RenewTime: lease.Spec.RenewTime, LeaseDurationSeconds: lease.Spec.LeaseDurationSeconds},
	}, nil
}

// note takes in a Lease. old is nil if it is seen for the first time.
func (w *leaseWatch) note(old, now *coordinationv1.Lease) {
	if old != nil && old.Spec.RenewTime.Equal(now.Spec.RenewTime) {
		return
	}
	seconds := ptr.Deref(now.Spec.LeaseDurationSeconds, defaultLeaseSeconds)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.leases[now.Name] = health.Lease{Node: now.Name, Duration: time.Duration(seconds) * time.Second, SeenAt: time.Now(), IsRenewed: old != nil}
	if len(w.leases) == 1 {
		signal(w.isOutdated)
	}
}

func (w *leaseWatch) forget(object any) {
	if name, err := toolscache.DeletionHandlingObjectToName(object); err == nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.leases, name.Name)
	}
}

func (w *leaseWatch) forgetLeases() {
	w.mu.Lock()
	defer w.mu.Unlock()
	clear(w.leases)
}

// run watches until ctx ends, while the config has several regions and early-failover is on.
func (w *leaseWatch) run(ctx context.Context) {
	w.whileConfigured(ctx, func() bool { return len(w.reconcilers) > 1 && ptr.Deref(w.pool.Config().EarlyFailover, true) }, func(ctx context.Context) {
		var running sync.WaitGroup
		running.Go(func() { w.informer.run(ctx) })
		for ctx.Err() == nil {
			select {
			case <-w.look(ctx):
			case <-w.isOutdated:
			case <-ctx.Done():
			}
		}
		running.Wait()
	}, func() { w.store(ctx, nil) })
}

// look judges the regions once. It returns when the next look is due, or nil.
func (w *leaseWatch) look(ctx context.Context) <-chan time.Time {
	leases, hasAny := w.locatedLeases()
	suspicions, next := health.Suspect(leases, time.Now())
	answered := w.probe(ctx, suspicions)
	if ctx.Err() != nil {
		return nil
	}
	if len(suspicions) > 0 { // A Lease may have been renewed during the probes.
		leases, _ = w.locatedLeases()
		stillSuspected, _ := health.Suspect(leases, time.Now())
		suspicions = slices.DeleteFunc(suspicions, func(s health.Suspicion) bool {
			return !slices.ContainsFunc(stillSuspected, func(other health.Suspicion) bool { return other.Region == s.Region })
		})
	}

	pause, silent := silentPeriod, sets.New[string]()
	for _, s := range suspicions {
		wasSilent := w.silentRegions().Has(s.Region)
		if s.IsSilent(answered.Has, wasSilent) && (wasSilent || w.hasNewestLease(ctx, s.Nodes[0])) {
			silent.Insert(s.Region)
		} else {
			pause = suspectPeriod
		}
	}
	w.store(ctx, silent)
	switch {
	case !hasAny:
		return nil
	case !next.IsZero():
		return time.After(min(pause, time.Until(next)))
	}
	return time.After(pause)
}

// locatedLeases returns those of the Nodes that have a region and an address.
func (w *leaseWatch) locatedLeases() (located []health.Lease, hasAny bool) {
	if w.informer.objects() == nil {
		return nil, false
	}
	index := w.nodes.current.Load().index
	w.mu.Lock()
	defer w.mu.Unlock()
	located = make([]health.Lease, 0, len(w.leases))
	for name, lease := range w.leases {
		if n, exists := index.Get(name); exists && n.Location == planner.InConfiguredRegion && len(n.Addresses) > 0 {
			lease.Region = n.Region
			located = append(located, lease)
		}
	}
	return located, len(w.leases) > 0
}

// probe returns the names of the Nodes that have answered.
func (w *leaseWatch) probe(ctx context.Context, suspicions []health.Suspicion) sets.Set[string] {
	asked, answered := sets.New[string](), sets.New[string]()
	for _, s := range suspicions {
		if w.silentRegions().Has(s.Region) {
			asked.Insert(s.Nodes...)
		} else if len(s.Witnesses) > 0 {
			asked.Insert(s.Nodes...).Insert(s.Witnesses...)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var mu sync.Mutex
	var running sync.WaitGroup
	for name := range asked {
		running.Go(func() {
			// No firewall stands between us and our own Node, so it is no witness.
			isSuspected := slices.ContainsFunc(suspicions, func(s health.Suspicion) bool { return slices.Contains(s.Nodes, name) })
			if answers, isOurOwn := w.answers(ctx, name); answers && (isSuspected || !isOurOwn) {
				mu.Lock()
				defer mu.Unlock()
				answered.Insert(name)
			}
		})
	}
	running.Wait()
	return answered
}

// hasNewestLease reports whether the API server has the same renewal of a Node's Lease as we have. If not, our watch has stalled.
func (w *leaseWatch) hasNewestLease(ctx context.Context, node string) bool {
	client, err := w.kube.requireClient()
	known := w.informer.objects()
	if err != nil || known == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// The role may list, and not get.
	live, err := client.CoordinationV1().Leases(corev1.NamespaceNodeLease).List(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, node).String(),
	})
	ours, exists, _ := known.GetByKey(node) // An informer's store never fails.
	return err == nil && exists && slices.ContainsFunc(live.Items, func(lease coordinationv1.Lease) bool {
		return lease.Name == node && lease.Spec.RenewTime.Equal(ours.(*coordinationv1.Lease).Spec.RenewTime)
	})
}

// answers reports whether a Node accepts or refuses a connection to its kubelet's port.
func (w *leaseWatch) answers(ctx context.Context, name string) (answers, isOurOwn bool) {
	located, _ := w.nodes.current.Load().index.Get(name)
	n, err := w.nodes.lister.Get(name)
	if err != nil || len(located.Addresses) == 0 { // The Node has just gone.
		return false, false
	}
	port := cmp.Or(n.Status.DaemonEndpoints.KubeletEndpoint.Port, defaultKubeletPort)
	conn, err := w.dial(ctx, "tcp", netip.AddrPortFrom(located.Addresses[0], uint16(port)).String())
	if err != nil {
		return errors.Is(err, syscall.ECONNREFUSED), false
	}
	defer conn.Close()
	local, isTCP := conn.LocalAddr().(*net.TCPAddr)
	return true, isTCP && slices.Contains(located.Addresses, local.AddrPort().Addr().Unmap())
}

// silentRegions must not be changed.
func (w *leaseWatch) silentRegions() sets.Set[string] { return *w.silent.Load() }

func (w *leaseWatch) store(ctx context.Context, silent sets.Set[string]) {
	if before := *w.silent.Swap(&silent); !before.Equal(silent) {
		klog.FromContext(ctx).Info("The regions whose Nodes neither renew their Leases nor answer have changed", "silent", sets.List(silent))
		w.changed()
	}
}
