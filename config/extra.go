package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// ExtraKey is a key that this package does not know, such as a vendor's own.
type ExtraKey struct {
	// Section and Label are those of the header [Section "Label"]. In the section
	// Global, the label is the name of the region that has the key.
	Section, Label string
	// Name is empty for an unknown section that has no keys.
	Name string
	// Value may be a secret. A key without "=" has the value "true".
	Value Secret
}

// ExtraKeys holds keys in the order of their file. A key may be repeated.
type ExtraKeys []ExtraKey

// Get returns the last value of a key under [section "label"], or else under the
// plain [section]. The names of the section and the key ignore case.
func (keys ExtraKeys) Get(section, label, name string) (value Secret, ok bool) {
	for _, wanted := range []string{label, ""} {
		for _, k := range slices.Backward(keys) {
			if k.Label == wanted && strings.EqualFold(k.Section, section) && strings.EqualFold(k.Name, name) {
				return k.Value, true
			}
		}
	}
	return "", false
}

// keepExtra keeps an unknown key, or the header of an unknown section.
func (f *file) keepExtra(s statement, known schema) {
	k := ExtraKey{Section: s.section, Label: s.label, Name: s.key, Value: Secret(s.value)}
	if s.bare {
		k.Value = "true"
	}
	if s.isCut() {
		f.faults.add(s.place, nil, cutValue)
	}
	if sec, ok := known.section(s.section); ok {
		k.Section = sec.name
	}
	if last := len(f.extra) - 1; last >= 0 && f.extra[last] == (ExtraKey{Section: k.Section, Label: k.Label}) {
		f.extra = f.extra[:last] // The section has a key after all.
	}
	f.extra = append(f.extra, k)
}

// extraKeys returns the file's extra keys, with those of [Global] given to their regions.
func (f *file) extraKeys(resolvers []*resolver) (keys ExtraKeys) {
	for _, r := range resolvers {
		if r.view != nil {
			keys = append(keys, r.view.extraKeys(r.Name())...)
		}
	}
	for _, k := range f.extra {
		before := len(keys)
		for _, r := range resolvers {
			if k.Section == secGlobal && k.Label == r.global.label {
				keys = append(keys, ExtraKey{secGlobal, r.Name(), k.Name, k.Value})
			}
		}
		if len(keys) == before {
			keys = append(keys, k)
		}
	}
	return keys
}

// extraKeys returns the unknown keys of an entry of clouds.yaml as keys of [Global].
func (v *view) extraKeys(region string) (keys ExtraKeys) {
	if !v.opts.KeepExtraKeys {
		return nil
	}
	merged := v.settings.under(v.where.values)
	for _, path := range slices.Sorted(maps.Keys(merged)) {
		if name, ok := extraName(merged[path]); ok {
			keys = append(keys, ExtraKey{secGlobal, region, name, Secret(merged[path].node.Value)})
		}
	}
	return keys
}

// extraName returns the name in [Global] for a setting of clouds.yaml. ok is false if it cannot be kept there.
func extraName(s setting) (name string, ok bool) {
	name = normalKey(s.name)
	_, isKnown := slices.BinarySearch(cloudKeyNames, name)
	if isKnown || s.null() || s.node.Kind != yaml.ScalarNode {
		return "", false
	}
	name = strings.ReplaceAll(name, "_", "-")
	_, isGlobalKey := globalSection.key(name)
	return name, plainName.MatchString(name) && !isGlobalKey
}

var identifier = regexp.MustCompile(`^\pL[\pL\p{Nd}-]*$`)

// unwritableExtraKeys finds the keys that would not read back as extra keys.
func (c *Config) unwritableExtraKeys() (fs findings) {
	known := new(draft).schema()
	for _, k := range c.Extra {
		at := place{section: k.Section, label: k.Label, key: k.Name}
		sec, isKnownSection := known.section(k.Section)
		_, isKnownKey := sec.key(k.Name)
		isEmptySection := k.Name == "" && !isKnownSection
		hasValidNames := identifier.MatchString(k.Section) && (isEmptySection || identifier.MatchString(k.Name))
		isRegion := slices.ContainsFunc(c.Regions, func(r Region) bool { return r.Name() == k.Label })
		switch {
		case isKnownKey || sec.name == secBlockStorage:
			fs.add(at, nil, "is no extra key; set its own field of the Config")
		case !hasValidNames || !writable(k.Label) || strings.Contains(k.Label, "\n"):
			fs.add(at, nil, `cannot be written; name the section and the key with letters, digits and "-", and give a label of one line`)
		case sec.name == secGlobal && k.Label != "" && !isRegion:
			fs.add(at, nil, "no region is named %q; give the name of one as the label, or none for all", k.Label)
		case !writable(string(k.Value)):
			fs.add(at, nil, badValue)
		case k.Value == redacted:
			fs.add(at, nil, lostSecret)
		}
	}
	return fs
}

// writeExtraKeys writes the keys in their order. A header may repeat an earlier one.
func (c *Config) writeExtraKeys() string {
	var out strings.Builder
	var current string
	write := func(label string, k ExtraKey) {
		if next := header(k.Section, label); next != current {
			out.WriteString(next)
			current = next
		}
		if k.Name != "" {
			out.WriteString(lines(k.Name, literal{string(k.Value), true}))
		}
	}
	for i, r := range c.Regions {
		label := r.Name()
		if i == 0 {
			label = ""
		}
		// A named [Global] inherits nothing, so it repeats the keys that are for all regions.
		for _, wanted := range slices.Compact([]string{"", r.Name()}) {
			for _, k := range c.Extra {
				if strings.EqualFold(k.Section, secGlobal) && k.Label == wanted {
					write(label, k)
				}
			}
		}
	}
	for _, k := range c.Extra {
		if !strings.EqualFold(k.Section, secGlobal) {
			write(k.Label, k)
		}
	}
	return out.String()
}
