package openstacktest

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

func (o *octavia) get(c *call, p part) reply {
	b, view := o.owners[p.ID], o.view(p)
	if strings.HasPrefix(b.status(p), "PENDING_") {
		o.seen(b)
	}
	return ok(object{octaviaKeys[p.kind]: onlyFields(c, view)})
}

func onlyFields(c *call, view object) object {
	if fields := commaValues(c.Query["fields"]); len(fields) > 0 {
		maps.DeleteFunc(view, func(key string, _ any) bool { return !slices.Contains(fields, key) })
	}
	return view
}

func commaValues(values []string) []string {
	return nonEmpty(strings.Split(strings.Join(values, ","), ","))
}

func octaviaTime(t time.Time) any {
	if t.IsZero() {
		return nil
	}
	return t.UTC().Format("2006-01-02T15:04:05")
}

func idObjects(parts []part) []object {
	ids := make([]object, len(parts))
	for i, p := range parts {
		ids[i] = object{"id": p.id()}
	}
	return ids
}

// summary holds what every view of a part has.
func (o *octavia) summary(p part) object {
	id, name := p.identity()
	status, operating := o.owners[p.ID].status(p), "ONLINE"
	switch {
	case status == pendingCreate || status == statusError:
		operating = "OFFLINE"
	case p.kind == memberKind && p.pool.Monitor == nil:
		operating = "NO_MONITOR"
	}
	return object{"id": *id, "name": name, "provisioning_status": status, "operating_status": operating}
}

func (o *octavia) view(p part) object {
	v := o.summary(p)
	v["project_id"], v["tenant_id"] = p.ProjectID, p.ProjectID
	v["created_at"], v["updated_at"] = octaviaTime(p.Created), octaviaTime(o.owners[p.ID].updated)
	for _, f := range o.fields(p) {
		v[f.name] = f.get(p)
	}
	switch p.kind {
	case balancerKind:
		v["listeners"], v["pools"] = idObjects(p.below(listenerKind)), idObjects(p.below(poolKind))
		if o.minor >= additionalVIPsSince {
			vips := []object{}
			for _, a := range p.AdditionalVIPs {
				vips = append(vips, object{"subnet_id": p.vipSubnets[a], "ip_address": a})
			}
			v["additional_vips"] = vips
		}
	case listenerKind:
		v["loadbalancers"], v["l7policies"], v["default_pool_id"] = []object{{"id": p.ID}}, []object{}, nil
		if p.listener.Pool != nil {
			v["default_pool_id"] = p.listener.Pool.ID
		}
	case poolKind:
		v["loadbalancers"], v["listeners"], v["members"] = []object{{"id": p.ID}}, []object{}, idObjects(p.below(memberKind))
		if p.listener != nil {
			v["listeners"] = []object{{"id": p.listener.ID}}
		}
		if p.pool.Monitor != nil {
			v["healthmonitor_id"] = p.pool.Monitor.ID
		}
	case monitorKind:
		v["pools"] = []object{{"id": p.pool.ID}}
	default:
	}
	if o.lbaas {
		return lbaasView(p.kind, v)
	}
	return v
}

// fullView is the reply to a create, which holds whole children, but no monitor.
func (o *octavia) fullView(p part) object {
	v := o.view(p)
	expand := func(kind partKind) {
		views := []object{}
		for _, child := range p.below(kind) {
			views = append(views, o.fullView(child))
		}
		v[octaviaKeys[kind]+"s"] = views
	}
	switch p.kind {
	case balancerKind:
		expand(listenerKind)
		expand(poolKind)
	case poolKind:
		expand(memberKind)
		v["healthmonitor"] = nil
		delete(v, "healthmonitor_id")
	default:
	}
	return v
}

func (o *octavia) statusTree(_ *call, p part) reply {
	defer o.seen(o.owners[p.ID])
	return ok(object{"statuses": object{"loadbalancer": o.statusView(p)}})
}

func (o *octavia) statusView(p part) object {
	v := o.summary(p)
	nest := func(kind partKind) {
		views := []object{}
		for _, child := range p.below(kind) {
			views = append(views, o.statusView(child))
		}
		v[octaviaKeys[kind]+"s"] = views
	}
	switch p.kind {
	case balancerKind:
		nest(listenerKind)
	case listenerKind:
		nest(poolKind)
	case poolKind:
		nest(memberKind)
		for _, m := range p.below(monitorKind) {
			key := "health_monitor"
			if o.lbaas {
				key = octaviaKeys[monitorKind]
			}
			v[key] = o.statusView(m)
		}
	case memberKind:
		v["address"], v["protocol_port"] = p.member.Address, p.member.Port
	case monitorKind:
		v["type"] = p.monitor.Type
	}
	return v
}

