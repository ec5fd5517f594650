package loadbalancer

import (
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// memo is what this process knows of a Service that it has ensured. Nothing depends on it surviving.
type memo struct {
	cluster string
	// svc has our annotations and status as we last wrote them.
	svc   *corev1.Service
	nodes roster
	// waits counts the calls in a row that ended with errPending.
	waits int
	// replaced says that a balancer was replaced since the last success.
	replaced bool
	// failing says that the framework will call again anyway.
	failing bool
	// leaving says that its deletion waits for nothing but a busy balancer.
	leaving bool
	warned  map[Warning]time.Time
}

// fresh returns the warnings that have had no event of late, and notes them.
func (m *memo) fresh(warnings []Warning) []Warning {
	const repeatAfter = 30 * time.Minute
	recent := map[Warning]time.Time{}
	for w, at := range m.warned {
		if time.Since(at) < repeatAfter {
			recent[w] = at
		}
	}
	m.warned = recent
	return slices.DeleteFunc(warnings, func(w Warning) bool {
		_, repeated := recent[w]
		if !repeated {
			recent[w] = time.Now()
		}
		return repeated
	})
}

type memory struct {
	mu    sync.Mutex
	memos map[types.UID]memo
}

func (m *memory) recall(uid types.UID) memo {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.memos[uid]
}

func (m *memory) remember(note memo) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.memos[note.svc.UID] = note
}

func (m *memory) forget(uid types.UID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.memos, uid)
}

func (m *memory) uids() []types.UID {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Sorted(maps.Keys(m.memos))
}
