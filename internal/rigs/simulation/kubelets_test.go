package simulation_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/internal/rigs/kubesim"
	"github.com/regionstack/regionstack/openstacktest"
)

// silenceLag is how long a condition may say SiteSilent after a partition. It allows for the 30 seconds of health, and for restarts in them.
const silenceLag = 3 * time.Minute

// updateKubelets tells them of the faults. That of a Node which is not Ready has stopped, but its server still refuses connections.
func (w *world) updateKubelets() {
	for _, n := range w.nodes {
		r := n.region
		w.kubelets.Set(kubesim.Kubelet{
			IsSilent:    n.notReady || n.deleted || r.kubeletsArePaused || r.isPartitioned(),
			DropsProbes: n.deleted || w.hasFirewall || r.isPartitioned(),
			ClockError:  r.clockError,
		}, n.server.Name)
	}
}

func (r *region) isPartitioned() bool { return r.partitionEnds.Load().After(time.Now()) }

func (r *region) mayBeSilent() bool { return time.Since(*r.partitionEnds.Load()) < silenceLag }

// disturbKubelets adds a partition, or something that only looks like one.
func (w *world) disturbKubelets() bool {
	if !w.hasLeases || len(w.faults) == 3 {
		return false
	}
	r := pick(w, w.regions...)
	var f fault
	switch kind := w.rand.IntN(5); {
	case kind < 2 && !r.isPartitioned():
		r.partitionEnds.Store(new(time.Now().Add(24 * time.Hour)))
		f = fault{name: r.Name() + ": it is cut off from the control plane", end: func() { r.partitionEnds.Store(new(time.Now())) }}
	case kind == 2 && !r.kubeletsArePaused:
		r.kubeletsArePaused = true
		f = fault{name: r.Name() + ": its kubelets pause", end: func() { r.kubeletsArePaused = false }}
	case kind == 3 && !w.hasFirewall && !slices.ContainsFunc(w.regions, (*region).mayBeSilent):
		w.hasFirewall = true
		f = fault{name: "all regions: a firewall drops the probes", end: func() { w.hasFirewall = false }}
	case kind == 4:
		r.clockError = pick(w, -time.Hour, time.Hour)
		f = fault{name: fmt.Sprintf("%s: its clocks are off by %v", r.Name(), r.clockError), end: func() { r.clockError = 0 }}
	default:
		return false
	}
	w.faults = append(w.faults, f)
	w.updateKubelets()
	w.logf("fault in %s", f.name)
	return true
}

// checkSilence notes a patch of a Service that calls a region silent, although its Nodes answer.
func (w *world) checkSilence(patch []byte) {
	var svc corev1.Service
	if err := json.Unmarshal(patch, &svc); err != nil {
		panic(err)
	}
	for _, c := range svc.Status.Conditions {
		for _, r := range w.regions {
			if c.Type == w.conditionOf(r) && c.Reason == "SiteSilent" && !r.mayBeSilent() {
				w.falseAlarm.Store(new(r.Name()))
			}
		}
	}
}

// checkPools fails if a pool that the Service still needs has lost its last member that gets connections.
func (w *world) checkPools(s *service, r *region, h holdings) {
	svc := w.kube.Service(s.name)
	if !s.balanced() || !slices.Contains(s.regions, r) || !w.leadersHaveSeen(s) {
		return
	}
	// A pool is rightly emptied once the node-selector matches no initialised Node of the region.
	hasSelectedNode := slices.ContainsFunc(w.liveNodes(), func(n *node) bool {
		return n.region == r && !n.isUnselected && len(w.kube.Node(n.server.Name).Status.Addresses) > 0
	})
	for _, b := range h.balancersOf(s) {
		for _, l := range b.Listeners {
			i := slices.IndexFunc(svc.Spec.Ports, func(p corev1.ServicePort) bool { return int(p.Port) == l.Port })
			if i < 0 || l.Pool == nil {
				continue
			}
			// The edition is in the key, since an edit may rightly replace all members.
			key := fmt.Sprint(l.Pool.ID, s.edition)
			isInUse := slices.ContainsFunc(l.Pool.Members, func(m openstacktest.Member) bool { return m.Weight > 0 && m.Port == int(svc.Spec.Ports[i].NodePort) })
			if w.hasHadMembers[key] && hasSelectedNode && !isInUse {
				w.fail("pool emptied", fmt.Sprintf("port %d of %s in %s has %+v", l.Port, s.name, r.Name(), l.Pool.Members))
			}
			w.hasHadMembers[key] = isInUse && w.hasBeenRecorded[b.ID]
		}
	}
}
