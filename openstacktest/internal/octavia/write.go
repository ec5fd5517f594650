package octavia

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

// draft is a write in the making, on a copy of a tree. It keeps the first denial.
type draft struct {
	*dialect
	call     *api.Call
	statuses map[string]string // of the parts concerned, by ID
	denial   *denial
	// inOneCall is true for the create of a balancer, which may bring its children.
	inOneCall bool
	// isMalformed is true if the body does not fit the API's schema, which is checked before all else.
	isMalformed bool
	// omitsAdminState is true for an update without admin_state_up.
	omitsAdminState bool
}

func (o *dialect) newDraft(c *api.Call) *draft {
	return &draft{dialect: o, call: c, statuses: map[string]string{}}
}

func (d *draft) fail(why *denial) {
	if d.denial == nil {
		d.denial = why
	}
}

func (d *draft) failSchema(format string, args ...any) {
	d.isMalformed = true
	d.fail(deny(http.StatusBadRequest, format, args...))
}

func (d *draft) failField(name string, value any) {
	d.failSchema("Invalid input for field/attribute %s. Value: '%v'.", name, value)
}

// envelope returns the request's body, which must have that one key.
func (d *draft) envelope(key string) api.Object {
	var body api.Object
	if json.Unmarshal(d.call.Body, &body) != nil || len(body) != 1 || body[key] == nil {
		d.failField(key, nil)
	}
	return body
}

// takeField removes a field that is no plain one from a body, and returns it.
func takeField[T any](d *draft, body api.Object, key string) T {
	v, fits := body[key].(T)
	if !fits && body[key] != nil {
		d.failField(key, body[key])
	}
	delete(body, key)
	return v
}

func (d *draft) takeObjects(body api.Object, key string) []api.Object {
	var objects []api.Object
	for _, item := range takeField[[]any](d, body, key) {
		objects = append(objects, takeField[api.Object](d, api.Object{key: item}, key))
	}
	return objects
}

// takeOwner returns the project that a body names, if any.
func (d *draft) takeOwner(body api.Object) string {
	owner := takeField[string](d, body, "tenant_id")
	if d.lbaas {
		return owner
	}
	return cmp.Or(takeField[string](d, body, "project_id"), owner)
}

func (d *draft) body(kind partKind) api.Object {
	return takeField[api.Object](d, d.envelope(bodyKeys[kind]), bodyKeys[kind])
}

type writeMode int

const (
	creating writeMode = iota
	updating
	batching // an existing member in a batch
)

// assign sets the plain fields of a part. Any other that is left in the body is an error.
func (d *draft) assign(p part, body api.Object, mode writeMode) {
	if p.kind == monitorKind && mode == creating {
		p.monitor.Type, _ = body["type"].(string)
	}
	rest := maps.Clone(body)
	for _, f := range d.fields(p) {
		v, given := body[f.name]
		if mode == updating && f.flags&createOnly != 0 {
			continue
		}
		delete(rest, f.name)
		if mode == updating && f.name == "tags" && v == nil {
			continue // Unlike with other fields, null leaves the tags as they are.
		}
		if (given || mode == creating || mode == batching && f.flags&resetByBatch != 0) && !f.set(p, v) {
			d.failField(f.name, v)
		}
	}
	if len(rest) > 0 {
		d.failSchema("Unknown attribute for argument %s: %s", bodyKeys[p.kind], strings.Join(slices.Sorted(maps.Keys(rest)), ", "))
	}
}

// apply is assign, and then the rules.
func (d *draft) apply(p part, body api.Object, mode writeMode) {
	tagsBefore := slices.Clone(p.tags())
	d.assign(p, body, mode)
	d.fail(d.check(p))
	if body["tags"] != nil {
		d.fail(checkTags(tagsBefore, p.tags(), mode))
	}
	if p.kind == monitorKind && d.minor < 16 && p.pool.Protocol == "UDP" && p.monitor.Type != "UDP-CONNECT" {
		d.fail(denyInvalid("The associated pool protocol is UDP, so only a UDP-CONNECT health monitor is supported."))
	}
	if p.kind == memberKind && mode == creating && p.member.SubnetID != "" && d.opts.Network.FindSubnet(p.ProjectID, p.member.SubnetID, "") == nil {
		d.fail(deny(http.StatusBadRequest, "Subnet %s not found.", p.member.SubnetID))
	}
}

// markPending notes that a part is pending, and with it those above it.
func (d *draft) markPending(p part, status string) {
	if p.listener != nil {
		d.statuses[p.listener.ID] = pendingUpdate
	}
	if p.pool != nil {
		d.statuses[p.pool.ID] = pendingUpdate
	}
	d.statuses[p.id()] = status
}

