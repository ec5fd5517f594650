package placement

import (
	"fmt"

	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// Move is what decides whether a Service may leave the regions that it no longer lists.
type Move struct {
	// Serving holds the listed regions that serve now.
	Serving []string
	// BoundToHome names the settings that hold only in the home region.
	BoundToHome []string
}

// CheckLeaving returns nil if the Service may give up its balancer in a region
// that it does not want. Otherwise it says why that balancer stays.
func (p *Placement) CheckLeaving(region string, m Move) error {
	if !p.ListsRegions() || len(m.Serving) == 0 {
		return fmt.Errorf("its balancer stays until a region in %s has an address, members and its security group", settings.KeyRegion)
	}
	if region == p.Home() && len(m.BoundToHome) > 0 {
		return fmt.Errorf("the home region cannot be left while %q hold there: remove them, since the other regions have their own", m.BoundToHome)
	}
	return nil
}

// LeaveHome makes a region that serves the home region, if the Service may leave its present one.
func (p *Placement) LeaveHome(m Move) {
	if !p.Wants(p.Home()) && p.CheckLeaving(p.Home(), m) == nil {
		p.MoveHome(m.Serving[0])
	}
}

// ExplainHowToAbandon adds the remedy to the error of a region that a Service cannot leave.
func ExplainHowToAbandon(err error) error {
	return fmt.Errorf("%w; if the region is gone for good, take it out of %s (name another if none is left), and what it holds is abandoned",
		err, settings.KeyPlacedIn)
}
