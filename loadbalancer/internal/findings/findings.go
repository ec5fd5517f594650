// Package findings collects what is wrong with a Service: warnings, which become
// events, and errors.
package findings

import (
	"fmt"
	"slices"

	"go.uber.org/multierr"
)

// The reasons of our events. People alert on them, so none can change.
const (
	AnnotationInvalid   = "LoadBalancerAnnotationInvalid"
	CannotChange        = "LoadBalancerCannotChange"
	SettingIgnored      = "LoadBalancerSettingIgnored"
	MonitorMissing      = "LoadBalancerMonitorMissing"
	MembersSkipped      = "LoadBalancerMembersSkipped"
	ForcedInternal      = "LoadBalancerForcedInternal"
	NetworkSearchFailed = "LoadBalancerExternalNetworkSearchFailed"
	SourceRangesIgnored = "LoadBalancerSourceRangesIgnored"
	ZonesIgnored        = "LoadBalancerAvailabilityZonesIgnored"
	FloatingIPSkipped   = "LoadBalancerFloatingIPSkipped"
	Rename              = "LoadBalancerRename"
	MethodUnknown       = "LoadBalancerLbMethodUnknown"
	Stuck               = "LoadBalancerStuck"
	Repair              = "LoadBalancerRepair"
	Duplicate           = "LoadBalancerDuplicate"
	LeftBehind          = "LoadBalancerLeftBehind"
	TagRefused          = "LoadBalancerTagRefused"
	NodePortBlocked     = "LoadBalancerNodePortBlocked"
	Contested           = "LoadBalancerContested"
	SeveralHostnames    = "LoadBalancerSeveralHostnames"
	// TrafficCrossesRegions is advice. Its event is a normal one, and is not repeated.
	TrafficCrossesRegions = "LoadBalancerTrafficCrossesRegions"
)

// The reasons of the events that follow a Service's work. The first three are those of the framework's service controller.
const (
	Ensured         = "EnsuredLoadBalancer"
	Updated         = "UpdatedLoadBalancer"
	SyncFailed      = "SyncLoadBalancerFailed"
	RegionWithdrawn = "RegionWithdrawn"
	RegionRestored  = "RegionRestored"
)

// most is how many warnings, and how many errors, are kept. A broken template can cause thousands.
const most = 20

var (
	moreWarnings = Warning{AnnotationInvalid, fmt.Sprintf("there are more than %d warnings: correct those that are shown to see the others", most)}
	errMore      = fmt.Errorf("there are more than %d errors: correct those that are shown to see the others", most)
)

// Warning is what becomes an event on a Service.
type Warning struct {
	Reason  string
	Message string
}

// Findings is what is wrong with a Service. A copy can be added to without changing the original.
type Findings struct {
	Warnings []Warning
	// Err holds the errors. While there is one, an existing balancer keeps serving
	// and its members follow the Nodes. But no balancer, listener, pool or
	// floating IP is added or removed.
	Err error
}

// Warn adds a warning, unless it is there already.
func (f *Findings) Warn(reason, format string, args ...any) {
	warning := Warning{reason, fmt.Sprintf(format, args...)}
	switch {
	case len(f.Warnings) > most, slices.Contains(f.Warnings, warning):
	case len(f.Warnings) == most:
		f.Warnings = append(slices.Clip(f.Warnings), moreWarnings)
	default:
		f.Warnings = append(slices.Clip(f.Warnings), warning)
	}
}

// Fail adds an error, as Add does.
func (f *Findings) Fail(format string, args ...any) { f.Add(fmt.Errorf(format, args...)) }

// Add adds an error, unless it is nil or one with the same text is there already.
func (f *Findings) Add(err error) {
	if err == nil {
		return
	}
	sameText := func(known error) bool { return known.Error() == err.Error() }
	switch known := multierr.Errors(f.Err); {
	case len(known) > most, slices.ContainsFunc(known, sameText):
	case len(known) == most:
		f.Err = multierr.Append(f.Err, errMore)
	default:
		f.Err = multierr.Append(f.Err, err)
	}
}
