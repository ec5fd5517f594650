package simulation_test

import (
	"fmt"
	"net/http"
	"time"

	"github.com/regionstack/regionstack/openstacktest"
)

// step does one thing. An action returns false if the world gives no occasion for it.
func (w *world) step() {
	var actions []func() bool
	for _, a := range []struct {
		weight int
		do     func() bool
	}{
		{3, w.addNode}, {2, w.deleteServer}, {2, w.flipReadiness}, {1, w.readdress}, {3, w.relabel}, {2, w.registerAgain},
		{5, w.addService}, {8, w.share}, {2, w.deleteService}, {2, w.retype},
		{3, w.spread}, {4, w.withdraw}, {1, w.slip}, {2, w.editPorts}, {2, w.flipInternal}, {1, w.flipTraffic}, {1, w.flipMembers},
		{7, w.addFault}, {6, w.endFault}, {1, w.revokeTokens}, {1, w.restart}, {3, w.doom}, {3, w.deafen},
		{4, w.replace}, {2, w.delayCommit}, {12, w.shareWithNeighbour},
		{2, w.overlap}, {2, w.loseSiteWithLeader}, {5, w.checkPace}, {2, w.slipInConfig},
		{2, w.withdrawal(w.choosePublish)}, {2, w.withdrawal(w.drainForService)}, {1, w.withdrawal(w.drainRegion)},
		{3, w.withdrawal(w.flipSite)}, {4, w.withdrawal(w.movePods)}, {8, w.disturbKubelets},
	} {
		for range a.weight {
			actions = append(actions, a.do)
		}
	}
	for done := false; !done; {
		done = pick(w, actions...)()
	}
}

type fault struct {
	name string
	end  func()
	// regions are those that it may hit.
	regions []*region
}

func (w *world) addFault() bool {
	if len(w.faults) == 3 {
		return false
	}
	r := pick(w, w.regions...)
	balancing := openstacktest.LoadBalancing
	if r.backend == lbaas {
		balancing = openstacktest.Networking
	}
	service := pick(w, openstacktest.Compute, openstacktest.Networking, balancing, balancing)

	var f fault
	hit := []*region{r}
	switch w.rand.IntN(14) {
	case 0:
		f = fault{name: fmt.Sprintf("%s is not in the catalog", service), end: r.DropFromCatalog(service)}
		r.RevokeTokens() // The catalog comes with a token.
	case 1:
		r.FailCreates(1)
		f = fault{name: "the next balancer goes to ERROR", end: func() { r.FailCreates(0) }}
	case 2, 3:
		delay := pick(w, time.Second, 9*time.Second)
		f = fault{name: fmt.Sprintf("every answer takes %v", delay), end: r.Fail(openstacktest.Fault{Delay: delay})}
	default:
		failing := pick(w, "", "", service, service, service, openstacktest.Identity)
		f = w.failRequests(r, failing)
		if failing == openstacktest.Identity {
			hit = where(w.regions, func(other *region) bool { return other.installation == r.installation })
		}
	}
	f.name = r.Name() + ": " + f.name
	f.regions = hit
	w.faults = append(w.faults, f)
	w.logf("fault in %s", f.name)
	return true
}

func (w *world) failRequests(r *region, service openstacktest.Service) fault {
	type effect struct {
		name string
		openstacktest.Fault
	}
	e := pick(w,
		effect{"refused", openstacktest.Fault{Down: true}},
		effect{"frozen", openstacktest.Fault{Frozen: true}},
		effect{"slow", openstacktest.Fault{Delay: 4 * time.Second}},
		effect{"throttled", openstacktest.Fault{Status: http.StatusTooManyRequests, RetryAfter: pick(w, time.Second, time.Minute)}},
		effect{"a gateway's error", openstacktest.Fault{Status: pick(w, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout)}},
		effect{"a proxy's 404", openstacktest.Fault{ProxyNotFound: true}},
		effect{"reply lost", openstacktest.Fault{LoseReply: true}},
		effect{"body cut off", openstacktest.Fault{CutBody: true}},
	)
	e.Service, e.Skip, e.Times = service, pick(w, 0, 0, w.rand.IntN(12)), pick(w, 0, 0, 1, 4)
	if w.oneIn(3) || e.LoseReply && w.oneIn(2) {
		e.Method, e.Skip = pick(w, http.MethodPost, http.MethodPost, http.MethodPut, http.MethodDelete), e.Skip/4
	}
	return fault{
		name: fmt.Sprintf("%s (service %q, method %q, skip %d, times %d)", e.name, e.Service, e.Method, e.Skip, e.Times),
		end:  r.Fail(e.Fault),
	}
}

func (w *world) endFault() bool {
	if len(w.faults) == 0 {
		return false
	}
	w.faults[0].end()
	w.updateKubelets()
	for _, r := range w.faults[0].regions {
		r.lastFaultEnded = time.Now()
	}
	w.logf("end of the fault in %s", w.faults[0].name)
	w.faults = w.faults[1:]
	return true
}

func (w *world) revokeTokens() bool {
	r := pick(w, w.regions...)
	r.RevokeTokens()
	w.logf("the tokens of %s are revoked", r.Name())
	return true
}

func (w *world) restart() bool {
	w.managesGroups = w.managesGroups != w.oneIn(3)
	w.logf("the controller restarts; groups %t", w.managesGroups)
	w.start()
	return true
}

func (w *world) doom() bool {
	writes := w.rand.IntN(8)
	w.process.doom(writes)
	w.logf("the controller will die after %d writes", writes)
	return true
}

// deafen finds writes, which a region's faults often miss.
func (w *world) deafen() bool {
	nth := 1 + w.rand.IntN(3)
	w.process.deafen(nth)
	w.logf("the reply to write %d from now will be lost", nth)
	return true
}
