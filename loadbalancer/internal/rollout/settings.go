package rollout

import (
	"fmt"

	"github.com/regionstack/regionstack/loadbalancer/internal/findings"
	"github.com/regionstack/regionstack/loadbalancer/internal/placement"
	"github.com/regionstack/regionstack/loadbalancer/internal/settings"
)

// Next is called often, and reading annotations is costly. So the State keeps what this file derives.

// parsedGoal is a Goal with its annotations read. It never changes.
type parsedGoal struct {
	*Goal
	annotations settings.Annotations
	// boundToHome names the settings that keep the Service from leaving its home region.
	boundToHome []string
	// findings holds what is wrong with the Service in every region.
	findings findings.Findings
}

func parseGoal(goal *Goal, cfg *Config) *parsedGoal {
	parsed := &parsedGoal{Goal: goal}
	parsed.annotations = settings.ParseWithDefaults(goal.Service, goal.Hooks.Defaults, cfg.Regions, &parsed.findings)
	asked, _ := parsed.askedRegions(cfg)
	placement.Read(withRegionList(goal.Service, asked), cfg.Regions, &parsed.findings)
	parsed.boundToHome = parsed.annotations.BoundToHome()
	return parsed
}

// regionSettings is what a goal and a config ask of one region. It never changes.
type regionSettings struct {
	settings.Settings
	findings findings.Findings
	source   settingsSource
	// revision grows with each new goal, and with each other change that may lead to another balancer.
	revision int
}

type settingsSource struct {
	goal   *parsedGoal
	config *Config
	isHome bool
}

// from returns a region's settings. s holds its last ones, or is nil.
func (s *regionSettings) from(source settingsSource, region string) *regionSettings {
	if s != nil && s.source == source {
		return s
	}
	next := &regionSettings{source: source, findings: findings.Findings{Err: source.goal.findings.Err}, revision: 1}
	next.Settings = source.goal.annotations.For(settings.Region{
		Name:          region,
		IsHome:        source.isHome,
		Config:        source.config.ByRegion[region],
		DefaultConfig: source.config.ByRegion[source.config.Regions[0]],
	}, &next.findings)
	if s == nil {
		return next
	}
	next.revision = s.revision
	sameErrors := fmt.Sprint(s.findings.Err) == fmt.Sprint(next.findings.Err)
	if s.source.goal != source.goal || !sameErrors || !s.SameForOpenStack(next.Settings) {
		next.revision++
	}
	return next
}
