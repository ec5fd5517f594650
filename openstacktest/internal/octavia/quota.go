package octavia

import (
	"net/http"

	"github.com/regionstack/regionstack/openstacktest/internal/api"
)

// Quota limits what each project may create, as openstacktest.Quota describes.
type Quota struct{ LoadBalancers, Listeners, Pools, Members, HealthMonitors int }

// SetQuota replaces the quota.
func (s *Service) SetQuota(q Quota) { s.quota = q }

// checkQuota refuses a write that leaves a project with too many parts of a kind that it adds to.
// next is a balancer's tree as the write would leave it.
func (d *draft) checkQuota(next *tree, kinds ...partKind) {
	q := d.quota
	limits := map[partKind]int{
		balancerKind: q.LoadBalancers, listenerKind: q.Listeners, poolKind: q.Pools, memberKind: q.Members, monitorKind: q.HealthMonitors,
	}
	status := http.StatusForbidden
	if d.lbaas {
		status = http.StatusConflict
	}
	for _, kind := range kinds {
		if limits[kind] == 0 {
			continue
		}
		added := len(next.root().partsOfKind(kind))
		if b := d.owners[next.ID]; b != nil {
			added -= len(b.root().partsOfKind(kind))
		}
		if added > 0 && d.count(next.ProjectID, kind)+added > limits[kind] {
			d.fail(deny(status, "Quota has been met for resources: %s", kind).withNeutronType("OverQuota"))
		}
	}
}

// getQuota shows no usage, as in Octavia. Octavia takes "loadbalancer" and "healthmonitor" in a write, but answers with their old names.
func (o *dialect) getQuota(c *api.Call) api.Reply {
	if c.Args[0] != c.ProjectID {
		return o.refuse(denyPolicy())
	}
	q := o.quota
	return api.OK(api.Object{"quota": api.Object{
		"load_balancer": api.ShownLimit(q.LoadBalancers), "listener": api.ShownLimit(q.Listeners), "pool": api.ShownLimit(q.Pools),
		"member": api.ShownLimit(q.Members), "health_monitor": api.ShownLimit(q.HealthMonitors), "l7policy": -1, "l7rule": -1,
	}})
}
