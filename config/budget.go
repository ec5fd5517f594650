package config

import (
	"bytes"
	"regexp"
)

// A small file can ask for much work, because each region gets its own copy of the
// settings that regions share. So a load counts its work, and gives up at a limit.
// One unit stands for about 1 KiB of memory, which is what a plain line costs.
// TestLoadingIsCheapOrRefused has the costliest inputs.
const (
	maxWork = 30_000

	// findingWork is for keeping and wording one fault or warning.
	findingWork = 1
	// spellingWork is for finding the known name that is nearest to an unknown one.
	spellingWork = 8
	// wideRangeWork is for a wideRange. To ignore case, the parser looks at each character in it, which can take 5 ms.
	wideRangeWork = 1000

	tooMuchWork = "there are too many settings, counting a shared one once for each region; " +
		"remove unknown keys, and the regions, classes and entries that the cluster does not use"
)

// spend counts work that is about to be done. If it returns false, the load has
// failed, and the caller leaves the work undone.
func (l *loader) spend(work int) bool {
	l.work += work
	return l.workLeft() >= 0
}

func (l *loader) workLeft() int {
	return maxWork - l.work - findingWork*(len(l.faults)+len(l.warnings))
}

// textWork is for copying and checking a name or a value. A short one is free.
func textWork(text string) int { return len(text) / 64 }

// valueWork is for giving a key of cloud.conf its value once.
func valueWork(k key, s statement) int {
	switch k.name {
	case "regions", "address-sort-order": // Each item is parsed and kept.
		return len(s.value) / 8
	default:
		return textWork(s.value)
	}
}

// regexpWork is for parsing the regular expression of a statement, if it has one. That is done once for all regions.
func regexpWork(k key, s statement) int {
	expr, isRegexp := subnetRegexp(s.value)
	if k.name != "floating-subnet" || !isRegexp {
		return 0
	}
	// Three bytes, such as \pL, can stand for all of Unicode's letters.
	return len(expr)*4 + len(wideRange.FindAllStringIndex(expr, maxWork))*wideRangeWork
}

// wideRange finds the end of a range of characters that may go beyond ASCII.
var wideRange = regexp.MustCompile(`-(\\x|[^[:ascii:]])`)

// yamlWork is for parsing a file. Each node or comment that the parser keeps needs one of these marks.
func yamlWork(data []byte) int {
	work := len(data) / 128
	for _, mark := range []string{"\n", "\r", ",", ":", "?", "[", "{", "- ", "-\t", "\u0085", "\u2028", "\u2029"} {
		work += bytes.Count(data, []byte(mark))
	}
	return work
}
