package openstacktest

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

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
	keepIfWanted := func(p part) {
		if !slices.ContainsFunc(filters, func(keep func(part) bool) bool { return !keep(p) }) {
			found = append(found, p)
		}
	}
	if kind == memberKind {
		pool, d := o.lookUp(c, poolKind, c.args[0])
		if d != nil {
			return nil, d
		}
		pool.visit(kind, keepIfWanted)
		return found, nil
	}
	for _, b := range scope {
		if b.ProjectID == c.token.projectID() && b.NeutronLBaaS == o.lbaas {
			b.root().visit(kind, keepIfWanted)
		}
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
