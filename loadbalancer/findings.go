package loadbalancer

import (
	"fmt"

	"go.uber.org/multierr"
)

// The reasons of our events. People alert on them, so none can change.
const (
	reasonAnnotation      = "LoadBalancerAnnotationInvalid"
	reasonCannotChange    = "LoadBalancerCannotChange"
	reasonIgnored         = "LoadBalancerSettingIgnored"
	reasonNoMonitor       = "LoadBalancerMonitorMissing"
	reasonMembers         = "LoadBalancerMembersSkipped"
	reasonForcedInternal  = "LoadBalancerForcedInternal"
	reasonNetworkSearch   = "LoadBalancerExternalNetworkSearchFailed"
	reasonRangesIgnored   = "LoadBalancerSourceRangesIgnored"
	reasonZonesIgnored    = "LoadBalancerAvailabilityZonesIgnored"
	reasonFloatingSkipped = "LoadBalancerFloatingIPSkipped"
	reasonRename          = "LoadBalancerRename"
	reasonMethod          = "LoadBalancerLbMethodUnknown"
)

// Warning is what becomes an event on a Service.
type Warning struct {
	// Reason is one of those in docs/loadbalancers.md, and Message is for people.
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// findings is what is wrong with a Service in one region.
type findings struct {
	warnings []Warning
	// fault holds the errors. While there is one, what serves is kept current,
	// and no balancer, listener, pool or floating IP comes or goes.
	fault error
}

func (f *findings) warn(reason, format string, args ...any) {
	f.warnings = append(f.warnings, Warning{reason, fmt.Sprintf(format, args...)})
}

func (f *findings) fail(format string, args ...any) { f.add(fmt.Errorf(format, args...)) }

// add skips nil, and what another port has said already.
func (f *findings) add(err error) {
	for _, known := range multierr.Errors(f.fault) {
		if err != nil && known.Error() == err.Error() {
			return
		}
	}
	f.fault = multierr.Append(f.fault, err)
}