func (d *draft) addChild(parent part, kind partKind, body api.Object) part {
	switch {
	case kind == poolKind && parent.listener != nil && parent.listener.Pool != nil:
		d.fail(deny(http.StatusConflict, "This listener already has a default pool"))
	case kind == monitorKind && parent.pool.Monitor != nil:
		d.fail(deny(http.StatusConflict, "This pool already has a health monitor"))
	}
	p := parent.add(kind, d.opts.IDs.New())
	d.markPending(p, pendingCreate)
	d.apply(p, body, creating)
	return p
}

// inEditableCopy returns p in a copy of its tree.
func (p part) inEditableCopy() part {
	q, _ := p.editableCopy().find(p.kind, p.id())
	return q
}

// refuseIfBusy refuses a write to a kind of part at or under p, unless the balancer is at rest.
func (o *dialect) refuseIfBusy(p part, kind partKind) *denial {
	b := o.owners[p.ID]
	defer o.markSeen(b)
	const immutable = "%s %s is immutable and cannot be updated."
	if !o.lbaas && (kind == memberKind || kind == monitorKind) {
		if pool, _ := b.find(poolKind, p.pool.ID); b.status(pool) != statusActive {
			return deny(http.StatusConflict, immutable, poolKind, p.pool.ID)
		}
	}
	switch {
	case b.Status == statusActive, b.Status == statusError && o.lbaas:
		return nil
	case kind == balancerKind, o.lbaas:
		return deny(http.StatusConflict, "Invalid state %s of loadbalancer resource %s", b.Status, b.ID).withNeutronType("StateInvalid")
	}
	return deny(http.StatusConflict, immutable, balancerKind, b.ID)
}

// commit starts the change to p's tree, and shows another until it ends. Bad
// input is refused first, then a busy balancer, then all else.
func (d *draft) commit(p part, kind partKind, meanwhile *tree, answer func() api.Reply) api.Reply {
	if d.denial == nil || d.denial.status != http.StatusBadRequest {
		if why := d.refuseIfBusy(p, kind); why != nil {
			d.denial = why
		}
	}
	if d.denial != nil {
		return d.refuse(d.denial)
	}
	p.Status, p.createFailed = statusActive, false // Neutron-LBaaS takes writes in ERROR.
	d.update(d.owners[p.ID], meanwhile, d.outcome(kind, meanwhile, p.tree), d.statuses)
	return answer()
}

func (d *draft) commitAndShow(p part, status int) api.Reply {
	return d.commit(p, p.kind, p.tree, func() api.Reply { return api.Reply{Status: status, Body: api.Object{bodyKeys[p.kind]: d.view(p)}} })
}

func (o *dialect) createChild(c *api.Call, kind partKind) api.Reply {
	d := o.newDraft(c)
	body := d.body(kind)
	d.takeOwner(body) // A child belongs to its balancer's project.
	parent := d.parent(kind, body)
	if d.denial != nil {
		return o.refuse(d.denial)
	}
	var poolID string
	if kind == listenerKind {
		poolID = takeField[string](d, body, "default_pool_id")
		d.takePolicies(body)
	}
	p := d.addChild(parent.inEditableCopy(), kind, body)
	if poolID != "" {
		d.attach(p, poolID)
	}
	d.checkQuota(p.tree, kind)
	return d.commitAndShow(p, http.StatusCreated)
}

// parent returns the part that a create names as the owner of the new one.
func (d *draft) parent(kind partKind, body api.Object) part {
	var parentKind partKind
	var id string
	switch kind {
	case memberKind:
		parentKind, id = poolKind, d.call.Args[0]
	case monitorKind:
		parentKind, id = poolKind, takeField[string](d, body, "pool_id")
	default:
		parentKind, id = balancerKind, takeField[string](d, body, "loadbalancer_id")
		if kind == poolKind && body["listener_id"] != nil {
			parentKind, id = listenerKind, takeField[string](d, body, "listener_id")
		}
	}
	if id == "" {
		d.fail(denyInvalid("The ID of a %s is missing.", parentKind))
	}
	p, why := d.lookUp(d.call, parentKind, id)
	d.fail(why)
	return p
}

func (d *draft) takePolicies(body api.Object) {
	if len(d.takeObjects(body, "l7policies")) > 0 {
		d.failNotImplemented("L7 policies")
	}
}

func (d *draft) failNotImplemented(what string) {
	d.fail(deny(d.call.NotImplemented(what).Status, "openstacktest does not implement %s", what))
}

