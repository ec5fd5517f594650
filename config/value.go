package config

import (
	"errors"
	"fmt"
	"net/netip"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode"

	"gopkg.in/gcfg.v1/types"
)

// value binds a key to its field.
type value interface {
	// set stores what s says. Its error does not quote the value, and is a
	// doubt if loading can go on.
	set(s statement) error
	// get returns what to write, one item for each line, or nil if the key is unset.
	get() []literal
}

// literal is a value to write.
type literal struct {
	text   string
	quoted bool
}

// doubt is an error that is worth only a warning.
type doubt string

func (d doubt) Error() string { return string(d) }

// syntax is how values of one type are written.
type syntax[T any] struct {
	parse func(string) (T, error)
	// bare is what a key without "=" stands for, if anything.
	bare string
}

// format is the reverse of parse. Text is quoted; booleans, numbers and durations are not.
func (syntax[T]) format(value T) []literal {
	if list, ok := any(value).([]netip.Prefix); ok {
		var items []string
		for _, p := range list {
			items = append(items, p.String())
		}
		return []literal{{strings.Join(items, ", "), true}}
	}
	if v := reflect.ValueOf(value); v.Kind() == reflect.String {
		return []literal{{v.String(), true}} // fmt would redact a Secret
	}
	return []literal{{fmt.Sprint(value), false}}
}

// in binds x to a field whose zero value means unset.
func (x syntax[T]) in(field *T) value { return scalar[T]{x, field} }

// inOptional binds x to a field that is nil while it is unset.
func (x syntax[T]) inOptional(field **T) value { return optional[T]{x, field} }

type scalar[T any] struct {
	syntax[T]
	field *T
}

func (v scalar[T]) set(s statement) (err error) {
	if s.bare {
		if v.bare == "" {
			return errors.New("has no value; write key = value")
		}
		s.value = v.bare
	}
	*v.field, err = v.parse(s.value)
	return err
}

func (v scalar[T]) get() []literal {
	if field := reflect.ValueOf(*v.field); field.IsZero() || field.Kind() == reflect.Slice && field.Len() == 0 {
		return nil
	}
	return v.format(*v.field)
}

type optional[T any] struct {
	syntax[T]
	field **T
}

func (v optional[T]) set(s statement) error {
	*v.field = new(T)
	return v.in(*v.field).set(s)
}

func (v optional[T]) get() []literal {
	if *v.field == nil {
		return nil
	}
	return v.format(**v.field)
}

// onOrOff is a boolean key whose absence means neither true nor false.
type onOrOff struct{ on, off *bool }

func (v onOrOff) set(s statement) error {
	err := boolean.in(v.on).set(s)
	*v.off = err == nil && !*v.on
	return err
}

func (v onOrOff) get() []literal {
	if !*v.on && !*v.off {
		return nil
	}
	return boolean.format(*v.on)
}

// list is a key that may be repeated. A bare key empties it.
type list struct {
	field *[]string
	// commas says that one value may hold several items.
	commas bool
}

func (v list) set(s statement) error {
	switch {
	case s.bare:
		*v.field = nil
	case v.commas:
		for item := range strings.SplitSeq(s.value, ",") {
			if item = strings.TrimSpace(item); item != "" {
				*v.field = append(*v.field, item)
			}
		}
	default:
		*v.field = append(*v.field, s.value)
		if s.value == "" {
			return doubt(`adds an empty name to the list; for an empty list, write the key without "="`)
		}
	}
	return nil
}

func (v list) get() (out []literal) {
	for _, item := range *v.field {
		out = append(out, literal{item, true})
	}
	return out
}

// obsolete is a key that has no field, and says why.
type obsolete string

func (v obsolete) set(statement) error { return doubt("is ignored: " + v + "; remove it") }

func (obsolete) get() []literal { return nil }

func text[T ~string](field *T) value {
	return syntax[T]{parse: func(s string) (T, error) { return T(s), nil }}.in(field)
}

func optionalText(field **string) value {
	return syntax[string]{parse: func(s string) (string, error) { return s, nil }}.inOptional(field)
}

// strict gives a parser an error that names the remedy and not the value.
func strict[T any](parse func(string) (T, error), remedy string) func(string) (T, error) {
	return func(s string) (T, error) {
		v, err := parse(s)
		if err != nil {
			var zero T
			return zero, errors.New(remedy)
		}
		return v, nil
	}
}

var (
	boolean  = syntax[bool]{parse: strict(types.ParseBool, "is not a boolean; write true or false"), bare: "true"}
	integer  = syntax[int]{parse: strict(parseInt, "is not a whole number; write one such as 3")}
	number   = syntax[float64]{parse: strict(parseFloat, "is not a number; write one such as 10 or 0.5")}
	duration = syntax[time.Duration]{parse: strict(time.ParseDuration, "is not a duration; write one with its unit, such as 5s or 1m30s")}

	// atLeastOne keeps 0, which means "no sharing" in a file, from becoming the default.
	atLeastOne = syntax[int]{parse: func(s string) (int, error) {
		n, err := integer.parse(s)
		return max(n, 1), err
	}}

	// exactlyTrue is as strict as OCCM, so that no file verifies less here than there.
	exactlyTrue = syntax[bool]{parse: func(s string) (bool, error) {
		if on, err := types.ParseBool(s); s != "" && s != "true" && (on || err != nil) {
			return false, doubt("is read as false; only true, in lower case, turns verification off")
		}
		return s == "true", nil
	}}

	// endpointType takes the old spellings, such as publicURL, too.
	endpointType = syntax[Interface]{parse: func(s string) (Interface, error) {
		switch i := Interface(strings.TrimSuffix(strings.ToLower(s), "url")); i {
		case InterfacePublic, InterfaceInternal, InterfaceAdmin:
			return i, nil
		}
		return Interface(s), nil
	}}

	prefixes = syntax[[]netip.Prefix]{parse: parsePrefixes}
)

func parseInt(s string) (n int, err error) {
	err = types.ParseInt(&n, s, types.Dec|types.Hex)
	return n, err
}

func parseFloat(s string) (float64, error) { return strconv.ParseFloat(s, 64) }

func separatesItems(r rune) bool { return r == ',' || unicode.IsSpace(r) }

// parsePrefixes skips bad items, as OCCM does.
func parsePrefixes(s string) ([]netip.Prefix, error) {
	var good []netip.Prefix
	var bad []string
	for i, item := range strings.FieldsFunc(s, separatesItems) {
		if p, err := netip.ParsePrefix(item); err == nil {
			good = append(good, p.Masked())
		} else {
			bad = append(bad, strconv.Itoa(i+1))
		}
	}
	if bad != nil {
		return good, doubt(fmt.Sprintf("item %s is skipped; write each as a prefix, such as 192.0.2.0/24", strings.Join(bad, ", ")))
	}
	return good, nil
}
