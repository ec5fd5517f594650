package lbaasclient

import (
	"cmp"
	"context"
	"errors"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/internal/openstack/rest"
)

// StatusTree returns a balancer's listeners with all their children, in one request.
// Each has its ID and its status, and a member also its name, address and port.
// It returns none from a Neutron-LBaaS that has no such tree.
func (b *Backend) StatusTree(ctx context.Context, id string) ([]*lbaas.Listener, error) {
	type statuses struct {
		Balancer struct {
			Listeners []struct {
				lbaas.Listener
				Pools []struct {
					lbaas.Pool
					// Only Neutron-LBaaS spells it as in a pool.
					OctaviaMonitor *lbaas.Monitor `json:"health_monitor"`
				}
			}
		} `json:"loadbalancer"`
	}
	path := "status"
	if b.Neutron {
		path = "statuses"
	}
	tree, err := rest.Get[statuses](ctx, b.client, "statuses", root, balancers, id, path)
	if b.Neutron && (rest.Refused(err) || errors.Is(err, rest.ErrLacksKey)) {
		return nil, nil
	}
	var all []*lbaas.Listener
	for _, l := range tree.Balancer.Listeners {
		// Only L7 policies give a listener more pools than one, and we make none.
		if len(l.Pools) > 0 {
			l.Pool = &l.Pools[0].Pool
			l.Pool.Monitor = cmp.Or(l.Pools[0].OctaviaMonitor, l.Pool.Monitor)
		}
		all = append(all, &l.Listener)
	}
	return all, err
}

// copyStatuses gives listeners and their children the statuses of a tree.
func copyStatuses(to, tree []*lbaas.Listener) {
	byID := map[string]lbaas.Status{}
	forEachStatus(tree, func(id string, status *lbaas.Status) { byID[id] = *status })
	forEachStatus(to, func(id string, status *lbaas.Status) { *status = byID[id] })
}

func forEachStatus(listeners []*lbaas.Listener, visit func(id string, status *lbaas.Status)) {
	for _, l := range listeners {
		visit(l.ID, &l.Status)
		pool := l.Pool
		if pool == nil {
			continue
		}
		visit(pool.ID, &pool.Status)
		for i := range pool.Members {
			visit(pool.Members[i].ID, &pool.Members[i].Status)
		}
		if pool.Monitor != nil {
			visit(pool.Monitor.ID, &pool.Monitor.Status)
		}
	}
}