// attach makes a pool the default of a listener. An empty ID leaves it none.
func (d *draft) attach(listener part, poolID string) {
	listener.releasePool()
	switch p, found := listener.find(poolKind, poolID); {
	case poolID == "":
	case listener.listener.Protocol == prometheus:
		d.fail(denyPoolOfPrometheus())
	case !found:
		d.fail(denyMissing(poolKind, poolID))
	case p.listener != nil:
		d.failNotImplemented("a pool of two listeners")
	default:
		listener.listener.Pool = new(*p.pool)
		p.removeFromTree()
		d.fail(checkPool(listener.partsOfKind(poolKind)[0]))
	}
}

func (o *dialect) updatePart(c *api.Call, p part) api.Reply {
	d := o.newDraft(c)
	p, body := p.inEditableCopy(), d.body(p.kind)
	if _, given := body["default_pool_id"]; given && p.kind == listenerKind {
		d.attach(p, takeField[string](d, body, "default_pool_id"))
	}
	d.omitsAdminState = body["admin_state_up"] == nil
	d.markPending(p, pendingUpdate)
	d.apply(p, body, updating)
	return d.commitAndShow(p, http.StatusOK)
}

func (o *dialect) deletePart(c *api.Call, p part) api.Reply {
	done := api.Reply{Status: http.StatusNoContent}
	if why := inUse(p); o.lbaas && why != nil {
		return o.refuse(why)
	}
	if p.kind != balancerKind {
		d, next := o.newDraft(c), p.inEditableCopy()
		d.markPending(p, pendingDelete)
		next.removeFromTree()
		return d.commit(next, p.kind, p.tree, func() api.Reply { return done })
	}
	if len(p.Listeners)+len(p.LoosePools) > 0 && !queryFlag(c, "cascade") {
		return o.refuse(denyInvalid("Cannot delete Load Balancer %s - it has children", p.ID))
	}
	if p.Status != statusError {
		if why := o.refuseIfBusy(p, balancerKind); why != nil {
			return o.refuse(why)
		}
	}
	o.delete(o.owners[p.ID])
	return done
}

func queryFlag(c *api.Call, key string) bool {
	return isOneOf(strings.ToLower(c.LastValue(key)), "true", "t", "yes", "y", "on", "1")
}

// replaceMembers is the batch update, which knows a member by its address and port.
func (o *dialect) replaceMembers(c *api.Call, pool part) api.Reply {
	if c.Query.Has("additive_only") && o.minor < 11 {
		return o.refuse(deny(http.StatusBadRequest, `Unknown argument: "additive_only"`))
	}
	d, pool := o.newDraft(c), pool.inEditableCopy()
	key := func(m Member) netip.AddrPort { return netip.AddrPortFrom(m.Address, uint16(m.Port&0xffff)) }
	old := map[netip.AddrPort]int{}
	for i, m := range pool.pool.Members {
		old[key(m)] = i
	}
	d.markPending(pool, pendingUpdate)
	for _, body := range d.takeObjects(d.envelope("members"), "members") {
		d.takeOwner(body)
		address, _ := body["address"].(string)
		port, _ := body["protocol_port"].(float64)
		wanted := Member{Port: int(port)}
		wanted.Address, _ = netip.ParseAddr(address) // A bad one matches nothing, and is refused as new.
		i, exists := old[key(wanted)]
		if !exists {
			d.addChild(pool, memberKind, body)
			continue
		}
		m := pool
		m.kind, m.member = memberKind, &pool.pool.Members[i]
		// The driver sees the request, not what is stored.
		if pool.Provider == ovnProvider && body["subnet_id"] == nil && m.member.SubnetID != "" && m.member.SubnetID != pool.SubnetID {
			d.fail(deny(http.StatusNotImplemented,
				"Provider 'ovn' does not support a requested option: a member outside the VIP's subnet needs subnet_id"))
		}
		d.markPending(m, pendingUpdate)
		d.apply(m, body, batching)
	}
	accepted := api.Reply{Status: http.StatusAccepted}
	if d.denial == nil && len(pool.pool.Members) == 0 && pool.Status == statusActive && pool.pool.Status == statusActive {
		return accepted // Only this batch is known to change nothing.
	}
	meanwhile := pool.editableCopy()
	pool.pool.Members = slices.DeleteFunc(pool.pool.Members, func(m Member) bool {
		if d.statuses[m.ID] == "" && !queryFlag(c, "additive_only") {
			d.statuses[m.ID] = pendingDelete
		}
		return d.statuses[m.ID] == pendingDelete
	})
	if o.minor < octavia16Since {
		d.checkQuota(meanwhile, memberKind) // The members that the batch removes still count.
	} else {
		d.checkQuota(pool.tree, memberKind)
	}
	return d.commit(pool, memberKind, meanwhile, func() api.Reply { return accepted })
}
