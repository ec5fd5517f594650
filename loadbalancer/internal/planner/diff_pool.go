package planner

import (
	"fmt"

	"k8s.io/utils/ptr"

	"github.com/regionstack/regionstack/internal/lbaas"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
)

// syncPool brings the pool of one port in line. If want is nil, the listener stays without one.
func (l *stepList) syncPool(o *Observed, port, listenerID string, want, have *lbaas.Pool) {
	if want == nil {
		return
	}
	if want.ID == "" {
		if have != nil {
			l.deletePool(port, have)
		}
		created := *want
		created.ID = l.create(port, CreatePool{listenerID, *want})
		l.syncMembersAndMonitor(o, port, created, lbaas.Pool{})
		return
	}
	l.syncMembersAndMonitor(o, port, *want, *have)
	if ptr.Deref(want.Persistence, lbaas.Persistence{}) != ptr.Deref(have.Persistence, lbaas.Persistence{}) {
		l.add(Update, port+": session affinity", SetPersistence{want.ID, want.Persistence})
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
func (l *stepList) syncMembersAndMonitor(o *Observed, port string, want, have lbaas.Pool) {
	old := have.Monitor
	dropsOldMonitor := old != nil && (want.Monitor == nil || want.Monitor.ID == "")
	dropsHTTPMonitor := dropsOldMonitor && old.Type == lbaas.HTTP
	if dropsHTTPMonitor {
		if old.Enabled {
			disabled := old.MonitorSettings
			disabled.Enabled = false
			l.add(Update, port+": disabled", UpdateMonitor{old.ID, disabled})
		}
		l.syncMembers(o, port, want, have.Members)
	}
	if dropsOldMonitor {
		l.add(Delete, port, DeleteMonitor{old.ID})
	}

	// current is the monitor as it is after the steps so far.
	current := ptr.Deref(old, lbaas.Monitor{})
	if want.Monitor != nil && want.Monitor.ID == "" {
		current = *want.Monitor
		current.Enabled = current.Type != lbaas.HTTP || len(have.Members) == 0
		current.ID = l.create(port, CreateMonitor{want.ID, current})
	}
	if !dropsHTTPMonitor {
		l.syncMembers(o, port, want, have.Members)
	}
	if want.Monitor == nil {
		return
	}
	if backendLacksRetriesDown := want.Monitor.MaxRetriesDown == 0; backendLacksRetriesDown {
		current.MaxRetriesDown = 0
	}
	if current.MonitorSettings != want.Monitor.MonitorSettings {
		l.add(Update, port, UpdateMonitor{current.ID, want.Monitor.MonitorSettings})
	}
}

func (l *stepList) syncMembers(o *Observed, port string, want lbaas.Pool, have []lbaas.Member) {
	changes := compareMembers(want.Members, have)
	if changes.count() == 0 {
		return
	}
	if o.Caps.Has(BatchMembers) && !o.Settings.Config.SerialAPICalls {
		action := Update
		if len(changes.removed) > 0 {
			action = Detach
		}
		detail := fmt.Sprintf("%s: %d added, %d removed, %d in all", port, len(changes.added), len(changes.removed), len(want.Members))
		l.add(action, detail, SetMembers{want.ID, want.Members}).FollowsNodes = true
		return
	}
	detail := func(m lbaas.Member) string { return port + ": " + m.Key().String() }
	for _, m := range changes.added {
		l.add(Create, detail(m), CreateMember{want.ID, m}).FollowsNodes = true
	}
	for _, m := range changes.reprobed {
		l.add(Update, detail(m), SetMonitorPort{want.ID, m.ID, m.MonitorPort}).FollowsNodes = true
	}
	for _, m := range changes.removed {
		l.add(Delete, detail(m), DeleteMember{want.ID, m.ID}).FollowsNodes = true
	}
}
