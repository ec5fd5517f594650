package inventory

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/internal/openstack/neutron"
	"github.com/regionstack/regionstack/loadbalancer/internal/ownership"
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
	"github.com/regionstack/regionstack/loadbalancer/internal/regional"
	"github.com/regionstack/regionstack/regions"
)

// roundPause is the time between two looks at an item that has not gone yet.
const roundPause = 2 * time.Second

// Sweep is the plan to delete what one cluster has left in one region. Make one with [PlanSweep].
type Sweep struct {
	// Delete holds what Run deletes. Remove an item to spare it. What a spared balancer needs stays too.
	Delete []Item `json:"delete,omitempty"`
	// Keep holds the rest of what has the cluster's tag, each with its Reason.
	Keep []Item `json:"keep,omitempty"`

	source    source
	clusterID string
	opts      SweepOptions
	// planned is the reading that the plan was made from.
	planned stock
}

// SweepOptions changes what a sweep deletes. The zero value is the safe choice.
type SweepOptions struct {
	// EvenIfServing also deletes the balancers whose members are running servers.
	// Set it if the cluster has gone and its servers have not.
	EvenIfServing bool
}

// PlanSweep decides what can be deleted, and writes nothing. It leaves kept floating IPs,
// balancers that have another user, and whatever it cannot prove to be that cluster's.
//
// If kube is that cluster's, only its orphans are deleted. Otherwise a balancer with a running
// server among its members is left, with its floating IP and its security group. kube may be nil.
// If it is another cluster's, whatever that cluster uses or may yet adopt is left too.
func PlanSweep(ctx context.Context, region *regions.Region, kube kubernetes.Interface, clusterID string) (*Sweep, error) {
	return PlanSweepWith(ctx, region, kube, clusterID, SweepOptions{})
}

// PlanSweepWith is [PlanSweep] with options.
func PlanSweepWith(ctx context.Context, region *regions.Region, kube kubernetes.Interface, clusterID string, opts SweepOptions) (*Sweep, error) {
	if clusterID == "" {
		return nil, errors.New("inventory: the cluster's ID is empty")
	}
	s := &Sweep{source: newSource(region, kube), clusterID: clusterID, opts: opts}
	var err error
	if s.planned, err = s.source.takeStock(ctx, clusterID); err != nil {
		return nil, err
	}
	if err := s.addRunningMembers(ctx, &s.planned); err != nil {
		return nil, err
	}
	for _, item := range s.planned.verdicts(clusterID, func(string) bool { return false }) {
		if item.Reason == "" {
			s.Delete = append(s.Delete, item)
		} else {
			s.Keep = append(s.Keep, item)
		}
	}
	return s, nil
}

// addRunningMembers asks which balancers may be serving, unless the cluster's own API or the caller knows better.
func (s *Sweep) addRunningMembers(ctx context.Context, to *stock) (err error) {
	if hasOwnAPI := to.live.id == s.clusterID; hasOwnAPI || s.opts.EvenIfServing {
		return nil
	}
	to.runningMembers, err = s.source.reconciler.RunningMembers(ctx, to.Balancers)
	return s.source.inRegion(err)
}

// Run deletes the items of Delete, and waits until they have gone or ctx ends. It calls gone for each,
// unless that is nil. It checks each item again just before it deletes it, and stops if it cannot. An item
// that has come into use since the plan is left, and so is one that OpenStack refuses; the error names them.
func (s *Sweep) Run(ctx context.Context, gone func(Item)) (failures error) {
	queue := slices.Clone(s.Delete)
	// A balancer goes last, since only it shows that its address and its security group are of no more use.
	slices.SortStableFunc(queue, func(a, b Item) int { return slices.Index(order, a.Kind) - slices.Index(order, b.Kind) })
	for len(queue) > 0 {
		var underWay []Item
		for i, item := range queue {
			now, err := s.reread(ctx, item)
			if err != nil {
				return errors.Join(failures, fmt.Errorf("%d resources are not known to have gone: %w", len(underWay)+len(queue[i:]), err))
			}
			if !now.has(item.ID) {
				if gone != nil {
					gone(item)
				}
			} else if err := s.advance(ctx, now, item); err != nil {
				failures = errors.Join(failures, s.source.inRegion(err))
			} else {
				underWay = append(underWay, item)
			}
		}
		if queue = underWay; len(queue) > 0 {
			select {
			case <-time.After(roundPause):
			case <-ctx.Done():
			}
		}
	}
	return failures
}

// reread reads what one item's verdict depends on. For an item that has gone or is going, it reads only the cloud.
func (s *Sweep) reread(ctx context.Context, item Item) (now stock, err error) {
	if !s.planned.has(item.ID) {
		return stock{}, fmt.Errorf("%s %s is not of this plan: make a new one", item.Kind, item.ID)
	}
	if now.Holdings, err = s.source.reconciler.Reread(ctx, s.planned.around(item.ID), s.clusterID); err != nil {
		return stock{}, s.source.inRegion(err)
	}
	if !now.has(item.ID) || now.isBeingDeleted(item.ID) {
		return now, nil
	}
	if now.live, err = readCluster(ctx, s.source.kube); err != nil {
		return stock{}, err
	}
	err = s.addRunningMembers(ctx, &now)
	return now, err
}

func (s *Sweep) spares(id string) bool {
	return !slices.ContainsFunc(s.Delete, func(item Item) bool { return item.ID == id })
}

var order = []Kind{FloatingIP, SecurityGroup, Balancer}

// advance takes those steps towards an item's deletion that can be taken now.
func (s *Sweep) advance(ctx context.Context, now stock, item Item) error {
	if now.isBeingDeleted(item.ID) {
		return nil
	}
	verdicts := now.verdicts(s.clusterID, s.spares)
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

func (s stock) isBeingDeleted(id string) bool {
	return slices.ContainsFunc(s.Balancers, func(b regional.HeldBalancer) bool { return b.ID == id && b.Status == lbaas.PendingDelete })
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
