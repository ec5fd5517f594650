package regions

import (
	"cmp"
	"fmt"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/regionstack/regionstack/internal/errkind"
	"github.com/regionstack/regionstack/internal/openstack/rest"
)

// The errors that tell whether it is safe to try another region. [Classify] and [ServerFault] find them.
var (
	// ErrQuota means that a quota of the project has refused the request. Another region may have room.
	ErrQuota = rest.ErrQuota
	// ErrNoCapacity means that the region has no fitting host, or no free address. Another region may have one.
	ErrNoCapacity = rest.ErrNoCapacity
	// ErrOutcomeUnknown means that a write got no answer, a broken one or a 5xx, and may have happened.
	// Look for its result in the same region before you try another, or you may have two servers.
	ErrOutcomeUnknown = rest.ErrOutcomeUnknown
)

// Classify takes the error of one gophercloud call, with our client or any other. It returns an error with the
// same text and the same causes, which also matches [ErrQuota], [ErrNoCapacity] or [ErrOutcomeUnknown] if one fits.
// A write whose error does not match ErrOutcomeUnknown was refused, or was never sent. Classify(nil) is nil.
func Classify(err error) error { return rest.Classify(err) }

// ServerFault returns why a server is in ERROR, and nil for any other status. The error matches
// [ErrNoCapacity] or [ErrQuota] if one fits. The server counts towards the quota until it is deleted.
//
// Nova records the reason a moment after the status, and a list may lack it. If
// server.Fault.Message is empty, read the server again with servers.Get.
func ServerFault(server *servers.Server) error {
	if server == nil || server.Status != "ERROR" {
		return nil
	}
	err := fmt.Errorf("server %s is in ERROR: %s", server.ID, cmp.Or(server.Fault.Message, "Nova gives no reason"))
	return errkind.With(err, rest.KindsIn(server.Fault.Message)...)
}
