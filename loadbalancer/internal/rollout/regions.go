package rollout

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/regionstack/regionstack/loadbalancer/internal/conditions"
	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/placement"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// This file works out which regions a Service asks for, where its own annotation does not name them all.

// everyRegion stands for every region that has balancers, in the annotation "region".
const everyRegion = "*"

// withRegionList returns a copy of a Service with these names in the annotation "region".
func withRegionList(svc *corev1.Service, names []string) *corev1.Service {
	list := strings.Join(names, ",")
	if list == svc.Annotations[settings.KeyRegion] {
		return svc
	}
	merged := *svc
	merged.Annotations = placement.Changes{settings.KeyRegion: &list}.Apply(svc.Annotations)
	return &merged
}

// askedRegions returns those of the annotation "region", or of the program's default for it.
// followsConfig is true if they can change without an edit of the Service.
func (g *parsedGoal) askedRegions(cfg *Config) (names []string, followsConfig bool) {
	list, followsConfig := g.annotations.RegionList()
	for _, name := range settings.SplitList(list) {
		if name == everyRegion {
			names, followsConfig = append(names, cfg.withBalancers(cfg.Regions)...), true
		} else {
			names = append(names, name)
		}
	}
	return names, followsConfig
}

// withBalancers leaves out the regions that have load balancers turned off.
func (c *Config) withBalancers(names []string) []string {
	return where(names, func(name string) bool { return ptr.Deref(c.ByRegion[name].Enabled, true) })
}

// defaultRegions returns those of default-regions that a Service without the annotation "region" asks for. A new Service
// asks for all. Each then gets a condition, which is the record that keeps it there. No other Service gains a region.
func (r *round) defaultRegions() []string {
	if len(r.Config.DefaultRegions) == 0 {
		return nil
	}
	defaults := r.Config.DefaultRegions
	if slices.Contains(defaults, everyRegion) {
		defaults = r.Config.withBalancers(r.Config.Regions)
	}
	stored := placement.Read(r.Service, r.Config.Regions, &findings.Findings{})
	hasServed := slices.ContainsFunc(stored.Regions(), func(region string) bool { return stored.Entry(region).HasServed() })
	mayHaveBalancer := len(r.Service.Status.LoadBalancer.Ingress) > 0 || r.Service.Annotations[settings.KeyID] != ""
	if !hasServed && !mayHaveBalancer {
		return defaults
	}
	begun := where(defaults, func(region string) bool {
		return !stored.Entry(region).HasServed() && conditions.Find(r.Service, conditions.ReadyIn(region)) != nil
	})
	if len(begun) == 0 || !stored.HasHome() {
		return nil
	}
	return append([]string{stored.Home()}, begun...)
}
