package simulation_test

import (
	"slices"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/config"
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
	w.overlapEnds = time.Now().Add(d)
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
	return w.process.hasSeen(s) && (w.oldLeader == nil || w.oldLeader.hasSeen(s))
}

// loseSiteWithLeader lets a site die, and the leader with it, at some point of its withdrawals. If
// the world was at rest, the next leader must finish them at once, whatever OpenStack does.
func (w *world) loseSiteWithLeader() bool {
	if len(w.regions) == 1 || len(w.faults) == 3 {
		return false
	}
	wasAtRest := w.isAtRest()
	dead := pick(w, w.regions...)
	h := w.survey(dead)
	w.faults = append(w.faults, fault{name: dead.Name() + ": the site is dead", regions: []*region{dead}, end: dead.Fail(openstacktest.Fault{Frozen: true})})
	w.process.doom(w.rand.IntN(2))
	w.setSiteReady(dead, false)
	w.pass(pick(w, 0, 300*time.Millisecond))
	w.logf("the APIs of %s are frozen, and a new leader starts", dead.Name())
	w.start()
	w.pass(2 * time.Second)

	for _, s := range w.services {
		canServe := func(r *region) bool { return !s.isDrained(r) && slices.ContainsFunc(w.members(s, r), s.worksOn) }
		// Only a Node's own label or provider ID shows its region without a request.
		isInDoubt := slices.ContainsFunc(w.liveNodes(), func(n *node) bool { return w.kube.Node(n.server.Name).Labels[corev1.LabelTopologyRegion] == "" })
		mustWithdraw := s.balanced() && s.slip == "" && s.publish != config.PublishAll && !s.allMembers && slices.ContainsFunc(s.regions, canServe)
		if wasAtRest && mustWithdraw && !isInDoubt && slices.Contains(w.kube.Addresses(s.name), h.addressOf(s)) {
			w.fail("dead site published", s.name+" still lists "+dead.Name())
		}
	}
	return true
}
