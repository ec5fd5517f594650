package simulation_test

import (
	"testing/synctest"
	"time"
)

// overlap starts a new leader while the old one goes on for a while, as one does that has not noticed the loss of its Lease.
func (w *world) overlap() bool {
	if w.oldLeader != nil {
		return false
	}
	d := pick(w, 2*time.Second, 10*time.Second, 30*time.Second)
	w.logf("a new leader starts, and the old one goes on for %v", d)
	w.oldLeader = w.process
	w.hasHadTwoLeaders = true
	time.AfterFunc(d, w.oldLeader.die)
	w.process = startProcess(w)
	synctest.Wait()
	return true
}

func (w *world) stopOldLeader() {
	if w.oldLeader != nil {
		w.oldLeader.kill()
		w.oldLeader = nil
	}
}

// leadersHaveSeen reports whether each controller that runs has been called with the Service's last edition.
func (w *world) leadersHaveSeen(s *service) bool {
	if w.oldLeader != nil && w.oldLeader.lastCall(s.uid).edition != s.edition {
		return false
	}
	return w.process.lastCall(s.uid).edition == s.edition
}
