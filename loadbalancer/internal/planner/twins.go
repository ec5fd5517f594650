package planner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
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

// TwinSteps returns the next step that removes a twin, which is o's balancer. The error says that
// more must follow. A twin that may be in use gets only a warning, and goes with the Service.
func TwinSteps(o *Observed, mayHaveClients bool, found *findings.Findings) ([]Step, error) {
	b := o.Balancer
	switch {
	case b.Status == lbaas.PendingDelete:
		return nil, nil
	case mayHaveClients || !o.isSoleUser():
		found.Warn(findings.Duplicate, "load balancer %s has the Service's mark too, and is not kept current; it may have clients, so delete it yourself", b.ID)
		return nil, nil
	}
	found.Warn(findings.Duplicate, "load balancer %s is a duplicate that has never served, and is deleted", b.ID)
	unfinished := fmt.Errorf("load balancer %s is a duplicate that has never served, and its deletion has to wait for OpenStack", b.ID)
	if b.Status.Pending() {
		return nil, unfinished
	}
	steps := DeletionSteps(o)
	steps[0].Op = OnTwin{steps[0].Op}
	steps[0].Chain = b.ID
	if len(steps) > 1 {
		return steps[:1], unfinished
	}
	return steps, nil
}
