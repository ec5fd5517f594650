package openstacktest

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"
)

const (
	statusActive  = "ACTIVE"
	statusError   = "ERROR"
	pendingCreate = "PENDING_CREATE"
	pendingUpdate = "PENDING_UPDATE"
	pendingDelete = "PENDING_DELETE"
)

// balancers holds a region's load balancers and their pending changes. It knows no API.
type balancers struct {
	region   *Region
	items    []*balancer          // in order of ID
	owners   map[string]*balancer // by the ID of each part
	pending  []*balancer
	removed  map[string]bool // the IDs of deleted balancers
	failures int             // how many more creations end in ERROR
	// failedChanges is how many more writes to children end in ERROR.
	failedChanges int
}

type balancer struct {
	*tree   // what a read shows
	updated time.Time
	change  *change
}

// tree is one state of a balancer. Once stored, it never changes.
type tree struct {
	LoadBalancer
	networkID  string
	vipSubnets map[netip.Addr]string
	// ownPortIDs are the ports that were made for the balancer, and go with it.
	ownPortIDs []string
	// unallocatedVIPs holds the subnets of additional VIPs that the provider has ignored.
	unallocatedVIPs []string
	// unbuilt says that the creation failed, which leaves the children pending.
	unbuilt bool
	// extra holds the fields that the API only keeps and returns.
	extra map[extraKey]any
}

type extraKey struct{ id, field string }

// change is what a balancer is busy with.
type change struct {
	result   *tree             // nil for a deletion
	due      time.Time         // zero: when the balancer has been read
	statuses map[string]string // of the parts concerned, by ID
}

// partKind is a kind of resource, under its name in errors.
type partKind string

const (
	balancerKind partKind = "Load Balancer"
	listenerKind partKind = "Listener"
	poolKind     partKind = "Pool"
	memberKind   partKind = "Member"
	monitorKind  partKind = "Health Monitor"
)

// part is a balancer or something in it, with all that lies above it.
type part struct {
	*tree
	kind     partKind
	listener *Listener
	pool     *Pool
	member   *Member
	monitor  *Monitor
}

func (p part) identity() (id *string, name string) {
	switch p.kind {
	case listenerKind:
		return &p.listener.ID, p.listener.Name
	case poolKind:
		return &p.pool.ID, p.pool.Name
	case memberKind:
		return &p.member.ID, p.member.Name
	case monitorKind:
		return &p.monitor.ID, p.monitor.Name
	default:
		return &p.ID, p.Name
	}
}

func (p part) id() string {
	id, _ := p.identity()
	return *id
}

// setStatus stores the provisioning status that a part has at rest.
func (p part) setStatus(status string) {
	unlessActive := strings.TrimPrefix(status, statusActive)
	switch p.kind {
	case listenerKind:
		p.listener.Status = unlessActive
	case poolKind:
		p.pool.Status = status
	case memberKind:
		p.member.Status = unlessActive
	case monitorKind:
		p.monitor.Status = unlessActive
	default:
		p.Status = status
	}
}

func (t *tree) root() part { return part{tree: t, kind: balancerKind} }

// parts yields all of a tree, parents first.
func (t *tree) parts(yield func(part) bool) { t.root().walk(yield) }

func (p part) walk(yield func(part) bool) bool {
	if !yield(p) {
		return false
	}
	for child := range p.children {
		if !child.walk(yield) {
			return false
		}
	}
	return true
}

