package config

import (
	"strings"

	"github.com/regionstack/regionstack/internal/spelling"
)

// adviseSection says what to do about an unknown section, and whether a known one is near it.
func (s schema) adviseSection(name string) (advice string, near bool) {
	names := s.sectionNames()
	if best := spelling.Nearest(name, names); best != "" {
		return "did you mean [" + best + "]?", true
	}
	return "the sections are " + strings.Join(names, ", "), false
}

// adviseKey says what to do about an unknown key, and whether a known one is near it.
func (s schema) adviseKey(section, name string) (advice string, near bool) {
	// Everywhere else in OpenStack, a tenant is now a project.
	name = strings.ReplaceAll(strings.ToLower(name), "project", "tenant")
	name = strings.ReplaceAll(name, "_", "-")
	own, _ := s.section(section)
	for _, other := range s {
		if k, ok := other.key(name); ok && other.name != own.name {
			return k.name + " belongs in [" + other.name + "]", true
		}
	}
	if best := spelling.Nearest(name, own.keyNames()); best != "" {
		return "did you mean " + best + "?", true
	}
	return "correct or remove it", false
}

func (s schema) sectionNames() (names []string) {
	for _, sec := range s {
		names = append(names, sec.name)
	}
	return names
}

func (s section) keyNames() (names []string) {
	for _, k := range s.keys {
		names = append(names, k.name)
	}
	return names
}
