package octavia

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

type balancer struct {
	*tree   // what a read shows
	updated time.Time
	change  *change
}

// change is what a balancer is busy with.
type change struct {
	result   *tree             // nil for a deletion
	due      time.Time         // zero: when the balancer has been read
	statuses map[string]string // of the parts concerned, by ID
}

func (s *Service) position(id string) int {
	i, _ := slices.BinarySearchFunc(s.items, id, func(b *balancer, id string) int { return strings.Compare(b.ID, id) })
	return i
}

func (s *Service) add(t *tree) *balancer {
	b := &balancer{}
	s.setTree(b, t)
	s.items = slices.Insert(s.items, s.position(t.ID), b)
	return b
}

// create shows one tree as a new balancer that is PENDING_CREATE, and then another.
func (s *Service) create(t, result *tree) {
	statuses := map[string]string{}
	for p := range t.parts {
		statuses[p.id()] = pendingCreate
	}
	s.startChange(s.add(t), t.withStatus(pendingCreate), &change{result: result, statuses: statuses}, s.opts.CreateTime)
}

// update shows one tree as PENDING_UPDATE, and then another.
func (s *Service) update(b *balancer, meanwhile, result *tree, statuses map[string]string) {
	b.updated = time.Now()
	s.startChange(b, meanwhile.withStatus(pendingUpdate), &change{result: result, statuses: statuses}, s.opts.ChangeTime)
}

func (s *Service) delete(b *balancer) {
	s.startChange(b, b.withStatus(pendingDelete), &change{}, s.opts.ChangeTime)
}

func (s *Service) startChange(b *balancer, meanwhile *tree, c *change, lasts time.Duration) {
	if lasts > 0 {
		c.due = time.Now().Add(lasts)
	}
	s.setTree(b, meanwhile)
	b.change, s.pending = c, append(s.pending, b)
}

func (s *Service) setTree(b *balancer, t *tree) {
	s.unindex(b)
	b.tree = t
	for p := range t.parts {
		s.owners[p.id()] = b
	}
}

func (s *Service) unindex(b *balancer) {
	if b.tree != nil {
		for p := range b.parts {
			delete(s.owners, p.id())
		}
	}
}

// FinishDueChanges ends the changes whose time has come.
func (s *Service) FinishDueChanges() {
	for i, now := len(s.pending)-1, time.Now(); i >= 0; i-- {
		if b := s.pending[i]; !b.change.due.IsZero() && !now.Before(b.change.due) {
			s.finish(b)
		}
	}
}

// markSeen ends a change that only waited for a client to see it.
func (s *Service) markSeen(b *balancer) {
	if b.change != nil && b.change.due.IsZero() {
		s.finish(b)
	}
}

func (s *Service) finish(b *balancer) {
	switch {
	case b.change == nil:
	case b.change.result == nil:
		s.remove(b)
	default:
		s.setTree(b, b.change.result)
		s.endChange(b)
		b.updated = time.Now()
	}
}

func (s *Service) endChange(b *balancer) {
	b.change, s.pending = nil, slices.DeleteFunc(s.pending, func(other *balancer) bool { return other == b })
}

func (s *Service) remove(b *balancer) {
	s.endChange(b)
	s.unindex(b)
	i := s.position(b.ID)
	s.items, s.removed[b.ID] = slices.Delete(s.items, i, i+1), true
	for _, id := range b.ownPortIDs {
		s.opts.Network.DeletePort(id)
	}
}

// status returns the provisioning status of a part of b.
func (b *balancer) status(p part) string {
	switch {
	case p.kind == balancerKind:
		return b.Status
	case b.change != nil && b.change.statuses[p.id()] != "":
		return b.change.statuses[p.id()]
	case b.createFailed && b.Status != statusActive:
		return pendingCreate
	case p.kind == listenerKind:
		return cmp.Or(p.listener.Status, statusActive)
	case p.kind == poolKind:
		return p.pool.Status
	case p.kind == memberKind:
		return cmp.Or(p.member.Status, statusActive)
	}
	return cmp.Or(p.monitor.Status, statusActive)
}

// count returns how many parts of one kind a project has.
func (s *Service) count(projectID string, kind partKind) (n int) {
	for _, b := range s.items {
		if b.ProjectID == projectID {
			n += len(b.root().partsOfKind(kind))
		}
	}
	return n
}