func (p part) children(yield func(part) bool) {
	more := true
	emit := func(child part) { more = more && yield(child) }
	switch p.kind {
	case balancerKind:
		for i := range p.Listeners {
			emit(part{tree: p.tree, kind: listenerKind, listener: &p.Listeners[i]})
		}
		for i := range p.LoosePools {
			emit(part{tree: p.tree, kind: poolKind, pool: &p.LoosePools[i]})
		}
	case listenerKind:
		if p.listener.Pool != nil {
			emit(part{tree: p.tree, kind: poolKind, listener: p.listener, pool: p.listener.Pool})
		}
	case poolKind:
		for i := range p.pool.Members {
			emit(part{tree: p.tree, kind: memberKind, listener: p.listener, pool: p.pool, member: &p.pool.Members[i]})
		}
		if p.pool.Monitor != nil {
			emit(part{tree: p.tree, kind: monitorKind, listener: p.listener, pool: p.pool, monitor: p.pool.Monitor})
		}
	default:
	}
}

// below returns the parts of one kind in and under p.
func (p part) below(kind partKind) []part {
	var found []part
	p.visit(kind, func(q part) { found = append(found, q) })
	return found
}

// visit calls f for each part that below would return.
func (p part) visit(kind partKind, f func(part)) {
	if p.kind == kind {
		f(p)
		return
	}
	for child := range p.children {
		child.visit(kind, f)
	}
}

func (t *tree) find(kind partKind, id string) (part, bool) {
	for p := range t.parts {
		if p.kind == kind && p.id() == id {
			return p, true
		}
	}
	return part{}, false
}

// add gives p an empty child of that kind. It voids the parts of the child's siblings.
func (p part) add(kind partKind, id string) part {
	p.kind = kind
	switch {
	case kind == listenerKind:
		p.Listeners = append(p.Listeners, Listener{ID: id})
		p.listener = &p.Listeners[len(p.Listeners)-1]
	case kind == poolKind && p.listener != nil:
		p.pool = &Pool{ID: id, Status: statusActive}
		p.listener.Pool = p.pool
	case kind == poolKind:
		p.LoosePools = append(p.LoosePools, Pool{ID: id, Status: statusActive})
		p.pool = &p.LoosePools[len(p.LoosePools)-1]
	case kind == memberKind:
		p.pool.Members = append(p.pool.Members, Member{ID: id})
		p.member = &p.pool.Members[len(p.pool.Members)-1]
	default:
		p.monitor = &Monitor{ID: id}
		p.pool.Monitor = p.monitor
	}
	return p
}

// cut takes p out of its tree. The pool of a listener stays.
func (p part) cut() {
	switch id := p.id(); {
	case p.kind == listenerKind:
		p.releasePool()
		p.Listeners = slices.DeleteFunc(p.Listeners, func(l Listener) bool { return l.ID == id })
	case p.kind == poolKind && p.listener != nil:
		p.listener.Pool = nil
	case p.kind == poolKind:
		p.LoosePools = slices.DeleteFunc(p.LoosePools, func(pool Pool) bool { return pool.ID == id })
	case p.kind == memberKind:
		p.pool.Members = slices.DeleteFunc(p.pool.Members, func(m Member) bool { return m.ID == id })
	default:
		p.pool.Monitor = nil
	}
}

func (p part) releasePool() {
	if p.listener.Pool != nil {
		p.LoosePools, p.listener.Pool = append(p.LoosePools, *p.listener.Pool), nil
	}
}

// fork returns a copy that may be changed.
func (t *tree) fork() *tree {
	next := *t
	next.LoadBalancer, next.extra = t.clone(), map[extraKey]any{}
	maps.Copy(next.extra, t.extra)
	return &next
}

func (t *tree) withStatus(status string) *tree {
	next := *t
	next.Status = status
	return &next
}

// bind takes the first address of a port that fits VIP and SubnetID, where those are set.
func (t *tree) bind(p *port) (found bool) {
	t.PortID, t.networkID, t.vipSubnets = p.id, p.networkID, map[netip.Addr]string{}
	for _, ip := range p.fixedIPs {
		a := netip.MustParseAddr(ip.Address)
		t.vipSubnets[a] = ip.SubnetID
		if !found && (t.SubnetID == "" || t.SubnetID == ip.SubnetID) && (!t.VIP.IsValid() || t.VIP == a) {
			t.VIP, t.SubnetID, found = a, ip.SubnetID, true
		}
	}
	return found
}

