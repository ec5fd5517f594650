// Package regional reconciles one Service in one region. It makes all the
// OpenStack requests that load balancers need.
//
// One call of [Reconciler.Reconcile] is a pass: it finds the Service's balancer,
// observes it, asks package planner for the steps, and takes as many as it can.
// A pass never sleeps. If the balancer is pending, the [pass.Result] says so, and the
// caller decides when to start the next pass.
package regional

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"go.uber.org/multierr"

	"github.com/regionstack/regionstack/internal/cache"
	"github.com/regionstack/regionstack/internal/keylock"
	"github.com/regionstack/regionstack/internal/openstack/lbaasclient"
	"github.com/regionstack/regionstack/internal/openstack/neutron"
	"github.com/regionstack/regionstack/internal/openstack/rest"
	"github.com/regionstack/regionstack/internal/transport"
	"github.com/regionstack/regionstack/loadbalancer/internal/pass"
	"github.com/regionstack/regionstack/regions"
)

// Reconciler works on the balancers of one region. It is safe for concurrent
// use, but passes for the same Service must not overlap. Make one with [New].
type Reconciler struct {
	region *regions.Region
	// isDefault is true for the config's default region.
	isDefault bool
	backends  *lbaasclient.Directory
	// locks are for balancers and for ports, and are taken in that order.
	locks     keylock.Set
	portEdits portEdits

	subnets          *cache.Map[neutron.Subnet]
	portsByServer    *cache.Map[[]neutron.Port]
	externalNetworks *cache.Map[[]string]
	providers        *cache.Map[[]string]
	statefulGroups   *cache.Map[*bool]
	// nodeGroups has the sorted IDs of several groups as its key.
	nodeGroups *cache.Map[[]neutron.Group]
}

// New returns the Reconciler of a region. It does no I/O.
func New(region *regions.Region, isDefault bool) *Reconciler {
	return &Reconciler{
		region:           region,
		isDefault:        isDefault,
		backends:         lbaasclient.NewDirectory(),
		subnets:          cache.New[neutron.Subnet](10 * time.Minute),
		portsByServer:    cache.New[[]neutron.Port](time.Minute),
		externalNetworks: cache.New[[]string](time.Minute),
		providers:        cache.New[[]string](10 * time.Minute),
		statefulGroups:   cache.New[*bool](time.Minute),
		nodeGroups:       cache.New[[]neutron.Group](10 * time.Second),
	}
}

// Reconcile makes one pass. Its errors name the region.
func (r *Reconciler) Reconcile(ctx context.Context, req Request) pass.Result {
	result := r.reconcile(ctx, req)
	result.IsUnreachable = isUnreachable(result.Err)
	errs := multierr.Errors(result.Err)
	for i, err := range errs {
		if _, isNamed := errors.AsType[*regions.Error](err); !isNamed {
			errs[i] = &regions.Error{Region: r.region.Name(), Err: err}
		}
	}
	result.Err = multierr.Combine(errs...)
	return result
}

func isUnreachable(err error) bool {
	switch rest.Status(err) {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	}
	_, hadNoReply := errors.AsType[*url.Error](err)
	return hadNoReply || errors.Is(err, transport.ErrTimeout) || errors.Is(err, transport.ErrPaused)
}

func (r *Reconciler) reconcile(ctx context.Context, req Request) pass.Result {
	unlock, err := r.lockBalancer(ctx, req)
	if err != nil {
		return pass.Result{State: pass.Failed, Err: err}
	}
	defer unlock()
	if req.Memory == nil {
		req.Memory = &Memory{}
	}

	switch req.Task {
	case pass.Search:
		return r.search(ctx, req)
	case pass.Converge, pass.Keep:
		return r.converge(ctx, req)
	case pass.Release:
		return r.release(ctx, req)
	}
	return pass.Result{State: pass.Failed, Err: fmt.Errorf("unknown task %d", req.Task)}
}

// lockBalancer keeps the passes of Services that share a balancer apart. Each of them has its ID in an annotation.
func (r *Reconciler) lockBalancer(ctx context.Context, req Request) (unlock func(), err error) {
	id := cmp.Or(req.Entry.ServedID, req.Entry.AnnotatedID)
	if id == "" || !req.MayWrite {
		return func() {}, nil
	}
	return r.locks.Lock(ctx, "balancer/"+strings.ToLower(id))
}

func (r *Reconciler) search(ctx context.Context, req Request) pass.Result {
	p, err := r.find(ctx, req)
	if err != nil {
		return pass.Result{State: pass.Failed, Err: err}
	}
	if p.balancer != nil {
		return pass.Result{State: pass.NotServing, BalancerID: p.balancer.ID, Neutron: p.backend.api.Neutron}
	}
	if !req.SearchesForGroup {
		return pass.Result{State: pass.Absent}
	}
	o := p.newObserved()
	if err := p.readGroup(ctx, o); err != nil {
		return pass.Result{State: pass.Failed, Err: err}
	}
	return pass.Result{State: pass.Absent, Group: pass.GroupResult{InPlace: len(o.Group.Groups) > 0}}
}
