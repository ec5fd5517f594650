package planner

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
)

// A write can fail after Octavia has accepted it. Octavia then shows the new
// values, and an ACTIVE balancer. Only the status of the child tells that the
// values are not in force.

// Child is a listener, pool, member or monitor that is in ERROR or pending.
type Child struct {
	Kind   Resource
	ID     string
	Status lbaas.Status
	// StopsTraffic is true if clients cannot rely on the child's port. A monitor, or one member among others, can be done without.
	StopsTraffic bool
}

// Children is a list of them.
type Children []Child

// UnreadyChildren returns those of some listeners, the listeners included.
func UnreadyChildren(listeners []*lbaas.Listener) (all Children) {
	add := func(c Child) {
		if c.Status.Unready() {
			all = append(all, c)
		}
	}
	for _, l := range listeners {
		add(Child{Listener, l.ID, trueStatus(l), true})
		pool := l.PoolOrZero()
		add(Child{Pool, pool.ID, pool.Status, true})
		hasReadyMember := slices.ContainsFunc(pool.Members, func(m lbaas.Member) bool { return !m.Status.Unready() })
		for _, m := range pool.Members {
			add(Child{Member, m.ID, m.Status, !hasReadyMember})
		}
		if pool.Monitor != nil {
			add(Child{Monitor, pool.Monitor.ID, pool.Monitor.Status, false})
		}
	}
	return all
}

// CountPending returns how many of the children are pending.
func (all Children) CountPending() (n int) {
	for _, c := range all {
		if c.Status.Pending() {
			n++
		}
	}
	return n
}

// HaveFailedListener reports whether one of the children is a listener in ERROR.
func (all Children) HaveFailedListener() bool {
	return slices.ContainsFunc(all, func(c Child) bool { return c.Kind == Listener && c.Status == lbaas.Failed })
}

// StopTraffic reports whether any of the children does.
func (all Children) StopTraffic() bool {
	return slices.ContainsFunc(all, func(c Child) bool { return c.StopsTraffic })
}

// Describe says what is wrong with the children of a balancer. It names no child's
// ID, so that the text stays the same while a repair replaces a child again and again.
func (all Children) Describe(balancerID string, caps Capabilities) string {
	var faults []string
	for _, c := range all {
		if fault := fmt.Sprintf("a %s in %s", c.Kind, c.Status); !slices.Contains(faults, fault) {
			faults = append(faults, fault)
		}
	}
	text := fmt.Sprintf("load balancer %s has %s, so its last change may not be in force", balancerID, strings.Join(faults, " and "))
	hasFailedMonitor := slices.ContainsFunc(all, func(c Child) bool { return c.Kind == Monitor && c.Status == lbaas.Failed })
	if hasFailedMonitor && !caps.Has(ProbesFromOwnPort) {
		text += fmt.Sprintf("; on %s a monitor needs a port owned by network:distributed on the members' network, "+
			"and every member must be a port of this region in the subnet that the member names", caps)
	}
	return text
}

// FailedMonitorSteps deletes the monitors that are in ERROR, if the backend sends no traffic to members that it cannot probe.
func FailedMonitorSteps(caps Capabilities, listeners []*lbaas.Listener) []Step {
	var l stepList
	for _, listener := range listeners {
		pool := listener.PoolOrZero()
		if pool.Monitor != nil && pool.Monitor.Status == lbaas.Failed && !caps.Has(RemoteProbes) {
			l.deleteMonitor(caps, pool.Monitor.ID+" in ERROR", pool.ID, pool.Monitor.ID)
		}
	}
	return l.steps
}

// trueStatus is ERROR for a listener that has failed and has not been sent again. A change
// below a listener makes it ACTIVE, although its own settings were never applied.
func trueStatus(l *lbaas.Listener) lbaas.Status {
	if strings.HasSuffix(ptr.Deref(l.Description, ""), ownership.ResendNote) {
		return lbaas.Failed
	}
	return l.Status
}
