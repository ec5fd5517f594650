package simulation_test

import (
	"fmt"
	"slices"
	"time"
)

const (
	// recovery is how long after its last fault a region counts as healthy. It outlasts a Retry-After and a breaker's pause.
	recovery = 90 * time.Second
	// paceLimit allows for a balancer's creation and a few changes, and for two requests that time out elsewhere.
	paceLimit = 45 * time.Second
)

// checkPace asks for a new Service in a healthy region, while another region has a fault. It must get its address as ever.
func (w *world) checkPace() bool {
	r := pick(w, w.regions...)
	const name = "pace"
	onlyOthersFail := len(w.faults) > 0 && !w.hasFault(r)
	if !onlyOthersFail || !w.hasUsableNode(r) || w.kube.Service(name) != nil {
		return false
	}
	w.logf("the pace of %s is checked", r.Name())
	w.stopOldLeader()
	w.process.spare()
	w.pass(max(0, recovery-time.Since(r.lastFaultEnded)))

	s := &service{name: name, regions: []*region{r}, ports: []int32{0}}
	w.create(s, "")
	for start := time.Now(); len(w.kube.Addresses(name)) == 0; w.pass(2 * time.Second) {
		if time.Since(start) > paceLimit {
			w.fail("healthy region delayed", fmt.Sprintf("a new Service in %s has no address after %v", r.Name(), paceLimit))
		}
	}
	w.delete(s)
	return true
}

func (w *world) hasFault(r *region) bool {
	return slices.ContainsFunc(w.faults, func(f fault) bool { return slices.Contains(f.regions, r) })
}

// hasUsableNode reports whether one of a region's Nodes is initialised, and shows the address that its server has now.
func (w *world) hasUsableNode(r *region) bool {
	return slices.ContainsFunc(w.liveNodes(), func(n *node) bool {
		addresses := w.kube.Node(n.server.Name).Status.Addresses
		return n.region == r && !n.isUnselected && len(addresses) > 0 && addresses[0].Address == n.address()
	})
}
