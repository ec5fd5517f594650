package health

import (
	"time"
)

// RecoveryTime is how long a region must be healthy after an outage, before it counts as able to serve.
const RecoveryTime = 30 * time.Second

// outagePatience is how long a region with an outage is expected back.
const outagePatience = 10 * time.Minute

// Damper keeps a site that flaps out of the status. An outage shows at once, and
// its end only when that has lasted. The zero value is for a region that has never served.
type Damper struct {
	// Shown is the fault that counts. Observed is the latest one.
	Shown, Observed Fault
	observedSince   time.Time
	// outageSince is when the present outage was first seen, or zero.
	outageSince time.Time
	// hasServed is false until the region has first been able to serve. That is not delayed.
	hasServed bool
}

// Resume returns the Damper of a region whose condition shows a fault, or None.
func Resume(shown Fault) Damper {
	return Damper{Shown: shown, Observed: shown, hasServed: shown == None || shown.IsOutage()}
}

// Observe takes in the latest result of Judge. It returns when Shown is to change, or zero.
func (d *Damper) Observe(fault Fault, now time.Time, recoveryTime time.Duration) (again time.Time) {
	if fault != d.Observed {
		d.Observed = fault
		d.observedSince = now
	}
	if !fault.IsOutage() {
		d.outageSince = time.Time{}
	} else if d.outageSince.IsZero() {
		d.outageSince = now
	}
	// A change from one outage to another waits too. Nodes that return are Ready before their Pods are.
	mustLast := d.hasServed && d.Shown.IsOutage() && (fault == None || fault.IsOutage())
	if due := d.observedSince.Add(recoveryTime); mustLast && fault != d.Shown && now.Before(due) {
		return due
	}
	d.Shown = fault
	d.hasServed = d.hasServed || fault == None
	return time.Time{}
}

// IsRecovering reports whether the region is healthy, and has not been so for long enough.
func (d *Damper) IsRecovering() bool { return d.Shown != None && d.Observed == None }

// MayServeSoon reports whether the region can serve, or has an outage that may well be short.
func (d *Damper) MayServeSoon(now time.Time) bool {
	return d.Observed == None || now.Before(d.ExpectedBackUntil())
}

// ExpectedBackUntil returns when MayServeSoon stops being true if the present outage lasts. It is zero if there is no outage.
func (d *Damper) ExpectedBackUntil() time.Time {
	if d.outageSince.IsZero() {
		return time.Time{}
	}
	return d.outageSince.Add(outagePatience)
}
