package settings

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/regionstack/regionstack/internal/openstack/lbaas"
)

const (
	anID        = "an ID"
	portNumbers = "numbers of the Service's TCP ports, with commas"
	// Only these two spellings count. "True" has always meant the default, so it cannot start to mean true.
	aBoolean = "`true` or `false`"
)

// value is the syntax of an annotation, tied to the field that it sets.
type value struct {
	// allowed describes the syntax, for events and the reference page.
	allowed string
	// set parses the text into the field. If it cannot, it returns false and leaves the field alone.
	set func(text string) bool
	// emptyInherits is true if an empty value for one region leaves the value for
	// all regions in force. Templates often leave values empty, and that must not
	// lift a restriction.
	emptyInherits bool
}

func parsed[T any](field *T, allowed string, parse func(string) (T, bool)) value {
	return value{allowed: allowed, set: func(text string) bool {
		v, ok := parse(text)
		if ok {
			*field = v
		}
		return ok
	}}
}

// inheriting sets emptyInherits. It is for types that have a way to say "none", such as false or 0.0.0.0/0.
func inheriting(v value) value {
	v.emptyInherits = true
	return v
}

// readElsewhere is for the annotations that say where a Service is and whose
// balancer it has. Packages placement and planner read those.
func readElsewhere(allowed string) value {
	return value{allowed: allowed, set: func(string) bool { return true }}
}

func text(field *string, allowed string) value {
	return parsed(field, allowed, func(s string) (string, bool) { return s, true })
}

// id takes empty text as a value, which then replaces the config's.
func id(field **string) value {
	return parsed(field, anID, func(s string) (*string, bool) { return &s, true })
}

func nonEmptyID(field **string) value {
	return parsed(field, anID, func(s string) (*string, bool) { return &s, s != "" })
}

func nonEmptyName(field **string) value {
	return inheriting(parsed(field, "a name", func(s string) (*string, bool) { return &s, s != "" }))
}

func duration(field *time.Duration) value {
	return inheriting(parsed(field, "a duration, such as `10m` or `0s`", func(s string) (time.Duration, bool) {
		d, err := time.ParseDuration(s)
		return d, err == nil && d >= 0
	}))
}

func tags(field *[]string) value {
	return parsed(field, "tags, with commas, "+TagRule, func(s string) ([]string, bool) {
		all := SplitList(s)
		return all, !slices.ContainsFunc(all, func(tag string) bool { return !IsValidTag(tag) })
	})
}

// TagRule says what IsValidTag demands.
const TagRule = "each of at most 255 bytes and not starting with `kube_service_` or `regionstack_`"

// IsValidTag reports whether a tag fits in OpenStack, and cannot pass for one of ours. OpenStack's filters may ignore case.
func IsValidTag(tag string) bool {
	lower := strings.ToLower(strings.TrimSpace(tag))
	isReserved := strings.HasPrefix(lower, "kube_service_") || strings.HasPrefix(lower, "regionstack_")
	fits := len(tag) <= 255 && utf8.ValidString(tag)
	return lower != "" && fits && !isReserved
}

func boolean(field *bool) value {
	return inheriting(parsed(field, aBoolean, func(s string) (bool, bool) { return s == "true", s == "true" || s == "false" }))
}

func optionalBoolean(field **bool) value {
	return inheriting(parsed(field, aBoolean, func(s string) (*bool, bool) { return new(s == "true"), s == "true" || s == "false" }))
}

func integer(field *int, least, most int) value {
	return inheriting(parsed(field, fmt.Sprintf("a whole number from %d to %d", least, most), func(s string) (int, bool) {
		n, err := strconv.Atoi(s)
		return n, err == nil && least <= n && n <= most
	}))
}

func oneOf[T ~string](field *T, choices ...T) value {
	words := make([]string, len(choices))
	for i, choice := range choices {
		words[i] = "`" + string(choice) + "`"
	}
	return inheriting(parsed(field, strings.Join(words, " or "), func(s string) (T, bool) { return T(s), slices.Contains(choices, T(s)) }))
}

func proxyVersion(field *string) value {
	return inheriting(parsed(field, "`true`, `v1`, `v2` or `false`", func(s string) (string, bool) {
		switch s {
		case "true", "v1":
			return lbaas.Proxy, true
		case "v2":
			return lbaas.ProxyV2, true
		}
		return "", s == "false"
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
		isAddress := err == nil
		return s, !isAddress && len(validation.IsDNS1123Subdomain(s)) == 0
	})
}

// prefixes gives them sorted, and without duplicates.
func prefixes(field *[]netip.Prefix) value {
	return inheriting(parsed(field, "CIDRs, with commas", func(s string) ([]netip.Prefix, bool) {
		var all []netip.Prefix
		for _, item := range SplitList(s) {
			p, err := netip.ParsePrefix(item)
			if err != nil {
				return nil, false
			}
			all = append(all, p.Masked())
		}
		slices.SortFunc(all, netip.Prefix.Compare)
		return slices.Compact(all), len(all) > 0
	}))
}

func labelSelector(field *Selector) value {
	return parsed(field, "`key=value` or `key`, with commas", parseSelector)
}

func namePattern(field *string) value {
	return parsed(field, "a glob, or a regular expression after `~`; a leading `!` negates", func(s string) (string, bool) {
		_, err := matchName(s, "")
		return s, err == nil
	})
}

// SplitList returns the items of a list with commas. It trims them, and leaves out empty ones.
func SplitList(list string) (items []string) {
	for item := range strings.SplitSeq(list, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
