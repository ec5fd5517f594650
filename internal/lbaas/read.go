package lbaas

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/regionstack/regionstack/internal/rest"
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
func (b *Backend) Get(ctx context.Context, id string) (*Balancer, error) {
	lb, err := rest.Get[*Balancer](ctx, b.client, "loadbalancer", root, balancers, id)
	switch {
	case err != nil:
		return nil, err
	case !strings.EqualFold(lb.ID, id):
		return nil, fmt.Errorf("asked for load balancer %s, and got %q", id, lb.ID)
	case lb.Status == Deleted:
		return nil, fmt.Errorf("load balancer %s: %w", id, rest.ErrNotFound)
	}
	lb.Listeners = nil
	return lb, nil
}

// Named returns the project's balancers of exactly this name, without their children.
func (b *Backend) Named(ctx context.Context, name string) ([]*Balancer, error) {
	return b.find(ctx, url.Values{"name": {name}}, func(lb *Balancer) bool { return lb.Name == name })
}

// Tagged is like Named, for a tag.
func (b *Backend) Tagged(ctx context.Context, tag string) ([]*Balancer, error) {
	return b.find(ctx, url.Values{"tags": {tag}}, func(lb *Balancer) bool { return slices.Contains(lb.Tags, tag) })
}

// NamedLike is like Named, for the end of a name. It reads all of the project's balancers.
func (b *Backend) NamedLike(ctx context.Context, suffix string) ([]*Balancer, error) {
	all, err := rest.List[*Balancer](ctx, b.client, balancers, b.inProject(), root, balancers)
	return fitting(all, func(lb *Balancer) bool { return strings.HasSuffix(lb.Name, suffix) }), err
}

func (b *Backend) find(ctx context.Context, query url.Values, fits func(*Balancer) bool) ([]*Balancer, error) {
	maps.Copy(query, b.inProject())
	found, err := rest.Find[*Balancer](ctx, b.client, balancers, query, root, balancers)
	return fitting(found, fits), err
}

func fitting(found []*Balancer, fits func(*Balancer) bool) []*Balancer {
	for _, lb := range found {
		lb.Listeners = nil
	}
	return slices.DeleteFunc(found, func(lb *Balancer) bool { return !fits(lb) || lb.Status == Deleted })
}

// inProject keeps an admin's list from covering the whole cloud.
func (b *Backend) inProject() url.Values {
	if b.Neutron {
		return url.Values{"tenant_id": {b.project}}
	}
	return url.Values{"project_id": {b.project}}
}

// ReadListeners fills in a balancer's listeners and pools. ReadPools does the rest.
func (b *Backend) ReadListeners(ctx context.Context, lb *Balancer) error {
	query := url.Values{"loadbalancer_id": {lb.ID}}
	all, err := rest.List[*Listener](ctx, b.client, listeners, query, root, listeners)
	if err != nil {
		return err
	}
	allPools, err := rest.List[*Pool](ctx, b.client, pools, query, root, pools)
	if err != nil {
		return err
	}
	lb.Listeners = slices.DeleteFunc(all, func(l *Listener) bool { return !slices.Contains(l.Balancers, Ref{lb.ID}) })
	lb.LoosePools = nil
	for _, p := range allPools {
		for _, l := range lb.Listeners {
			if l.PoolID == p.ID {
				l.Pool = p
			}
		}
		if len(p.Listeners) == 0 && slices.Contains(p.Balancers, Ref{lb.ID}) {
			lb.LoosePools = append(lb.LoosePools, p)
		}
	}
	return nil
}

// ReadPools fills in the monitors and members of some listeners' pools, in a
// few requests however many they are. The members' subnets and monitor ports
// cost a request for each pool, so they are read only with inFull, or under an
// HTTP monitor.
func (b *Backend) ReadPools(ctx context.Context, lb *Balancer, of []*Listener, inFull bool) error {
	var all []*Pool
	for _, l := range of {
		if l.Pool != nil {
			all = append(all, l.Pool)
		}
	}
	if err := b.readMonitors(ctx, all); err != nil {
		return err
	}
	var outline map[string][]Member
	if len(all) > 1 && !inFull {
		var err error
		if outline, err = b.readOutline(ctx, lb.ID); err != nil {
			return err
		}
	}
	for _, p := range all {
		brief := outline[p.ID]
		if len(brief) == len(p.Members) && (len(brief) == 0 || p.Monitor == nil || p.Monitor.Type != "HTTP") {
			p.Members = brief
			continue
		}
		var err error
		if p.Members, err = rest.List[Member](ctx, b.client, members, nil, root, pools, p.ID, members); err != nil {
			return err
		}
	}
	return nil
}

// readMonitors lists the project's if there are many: no filter selects a balancer's.
func (b *Backend) readMonitors(ctx context.Context, all []*Pool) error {
	const few = 2
	watched := slices.DeleteFunc(slices.Clone(all), func(p *Pool) bool { return p.MonitorID == "" })
	var listed []*Monitor
	var err error
	if len(watched) > few {
		if listed, err = rest.List[*Monitor](ctx, b.client, monitors, b.inProject(), root, monitors); err != nil {
			return err
		}
	}
	for _, p := range watched {
		if i := slices.IndexFunc(listed, func(m *Monitor) bool { return m.ID == p.MonitorID }); i >= 0 {
			p.Monitor = listed[i]
		} else if p.Monitor, err = rest.Get[*Monitor](ctx, b.client, "healthmonitor", root, monitors, p.MonitorID); err != nil {
			return err
		}
	}
	return nil
}

// readOutline returns the members of each pool as the status tree has them.
func (b *Backend) readOutline(ctx context.Context, id string) (map[string][]Member, error) {
	type statuses struct {
		Balancer struct {
			Listeners []struct {
				Pools []struct {
					ID      string
					Members []Member
				}
			}
		} `json:"loadbalancer"`
	}
	path := "status"
	if b.Neutron {
		path = "statuses"
	}
	tree, err := rest.Get[statuses](ctx, b.client, "statuses", root, balancers, id, path)
	outline := map[string][]Member{}
	for _, l := range tree.Balancer.Listeners {
		for _, p := range l.Pools {
			outline[p.ID] = p.Members
		}
	}
	return outline, err
}
