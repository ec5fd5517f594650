package lbaasclient

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/internal/openstack/rest"
)

const (
	root      = "lbaas"
	balancers = "loadbalancers"
	listeners = "listeners"
	pools     = "pools"
	members   = "members"
	monitors  = "healthmonitors"
)

// Get returns a balancer without its children, or rest.ErrNotFound.
func (b *Backend) Get(ctx context.Context, id string) (*lbaas.Balancer, error) {
	lb, err := rest.Get[*lbaas.Balancer](ctx, b.client, "loadbalancer", root, balancers, id)
	switch {
	case err != nil:
		return nil, err
	case !strings.EqualFold(lb.ID, id):
		return nil, fmt.Errorf("asked for load balancer %s, and got %q", id, lb.ID)
	case lb.Status == lbaas.Deleted:
		return nil, fmt.Errorf("load balancer %s: %w", id, rest.ErrNotFound)
	}
	lb.Listeners = nil
	return lb, nil
}

// Named returns the project's balancers of exactly this name, without their children.
func (b *Backend) Named(ctx context.Context, name string) ([]*lbaas.Balancer, error) {
	return b.find(ctx, url.Values{"name": {name}}, func(lb *lbaas.Balancer) bool { return lb.Name == name })
}

// InStatus is like Named, for a provisioning status.
func (b *Backend) InStatus(ctx context.Context, status lbaas.Status) ([]*lbaas.Balancer, error) {
	query := b.inProject()
	query.Set("provisioning_status", string(status))
	found, err := rest.List[*lbaas.Balancer](ctx, b.client, balancers, query, root, balancers)
	return fitting(found, func(lb *lbaas.Balancer) bool { return lb.Status == status }), err
}

// Tagged is like Named, for a tag.
func (b *Backend) Tagged(ctx context.Context, tag string) ([]*lbaas.Balancer, error) {
	return b.find(ctx, url.Values{"tags": {tag}}, func(lb *lbaas.Balancer) bool { return slices.Contains(lb.Tags, tag) })
}

// All returns all of the project's balancers, without their children.
func (b *Backend) All(ctx context.Context) ([]*lbaas.Balancer, error) {
	all, err := rest.List[*lbaas.Balancer](ctx, b.client, balancers, b.inProject(), root, balancers)
	return fitting(all, func(*lbaas.Balancer) bool { return true }), err
}

func (b *Backend) find(ctx context.Context, query url.Values, fits func(*lbaas.Balancer) bool) ([]*lbaas.Balancer, error) {
	maps.Copy(query, b.inProject())
	found, err := rest.Find[*lbaas.Balancer](ctx, b.client, balancers, query, root, balancers)
	return fitting(found, fits), err
}

func fitting(found []*lbaas.Balancer, fits func(*lbaas.Balancer) bool) []*lbaas.Balancer {
	for _, lb := range found {
		lb.Listeners = nil
	}
	return slices.DeleteFunc(found, func(lb *lbaas.Balancer) bool { return !fits(lb) || lb.Status == lbaas.Deleted })
}

// inProject keeps an admin's list from covering the whole cloud.
func (b *Backend) inProject() url.Values {
	if b.Neutron {
		return url.Values{"tenant_id": {b.project}}
	}
	return url.Values{"project_id": {b.project}}
}

// ReadListeners fills in a balancer's listeners and pools. ReadPools does the rest.
func (b *Backend) ReadListeners(ctx context.Context, lb *lbaas.Balancer) error {
	query := url.Values{"loadbalancer_id": {lb.ID}}
	if b.Neutron { // Its API does not promise that filter, so a vendor's may refuse it, or match nothing.
		query = b.inProject()
	}
	all, err := rest.List[*lbaas.Listener](ctx, b.client, listeners, query, root, listeners)
	if err != nil {
		return err
	}
	allPools, err := rest.List[*lbaas.Pool](ctx, b.client, pools, query, root, pools)
	if err != nil {
		return err
	}
	lb.Listeners = slices.DeleteFunc(all, func(l *lbaas.Listener) bool { return !slices.Contains(l.Balancers, lbaas.Ref{ID: lb.ID}) })
	lb.LoosePools = nil
	poolByID := make(map[string]*lbaas.Pool, len(allPools))
	for _, p := range allPools {
		poolByID[p.ID] = p
		if len(p.Listeners) == 0 && slices.Contains(p.Balancers, lbaas.Ref{ID: lb.ID}) {
			lb.LoosePools = append(lb.LoosePools, p)
		}
	}
	for _, l := range lb.Listeners {
		l.Pool = poolByID[l.PoolID]
	}
	return nil
}

