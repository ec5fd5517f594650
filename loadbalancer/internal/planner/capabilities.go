package planner

import (
	"fmt"
	"slices"

	"github.com/regionstack/regionstack/config"
	"github.com/regionstack/regionstack/internal/openstack/lbaas"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
)

// Capabilities is a backend with one of its providers. It answers from the table in features.go.
type Capabilities struct {
	API      lbaas.API
	Provider string
	// VIPHasOwnGroups is true for a balancer whose creator gave it security groups, in vip_sg_ids.
	VIPHasOwnGroups bool
}

// CapabilitiesOf returns those of an existing balancer or, if b is nil, those that a new one gets.
func CapabilitiesOf(api lbaas.API, cfg config.LoadBalancer, b *lbaas.Balancer) Capabilities {
	switch {
	case b != nil:
		return Capabilities{API: api, Provider: b.Provider, VIPHasOwnGroups: len(b.VIPGroupIDs) > 0}
	case cfg.Provider != nil:
		return Capabilities{API: api, Provider: *cfg.Provider}
	case api.Neutron:
		return Capabilities{API: api}
	}
	return Capabilities{API: api, Provider: "amphora"}
}

// DefaultProvider chooses among those that Octavia has enabled, for a config that names none. It
// prefers amphora. Among several others it returns "", which leaves the choice to the cloud.
func DefaultProvider(enabled []string) string {
	i := slices.IndexFunc(enabled, func(name string) bool { return Capabilities{Provider: name}.driver() == amphora })
	switch {
	case len(enabled) == 0, slices.Contains(enabled, "amphora"):
		return "amphora"
	case i >= 0:
		return enabled[i]
	case len(enabled) == 1:
		return enabled[0]
	}
	return ""
}

func (c Capabilities) driver() driver {
	if c.API.Neutron {
		if c.Provider == "octavia" {
			return lbaasAmphora
		}
		return lbaasOther
	}
	switch c.Provider {
	case "amphora", "amphorav1", "amphorav2", "octavia":
		return amphora
	case "ovn":
		return ovn
	}
	return vendor
}

// Has reports whether the backend has a feature.
func (c Capabilities) Has(f Feature) bool {
	since, driverHasIt := f.since[c.driver()]
	return driverHasIt && c.API.Minor >= since && !c.vipGroupsExclude(f)
}

func (c Capabilities) vipGroupsExclude(f Feature) bool {
	return f.needsOctaviasGroup && c.VIPHasOwnGroups
}

// Require returns an error that names the feature, the backend and the remedy, or nil if the backend has the feature.
func (c Capabilities) Require(f Feature) error {
	if c.Has(f) {
		return nil
	}
	if c.vipGroupsExclude(f) {
		return fmt.Errorf("%s does not support %s on a balancer that has vip_sg_ids: restrict it in those security groups, or take them off", c, f.name)
	}
	takes := f.whereElse()
	if since, driverHasIt := f.since[c.driver()]; driverHasIt {
		takes = lbaas.API{Minor: since}.String()
	}
	if f.instead == "" {
		return fmt.Errorf("%s does not support %s: that takes %s", c, f.name, takes)
	}
	return fmt.Errorf("%s does not support %s: that takes %s; instead, %s", c, f.name, takes, f.instead)
}

// askedAs returns the feature with another name and remedy, for one that several settings need.
func (f Feature) askedAs(name, instead string) Feature {
	f.name = name
	f.instead = instead
	return f
}

// isSameProvider takes the names of one driver for one provider, as with amphora and octavia.
func (c Capabilities) isSameProvider(name string) bool {
	other := Capabilities{API: c.API, Provider: name}
	return name == c.Provider || (c.driver() == amphora && other.driver() == amphora)
}

// whereElse names the usual provider that has the feature.
func (f Feature) whereElse() string {
	since, onAmphora := f.since[amphora]
	switch {
	case !onAmphora:
		return "Octavia with the provider ovn"
	case since == 0:
		return "Octavia with a provider such as amphora"
	}
	return fmt.Sprintf("%s with a provider such as amphora", lbaas.API{Minor: since})
}

// checkOptional reports whether the backend has a feature that a Service can do
// without. If Octavia lacks it, that gives only a warning, as it does with OCCM.
// On Neutron-LBaaS it is an error.
func (c Capabilities) checkOptional(f Feature, reason string, found *findings.Findings) bool {
	err := c.Require(f)
	switch {
	case err == nil:
		return true
	case c.API.Neutron:
		found.Add(err)
	default:
		found.Warn(reason, "%v", err)
	}
	return false
}

func (c Capabilities) String() string {
	if c.Provider == "" {
		return c.API.String()
	}
	return fmt.Sprintf("%s (%s)", c.API, c.Provider)
}
