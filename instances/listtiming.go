package instances

import (
	"sync"
	"time"
)

// listTimingTTL is how long a slow list keeps the next from being tried.
const listTimingTTL = 30 * time.Minute

// listTiming compares how long a list takes with the single reads that it replaces.
type listTiming struct {
	mu sync.Mutex
	// list is the duration of the last list that succeeded, which ended at listedAt.
	list     time.Duration
	listedAt time.Time
	// read is a moving average of the durations of single reads.
	read time.Duration
}

func (t *listTiming) recordList(took time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.list = took
	t.listedAt = time.Now()
}

func (t *listTiming) recordRead(took time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.read == 0 {
		t.read = took
	}
	t.read += (took - t.read) / 8
}

// arrivesInTime reports whether a list would end before a loop is through with
// its Nodes. The loop waits for the list for up to maxWait, and then reads the
// wanted servers one by one. Without a recent measurement, the list is tried.
func (t *listTiming) arrivesInTime(wanted int, maxWait time.Duration) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return time.Since(t.listedAt) > listTimingTTL || t.list <= maxWait+time.Duration(wanted)*t.read
}
