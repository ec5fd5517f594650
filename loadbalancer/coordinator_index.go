package loadbalancer

import (
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// coordinatorIndex holds a coordinator for each Service that this process knows. The zero value is empty.
type coordinatorIndex struct {
	mu    sync.Mutex
	byUID map[types.UID]*coordinator
}

func (x *coordinatorIndex) get(uid types.UID) *coordinator {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.byUID[uid]
}

func (x *coordinatorIndex) has(uid string) bool { return x.get(types.UID(uid)) != nil }

func (x *coordinatorIndex) put(c *coordinator) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.byUID == nil {
		x.byUID = map[types.UID]*coordinator{}
	}
	x.byUID[c.uid] = c
}

func (x *coordinatorIndex) remove(c *coordinator) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.byUID[c.uid] == c {
		delete(x.byUID, c.uid)
	}
}

func (x *coordinatorIndex) uids() []types.UID {
	x.mu.Lock()
	defer x.mu.Unlock()
	return slices.Collect(maps.Keys(x.byUID))
}

// lockCoordinator returns a Service's coordinator, locked. It returns nil if the Service has none, or none with a reconcile.
func (lb *LoadBalancer) lockCoordinator(uid types.UID) *coordinator {
	c := lb.coordinators.get(uid)
	if c == nil {
		return nil
	}
	c.mu.Lock()
	if c.current == nil {
		c.mu.Unlock()
		return nil
	}
	return c
}
