package nova_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/regionstack/regionstack/internal/openstack/nova"
)

func TestEveryStatusOfNova(t *testing.T) {
	const noState, running, shutdown = 0, 1, 4
	for statuses, want := range map[string][3]bool{
		"SHUTOFF SHELVED SHELVED_OFFLOADED SOFT_DELETED DELETED": {true, true, true},
		"ERROR VERIFY_RESIZE": {false, false, true},
		"ACTIVE PAUSED SUSPENDED RESCUE UNKNOWN BUILD REBOOT HARD_REBOOT REBUILD PASSWORD RESIZE REVERT_RESIZE MIGRATING": {},
	} {
		for status := range strings.FieldsSeq(statuses) {
			for i, power := range []int{noState, running, shutdown} {
				assert.Equal(t, want[i], nova.State{Status: status, PowerState: power}.IsPoweredOff(), "%s with power state %d", status, power)
			}
		}
	}
}

func ExampleState_IsPoweredOff() {
	fmt.Println(nova.State{Status: "SOFT_DELETED"}.IsPoweredOff(), nova.State{Status: "PAUSED"}.IsPoweredOff())
	// Output: true false
}
