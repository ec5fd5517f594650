package health

import (
	"iter"

	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
)

// Drains returns, by name, the Nodes that drain-nodes takes out of a region's pools.
// If no Node works it returns none, since connections would have nowhere better to go.
func Drains(nodes iter.Seq[Node], hasLocalTraffic bool) map[string]planner.Drain {
	drains := map[string]planner.Drain{}
	var lastResort []string
	anyOtherWorks := false
	for n := range nodes {
		// Local traffic reaches a Pod only through its own Node, and a cordoned Node may keep its Pods for long.
		isNeededForPod := hasLocalTraffic && !n.LacksEndpoint
		mustDrain := n.IsDown || n.IsLeaving || (n.IsCordoned && !isNeededForPod)
		if mustDrain {
			drains[n.Name] = planner.Drained
		}
		switch {
		case !n.works() || n.MayNotBeMember:
		case mustDrain:
			lastResort = append(lastResort, n.Name)
		default:
			anyOtherWorks = true
		}
	}
	if anyOtherWorks {
		return drains
	}
	if len(lastResort) == 0 {
		return nil
	}
	for _, name := range lastResort {
		drains[name] = planner.DrainedUnlessLast
	}
	return drains
}
