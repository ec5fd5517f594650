package health

import (
	"github.com/regionstack/regionstack/loadbalancer/internal/planner"
)

// Drains returns, by name, the Nodes that drain-nodes takes out of a region's pools.
// troubled holds the members that are down, cordoned or leaving, and all counts every member.
// If no Node works it returns none, since connections would have nowhere better to go.
func Drains(troubled []Node, all Tally, hasLocalTraffic bool) map[string]planner.Drain {
	drains := map[string]planner.Drain{}
	var lastResort []string
	for _, n := range troubled {
		// Local traffic reaches a Pod only through its own Node, and a cordoned Node may keep its Pods for long.
		isNeededForPod := hasLocalTraffic && !n.LacksEndpoint
		switch {
		case n.IsLeaving:
			drains[n.Name] = planner.Drain{Cause: planner.Leaving}
		case n.IsDown:
			drains[n.Name] = planner.Drain{Cause: planner.NotReady}
		case n.IsCordoned && !isNeededForPod:
			drains[n.Name] = planner.Drain{Cause: planner.Cordoned}
		default:
			continue
		}
		if n.works() && !n.MayNotBeMember {
			lastResort = append(lastResort, n.Name)
		}
	}
	if anyOtherWorks := all.Working > len(lastResort); anyOtherWorks {
		return drains
	}
	if len(lastResort) == 0 {
		return nil
	}
	for _, name := range lastResort {
		drains[name] = planner.Drain{Cause: drains[name].Cause, IsLastResort: true}
	}
	return drains
}
