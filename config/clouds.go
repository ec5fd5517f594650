package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// clouds is a clouds.yaml with its secure.yaml. Only the entries that are asked
// for are looked into, so the others cause no faults.
type clouds struct {
	*loader
	// name is for messages, and path is empty if the text came from no file.
	name, path    string
	plain, secure map[string]setting
	// profiles holds the entries of clouds-public.yaml, once one has been asked for.
	profiles map[string]setting
}

// findClouds opens the clouds.yaml at path, or searches for one. It returns nil after a fault.
func (l *loader) findClouds(askedAt place, path, remedy string) *clouds {
	if !l.mayOpen() {
		l.faults.add(askedAt, nil, "%s", l.fileFault())
		return nil
	}
	var data []byte
	var err error
	if path != "" {
		data, err = l.open(path)
	} else {
		path, data, err = l.search("clouds", "OS_CLIENT_CONFIG_FILE", "")
	}
	switch {
	case err != nil:
		l.faults.add(askedAt, nil, "%v; %s", err, remedy)
	case path == "":
		l.faults.add(askedAt, nil, "no clouds.yaml was found; %s", remedy)
	default:
		if data, ok := l.decode(path, data); ok {
			return l.readClouds(path, path, data)
		}
	}
	return nil
}

// readClouds returns nil after a fault.
func (l *loader) readClouds(name, path string, data []byte) *clouds {
	c := &clouds{loader: l, name: name, path: path}
	before := len(l.faults)
	c.plain = l.entries(name, data, "clouds")
	c.secure = c.companion("secure", "OS_CLIENT_SECURE_FILE", "clouds")
	if len(l.faults) > before {
		return nil
	}
	return c
}

// companion returns the entries of a file that goes with clouds.yaml, if there is one.
func (c *clouds) companion(base, variable, key string) map[string]setting {
	path, data, err := c.search(base, variable, c.path)
	if err != nil {
		c.faults.add(place{file: path}, nil, "%v; make the file readable, or remove it", err)
	} else if data, ok := c.decode(path, data); ok && path != "" {
		return c.entries(path, data, key)
	}
	return nil
}

// entries returns what a file has under its top key.
func (l *loader) entries(name string, data []byte, key string) map[string]setting {
	root, ok := l.readYAML(name, data)
	if !ok || root.null() {
		return nil
	}
	var top setting
	for _, s := range l.fields(root) {
		if normalKey(s.name) == normalKey(key) {
			top = s
		}
	}
	if top.node == nil {
		l.warnings.add(place{file: name}, nil, "has no entries; put them under a top key %q", key)
	}
	out := map[string]setting{}
	for _, s := range l.fields(top) {
		out[s.name] = s
	}
	return out
}

// entry is one cloud, with its profile and secure.yaml merged in.
type entry struct {
	*loader
	// at is where the entry starts, and name is its key.
	at       place
	name     string
	settings layer
	// listed holds the regions that the entry names, if any.
	listed []listedRegion
}

type listedRegion struct {
	name   string
	at     place
	values layer
}

// entry returns the entry of that name, or the default one. It returns nil after a fault.
func (c *clouds) entry(name string) *entry {
	name = cmp.Or(name, c.opts.Environ.get("OS_CLOUD"))
	if c.plain[name].node != nil || c.secure[name].node != nil {
		return c.merge(name)
	}
	if !c.count(&settingCount, len(c.plain)+len(c.secure), place{file: c.name}) {
		return nil
	}
	names := slices.Sorted(maps.Keys(layer(c.plain).under(c.secure)))
	if name == "" && len(names) == 1 {
		return c.merge(names[0])
	}
	at := place{file: c.name, key: "clouds"}
	// A line that is indented too little becomes an entry, and may hold a secret.
	names = slices.DeleteFunc(names, func(n string) bool { return c.plain[n].null() && c.secure[n].null() })
	switch {
	case len(names) == 0:
		c.faults.add(at, nil, "there is no entry; add one, with auth_url and a login under auth")
	case name == "":
		c.faults.add(at, nil, "there are several entries; choose among %s, with OS_CLOUD, Options.Clouds or cloud in cloud.conf", listNames(names))
	default:
		c.faults.add(at, nil, "no entry is named %.80q; use one of %s", name, listNames(names))
	}
	return nil
}

func (c *clouds) merge(name string) *entry {
	own := c.flatten(c.plain[name], rankClouds).under(c.flatten(c.secure[name], rankSecure))
	e := &entry{loader: c.loader, at: cmp.Or(c.plain[name].place, c.secure[name].place), name: name, settings: own}
	e.listed = e.listRegions(own)
	profile := c.preferCurrent("profile", func(key string) setting { return own[key] })
	if name := c.text(profile); name != "" {
		if c.profiles == nil {
			c.profiles = c.companion("clouds-public", "", "public-clouds")
		}
		public, ok := c.profiles[name]
		if !ok {
			c.warnings.add(profile.place, nil, "is not in a clouds-public.yaml, and is ignored; "+
				"no profile is built in or fetched, so copy its settings here")
		}
		inherited := c.flatten(public, rankProfile)
		e.settings = inherited.under(own)
		if len(e.listed) == 0 {
			e.listed = e.listRegions(inherited)
		}
	}
	return e
}

