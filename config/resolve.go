package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// resolver gathers the keys of one region from the blocks of a file.
type resolver struct {
	draft
	file *file
	// global is the block with the region's login.
	global *block
	// further says that the region is not the first of that block.
	further bool
	// home is the default region's resolver, or nil in that one itself.
	home *resolver
	// origins holds the statement that decided each key, under the place by
	// which Validate knows it.
	origins map[place]statement
	// entry and view are what the region takes from clouds.yaml, if anything.
	entry *entry
	view  *view
}

// config builds the Config, and records what is wrong with it as a whole.
func (f *file) config() *Config {
	resolvers := f.regions()
	if resolvers == nil {
		return nil
	}
	classes := f.checkLabels(resolvers)
	var regions []Region
	for i, r := range resolvers {
		if i > 0 {
			r.home = resolvers[0]
		}
		r.resolve(classes)
		if f.refusal != nil {
			return nil
		}
		f.applyOptions(&r.Region)
		if r.Auth.borrowUserDomain() {
			r.report(&f.warnings, borrowedDomain(&r.Region))
		}
		regions = append(regions, r.Region)
	}
	cfg := resolvers[0].cluster
	cfg.Regions, cfg.BlockStorage = regions, f.blockStorage
	cfg.Extra = f.extraKeys(resolvers)

	byRegion := map[*Region]*resolver{nil: resolvers[0]}
	for i, r := range resolvers {
		byRegion[&regions[i]] = r
	}
	for _, fault := range cfg.faults() {
		byRegion[fault.region].report(&f.faults, fault)
	}
	return &cfg
}

// regions returns a resolver for each region, with its name and its [Global]
// keys. The default region is first. It returns nil if there are too many.
func (f *file) regions() []*resolver {
	var globals []*block
	for _, b := range f.blocks {
		if b.section == secGlobal && b.label != "" {
			globals = append(globals, b)
		}
	}
	// Templates leave a plain [Global] with nothing in it above the named ones.
	if plain := f.block(secGlobal, ""); len(globals) == 0 || !plain.blank() {
		globals = slices.Insert(globals, 0, plain)
	}

	var out []*resolver
	for _, b := range globals {
		first := &resolver{file: f, global: b, origins: map[place]statement{}}
		first.apply(first.schema(), "", f.block("", ""), b)
		if first.KeystoneRegion == "" && len(first.regions) > 0 {
			first.KeystoneRegion = first.regions[0]
		}
		first.openEntry()
		first.setName(cmp.Or(first.Alias, b.label))
		out = append(out, first)

		seen := map[string]bool{first.KeystoneRegion: true}
		for _, region := range first.regions {
			if seen[region] {
				continue
			}
			seen[region] = true
			if !f.countSettings(b.settings, b.size+len(b.label), b.place) {
				return nil
			}
			next := *first
			next.origins = maps.Clone(first.origins)
			next.further, next.KeystoneRegion, next.Alias = true, region, ""
			if b.label != "" {
				next.setName(b.label + "-" + region)
			}
			if out = append(out, &next); len(out) > maxRegions {
				break
			}
		}
		if f.tooMany(b.place, len(out)) {
			return nil
		}
	}
	for _, r := range out {
		r.settleLogin()
	}
	return out
}

func (b *block) blank() bool {
	for _, statements := range b.keys {
		if slices.ContainsFunc(statements, func(s statement) bool { return s.value != "" || s.bare }) {
			return false
		}
	}
	return true
}

func (r *resolver) setName(name string) {
	r.Alias = name
	if name == r.KeystoneRegion {
		r.Alias = ""
	}
}

// checkLabels makes sure that each override names a region, and returns the
// names of the classes.
func (f *file) checkLabels(resolvers []*resolver) []string {
	var names, classes []string
	for _, r := range resolvers {
		names = append(names, r.Name())
	}
	choices := listNames(names)
	for _, b := range f.blocks {
		region := b.label
		switch b.section {
		case secGlobal, secBlockStorage:
			continue
		case secClass:
			class := b.label
			at := strings.LastIndex(b.label, "@")
			// With one region the file may be OCCM's, where "@" is a character like any other.
			region = b.label[at+1:]
			if at < 0 || region == "" || len(names) == 1 && region != names[0] {
				region = ""
				if at >= 0 {
					f.warnings.add(b.place, nil, `no region's name follows the "@", so all of it names the class; the regions are %s`, choices)
				}
			} else {
				class = b.label[:at]
			}
			if class == "" {
				f.warnings.add(b.place, nil, `a class without a name is ignored; write [%s "name"]`, secClass)
			} else {
				classes = append(classes, class)
			}
		}
		switch {
		case region == "" || slices.Contains(names, region):
		case len(names) == 1 && names[0] == "":
			f.faults.add(b.place, nil, "no region is named %.80q; write [%s], or set region in [Global]", region, b.section)
		default:
			f.faults.add(b.place, nil, "no region is named %.80q; use one of %s", region, choices)
		}
	}
	slices.Sort(classes)
	return slices.Compact(classes)
}

