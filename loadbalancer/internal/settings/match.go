package settings

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Selector holds the labels that a Node must have. An empty value fits any value.
type Selector map[string]string

// Matches reports whether a Node with these labels is selected.
func (s Selector) Matches(labels map[string]string) bool {
	for key, want := range s {
		got, ok := labels[key]
		if !ok || (want != "" && got != want) {
			return false
		}
	}
	return true
}

func parseSelector(text string) (Selector, bool) {
	selector := Selector{}
	for _, term := range SplitList(text) {
		key, want, _ := strings.Cut(term, "=")
		key = strings.TrimSpace(key)
		want = strings.TrimSpace(want)
		if len(validation.IsQualifiedName(key)) > 0 || len(validation.IsValidLabelValue(want)) > 0 {
			return nil, false
		}
		selector[key] = want
	}
	return selector, true
}

// matchName matches the name of a subnet against the value of floating-subnet. An empty pattern matches all.
func matchName(pattern, name string) (matched bool, err error) {
	pattern, negated := strings.CutPrefix(pattern, "!")
	if expr, isRegexp := strings.CutPrefix(pattern, "~"); isRegexp {
		matched, err = regexp.MatchString(expr, name)
	} else {
		// path.Match would not let a star match a slash, which is an ordinary character in a name.
		matched, err = path.Match(strings.ReplaceAll(pattern, "/", "\x00"), strings.ReplaceAll(name, "/", "\x00"))
	}
	return pattern == "" || matched != negated, err
}

// matchTags matches the tags of a subnet against the value of floating-subnet-tags. An empty expression matches all.
func matchTags(expr string, tags []string) bool {
	expr, negated := strings.CutPrefix(expr, "!")
	expr, ampersand := strings.CutPrefix(expr, "&")
	wanted := SplitList(expr)
	hasAny := slices.ContainsFunc(wanted, func(tag string) bool { return slices.Contains(tags, tag) })
	lacksAny := slices.ContainsFunc(wanted, func(tag string) bool { return !slices.Contains(tags, tag) })
	switch {
	case len(wanted) == 0:
		return true
	case negated && ampersand:
		return !hasAny
	case negated:
		return lacksAny
	case ampersand:
		return !lacksAny
	}
	return hasAny
}
