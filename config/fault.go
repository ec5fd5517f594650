package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// The sections of cloud.conf.
const (
	secGlobal       = "Global"
	secInstances    = "Instances"
	secNetworking   = "Networking"
	secLoadBalancer = "LoadBalancer"
	secClass        = "LoadBalancerClass"
	secRoute        = "Route"
	secMetadata     = "Metadata"
	secBlockStorage = "BlockStorage"
)

const (
	// maxListed is the most faults, and the most warnings, that are listed. The wrong file has one on each line.
	maxListed = 200
	// maxListedNames is the most regions or entries that one message names.
	maxListedNames = 12
)

// place is where a setting is, or should be. Any part may be unknown.
type place struct {
	// file is empty for the one that is being loaded.
	file                string
	line                int
	section, label, key string
}

func (p place) String() string {
	switch {
	case p.section == "":
		return p.key
	case p.label == "":
		return strings.TrimSpace(fmt.Sprintf("[%.80s] %.256s", p.section, p.key))
	default:
		return strings.TrimSpace(fmt.Sprintf("[%.80s %.80q] %.256s", p.section, p.label, p.key))
	}
}

// finding is an error or a warning.
type finding struct {
	place
	// region is the one that the finding is about, if any.
	region *Region
	// text says what is wrong and what to do. It never quotes a secret.
	text string
}

type findings []finding

func (fs *findings) add(at place, region *Region, format string, args ...any) {
	*fs = append(*fs, finding{at, region, fmt.Sprintf(format, args...)})
}

func (fs findings) places() map[place]bool {
	out := map[place]bool{}
	for _, f := range fs {
		out[f.place] = true
	}
	return out
}

// messages words the findings in the order of their lines. One that holds for
// several regions is given once. Those beyond maxListed are only counted.
func (fs findings) messages(file string) []string {
	distinct := make(findings, 0, len(fs))
	regions := make(map[finding][]string, len(fs))
	for _, f := range fs {
		region := f.region
		f.region = nil
		names, seen := regions[f]
		if !seen {
			distinct = append(distinct, f)
		}
		if region != nil && region.Name() != "" {
			names = append(names, region.Name())
		}
		regions[f] = names
	}
	slices.SortStableFunc(distinct, func(a, b finding) int {
		return cmp.Or(cmp.Compare(cmp.Or(a.file, file), cmp.Or(b.file, file)), cmp.Compare(a.line, b.line))
	})

	var out []string
	for _, f := range distinct[:min(len(distinct), maxListed)] {
		position, subject := cmp.Or(f.file, file), ""
		if f.line > 0 {
			position += ":" + strconv.Itoa(f.line)
		}
		switch names := slices.Compact(regions[f]); {
		case len(names) == 1:
			subject = "region " + quoteNames(names, "")
		case len(names) > 1:
			subject = "regions " + quoteNames(names, ", ")
		}
		parts := []string{position, subject, f.String(), f.text}
		out = append(out, strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), ": "))
	}
	if len(distinct) > maxListed {
		out = append(out, fmt.Sprintf("and %d more", len(distinct)-maxListed))
	}
	return out
}

// quoteNames quotes the first few names, and counts the rest.
func quoteNames(names []string, separator string) string {
	var quoted []string
	for _, name := range names[:min(len(names), maxListedNames)] {
		quoted = append(quoted, fmt.Sprintf("%.80q", name))
	}
	text := strings.Join(quoted, separator)
	if len(names) > maxListedNames {
		text += fmt.Sprintf(" and %d more", len(names)-maxListedNames)
	}
	return text
}

// listNames shows the names among which one can choose.
func listNames(names []string) string { return "[" + quoteNames(names, " ") + "]" }

func joinMessages(messages []string) error {
	var errs []error
	for _, m := range messages {
		errs = append(errs, errors.New(m))
	}
	return errors.Join(errs...)
}
