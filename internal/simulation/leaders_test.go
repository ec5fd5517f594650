package simulation_test

import (
	"strings"
	"testing/synctest"
	"time"

	"github.com/regionstack/regionstack/openstacktest"
)

// overlap starts a new leader while the old one goes on for a while, as one does that has not noticed the loss of its Lease.
func (w *world) overlap() bool {
	if w.oldLeader != nil {
		return false
	}
	d := pick(w, 2*time.Second, 10*time.Second, 30*time.Second)
	w.logf("a new leader starts, and the old one goes on for %v", d)
	w.oldLeader = w.process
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

// deleteTwins does what the error tells an operator to do. OpenStack has no
// unique names, so two leaders can each create a balancer for the same Service.
func (w *world) deleteTwins() {
	for _, s := range w.services {
		for _, r := range w.regions {
			twins := where(r.LoadBalancers(), s.marks)
			if len(twins) < 2 || !s.balanced() {
				continue
			}
			placedIn := w.kube.Service(s.name).Annotations[keyPlacedIn]
			unused := where(twins, func(b openstacktest.LoadBalancer) bool { return !strings.Contains(placedIn, b.ID) })
			r.DeleteLoadBalancer(unused[0].ID)
			w.logf("an operator deletes the twin %s of %s in %s", unused[0].ID, s.name, r.Name())
		}
	}
}

// deleteOrphans removes what one leader has created for a Service just after the other had cleaned that up.
func (w *world) deleteOrphans() {
	for _, s := range w.cleanedUpByTwo {
		for _, r := range w.regions {
			for _, b := range where(r.LoadBalancers(), s.marks) {
				r.DeleteLoadBalancer(b.ID)
				w.logf("an operator deletes the orphan %s of %s in %s", b.ID, s.name, r.Name())
			}
		}
	}
}
