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

// warning becomes an event on the Service.
type warning struct{ reason, message string }

// findings is what is wrong with a Service in one region.
type findings struct {
	warnings []warning
	// fault holds the errors. While there is one, what serves is kept current,
	// and no balancer, listener, pool or floating IP comes or goes.
	fault error
}

func (f *findings) warn(reason, format string, args ...any) {
	f.warnings = append(f.warnings, warning{reason, fmt.Sprintf(format, args...)})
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
