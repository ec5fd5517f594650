package octavia

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/regionstack/regionstack/openstacktest/internal/neutron"
)

const (
	statusActive  = "ACTIVE"
	statusError   = "ERROR"
	pendingCreate = "PENDING_CREATE"
	pendingUpdate = "PENDING_UPDATE"
	pendingDelete = "PENDING_DELETE"
)

// tree is one state of a balancer. Once stored, it never changes.
type tree struct {
	LoadBalancer
	networkID  string
	vipSubnets map[netip.Addr]string
	// ownPortIDs are the ports that were made for the balancer, and go with it.
	ownPortIDs []string
	// unallocatedVIPs holds the subnets of additional VIPs that the provider has ignored.
	unallocatedVIPs []string
	// createFailed says that the creation failed, which leaves the children pending.
	createFailed bool
	// extra holds the fields that the API only keeps and returns.
	extra map[extraKey]any
}

type extraKey struct{ id, field string }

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

// partsOfKind returns the parts of one kind in and under p.
func (p part) partsOfKind(kind partKind) []part {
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

// removeFromTree takes p out of its tree. The pool of a listener stays.
func (p part) removeFromTree() {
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

// editableCopy returns a copy that may be changed.
func (t *tree) editableCopy() *tree {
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

// useAddressOf takes the first address of a port that fits VIP and SubnetID, where those are set.
func (t *tree) useAddressOf(p *neutron.PortInfo) (found bool) {
	t.PortID, t.networkID, t.vipSubnets = p.ID, p.NetworkID, map[netip.Addr]string{}
	for _, ip := range p.FixedIPs {
		a := ip.Address
		t.vipSubnets[a] = ip.SubnetID
		if !found && (t.SubnetID == "" || t.SubnetID == ip.SubnetID) && (!t.VIP.IsValid() || t.VIP == a) {
			t.VIP, t.SubnetID, found = a, ip.SubnetID, true
		}
	}
	return found
}
