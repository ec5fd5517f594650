package loadbalancer

import (
	"fmt"
	"net/netip"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

const anID = "an ID"

// value is the syntax of an annotation. set leaves its field alone, and returns
// false, if the text is malformed.
type value struct {
	allowed string
	set     func(text string) bool
	// inherits says that empty text for one region leaves the value for all in force.
	inherits bool
}

// inherited is for types that can spell "none", so that a template's empty text cannot lift a restriction.
func inherited(v value) value {
	v.inherits = true
	return v
}

// parsed is a value for which empty text, as templates leave it, means unset.
func parsed[T any](field *T, allowed string, parse func(string) (T, bool)) value {
	return value{allowed: allowed, set: func(text string) bool {
		v, ok := parse(text)
		if ok {
			*field = v
		}
		return ok || text == ""
	}}
}

// unparsed is for annotations that are not options.
func unparsed(allowed string) value {
	return value{allowed: allowed, set: func(string) bool { return true }}
}

func text(field *string, allowed string) value {
	return parsed(field, allowed, func(s string) (string, bool) { return s, true })
}

func id(field **string) value {
	return parsed(field, anID, func(s string) (*string, bool) { return &s, true })
}

func nonEmptyID(field **string) value {
	return parsed(field, anID, func(s string) (*string, bool) { return &s, s != "" })
}

// Only these two spellings count, because "True" has always meant the default.
const booleans = "`true` or `false`"

func boolean(field *bool) value {
	return inherited(parsed(field, booleans, func(s string) (bool, bool) { return s == "true", s == "true" || s == "false" }))
}

func optionalBoolean(field **bool) value {
	return inherited(parsed(field, booleans, func(s string) (*bool, bool) { return new(s == "true"), s == "true" || s == "false" }))
}

func integer(field *int, least, most int) value {
	return inherited(parsed(field, fmt.Sprintf("a whole number from %d to %d", least, most), func(s string) (int, bool) {
		n, err := strconv.Atoi(s)
		return n, err == nil && least <= n && n <= most
	}))
}

func oneOf[T ~string](field *T, choices ...T) value {
	words := make([]string, len(choices))
	for i, choice := range choices {
		words[i] = "`" + string(choice) + "`"
	}
	return inherited(parsed(field, strings.Join(words, " or "), func(s string) (T, bool) { return T(s), slices.Contains(choices, T(s)) }))
}

func proxyVersion(field *string) value {
	return inherited(parsed(field, "`true`, `v1`, `v2` or `false`", func(s string) (string, bool) {
		protocol, ok := map[string]string{"true": protoProxy, "v1": protoProxy, "v2": protoProxyV2, "false": ""}[s]
		return protocol, ok
	}))
}

func address(field *netip.Addr) value {
	return parsed(field, "an IP address", func(s string) (netip.Addr, bool) {
		a, err := netip.ParseAddr(s)
		return a, err == nil
	})
}

func hostname(field *string) value {
	return parsed(field, "a DNS name in lower case", func(s string) (string, bool) {
		_, err := netip.ParseAddr(s)
		return s, err != nil && len(validation.IsDNS1123Subdomain(s)) == 0
	})
}

func prefixes(field *[]netip.Prefix) value {
	return inherited(parsed(field, "CIDRs, with commas", func(s string) ([]netip.Prefix, bool) {
		var all []netip.Prefix
		for _, item := range split(s) {
			p, err := netip.ParsePrefix(item)
			if err != nil {
				return nil, false
			}
			all = append(all, p.Masked())
		}
		return sortedPrefixes(all), len(all) > 0
	}))
}

func sortedPrefixes(all []netip.Prefix) []netip.Prefix {
	return slices.Compact(slices.SortedFunc(slices.Values(all), netip.Prefix.Compare))
}

// selector holds the labels that a Node must have. An empty value fits any.
type selector map[string]string

func (s selector) matches(labels map[string]string) bool {
	for key, want := range s {
		if got, ok := labels[key]; !ok || want != "" && got != want {
			return false
		}
	}
	return true
}

func labelSelector(field *selector) value {
	return parsed(field, "`key=value` or `key`, with commas", func(s string) (selector, bool) {
		terms := selector{}
		for _, term := range split(s) {
			key, want, _ := strings.Cut(term, "=")
			key, want = strings.TrimSpace(key), strings.TrimSpace(want)
			if len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(want)) > 0 {
				return nil, false
			}
			terms[key] = want
		}
		return terms, true
	})
}

func namePattern(field *string) value {
	return parsed(field, "a glob, or a regular expression after `~`; a leading `!` negates", func(s string) (string, bool) {
		_, err := matchName(s, "")
		return s, err == nil
	})
}

// matchName is true for an empty pattern.
func matchName(pattern, name string) (matched bool, err error) {
	pattern, negated := strings.CutPrefix(pattern, "!")
	if expr, ok := strings.CutPrefix(pattern, "~"); ok {
		matched, err = regexp.MatchString(expr, name)
	} else {
		// A slash is nothing special in a name.
		matched, err = path.Match(strings.ReplaceAll(pattern, "/", "\x00"), strings.ReplaceAll(name, "/", "\x00"))
	}
	return pattern == "" || matched != negated, err
}

// matchTags is true for an empty expression. Its negations are those of Neutron's filters.
func matchTags(expr string, tags []string) bool {
	expr, negated := strings.CutPrefix(expr, "!")
	expr, all := strings.CutPrefix(expr, "&")
	wanted := split(expr)
	lacks := slices.DeleteFunc(slices.Clone(wanted), func(tag string) bool { return slices.Contains(tags, tag) })
	hit := len(lacks) < len(wanted)
	if all != negated {
		hit = len(lacks) == 0
	}
	return len(wanted) == 0 || hit != negated
}

// split returns the items of a list with commas, less blanks and empty ones.
func split(list string) (items []string) {
	for item := range strings.SplitSeq(list, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
