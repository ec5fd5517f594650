package loadbalancer

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/regionstack/regionstack/internal/lbaas"
)

func (s *script) pool(f *facts, l, old *lbaas.Listener) {
	want, have, port := l.Pool, live(old).pool, portOf(l)
	if want == nil {
		return
	}
	if want.ID == "" {
		s.deletePool(port, live(old).listener.Pool)
		have = lbaas.Pool{}
		s.add(Create, aPool, port, func(ctx context.Context, c *clients) error { return c.backend.CreatePool(ctx, l.ID, want) })
	}
	s.membersAndMonitor(f, port, want, have)
	if want.ID == "" {
		return
	}
	if ptr.Deref(want.Persistence, lbaas.Persistence{}) != ptr.Deref(have.Persistence, lbaas.Persistence{}) {
		s.add(Update, aPool, port+": session affinity", func(ctx context.Context, c *clients) error {
			return c.backend.SetPersistence(ctx, want.ID, want.Persistence)
		})
	}
	if want.Algorithm != have.Algorithm {
		s.add(Update, aPool, port+": "+want.Algorithm, func(ctx context.Context, c *clients) error {
			return c.backend.SetAlgorithm(ctx, want.ID, want.Algorithm)
		}).excuse = reasonMethod
	}
}

// membersAndMonitor keeps two things true after every step. Members have a
// monitor port only under an HTTP monitor, since only there do we read it. And
// no enabled HTTP monitor probes a member that lacks one, which would take it down.
func (s *script) membersAndMonitor(f *facts, port string, want *lbaas.Pool, have lbaas.Pool) {
	monitor, old := want.Monitor, have.Monitor
	var settings lbaas.MonitorSettings
	if old != nil {
		settings = old.MonitorSettings
	}
	leaves := old != nil && (monitor == nil || monitor.ID == "")
	membersFirst := leaves && old.Type == protoHTTP
	if membersFirst {
		if off := settings; off.Enabled {
			off.Enabled = false
			s.add(Update, aMonitor, port+": disabled", func(ctx context.Context, c *clients) error {
				return c.backend.UpdateMonitor(ctx, old.ID, off)
			})
		}
		s.members(f, port, want, have.Members)
	}
	if leaves {
		s.deleteMonitor(port, old.ID)
	}
	if monitor != nil && monitor.ID == "" {
		created := *monitor
		created.Enabled = monitor.Type != protoHTTP || len(have.Members) == 0
		settings = created.MonitorSettings
		s.add(Create, aMonitor, port, func(ctx context.Context, c *clients) error {
			err := c.backend.CreateMonitor(ctx, want.ID, &created)
			monitor.ID = created.ID
			return err
		})
	}
	if !membersFirst {
		s.members(f, port, want, have.Members)
	}
	if monitor == nil {
		return
	}
	if monitor.MaxRetriesDown == 0 {
		settings.MaxRetriesDown = 0
	}
	if settings != monitor.MonitorSettings {
		s.add(Update, aMonitor, port, func(ctx context.Context, c *clients) error {
			return c.backend.UpdateMonitor(ctx, monitor.ID, monitor.MonitorSettings)
		})
	}
}

func (s *script) members(f *facts, port string, want *lbaas.Pool, have []lbaas.Member) {
	if sameMembers(want.Members, have) {
		return
	}
	leaving := make(map[string]lbaas.Member, len(have))
	for _, m := range have {
		leaving[m.ID] = m
	}
	var single script
	for _, m := range want.Members {
		old, stays := leaving[m.ID]
		delete(leaving, m.ID)
		switch {
		case !stays:
			single.add(Create, aMember, port+": "+m.Key().String(), func(ctx context.Context, c *clients) error {
				return c.backend.CreateMember(ctx, want.ID, m)
			})
		case m.MonitorPort != old.MonitorPort:
			single.add(Update, aMember, port+": "+m.Key().String(), func(ctx context.Context, c *clients) error {
				return c.backend.SetMonitorPort(ctx, want.ID, m.ID, m.MonitorPort)
			})
		}
	}
	for _, m := range slices.DeleteFunc(slices.Clone(have), func(m lbaas.Member) bool { return leaving[m.ID].ID == "" }) {
		single.add(Delete, aMember, port+": "+m.Key().String(), func(ctx context.Context, c *clients) error {
			return c.backend.DeleteMember(ctx, want.ID, m.ID)
		})
	}

	if f.caps.has(batchMembers) && !f.opts.config.SerialAPICalls {
		action := Update
		if len(leaving) > 0 {
			action = Detach
		}
		detail := fmt.Sprintf("%s: %d added, %d removed, %d in all", port, len(want.Members)-len(have)+len(leaving), len(leaving), len(want.Members))
		single.steps = nil
		single.add(action, aMember, detail, func(ctx context.Context, c *clients) error {
			return c.backend.SetMembers(ctx, want.ID, want.Members)
		})
	}
	for _, st := range single.steps {
		s.add(st.Action, st.Resource, st.Detail, st.do).upkeep = true
	}
}
