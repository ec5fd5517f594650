package ownership

import (
	"cmp"
	"slices"
	"strings"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
)

// Twins are balancers in one region that have the same Service's mark. OpenStack has no unique
// names, so a create that commits after its caller has given up can make one. So can two leaders.

// Twin is one of them.
type Twin struct {
	*lbaas.Balancer
	// MayHaveClients is true if it has a floating IP, or if the Service records or publishes it.
	MayHaveClients bool
}

// BestTwin returns the one to keep: that with clients, and else the oldest.
func BestTwin(twins []Twin) *lbaas.Balancer {
	rank := func(t Twin) int {
		switch {
		case t.Status == lbaas.PendingDelete:
			return 2
		case t.MayHaveClients:
			return 0
		}
		return 1
	}
	return slices.MinFunc(twins, func(a, b Twin) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), a.Created.Time().Compare(b.Created.Time()), strings.Compare(a.ID, b.ID))
	}).Balancer
}
