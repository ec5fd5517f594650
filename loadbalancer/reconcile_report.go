package loadbalancer

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"go.uber.org/multierr"
	corev1 "k8s.io/api/core/v1"

	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/regional"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
	"github.com/regionstack/regionstack/regions"
)

var errRegionNotConfigured = regional.ExplainHowToAbandon(errors.New(settings.KeyPlacedIn + " names a region that the config lacks: restore it there"))

var errStillPublished = errors.New("its balancer stays until a region in " + settings.KeyRegion + " is published and can serve: see the Service's conditions")

// report is how a reconcile stands. It can be waiting in one region, and have failed in another.
type report struct {
	status corev1.LoadBalancerStatus
	// waiting is true while the work in some region has not ended.
	waiting bool
	err     error
}

// summary is as much of a report as decides whether the framework must be told again.
type summary struct{ waiting, failed bool }

func (o report) summary() summary { return summary{o.waiting, o.err != nil} }

func (o report) succeeded() bool { return !o.waiting && o.err == nil }

// plainError is for the calls after which the framework takes no notice of a RetryError.
func (o report) plainError() error {
	if o.waiting {
		return multierr.Append(o.err, errWaiting)
	}
	return o.err
}

func (r *reconcile) report() report {
	outcome := report{status: r.status()}
	for _, region := range r.activeRegions() {
		outcome.waiting = outcome.waiting || !r.hasEnded(region)
		outcome.err = multierr.Append(outcome.err, r.errorIn(region))
	}

	switch {
	case !r.place.HasHome() && outcome.waiting:
		outcome.err = nil // Another region may yet have the balancer.
	case !r.place.HasHome():
		outcome.err = fmt.Errorf("the Service may have a balancer already, and not every region could be searched (set %s to its region to end the search): %w",
			settings.KeyPlacedIn, outcome.err)
	default:
		outcome.err = multierr.Combine(r.findingsErr(), outcome.err, r.saveErr, r.statusErr)
	}
	outcome.err = multierr.Append(r.hookErr, outcome.err)
	return outcome
}

// findingsErr returns what is wrong with the Service in all regions, if that counts for this reconcile.
func (r *reconcile) findingsErr() error {
	if r.deleting {
		return nil // Invalid annotations do not block a deletion.
	}
	return r.findings.Err
}

// errorIn returns a region's errors, each with the region's name. It leaves out what is wrong in all regions.
func (r *reconcile) errorIn(region string) (all error) {
	result := r.regions[region].result
	if result == nil || r.hasNewTask(region) || r.cannotHoldAnything(region) {
		return nil
	}
	for _, one := range multierr.Errors(multierr.Append(r.whyNotLeft(region), result.Err)) {
		if errors.Is(r.findings.Err, one) {
			continue
		}
		if _, isNamed := errors.AsType[*regions.Error](one); !isNamed {
			one = &regions.Error{Region: region, Err: one}
		}
		all = multierr.Append(all, one)
	}
	return all
}

// cannotHoldAnything reports whether a deletion can ignore that a region is down.
// We write to no region before placed-in has it.
func (r *reconcile) cannotHoldAnything(region string) bool {
	if !r.deleting || !r.wasPlaced || !r.place.HasHome() {
		return false
	}
	return !r.place.Entry(region).Stored && r.regions[region].balancerID == ""
}

// whyNotLeft returns an error if the Service keeps a balancer or an address in a region that the user has taken off the list.
func (r *reconcile) whyNotLeft(region string) error {
	if r.taskFor(region) != regional.Keep || !r.place.ListsRegions() || r.access == regional.MembersOnly {
		return nil
	}
	holdsSomething := r.regions[region].result.State != regional.Absent || r.place.Entry(region).HasServed()
	isAboutToBeLeft := slices.ContainsFunc(r.place.Regions(), func(other string) bool { return r.place.Wants(other) && !r.hasEnded(other) })
	isMovedInOneEdit := r.place.CheckTwoStepMove() != nil
	if !holdsSomething || isAboutToBeLeft || isMovedInOneEdit {
		return nil //nolint:nilerr // The wanted regions report a move in one edit.
	}
	if err := r.place.CheckLeaving(region, r.move()); err != nil {
		return err
	}
	if r.isStillNeeded(region) && r.findings.Err == nil {
		return errStillPublished
	}
	return nil
}

// warnings returns what is to become events.
func (r *reconcile) warnings() []findings.Warning {
	all := findings.Findings{Warnings: r.hooks.warnings}
	if !r.deleting {
		all.Warnings = r.findings.Warnings
	}
	for _, region := range slices.Sorted(maps.Keys(r.regions)) {
		state := r.regions[region]
		warnings := state.releaseWarnings
		if state.result != nil && !r.deleting && slices.Contains(r.activeRegions(), region) {
			warnings = slices.Concat(warnings, state.result.Warnings)
		}
		for _, w := range warnings {
			all.Warn(w.Reason, "%s", r.inRegion(region, w.Message))
		}
		if id := r.lb.kube.clusterID(); id != "" && id == r.config.byRegion[region].AdoptCluster {
			all.Warn(findings.SettingIgnored, "adopt-cluster is this cluster's own ID, and is ignored: set it to the ID of the earlier cluster, or remove it")
		}
	}
	return all.Warnings
}

// inRegion puts the region's name before a message, if the config has several.
func (r *reconcile) inRegion(region, message string) string {
	if !r.hasSeveralRegions() {
		return message
	}
	return fmt.Sprintf("region %q: %s", region, message)
}