// resolve applies every section but [Global].
func (r *resolver) resolve(classes []string) {
	keys, name := r.schema(), r.Name()
	for _, sec := range keys {
		if sec.name != secGlobal && sec.name != secClass {
			r.apply(keys, "", r.file.block(sec.name, ""), r.file.block(sec.name, name))
		}
	}
	if len(classes) > 0 {
		r.LoadBalancer.Classes = map[string]Networks{}
	}
	for _, class := range classes {
		if !r.file.countSettings(1, len(class)+len(name), r.file.block(secClass, class).place) {
			return
		}
		own := r.file.block(secClass, class)
		if name != "" {
			own = r.file.block(secClass, class+"@"+name)
		}
		r.class = Networks{}
		r.apply(keys, class, r.file.block(secClass, class), own)
		r.LoadBalancer.Classes[class] = r.class
	}
	r.settleRest()
}

// apply takes each key of a section from the region's own block, or else from
// the block that all regions share.
func (r *resolver) apply(keys schema, class string, shared, own *block) {
	if r.home != nil && !r.file.countSettings(shared.settings, shared.size, shared.place) {
		return
	}
	sec, _ := keys.section(own.section)
	for _, k := range sec.keys {
		at := place{section: sec.name, label: class, key: k.name}
		statements, ok := own.keys[k.name]
		switch {
		case ok:
		case k.is(regionBound) && r.home != nil:
			r.warnUnbound(at, own)
		default:
			statements = shared.keys[k.name]
		}
		for _, s := range statements {
			r.origins[at] = s
			if s.fault == "" {
				_ = k.value.set(s) // readFile has reported any doubt
			}
		}
	}
}

// warnUnbound warns if the default region has a value for a key that r lacks.
func (r *resolver) warnUnbound(at place, own *block) {
	s, enabled := r.home.origins[at], r.LoadBalancer.Enabled
	isForBalancers := at.section != secRoute && at.key != "health-url"
	if s.value != "" && isForBalancers && (enabled == nil || *enabled) {
		r.file.warnings.add(s.place, &r.Region, "holds only in the default region, and balancers that need it fail here; "+
			"set it in %v, empty if need be", own.place)
	}
}

// locate returns where the file sets a key, or else the section that should.
func (r *resolver) locate(at place) place {
	if s, ok := r.origins[at]; ok {
		return s.place
	}
	if at.section == secGlobal {
		at.line, at.label = r.global.line, r.global.label
	}
	return at
}

// at locates a key of [Global].
func (r *resolver) at(key string) place { return r.locate(place{section: secGlobal, key: key}) }

// report adds a finding about the resolved region to a list, in the terms of the file.
func (r *resolver) report(list *findings, fault finding) {
	has := func(key string) bool { _, ok := r.origins[place{section: secGlobal, key: key}]; return ok }
	switch {
	case r.origins[fault.place].fault != "":
		return // it follows from a fault that is reported already
	case r.usesClouds() && fault.section == secGlobal && r.origins[fault.place].value == "" && !strings.HasPrefix(fault.key, "region"):
		// The key is left to clouds.yaml. Without a view, that has a fault already.
		if r.view != nil {
			*list = append(*list, r.view.reword(fault))
		}
		return
	case fault.key == "region-alias" && r.further:
		fault.key = "regions"
		fault.text += `, in a [Global "name"] section for this region alone`
	case fault.key == "auth-url" && r.Auth.URL == "" && has("secret-name"):
		fault.text += "; the Secret in secret-name is not read, so copy its settings here"
	case fault.key == "auth-url" && r.Auth.URL == "" && r.global.label != "":
		fault.text += "; a named section inherits nothing from [Global]"
	}
	fault.place = r.locate(fault.place)
	*list = append(*list, fault)
}
