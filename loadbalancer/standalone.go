package loadbalancer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"

	"go.uber.org/multierr"

	"github.com/regionstack/regionstack/loadbalancer/internal/controller"
	"github.com/regionstack/regionstack/regions"
)

// Result is how a standalone balancer stands after a call.
type Result struct {
	// State replaces the one that the call was given. Store it even if the call has failed.
	State State
	// Regions has those of the Spec in their order, and then those that are being left.
	Regions []RegionResult
}

// RegionResult is one region's part of a [Result]. The texts of its error and
// warnings speak of the Spec as a Service, and of its members as Nodes.
type RegionResult struct {
	Region string
	// Address is where clients connect. It is invalid until the balancer is complete. During an outage it is the last one known.
	Address netip.Addr
	// Err is nil if the region has all that was asked of it. [regions.Classify] can tell its kind.
	Err      error
	Warnings []Warning
}

// canServe is false if anything is known that would keep the region's clients from its members.
func (r RegionResult) canServe() bool {
	hindersMembers := func(w Warning) bool { return w.Reason == ReasonNodePortBlocked || w.Reason == ReasonMembersSkipped }
	return r.Err == nil && r.Address.IsValid() && !slices.ContainsFunc(r.Warnings, hindersMembers)
}

var errAwaitsReplacement = errors.New("the Spec no longer lists it, but its balancer stays until one of the Spec's regions has an address, and members that it can reach")

// EnsureStandalone makes each region of the Spec have its balancer. It needs no Kubernetes client and no Run, and ignores Options.
// It deletes the balancer of a region that only the State names, with its address, once another region can serve.
// To give up a region that is gone for good, take it out of the Spec, and pass an empty State.
//
// The regions work at the same time, and none depends on another. The call returns when each is done, has
// failed or is stuck, or when ctx ends. A new balancer can take minutes, so a reconciler should give ctx a deadline,
// and call again after an error. The error joins those of the regions, and the Result is valid with it.
func (lb *LoadBalancer) EnsureStandalone(ctx context.Context, spec Spec, state State) (Result, error) {
	call, err := lb.newStandaloneCall(spec, state, spec.checkTraffic())
	if err != nil {
		return Result{State: state}, err
	}
	results := call.inEach(ctx, spec.Regions, false)
	hasReplacement := false
	for i, result := range results {
		hasReplacement = hasReplacement || (len(spec.Regions[i].Members) > 0 && result.canServe())
	}
	var mayGo []RegionSpec
	for _, region := range call.unlistedRegions() {
		if address := call.state.Regions[region.Name].Address; address.IsValid() && !hasReplacement {
			results = append(results, RegionResult{Region: region.Name, Address: address, Err: &regions.Error{Region: region.Name, Err: errAwaitsReplacement}})
		} else {
			mayGo = append(mayGo, region)
		}
	}
	return call.finish(append(results, call.inEach(ctx, mayGo, true)...))
}

// DeleteStandalone deletes the owner's balancers, floating IPs and security groups, in the regions of the Spec
// and of the State. Of the Spec it reads only the Owner and the regions' names. It returns an error until all has gone.
func (lb *LoadBalancer) DeleteStandalone(ctx context.Context, spec Spec, state State) (Result, error) {
	call, err := lb.newStandaloneCall(spec, state, nil)
	if err != nil {
		return Result{State: state}, err
	}
	return call.finish(call.inEach(ctx, slices.Concat(spec.Regions, call.unlistedRegions()), true))
}

// standaloneCall is one call for a Spec.
type standaloneCall struct {
	*LoadBalancer
	spec  Spec
	state storedState
}

func (lb *LoadBalancer) newStandaloneCall(spec Spec, state State, specFaults error) (*standaloneCall, error) {
	if err := multierr.Append(spec.checkNames(lb.pool), specFaults); err != nil {
		return nil, fmt.Errorf("loadbalancer: the Spec is invalid: %w", err)
	}
	stored, err := state.parse(spec.Owner)
	if err != nil {
		return nil, fmt.Errorf("loadbalancer: the Spec is for %q, and %w", spec.Owner, err)
	}
	return &standaloneCall{lb, spec, stored}, nil
}

// unlistedRegions returns those that only the State names.
func (c *standaloneCall) unlistedRegions() (unlisted []RegionSpec) {
	for _, name := range slices.Sorted(maps.Keys(c.state.Regions)) {
		if !slices.ContainsFunc(c.spec.Regions, func(listed RegionSpec) bool { return listed.Name == name }) {
			unlisted = append(unlisted, RegionSpec{Name: name})
		}
	}
	return unlisted
}

// inEach works in several regions at once, and then brings the state up to date.
func (c *standaloneCall) inEach(ctx context.Context, all []RegionSpec, isDeletion bool) []RegionResult {
	results, stored := make([]RegionResult, len(all)), make([]storedRegion, len(all))
	var running sync.WaitGroup
	for i, region := range all {
		running.Go(func() { results[i], stored[i] = c.inRegion(ctx, region, isDeletion) })
	}
	running.Wait()
	for i, region := range all {
		c.state.Regions[region.Name] = stored[i]
		if isDeletion && results[i].Err == nil {
			delete(c.state.Regions, region.Name)
		}
	}
	return results
}

func (c *standaloneCall) inRegion(ctx context.Context, region RegionSpec, isDeletion bool) (RegionResult, storedRegion) {
	stored := c.state.Regions[region.Name]
	if _, err := c.pool.Region(region.Name); err != nil {
		err = fmt.Errorf("the State may have a balancer there, so restore the region in the config, or give it up by passing an empty State: %w", err)
		return RegionResult{Region: region.Name, Address: stored.Address, Err: &regions.Error{Region: region.Name, Err: err}}, stored
	}
	work := controller.Standalone{Owner: c.spec.Owner, Region: region.Name, IsDeletion: isDeletion}
	if isDeletion {
		work.Service = Spec{Owner: c.spec.Owner}.service(RegionSpec{})
	} else {
		work.Service, work.Members = c.spec.service(region), region.nodes()
	}
	stored.applyTo(work.Service, region.Name)
	svc, last, err := c.controller.DriveStandalone(ctx, work)
	if _, isNamed := errors.AsType[*regions.Error](err); err != nil && !isNamed {
		err = &regions.Error{Region: region.Name, Err: err}
	}

	stored = stored.afterCall(svc, region.Name, isDeletion)
	result := RegionResult{Region: region.Name, Err: err}
	if !isDeletion {
		result.Address = stored.Address
	}
	for _, w := range last.Warnings {
		result.Warnings = append(result.Warnings, Warning(w))
	}
	return result, stored
}

func (c *standaloneCall) finish(results []RegionResult) (_ Result, failures error) {
	for _, result := range results {
		failures = multierr.Append(failures, result.Err)
	}
	return Result{State: c.state.format(), Regions: results}, failures
}