func newBalancers(r *Region) *balancers {
	return &balancers{region: r, owners: map[string]*balancer{}, removed: map[string]bool{}}
}

func (s *balancers) position(id string) int {
	i, _ := slices.BinarySearchFunc(s.items, id, func(b *balancer, id string) int { return strings.Compare(b.ID, id) })
	return i
}

func (s *balancers) add(t *tree) *balancer {
	b := &balancer{}
	s.show(b, t)
	s.items = slices.Insert(s.items, s.position(t.ID), b)
	return b
}

// create shows one tree as a new balancer that is PENDING_CREATE, and then another.
func (s *balancers) create(t, result *tree) {
	statuses := map[string]string{}
	for p := range t.parts {
		statuses[p.id()] = pendingCreate
	}
	s.begin(s.add(t), t.withStatus(pendingCreate), &change{result: result, statuses: statuses}, s.region.cloud.opts.CreateTime)
}

// update shows one tree as PENDING_UPDATE, and then another.
func (s *balancers) update(b *balancer, meanwhile, result *tree, statuses map[string]string) {
	b.updated = time.Now()
	s.begin(b, meanwhile.withStatus(pendingUpdate), &change{result: result, statuses: statuses}, s.region.cloud.opts.ChangeTime)
}

func (s *balancers) delete(b *balancer) {
	s.begin(b, b.withStatus(pendingDelete), &change{}, s.region.cloud.opts.ChangeTime)
}

func (s *balancers) begin(b *balancer, meanwhile *tree, c *change, lasts time.Duration) {
	if lasts > 0 {
		c.due = time.Now().Add(lasts)
	}
	s.show(b, meanwhile)
	b.change, s.pending = c, append(s.pending, b)
}

func (s *balancers) show(b *balancer, t *tree) {
	s.forget(b)
	b.tree = t
	for p := range t.parts {
		s.owners[p.id()] = b
	}
}

func (s *balancers) forget(b *balancer) {
	if b.tree != nil {
		for p := range b.parts {
			delete(s.owners, p.id())
		}
	}
}

// settle ends the changes whose time has come.
func (s *balancers) settle() {
	for i, now := len(s.pending)-1, time.Now(); i >= 0; i-- {
		if b := s.pending[i]; !b.change.due.IsZero() && !now.Before(b.change.due) {
			s.finish(b)
		}
	}
}

// seen ends a change that only waited for a client to meet it.
func (s *balancers) seen(b *balancer) {
	if b.change != nil && b.change.due.IsZero() {
		s.finish(b)
	}
}

func (s *balancers) finish(b *balancer) {
	switch {
	case b.change == nil:
	case b.change.result == nil:
		s.remove(b)
	default:
		s.show(b, b.change.result)
		s.endChange(b)
		b.updated = time.Now()
	}
}

func (s *balancers) endChange(b *balancer) {
	b.change, s.pending = nil, slices.DeleteFunc(s.pending, func(other *balancer) bool { return other == b })
}

func (s *balancers) remove(b *balancer) {
	s.endChange(b)
	s.forget(b)
	i := s.position(b.ID)
	s.items, s.removed[b.ID] = slices.Delete(s.items, i, i+1), true
	for _, id := range b.ownPortIDs {
		s.region.neutron.deletePort(id)
	}
}

// status returns the provisioning status of a part of b.
func (b *balancer) status(p part) string {
	switch {
	case p.kind == balancerKind:
		return b.Status
	case b.change != nil && b.change.statuses[p.id()] != "":
		return b.change.statuses[p.id()]
	case b.unbuilt && b.Status != statusActive:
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
func (s *balancers) count(projectID string, kind partKind) (n int) {
	for _, b := range s.items {
		if b.ProjectID == projectID {
			n += len(b.root().below(kind))
		}
	}
	return n
}
