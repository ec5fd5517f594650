package octavia

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

func (o *dialect) list(c *api.Call, kind partKind) api.Reply {
	for _, key := range []string{"sort", "sort_key", "sort_dir", "page_reverse"} {
		if c.Query.Has(key) {
			return c.NotImplemented("the parameter " + key)
		}
	}
	found, d := o.search(c, kind)
	if d != nil {
		return o.refuse(d)
	}
	limit, marker := o.opts.PageSize, c.LastValue("marker")
	if asked, err := strconv.Atoi(c.LastValue("limit")); err == nil && asked > 0 {
		limit = min(limit, asked)
	}
	if marker != "" && o.owners[marker] == nil && !o.removed[marker] {
		return o.refuse(deny(http.StatusBadRequest, "Supplied pagination marker '%s' is not valid.", marker))
	}
	found = slices.DeleteFunc(found, func(p part) bool { return p.id() <= marker })
	slices.SortFunc(found, func(a, b part) int { return strings.Compare(a.id(), b.id()) })
	found = found[:min(limit, len(found))]

	views, links := make([]api.Object, len(found)), []api.Object{}
	for i, p := range found {
		views[i] = onlyFields(c, o.view(p))
		if kind == balancerKind {
			o.markSeen(o.owners[p.ID])
		}
	}
	// The links drop the filters.
	page := fmt.Sprintf("%s%s?limit=%d&marker=", c.Base, c.Path, limit)
	if marker != "" && len(found) > 0 {
		links = append(links, api.Link("previous", page+found[0].id()+"&page_reverse=True"))
	}
	if len(found) == limit {
		links = append(links, api.Link("next", page+found[limit-1].id()))
	}
	key := bodyKeys[kind] + "s"
	return api.OK(api.Object{key: views, key + "_links": links})
}

// search returns the caller's parts of one kind that pass the filters.
func (o *dialect) search(c *api.Call, kind partKind) ([]part, *denial) {
	var filters []func(part) bool
	scope := o.items
	for key, values := range c.Query {
		if isOneOf(key, "limit", "marker", "fields") {
			continue
		}
		keep, d := o.filter(c, kind, key, values)
		if d != nil {
			return nil, d
		}
		filters = append(filters, keep)
		if b := o.owners[values[0]]; b != nil && isOneOf(key, "id", "loadbalancer_id", "load_balancer_id", "pool_id") {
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
		pool, d := o.lookUp(c, poolKind, c.Args[0])
		if d != nil {
			return nil, d
		}
		pool.visit(kind, keepIfWanted)
		return found, nil
	}
	for _, b := range scope {
		if b.ProjectID == c.ProjectID && b.NeutronLBaaS == o.lbaas {
			b.root().visit(kind, keepIfWanted)
		}
	}
	return found, nil
}

func (o *dialect) filter(c *api.Call, kind partKind, key string, values []string) (func(part) bool, *denial) {
	var value func(part) any
	switch {
	case isOneOf(key, "tags", "tags-any", "not-tags", "not-tags-any") && o.minor >= 5:
		wanted := commaValues(values)
		return func(p part) bool { return api.TagsMatch(key, wanted, p.tags()) }, nil
	case key == "tenant_id" && o.lbaas:
		value = func(p part) any { return p.ProjectID }
	case isOneOf(key, "project_id", "tenant_id") && !o.lbaas && values[0] != c.ProjectID:
		return nil, denyPolicy()
	case isOneOf(key, "project_id", "tenant_id"):
		return func(part) bool { return true }, nil
	case key == "id":
		value = func(p part) any { return p.id() }
	case key == "name":
		value = func(p part) any { _, name := p.identity(); return name }
	case isOneOf(key, "loadbalancer_id", "load_balancer_id") && (kind == listenerKind || kind == poolKind):
		value = func(p part) any { return p.ID }
	case key == "pool_id" && (kind == monitorKind || kind == memberKind):
		value = func(p part) any { return p.pool.ID }
	case isOneOf(key, "provisioning_status", "operating_status"):
		value = func(p part) any { return o.summary(p)[key] }
	default:
		blank := part{&tree{}, kind, &Listener{}, &Pool{}, &Member{}, &Monitor{}}
		i := slices.IndexFunc(o.fields(blank), func(f field) bool { return f.name == key })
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
	return api.EqualsFilter(value, values), nil
}