// ReadPools fills in the monitors and members of some listeners' pools, in a
// few requests however many they are. The members' subnets and monitor ports
// cost a request for each pool, so they are read only with inFull, or under an
// HTTP monitor. Afterwards the listeners and all their children have a status.
func (b *Backend) ReadPools(ctx context.Context, lb *lbaas.Balancer, of []*lbaas.Listener, inFull bool) error {
	var all []*lbaas.Pool
	for _, l := range of {
		if l.Pool != nil {
			all = append(all, l.Pool)
		}
	}
	if err := b.readMonitors(ctx, all); err != nil {
		return err
	}
	var tree []*lbaas.Listener
	savesRequests := len(all) > 1 && !inFull && !b.Neutron
	onlyTreeHasStatuses := b.Neutron && len(of) > 0
	if savesRequests || onlyTreeHasStatuses {
		var err error
		if tree, err = b.StatusTree(ctx, lb.ID); err != nil {
			return err
		}
	}
	briefMembers := map[string][]lbaas.Member{}
	if savesRequests {
		for _, l := range tree {
			briefMembers[l.PoolOrZero().ID] = l.PoolOrZero().Members
		}
	}
	for _, p := range all {
		brief := briefMembers[p.ID]
		needsMonitorPorts := len(brief) > 0 && p.Monitor != nil && p.Monitor.Type == lbaas.HTTP
		// Some vendors' Neutron-LBaaS leave the members out of a pool, so there an empty list proves nothing.
		if len(brief) == len(p.Members) && !needsMonitorPorts && !b.Neutron {
			p.Members = brief
			continue
		}
		var err error
		if p.Members, err = rest.List[lbaas.Member](ctx, b.client, members, nil, root, pools, p.ID, members); err != nil {
			return err
		}
	}
	if onlyTreeHasStatuses && len(tree) > 0 {
		copyStatuses(of, tree)
	}
	return nil
}

// readMonitors lists the project's if there are many: no filter selects a balancer's.
func (b *Backend) readMonitors(ctx context.Context, all []*lbaas.Pool) error {
	const few = 2
	watched := slices.DeleteFunc(slices.Clone(all), func(p *lbaas.Pool) bool { return p.MonitorID == "" })
	listed := map[string]*lbaas.Monitor{}
	if len(watched) > few {
		all, err := rest.List[*lbaas.Monitor](ctx, b.client, monitors, b.inProject(), root, monitors)
		if err != nil {
			return err
		}
		for _, m := range all {
			listed[m.ID] = m
		}
	}
	for _, p := range watched {
		if p.Monitor = listed[p.MonitorID]; p.Monitor != nil {
			continue
		}
		var err error
		if p.Monitor, err = rest.Get[*lbaas.Monitor](ctx, b.client, "healthmonitor", root, monitors, p.MonitorID); err != nil {
			return err
		}
	}
	return nil
}

// DownPools returns the IDs of the project's pools whose monitors find every member
// down. Neutron-LBaaS lists no such status, so there the request only shows that it answers.
func (b *Backend) DownPools(ctx context.Context) (ids map[string]bool, err error) {
	query := b.inProject()
	if b.Neutron {
		query.Set("name", "none")
	} else {
		query.Set("operating_status", string(lbaas.Failed))
	}
	all, err := rest.List[*lbaas.Pool](ctx, b.client, pools, query, root, pools)
	ids = map[string]bool{}
	for _, p := range all {
		if p.Operating == lbaas.Failed && p.MonitorID != "" {
			ids[p.ID] = true
		}
	}
	return ids, err
}

// HasOnlyBackupsLeft reports whether a pool's monitor finds all members down that are not backups. The pool is then only DEGRADED.
func (b *Backend) HasOnlyBackupsLeft(ctx context.Context, poolID string) (bool, error) {
	type member struct {
		Backup    bool         `json:"backup"`
		Weight    int          `json:"weight"`
		Operating lbaas.Status `json:"operating_status"`
	}
	all, err := rest.List[member](ctx, b.client, members, nil, root, pools, poolID, members)
	own := slices.DeleteFunc(all, func(m member) bool { return m.Backup || m.Weight == 0 })
	return len(own) > 0 && !slices.ContainsFunc(own, func(m member) bool { return m.Operating != lbaas.Failed }), err
}

// Providers returns the names of those that the region's Octavia has enabled.
func (b *Backend) Providers(ctx context.Context) (names []string, err error) {
	all, err := rest.Get[[]struct{ Name string }](ctx, b.client, "providers", root, "providers")
	for _, provider := range all {
		names = append(names, provider.Name)
	}
	slices.Sort(names)
	return names, err
}
