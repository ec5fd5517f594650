package planner

import (
	"fmt"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
)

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
