package controller

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	corelisters "k8s.io/client-go/listers/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/regionstack/regionstack/loadbalancer/internal/locator"
	"github.com/regionstack/regionstack/loadbalancer/internal/nodes"
)

// gatherTime lets changes that belong together become one: a Node gets its provider ID just before its addresses.
const gatherTime = 250 * time.Millisecond

// cordonPeriod does the same for cordons, which are not urgent, and often come by the hundred.
const cordonPeriod = 3 * time.Second

// lookupsAtOnce keeps a lookup that waits for a dead site from holding up the others.
const lookupsAtOnce = 16

// nodeWatch keeps the index of Nodes current. It also looks up, once for all Services, the servers whose region no Node shows.
type nodeWatch struct {
	lister  corelisters.NodeLister
	locator *locator.Locator
	// changed is called when there is a new index, with a function that says whether a region's Nodes differ.
	changed func(in func(region string) bool)

	current atomic.Pointer[nodeState]
	// lookups holds the names of the Nodes whose servers are to be looked up.
	lookups workqueue.TypedRateLimitingInterface[string]

	mu sync.Mutex
	// outdated holds the names of the Nodes that may differ from the index.
	outdated    sets.Set[string]
	hasOutdated chan struct{}
}

type nodeState struct {
	index *nodes.Index
	// awaitsLocations is true until the Nodes that were there at the start have been looked up once.
	awaitsLocations bool
}

func newNodeWatch(lister corelisters.NodeLister, l *locator.Locator, changed func(in func(string) bool)) *nodeWatch {
	return &nodeWatch{
		lister: lister, locator: l, changed: changed, outdated: sets.New[string](), hasOutdated: make(chan struct{}, 1),
		lookups: newQueue[string](firstRetry, time.Minute),
	}
}

func (w *nodeWatch) handler() toolscache.ResourceEventHandler {
	noteObject := func(object any) {
		if name, err := toolscache.DeletionHandlingObjectToName(object); err == nil {
			w.note(name.Name)
		}
	}
	return toolscache.ResourceEventHandlerFuncs{
		AddFunc: noteObject, DeleteFunc: noteObject,
		UpdateFunc: func(old, now any) {
			switch old, now := old.(*corev1.Node), now.(*corev1.Node); {
			case nodes.Differs(old, now):
				w.note(now.Name)
			case old.Spec.Unschedulable != now.Spec.Unschedulable:
				name, periodEnds := now.Name, time.Now().Truncate(cordonPeriod).Add(cordonPeriod)
				time.AfterFunc(time.Until(periodEnds), func() { w.note(name) })
			}
		},
	}
}

func (w *nodeWatch) note(name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.outdated.Insert(name)
	signal(w.hasOutdated)
}

// start makes the first index, without a request. It returns the Nodes that must be looked up.
func (w *nodeWatch) start() (unlocated []*corev1.Node) {
	listed, _ := w.lister.List(labels.Everything()) // A lister reads memory, and does not fail.
	all := make([]nodes.Node, len(listed))
	for i, n := range listed {
		description, isKnown := w.locator.Describe(n)
		all[i] = nodes.Watched(n, description)
		if !isKnown {
			unlocated = append(unlocated, n)
		}
	}
	w.current.Store(&nodeState{index: new(nodes.Index).With(all, nil), awaitsLocations: len(unlocated) > 0})
	return unlocated
}

// run follows the Nodes until ctx ends. unlocated is the result of start.
func (w *nodeWatch) run(ctx context.Context, unlocated []*corev1.Node) {
	var lookingUp sync.WaitGroup
	defer lookingUp.Wait()
	firstLookupsDone := make(chan struct{})
	lookingUp.Go(func() {
		workqueue.ParallelizeUntil(ctx, lookupsAtOnce, len(unlocated), func(i int) { w.lookUp(ctx, unlocated[i].Name) })
		close(firstLookupsDone)
		serve(ctx, w.lookups, atMost(lookupsAtOnce), w.lookUp)
	})

	var gathered <-chan time.Time
	for awaited := firstLookupsDone; ; {
		select {
		case <-w.hasOutdated:
			if gathered == nil {
				gathered = time.After(gatherTime)
			}
		case <-gathered:
			gathered = nil
			w.update(awaited != nil)
		case <-awaited:
			awaited = nil
			w.update(false)
		case <-ctx.Done():
			return
		}
	}
}

func (w *nodeWatch) lookUp(ctx context.Context, name string) {
	n, err := w.lister.Get(name)
	if hasGone := err != nil; hasGone || ctx.Err() != nil || w.locator.LookUp(ctx, n) {
		w.lookups.Forget(name)
	} else {
		w.lookups.AddRateLimited(name)
	}
	w.note(name)
}

// update makes the next index.
func (w *nodeWatch) update(awaitsLocations bool) {
	w.mu.Lock()
	outdated := w.outdated
	w.outdated = sets.New[string]()
	w.mu.Unlock()

	before := w.current.Load()
	var changed []nodes.Node
	var gone []string
	for name := range outdated {
		n, err := w.lister.Get(name)
		if err != nil {
			gone = append(gone, name)
			continue
		}
		description, isKnown := w.locator.Describe(n)
		if !isKnown {
			// Until the lookup has ended, a new Node is left out, and a known one stays where it was. So no region gets a pass in vain.
			w.lookups.Add(name)
			if description, isKnown = before.index.Get(name); !isKnown {
				continue
			}
		}
		changed = append(changed, nodes.Watched(n, description))
	}
	if after := (nodeState{before.index.With(changed, gone), awaitsLocations}); after != *before {
		w.current.Store(&after)
		w.changed(func(region string) bool {
			return after.index.HasChangedIn(region) || after.awaitsLocations != before.awaitsLocations
		})
	}
}
