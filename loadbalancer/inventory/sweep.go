package inventory

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/openstack/neutron"
	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
	"github.com/regionstack/regionstack/loadbalancer/internal/regional"
	"github.com/regionstack/regionstack/regions"
)

// roundPause is the time between two readings of a region, while balancers are pending.
const roundPause = 2 * time.Second

// Sweep is the plan to delete what one cluster has left in one region. Make one with [PlanSweep].
type Sweep struct {
	// Delete holds what Run deletes. Remove an item to spare it. What a spared balancer needs stays too.
	Delete []Item `json:"delete,omitempty"`
	// Keep holds the rest of what has the cluster's tag, each with its Reason.
	Keep []Item `json:"keep,omitempty"`

	source    source
	clusterID string
}

// PlanSweep decides what can be deleted, and writes nothing. It leaves kept floating IPs,
// balancers that have another user, and whatever it cannot prove to be that cluster's.
//
// If kube is nil, the cluster is taken to be gone. If kube is that cluster's, only its orphans
// are deleted. If it is another's, whatever that cluster uses or may yet adopt is left.
func PlanSweep(ctx context.Context, region *regions.Region, kube kubernetes.Interface, clusterID string) (*Sweep, error) {
	if clusterID == "" {
		return nil, errors.New("inventory: the cluster's ID is empty")
	}
	from := newSource(region, kube)
	s, err := from.takeStock(ctx, clusterID)
	if err != nil {
		return nil, err
	}
	sweep := &Sweep{source: from, clusterID: clusterID}
	for _, item := range s.verdicts(clusterID, func(string) bool { return false }) {
		if item.Reason == "" {
			sweep.Delete = append(sweep.Delete, item)
		} else {
			sweep.Keep = append(sweep.Keep, item)
		}
	}
	return sweep, nil
}

// Run deletes the items of Delete, and waits until they have gone or ctx ends. It calls gone
// for each, unless that is nil. It reads the region again before each round of writes. An item that
// has come into use since the plan is left, and so is one that OpenStack refuses; the error names them.
func (s *Sweep) Run(ctx context.Context, gone func(Item)) (failures error) {
	remaining := slices.Clone(s.Delete)
	for round := 0; len(remaining) > 0; round++ {
		if round > 0 {
			select {
			case <-time.After(roundPause):
			case <-ctx.Done():
			}
		}
		now, err := s.source.takeStock(ctx, s.clusterID)
		if err != nil {
			return errors.Join(failures, fmt.Errorf("%d resources are not known to have gone: %w", len(remaining), err))
		}
		verdicts := now.verdicts(s.clusterID, s.spares)
		// A balancer goes last, since only it shows that its address and its security group are of no more use.
		slices.SortStableFunc(remaining, func(a, b Item) int { return slices.Index(order, a.Kind) - slices.Index(order, b.Kind) })
		remaining = slices.DeleteFunc(remaining, func(item Item) bool {
			if !now.has(item.ID) {
				if gone != nil {
					gone(item)
				}
				return true
			}
			err := s.advance(ctx, now, verdicts, item)
			failures = errors.Join(failures, s.source.inRegion(err))
			return err != nil
		})
	}
	return failures
}

func (s *Sweep) spares(id string) bool {
	return !slices.ContainsFunc(s.Delete, func(item Item) bool { return item.ID == id })
}

var order = []Kind{FloatingIP, SecurityGroup, Balancer}

// advance takes those steps towards an item's deletion that can be taken now.
func (s *Sweep) advance(ctx context.Context, now stock, verdicts []Item, item Item) error {
	i := slices.IndexFunc(verdicts, func(v Item) bool { return v.ID == item.ID })
	switch {
	case i < 0:
		return fmt.Errorf("%s %s stays: it no longer has the cluster's tag", item.Kind, item.ID)
	case verdicts[i].Reason != "":
		return fmt.Errorf("%s %s stays: %s", item.Kind, item.ID, verdicts[i].Reason)
	}
	steps, isOnNeutron := now.nextSteps(item.ID, s.source.region.Config().LoadBalancer)
	for _, step := range steps {
		if err := s.source.reconciler.Take(ctx, isOnNeutron, step); err != nil {
			return err
		}
	}
	return nil
}

func (s stock) has(id string) bool {
	return slices.ContainsFunc(s.Balancers, func(b regional.HeldBalancer) bool { return b.ID == id }) ||
		slices.ContainsFunc(s.FloatingIPs, func(ip neutron.FloatingIP) bool { return ip.ID == id }) ||
		slices.ContainsFunc(s.Groups, func(g neutron.Group) bool { return g.ID == id })
}

// nextSteps returns the steps that a resource can take without waiting. isOnNeutron is true for a balancer of Neutron-LBaaS.
func (s stock) nextSteps(id string, cfg config.LoadBalancer) (steps []planner.Step, isOnNeutron bool) {
	for _, g := range s.Groups {
		if g.ID == id {
			_, steps = planner.GroupSteps(ownership.Identity{}, nil, planner.ObservedGroup{Groups: []neutron.Group{g}, Ports: s.PortsByGroup})
			return steps, false
		}
	}
	for _, ip := range s.FloatingIPs {
		if ip.ID == id {
			return []planner.Step{{Op: planner.ReleaseFloatingIP{ID: id}, Action: planner.Delete, Detail: ip.Address.String()}}, false
		}
	}
	for _, b := range s.Balancers {
		if b.ID != id || b.Status.Pending() {
			continue
		}
		o := &planner.Observed{Balancer: b.Balancer, Caps: planner.CapabilitiesOf(b.API, cfg, b.Balancer)}
		o.Settings.Config = cfg
		for _, ip := range s.FloatingIPs {
			if ip.PortID == b.PortID && ownership.IsKept(ip) && !o.Caps.Has(planner.DeleteDetachesFloatingIP) {
				steps = append(steps, planner.Step{Op: planner.DetachFloatingIP{ID: ip.ID}, Action: planner.Detach, Detail: ip.Address.String()})
			}
		}
		return append(steps, planner.DeletionSteps(o)[0]), b.API.Neutron
	}
	return nil, false
}