func (o *octavia) list(c *call, kind partKind) reply {
	for _, key := range []string{"sort", "sort_key", "sort_dir", "page_reverse"} {
		if c.Query.Has(key) {
			return c.unknown("the parameter " + key)
		}
	}
	found, d := o.search(c, kind)
	if d != nil {
		return o.refuse(d)
	}
	limit, marker := o.region.cloud.opts.PageSize, c.last("marker")
	if asked, err := strconv.Atoi(c.last("limit")); err == nil && asked > 0 {
		limit = min(limit, asked)
	}
	if marker != "" && o.owners[marker] == nil && !o.removed[marker] {
		return o.refuse(deny(http.StatusBadRequest, "Supplied pagination marker '%s' is not valid.", marker))
	}
	found = slices.DeleteFunc(found, func(p part) bool { return p.id() <= marker })
	slices.SortFunc(found, func(a, b part) int { return strings.Compare(a.id(), b.id()) })
	found = found[:min(limit, len(found))]

	views, links := make([]object, len(found)), []object{}
	for i, p := range found {
		views[i] = onlyFields(c, o.view(p))
		if kind == balancerKind {
			o.seen(o.owners[p.ID])
		}
	}
	// The links drop the filters.
	page := fmt.Sprintf("%s%s?limit=%d&marker=", c.base, c.Path, limit)
	if marker != "" && len(found) > 0 {
		links = append(links, link("previous", page+found[0].id()+"&page_reverse=True"))
	}
	if len(found) == limit {
		links = append(links, link("next", page+found[limit-1].id()))
	}
	key := octaviaKeys[kind] + "s"
	return ok(object{key: views, key + "_links": links})
}

// search returns the caller's parts of one kind that pass the filters.
func (o *octavia) search(c *call, kind partKind) ([]part, *denial) {
	var filters []func(part) bool
	scope := o.items
	for key, values := range c.Query {
		if among(key, "limit", "marker", "fields") {
			continue
		}
		keep, d := o.filter(c, kind, key, values)
		if d != nil {
			return nil, d
		}
		filters = append(filters, keep)
		if b := o.owners[values[0]]; b != nil && among(key, "id", "loadbalancer_id", "load_balancer_id", "pool_id") {
			scope = []*balancer{b}
		}
	}
	var found []part
	if kind == memberKind {
		pool, d := o.lookUp(c, poolKind, c.args[0])
		if d != nil {
			return nil, d
		}
		found, scope = pool.below(kind), nil
	}
	for _, b := range scope {
		if b.ProjectID == c.token.projectID() && b.NeutronLBaaS == o.lbaas {
			found = append(found, b.root().below(kind)...)
		}
	}
	for _, keep := range filters {
		found = slices.DeleteFunc(found, func(p part) bool { return !keep(p) })
	}
	return found, nil
}

func (o *octavia) filter(c *call, kind partKind, key string, values []string) (func(part) bool, *denial) {
	var value func(part) any
	switch {
	case among(key, "tags", "tags-any", "not-tags", "not-tags-any") && o.minor >= 5:
		return tagsFilter(key, commaValues(values)), nil
	case key == "tenant_id" && o.lbaas:
		value = func(p part) any { return p.ProjectID }
	case among(key, "project_id", "tenant_id") && !o.lbaas && values[0] != c.token.projectID():
		return nil, denyPolicy()
	case among(key, "project_id", "tenant_id"):
		return func(part) bool { return true }, nil
	case key == "id":
		value = func(p part) any { return p.id() }
	case key == "name":
		value = func(p part) any { _, name := p.identity(); return name }
	case among(key, "loadbalancer_id", "load_balancer_id") && (kind == listenerKind || kind == poolKind):
		value = func(p part) any { return p.ID }
	case key == "pool_id" && (kind == monitorKind || kind == memberKind):
		value = func(p part) any { return p.pool.ID }
	case among(key, "provisioning_status", "operating_status"):
		value = func(p part) any { return o.summary(p)[key] }
	default:
		blank := part{&tree{}, kind, &Listener{}, &Pool{}, &Member{}, &Monitor{}}
		i := slices.IndexFunc(o.fields(blank), func(f lbField) bool { return f.name == key })
		if i < 0 && o.lbaas {
			return func(part) bool { return true }, nil // It ignores what it does not know.
		}
		if i < 0 {
			return nil, deny(http.StatusBadRequest, "One or more arguments are either duplicate or invalid")
		}
		value = func(p part) any {
			v := o.fields(p)[i].get(p)
			if disabled, is := v.(negated); is {
				return !disabled
			}
			return v
		}
	}
	if len(values) > 1 {
		return nil, deny(http.StatusInternalServerError, "The filter %s is repeated.", key)
	}
	return oneOf(value, values), nil
}

func tagsFilter(key string, wanted []string) func(part) bool {
	return func(p part) bool {
		var tags []string
		switch p.kind {
		case balancerKind:
			tags = p.Tags
		case listenerKind:
			tags = p.listener.Tags
		default:
			kept, _ := p.extra[extraKey{p.id(), "tags"}].([]any)
			for _, tag := range kept {
				tags = append(tags, fmt.Sprint(tag))
			}
		}
		hits := 0
		for _, w := range wanted {
			if slices.ContainsFunc(tags, func(tag string) bool { return strings.EqualFold(tag, w) }) {
				hits++
			}
		}
		match := hits == len(wanted)
		if strings.HasSuffix(key, "-any") {
			match = hits > 0
		}
		return match != strings.HasPrefix(key, "not-")
	}
}
