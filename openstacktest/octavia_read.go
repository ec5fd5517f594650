package openstacktest

import (
	"maps"
	"slices"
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
	case p.kind == memberKind && p.member.Down:
		operating = statusError
	case p.kind == poolKind && p.pool.Monitor != nil && slices.ContainsFunc(p.pool.Members, func(m Member) bool { return m.Down }):
		operating = statusError
		if slices.ContainsFunc(p.pool.Members, func(m Member) bool { return !m.Down }) {
			operating = "DEGRADED"
		}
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
			for _, subnetID := range p.unallocatedVIPs {
				vips = append(vips, object{"subnet_id": subnetID, "ip_address": nil})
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

// nest puts the views of a part's children of one kind into its own.
func nest(v object, p part, kind partKind, view func(part) object) {
	v[octaviaKeys[kind]+"s"] = append([]object{}, exportAll(p.below(kind), view)...)
}

// fullView is the reply to a create, which holds whole children, but no monitor.
func (o *octavia) fullView(p part) object {
	v := o.view(p)
	switch p.kind {
	case balancerKind:
		nest(v, p, listenerKind, o.fullView)
		nest(v, p, poolKind, o.fullView)
	case poolKind:
		nest(v, p, memberKind, o.fullView)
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
	switch p.kind {
	case balancerKind:
		nest(v, p, listenerKind, o.statusView)
	case listenerKind:
		nest(v, p, poolKind, o.statusView)
	case poolKind:
		nest(v, p, memberKind, o.statusView)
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
