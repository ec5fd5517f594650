package planner

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
)

// A pool's members are set in one request if they fit. Otherwise, and if Octavia refuses
// that request for its size or for a quota, they are changed in parts.

const (
	// maxBatchSize is in bytes. By default, Octavia 16 refuses a request of over 114,688.
	maxBatchSize = 110_000
	// maxMembersInPart keeps a request well within request-timeout. Octavia needs about 10 ms for each new member.
	maxMembersInPart = 200
)

// sizeInBatch is at least the number of bytes that a member takes in a request.
func sizeInBatch(m lbaas.Member) int {
	const withEveryField = len(`{"name":"","address":"","protocol_port":65535,"subnet_id":"","weight":0,"admin_state_up":false,"backup":false,"monitor_port":65535},`)
	return withEveryField + len(m.Name) + len(m.Address.String()) + len(m.SubnetID)
}

// countFitting returns how many of the first members fit in one request.
func countFitting(members []lbaas.Member) int {
	size := 0
	for i, m := range members {
		if size += sizeInBatch(m); size > maxBatchSize {
			return i
		}
	}
	return len(members)
}

func (l *stepList) syncMembers(o *Observed, port string, want, have lbaas.Pool) {
	changes := compareMembers(want.Members, have.Members)
	// If ovn fails to add a member, it puts the pool in ERROR, and not the member.
	mayLackMembers := len(changes.broken) > 0 || (have.Status.Unready() && len(want.Members) > 0)
	if changes.count() == 0 && !mayLackMembers {
		return
	}
	hasBatches := o.Caps.Has(BatchMembers) && !o.Settings.Config.SerialAPICalls
	p := memberParts{
		changes: changes, port: port, pool: want, chain: l.chain, isNewPool: have.ID == "",
		merges: hasBatches && o.Caps.Has(MemberMerges), hasWeights: o.drainsByWeight(), clusterAddresses: o.ClusterAddresses,
	}
	listFits := countFitting(want.Members) == len(want.Members)
	switch {
	case hasBatches && (!p.merges || (listFits && len(changes.added) <= maxMembersInPart)):
		step := l.setMembers(p)
		step.Instead = p.all
		if len(changes.added) > 0 && len(changes.removed) > 0 { // Octavia refuses the whole request for one new member.
			step.Salvage = p.independentOfAdditions
		}
	case p.merges && listFits && len(changes.removed) > 0:
		l.steps = append(l.steps, p.additions()...)
		l.setMembers(p).Instead = p.independentOfAdditions
	default:
		l.steps = append(l.steps, p.all()...)
	}
}

func (l *stepList) setMembers(p memberParts) *Step {
	action, detail := Update, p.port+sentAgain
	if len(p.changes.removed) > 0 {
		action = Detach
	}
	if p.changes.count() > 0 {
		detail = fmt.Sprintf("%s: %d added, %d removed, %d in all", p.port, len(p.changes.added), len(p.changes.removed), len(p.pool.Members))
	}
	return l.add(action, detail, SetMembers{p.pool.ID, p.pool.Members})
}

// memberParts makes one pool's changes in several steps. Additions come first, so the pool is never empty
// on the way. They have a chain of their own, so that a full quota keeps no dead member in the pool.
type memberParts struct {
	changes     memberChanges
	port, chain string
	pool        lbaas.Pool
	isNewPool   bool
	// merges is true if one request can add or update many members, and leave the others.
	merges, hasWeights bool
	clusterAddresses   func() []netip.Addr
}

func (p memberParts) all() []Step {
	return slices.Concat(p.additions(), p.independentOfAdditions(), p.dependentOnAdditions())
}

func (p memberParts) additionsChain() string {
	if p.isNewPool {
		return p.chain
	}
	return p.chain + additionsSuffix
}

func (p memberParts) detail(m lbaas.Member) string { return p.port + ": " + m.Key().String() }

func (p memberParts) additions() []Step {
	l := stepList{chain: p.additionsChain()}
	if p.merges {
		l.mergeMembers(p.port, "added", p.pool.ID, p.changes.added)
		return l.steps
	}
	for _, m := range p.changes.added {
		l.add(Create, p.detail(m), CreateMember{p.pool.ID, m})
	}
	return l.steps
}

