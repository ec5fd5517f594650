package api

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// Map returns the result of convert for each item, or nil if there is none.
func Map[From, To any](items []From, convert func(From) To) (all []To) {
	for _, item := range items {
		all = append(all, convert(item))
	}
	return all
}

// NonEmpty returns the values that are not empty.
func NonEmpty(values []string) []string {
	return slices.DeleteFunc(slices.Clone(values), func(v string) bool { return v == "" })
}

// IPVersion returns 4 or 6.
func IPVersion(a netip.Addr) int {
	if a.Is4() {
		return 4
	}
	return 6
}

// OverQuota reports whether a project that has used so many may not have one
// more. A limit of zero means no limit, and a negative one allows none.
func OverQuota(limit, used int) bool { return limit != 0 && used >= limit }

// ShownLimit returns a limit of OverQuota's form as OpenStack shows it: -1 for no limit, and 0 for none allowed.
func ShownLimit(limit int) int {
	if limit == 0 {
		return -1
	}
	return max(limit, 0)
}

// EqualsFilter selects the items whose attribute is one of the values. It
// compares as MySQL does: blind to case and to trailing spaces.
func EqualsFilter[T any](attribute func(T) any, values []string) func(T) bool {
	fold := func(s string) string { return strings.ToLower(strings.TrimRight(s, " ")) }
	wanted := make(map[string]bool, len(values))
	for _, v := range values {
		wanted[fold(v)] = true
	}
	return func(t T) bool {
		value := attribute(t)
		if text, isText := value.(string); isText {
			return wanted[fold(text)]
		}
		return wanted[fold(fmt.Sprint(value))]
	}
}

// TagsMatch applies one of the filters "tags", "tags-any", "not-tags" and "not-tags-any".
// It wants all of the tags or, for "-any", one of them. "not-" turns that round.
func TagsMatch(filter string, wanted, tags []string) bool {
	found := 0
	for _, w := range wanted {
		if slices.ContainsFunc(tags, func(tag string) bool { return strings.EqualFold(tag, w) }) {
			found++
		}
	}
	matches := found == len(wanted)
	if strings.HasSuffix(filter, "-any") {
		matches = found > 0
	}
	return matches != strings.HasPrefix(filter, "not-")
}
