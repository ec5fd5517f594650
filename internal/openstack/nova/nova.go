// Package nova says what the state of a server means.
package nova

// State is the part of Nova's description of a server that says whether it runs.
type State struct {
	Status     string `json:"status"`
	PowerState int    `json:"OS-EXT-STS:power_state"`
}

// powerShutdown is the PowerState of a guest that its hypervisor reports as off.
const powerShutdown = 4

// IsPoweredOff is true only if the guest certainly does not run, and will not go on from where it was.
//
// It is false for PAUSED and SUSPENDED, which keep their memory and their volumes in use, and for RESCUE,
// which runs another system. It is also false while Nova is at work, as in BUILD, REBOOT, REBUILD, RESIZE
// or MIGRATING, for UNKNOWN, which means that the host does not report, and for any status that is yet to come.
func (s State) IsPoweredOff() bool {
	switch s.Status {
	case "SHUTOFF", "SHELVED", "SHELVED_OFFLOADED", "SOFT_DELETED", "DELETED":
		return true
	case "ERROR", "VERIFY_RESIZE": // Both can last for days, with the guest on or off.
		return s.PowerState == powerShutdown
	}
	return false
}
