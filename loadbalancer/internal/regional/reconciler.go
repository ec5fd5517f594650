// Package regional reconciles one Service in one region. It makes all the
// OpenStack requests that load balancers need.
//
// One call of [Reconciler.Reconcile] is a pass: it finds the Service's balancer,
// observes it, asks package planner for the steps, and takes as many as it can.
// A pass never sleeps. If the balancer is pending, the [Result] says so, and the
// caller decides when to start the next pass.
package regional

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/regionstack/regionstack/internal/cache"
	"github.com/regionstack/regionstack/internal/keylock"
	"github.com/regionstack/regionstack/internal/openstack/lbaasclient"
	"github.com/regionstack/regionstack/internal/openstack/neutron"
	"github.com/regionstack/regionstack/regions"
)

// Reconciler works on the balancers of one region. It is safe for concurrent
// use, but passes for the same Service must not overlap. Make one with [New].
type Reconciler struct {
	region *regions.Region
	// isDefault is true for the config's default region.
	isDefault bool
	locator   *Locator
	backends  *lbaasclient.Directory
	// locks are for balancers and for ports, and are taken in that order.
	locks keylock.Set

	subnets          *cache.Map[neutron.Subnet]
	portsByServer    *cache.Map[[]neutron.Port]
	externalNetworks *cache.Map[[]string]
	statelessGroups  *cache.Map[bool]
}

// New returns the Reconciler of a region. It does no I/O.
func New(region *regions.Region, isDefault bool, locator *Locator) *Reconciler {
	return &Reconciler{
		region:           region,
		isDefault:        isDefault,
		locator:          locator,
		backends:         lbaasclient.NewDirectory(),
		subnets:          cache.New[neutron.Subnet](10 * time.Minute),
		portsByServer:    cache.New[[]neutron.Port](time.Minute),
		externalNetworks: cache.New[[]string](time.Minute),
		statelessGroups:  cache.New[bool](time.Minute),
	}
}

// Reconcile makes one pass.
func (r *Reconciler) Reconcile(ctx context.Context, req Request) Result {
	unlock, err := r.lockBalancer(ctx, req)
	if err != nil {
		return Result{State: Failed, Err: err}
	}
	defer unlock()
	if req.Memory == nil {
		req.Memory = &Memory{}
	}

	switch req.Task {
	case Search:
		return r.search(ctx, req)
	case Converge, Keep:
		return r.converge(ctx, req)
	case Release:
		return r.release(ctx, req)
	}
	return Result{State: Failed, Err: fmt.Errorf("unknown task %d", req.Task)}
}

// lockBalancer keeps the passes of Services that share a balancer apart. Each of them has its ID in an annotation.
func (r *Reconciler) lockBalancer(ctx context.Context, req Request) (unlock func(), err error) {
	id := cmp.Or(req.Entry.ServedID, req.Entry.AnnotatedID)
	if id == "" || req.Access == DryRun {
		return func() {}, nil
	}
	return r.locks.Lock(ctx, "balancer/"+strings.ToLower(id))
}

func (r *Reconciler) search(ctx context.Context, req Request) Result {
	p, err := r.find(ctx, req)
	if err != nil {
		return Result{State: Failed, Err: err}
	}
	if p.balancer != nil {
		return Result{State: NotServing, BalancerID: p.balancer.ID, Neutron: p.backend.api.Neutron}
	}
	if !req.SearchesForGroup {
		return Result{State: Absent}
	}
	o := p.newObserved()
	if err := p.readGroup(ctx, o); err != nil {
		return Result{State: Failed, Err: err}
	}
	return Result{State: Absent, Group: GroupResult{InPlace: len(o.Group.Groups) > 0}}
}
