package regions

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/regionstack/regionstack/config"
)

// needRestart names what differs from a config, and cannot change while running.
func (p *Pool) needRestart(wanted config.Config) []string {
	all := configDifferences(withLiveSettings(p.version.Load().get(), wanted), wanted)
	if p.startedWithoutBalancers && hasBalancers(wanted) { // No service controller has been started.
		all = append(all, "LoadBalancer.Enabled")
	}
	return all
}

// applySettings takes all of a config that can change while running, apart from its logins, and names
// what has changed. A region that waits keeps its settings. If all wait, so do those of the whole cluster.
func (p *Pool) applySettings(wanted config.Config, waits func(*Region) bool) []string {
	if !slices.ContainsFunc(p.regions, func(r *Region) bool { return !waits(r) }) {
		return nil
	}
	old := p.version.Load()
	current := old.get()
	next := withLiveSettings(current, wanted)
	for i, r := range p.regions {
		if waits(r) {
			next.Regions[i] = current.Regions[i]
		}
	}
	changed := configDifferences(current, next)
	if len(changed) == 0 {
		return nil
	}
	for i, r := range p.regions {
		r.useSettings(withLiveRegionSettings(*r.settings.Load(), next.Regions[i]))
	}
	p.version.Store(newConfigVersion(next))
	close(old.replaced)
	return changed
}

func withLiveSettings(cfg, wanted config.Config) config.Config {
	cfg.UnregisteredGrace = wanted.UnregisteredGrace
	cfg.ResyncPeriod = wanted.ResyncPeriod
	cfg.EarlyFailover = wanted.EarlyFailover
	cfg.DefaultRegions = wanted.DefaultRegions
	cfg.Extra = wanted.Extra
	cfg.Regions = slices.Clone(cfg.Regions)
	for i, r := range cfg.Regions {
		if at := indexOf(wanted, r.Name()); at >= 0 {
			cfg.Regions[i] = withLiveRegionSettings(r, wanted.Regions[at])
		}
	}
	return cfg
}

func withLiveRegionSettings(r, wanted config.Region) config.Region {
	r.LoadBalancer = wanted.LoadBalancer
	r.Networking = wanted.Networking
	r.ReadTimeout = wanted.ReadTimeout
	r.RequestTimeout = wanted.RequestTimeout
	r.RateLimit = wanted.RateLimit
	return r
}

func indexOf(cfg config.Config, region string) int {
	return slices.IndexFunc(cfg.Regions, func(r config.Region) bool { return r.Name() == region })
}

func hasBalancers(cfg config.Config) bool {
	return slices.ContainsFunc(cfg.Regions, func(r config.Region) bool { return r.LoadBalancer.Enabled == nil || *r.LoadBalancer.Enabled })
}

// configDifferences names what differs, apart from logins and from keys that have no effect here. It gives no values.
func configDifferences(old, now config.Config) (all []string) {
	all = differences("", old, now, "Regions", "Warnings", "UnknownKeys", "BlockStorage")
	for i, r := range old.Regions {
		at := indexOf(now, r.Name())
		switch {
		case at < 0:
			all = append(all, fmt.Sprintf("region %q is removed", r.Name()))
			continue
		case at == 0 && i != 0:
			all = append(all, fmt.Sprintf("region %q is the default", r.Name()))
		}
		all = append(all, differences(fmt.Sprintf("region %q: ", r.Name()), r, now.Regions[at], "Auth", "TLS", "MetadataSearchOrder")...)
	}
	for _, r := range now.Regions {
		if indexOf(old, r.Name()) < 0 {
			all = append(all, fmt.Sprintf("region %q is added", r.Name()))
		}
	}
	return all
}

// differences returns the paths of the fields in which two structs of one type differ.
func differences(prefix string, a, b any, skip ...string) (paths []string) {
	for field, x := range reflect.ValueOf(a).Fields() {
		y := reflect.ValueOf(b).FieldByIndex(field.Index)
		switch {
		case slices.Contains(skip, field.Name):
		case x.Kind() == reflect.Struct:
			paths = append(paths, differences(prefix+field.Name+".", x.Interface(), y.Interface())...)
		case !reflect.DeepEqual(x.Interface(), y.Interface()):
			paths = append(paths, prefix+field.Name)
		}
	}
	return paths
}
