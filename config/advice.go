package config

import "strings"

func (s schema) adviseSection(name string) string {
	var names []string
	for _, sec := range s {
		names = append(names, sec.name)
	}
	if best := nearest(name, names); best != "" {
		return "did you mean [" + best + "]?"
	}
	return "the sections are " + strings.Join(names, ", ")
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
	var names []string
	for _, k := range own.keys {
		names = append(names, k.name)
	}
	if best := nearest(name, names); best != "" {
		return "did you mean " + best + "?", true
	}
	return "correct or remove it", false
}

// nearest returns the candidate that name is most likely a slip for, or "".
func nearest(name string, candidates []string) string {
	best, limit := "", max(2, len(name)/3)
	for _, c := range candidates {
		if len(name)-len(c) > limit || len(c)-len(name) > limit {
			continue
		}
		if d := editDistance(strings.ToLower(name), strings.ToLower(c)); d <= limit {
			best, limit = c, d-1
		}
	}
	return best
}

// editDistance is Levenshtein's, in bytes.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
