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
	if !slices.Contains(f.Warnings, warning) {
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
	if !slices.ContainsFunc(multierr.Errors(f.Err), sameText) {
		f.Err = multierr.Append(f.Err, err)
	}
}