// needsAdditions reports whether only new members are to get connections.
func (p memberParts) needsAdditions() bool {
	staysInUse := func(m lbaas.Member) bool { return m.ID != "" && !isDraining(m) }
	return len(p.changes.added) > 0 && !slices.ContainsFunc(p.pool.Members, staysInUse)
}

// independentOfAdditions leaves a member that can serve, whether or not the additions have worked.
func (p memberParts) independentOfAdditions() []Step {
	l := stepList{chain: p.chain}
	p.repair(&l)
	if !p.needsAdditions() {
		p.reweighAndRemove(&l, p.changes.reweighed, p.changes.removed)
	} else {
		_, early := p.splitRemovals()
		p.reweighAndRemove(&l, nil, early)
	}
	return l.steps
}

func (p memberParts) dependentOnAdditions() []Step {
	if !p.needsAdditions() {
		return nil
	}
	l := stepList{chain: p.additionsChain()}
	last, _ := p.splitRemovals()
	p.reweighAndRemove(&l, p.changes.reweighed, last)
	return l.steps
}

// splitRemovals picks one member to stay until a new one has been added, if one of them can still serve.
// A member whose Node or node port has gone cannot, and may hold the very quota that its successor needs.
func (p memberParts) splitRemovals() (last, early []lbaas.Member) {
	removed := p.changes.removed
	if len(removed) == 0 {
		return nil, nil
	}
	isNode := setOf(p.clusterAddresses())
	i := slices.IndexFunc(removed, func(m lbaas.Member) bool { return isInUse(m) && isNode[m.Address] && m.Port == p.changes.added[0].Port })
	if i < 0 {
		return nil, removed
	}
	return removed[i : i+1], slices.Concat(removed[:i], removed[i+1:])
}

// repair changes monitor ports, and sends broken members again.
func (p memberParts) repair(l *stepList) {
	if p.merges {
		l.mergeMembers(p.port, "sent again", p.pool.ID, slices.Concat(p.changes.reprobed, p.changes.broken))
		return
	}
	for _, m := range p.changes.reprobed {
		l.add(Update, p.detail(m), SetMonitorPort{p.pool.ID, m.ID, m.MonitorPort})
	}
	for _, m := range p.changes.broken {
		l.add(Delete, p.detail(m), DeleteMember{p.pool.ID, m.ID})
		m.ID, m.Status = "", ""
		l.add(Create, p.detail(m), CreateMember{p.pool.ID, m})
	}
}

func (p memberParts) reweighAndRemove(l *stepList, reweighed, removed []lbaas.Member) {
	// Members that end their drain come first, so that some member is in use after each step.
	reweighed = slices.Concat(slices.DeleteFunc(slices.Clone(reweighed), isDraining), slices.DeleteFunc(slices.Clone(reweighed), isInUse))
	if p.merges {
		// Each removal takes a request and a wait. Until its turn comes, a member gets no connections.
		for _, m := range removed {
			if p.hasWeights && len(removed) > 1 && isInUse(m) {
				reweighed = append(reweighed, withDrain(m, true, p.pool.Persistence != nil))
			}
		}
		l.mergeMembers(p.port, "drained or put back", p.pool.ID, reweighed)
	} else {
		for _, m := range reweighed {
			l.add(Update, p.detail(m), ReweighMember{p.pool.ID, m})
		}
	}
	for _, m := range removed {
		l.add(Delete, p.detail(m), DeleteMember{p.pool.ID, m.ID})
	}
}

func isInUse(m lbaas.Member) bool { return !isDraining(m) }

// mergeMembers adds as many steps as the members need. A step that is refused is tried again in halves.
func (l *stepList) mergeMembers(port, change, poolID string, members []lbaas.Member) {
	for len(members) > 0 {
		part := members[:min(countFitting(members), maxMembersInPart)]
		members = members[len(part):]
		step := l.add(Update, fmt.Sprintf("%s: %d %s, from %s on", port, len(part), change, part[0].Key()), MergeMembers{poolID, part})
		if len(part) > 1 {
			chain := l.chain
			step.Instead = func() []Step {
				halves := stepList{chain: chain}
				halves.mergeMembers(port, change, poolID, part[:len(part)/2])
				halves.mergeMembers(port, change, poolID, part[len(part)/2:])
				return halves.steps
			}
		}
	}
}
