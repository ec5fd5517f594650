package planner

import (
	"fmt"

	"k8s.io/utils/ptr"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
)

// syncPool brings the pool of one port in line. If want is nil, the listener stays without one.
func (l *stepList) syncPool(o *Observed, choice MemberChoice, port, listenerID string, want, have *lbaas.Pool) {
	if want == nil {
		return
	}
	if want.ID == "" {
		if have != nil {
			l.deletePool(o, port, have)
		}
		created := *want
		created.ID = l.create(port, CreatePool{listenerID, *want})
		l.syncMembersAndMonitor(o, choice, port, created, lbaas.Pool{})
		return
	}
	if have.Status.Unready() { // Until it is ACTIVE, its members and its monitor take no write.
		l.add(Update, port+sentAgain, ReapplyPool{want.ID})
	}
	l.syncMembersAndMonitor(o, choice, port, *want, *have)
	if ptr.Deref(want.Persistence, lbaas.Persistence{}) != ptr.Deref(have.Persistence, lbaas.Persistence{}) {
		l.add(Update, port+": session affinity", SetPersistence{want.ID, want.Persistence})
	}
	if want.Tags != nil && !sameTags(want.Tags, have.Tags) {
		l.add(Update, port+": tags", RetagPool{want.ID, want.Tags})
	}
	if want.Algorithm != have.Algorithm {
		l.add(Update, port+": "+want.Algorithm, SetAlgorithm{want.ID, want.Algorithm}).WarnOnRefusal = findings.MethodUnknown
	}
}

// syncMembersAndMonitor orders its steps so that two things are true after each:
//
//   - Members have a monitor port only while the pool has an HTTP monitor. We do
//     not read monitor ports otherwise, so a leftover one would never be noticed.
//   - An enabled HTTP monitor probes no member that lacks a monitor port. It would
//     probe the node port instead, and take the member down.
func (l *stepList) syncMembersAndMonitor(o *Observed, choice MemberChoice, port string, want, have lbaas.Pool) {
	old := have.Monitor
	if staysUntouched := old != nil && want.Monitor == old; staysUntouched {
		l.syncMembers(o, port, want, have)
		return
	}
	dropsOldMonitor := old != nil && (want.Monitor == nil || want.Monitor.ID == "")
	dropsHTTPMonitor := dropsOldMonitor && old.Type == lbaas.HTTP
	if dropsHTTPMonitor {
		if old.Enabled {
			disabled := old.MonitorSettings
			disabled.Enabled = false
			l.add(Update, port+": disabled", UpdateMonitor{old.ID, disabled})
		}
		l.syncMembers(o, port, want, have)
	}
	if dropsOldMonitor {
		if want.Description != "" && want.Description != have.Description {
			l.add(Update, port+": to keep its monitor", DescribePool{want.ID, want.Description}).turn = beforeOthers
		}
		l.deleteMonitor(o.Caps, port, want.ID, old.ID)
	}

	// current is the monitor as it is after the steps so far.
	current := ptr.Deref(old, lbaas.Monitor{})
	if want.Monitor != nil && want.Monitor.ID == "" {
		current = *want.Monitor
		current.Enabled = current.Type != lbaas.HTTP || len(have.Members) == 0
		current.ID = l.create(port, CreateMonitor{want.ID, current})
		if membersFollow := o.Caps.Has(MonitorsBeforeMembers) && !dropsHTTPMonitor && have.ID != ""; membersFollow {
			l.steps[len(l.steps)-1].Salvage = func() []Step { return membersWithoutMonitor(o, choice, port, want, have) }
		}
		l.finishMonitorWrite(o.Caps, want.ID, afterOthers)
	}
	if !dropsHTTPMonitor {
		l.syncMembers(o, port, want, have)
	}
	if want.Monitor == nil {
		return
	}
	if backendLacksRetriesDown := want.Monitor.MaxRetriesDown == 0; backendLacksRetriesDown {
		current.MaxRetriesDown = 0
	}
	differs := current.MonitorSettings != want.Monitor.MonitorSettings
	if !differs && !current.Status.Unready() {
		return
	}
	if !differs {
		port += sentAgain
	}
	l.add(Update, port, UpdateMonitor{current.ID, want.Monitor.MonitorSettings})
	l.finishMonitorWrite(o.Caps, want.ID, inOrder)
}

// membersWithoutMonitor is for a pool whose monitor was refused. It gives it the members of a pool that wants none.
func membersWithoutMonitor(o *Observed, choice MemberChoice, port string, want, have lbaas.Pool) []Step {
	if hasMonitorPorts := hasHTTPMonitor(want) && len(want.Members) > 0; hasMonitorPorts {
		want.Monitor = nil
		want.Members = desiredMembers(o, choice, want, want.Members[0].Port, have.Members)
	}
	l := stepList{chain: port}
	l.syncMembers(o, port, want, have)
	return l.steps
}

func (l *stepList) deleteMonitor(caps Capabilities, detail, poolID, id string) {
	l.add(Delete, detail, DeleteMonitor{id})
	l.finishMonitorWrite(caps, poolID, beforeOthers)
}

// finishMonitorWrite gives the last step its turn, and adds the write to the pool that some backends need after it.
func (l *stepList) finishMonitorWrite(caps Capabilities, poolID string, when turn) {
	last := &l.steps[len(l.steps)-1]
	last.turn = when
	if !caps.Has(MonitorWritesFinish) || (last.Action == Update && !caps.Has(MonitorUpdatesFinish)) {
		l.add(Update, fmt.Sprintf("%s: to finish the %s of its monitor", last.Detail, last.Action), ReapplyPool{poolID}).turn = when
	}
}
