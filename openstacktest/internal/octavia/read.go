package octavia

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

func (o *dialect) get(c *api.Call, p part) api.Reply {
	b, view := o.owners[p.ID], o.view(p)
	if strings.HasPrefix(b.status(p), "PENDING_") {
		o.markSeen(b)
	}
	return api.OK(api.Object{bodyKeys[p.kind]: onlyFields(c, view)})
}

func onlyFields(c *api.Call, view api.Object) api.Object {
	if fields := commaValues(c.Query["fields"]); len(fields) > 0 {
		maps.DeleteFunc(view, func(key string, _ any) bool { return !slices.Contains(fields, key) })
	}
	return view
}

func commaValues(values []string) []string {
	return api.NonEmpty(strings.Split(strings.Join(values, ","), ","))
}

func timeView(t time.Time) any {
	if t.IsZero() {
		return nil
	}
	return t.UTC().Format("2006-01-02T15:04:05")
}

func idObjects(parts []part) []api.Object {
	ids := make([]api.Object, len(parts))
	for i, p := range parts {
		ids[i] = api.Object{"id": p.id()}
	}
	return ids
}

// summary holds what every view of a part has.
func (o *dialect) summary(p part) api.Object {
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
	return api.Object{"id": *id, "name": name, "provisioning_status": status, "operating_status": operating}
}

func (o *dialect) view(p part) api.Object {
	v := o.summary(p)
	v["project_id"], v["tenant_id"] = p.ProjectID, p.ProjectID
	v["created_at"], v["updated_at"] = timeView(p.Created), timeView(o.owners[p.ID].updated)
	for _, f := range o.fields(p) {
		v[f.name] = f.get(p)
	}
	switch p.kind {
	case balancerKind:
		v["listeners"], v["pools"] = idObjects(p.partsOfKind(listenerKind)), idObjects(p.partsOfKind(poolKind))
		if o.minor >= additionalVIPsSince {
			vips := []api.Object{}
			for _, a := range p.AdditionalVIPs {
				vips = append(vips, api.Object{"subnet_id": p.vipSubnets[a], "ip_address": a})
			}
			for _, subnetID := range p.unallocatedVIPs {
				vips = append(vips, api.Object{"subnet_id": subnetID, "ip_address": nil})
			}
			v["additional_vips"] = vips
		}
	case listenerKind:
		v["loadbalancers"], v["l7policies"], v["default_pool_id"] = []api.Object{{"id": p.ID}}, []api.Object{}, nil
		if p.listener.Pool != nil {
			v["default_pool_id"] = p.listener.Pool.ID
		}
	case poolKind:
		v["loadbalancers"], v["listeners"], v["members"] = []api.Object{{"id": p.ID}}, []api.Object{}, idObjects(p.partsOfKind(memberKind))
		if p.listener != nil {
			v["listeners"] = []api.Object{{"id": p.listener.ID}}
		}
		if p.pool.Monitor != nil {
			v["healthmonitor_id"] = p.pool.Monitor.ID
		}
	case monitorKind:
		v["pools"] = []api.Object{{"id": p.pool.ID}}
	default:
	}
	if o.lbaas {
		return lbaasView(p.kind, v)
	}
	return v
}

// nest puts the views of a part's children of one kind into its own.
func nest(v api.Object, p part, kind partKind, view func(part) api.Object) {
	v[bodyKeys[kind]+"s"] = append([]api.Object{}, api.Map(p.partsOfKind(kind), view)...)
}

// fullView is the reply to a create, which holds whole children, but no monitor.
func (o *dialect) fullView(p part) api.Object {
	v := o.view(p)
	switch p.kind {
	case balancerKind:
		nest(v, p, listenerKind, o.fullView)
		nest(v, p, poolKind, o.fullView)
	case poolKind:
		nest(v, p, memberKind, o.fullView)
		v["healthmonitor"] = nil
		if monitors := p.partsOfKind(monitorKind); len(monitors) > 0 && o.minor >= octavia16Since {
			v["healthmonitor"] = o.view(monitors[0])
		}
		delete(v, "healthmonitor_id")
	default:
	}
	return v
}

func (o *dialect) statusTree(_ *api.Call, p part) api.Reply {
	defer o.markSeen(o.owners[p.ID])
	return api.OK(api.Object{"statuses": api.Object{"loadbalancer": o.statusView(p)}})
}

func (o *dialect) statusView(p part) api.Object {
	v := o.summary(p)
	switch p.kind {
	case balancerKind:
		nest(v, p, listenerKind, o.statusView)
	case listenerKind:
		nest(v, p, poolKind, o.statusView)
	case poolKind:
		nest(v, p, memberKind, o.statusView)
		for _, m := range p.partsOfKind(monitorKind) {
			key := "health_monitor"
			if o.lbaas {
				key = bodyKeys[monitorKind]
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