func (l *loader) listRegions(settings layer) (listed []listedRegion) {
	for _, item := range l.items(settings["regions"]) {
		if item.null() || item.node.Kind != yaml.MappingNode {
			listed = append(listed, l.regionNames(item)...)
			continue
		}
		var name, values setting
		for _, s := range l.fields(item) {
			switch normalKey(s.name) {
			case "name":
				name = s
			case "values":
				values = s
			default:
				l.faults.add(place{file: s.file, line: s.line, key: item.key}, nil, "has a key other than name and values; move it under values")
			}
		}
		if l.text(name) == "" {
			l.faults.add(item.place, nil, "has no name; add name, with the region in Keystone's catalog")
		}
		listed = append(listed, listedRegion{l.text(name), item.place, l.flatten(values, rankRegion)})
	}
	if len(listed) > 0 {
		return listed
	}
	return l.regionNames(settings["region_name"])
}

// regionNames reads a list of names, or names separated by commas.
func (l *loader) regionNames(s setting) (listed []listedRegion) {
	for _, item := range l.items(s) {
		for name := range strings.SplitSeq(l.text(item), ",") {
			if name = strings.TrimSpace(name); name != "" && len(listed) <= maxRegions && l.count(&settingCount, 1, item.place) {
				listed = append(listed, listedRegion{name: name, at: item.place})
			}
		}
	}
	return listed
}

// region returns the listed region of that name, or else one without values.
func (e *entry) region(name string) (r listedRegion, ok bool) {
	if i := slices.IndexFunc(e.listed, func(r listedRegion) bool { return r.name == name }); i >= 0 {
		return e.listed[i], true
	}
	return listedRegion{name: name, at: e.at}, false
}

// countAgain counts the settings of the entry for one more region.
func (e *entry) countAgain() bool {
	size := len(e.name)
	for name, s := range e.settings {
		size += len(name) + len(s.node.Value)
	}
	return e.countSettings(len(e.settings), size, e.at)
}

// chosen returns the regions to load.
func (e *entry) chosen() []listedRegion {
	list := e.settings["regions"]
	if e.opts.Region != "" {
		r, ok := e.region(e.opts.Region)
		if !ok && !e.anyRegion && !list.null() && len(e.listed) > 0 && e.listed[0].at != e.settings["region_name"].place {
			var names []string
			for _, r := range e.listed {
				names = append(names, r.name)
			}
			e.faults.add(list.place, nil, "has no region %.80q; add it, or use one of %s", r.name, listNames(names))
			return nil
		}
		return []listedRegion{r}
	}
	if len(e.listed) == 0 {
		return []listedRegion{{at: e.at}}
	}
	if named := e.regionNames(e.settings["region_name"]); len(named) > 0 && named[0].name != e.listed[0].name {
		e.warnings.add(named[0].at, nil, "is ignored, since the first of regions is the default; put that region first there")
	}
	return e.listed
}

// fromClouds builds the Config of the entries that the caller asks for.
func (l *loader) fromClouds(c *clouds) *Config {
	if c == nil {
		return nil
	}
	names := l.opts.Clouds
	if len(names) == 0 {
		names = []string{""}
	}
	var entries []*entry
	for _, name := range names {
		if e := c.entry(name); e != nil {
			entries = append(entries, e)
		}
	}
	return l.fromEntries(entries...)
}

func (l *loader) fromEntries(entries ...*entry) *Config {
	cfg := &Config{}
	var views []*view
	for _, e := range entries {
		for i, listed := range e.chosen() {
			if l.tooMany(e.at, len(views)+1) || (i > 0 && !e.countAgain()) {
				return nil
			}
			v := e.view(listed)
			r := v.region()
			if r.TLS.Insecure {
				r.TLS.CAFile = ""
			}
			alias := l.text(listed.values["region_alias"])
			if len(e.listed) == 0 || listed.name == e.listed[0].name {
				alias = v.get("region_alias")
			}
			if alias == "" && len(entries) > 1 {
				alias = e.name
				if i > 0 {
					alias += "-" + listed.name
				}
			}
			if alias != r.KeystoneRegion {
				r.Alias = alias
			}
			cfg.Regions, views = append(cfg.Regions, r), append(views, v)
			cfg.Extra = append(cfg.Extra, v.extraKeys(r.Name())...)
		}
	}
	if len(views) == 0 || l.refusal != nil {
		return nil
	}
	byRegion := map[*Region]*view{}
	for i := range cfg.Regions {
		r := &cfg.Regions[i]
		l.applyOptions(r)
		if r.Auth.borrowUserDomain() {
			l.warnings = append(l.warnings, views[i].reword(borrowedDomain(r)))
		}
		if r.Auth.reliesOnDefaultProject() {
			l.warnings = append(l.warnings, views[i].reword(finding{place{section: secGlobal, key: "tenant-id"}, r, noProject}))
		}
		byRegion[r] = views[i]
	}
	reported := l.faults.places()
	for _, fault := range cfg.faults() {
		if fault = byRegion[fault.region].reword(fault); !reported[fault.place] {
			l.faults = append(l.faults, fault)
		}
	}
	return cfg
}
